"""Which column or tier of a file holds the text, and where a JSON document has its records."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from statistics import fmean

import regex

from hubtok.corpus.infer.doubt import Doubt, Offer
from hubtok.corpus.plan import Part
from hubtok.corpus.read.annotations import Tier
from hubtok.corpus.read.batches import FirstRecords, ReadStats, is_text, loosely, shown_names, spellings
from hubtok.corpus.read.jsons import fields_of, json_records, json_values, line_records
from hubtok.corpus.read.streams import blocks
from hubtok.display import excerpt
from hubtok.recipe.schema import Orient
from hubtok.records import JsonObject

FIRST_RECORDS = 200
FEWEST_ROWS = 3  # fewer than this show no pattern
TEXT_COLUMNS = ("text", "sentence", "transcription", "transcript", "content")
# Where Lhotse's cuts and chats keep their text. These are read only if the file has none of `TEXT_COLUMNS`.
_CHAT_COLUMNS = ("messages.content", "conversation.content", "conversations.content", "conversations.value")
_LIST_COLUMNS = ("supervisions.text", *_CHAT_COLUMNS)
_MOST_RECORDS = 10_000  # that are searched for one with a text column
_MOST_OFFERS = 4
_LONGEST_VALUE = 300  # characters that are judged
_WORD = regex.compile(r"[\p{L}\p{M}]{2,}(?![\p{L}\p{M}\d_])")  # and no id, or syllable with a tone's number

# What a tier holds, by the last word of its name: aligners write `words`, or `SPEAKER - words`, and ELAN `tx@SPEAKER`.
_UTTERANCES = re.compile(r"text|txt?|sentences?|utterances?|ort|ortho|orthography|orthographic")
_WORDS_OR_TRANSCRIPT = re.compile(r"words?|transcripts?|transcriptions?")  # beside words, this may be phonetic
_NOT_THE_TEXT = re.compile(
    r"\b(?:phones?|phonemes?|phonetic|ipa|sampa|syllables?|tones?|mau"  # sounds
    r"|translations?|ft|gloss(?:es)?|gls|notes?|comments?|ref|segnum)\b"  # what is said about the text
)


def candidates(names: Iterable[str], wanted: str | None) -> list[str]:
    """The names that could be the text column: `wanted`, or the first that it joins with +, or else any usual name."""
    names = list(names)
    if wanted:
        return spellings(names, wanted) or spellings(names, wanted.partition("+")[0].strip())
    return [name for name in names if loosely(name) in TEXT_COLUMNS]


def joined_names(column: str, names: Iterable[str] = ()) -> list[str]:
    """The columns that `column` names, as `question+answer` does two. One of `names` may have a + of its own."""
    parts = [part.strip() for part in column.split("+")]
    return [column] if spellings(names, column) or not all(parts) else list(dict.fromkeys(parts))


def _distinct(values: Iterable[str]) -> set[str]:
    return {value.strip()[:_LONGEST_VALUE] for value in values if is_text(value[:_LONGEST_VALUE])}


def likeliest_text(columns: Mapping[str, list[str]]) -> list[Offer]:
    """The keys for the columns that may be text, the one with most letters in words first."""
    texts = {name: _distinct(values) for name, values in columns.items() if excerpt(name, len(name) + 1) == name}
    letters = {name: sum(map(len, _WORD.findall(" ".join(values)))) for name, values in texts.items() if values}
    ranked = sorted(letters, key=lambda name: -letters[name])
    return [Offer.column(name, columns[name]) for name in ranked[:_MOST_OFFERS]]


def is_running_text(values: Iterable[str]) -> bool:
    """Whether a column's values vary, and are mostly sentences."""
    texts = _distinct(values)
    return len(texts) > 1 and fmean(" " in text or not text.isascii() for text in texts) > 0.5  # as in Chinese


