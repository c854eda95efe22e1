"""Decide from the corpus which scripts the new tokens are for, and whether the base's splitter must be widened."""

from collections import Counter
from typing import NamedTuple

from hubtok.counting import Counted
from hubtok.kinds.bpe.extension.base import Base
from hubtok.kinds.bpe.extension.counts import ChunkCounts
from hubtok.kinds.bpe.extension.scripts import LATIN, Scripts, letters_by_script
from hubtok.kinds.bpe.extension.splitter import widened
from hubtok.progress import Reporter
from hubtok.records import JsonObject

_MUCH_LATIN = 0.2  # of the letters
_TRIED_CHUNKS = 2_000
_TRIED_BYTES = 1 << 20


class Plan(NamedTuple):
    """What an extension may change."""

    scripts: Scripts | None  # every new token holds one of these; None if a new token may be any text
    pre_tokenizer: JsonObject | None  # of the result
    is_widened: bool


def _common_words(counted: Counted, scripts: Scripts) -> Counter[str]:
    pieces, counts = counted.most_frequent(_TRIED_CHUNKS, _TRIED_BYTES)
    if not pieces.size:  # the commonest is longer than the limit
        pieces, counts = counted.most_frequent(1, len(counted.pieces.data))
    words: Counter[str] = Counter()
    for chunk, count in zip(pieces.strings(), counts.tolist(), strict=True):
        for word in scripts.words_in(chunk.decode()):
            words[word] += count
    return words


def _widened(base: Base, scripts: Scripts, sources: list[Counted]) -> JsonObject | None:
    """The base's pre-tokenizer, widened for the words of every source. None if it cuts those of none."""
    for counted in sources:
        words = _common_words(counted, scripts)
        wider = widened(base.file["pre_tokenizer"], scripts.word, words, base.pinned.store.name)
        if wider:
            return wider
    return None


def make_plan(base: Base, counts: ChunkCounts, may_widen: bool, reporter: Reporter) -> Plan:
    """Keep the new tokens to the corpus's own scripts, unless much of it is in Latin letters and nothing is widened."""
    sources = [source.counted for source in counts.survey.sources]
    scripts = Scripts.of(sources)
    if not scripts.codes:
        return Plan(None, base.file["pre_tokenizer"], is_widened=False)

    letters = letters_by_script(counts.chunks)
    latin_share = letters[LATIN] / max(letters.total(), 1)
    wider = _widened(base, scripts, sources) if may_widen else None
    if wider is None:
        return Plan(scripts if latin_share < _MUCH_LATIN else None, base.file["pre_tokenizer"], is_widened=False)
    if latin_share >= _MUCH_LATIN:
        reporter.warn(
            f"{latin_share:.0%} of the corpus's letters are Latin, and get no new tokens, so that text without "
            f"{' or '.join(scripts.names)} keeps its ids. To add some for them, extend the result with that text alone."
        )
    return Plan(scripts, wider, is_widened=True)
