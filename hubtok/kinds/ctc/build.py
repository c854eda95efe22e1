"""The stages of a CTC vocabulary's build."""

import hashlib
from collections import Counter
from collections.abc import Iterator

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import Store
from hubtok.audit.notice import audit_notice
from hubtok.audit.scanner import Expected
from hubtok.errors import InputError, listing, plural
from hubtok.kinds.ctc import misfits, warnings
from hubtok.kinds.ctc.card import card
from hubtok.kinds.ctc.census_views import census_table
from hubtok.kinds.ctc.characters import Census, CountCharacters
from hubtok.kinds.ctc.cutoff import choose_units, source_counts
from hubtok.kinds.ctc.extractor import extractor_settings, named_extractor
from hubtok.kinds.ctc.layout import VOCAB_JSON, Layout, Processor
from hubtok.kinds.ctc.recipe import CtcRecipe
from hubtok.kinds.ctc.results import OWN_REPO, CtcCounts, CtcPinned, TrainedCtc
from hubtok.kinds.ctc.start import in_base_case, starting_processor, word_delimiter
from hubtok.kinds.ctc.units import CountUnits, in_language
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
    cased = in_base_case(recipe, base, own_inputs.get("base") == OWN_REPO) if base else recipe
    corpus = open_corpus(cased, context, keep=options.keep, tags=options.whole, delimiter=delimiter)
    baselines = open_baselines(recipe)
    inputs = corpus.inputs | own_inputs | baseline_inputs(baselines)
    return CtcPinned(inputs, corpus, baselines, base, extractor, public=tuple(public))


def count(recipe: CtcRecipe, pinned: CtcPinned, context: Context) -> CtcCounts:
    """Read the base, which may be refused at once, and then count the corpus's characters or units."""
    options = recipe.options
    start = starting_processor(recipe, pinned, context)
    counter = CountUnits() if options.spaced else CountCharacters(tuple(options.tags))
    corpus = pinned.corpus
    survey = corpus.survey(counter, SAMPLE_BYTES, SAMPLE_BYTES, find_markup=True)
    census = Census.of(survey.sources, options.spaced)
    if options.spaced:
        misfits.check_spaced_units(corpus, survey, census, options)
    elif "units" not in options.model_fields_set:
        misfits.check_not_phonemes(
            survey,
            "To make each one token, set `options.units: spaced`. If they are words, write out `units: characters`.",
        )
    specials = [token for role, token in start.first.roles.items() if role != "unk"]
    misfits.check_special_tokens(corpus, survey, census, specials, options.spaced)
    delimiter = start.first.delimiter
    if delimiter != " " and delimiter in census.counts:
        # A stray one, too rare for an id of its own, is left to encode as a break between words.
        counted = source_counts(survey, options)
        if options.cutoff_percent is not None or delimiter in choose_units(counted, recipe) | set(options.drop):
            raise misfits.delimiter_error(corpus, survey, delimiter, census.counts[delimiter])
    if not options.spaced:
        for warning in [*misfits.check_tags(corpus, survey, options), *misfits.check_turkish_case(corpus, survey)]:
            context.reporter.warn(warning)
    censuses = {code: Census.of(in_language(survey, code).sources, options.spaced) for code in start.layouts}
    return CtcCounts(start, survey, census, censuses)


def _in_language(language: str, message: str) -> str:
    return f"{language}: {message}" if language else message


def _warnings(recipe: CtcRecipe, pinned: CtcPinned, counts: CtcCounts, processor: Processor) -> Iterator[str]:
    options = recipe.options
    dropped_warning = warnings.dropped_units if options.spaced else warnings.dropped_letters
    for language, layout in processor.layouts.items():
        for warning in dropped_warning(counts.censuses[language].dropped(layout.known), options):
            yield _in_language(language, warning)
    yield from warnings.idle_weights(counts.survey, options)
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
    unknown = layout.roles.get("unk")
    if layout.spaced and unknown and any(unknown in unit and unit != unknown for unit in census.counts):
        raise InputError(
            f"A unit holds the special token {unknown}, and would encode as that. Put spaces round it, with "
            f'`clean.replace: {{"{unknown}": " {unknown} "}}`.'
        )


def train(recipe: CtcRecipe, pinned: CtcPinned, counts: CtcCounts, context: Context) -> Processor:
    """Add the characters or units that pass the cutoff to each vocabulary, and report on those that do not."""
    options = recipe.options
    layouts = {}
    for language, start in counts.start.layouts.items():
        counted = source_counts(in_language(counts.survey, language), options)
        layouts[language] = start.extended(choose_units(counted, recipe))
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