def no_text_column(
    part: Part, line: int | None, wanted: str | None, columns: Mapping[str, list[str]], names: Iterable[str] = ()
) -> Doubt:
    """The doubt about a file that lacks the text column. It weighs as much as the cells that may be text."""
    cause = f"there is no column {wanted}" if wanted else f"no column is called {' or '.join(TEXT_COLUMNS)}"
    more = f"The columns are: {shown_names(names or columns)}. Join several with +."
    doubt = Doubt(part.file, line, cause, likeliest_text(columns), more)
    if cells := list(chain.from_iterable(columns.values())):
        doubt.text_share = sum(len(cell) for cell in cells if is_text(cell)) / sum(len(cell) + 1 for cell in cells)
    return doubt


def check_is_text(part: Part, line: int | None, chosen: str, columns: Mapping[str, list[str]]) -> None:
    """Stop if the column that was chosen holds only numbers or a few values, and another is more like text."""
    rows = [value.strip() for value in columns[chosen] if value.strip()]
    if len(rows) < FEWEST_ROWS:
        return
    others = {name: values for name, values in columns.items() if name != chosen}
    has_words = any(map(is_text, rows))
    may_be_speakers = chosen.isdecimal() and len(set(rows)) < len(rows) and not any(" " in row for row in rows)
    if has_words and len(set(rows)) > 1 and not may_be_speakers:
        return
    if offers := likeliest_text({name: own for name, own in others.items() if not has_words or is_running_text(own)}):
        cause = f"the column {chosen} holds {'a few words over and over' if has_words else 'no words'}"
        raise Doubt(part.file, line, cause, [*offers, Offer.column(chosen, rows)])


def text_columns(part: Part, first: FirstRecords, wanted: str | None, line: int | None = None) -> tuple[str, ...]:
    """The columns that the recipe names, as the file spells them, or else the one that has a usual name for text."""
    names = list(first.values)
    if wanted:
        found = [(name, spellings(names, name)) for name in joined_names(wanted, names)]
        if not any(spelled for _, spelled in found):
            raise no_text_column(part, line, wanted, first.values)
        return tuple(spelled[0] if spelled else name for name, spelled in found)
    usual = candidates(names, None)
    if len({name.casefold() for name in usual}) > 1:
        offers = [Offer.column(name, first.values[name]) for name in usual]
        raise Doubt(part.file, line, f"the columns {shown_names(usual)} could each be the text", offers)
    if usual and usual[0] in first.in_lists:
        offer = Offer({"column": usual[0]}, "to read each of its values as a row")
        raise Doubt(part.file, line, f"the column {usual[0]} holds lists, which may be of words", [offer])
    chosen = next(iter(usual or [name for name in _LIST_COLUMNS if name in names]), None)
    if chosen is None:
        raise no_text_column(part, line, None, first.values)
    check_is_text(part, line, chosen, first.values)
    return (chosen,)


def first_of(records: Iterable[object], wanted: str | None = None) -> FirstRecords:
    """The first JSON records, and more until one has the text. Those that are no objects are taken as that column."""
    values: dict[str, list[str]] = {}
    in_lists: set[str] = set()
    for number, record in enumerate(islice(records, _MOST_RECORDS + 1)):
        is_enough = number == FIRST_RECORDS and (candidates(values, wanted) or values.keys() & _LIST_COLUMNS)
        if is_enough or number == _MOST_RECORDS:
            return FirstRecords(values, in_lists, is_whole=False)
        if record is not None:
            fields = fields_of(record if isinstance(record, dict) else {wanted or "text": record}, in_lists)
            for name, own in fields.items():
                if not any(isinstance(value, dict) for value in own):
                    values.setdefault(name, []).extend(value for value in own[:FIRST_RECORDS] if isinstance(value, str))
    return FirstRecords(values, in_lists, is_whole=True)


def first_of_lines(part: Part, wanted: str | None) -> FirstRecords:
    return first_of((record for block in blocks(part, ReadStats()) for _, record in line_records(part, block)), wanted)


