"""ELAN and CHAT, the formats of field linguists and of TalkBank, through rustling, which does not tell a row's line."""

import re
from collections.abc import Iterable, Iterator

from rustling.chat import CHAT
from rustling.elan import ELAN

from hubtok.corpus.files import Part, ReadStats
from hubtok.corpus.formats.batching import Line, encoded_batches
from hubtok.corpus.formats.tiers import Tier, text_of_tiers
from hubtok.corpus.streams import lines
from hubtok.display import shortened
from hubtok.native import Ragged

_CHAT_SYNTAX = re.compile(r"\W+|xxx|yyy|www|0")  # a terminator such as +..., or speech that was not transcribed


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
