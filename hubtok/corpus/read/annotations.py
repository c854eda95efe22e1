"""Annotated recordings: Praat's TextGrid, ELAN and CHAT. A row is a label in a tier of text.

ELAN and CHAT are read by rustling, which does not tell a row's line. praatio is not used for TextGrid, because it drops
the rest of a tier at a damaged interval, and ignores the sizes that a file gives.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rustling.chat import CHAT
from rustling.elan import ELAN

from hubtok.corpus.plan import Part
from hubtok.corpus.read.batches import Columns, NoColumnError, ReadStats, shown_names, text_batches
from hubtok.corpus.read.streams import Line, first_bytes, lines
from hubtok.display import excerpt
from hubtok.errors import InputError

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

_CHAT_SYNTAX = re.compile(r"\W+|xxx|yyy|www|0")  # a terminator such as +..., or speech that was not transcribed


class Tier(NamedTuple):
    """A tier, and its labels that are not blank."""

    name: str
    has_intervals: bool  # as against points in time
    labels: list[Line]

    @property
    def role(self) -> str:
        """The name without its speaker."""
        return self.name.partition("@")[0].rpartition(" - ")[2]


def _read_tiers(part: Part, tiers: list[Tier]) -> Iterator[Columns]:
    """The labels of the tiers that the layout names. `words` also names `SPEAKER - words`."""
    names = [tier.name for tier in tiers]
    chosen: set[str] = set()
    for name in part.layout.columns:
        found = {name} if name in names else {tier.name for tier in tiers if tier.role == name}
        if not found:
            message = f"there is no tier {name}. Set `column` to one of: {shown_names(names)}."
            raise part.error(None, message, NoColumnError)
        chosen |= found
    return text_batches(label for tier in tiers if tier.name in chosen for label in tier.labels)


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
        return self.take("string")[1:-1].replace('""', '"')

    def count(self) -> int:
        """The next value, as a number of things."""
        value = self.take("number")
        if not value.isdecimal():
            raise self.error(f"a count should come here, not {excerpt(value)}")
        return int(value)

    def skip_times(self, how_many: int) -> None:
        for _ in range(how_many):
            self.take("number")

    def check_ended(self) -> None:
        if token := next(self._tokens, None):
            self._at = token.start()
            raise self.error("the file goes on after the tiers and intervals that it announces")


def _tier(values: _Values) -> Tier:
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


def textgrid_tiers(part: Part, stats: ReadStats) -> list[Tier]:
    if first_bytes(part).startswith(b"ooBinaryFile"):
        raise part.error(1, "this TextGrid is binary. Save it from Praat as a text file.")
    values = _Values(part, "".join(lines(part, stats)))
    if not values.string().startswith("ooTextFile") or values.string() != "TextGrid":
        raise values.error("this is not a TextGrid")
    values.skip_times(2)
    tiers = []
    if values.take("flag") == "<exists>":
        tiers = [_tier(values) for _ in range(values.count())]
    values.check_ended()
    return tiers


def read_textgrid(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read a row from each label of the tiers that hold the text."""
    return _read_tiers(part, textgrid_tiers(part, stats))


def elan_tiers(part: Part, stats: ReadStats) -> list[Tier]:
    """Parse a whole ELAN file. Its labels have their numbers in place of lines."""
    content = "".join(lines(part, stats))
    advice = "Save it again from ELAN, or set `format` if it is something else."
    try:
        (found,) = ELAN.from_strs([content], parallel=False).tiers()
    except ValueError as error:
        raise part.error(None, f"this is not a whole ELAN file ({excerpt(str(error))}). {advice}") from None
    if not found and "<ANNOTATION_DOCUMENT" not in content:
        raise part.error(1, f"this is not an ELAN file. {advice}")
    tiers = []
    for name, tier in found.items():
        values = (re.sub(r"\s*\n\s*", " ", annotation.value.strip()) for annotation in tier.annotations)
        labels = [Line(number, value) for number, value in enumerate(values, 1) if value]
        tiers.append(Tier(name, has_intervals=True, labels=labels))
    return tiers


def read_elan(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read a row from each annotation of the tiers that hold the text."""
    return _read_tiers(part, elan_tiers(part, stats))


def read_chat(part: Part, stats: ReadStats) -> Iterator[Columns]:
    """Read a row from the words that are heard in each utterance, without headers, dependent tiers and codes."""
    content = "".join(lines(part, stats))
    advice = "Check it with CLAN, or set `format` if it is something else."
    try:
        transcript = CHAT.from_strs([content], parallel=False, strict=False, mor_tier=None, gra_tier=None)
    except ValueError as error:
        raise part.error(None, f"this is not a whole CHAT file ({excerpt(str(error))}). {advice}") from None
    heard = [utterance.audible.split() for utterance in transcript.utterances() if utterance.audible]
    if not heard and content.strip() and "@Begin" not in content:
        raise part.error(1, f"this is not a CHAT file. {advice}")
    texts = (" ".join(word for word in words if not _CHAT_SYNTAX.fullmatch(word)) for words in heard)
    return text_batches(enumerate(texts, 1))
