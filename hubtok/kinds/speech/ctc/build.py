"""The stages of a CTC vocabulary's build."""

import hashlib
from collections.abc import Iterator

import numpy as np

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import Store
from hubtok.corpus.audit.scanner import Expected, audit_notice
from hubtok.corpus.stats import CorpusStats
from hubtok.display import shortened, token_text
from hubtok.engine.arrays import Ragged, by_character, count_code_points
from hubtok.errors import InputError, listing, plural
from hubtok.kinds.speech import characters as alphabet
from hubtok.kinds.speech import transcripts
from hubtok.kinds.speech.characters import CharCounts, CountCharacters, choose_units, source_counts
from hubtok.kinds.speech.ctc import processor as ctc
from hubtok.kinds.speech.ctc.card import card
from hubtok.kinds.speech.ctc.processor import CtcCounts, CtcPinned, Processor, TrainedCtc
from hubtok.kinds.speech.ctc.recipe import CtcOptions, CtcRecipe
from hubtok.kinds.speech.ctc.start import in_base_case, starting_processor, word_delimiter
from hubtok.kinds.speech.ctc.verify import verify
from hubtok.records import Inputs
from hubtok.stages.kind import Context, Stages
from hubtok.stages.text import open_corpus
from hubtok.tokenizer.ctc import VOCAB_JSON, extractor_settings

SAMPLE_BYTES = 5 << 20


def dropped_units(dropped: dict[str, int], options: CtcOptions) -> Iterator[str]:
    """Warn of spaced units that the cutoff drops."""
    units = [unit for unit in dropped if unit not in options.units_in(options.drop)]
    if units:
        named = listing((f"{shortened(token_text(unit), 20)} ({dropped[unit]:,})" for unit in units), 10)
        yield (
            f"The cutoff drops {plural(len(units), 'unit')}, which a model could then never write: {named}. "
            "To keep them, list them in `options.keep`, or remove `options.cutoff_percent`."
        )


def unsteady_tokens(processor: Processor) -> Iterator[str]:
    """Warn if a special token or a tag has other ids in other languages."""
    if tokens := processor.unsteady_tokens():
        yield (
            f"The ids of {listing(map(token_text, tokens))} differ between languages, and `set_target_lang` may keep "
            "the old ones. Choose the language with `from_pretrained(repo, target_lang=...)`."
        )


def other_case(base: list[str], appended: list[str], base_name: str) -> Iterator[str]:
    """Warn if the base is in one letter case, and a `clean.case` makes the text add its letters again in the other."""
    letters = "".join(token for token in base if len(token) == 1)
    if not (letters.isupper() or letters.islower()):
        return
    twins = [char for char in appended if char.swapcase() != char and char.swapcase() in base]
    if twins:
        case = "upper" if letters.isupper() else "lower"
        yield (
            f"The letters of {base_name} are all {case} case, and the text adds {len(twins):,} of them again in the "
            f"other case, which its model has never written. Set `clean.case: {case}`."
        )


def idle_weights(stats: CorpusStats, options: CtcOptions) -> Iterator[str]:
    """Warn if the sources have weights, and no two of them share a cutoff."""
    languages = [source.language for source in stats.sources]
    if stats.weights and (options.cutoff_percent is None or len(set(languages)) == len(languages)):
        yield "`weight` changes nothing here, since the cutoff applies to each source by itself. Remove it."


def _own_vocabulary(context: Context) -> Store | None:
    own = context.own_repo.opened or context.own_repo.open()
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
    if options.base and not (recipe.folder / options.base).exists() and context.own_repo.is_named(options.base):
        base = _own_vocabulary(context)
        own_inputs["base"] = ctc.OWN_REPO
        public.append(options.base)
    elif options.base:
        base = Store.open(options.base, recipe.folder)
        own_inputs["base"] = _base_hash(base, context.own_repo.opened)
        public.append(base.public_name)
    extractor = None
    if options.feature_extractor:
        model = Store.open(options.feature_extractor, recipe.folder)
        public.append(model.public_name)
        extractor = ctc.named_extractor(model, options)
        own_inputs["feature_extractor"] = hashlib.sha256(json_bytes(dict(sorted(extractor.items())))).hexdigest()

    delimiter = word_delimiter(options, base)
    in_case, cased = in_base_case(recipe, base, own_inputs.get("base") == ctc.OWN_REPO) if base else (recipe, "")
    corpus = open_corpus(in_case, context, keep=options.keep, tags=options.whole, delimiter=delimiter, cased=cased)
    return CtcPinned.of(recipe, corpus, own_inputs, base, extractor, public=tuple(public), inherited=base)


