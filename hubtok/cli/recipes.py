"""`check`, `init` and `schema`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import hubtok
from hubtok.cli import flags
from hubtok.cli.terminal import Terminal
from hubtok.errors import InputError, suggestion
from hubtok.recipe.document import as_yaml
from hubtok.records import JsonObject


def _show_plan(terminal: Terminal, plan: JsonObject, keys: JsonObject) -> None:
    """Print how a recipe's sources are read, as keys to paste into it, and keep them in `plan`."""
    plan |= {key: value[0] if isinstance(value, list) and len(value) == 1 else value for key, value in keys.items()}
    if plan:
        terminal.done("Planned", "the sources are read as if the recipe had these keys:")
        terminal.block(as_yaml(plan))


def check(
    terminal: Terminal,
    recipes: flags.Recipes,
    online: Annotated[
        bool, typer.Option("--online", help="Also show how each source is read, and check write access.")
    ] = False,
    overrides: flags.Set = None,
) -> None:
    """Validate recipes."""
    for path in recipes:
        terminal.warnings = []
        plan: JsonObject = {}
        with terminal.catching() as caught:
            recipe = hubtok.load_recipe(path, overrides or ())
            if online:
                from hubtok.runner import check_online

                check_online(recipe, terminal, partial(_show_plan, terminal, plan))
                terminal.done("Valid", f"{path}; its sources can be read, and its repo written")
            else:
                terminal.done("Valid", str(path))
        result = hubtok.Result(str(path), warnings=terminal.warnings)
        if caught:
            terminal.json(result.failed(caught[0]).record())
        else:
            terminal.json(
                result.record() | {"status": "valid", "repo": recipe.repo} | ({"plan": plan} if online else {})
            )


def init(
    terminal: Terminal,
    kind: Annotated[
        str, typer.Argument(metavar="KIND", help="ctc-char, speech-bpe, marathi-bpe, bpe or prefix-table.")
    ],
    out: Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Default: KIND.yaml; - for stdout.")] = None,
    dataset: Annotated[
        str | None, typer.Option("--dataset", metavar="SOURCE", help="Fit the recipe to this text, as in a recipe.")
    ] = None,
    overrides: flags.Set = None,
) -> None:
    """Write a commented recipe, or with --dataset one that fits that text."""
    from jinja2 import Template

    from hubtok.kinds import KINDS

    path = out or Path(f"{kind}.yaml")
    to_stdout = str(path) == "-"
    if kind not in KINDS:
        raise InputError(f"There is no kind {kind}. {suggestion(kind, KINDS)}")
    if not to_stdout and path.exists():
        raise InputError(f"{path} exists, and is not replaced. Choose another name with --out.")
    if dataset is not None:
        from hubtok.tools.init import draft_recipe

        text = draft_recipe(kind, dataset, overrides or [], None if to_stdout else path, terminal)
    elif overrides:
        raise InputError("--set goes with --dataset. Add that, or edit the recipe that is written.")
    else:
        text = Template(KINDS[kind].example).render(kind=kind, file="RECIPE" if to_stdout else path.name) + "\n"
    if to_stdout:
        print(text, end="")
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    terminal.result("Wrote", f"{path}. {'Read' if dataset else 'Edit'} it, then: hubtok build {path}")
    terminal.json({"recipe": str(path), "kind": kind})


def schema(as_json: Annotated[bool, typer.Option("--json", help="On one line.")] = False) -> None:
    """Print the recipe's JSON Schema, for editors."""
    from hubtok.kinds import recipe_models
    from hubtok.recipe.load import json_schema

    print(json.dumps(json_schema(recipe_models()), indent=None if as_json else 2))
