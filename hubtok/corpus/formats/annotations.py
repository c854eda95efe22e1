"""Annotated recordings: Praat's TextGrid, ELAN and CHAT. A row is a label in a tier of text.

ELAN and CHAT are read by rustling, which does not tell a row's line. praatio is not used for TextGrid, because it drops
the rest of a tier at a damaged interval, and ignores the sizes that a file gives.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rustling.chat import CHAT
from rustling.elan import ELAN

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.fields import column_choices
from hubtok.corpus.streams import Line, encoded_batches, first_bytes, in_batches, lines
from hubtok.display import shortened
from hubtok.engine.arrays import Ragged
from hubtok.errors import InputError, listing

_MOST_SHOWN = 12

# What a tier holds, by the last word of its name: aligners write `words`, or `SPEAKER - words`, and ELAN `tx@SPEAKER`.
_UTTERANCES = re.compile(r"text|txt?|sentences?|utterances?|ort|ortho|orthography|orthographic")
_TRANSCRIPT = re.compile(r"transcripts?|transcriptions?")  # beside a tier of words, this one may be phonetic
_WORDS = re.compile(r"words?")
_NOT_THE_TEXT = re.compile(
    r"\b(?:phones?|phonemes?|phonetic|ipa|sampa|syllables?|tones?|mau"  # sounds
    r"|translations?|ft|gloss(?:es)?|gls|notes?|comments?|ref|segnum)\b"  # what is said about the text
)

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

    @property
    def name_words(self) -> str:
        """The words of the role, in lower case and between spaces."""
        return " ".join(re.findall(r"[^\W\d_]+", self.role.lower()))

    @property
    def content(self) -> str:
        """The last word of the role, which says what the tier holds."""
        return self.name_words.rpartition(" ")[2]


def _named_tiers(part: Part, tiers: list[Tier], column: str) -> list[Tier]:
    """The tiers that `column` names: one name, or several joined by `+`. `words` also names `SPEAKER - words`."""
    names = [tier.name for tier in tiers]
    wanted = [column] if column in names else [name.strip() for name in column.split("+")]
    chosen: set[str] = set()
    for name in wanted:
        found = {name} if name in names else {tier.name for tier in tiers if tier.role == name}
        if not found:
            raise part.error(None, f"there is no tier {name}. Set `column` to one of: {listing(names)}.")
        chosen |= found
    return [tier for tier in tiers if tier.name in chosen]


def _evident_tiers(part: Part, tiers: list[Tier]) -> list[Tier]:
    """The tiers whose names say that they hold the text, or else the only one that may. Raises if in doubt."""
    filled = [tier for tier in tiers if tier.labels]
    possible = [tier for tier in filled if tier.has_intervals and not _NOT_THE_TEXT.search(tier.name_words)]
    named = [tier for tier in possible if _UTTERANCES.fullmatch(tier.content)]
    if not named:
        named = [tier for tier in possible if _TRANSCRIPT.fullmatch(tier.content) or _WORDS.fullmatch(tier.content)]
    if len(named) == 1 or _are_speakers(named):
        return named
    is_one_role = len(possible) == 1 or _are_speakers(possible)
    if not filled or (is_one_role and not named):
        return possible
    labels = {tier.name: [tier.labels[0].text] for tier in filled[:_MOST_SHOWN]}
    cause = f"cannot tell which tier holds the text: {listing(tier.name for tier in filled)}"
    advice = f"Set {column_choices(labels, list(labels))}. Join several, such as two speakers', with +."
    raise part.error(None, f"{cause}. {advice}")


def _are_speakers(tiers: list[Tier]) -> bool:
    """Whether the tiers hold the same thing for different speakers, as `Asha - words` and `Ravi - words` do."""
    contents = {tier.content for tier in tiers}
    return len(contents) == 1 and all(tier.role != tier.name for tier in tiers)


def text_of_tiers(part: Part, tiers: list[Tier], stats: ReadStats) -> list[Line]:
    """The labels of the tiers that `column` names, or else of those that evidently hold the text."""
    column = part.reading.column
    chosen = _named_tiers(part, tiers, column) if column else _evident_tiers(part, tiers)
    stats.skipped["other tier"] += len(tiers) - len(chosen)
    return [label for tier in chosen for label in tier.labels]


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


def _in_batches(texts: Iterable[str]) -> Iterator[Ragged]:
    """The texts as batches of rows."""
    return (rows for _, rows in encoded_batches((None, text.encode()) for text in texts))


def read_elan(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a row from each annotation of the tiers that hold the text."""
    content = "".join(lines(part, stats))
    advice = "Save it again from ELAN, or set `format` if it is something else."
    try:
        (found,) = ELAN.from_strs([content], parallel=False).tiers()
    except ValueError as error:
        raise part.error(None, f"this is not a whole ELAN file ({shortened(str(error))}). {advice}") from None
    if not found and "<ANNOTATION_DOCUMENT" not in content:
        raise part.error(1, f"this is not an ELAN file. {advice}")
    tiers = []
    for name, tier in found.items():
        values = (re.sub(r"\s*\n\s*", " ", annotation.value.strip()) for annotation in tier.annotations)
        labels = [Line(number, value) for number, value in enumerate(values, 1) if value]
        tiers.append(Tier(name, has_intervals=True, labels=labels))
    return _in_batches(label.text for label in text_of_tiers(part, tiers, stats))


def read_chat(part: Part, stats: ReadStats) -> Iterator[Ragged]:
    """Read a row from the words that are heard in each utterance, without headers, dependent tiers and codes."""
    content = "".join(lines(part, stats))
    advice = "Check it with CLAN, or set `format` if it is something else."
    try:
        transcript = CHAT.from_strs([content], parallel=False, strict=False, mor_tier=None, gra_tier=None)
    except ValueError as error:
        raise part.error(None, f"this is not a whole CHAT file ({shortened(str(error))}). {advice}") from None
    heard = [utterance.audible.split() for utterance in transcript.utterances() if utterance.audible]
    if not heard and content.strip() and "@Begin" not in content:
        raise part.error(1, f"this is not a CHAT file. {advice}")
    return _in_batches(" ".join(word for word in words if not _CHAT_SYNTAX.fullmatch(word)) for words in heard)
