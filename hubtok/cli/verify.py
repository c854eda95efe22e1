"""`verify`, and its report."""

from typing import TYPE_CHECKING, Annotated

import typer

import hubtok
from hubtok.cli.terminal import Terminal
from hubtok.display import python_literal, shortened
from hubtok.errors import OutsideError, RefusedError, listing, plural

if TYPE_CHECKING:
    from hubtok.tokenizer.checks.findings import Proof, Verification

_MOST_IDS = 12


def _proof(example: "Proof") -> str:
    sets = (f"{name} [{listing(ids, _MOST_IDS) if ids else ''}]" for name, ids in example.ids.items())
    return f"{python_literal(shortened(example.text))}: {', '.join(sets)}"


def _print_report(terminal: Terminal, result: "Verification", with_notes: bool) -> None:
    """Errors, then what was not checked, then notes, then the verdict."""
    for finding in result.errors:
        proof = f"\n{_proof(finding.example)}" if finding.example else ""
        terminal.line("✗ ", "red", finding.message + proof)
    for check, reason in result.unchecked:
        terminal.line("? ", "yellow", f"Not checked ({check}): {reason}")
    for finding in result.findings[len(result.errors) :] if with_notes else ():
        proof = f" {_proof(finding.example)}" if finding.example else ""
        terminal.line("· ", "dim", finding.message + proof)
    ends = {"Failed": result.failed, "Unchecked": [one.check for one in result.unchecked], "Passed": result.passed}
    ends["Not applicable"] = result.not_applicable
    passed = " ".join(f"{end}: {', '.join(checks)}." for end, checks in ends.items() if checks)
    if repairable := sum(bool(error.repair) for error in result.errors):
        passed += f" `--fix` repairs {plural(repairable, 'error')}."
    if result.errors:
        terminal.line("✗ ", "red", f"{result.target} has {plural(len(result.errors), 'error')}. {passed}")
    elif result.unchecked:
        terminal.line("? ", "yellow", f"{result.target} is not fully checked. {passed}")
    else:
        terminal.line("✓ ", "green", f"{result.target} has no errors. {passed}")


def verify(
    terminal: Terminal,
    target: Annotated[str, typer.Argument(metavar="TARGET", help="A folder, a Hub id, a tokenizer's file or a GGUF.")],
    text: Annotated[
        str | None, typer.Option("--text", metavar="SOURCE", help="Text that it must be able to write, as in a recipe.")
    ] = None,
    against: Annotated[
        str | None, typer.Option("--against", metavar="TOKENIZER", help="A tokenizer that must give the same ids.")
    ] = None,
    fix: Annotated[bool, typer.Option("--fix", help="Make each repair that has one right answer.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Print the repairs, and change nothing.")] = False,
    out: Annotated[
        str | None, typer.Option("--out", metavar="DIR", help="Write the repaired files to this new folder instead.")
    ] = None,
) -> None:
    """Check anyone's tokenizer, model folder or GGUF."""
    result = hubtok.verify(target, text, against, fix=fix and not diff, out=None if diff else out, reporter=terminal)
    terminal.json(result.record())
    if not (terminal.as_json and terminal.quiet):
        if result.diff and (diff or result.fixed):
            terminal.line("", "", result.diff, wrap=False)
        if result.fixed:
            terminal.result("Repaired", f"{listing(result.fixed)} in {out or target}")
        _print_report(terminal, result, with_notes=not terminal.quiet)
    terminal.exit_code = RefusedError.exit_code if result.errors else OutsideError.exit_code * bool(result.unchecked)
