"""Prove that `AutoTokenizer` cuts text as training did, and measure how well it does."""

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from hubtok.artifact.consumer import Encoded, Loaded
from hubtok.artifact.measure import Figures, comparison, measure, measure_baseline
from hubtok.artifact.probes import PROBES
from hubtok.cleaning.rules import chained
from hubtok.corpus.survey import Part, Survey
from hubtok.display import excerpt
from hubtok.engine.prefix_space import add_prefix_spaces
from hubtok.engine.prune import token_counter
from hubtok.engine.split import split_digits
from hubtok.engine.unigram import BYTE_COST, cheapest_paths
from hubtok.engine.vocabulary import MergeVocabulary, UnigramVocabulary, Vocabulary
from hubtok.kinds.bpe.card import table_of_sources
from hubtok.kinds.bpe.counts import special_pattern
from hubtok.kinds.bpe.curve import curve_sizes, tokens_by_merges_kept
from hubtok.kinds.bpe.pattern import pattern_errors, split_by
from hubtok.kinds.bpe.results import BpeMeasurements, TrainedBpe
from hubtok.kinds.bpe.serving import check_runtimes
from hubtok.kinds.bpe.settings import check_settings
from hubtok.native import Array, Ragged
from hubtok.records import JsonObject, Measurements
from hubtok.stages.kind import Context
from hubtok.stages.parts import add_parts
from hubtok.stages.verification import VerificationError

_SPELLED_OUT = 1.2  # characters per token
_NEVER_MATCHES = "(?!)"
_OTHER_IDS = "AutoTokenizer gives other ids than training did"
# Long runs of digits, in which a group that starts at the wrong place soon shows.
_NUMBERS = "".join(map(str, range(1000)))
_DIGIT_PROBES = [_NUMBERS, _NUMBERS.translate(str.maketrans("0123456789", "०१२३४५६७८९")), "a1 22,  3333x\t٤٤٤٤ ½²"]


class _Compression(NamedTuple):
    """The size of a text without its special tokens."""

    bytes: int
    tokens: dict[int, int]  # by how many of the learned tokens are kept


def _check_ids(vocabulary: Vocabulary, pieces: Ragged, ids: Array, workers: int) -> dict[int, int]:
    """Check that `ids` are what the vocabulary makes of the pieces. Returns the token count for each curve size."""
    sizes = curve_sizes(len(vocabulary.tokens) - vocabulary.first_learned)
    if isinstance(vocabulary, MergeVocabulary):
        if not np.array_equal(vocabulary.encode(pieces, workers), ids):
            raise VerificationError(_OTHER_IDS)
        totals = tokens_by_merges_kept(vocabulary.learned_merges, ids, len(vocabulary.tokens))
        return {size: totals[size] for size in sizes}

    # Paths of equal cost or length are all right. The round trip has shown that the one taken spells the text.
    if isinstance(vocabulary, UnigramVocabulary):
        cheapest = cheapest_paths(pieces, vocabulary, workers)
        paths = {size: cheapest(size) for size in sizes}
        costs = np.array([vocabulary.costs.get(token, BYTE_COST) for token in vocabulary.tokens])
        if paths[len(vocabulary.pieces)].cost != costs[ids].sum():
            raise VerificationError(_OTHER_IDS)
        return {size: path.tokens for size, path in paths.items()}

    count_tokens = token_counter(pieces, vocabulary, workers)
    counts = {size: count_tokens(size) for size in sizes}
    if counts[len(vocabulary.pieces)] != len(ids):
        raise VerificationError(_OTHER_IDS)
    return counts


def _check_encoding(trained: TrainedBpe, rows: list[str], encoded: Encoded, workers: int) -> _Compression:
    """Check the round trip and the ids of the rows, as the consumer encoded them."""
    options = trained.recipe.options
    normalise = chained(trained.pinned.corpus.cleaning.of().normalising())
    at_specials = re.compile(f"({special_pattern(options.special_tokens.tokens) or _NEVER_MATCHES})")
    segments = [[normalise(text) for text in at_specials.split(row)] for row in rows]  # text and specials, by turns
    for number, decoded in encoded.changed.items():
        if decoded != "".join(segments[number]):
            raise VerificationError(f"{excerpt(rows[number])!r} decodes as {excerpt(decoded)!r}")

    vocabulary = trained.model.vocabulary
    texts = Ragged.of(text.encode() for row in segments for text in row[::2])
    pieces = split_by(add_prefix_spaces(texts, options.layout.openers), options.layout.splits)
    ids = np.fromiter(chain.from_iterable(encoded.ids), np.int64)
    ordinary_ids = ids[ids < len(vocabulary.tokens)]
    return _Compression(len(texts.data), _check_ids(vocabulary, pieces, ordinary_ids, workers))


def _check_description(trained: TrainedBpe, loaded: Loaded) -> None:
    found = loaded.description
    special_ids = trained.model.special_ids
    same_size = found.size == len(trained.model.tokens)
    same_roles = found.roles == trained.recipe.options.special_tokens.roles
    if not (same_size and same_roles and special_ids.items() <= found.vocab.items()):
        raise VerificationError("the size or the special tokens differ once loaded")
    if special_ids.keys() != set(found.specials):
        raise VerificationError("the special tokens are not all special once loaded")


