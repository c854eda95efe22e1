"""What checking a tokenizer comes to."""

from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple

from hubtok.records import JsonObject

Severity = Literal["error", "note"]


@dataclass(frozen=True)
class Proof:
    """A text that shows a finding, and the ids that it gets, by who gives them."""

    text: str
    ids: dict[str, list[int]]


@dataclass(frozen=True)
class Finding:
    """An error harms ordinary use, and a note does not."""

    severity: Severity
    check: str
    message: str  # what is wrong, and which file to change
    example: Proof | None = None


class Unchecked(NamedTuple):
    """A check that applies, and could not be made."""

    check: str
    reason: str


@dataclass
class Verification:
    """What `hubtok.verify` returns.

    Attributes:
        target: What was checked.
        findings: Errors first, then notes.
        passed: The checks that were made in full, and found no error.
        unchecked: The checks that could not be made, each with the reason.
    """

    target: str
    findings: list[Finding] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)

    @property
    def errors(self) -> list[Finding]:
        """The findings that harm ordinary use."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def status(self) -> Literal["passed", "incomplete", "errors"]:
        """It has passed only if every check that applies was made."""
        return "errors" if self.errors else "incomplete" if self.unchecked else "passed"

    def record(self) -> JsonObject:
        return {"status": self.status, **asdict(self), "unchecked": [one._asdict() for one in self.unchecked]}
