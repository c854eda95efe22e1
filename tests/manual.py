"""What the tests know of the manual: its pages, its commands, and its page of keys, which this script writes."""

import json
import re
import shlex
from pathlib import Path

from hubtok.kinds import recipe_models
from hubtok.recipe.load import json_schema

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
KEYS_PAGE = ROOT / "docs" / "keys.md"
GUIDES = {
    "ctc-char": "ctc",
    "speech-bpe": "speech-bpe",
    "bpe": "bpe",
    "marathi-bpe": "bpe",
    "prefix-table": "prefix-table",
}
TYPES = {
    "string": "text",
    "integer": "whole number",
    "boolean": "`true`, `false`",
    "array": "list",
    "object": "mapping",
}


def commands(page):
    """The arguments of each `hubtok` command in a page's code blocks, in order."""
    blocks = re.findall(r"```(?:sh|console|text)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    return [shlex.split(line, comments=True) for line in re.findall(r"(?m)^ *(?:\$ )?hubtok (.*)", "".join(blocks))]


def needs_llama_cpp(command):
    return "--converter" in command or (command[0] == "verify" and command[1].endswith(".gguf"))


def _values(key):
    if "anyOf" in key:
        return [value for member in key["anyOf"] for value in _values(member)]
    if choices := [key["const"]] if "const" in key else key.get("enum"):
        return [f"`{choice}`" for choice in choices]
    if key.get("type") == "null":
        return []
    return [TYPES.get(key.get("type", "object"), key.get("type"))]


def _rows(models, name, prefix="", defaults=None):
    """Each key of a model, with those of its sections: its values, its default and its meaning."""
    for own, key in models[name]["properties"].items():
        default = (defaults or {}).get(own, key.get("default"))
        if "$ref" in key:
            yield from _rows(models, key["$ref"].rpartition("/")[2], f"{prefix}{own}.", default)
            continue
        shown = "none" if default in (None, [], {}, "") else f"`{json.dumps(default).strip(chr(34))}`"
        shown = "required" if own in models[name].get("required", ()) else shown
        meaning = re.sub(r"<[^<> ]+>|\S*\*\S*", r"`\g<0>`", key.get("description", ""))
        yield f"{prefix}{own}", (", ".join(dict.fromkeys(_values(key))), shown, meaning)


def _table(rows):
    cells = [[f"`{key}`", *row] for key, row in rows.items()]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells]
    return "\n".join(["| Key | Values | Default | Meaning |", "| --- | --- | --- | --- |", *lines])


def keys_page():
    kinds = recipe_models()
    models = json_schema(kinds)["$defs"]
    by_kind = {kind: dict(_rows(models, kinds[kind].__name__)) for kind in GUIDES}
    shared = {key: row for key, row in by_kind["bpe"].items() if not key.startswith("options.") and key != "kind"}
    shared["dataset"] = ("a source, or a list of them", "required", "")
    parts = [
        "# Recipe keys",
        "`python tests/manual.py` writes this page from the schema. A recipe's `kind` is one of those below.",
        "## Every kind\n\n[Recipes](recipes.md) and [Publishing](publishing.md) explain these.",
        _table(shared),
        "## A source\n\n[Sources](sources.md) explains these. `by_file` takes the keys from `format` to `extract`.",
        _table(dict(_rows(models, "Source"))),
    ]
    for kind, rows in by_kind.items():
        inherited = by_kind["bpe"] if kind == "marathi-bpe" else shared
        own = {key: row for key, row in rows.items() if key not in ("kind", "dataset") and inherited.get(key) != row}
        like = " It is `bpe` with these defaults." if kind == "marathi-bpe" else ""
        parts += [f"## `{kind}`\n\nSee [its page]({GUIDES[kind]}.md).{like}", _table(own)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    KEYS_PAGE.write_text(keys_page(), "utf-8")
