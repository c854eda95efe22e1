"""The stages of a CTC vocabulary's build."""

import hashlib
from collections import Counter
from collections.abc import Iterator

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import Store
from hubtok.audit.notice import audit_notice
from hubtok.audit.scanner import Expected
from hubtok.corpus.cleaning_plan import normalised_away
from hubtok.corpus.corpus import Corpus
from hubtok.display import shortened, token_text
from hubtok.errors import InputError, listing, plural
from hubtok.kinds.ctc import warnings
from hubtok.kinds.ctc.card import card
from hubtok.kinds.ctc.census_views import census_table
from hubtok.kinds.ctc.characters import Census, CountCharacters
from hubtok.kinds.ctc.extractor import extractor_settings, named_extractor
from hubtok.kinds.ctc.layout import VOCAB_JSON, Layout, Processor
from hubtok.kinds.ctc.recipe import CtcRecipe
from hubtok.kinds.ctc.results import OWN_REPO, CtcCounts, CtcPinned, TrainedCtc
from hubtok.kinds.ctc.start import starting_processor, word_delimiter
from hubtok.kinds.ctc.units import CountUnits, census_of, choose_units, in_language
from hubtok.kinds.ctc.verify import verify
from hubtok.records import Inputs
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
    """Pin the base, the corpus, the baselines and the feature extractor."""
    options = recipe.options
    own_inputs: Inputs = {}
    public: list[str | None] = []
    base = None
    if options.base and not (recipe.folder / options.base).exists() and context.target.is_named(options.base):
        base = _own_vocabulary(context)
        own_inputs["base"] = OWN_REPO
        public.append(options.base)
    elif options.base:
        base = Store.open(options.base, recipe.folder)
        own_inputs["base"] = _base_hash(base, context.published)
        public.append(base.public_name)
    extractor = None
    if options.feature_extractor:
        model = Store.open(options.feature_extractor, recipe.folder)
        public.append(model.public_name)
        extractor = named_extractor(model, options)
        own_inputs["feature_extractor"] = hashlib.sha256(json_bytes(dict(sorted(extractor.items())))).hexdigest()

    delimiter = word_delimiter(options, base)
    corpus = open_corpus(recipe, context, keep=options.keep, tags=tuple(options.tags), delimiter=delimiter)
    _warn_of_unusable_characters(recipe, corpus, context)
    baselines = open_baselines(recipe)
    inputs = corpus.inputs | own_inputs | baseline_inputs(baselines)
    return CtcPinned(inputs, corpus, baselines, base, extractor, public=tuple(public))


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
    """Read the base, which may be refused at once, and then count the corpus's characters or units."""
    options = recipe.options
    start = starting_processor(recipe, pinned, context)
    counter = CountUnits() if options.spaced else CountCharacters(tuple(options.tags))
    survey = pinned.corpus.survey(counter, SAMPLE_BYTES, SAMPLE_BYTES, find_markup=True)
    census = census_of(survey.sources, options)
    delimiter = start.first.delimiter
    if delimiter != " " and delimiter in census.counts:
        advice = list(warnings.phonemes_as_letters(survey)) or [
            f'Replace it, as in `clean.replace: {{"{delimiter}": "."}}`, or choose another `options.word_delimiter`.'
        ]
        raise InputError(
            f"The text holds the word delimiter {delimiter} {plural(census.counts[delimiter], 'time')}, "
            f"first in {_first_row_with(delimiter, pinned.corpus)}\n{advice[0]}"
        )
    censuses = {language: census_of(in_language(survey, language).sources, options) for language in start.layouts}
    return CtcCounts(start, survey, census, censuses)


def _in_language(language: str, message: str) -> str:
    return f"{language}: {message}" if language else message


