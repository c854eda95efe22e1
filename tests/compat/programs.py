"""Install other runtimes under .compat, once. The table of runtimes names the versions of those that it lists."""

import os
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock
from helpers import ROOT

from hubtok.tokenizer.runtimes import RUNTIMES

FOLDER = ROOT / ".compat"


def _installed(runtime, installer, arguments):
    """The runtime's folder. `arguments` are the installer's, and are given that folder."""
    folder = FOLDER / f"{runtime}-{RUNTIMES[runtime].tried}"
    ready = folder / "ready"
    FOLDER.mkdir(exist_ok=True)
    with FileLock(FOLDER / f"{runtime}.lock"):
        if ready.exists():
            return folder
        if shutil.which(installer) is None:
            stop = pytest.fail if os.environ.get("HUBTOK_NO_SKIPS") else pytest.skip
            stop(f"{runtime} is not tried: this machine has no {installer} to install it with")
        shutil.rmtree(folder, ignore_errors=True)
        done = subprocess.run([installer, *arguments(folder)], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        ready.touch()
    return folder


def llama_cpp():
    """The folder of llama.cpp's programs."""
    package = f"llama.cpp={RUNTIMES['llama.cpp'].tried.removeprefix('b')}=cpu*"
    channel = ["--override-channels", "--channel", "conda-forge"]
    return _installed("llama.cpp", "micromamba", lambda to: ["create", "--yes", "-p", to, *channel, package]) / "bin"


def transformers_js():
    """The folder whose node_modules hold transformers.js. Only its models need what its install scripts fetch."""
    package = f"@huggingface/transformers@{RUNTIMES['transformers.js'].tried}"
    flags = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
    return _installed("transformers.js", "npm", lambda to: ["install", "--prefix", to, *flags, package])


def pyctcdecode():
    """The Python of an environment with pyctcdecode, which needs numpy 1, and with kenlm, which pip compiles."""
    folder = FOLDER / "pyctcdecode-0.5"
    python = folder / "bin" / "python"
    FOLDER.mkdir(exist_ok=True)
    with FileLock(FOLDER / "pyctcdecode.lock"):
        if not (folder / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
            subprocess.run([*pip, "install", "--quiet", "--no-compile", "pyctcdecode==0.5.*", "kenlm"], check=True)
            (folder / "ready").touch()
    return python
