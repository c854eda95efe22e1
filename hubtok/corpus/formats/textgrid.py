"""Praat's TextGrid, in its long and short forms: a row is the label of an interval in a tier of text.

praatio is not used, because it drops the rest of a tier at a damaged interval, and ignores the sizes that a file gives.
"""

import re
from collections.abc import Iterator

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.batching import Line, in_batches
from hubtok.corpus.formats.tiers import Tier, text_of_tiers
from hubtok.corpus.streams import first_bytes, lines
from hubtok.errors import InputError
from hubtok.native import Ragged

# Both forms are the same values in the same order. The long one only adds names and indexes between them.
_TOKEN = re.compile(
    r'(?P<string>"(?:[^"]|"")*+")'
    r"|(?P<flag><\w+>)"
    r"|(?P<number>[-+]?\.?\d[\d.,eE+-]*)"
    r"|(?P<layout>![^\n]*|\[\s*\d*\s*\]|[=:]"
    r"|(?:File type|Object class|xmin|xmax|tiers\?|size|item|class|name|intervals|points|text|number|time|mark)(?!\w))"
    r"|(?P<stray>\S)"
)
_TIMES_PER_LABEL = {"IntervalTier": 2, "TextTier": 1}

_PAUSES = {"<eps>", "<sil>", "<p:>"}


class _Values:
    """The values of a TextGrid, to be taken in order."""

    def __init__(self, part: Part, text: str) -> None:
        self._part = part
        self._text = text
        self._tokens = (token for token in _TOKEN.finditer(text) if token.lastgroup != "layout")
        self._at = 0
        self._line = 1
        self._counted_to = 0  # the offset that `_line` is the line of

    def line(self) -> int:
        """The line on which the last value taken starts."""
        self._line += self._text.count("\n", self._counted_to, self._at)
        self._counted_to = self._at
        return self._line

    def error(self, cause: str) -> InputError:
        """An error at the line of the last value taken."""
        return self._part.error(self.line(), f"{cause}. Fix the TextGrid, or save it again from Praat.")

    def take(self, kind: str) -> str:
        """The next value, which must be a `string`, a `number` or a `flag`."""
        token = next(self._tokens, None)
        if token is None:
            raise self.error("the file ends before all the tiers and intervals that it announces")
        self._at = token.start()
        if token.lastgroup != kind:
            raise self.error(f"a {kind} should come here")
        return token[0]

    def string(self) -> str:
        """The next value, as text."""
        return self.take("string")[1:-1].replace('""', '"')

    def count(self) -> int:
        """The next value, as a number of things."""
        value = self.take("number")
        if not value.isdecimal():
            raise self.error(f"a count should come here, not {value}")
        return int(value)

    def skip_times(self, how_many: int) -> None:
        """Pass over so many numbers."""
        for _ in range(how_many):
            self.take("number")

    def check_ended(self) -> None:
        """Raise if any value is left."""
        if token := next(self._tokens, None):
            self._at = token.start()
            raise self.error("the file goes on after the tiers and intervals that it announces")


def _tier(values: _Values) -> Tier:
    """Read the next tier."""
    tier_class = values.string()
    if tier_class not in _TIMES_PER_LABEL:
        raise values.error("a tier should start here")
    name = values.string()
    values.skip_times(2)
    labels = []
    for _ in range(values.count()):
        values.skip_times(_TIMES_PER_LABEL[tier_class])
        label = re.sub(r"\s*\n\s*", " ", values.string().strip())
        if label and label not in _PAUSES:
            labels.append(Line(values.line(), label))
    return Tier(name, tier_class == "IntervalTier", labels)


def _tiers(part: Part, text: str) -> list[Tier]:
    """Parse a whole file."""
    values = _Values(part, text)
    if not values.string().startswith("ooTextFile") or values.string() != "TextGrid":
        raise values.error("this is not a TextGrid")
    values.skip_times(2)
    tiers = []
    if values.take("flag") == "<exists>":
        tiers = [_tier(values) for _ in range(values.count())]
    values.check_ended()
    return tiers


def read_textgrid(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a row from each label of the tiers that hold the text."""
    if first_bytes(part).startswith(b"ooBinaryFile"):
        raise part.error(1, "this TextGrid is binary. Save it from Praat as a text file.")
    tiers = _tiers(part, "".join(lines(part, stats)))
    return in_batches(text_of_tiers(part, tiers, stats), stats)
