"""What a build or a publish came to."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from hubtok.errors import HubtokError, RefusedError
from hubtok.records import JsonObject

Status = Literal["built", "published", "up-to-date", "pull-request", "dry-run", "refused", "failed"]


@dataclass
class Result:
    """What `build`, `run` and `publish` return. After a failure, the error's `result` holds it as far as it got.

    Attributes:
        recipe: The recipe's path, or None for a published folder.
        status: How the run ended.
        folder: The built folder, or None if nothing was built.
        repo: The Hub id, with its owner if that is known.
        url: Of the repo, or of the pull request.
        commit: The commit that holds the files.
        measurements: All the figures on the card, as `hubtok.json` has them.
        warnings: This run's warnings, each once.
        error: The message of the error that ended the run.
        changes: What the commit does to each file: "add", "change" or "delete".
    """

    recipe: str | None = None
    status: Status = "failed"
    folder: Path | None = None
    repo: str | None = None
    url: str | None = None
    commit: str | None = None
    measurements: JsonObject = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    changes: dict[str, str] = field(default_factory=dict)

    def failed(self, error: HubtokError) -> Self:
        """Record the error that ended the run, and return this result."""
        self.status = "refused" if isinstance(error, RefusedError) else "failed"
        self.error = str(error)
        return self

    def record(self) -> JsonObject:
        fields = asdict(self)
        fields["folder"] = str(self.folder) if self.folder else None
        if self.status != "dry-run":
            del fields["changes"]
        return fields
