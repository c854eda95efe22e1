"""hubtok installed as a tool, whose environment is not on the PATH: its advice works as it is printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from helpers import ROOT, recipe

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("installer", [["uv", "tool", "install"], ["pipx", "install", "--backend", "pip"]], ids=min)
def test_the_advice_of_a_tool_works(installer):
    from uv import find_uv_bin

    programs, home = Path("bin").absolute(), str(Path("tools").absolute())
    programs.mkdir()
    (programs / "uv").symlink_to(find_uv_bin())
    environment = os.environ | {"PATH": f"{programs}:/usr/bin:/bin", "HF_TOKEN": "", "UV_PYTHON": sys.executable}
    environment |= {"UV_TOOL_DIR": home, "UV_TOOL_BIN_DIR": str(programs), "PIPX_HOME": home}
    environment |= {"PIPX_BIN_DIR": str(programs), "PIPX_MAN_DIR": home}
    subprocess.run([sys.executable, "-m", *installer, ROOT], env=environment, check=True)

    def run(command, code=0):
        done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stderr

    workbook = openpyxl.Workbook()
    for row in ("text", "b c", "c d"):
        workbook.active.append([row])
    workbook.save("rows.xlsx")
    recipe(dataset="rows.xlsx")
    run(re.search("Install it: (.*)", run("hubtok build recipe.yaml", 2))[1])
    login = re.search("`([^`]* auth login)`", run("hubtok run recipe.yaml", 1))[1]
    environment["HF_HOME"] = str(Path("hf").absolute())
    run(f"{login} --token {os.environ['HF_TOKEN']}")
    run("hubtok run recipe.yaml")
