"""The kernels' worked examples, the cache of their compiled code, and the libraries that the package declares."""

import ast
import doctest
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import numba
import pytest
from helpers import ROOT

PACKAGE = ROOT / "hubtok"
KERNEL_FILES = [PACKAGE / "parallel.py", *PACKAGE.glob("engine/**/*")]
MODULES_WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in KERNEL_FILES
    if path.suffix == ".py" and ">>>" in path.read_text("utf-8")
)

# A kernel in a file of its own that inlines `mix`. It prints its result, and how often it was loaded from disk.
PROBE = """
import sys
import numpy as np
from hubtok.engine.compiling import kernel
from hubtok.engine.hashing import mix

@kernel
def probe(numbers, at):
    return mix(numbers[at])

first_only = np.array([1, 1])[:1]
try:
    print(probe(first_only, int(sys.argv[1])), probe.stats.cache_hits.total())
except IndexError:
    print("IndexError")
"""
MIX_OF_ONE = str(0x9E3779B9E17D05AC)


@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_the_worked_examples_are_true(name):
    module = importlib.import_module(name)
    callable_helpers = {
        name: numba.njit(value.py_func)
        for name, value in vars(module).items()
        if getattr(value, "targetoptions", {}).get("no_cpython_wrapper")
    }
    results = doctest.testmod(module, extraglobs=callable_helpers)
    assert results.failed == 0
    assert results.attempted == ROOT.joinpath(*name.split(".")).with_suffix(".py").read_text("utf-8").count(">>> ")


@pytest.fixture
def probe(tmp_path):
    """Run the probe in a new process, in a copy of the package that has no compiled code yet."""
    shutil.copytree(PACKAGE, tmp_path / "hubtok", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "hubtok" / "probe.py").write_text(PROBE, "utf-8")

    def run(at=0, bounds_checks="0"):
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_BOUNDSCHECK": bounds_checks}
        command = [sys.executable, "-B", "-m", "hubtok.probe", str(at)]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


def test_a_kernel_is_compiled_again_when_a_helper_in_another_file_changes(probe, tmp_path):
    assert probe() == [MIX_OF_ONE, "0"]
    assert probe() == [MIX_OF_ONE, "1"]

    helper = tmp_path / "hubtok" / "engine" / "hashing.py"
    helper.write_text(helper.read_text("utf-8").replace("0x9E3779B97F4A7C15", "7"), "utf-8")
    assert probe() == ["7", "0"]


def test_kernels_with_and_without_bounds_checks_are_cached_apart(probe):
    assert probe(at=1) == [MIX_OF_ONE, "0"]
    assert probe(at=1, bounds_checks="1") == ["IndexError"]
    assert probe(at=1) == [MIX_OF_ONE, "1"]


def test_a_first_build_compiles_the_training_kernels_in_a_second_process(tmp_path):
    script = (
        "from hubtok.engine import precompile as p; p.precompile(2); "
        "print(p._start().wait() if p._start.cache_info().currsize else 'not started')"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) for _ in range(2)]
    assert runs == ["0\n", "not started\n"]


def normalised(requirement):
    """The name of a requirement's distribution, in the form in which names are compared."""
    name = re.match(r"[\w.-]+", requirement).group()
    return re.sub(r"[-_.]+", "-", name).lower()


def top_level_imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


def test_every_imported_library_is_a_dependency_or_in_an_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {normalised(requirement) for requirement in project["dependencies"]}
    for extra, requirements in project["optional-dependencies"].items():
        if extra not in ("dev", "bench", "compat"):  # users do not install these
            declared.update(map(normalised, requirements))

    providers = packages_distributions()
    imported = {name for path in PACKAGE.rglob("*.py") for name in top_level_imports(path)}
    libraries = imported - sys.stdlib_module_names - {"hubtok", "_typeshed"}  # only type checkers import _typeshed
    undeclared = [name for name in libraries if declared.isdisjoint(map(normalised, providers.get(name, [name])))]
    assert "numba" in libraries
    assert undeclared == []


@pytest.mark.parametrize(
    "name",
    [
        "huggingface_hub.utils:hf_thread_map",
        "numba.core.caching:FunctionCache._load_overload",
        "numba.core.caching:FunctionCache._guard_against_spurious_io_errors",
        "numba.core.caching:IndexDataCacheFile",
        "numba.core.compiler_lock:global_compiler_lock",
        "datasets.data_files:resolve_pattern",
        "datasets.data_files:sanitize_patterns",
        "datasets.utils.metadata:MetadataConfigs.get_default_config_name",
        "json.scanner:py_make_scanner",
        "json.decoder:scanstring",
        "transformers:NllbTokenizer._switch_to_target_mode",
        "transformers:CodeLlamaTokenizer._encode_plus",
    ],
)
def test_a_private_name_that_hubtok_uses_is_still_there(name):
    assert pkgutil.resolve_name(name)
