"""Prove that `AutoTokenizer` splits text as training did, and measure how well it does."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import cast

import numpy as np
import regex

from hubtok.corpus.cleaning.rules import chained
from hubtok.corpus.stats import CorpusStats
from hubtok.display import excerpt
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.patterns import DIGITS, special_pattern
from hubtok.engine.prune import token_counter
from hubtok.engine.unigram import BYTE_COST, cheapest_paths
from hubtok.engine.vocabulary import MergeVocabulary, UnigramVocabulary, Vocabulary
from hubtok.errors import VerificationError
from hubtok.kinds.subword.layout import choose_layout
from hubtok.kinds.subword.new.counts import pattern_errors, split_by
from hubtok.kinds.subword.new.files import describe
from hubtok.kinds.subword.new.training import TrainedBpe
from hubtok.kinds.subword.shared import SHOWN, check_runtimes, config_settings, curve_sizes, tokens_by_merges_kept
from hubtok.progress import Reporter
from hubtok.records import Measurements
from hubtok.stages.kind import Context
from hubtok.stages.measure import SubwordMeasurements, measure_corpus, measure_subwords, report
from hubtok.stages.verify import check_settings, check_vocabulary, load_written
from hubtok.tokenizer.consumer import PROBES, Encoded, Loaded
from hubtok.tokenizer.measure import Figures

_SPELLED_OUT = 1.2  # characters per token
_NEVER_MATCHES = "(?!)"
_LAST_SPACES = regex.compile(r"(?r)\p{White_Space}+\Z")
_OTHER_IDS = "AutoTokenizer gives other ids than training did"
# Long runs of digits, in which a group that starts at the wrong place soon shows.
_NUMBERS = "".join(map(str, range(1000)))
_DIGIT_PROBES = [_NUMBERS, _NUMBERS.translate(str.maketrans("0123456789", "०१२३४५६७८९")), "a1 22,  3333x\t٤٤٤٤ ½²"]


def _check_ids(vocabulary: Vocabulary, pieces: Ragged, ids: Array, workers: int) -> dict[int, int]:
    """Check that `ids` are what the vocabulary makes of the pieces. Returns the token count for each curve size."""
    sizes = curve_sizes(len(vocabulary.tokens) - vocabulary.first_learned)
    if isinstance(vocabulary, MergeVocabulary):
        if not np.array_equal(vocabulary.encode(pieces, workers), ids):
            raise VerificationError(_OTHER_IDS)
        totals = tokens_by_merges_kept(vocabulary.merges, ids, len(vocabulary.tokens))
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


def _segments(trained: TrainedBpe, rows: list[str]) -> list[list[str]]:
    """Each row as its normalised text and its named tokens, by turns, with the space that the tokenizer adds."""
    options = trained.recipe.options
    normalise = chained(trained.pinned.corpus.cleaning.of().normalising())
    at_names = re.compile(f"({special_pattern(options.named_tokens) or _NEVER_MATCHES})")
    segments = [at_names.split(row) for row in rows]
    for parts in segments:
        for at in range(0, len(parts), 2):
            is_masked = parts[at + 1 : at + 2] == [options.spaced_mask]
            parts[at] = normalise(_LAST_SPACES.sub("", parts[at]) if is_masked else parts[at])
        if options.prefix_space and parts[0]:
            parts[0] = " " + parts[0].removeprefix(" ")
    return segments


def _check_encoding(trained: TrainedBpe, rows: list[str], encoded: Encoded, workers: int) -> tuple[int, dict[int, int]]:
    """Check the rows as the consumer encoded them. Returns their bytes and `_check_ids`, less the special tokens."""
    options = trained.recipe.options
    segments = _segments(trained, rows)
    for number, decoded in encoded.changed.items():
        if decoded != "".join(segments[number]).removeprefix(" " if options.prefix_space else ""):
            raise VerificationError(f"{excerpt(rows[number])!r} decodes as {excerpt(decoded)!r}")

    vocabulary = trained.model.vocabulary
    texts = Ragged.of(text.encode() for row in segments for text in row[::2])
    pieces = split_by(texts, choose_layout(trained.counts.settled(options)).splits)
    ids = np.fromiter(chain.from_iterable(encoded.ids), np.int64)
    ordinary_ids = ids[ids < len(vocabulary.tokens)]
    added = sum(
        options.prefix_space and row[0][:1] == " " != text[:1] for row, text in zip(segments, rows, strict=True)
    )
    return len(texts.data) - added, _check_ids(vocabulary, pieces, ordinary_ids, workers)


def _check_description(trained: TrainedBpe, loaded: Loaded) -> None:
    options = trained.recipe.options
    tokens = describe(trained.model, options, trained.recipe.clean.unicode).tokens
    check_vocabulary(loaded, {token: number for number, token in tokens.items()}, options.special_tokens.roles)
    if set(options.special_tokens.tokens) != set(loaded.description.specials):
        raise VerificationError("the special tokens are not all special once loaded")


def _check_bos_and_eos(trained: TrainedBpe, loaded: Loaded) -> None:
    """Check that the tokenizer adds the bos and the eos that the recipe asks for, and no more, to texts and pairs."""
    options = trained.recipe.options
    before = [trained.model.special_ids[token] for token in options.tokens_before]
    after = [trained.model.special_ids[token] for token in options.tokens_after]
    with_specials = [[*before, *ids, *after] for ids in loaded.encode(PROBES).ids]
    if loaded.encode(PROBES, add_special_tokens=True).ids != with_specials:
        raise VerificationError("a text does not get the special tokens that `add_bos` and `add_eos` ask for")
    pairs = [(first, second[options.is_for_an_encoder :]) for first, second in pairwise(with_specials)]
    expected = {
        "input_ids": [first + second for first, second in pairs],
        "token_type_ids": [[0] * len(first) + [1] * len(second) for first, second in pairs],
    }
    if loaded.encode_pairs(list(pairwise(PROBES))) != expected:
        raise VerificationError("a pair of texts does not get the special tokens that `add_bos` and `add_eos` ask for")


def _check_digits(vocabulary: Vocabulary, digits: str) -> None:
    """Check that no token holds more digits than `digits` allows, or digits with other text."""
    whole_characters = [token.decode("utf-8", "ignore").encode() for token in vocabulary.tokens]
    tokens = Ragged.of(token for token in whole_characters if token)
    if split_by(tokens, (DIGITS[digits],)).size != tokens.size:
        raise VerificationError(f"a token holds more than `digits: {digits}` allows")


def _characters_per_token(rows: list[str], measurements: Measurements) -> float:
    return sum(map(len, rows)) / max(cast(Figures, measurements)["tokens"], 1)


def _warn_of_spelled_sources(measurements: Measurements, stats: CorpusStats, reporter: Reporter) -> None:
    """Warn of a source that is spelled out letter by letter. Scripts differ in bytes, so characters are compared."""
    whole = _characters_per_token(stats.sample.rows, measurements)
    for label, part in stats.by_label().items():
        own = _characters_per_token(part.sample.rows, measurements["sources"][label])
        if own < min(_SPELLED_OUT, whole / 2):
            reporter.warn(
                f"A token of {label} holds {own:.2f} characters, against {whole:.2f} in the whole. "
                "To give it more of the vocabulary, set each source's `weight`."
            )


def _measure(trained: TrainedBpe, stats: CorpusStats, loaded: Loaded, context: Context) -> SubwordMeasurements:
    """Check the sample's ids, and measure the tokenizer and its baselines on it."""
    rows = stats.sample.rows
    measure = partial(measure_subwords, loaded, trained.pinned.baselines, context.consumer)
    with pattern_errors(trained.recipe.options.pattern), ThreadPoolExecutor(1) as pool:
        encoded = loaded.encode(rows)
        whole = pool.submit(measure, rows, encoded)  # it mostly waits for the consumer
        size, totals = _check_encoding(trained, rows, encoded, context.workers)
        figures = measure_corpus(stats, lambda part: measure(part.sample.rows), whole.result(), trained.counts.bounds)

    unlearned = trained.model.vocabulary.first_learned + len(trained.model.special_ids)
    figures["curve"] = [[unlearned + learned, round(size / max(tokens, 1), 4)] for learned, tokens in totals.items()]
    if trained.counts.pattern:
        figures["pattern"] = trained.counts.pattern
    summary = f"AutoTokenizer loads it; {figures['bytes_per_token']:.2f} bytes per token"
    report(context.reporter, trained.recipe.name, summary, figures, SHOWN)
    _warn_of_spelled_sources(figures, stats, context.reporter)
    return figures


def verify(trained: TrainedBpe, folder: Path, context: Context) -> SubwordMeasurements:
    """Load the written files as a consumer does, check them on awkward texts and on the sample, and measure them."""
    options = trained.recipe.options
    loaded = load_written(trained.recipe, folder, context)
    _check_description(trained, loaded)
    probes = [*PROBES, " a ".join(options.named_tokens)]
    if options.digits:
        _check_digits(trained.model.vocabulary, options.digits)
        probes += _DIGIT_PROBES
    with pattern_errors(options.pattern):
        _check_encoding(trained, probes, loaded.encode(probes), context.workers)
        _check_bos_and_eos(trained, loaded)
        check_settings(loaded, folder, config_settings(options, trained.pinned.chat_template))
    check_runtimes(trained.recipe, folder, context)

    stats = trained.counts.stats
    if stats is None:
        context.reporter.done("Verified", "AutoTokenizer loads it; there is no text to measure on")
        return {"vocab_size": loaded.description.size, "unknown_percent": 0.0}
    return _measure(trained, stats, loaded, context)
