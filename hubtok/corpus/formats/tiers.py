"""Which tiers of an annotated recording hold its text. TextGrid and ELAN files are chosen from alike."""

import re
from typing import NamedTuple

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.batching import Line
from hubtok.corpus.formats.fields import column_choices
from hubtok.errors import listing

_MOST_SHOWN = 12

# What a tier holds, by the last word of its name: aligners write `words`, or `SPEAKER - words`, and ELAN `tx@SPEAKER`.
_UTTERANCES = re.compile(r"text|txt?|sentences?|utterances?|ort|ortho|orthography|orthographic")
_TRANSCRIPT = re.compile(r"transcripts?|transcriptions?")  # beside a tier of words, this one may be phonetic
_WORDS = re.compile(r"words?")
_NOT_THE_TEXT = re.compile(
    r"\b(?:phones?|phonemes?|phonetic|ipa|sampa|syllables?|tones?|mau"  # sounds
    r"|translations?|ft|gloss(?:es)?|gls|notes?|comments?|ref|segnum)\b"  # what is said about the text
)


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
