"""What a build or a publish came to."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from hubtok.errors import HubtokError, RefusedError
from hubtok.hub.secrets import redact

if TYPE_CHECKING:
    from hubtok.publishing.outcome import Outcome

Status = Literal["built", "published", "up-to-date", "pull-request", "dry-run", "refused", "failed"]


@dataclass
class Result:
    recipe: str | None = None
    status: Status = "failed"
    folder: Path | None = None  # None if nothing was built
    repo: str | None = None
    url: str | None = None
    commit: str | None = None
    measurements: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    changes: dict[str, str] = field(default_factory=dict)  # by file: "add", "change" or "delete"

    def update(self, outcome: "Outcome", measurements: dict[str, Any]) -> None:
        self.status, self.url, self.commit, self.changes = outcome.status, outcome.url, outcome.commit, outcome.changes
        self.measurements = measurements

    def failed(self, error: HubtokError) -> Self:
        self.status, self.error = "refused" if isinstance(error, RefusedError) else "failed", redact(str(error))
        return self

    def record(self) -> dict[str, Any]:
        """As `--json` prints it."""
        fields = asdict(self) | {"folder": self.folder and str(self.folder)}
        return {key: value for key, value in fields.items() if key != "changes" or self.status == "dry-run"}
