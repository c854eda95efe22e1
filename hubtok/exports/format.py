"""What an export format must provide."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from hubtok.artifact.consumer import Consumer
    from hubtok.artifact.store import Store


class Exported(NamedTuple):
    """One file for another runtime."""

    data: bytes
    notes: tuple[str, ...] = ()  # what its user must mind
    details: Mapping[str, object] = {}  # what the runtime needs besides the file
    faults: tuple[str, ...] = ()  # how it silently gives other ids or loses text. The command then needs --inexact.


# Raises `InputError` for a tokenizer that the format cannot hold, or to which it would give other ids.
Writer = Callable[["Store", "Consumer"], Exported]


class ExportFormat(NamedTuple):
    """An entry of the registry in `hubtok.exports`."""

    name: str  # as `--format` takes it
    summary: str  # for `--help`
    writer: Callable[[], Writer]  # imports the format's module, and returns its function
