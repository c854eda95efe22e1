"""Which column holds the text, and an Arrow column as rows."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from hubtok.corpus.files import Part
from hubtok.display import shortened
from hubtok.errors import InputError, listing
from hubtok.native import Ragged

TEXT_COLUMNS = ("text", "sentence", "transcription", "transcript", "content")
_LONGEST_NAME_SHOWN = 40
_MOST_NAMES_SHOWN = 30


class NoColumnError(InputError):
    """The file has no column of text."""


def _loosely(name: str) -> str:
    """A column's name without the differences of case, spacing and underscores."""
    return re.sub(r"[\s_\ufeff]+", " ", name).strip().casefold()


def candidates(names: Iterable[str], wanted: str | None) -> list[str]:
    """The names that could be the text column: `wanted` exactly, else `wanted` loosely, or any usual name."""
    names = list(names)
    if wanted in names:
        return [name for name in names if name == wanted]
    accepted = [_loosely(wanted)] if wanted else TEXT_COLUMNS
    return [name for name in names if _loosely(name) in accepted]


def choose_column(part: Part, names: list[str], line: int | None = None) -> str:
    """The one text column among `names`. Raises an error that lists the choices if there are none or several."""
    wanted = part.reading.column
    found = candidates(names, wanted)
    if len(found) == 1:
        return found[0]
    if found:
        advice = "Rename one." if len(set(found)) == 1 else "Set `column` to one of them."
        raise part.error(line, f"the columns {listing(found)} could each be the text. {advice}")
    cause = f"there is no column {wanted}" if wanted else f"no column is called {' or '.join(TEXT_COLUMNS)}"
    offered = listing((shortened(name, _LONGEST_NAME_SHOWN) for name in names), _MOST_NAMES_SHOWN)
    raise part.error(line, f"{cause}. Set `column` to one of: {offered}.", NoColumnError)


def rows_of(column: pa.Array, checked: bool = False) -> Ragged:
    """The strings of an Arrow array, not copied. Unless already `checked`, bad UTF-8 raises `ArrowInvalid`."""
    if column.type not in (pa.string(), pa.large_string()):
        column = column.cast(pa.large_string())
    if column.null_count:
        column = column.fill_null("")
    column.validate(full=not checked)
    _, offsets, data = column.buffers()
    width = np.int32 if column.type == pa.string() else np.int64
    # The array may be a slice of its buffers.
    all_offsets = np.frombuffer(offsets, width)
    own_offsets = all_offsets[column.offset : column.offset + len(column) + 1].astype(np.int64)
    start = own_offsets[0]
    end = own_offsets[-1]
    text = np.frombuffer(data or b"", np.uint8)
    return Ragged(text[start:end], own_offsets - start)