def count(recipe: CtcRecipe, pinned: CtcPinned, context: Context) -> CtcCounts:
    """Read the base, which may be refused at once, and then count the corpus's characters or units."""
    options = recipe.options
    start = starting_processor(recipe, pinned, context)
    counter = ctc.CountUnits() if options.spaced else CountCharacters(tuple(options.tags))
    corpus = pinned.corpus
    stats = corpus.count(counter, SAMPLE_BYTES, SAMPLE_BYTES, find_markup=True)
    char_counts = CharCounts.of(stats.sources, options.spaced)
    if options.spaced:
        transcripts.check_spaced_units(corpus, stats, char_counts, options)
    elif "units" not in options.model_fields_set:
        transcripts.check_not_phonemes(
            stats,
            "To make each one token, set `options.units: spaced`. If they are words, write out `units: characters`.",
            fix={"options": {"units": "spaced"}},
        )
    specials = [token for role, token in start.first.roles.items() if role != "unk"]
    transcripts.check_special_tokens(corpus, stats, char_counts, specials, options.spaced)
    delimiter = start.first.delimiter
    if delimiter != " " and delimiter in char_counts.counts:
        # A stray one, too rare for an id of its own, is left to encode as a break between words.
        counted = source_counts(stats, options)
        if options.cutoff_percent is not None or delimiter in choose_units(counted, recipe) | set(options.drop):
            raise transcripts.delimiter_error(corpus, stats, delimiter, char_counts.counts[delimiter])
    if not options.spaced:
        transcripts.check_spelling(corpus, stats, options, context.reporter)
    language_counts = {
        code: CharCounts.of(ctc.in_language(stats, code).sources, options.spaced) for code in start.layouts
    }
    return CtcCounts(start, stats, char_counts, language_counts)


def _in_language(language: str, message: str) -> str:
    return f"{language}: {message}" if language else message


def _warnings(recipe: CtcRecipe, pinned: CtcPinned, counts: CtcCounts, processor: Processor) -> Iterator[str]:
    options = recipe.options
    dropped_warning = dropped_units if options.spaced else alphabet.dropped_letters
    for language, layout in processor.layouts.items():
        for warning in dropped_warning(counts.language_counts[language].dropped(layout.known), options):
            yield _in_language(language, warning)
    yield from idle_weights(counts.stats, options)
    yield from unsteady_tokens(processor)
    for language, layout in processor.layouts.items():
        if pinned.base and not options.spaced:
            base_tokens = counts.start.layouts[language].tokens
            for warning in other_case(base_tokens, layout.tokens[len(base_tokens) :], pinned.base.name):
                yield _in_language(language, warning)


def _check_units(layout: ctc.CtcLayout, char_counts: CharCounts, language: str) -> None:
    """Refuse a vocabulary that can write none of its text, or with a unit that the tokenizer would split up."""
    if layout.known.isdisjoint(char_counts.counts.keys() - {" "}):
        advice = "Lower `options.cutoff_percent` (a percentage), or drop fewer."
        raise InputError(_in_language(language, f"No character is left in the vocabulary. {advice}"))
    unknown = layout.roles.get("unk")
    if layout.spaced and unknown and any(unknown in unit and unit != unknown for unit in char_counts.counts):
        raise InputError(
            f"A unit holds the special token {unknown}, and would encode as that. Put spaces round it, with "
            f'`clean.replace: {{"{unknown}": " {unknown} "}}`.'
        )


def train(recipe: CtcRecipe, pinned: CtcPinned, counts: CtcCounts, context: Context) -> Processor:
    """Add the characters or units that pass the cutoff to each vocabulary, and report on those that do not."""
    options = recipe.options
    layouts = {}
    for language, start in counts.start.layouts.items():
        counted = source_counts(ctc.in_language(counts.stats, language), options)
        layouts[language] = start.extended(choose_units(counted, recipe))
        _check_units(layouts[language], counts.language_counts[language], language)
    processor = counts.start._replace(layouts=layouts)

    if not processor.per_language:
        context.reporter.table(alphabet.character_table(counts.char_counts, processor.first.known, options.unit_name))
    for language, layout in layouts.items():
        summary = [plural(len(layout.tokens), "token")]
        if language in processor.base_vocabularies:
            summary.append(f"{len(layout.tokens) - len(processor.base_vocabularies[language]):,} appended to the base")
        summary.append(f"{len(counts.language_counts[language].dropped(layout.known)):,} dropped")
        context.reporter.done("Built", _in_language(language, ", ".join(summary)))
    if kept := processor.base_vocabularies.keys() - layouts.keys():
        context.reporter.note(f"{plural(len(kept), 'other language')} of the base kept: {listing(sorted(kept))}")
    for warning in _warnings(recipe, pinned, counts, processor):
        context.reporter.warn(warning)
    dropped = [unit for code, layout in layouts.items() for unit in counts.language_counts[code].dropped(layout.known)]
    expected = Expected(options.keep, options.spaced)
    units = counts.char_counts.counts
    characters = by_character(count_code_points(Ragged.of(map(str.encode, units)), np.array([*units.values()])))
    if notice := audit_notice(pinned.corpus, counts.stats, characters, dropped, expected):
        context.reporter.note(notice)
    return processor


def write(trained: TrainedCtc) -> dict[str, bytes]:
    """The vocabulary, the tokenizer's config and the feature extractor's."""
    return trained.model.files()


STAGES = Stages(pin, count, train, write, verify, card)
