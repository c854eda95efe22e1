"""The stages of a CTC vocabulary's build."""

from collections import Counter
from collections.abc import Iterator

from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.corpus.cleaning_plan import normalised_away
from hubtok.corpus.corpus import Corpus
from hubtok.display import shortened
from hubtok.errors import InputError, plural
from hubtok.kinds.ctc import warnings
from hubtok.kinds.ctc.card import card
from hubtok.kinds.ctc.census_views import census_table
from hubtok.kinds.ctc.characters import Census, CountCharacters, choose_characters
from hubtok.kinds.ctc.layout import VOCAB_JSON, Layout, extractor_settings
from hubtok.kinds.ctc.recipe import CtcOptions, CtcRecipe
from hubtok.kinds.ctc.results import OWN_REPO, CtcCounts, CtcPinned, TrainedCtc
from hubtok.kinds.ctc.verify import verify
from hubtok.stages.baselines import baseline_inputs, open_baselines
from hubtok.stages.kind import Context, Stages
from hubtok.stages.text import open_corpus

SAMPLE_BYTES = 5 << 20


def _own_vocabulary(context: Context) -> Store | None:
    """The recipe's own repo, if it has a vocabulary yet."""
    own = context.published
    if own is None:
        head = context.target.head().files
        own = Store.of_snapshot(head) if head else None
    return own if own and own.has_tokenizer else None


def _base_hash(base: Store, published: Store | None) -> str:
    """What stands for the base in the fingerprint. A base that has become the published vocabulary has not changed."""
    content = base.tokenizer_hash()
    earlier = published.readable_manifest if published else None
    if published is None or earlier is None or earlier.inputs.get("base", content) == content:
        return content
    same_vocabulary = base.json(VOCAB_JSON) == published.json(VOCAB_JSON)
    if same_vocabulary and extractor_settings(base) == extractor_settings(published):
        return str(earlier.inputs["base"])
    return content


def _warn_of_unusable_characters(recipe: CtcRecipe, corpus: Corpus, context: Context) -> None:
    """Name each character of `keep` and `drop` that the normalised text can never hold."""
    for cleaning in corpus.cleaning.all().distinct():
        for key, characters in (("options.keep", recipe.options.keep), ("options.drop", recipe.options.drop)):
            for char in characters:
                for warning in normalised_away(key, char, cleaning.rules.unicode):
                    context.reporter.warn(warning)


def pin(recipe: CtcRecipe, context: Context) -> CtcPinned:
    """Pin the corpus, the baselines and the base."""
    corpus = open_corpus(recipe, context, keep=recipe.options.keep)
    _warn_of_unusable_characters(recipe, corpus, context)
    baselines = open_baselines(recipe)
    inputs = corpus.inputs.copy()
    place = recipe.options.base
    base = None
    if place and not (recipe.folder / place).exists() and context.target.is_named(place):
        base = _own_vocabulary(context)
        inputs["base"] = OWN_REPO
    elif place:
        base = Store.open(place, recipe.folder)
        inputs["base"] = _base_hash(base, context.published)
    return CtcPinned(inputs | baseline_inputs(baselines), corpus, baselines, base)


def _starting_layout(base: Store | None, options: CtcOptions, context: Context) -> Layout:
    """The base's ids, or with no base the special tokens and the delimiter."""
    warn = context.reporter.warn
    if base is None:
        if options.base:
            warn(f"The base {options.base} has no vocabulary yet, or is hidden: starting afresh.")
        return Layout.fresh(options)
    layout = Layout.of_base(base, options, context.consumer)
    if base.json(TOKENIZER_CONFIG).get("do_lower_case"):
        warn(f"{base.name} upper-cases its input, and this tokenizer will not. Set `clean.case: upper`.")
    staying = sorted(set(options.drop) & set(layout.tokens) - {layout.delimiter})
    if staying:
        warn(f"`options.drop` cannot take {' '.join(staying)} from the base, whose ids are all kept.")
    return layout


def _first_row_with(character: str, corpus: Corpus) -> str:
    """The file that first holds the character, and the text around it."""
    for part, batch in corpus.rows():
        for row in map(bytes.decode, batch.strings()):
            if character in row:
                start = max(row.index(character) - 40, 0)
                lead = "…" if start else ""
                return f"{part.file.name}: {lead}{shortened(row[start:], 80)}"
    return "the training text"


def count(recipe: CtcRecipe, pinned: CtcPinned, context: Context) -> CtcCounts:
    """Read the base, which may be refused at once, and then count the corpus's characters."""
    start = _starting_layout(pinned.base, recipe.options, context)
    survey = pinned.corpus.survey(CountCharacters(), SAMPLE_BYTES, SAMPLE_BYTES, find_markup=True)
    census = Census.of(survey.sources)
    delimiter = start.delimiter
    if delimiter != " " and delimiter in census.counts:
        raise InputError(
            f"The text holds the word delimiter {delimiter} {plural(census.counts[delimiter], 'time')}, "
            f"first in {_first_row_with(delimiter, pinned.corpus)}\n"
            f'Replace it, as in `clean.replace: {{"{delimiter}": "."}}`, or choose another `options.word_delimiter`.'
        )
    return CtcCounts(start, survey, census)


def _warnings(recipe: CtcRecipe, pinned: CtcPinned, counts: CtcCounts, layout: Layout) -> Iterator[str]:
    census = counts.census
    yield from warnings.dropped_letters(census.dropped(layout.known), recipe.options)
    yield from warnings.markup(census, sum((source.markup for source in counts.survey.sources), Counter[str]()))
    yield from warnings.invisible_characters(census, recipe.options)
    yield from warnings.idle_weights(counts.survey)
    if pinned.base:
        base_tokens = counts.start.tokens
        yield from warnings.other_case(base_tokens, layout.tokens[len(base_tokens) :], pinned.base.name)


def train(recipe: CtcRecipe, pinned: CtcPinned, counts: CtcCounts, context: Context) -> Layout:
    """Add the characters that pass the cutoff, and report on those that do not."""
    census = counts.census
    layout = counts.start.extended(choose_characters(counts.survey, recipe.options))
    if layout.known.isdisjoint(census.counts.keys() - {" "}):
        raise InputError(
            "No character is left in the vocabulary. Lower `options.cutoff_percent` (a percentage), or drop fewer."
        )

    dropped = census.dropped(layout.known)
    summary = [plural(len(layout.tokens), "token")]
    if pinned.base:
        summary.append(f"{len(layout.tokens) - len(counts.start.tokens):,} appended to the base")
    summary.append(f"{len(dropped):,} dropped")
    context.reporter.table(census_table(census, layout.known))
    context.reporter.done("Built", ", ".join(summary))
    for warning in _warnings(recipe, pinned, counts, layout):
        context.reporter.warn(warning)
    return layout


def write(trained: TrainedCtc) -> dict[str, bytes]:
    """The vocabulary, the tokenizer's config and the feature extractor's."""
    return trained.model.files()


STAGES = Stages(pin, count, train, write, verify, card)
