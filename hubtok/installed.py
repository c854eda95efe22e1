"""Commands to advise, as they work where hubtok is installed. A tool's environment is not on the PATH."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec

_command = subprocess.list2cmdline if sys.platform == "win32" else shlex.join


def hf(*arguments: str) -> str:
    """A command of huggingface_hub's own program."""
    return _command(["hf" if shutil.which("hf") else os.path.join(sysconfig.get_path("scripts"), "hf"), *arguments])


def install(extra: str) -> str:
    """The command that adds one of hubtok's extras. An environment that uv made has no pip."""
    with_pip, with_uv = [sys.executable, "-m", "pip", "install"], ["uv", "pip", "install", "--python", sys.executable]
    return _command([*(with_pip if find_spec("pip") else with_uv), f"hubtok[{extra}]"])
