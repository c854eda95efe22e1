"""A stop at what cannot be told, with the keys that settle it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from hubtok.corpus.files import File
from hubtok.display import excerpt
from hubtok.errors import InputError
from hubtok.recipe.document import as_flow
from hubtok.records import JsonObject

_MOST_SHOWN = 40  # characters of a value


class Offer(NamedTuple):
    """A key that settles a doubt."""

    keys: JsonObject
    purpose: str  # follows the key, as in "to read 'It rained'"

    @classmethod
    def column(cls, name: str, values: Sequence[str]) -> "Offer":
        """The key that reads a column, with its first value."""
        first = next((value.strip() for value in values if value.strip()), "")
        return cls({"column": int(name) if name.isdecimal() else name}, f"to read {excerpt(first, _MOST_SHOWN)!r}")


def advice(offers: Sequence[Offer]) -> str:
    return f"Set {', or '.join(f'`{as_flow(keys)}` {purpose}' for keys, purpose in offers)}." if offers else ""


class Doubt(InputError):
    """A file that is not read until a key says how. Its source may do without it, or else stops with this error."""

    def __init__(self, file: File, line: int | None, cause: str, offers: Sequence[Offer] = (), more: str = "") -> None:
        self.cause = f"{file.name}:{line}: {cause}." if line else f"{file.name}: {cause}."
        self.offers = offers
        self.more = more
        self.text_share = 1.0  # of the file's size, as far as its start shows
        super().__init__(self.message())

    def message(self, scoped: Callable[[JsonObject], JsonObject] = dict, *others: Offer) -> str:
        """The message, with each key as `scoped` gives it, and with some `others` as well."""
        offers = [Offer(scoped(keys), purpose) for keys, purpose in self.offers]
        return " ".join(filter(None, [self.cause, advice([*offers, *others]), self.more]))
