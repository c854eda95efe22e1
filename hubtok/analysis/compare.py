"""`hubtok compare`: measure any tokenizers on any text."""

from collections.abc import Iterator
from typing import NamedTuple

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.measure import HELDOUT_SAMPLE_BYTES, measure_baseline
from hubtok.artifact.store import Store
from hubtok.cleaning.rules import Cleaning
from hubtok.comparison.cleaning import StoredRules
from hubtok.corpus.cleaning_plan import CleaningPlan
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.sampling import measurable_parts
from hubtok.corpus.source import Sources
from hubtok.corpus.survey import Sample, Survey
from hubtok.errors import InputError
from hubtok.parallel import available_cores
from hubtok.progress import Reporter
from hubtok.recipe.load import load_source
from hubtok.records import JsonObject, TextRecord


class Comparison(NamedTuple):
    """Each tokenizer's figures on a sample of one text."""

    text: TextRecord
    figures: dict[str, JsonObject]
    cleaned: list[str]  # the tokenizers whose own cleaning rules were applied to it first
    sources: dict[str, "Comparison"]  # the same for each of its sources, if it has several


def _open_text(source: str, workers: int, reporter: Reporter) -> Corpus:
    recipe = load_source(source, "--text")
    return Corpus(Sources(recipe, reporter), CleaningPlan(recipe), workers, None, reporter)


def _rules(store: Store, language: str | None) -> Cleaning | None:
    """The rules that a tokenizer's users must apply to text in a language. None if there are none to apply."""
    recorded = StoredRules.of(store).read()
    if not recorded:
        return None
    cleanings = recorded[-1]  # the config's, which go with the tokenizer's files
    distinct = cleanings.distinct()
    try:
        cleaning = distinct[0] if len(distinct) == 1 else cleanings.for_language(language)
    except InputError as error:
        raise InputError(f"{store.name}: {error} For example: --text '{{path: FILE, language: CODE}}'") from None
    return cleaning if cleaning.is_left_to_the_user() else None


def _rows_for(store: Store, sample: Sample, language_of_row: dict[str, str | None]) -> list[str] | None:
    """The sample as the tokenizer's own rules clean it. None if it has no rules for its users to apply."""
    rules = {language: _rules(store, language) for language in set(language_of_row.values())}
    if not any(rules.values()):
        return None
    functions = {language: cleaning.function() if cleaning else str for language, cleaning in rules.items()}
    first_language = next(iter(language_of_row.values()))  # for the sample's last row, which may be cut short
    return [functions[language_of_row.get(row, first_language)](row) for row in sample.rows]


def _compare_on(survey: Survey, name: str, stores: list[Store], consumer: Consumer) -> Comparison:
    def compare_sample(sample: Sample, language_of_row: dict[str, str | None], name: str) -> Comparison:
        figures = {}
        cleaned = []
        for store in stores:
            rows = _rows_for(store, sample, language_of_row)
            if rows is not None:
                cleaned.append(store.name)
            figures[store.name] = measure_baseline(consumer.load(store), sample.rows if rows is None else rows)
        return Comparison(sample._replace(name=name).record(), figures, cleaned, {})

    language_of_row = {
        part: source.language
        for source in survey.sources
        if source.raw_sample
        for row in source.raw_sample.drawn.rows.strings()
        for part in measurable_parts(row.decode())
    }
    sources = {label: compare_sample(part.sample, language_of_row, label) for label, part in survey.by_label().items()}
    return compare_sample(survey.sample, language_of_row, name)._replace(sources=sources)


def compare(tokenizers: list[str], texts: list[str], workers: int | None, reporter: Reporter) -> Iterator[Comparison]:
    """Measure the tokenizers on each text in turn. A text is a path, or in YAML a source or a list of them."""
    stores = [Store.open(place) for place in tokenizers]
    with Consumer() as consumer:
        consumer.start()
        # All are opened before any is measured, so that a mistyped one fails at once.
        corpora = {text: _open_text(text, workers or available_cores(), reporter) for text in texts}
        for text, corpus in corpora.items():
            yield _compare_on(corpus.survey(None, 0, HELDOUT_SAMPLE_BYTES), text, stores, consumer)