def _warnings(recipe: CtcRecipe, pinned: CtcPinned, counts: CtcCounts, processor: Processor) -> Iterator[str]:
    options = recipe.options
    dropped_warning = warnings.dropped_units if options.spaced else warnings.dropped_letters
    for language, layout in processor.layouts.items():
        for warning in dropped_warning(counts.censuses[language].dropped(layout.known), options):
            yield _in_language(language, warning)
    if options.spaced:
        yield from warnings.words_as_units(counts.census)
    else:
        yield from warnings.phonemes_as_letters(counts.survey)
    before_cleaning = sum((source.markup for source in counts.survey.sources), Counter[str]())
    yield from warnings.markup(counts.census, before_cleaning, options.tags)
    yield from warnings.invisible_characters(_characters(counts.census), options)
    yield from warnings.idle_weights(counts.survey)
    yield from warnings.unsteady_tokens(processor)
    for language, layout in processor.layouts.items():
        if pinned.base and not options.spaced:
            base_tokens = counts.start.layouts[language].tokens
            for warning in warnings.other_case(base_tokens, layout.tokens[len(base_tokens) :], pinned.base.name):
                yield _in_language(language, warning)


def _characters(census: Census) -> Census:
    """The census of the characters that a census's units are made of."""
    characters = Counter[str]()
    for unit, times in census.counts.items():
        for char in unit:
            characters[char] += times
    return Census(dict(characters), {})


def _check_units(layout: Layout, census: Census, language: str) -> None:
    """Refuse a vocabulary that can write none of its text, or with a unit that the tokenizer would cut up."""
    if layout.known.isdisjoint(census.counts.keys() - {" "}):
        advice = "Lower `options.cutoff_percent` (a percentage), or drop fewer."
        raise InputError(_in_language(language, f"No character is left in the vocabulary. {advice}"))
    if not layout.spaced:
        return
    for unit in census.counts:
        for special in layout.roles.values():
            if special in unit and unit != layout.roles.get("unk"):
                raise InputError(
                    f"The unit {shortened(token_text(unit))} would encode as the special token {special}. "
                    "Take it out with `clean.remove`, or spell it otherwise with `clean.replace`."
                )


def train(recipe: CtcRecipe, pinned: CtcPinned, counts: CtcCounts, context: Context) -> Processor:
    """Add the characters or units that pass the cutoff to each vocabulary, and report on those that do not."""
    options = recipe.options
    layouts = {}
    for language, start in counts.start.layouts.items():
        layouts[language] = start.extended(choose_units(in_language(counts.survey, language), options))
        _check_units(layouts[language], counts.censuses[language], language)
    processor = counts.start._replace(layouts=layouts)

    if not processor.per_language:
        context.reporter.table(census_table(counts.census, processor.first.known, options.unit_name))
    for language, layout in layouts.items():
        summary = [plural(len(layout.tokens), "token")]
        if language in processor.base_vocabularies:
            summary.append(f"{len(layout.tokens) - len(processor.base_vocabularies[language]):,} appended to the base")
        summary.append(f"{len(counts.censuses[language].dropped(layout.known)):,} dropped")
        context.reporter.done("Built", _in_language(language, ", ".join(summary)))
    kept = processor.base_vocabularies.keys() - layouts.keys()
    if kept:
        context.reporter.note(f"{plural(len(kept), 'other language')} of the base kept: {listing(sorted(kept))}")
    for warning in _warnings(recipe, pinned, counts, processor):
        context.reporter.warn(warning)
    dropped = [unit for code, layout in layouts.items() for unit in counts.censuses[code].dropped(layout.known)]
    expected = Expected(options.keep, options.spaced)
    notice = audit_notice(pinned.corpus, counts.survey, _characters(counts.census).counts, dropped, expected)
    if notice:
        context.reporter.note(notice)
    return processor


def write(trained: TrainedCtc) -> dict[str, bytes]:
    """The vocabulary, the tokenizer's config and the feature extractor's."""
    return trained.model.files()


STAGES = Stages(pin, count, train, write, verify, card)
