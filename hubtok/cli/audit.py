"""`audit`."""

from pathlib import Path
from typing import Annotated

import typer

import hubtok
from hubtok.audit.findings import Finding, Problem
from hubtok.cli import flags
from hubtok.cli.terminal import Terminal
from hubtok.display import character_name, inert, token_text
from hubtok.errors import listing, plural

_MOST_NAMED = 8
_WITHHELD = "(not shown, since it may hold a key or an e-mail address)"
_ADVICE = {  # for a finding that no rule can safely mend
    Problem.DIGITS: "For speech, write numbers as they are spoken, or list the digits in `options.keep`.",
    Problem.UNKNOWN: "To give them ids, list them in `options.keep`, or set `options.cutoff_percent: 0`.",
    Problem.TAGS: "They may be spoken words. If not, list them in `clean.replace`.",
}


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


def _print_finding(terminal: Terminal, finding: Finding) -> None:
    """Print a finding, its first rows, and what to do about it."""
    language = f" ({finding.language})" if finding.language else ""
    names = listing((_named(item, finding.problem) for item, _ in finding.characters.most_common()), _MOST_NAMED)
    terminal.line("", "", f"\n{finding.problem.capitalize()}{language}, in {plural(finding.count, 'row')}: {names}")
    for row in finding.rows:
        terminal.line("  ", "", f"{row.file}:{row.line}: {inert(row.text) or _WITHHELD}", wrap=False)
    if not finding.mends:
        terminal.line("  ", "", _ADVICE.get(finding.problem, "No rule can tell what was meant. Fix the rows."))


def audit(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE", help="A YAML recipe.", readable=False)],
    overrides: flags.Set = None,
    rows: Annotated[int, typer.Option("--rows", min=0, metavar="N", help="Rows to show for each finding.")] = 5,
    workers: flags.Workers = None,
    as_json: flags.Json = False,
    quiet: flags.Quiet = False,
    debug: flags.Debug = False,
) -> None:
    """List what is odd in the text, and the rules that mend it."""
    terminal = Terminal(as_json, quiet, debug)
    with terminal.command():
        from hubtok.analysis.audit import audit_recipe

        result = audit_recipe(hubtok.load_recipe(recipe, overrides or ()), rows, workers, terminal)
        found = plural(len(result.findings), "finding") if result.findings else "nothing odd"
        terminal.result("Audited", f"{plural(result.rows, 'row')}, {found}")
        terminal.json(result.record())
        if as_json:
            return
        for finding in result.findings:
            _print_finding(terminal, finding)
        if result.block:
            terminal.line("", "", "\nTo fix what cleaning can, put this in the recipe, in place of the same keys:\n")
            terminal.line("", "", result.block, wrap=False)
