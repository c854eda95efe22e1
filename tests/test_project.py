"""The shape of the package and the truth of its manual."""

import ast
import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter

import numba
import pytest
from helpers import ROOT
from numba.extending import is_jitted

import hubtok
from hubtok.kinds import KINDS

LAYERS = [
    {"cli", "__main__", "__init__"},
    {"tools"},
    {"torch"},
    {"runner"},
    {"result", "publishing"},
    {"kinds"},
    {"stages"},
    {"tokenizer"},
    {"artifact"},
    {"corpus"},
    {"engine", "hub"},
    {"recipe", "families"},
    {"languages", "parallel", "display", "progress"},
    {"provenance"},
    {"errors", "version", "records", "stopping", "installed"},
    {"secrets"},
]
MODULES = sorted((ROOT / "hubtok").rglob("*.py"))


def part_of(path):
    return path.relative_to(ROOT / "hubtok").parts[0].removesuffix(".py")


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


BY_NAME = {name_of(path): path for path in MODULES}


def nodes_of(path):
    return ast.walk(ast.parse(path.read_text("utf-8")))


def imported_modules(path):
    """Each module of hubtok's that a file imports, anywhere in it."""
    for node in nodes_of(path):
        if isinstance(node, ast.Import):
            yield from (BY_NAME[alias.name] for alias in node.names if alias.name in BY_NAME)
        elif isinstance(node, ast.ImportFrom) and node.module in BY_NAME:
            yield from (BY_NAME.get(f"{node.module}.{alias.name}", BY_NAME[node.module]) for alias in node.names)


def test_imports_run_down_the_layers():
    depth = {part: number for number, layer in enumerate(LAYERS) for part in layer}
    sideways = {("cli", "__init__"), ("__main__", "cli")}
    for path in MODULES:
        for part in set(map(part_of, imported_modules(path))) - {part_of(path)}:
            assert depth[part] > depth[part_of(path)] or (part_of(path), part) in sideways, f"{path} imports {part}"


def test_no_modules_import_each_other_however_indirectly():
    graph = {path: set(imported_modules(path)) for path in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_reader_imports_the_guessing_however_indirectly():
    corpus = ROOT / "hubtok/corpus"
    reached = {corpus / "select.py", *(corpus / "read").glob("*.py")}
    while new := {other for path in reached for other in imported_modules(path)} - reached:
        reached |= new
    assert len(reached) > 20
    assert not [path for path in reached if corpus / "infer" in path.parents]


def test_no_kind_imports_another():
    """A kind imports from its own folder and from its family's, and a family from its own."""
    kinds = ROOT / "hubtok/kinds"
    for path in kinds.glob("*/**/*.py"):
        others = [one for one in imported_modules(path) if kinds in one.parents and one.parent not in path.parents]
        assert not others, path


def test_stages_holds_only_the_contract():
    assert sum(len(path.read_text("utf-8").splitlines()) for path in MODULES if part_of(path) == "stages") < 800


def test_no_stage_of_a_subword_job_asks_which_keys_were_set():
    stages = [*ROOT.glob("hubtok/kinds/subword/*/*.py")]
    assert len(stages) > 10
    assert not [path for path in stages if "model_fields_set" in path.read_text("utf-8")]


def test_only_its_family_names_whisper():
    assert [name for name, path in BY_NAME.items() if "whisper" in path.read_text("utf-8").lower()] == [
        "hubtok.families.whisper"
    ]


def test_no_code_outside_the_kinds_names_one():
    for path in (path for path in MODULES if part_of(path) != "kinds" and path.stem != "upgrade"):
        assert not {node.value for node in nodes_of(path) if isinstance(node, ast.Constant)} & KINDS.keys(), path


def test_only_one_package_knows_the_keys_inside_tokenizer_json():
    keys = {"normalizer", "pre_tokenizer", "pretokenizers", "post_processor", "added_tokens", "Regex", "unk_id"}
    for path in (path for path in MODULES if part_of(path) != "tokenizer"):
        assert not {node.value for node in nodes_of(path) if isinstance(node, ast.Constant)} & keys, path


def test_a_name_is_that_of_one_class():
    names = Counter(node.name for path in MODULES for node in nodes_of(path) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("module", [name for name, path in BY_NAME.items() if ">>> " in path.read_text("utf-8")])
def test_the_examples_in_docstrings_are_true(module):
    shutil.copytree(ROOT / "recipes", "recipes")
    module = importlib.import_module(module)
    # Python cannot call the kernels' helpers, so the examples get kernels with the same code.
    kernels = {name: numba.njit(one.py_func) for name, one in vars(module).items() if is_jitted(one)}
    results = doctest.testmod(module, extraglobs={"hubtok": hubtok} | kernels)
    assert (results.failed, results.attempted > 0) == (0, True)


@pytest.mark.parametrize("arguments", [["--help"], ["check", *sorted((ROOT / "recipes").glob("*.yaml"))]])
def test_help_and_check_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hubtok", *arguments]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " typer\n" in imported
    assert not re.findall(r" (transformers|datasets|numba|torch|pyarrow)\n", imported)


def test_a_run_that_skips_all_its_tests_fails(tmp_path):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}"]
    command += [ROOT / "tests/kinds/subword/test_chosen_pattern.py", "-k", "sentencepiece"]
    done = subprocess.run(command, env=os.environ | {"HUBTOK_DATA": "none"}, capture_output=True, check=False)
    assert (done.returncode, b"8 skipped" in done.stdout) == (5, True)
