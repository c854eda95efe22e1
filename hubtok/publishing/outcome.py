"""What a publish came to."""

from typing import Literal, NamedTuple


class Outcome(NamedTuple):
    status: Literal["published", "up-to-date", "pull-request", "dry-run"]
    url: str
    commit: str | None
    changes: dict[str, str]  # by file: "add", "change" or "delete"
    notices: tuple[str, ...] = ()
