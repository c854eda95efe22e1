"""Open a recipe's text, for the kinds that read some, and give its cleaning to their cards."""

import re
from collections.abc import Callable
from typing import NamedTuple

from hubtok.cleaning.rules import Cleaning, functions_code
from hubtok.corpus.batches import batch_cleaner
from hubtok.corpus.cleaning_plan import CleaningPlan
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.source import Sources
from hubtok.corpus.survey import Survey
from hubtok.corpus.totals import Example
from hubtok.native import Ragged
from hubtok.recipe.schema import Recipe
from hubtok.stages.kind import Context


def open_corpus(
    recipe: Recipe,
    context: Context,
    by_tokenizers: bool = False,
    keep: str = "",
    tags: tuple[str, ...] = (),
    delimiter: str = "",
) -> Corpus:
    """Pin the recipe's sources. The arguments after `context` are as in `CleaningPlan`."""
    sources = Sources(recipe, context.reporter)
    sources.hide_private_paths()
    labelled = recipe.model_copy(update={"dataset": [pinned.source for pinned in sources.train]})
    plan = CleaningPlan(labelled, by_tokenizers, keep, tags, delimiter)
    return Corpus(sources, plan, context.workers, context.scheduler, context.reporter)


class CardCleaning(NamedTuple):
    """The cleaning rules as a card gives them."""

    code: str  # that defines a function for each set of rules
    functions: dict[str, list[str]]  # the labels of the sources that each function is for
    first: str  # the name of the first source's function
    example_rows: list[str]  # text that this function is for; none unless anyone can read it on the Hub
    given_example: Example | None  # `card.example`

    def example(self, choose: Callable[[list[str]], str]) -> Example:
        """The text for the snippets: the recipe's, or what `choose` makes of the rows that may be quoted."""
        if self.given_example:
            return self.given_example
        text = choose(self.example_rows)
        return Example(text, text)


def card_cleaning(corpus: Corpus, survey: Survey | None, *imports: str) -> CardCleaning:
    """One function called `clean`; or, if the sources' rules differ, one for each set, named after a source."""
    cleanings = corpus.cleaning.all()
    example = None
    if given := corpus.cleaning.recipe.card.example:
        (cleaned,) = batch_cleaner(cleanings.first)(Ragged.of([given.encode()])).strings()
        example = Example(given, cleaned.decode())
    sample = survey.sample if survey else None
    if survey and cleanings.sources and (first_part := survey.by_label().get(cleanings.sources[0].label)):
        sample = first_part.sample
    rows = sample.rows if sample and sample.is_open else []
    if len(cleanings.distinct()) == 1:
        return CardCleaning(functions_code({"clean": cleanings.first}, imports), {}, "clean", rows, example)

    rules: dict[str, Cleaning] = {}
    labels: dict[str, list[str]] = {}
    for cleaning in cleanings.distinct():
        sources = [source for source in cleanings.sources if source.cleaning == cleaning]
        name = "clean_" + re.sub(r"[^A-Za-z0-9]", "_", sources[0].language or "other")
        if name in rules:
            name = f"{name}_{len(rules) + 1}"
        rules[name] = cleaning
        labels[name] = [source.label for source in sources]
    return CardCleaning(functions_code(rules, imports), labels, next(iter(rules)), rows, example)
