"""The shape of the package and the truth of its manual."""

import ast
import doctest
import importlib
import re
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT, write

import hubtok
from hubtok.kinds import KINDS

LAYERS = [
    {"cli", "torch", "__main__", "__init__"},
    {"cleaner"},
    {"runner", "analysis"},
    {"result", "publishing"},
    {"kinds"},
    {"stages", "exports", "audit"},
    {"comparison", "prefixes", "runtimes"},
    {"artifact", "corpus", "engine"},
    {"hub", "cleaning"},
    {"recipe"},
    {"languages", "counting", "native", "parallel", "display", "progress"},
    {"provenance"},
    {"errors", "version", "records", "stopping"},
    {"secrets"},
]
MODULES = sorted((ROOT / "hubtok").rglob("*.py"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def part_of(path):
    return path.relative_to(ROOT / "hubtok").parts[0].removesuffix(".py")


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            yield from ([*name.split("."), "__init__"][1] for name in names if name.partition(".")[0] == "hubtok")


def test_imports_run_one_way():
    depth = {part: number for number, layer in enumerate(LAYERS) for part in layer}
    sideways = {("cli", "__init__"), ("__main__", "cli"), ("counting", "native")}
    for path in MODULES:
        for part in set(imported_parts(path)) - {part_of(path)}:
            assert depth[part] > depth[part_of(path)] or (part_of(path), part) in sideways, f"{path} imports {part}"
            assert part_of(path) != "engine" or part in ("counting", "native"), f"{path} imports {part}"


def test_no_code_outside_the_kinds_names_one():
    for path in (path for path in MODULES if part_of(path) != "kinds"):
        constants = {
            node.value for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Constant)
        }
        assert not constants & KINDS.keys(), path
        assert not [text for text in constants if "Wav2Vec2" in str(text) or text == "dropped"], path


@pytest.mark.parametrize(
    "module",
    [
        "runner",
        "analysis.ngram",
        "analysis.sweep.combinations",
        "kinds",
        "progress",
        "torch.prefix",
        "torch.extension",
        "errors",
        "secrets",
        "languages",
        "corpus.formats.json_fields",
        "corpus.mixing",
        "engine.extend",
        "engine.vocabulary",
        "prefixes.table",
        "engine.splitters",
        "engine.patterns",
        "engine.prefix_space",
        "runtimes.dialects",
        "kinds.bpe.counts",
        "kinds.speech_bpe.counts",
        "kinds.bpe.extension.learn",
        "kinds.bpe.extension.scripts",
        "artifact.tokenizer_json",
    ],
)
def test_the_examples_in_docstrings_are_true(module):
    shutil.copytree(ROOT / "recipes", "recipes")
    results = doctest.testmod(importlib.import_module(f"hubtok.{module}"), extraglobs={"hubtok": hubtok})
    assert (results.failed, results.attempted > 0) == (0, True)


@pytest.mark.parametrize("arguments", [["--help"], ["check", *sorted((ROOT / "recipes").glob("*.yaml"))]])
def test_help_and_check_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hubtok", *arguments]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " typer\n" in imported
    assert not re.findall(r" (transformers|datasets|numba|torch|pyarrow)\n", imported)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_recipes_validate_and_its_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        assert "jobs:" in block or hubtok.load_recipe(write("recipe.yaml", block))
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_the_manual_names_every_key():
    text, schema = (
        "".join(page.read_text("utf-8") for page in PAGES),
        hubtok.recipe.load.json_schema(hubtok.kinds.recipe_models()),
    )
    keys = {key for model in schema["$defs"].values() for key in model["properties"]}
    assert not [key for key in keys if not re.search(rf"[`.]{key}[`.]", text)]