def _has_text(record: object, wanted: str | None) -> bool:
    return isinstance(record, dict) and bool(candidates(fields_of(record), wanted))


def _orientation(document: JsonObject, wanted: str | None) -> tuple[Orient, str | None]:
    """The `orient` and the `field` of a document that is an object. `read.jsons` has an example of each."""
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return "split", None
    if named := candidates(document, wanted):
        return "columns" if isinstance(document[named[0]], dict | list) else "records", None
    if (wanted and wanted.partition(".")[0] in document) or any(
        name.partition(".")[0] in document for name in _LIST_COLUMNS
    ):
        return "records", None
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    tables = [key for key, rows in lists.items() if isinstance(rows[0], dict) or len(document) == 1]
    wrapped = [key for key in tables if any(_has_text(row, wanted) for row in lists[key][:FIRST_RECORDS])] or tables
    if len(wrapped) == 1:
        return "records", wrapped[0]
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):
        is_by_number = not _has_text(values[0], wanted) and all(key.isdecimal() for key in values[0])
        return "columns" if is_by_number else "index", None
    are_cells = len(lists) == len(values) > 1 and not any(isinstance(rows[0], dict) for rows in lists.values())
    return "columns" if are_cells else "records", None


def first_of_document(part: Part, wanted: str | None) -> tuple[Part, FirstRecords]:
    """A JSON file with its `orient` and its `field`, and its first records."""
    values = json_values(part, ReadStats())
    start = list(islice(values, 1))
    if not part.layout.orient:
        _, value, is_item = start[0] if start else (0, None, True)
        is_laid_out = isinstance(value, dict) and not is_item and not part.layout.field
        orient, field = _orientation(value, wanted) if isinstance(value, dict) and is_laid_out else ("records", None)
        part = part.read_as(orient=orient, field=part.layout.field or field)
    return part, first_of((record for _, record in json_records(part, chain(start, values))), wanted)


def _words_of(tier: Tier) -> list[str]:
    """The words of a tier's role, in lower case. The last says what the tier holds."""
    return re.findall(r"[^\W\d_]+", tier.role.lower()) or [""]


def _are_one_role(tiers: Sequence[Tier]) -> bool:
    """Whether there is one tier, or one for each speaker, as with `Asha - words` and `Ravi - words`."""
    contents = {_words_of(tier)[-1] for tier in tiers}
    return len(tiers) == 1 or (len(contents) == 1 and all(tier.role != tier.name for tier in tiers))


def text_tiers(part: Part, tiers: list[Tier], wanted: str | None) -> tuple[str, ...]:
    """The tiers that the recipe names, or whose names say that they hold the text, or else the only one that may."""
    if wanted:
        return tuple(joined_names(wanted, [tier.name for tier in tiers]))
    filled = [tier for tier in tiers if tier.labels]
    possible = [tier for tier in filled if tier.has_intervals and not _NOT_THE_TEXT.search(" ".join(_words_of(tier)))]
    named = [tier for tier in possible if _UTTERANCES.fullmatch(_words_of(tier)[-1])]
    named = named or [tier for tier in possible if _WORDS_OR_TRANSCRIPT.fullmatch(_words_of(tier)[-1])]
    chosen = named or possible
    if not filled or _are_one_role(chosen):
        roles = {tier.role for tier in chosen}
        is_by_role = roles.isdisjoint(tier.name for tier in tiers)
        return tuple(dict.fromkeys(tier.role if is_by_role else tier.name for tier in chosen))
    offers = [Offer.column(tier.name, [tier.labels[0].text]) for tier in filled[: 3 * _MOST_OFFERS]]
    cause = f"cannot tell which tier holds the text: {shown_names(tier.name for tier in filled)}"
    raise Doubt(part.file, None, cause, offers, "Join several, such as two speakers', with +.")
