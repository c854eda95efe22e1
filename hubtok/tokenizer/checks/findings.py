"""What checking a tokenizer comes to."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from hubtok.records import JsonObject

Severity = Literal["error", "note"]
RESTORE = "Restore the files that were saved with the model."


@dataclass(frozen=True)
class Proof:
    """A text that shows a finding, and the ids that it gets, by who gives them."""

    text: str
    ids: dict[str, list[int]]


@dataclass(frozen=True)
class Change:
    """One value to set in a JSON file. It is both the advice that is printed and the edit that `--fix` makes."""

    file: str
    path: tuple[str | int, ...]  # of keys and places in lists
    value: Any

    @property
    def key(self) -> str:
        return ".".join(map(str, self.path))

    def __str__(self) -> str:
        return f'In {self.file}, set "{self.key}": {json.dumps(self.value, ensure_ascii=False)}.'


@dataclass(frozen=True)
class Finding:
    """An error harms ordinary use, and a note does not."""

    severity: Severity
    check: str
    message: str  # what is wrong, and which file to change
    example: Proof | None = None
    repair: tuple[Change, ...] = ()  # a check proposes it, and `verify` keeps it only if a trial bears it out
    about: tuple[str, ...] = ()  # each fault that it gathers, in words that other ids and counts would not change

    @property
    def faults(self) -> set[tuple[str, str]]:
        """What makes it the same finding in another tokenizer."""
        return {(self.check, fault) for fault in self.about or (self.message,)}


def damage(
    check: str, message: str, example: Proof | None = None, repair: tuple[Change, ...] = (), about: tuple[str, ...] = ()
) -> Finding:
    """An error whose advice is its repair, or else to restore the files."""
    return Finding("error", check, message if repair else f"{message} {RESTORE}", example, repair, about)


class Unchecked(NamedTuple):
    """A check that applies, and could not be made."""

    check: str
    reason: str


@dataclass
class Verification:
    """What `hubtok.verify` returns. Each check is in just one of the four lists of checks.

    Attributes:
        target: What was checked.
        findings: Errors first, then notes.
        passed: The checks that were made in full, and found no error.
        unchecked: The checks that could not be made, each with the reason.
        failed: The checks that found an error.
        not_applicable: The checks that had nothing to try, such as `chat` with no template.
        diff: What the repairs change, or would change.
        fixed: The files that were written.
    """

    target: str
    findings: list[Finding] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    not_applicable: list[str] = field(default_factory=list)
    diff: str = ""
    fixed: list[str] = field(default_factory=list)

    @property
    def errors(self) -> list[Finding]:
        """The findings that harm ordinary use."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def faults(self) -> set[tuple[str, str]]:
        return {fault for error in self.errors for fault in error.faults}

    @property
    def status(self) -> Literal["passed", "incomplete", "errors"]:
        """It has passed only if every check that applies was made."""
        return "errors" if self.errors else "incomplete" if self.unchecked else "passed"

    def record(self) -> JsonObject:
        record = {"status": self.status, **asdict(self), "unchecked": [one._asdict() for one in self.unchecked]}
        for finding in record["findings"]:
            del finding["about"]
        return record
