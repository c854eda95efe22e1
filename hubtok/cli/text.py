"""The commands that look at a recipe's text: audit and text."""

from pathlib import Path
from typing import Annotated

import typer

import hubtok
from hubtok.cli import flags
from hubtok.cli.terminal import Terminal
from hubtok.corpus.audit.findings import AuditFinding, Problem
from hubtok.display import character_name, inert, size_text, token_text
from hubtok.errors import listing, plural

_MOST_NAMED = 8
_WITHHELD = "(not shown, since it may hold a key or an e-mail address)"
_ADVICE = {  # for a finding that no rule can safely fix
    Problem.DIGITS: "For speech, write numbers as they are spoken, or list the digits in `options.keep`.",
    Problem.UNKNOWN: "To give them ids, list them in `options.keep`, or set `options.cutoff_percent: 0`.",
    Problem.TAGS: "They may be spoken words. If not, list them in `clean.replace`.",
}

_FORMAT_HELP = "rows (the cleaned training rows, a line each) or lexicon (each distinct word with its tokens)."


def _named(item: str, problem: Problem) -> str:
    """A character or a string, with its code points where its shape does not tell it from another."""
    if problem in (Problem.DIGITS, Problem.TAGS, Problem.MOJIBAKE, Problem.UNKNOWN):
        return token_text(item)
    if problem is Problem.INVISIBLE:
        return character_name(item)
    if len(item) == 1:
        return f"{token_text(item)} ({character_name(item)})"
    points = " ".join(f"U+{ord(char):04X}" for char in item)
    return f"{token_text(item)} ({points})"


def _print_finding(terminal: Terminal, finding: AuditFinding) -> None:
    """Print a finding, its first rows, and what to do about it."""
    language = f" ({finding.language})" if finding.language else ""
    names = listing((_named(item, finding.problem) for item, _ in finding.characters.most_common()), _MOST_NAMED)
    terminal.line("", "", f"\n{finding.problem.capitalize()}{language}, in {plural(finding.count, 'row')}: {names}")
    for row in finding.rows:
        terminal.line("  ", "", f"{row.file}:{row.line}: {inert(row.text) or _WITHHELD}", wrap=False)
    if not finding.fixes:
        terminal.line("  ", "", _ADVICE.get(finding.problem, "No rule can tell what was meant. Fix the rows."))


def audit(
    terminal: Terminal,
    recipe: flags.Recipe,
    overrides: flags.Set = None,
    rows: Annotated[int, typer.Option("--rows", min=0, metavar="N", help="Rows to show for each finding.")] = 5,
    workers: flags.Workers = None,
) -> None:
    """List what is odd in the text, and the rules that fix it."""
    from hubtok.tools.audit import audit_recipe

    result = audit_recipe(hubtok.load_recipe(recipe, overrides or ()), rows, workers, terminal)
    found = plural(len(result.findings), "finding") if result.findings else "nothing odd"
    terminal.result("Audited", f"{plural(result.rows, 'row')}, {found}")
    terminal.json(result.record())
    if terminal.as_json:
        return
    for finding in result.findings:
        _print_finding(terminal, finding)
    if result.block:
        terminal.line("", "", "\nTo fix what cleaning can, put this in the recipe, in place of the same keys:\n")
        terminal.line("", "", result.block, wrap=False)


def text(
    terminal: Terminal,
    recipe: flags.Recipe,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")],
    format: Annotated[str, typer.Option("--format", metavar="FORMAT", help=_FORMAT_HELP)] = "rows",
    overrides: flags.Set = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it holds something else.")] = False,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
) -> None:
    """Write the cleaned text for an n-gram model, or a lexicon."""
    from hubtok.tools.text import write_text

    loaded = hubtok.load_recipe(recipe, overrides or ())
    written = write_text(loaded, out, format, force, workers, scheduler, terminal)
    terminal.done("Wrote", f"{out}  {plural(written.lines, 'line')}, {size_text(written.bytes)}")
    record = {"recipe": str(recipe), "format": format, "file": str(out)}
    terminal.json({**record, **written._asdict(), "warnings": terminal.warnings})
