"""Judge the fields of a table or a record: which look like text, and whether the chosen one does."""

from statistics import fmean

import regex

from hubtok.corpus.files import Fields
from hubtok.display import excerpt

FEWEST_ROWS = 3  # fewer than this show no pattern
_MOST_CHOICES = 5
_LONGEST_VALUE = 300  # characters that are judged
_LONGEST_VALUE_SHOWN = 40
_NUMBERS = regex.compile(r"[\s.,:;+-]*\d[\d\s.,:;+-]*")
_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")
_NUMBERED_SYLLABLE = regex.compile(r"(?<![A-Za-z])[A-Za-z]+[0-9]")  # as in pinyin, or a phone with its stress
_ID_OR_PATH = regex.compile(r"[!-~]*[0-9_/\\][!-~]*|\S+\.[A-Za-z0-9]{2,4}")


def shown(value: str) -> str:
    """A field's value as a message quotes it."""
    return repr(excerpt(value.strip(), _LONGEST_VALUE_SHOWN))


def numbered_columns(records: list[list[str]]) -> dict[str, list[str]]:
    """The values of each field of a table with no header, by its number from 1."""
    columns: dict[str, list[str]] = {}
    for record in records:
        for number, value in enumerate(record, 1):
            columns.setdefault(str(number), []).append(value)
    return columns


def _filled(values: list[str]) -> list[str]:
    """The starts of the values that are not blank."""
    return [value.strip()[:_LONGEST_VALUE] for value in values if value.strip()]


def _letters_in_words(values: list[str]) -> int:
    """How much text a field has: the letters in the words of its distinct values, ids and paths aside."""
    letters = 0
    for value in set(_filled(values)):
        if not _ID_OR_PATH.fullmatch(value):
            letters += sum(len(word) for word in _WORD.findall(value))
    return letters


def likeliest_text(columns: dict[str, list[str]]) -> list[str]:
    """The names of the fields that have words, the likeliest to be the text first."""

    def likelihood(name: str) -> int:
        return _letters_in_words([_NUMBERED_SYLLABLE.sub("", value) for value in _filled(columns[name])])

    return sorted((name for name in columns if _letters_in_words(columns[name])), key=likelihood, reverse=True)[
        :_MOST_CHOICES
    ]


def column_key(name: str) -> str:
    """The key that picks a column, as it is written in a recipe."""
    if regex.fullmatch(r"\w[\w.-]*", name):
        return f"`column: {name}`"
    return f"`column: {yaml_string(name)}`"


def yaml_string(text: str) -> str:
    """A string in YAML's single quotes, between which a backslash is itself."""
    return "'" + text.replace("'", "''") + "'"


def column_choices(columns: dict[str, list[str]], names: list[str]) -> str:
    """For each of these fields, the key that reads it and its first value."""
    return ", or ".join(f"{column_key(name)} to read {shown(_filled(columns[name])[0])}" for name in names)


def is_only_digits(rows: list[str]) -> bool:
    """Whether every row is one or more numbers."""
    return all(_NUMBERS.fullmatch(row) for row in rows)


def has_short_repeats(rows: list[str]) -> bool:
    """Whether the rows are single words of which some come again, as the names of speakers do."""
    return len(set(rows)) < len(rows) and not any(" " in row for row in rows)


def _is_running_text(values: list[str], rows: list[str]) -> bool:
    """Whether a field's values vary, and are sentences that are clearly longer than the rows."""
    filled = _filled(values)
    if len(set(filled)) < 2:
        return False
    sentences = [value for value in filled if " " in value or not value.isascii()]  # some scripts have no spaces
    is_longer = fmean(map(len, filled)) > 1.5 * fmean(map(len, rows))
    return is_longer and 2 * len(sentences) > len(filled)


def field_doubt(rows: list[str], fields: Fields) -> str | None:
    """Why the chosen field, which gave these rows, may not be the text, and the keys that settle it."""
    others = {name: values for name, values in fields.columns.items() if name != fields.chosen}
    better = likeliest_text(others)
    running_text = [name for name in better if _is_running_text(others[name], rows)]
    is_constant = len(set(rows)) == 1

    if is_only_digits(rows):
        fault = "holds only digits, such as"
    elif is_constant:
        fault = "is always"
        varying = [name for name in better if len(set(_filled(others[name]))) > 1]
        better = running_text if fields.by_name else varying
        if not better:
            return None
    elif not fields.by_name and has_short_repeats(rows) and running_text:
        fault = "holds a few words over and over, such as"
        better = running_text
    else:
        return None

    cause = f"the column {fields.chosen} {fault} {shown(rows[0])}."
    keep = f"{column_key(fields.chosen)} if that is the text"
    if better:
        return f"{cause} Set {column_choices(others, better)}; or {keep}."
    return f"{cause} Set {keep}."
