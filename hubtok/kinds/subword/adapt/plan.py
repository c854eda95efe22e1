"""Count the corpus, find which scripts the new tokens are for, and widen the base's pre-tokenizer if need be."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from hubtok.corpus.corpus import Corpus
from hubtok.corpus.stats import CorpusStats
from hubtok.engine.alphabet import character_counts
from hubtok.engine.arrays import Ragged
from hubtok.engine.counting import Counted, PieceCounter
from hubtok.engine.splitters import split_chunks
from hubtok.engine.words import refuse_long_word, within_limits
from hubtok.families.family import PLAIN_CLASS
from hubtok.kinds.subword.adapt.base import Base
from hubtok.kinds.subword.adapt.scripts import LATIN, Scripts, letters_by_script
from hubtok.kinds.subword.jobs import Extension
from hubtok.progress import Reporter
from hubtok.tokenizer.llama_cpp import QWEN35
from hubtok.tokenizer.measure import HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES
from hubtok.tokenizer.pre_tokenizer import as_patterns, widened, widened_for_qwen
from hubtok.tokenizer.spec import Bpe
from hubtok.tokenizer.steps import Steps

_MUCH_LATIN = 0.2  # of the letters
_TRIED_CHUNKS = 2_000
_TRIED_BYTES = 1 << 20


class BaseCounts(NamedTuple):
    """All that is kept of a corpus."""

    stats: CorpusStats | None = None  # None if the recipe names no text
    chunks: Counted | None = None  # to learn from
    uses: Counter[int] | None = None  # of the base's ids, to trim by
    bounds: tuple[str, ...] = ()  # the limits of size that applied


@dataclass(frozen=True)
class CountChunks:
    """Counts the pieces of `split_chunks`."""

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        if len(rows.data):
            counter.add(split_chunks(rows))


def count_chunks(corpus: Corpus) -> BaseCounts:
    stats = corpus.count(CountChunks(), HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES)
    chunks, bounds = within_limits(stats.counted, "words")
    refuse_long_word(chunks.pieces)
    return BaseCounts(stats, chunks, bounds=bounds)


class ExtensionPlan(NamedTuple):
    """What an extension may change."""

    scripts: Scripts | None  # every new token holds one of these; None if a new token may be any text
    pre_tokenizer: Steps  # of the result
    is_widened: bool

    @property
    def joins_all_marks(self) -> bool:
        """Whether it is widened as Qwen's is, so that text with a combining mark of any script may split otherwise."""
        return self.is_widened and as_patterns(self.pre_tokenizer).patterns == QWEN35.splits


def _common_words(counted: Counted, scripts: Scripts) -> Counter[str]:
    pieces, counts = counted.most_frequent(_TRIED_CHUNKS, _TRIED_BYTES)
    if not pieces.size:  # the commonest is longer than the limit
        pieces, counts = counted.most_frequent(1, len(counted.pieces.data))
    words: Counter[str] = Counter()
    for chunk, count in zip(pieces.strings(), counts.tolist(), strict=True):
        for word in scripts.words_in(chunk.decode()):
            words[word] += count
    return words


def _widened(base: Base, scripts: Scripts, sources: list[Counted], may_branch: bool) -> Steps | None:
    """The base's pre-tokenizer, widened for the words of every source. None if it splits those of none."""
    steps = base.spec.pre_tokenizer
    for counted in sources:
        words = _common_words(counted, scripts)
        wider = widened_for_qwen(steps, words)
        if wider is None and may_branch:
            wider = widened(steps, scripts.word, words, base.pinned.store.name)
        if wider and as_patterns(wider) != as_patterns(steps):
            return wider
    return None


def make_plan(
    base: Base, stats: CorpusStats, chunks: Counted, job: Extension, for_llama_cpp: bool, reporter: Reporter
) -> ExtensionPlan:
    """Keep the new tokens to the corpus's own scripts, unless much of it is in Latin letters and nothing is widened."""
    sources = [source.counted for source in stats.sources]
    characters = [character_counts(counted) for counted in sources]
    scripts = Scripts.of(characters)
    if not scripts.codes:
        return ExtensionPlan(None, base.spec.pre_tokenizer, is_widened=False)

    letters = letters_by_script(characters[0] if chunks is sources[0] else character_counts(chunks))
    latin_share = letters[LATIN] / max(letters.total(), 1)
    may_widen = job.widens is not False and isinstance(base.spec.model, Bpe)
    may_widen &= base.family.tokenizer_class == PLAIN_CLASS
    # llama.cpp has only one widened pre-tokenizer, Qwen's. So for it no other is widened unasked.
    wider = _widened(base, scripts, sources, job.widens or not for_llama_cpp) if may_widen else None
    if wider is None:
        return ExtensionPlan(scripts if latin_share < _MUCH_LATIN else None, base.spec.pre_tokenizer, is_widened=False)
    if latin_share >= _MUCH_LATIN:
        reporter.warn(
            f"{latin_share:.0%} of the corpus's letters are Latin, and get no new tokens, so that text without "
            f"{' or '.join(scripts.names)} keeps its ids. To add some for them, extend the result with that text alone."
        )
    return ExtensionPlan(scripts, wider, is_widened=True)
