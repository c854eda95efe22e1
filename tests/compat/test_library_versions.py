"""Run the two scripts that try other versions of the libraries, so that they share the cores with the other tests."""

import subprocess
import sys
from pathlib import Path

import programs
import pytest
from conftest import OUTSIDE


@pytest.mark.parametrize("script", [pytest.param("run.py", marks=pytest.mark.slow), "light.py"])
def test_the_script_finds_no_difference(script):
    command = [sys.executable, Path(__file__).with_name(script), programs.FOLDER]
    done = subprocess.run(command, env=OUTSIDE, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