def _check_framing(trained: TrainedBpe, loaded: Loaded) -> None:
    """Check that the tokenizer adds the bos and the eos that the recipe asks for, and no more, to texts and pairs."""
    options = trained.recipe.options
    before = [trained.model.special_ids[token] for token in options.tokens_before]
    after = [trained.model.special_ids[token] for token in options.tokens_after]
    framed = [[*before, *ids, *after] for ids in loaded.encode(PROBES).ids]
    if loaded.encode(PROBES, framed=True).ids != framed:
        raise VerificationError("a text does not get the special tokens that `add_bos` and `add_eos` ask for")
    expected = {
        "input_ids": [first + second for first, second in pairwise(framed)],
        "token_type_ids": [[0] * len(first) + [1] * len(second) for first, second in pairwise(framed)],
    }
    if loaded.encode_pairs(list(pairwise(PROBES))) != expected:
        raise VerificationError("a pair of texts does not get the special tokens that `add_bos` and `add_eos` ask for")


def _check_digits(vocabulary: Vocabulary, digits: str) -> None:
    """Check that no token holds more digits than `digits` allows, or digits with other text."""
    whole_characters = [token.decode("utf-8", "ignore").encode() for token in vocabulary.tokens]
    tokens = Ragged.of(token for token in whole_characters if token)
    if split_digits(tokens, digits).size != tokens.size:
        raise VerificationError(f"a token holds more than `digits: {digits}` allows")


def _measure_baselines(trained: TrainedBpe, rows: list[str], context: Context) -> dict[str, JsonObject]:
    baselines = trained.pinned.baselines
    return {name: measure_baseline(context.consumer.load(store), rows) for name, store in baselines.items()}


def _characters_per_token(rows: list[str], measurements: Measurements) -> float:
    return sum(map(len, rows)) / max(cast(Figures, measurements)["tokens"], 1)


def _measure_parts(
    measurements: BpeMeasurements, trained: TrainedBpe, survey: Survey, loaded: Loaded, context: Context
) -> None:
    """Add the figures of each source and language, and warn of a source that is spelled out letter by letter."""

    def measure_part(part: Part) -> BpeMeasurements:
        with pattern_errors(trained.recipe.options.pattern):
            figures = cast(BpeMeasurements, measure(loaded, part.sample.rows))
        figures["baselines"] = _measure_baselines(trained, part.sample.rows, context)
        return figures

    add_parts(measurements, survey, measure_part)
    table = table_of_sources(measurements)
    if table:
        context.reporter.table(table)
    # Scripts differ in bytes per character, so sources are compared by characters.
    whole = _characters_per_token(survey.sample.rows, measurements)
    for label, part in survey.by_label().items():
        own = _characters_per_token(part.sample.rows, measurements["sources"][label])
        if own < min(_SPELLED_OUT, whole / 2):
            context.reporter.warn(
                f"A token of {label} holds {own:.2f} characters, against {whole:.2f} in the whole. "
                "To give it more of the vocabulary, set each source's `weight`."
            )


def _measure(trained: TrainedBpe, survey: Survey, loaded: Loaded, context: Context) -> BpeMeasurements:
    """Check the sample's ids, and measure the tokenizer and its baselines on it."""
    rows = survey.sample.rows
    with pattern_errors(trained.recipe.options.pattern), ThreadPoolExecutor(1) as pool:
        encoded = loaded.encode(rows)
        measuring = pool.submit(measure, loaded, rows, encoded)  # it mostly waits for the consumer
        compression = _check_encoding(trained, rows, encoded, context.workers)
        figures = measuring.result()
    baselines = _measure_baselines(trained, rows, context)

    summary = f"AutoTokenizer loads it; {figures['bytes_per_token']:.2f} bytes per token on {survey.sample.name}"
    context.reporter.done("Verified", summary)
    if baselines:
        context.reporter.table(comparison({trained.recipe.name: figures, **baselines}))

    unlearned = trained.model.vocabulary.first_learned + len(trained.model.special_ids)
    measurements = cast(BpeMeasurements, dict(figures))
    measurements["training"] = {"rows": survey.rows, "bytes": survey.bytes, "bounds": list(trained.counts.bounds)}
    measurements["text"] = survey.sample.record()
    measurements["curve"] = [
        [unlearned + learned, round(compression.bytes / max(tokens, 1), 4)]
        for learned, tokens in compression.tokens.items()
    ]
    measurements["baselines"] = baselines
    _measure_parts(measurements, trained, survey, loaded, context)
    return measurements


def verify(trained: TrainedBpe, folder: Path, context: Context) -> BpeMeasurements:
    """Load the written files as a consumer does, check them on awkward texts and on the sample, and measure them."""
    options = trained.recipe.options
    loaded = Loaded(context.consumer, trained.recipe.name, folder)
    _check_description(trained, loaded)
    probes = [*PROBES, " a ".join(options.special_tokens.tokens)]
    if options.digits:
        _check_digits(trained.model.vocabulary, options.digits)
        probes += _DIGIT_PROBES
    with pattern_errors(options.pattern):
        _check_encoding(trained, probes, loaded.encode(probes), context.workers)
        _check_framing(trained, loaded)
        check_settings(options, trained.pinned.chat_template, folder, loaded)
    check_runtimes(trained.recipe, folder, context)

    survey = trained.counts.survey
    if survey is None:
        context.reporter.done("Verified", "AutoTokenizer loads it; there is no text to measure on")
        return {"vocab_size": loaded.description.size, "unknown_percent": 0.0}
    return _measure(trained, survey, loaded, context)
