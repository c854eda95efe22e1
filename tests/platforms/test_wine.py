"""`make wine`: hubtok on Windows' own Python, with Windows' wheels. It needs Debian's wine and binutils-mingw-w64."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from compat import programs
from helpers import MARATHI, ROOT, files_of, recipe, write

import hubtok

PYTHON = "{}.{}".format(*sys.version_info)
# Rust's library wants this function, which Wine 8 has only under an older name.
FORWARDER = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


@pytest.fixture(scope="module")
def python():
    folder = programs.conda("python-win-64", PYTHON, "--platform", "win-64", "--no-pyc", f"python={PYTHON}")
    exports = write(folder / "bcryptprimitives.def", FORWARDER)
    linker = [programs.require("x86_64-w64-mingw32-ld"), "--shared", "--entry=0"]
    subprocess.run([*linker, exports, "-o", exports.with_suffix(".dll")], check=True)
    target = ["--python-platform", "windows", "--python-version", PYTHON, "--target", folder / "Lib/site-packages"]
    subprocess.run(
        [
            sys.executable,
            "-m",
            "uv",
            "pip",
            "install",
            "--quiet",
            *target,
            "--reinstall-package",
            "hubtok",
            ROOT,
        ],
        check=True,
    )
    return folder / "python.exe"


@pytest.fixture
def windows(python):
    """Runs Python with these arguments, and returns its output."""
    wine = {"WINEPREFIX": str(programs.FOLDER / "wine"), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "ucrtbase=n;mscoree="}
    environment = os.environ | wine | {"WINEPATH": str(python.parent / "Library/bin"), "HUBTOK_TIMEOUT": "30"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(*arguments, code=0):
        command = [programs.require("wine"), python, *map(str, arguments)]
        done = subprocess.run(command, env=environment, input="", capture_output=True, encoding="utf-8", check=False)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_the_demo_builds_the_same_bytes_as_on_linux(windows, model):
    recipes = [ROOT / name for name in re.findall(r"recipes/\S+", (ROOT / "Makefile").read_text("utf-8"))]
    tokenizer = model("openai-community/gpt2")
    for path in recipes:
        overrides = [f"options.tokenizer={tokenizer}"] * ("prefix" in path.name)
        folder = hubtok.build(hubtok.load_recipe(path, overrides), "linux").folder
        windows("-m", "hubtok", "build", path, "--out", "windows", *(f"--set={one}" for one in overrides))
        ours, theirs = files_of(folder), files_of(Path("windows", folder.name))
        assert ours.keys() == theirs.keys()
        assert [name for name in ours if ours[name] != theirs[name]] in ([], ["hubtok.json"])  # libraries may differ
    assert len(recipes) == 3


def test_a_recipe_is_published_and_then_up_to_date(windows, hub):
    path = recipe(rows=MARATHI)
    assert '"published"' in windows("-m", "hubtok", "run", path, "--json")
    assert hubtok.run(path, "linux").status == "up-to-date"


def test_an_argument_is_not_expanded(windows):
    folder = hubtok.build(recipe("bpe", MARATHI, options={"vocab_size": 400})).folder
    shown = "".join(windows("-m", "hubtok", "show", folder, text, "--json") for text in ("$OS", "*.yaml"))
    assert ("Windows_NT" in shown, "recipe.yaml" in shown, "$OS" in shown) == (False, False, True)


def test_an_open_file_is_named_as_the_cause(windows):
    folder = hubtok.build(recipe(rows=MARATHI)).folder
    write("tokens.txt", "earlier")
    script = "held = open('tokens.txt'); from hubtok.cli import main; main()"
    said = windows("-c", script, "export", folder, "--format", "tokens", "--out", "tokens.txt", "--force", code=1)
    assert ("has it open" in said, Path("tokens.txt").read_text("utf-8")) == (True, "earlier")
