"""Count the corpus, find which scripts the new tokens are for, and widen the base's pre-tokenizer if need be."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import regex

from hubtok.corpus.corpus import Corpus
from hubtok.corpus.limits import UNLIMITED
from hubtok.corpus.stats import CorpusStats
from hubtok.engine.arrays import Ragged, by_character, count_code_points
from hubtok.engine.counting import Counted, PieceCounter
from hubtok.engine.splitters import split_chunks
from hubtok.engine.words import Kept, most_frequent, refuse_long_word, within_limits
from hubtok.families.family import PLAIN_CLASS
from hubtok.kinds.subword.adapt.base import Base
from hubtok.kinds.subword.jobs import Extension
from hubtok.kinds.subword.scripts import LATIN, Scripts, letters_by_script
from hubtok.progress import Reporter
from hubtok.tokenizer.llama_cpp import QWEN35
from hubtok.tokenizer.measure import HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES
from hubtok.tokenizer.pre_tokenizer import as_patterns, widened, widened_for_qwen
from hubtok.tokenizer.spec import Bpe
from hubtok.tokenizer.steps import Steps

_MUCH_LATIN = 0.2  # of the letters
_MARKED_WORD = r"\p{L}+\p{M}[\p{L}\p{M}]*"
_FEW_WORDS = 0.01
_TRIED_CHUNKS = 2_000
_TRIED_BYTES = 1 << 20


class Uses(NamedTuple):
    """What trimming goes by."""

    ids: Counter[int]  # of the base
    characters: Counter[str]


class BaseCounts(NamedTuple):
    """All that is kept of a corpus."""

    stats: CorpusStats | None = None  # None if the recipe names no text
    chunks: Counted | None = None  # to learn from
    uses: Uses | None = None
    bounds: tuple[str, ...] = ()  # the limits of size that applied
    sources: tuple[Kept, ...] = ()  # each one's characters, and a few of its commonest chunks


@dataclass(frozen=True)
class CountChunks:
    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        if len(rows.data):
            counter.add(split_chunks(rows))


def _commonest(source: Kept) -> Kept:
    few = most_frequent(source.counted.blocks(), _TRIED_CHUNKS, _TRIED_BYTES)
    if not few.pieces.size:  # the commonest is longer than the limit
        few = most_frequent(source.counted.blocks(), 1, UNLIMITED)
    return source._replace(counted=few)


def count_chunks(corpus: Corpus) -> BaseCounts:
    stats = corpus.count(CountChunks(), HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES)
    kept = within_limits(stats.counts.blocks(), "words")
    refuse_long_word(kept.counted.pieces)
    each = (within_limits(one.counts.blocks(), "words") for one in stats.sources) if stats.sources[1:] else [kept]
    return BaseCounts(stats, kept.counted, bounds=kept.bounds, sources=tuple(map(_commonest, each)))


class ExtensionPlan(NamedTuple):
    scripts: Scripts | None  # every new token holds one of these; None if a new token may be any text
    pre_tokenizer: Steps  # of the result
    is_widened: bool
    joins_all_marks: bool = False  # so that text with a combining mark of any script may split otherwise


def _common_words(counted: Counted, pattern: str, normalise: Callable[[str], str] = str) -> Counter[str]:
    words: Counter[str] = Counter()
    for chunk, count in sorted(zip(counted.pieces.strings(), counted.counts.tolist(), strict=True)):
        for word in regex.findall(pattern, normalise(chunk.decode())):
            words[word] += count
    return words


def _widened(base: Base, steps: Steps, word: str, samples: Iterable[Counter[str]], may_branch: bool) -> Steps | None:
    """The steps, widened for the `word`s of the first sample that they split. None if they split those of none."""
    for words in samples:
        wider = widened_for_qwen(steps, words)
        if wider is None and may_branch:
            wider = widened(steps, word, words, base.pinned.store.name)
        if wider and as_patterns(wider) != as_patterns(steps):
            return wider
    return None


def _with_marks(base: Base, sources: list[Counted]) -> Iterator[Counter[str]]:
    """The words that hold a combining mark, of each source that has more than a few."""
    normalizer = base.compiled.normalizer
    for counted in sources:
        words = _common_words(counted, r"[\p{L}\p{M}]+", normalizer.normalize_str if normalizer else str)
        marked = Counter({word: count for word, count in words.items() if regex.fullmatch(_MARKED_WORD, word)})
        if marked.total() > _FEW_WORDS * words.total():
            yield marked


def make_plan(base: Base, counts: BaseCounts, job: Extension, for_llama_cpp: bool, reporter: Reporter) -> ExtensionPlan:
    """Keep the new tokens to the corpus's own scripts, unless much of it is in Latin letters and nothing is widened.

    Marks that are of no one script, as Yoruba's tones are, need a widening of their own.
    """
    assert counts.chunks
    sources = [source.counted for source in counts.sources]
    scripts = Scripts.of([source.characters for source in counts.sources])
    steps = base.spec.pre_tokenizer
    for_scripts = for_marks = None
    if job.widens is not False and isinstance(base.spec.model, Bpe) and base.family.tokenizer_class == PLAIN_CLASS:
        # llama.cpp has only one widened pre-tokenizer, Qwen's. So for it no other is widened unasked.
        may_branch = job.widens or not for_llama_cpp
        if scripts.codes:
            samples = (_common_words(counted, scripts.word) for counted in sources)
            for_scripts = _widened(base, steps, scripts.word, samples, may_branch)
        for_marks = _widened(base, for_scripts or steps, _MARKED_WORD, _with_marks(base, sources), may_branch)
    wider = for_marks or for_scripts

    letters = letters_by_script(by_character(count_code_points(*counts.chunks)))
    latin_share = letters[LATIN] / max(letters.total(), 1)
    if for_scripts and latin_share >= _MUCH_LATIN:
        reporter.warn(
            f"{latin_share:.0%} of the corpus's letters are Latin, and get no new tokens, so that text without "
            f"{' or '.join(scripts.names)} keeps its ids. To add some for them, extend the result with that text alone."
        )
    is_limited = scripts.codes and (for_scripts or latin_share < _MUCH_LATIN)
    joins_marks = bool(for_marks or (wider and as_patterns(wider).patterns == QWEN35.splits))
    return ExtensionPlan(scripts if is_limited else None, wider or steps, bool(wider), joins_marks)
