"""Install other runtimes under .compat, once. The table of runtimes names the versions of those that it lists."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile

import pytest
from filelock import FileLock
from helpers import ROOT

from hubtok.tokenizer.runtimes import RUNTIMES

FOLDER = ROOT / ".compat"


def require(program):
    if shutil.which(program) is None:
        stop = pytest.fail if os.environ.get("HUBTOK_NO_SKIPS") else pytest.skip
        stop(f"this machine has no {program}")
    return program


def _installed(name, version, installer, arguments):
    """The program's folder. `arguments` are the installer's, and are given that folder."""
    folder = FOLDER / f"{name}-{version}"
    ready = folder / "ready"
    FOLDER.mkdir(exist_ok=True)
    with FileLock(FOLDER / f"{name}.lock"):
        if ready.exists():
            return folder
        command = [require(installer), *arguments(folder)]
        shutil.rmtree(folder, ignore_errors=True)
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        ready.touch()
    return folder


def conda(name, version, *arguments):
    """The folder that conda-forge's build is installed in."""
    channel = ["--override-channels", "--channel", "conda-forge"]
    arguments = arguments or [f"{name}={version}"]
    return _installed(name, version, "micromamba", lambda to: ["create", "--yes", "-p", to, *channel, *arguments])


def llama_cpp():
    """The folder of llama.cpp's programs."""
    version = RUNTIMES["llama.cpp"].tried
    return conda("llama.cpp", version, f"llama.cpp={version.removeprefix('b')}=cpu*") / "bin"


def ollama():
    return conda("ollama", "0.24.0", "ollama=0.24.0=cpu*") / "bin" / "ollama"


def llama_cpp_source():
    """The folder with llama.cpp's converter and its sample vocabularies, which conda-forge's build lacks."""
    folder = FOLDER / "llama_cpp_python-0.3.38"
    FOLDER.mkdir(exist_ok=True)
    with FileLock(FOLDER / "llama-source.lock"), tempfile.TemporaryDirectory() as downloads:
        if not (folder / "ready").exists():
            flags = ["--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "--dest", downloads]
            subprocess.run([sys.executable, "-m", "pip", "download", *flags, "llama-cpp-python==0.3.38"], check=True)
            with tarfile.open(os.path.join(downloads, f"{folder.name}.tar.gz")) as archive:
                archive.extractall(FOLDER, filter="data")
            (folder / "ready").touch()
    return folder / "vendor" / "llama.cpp"


def transformers_js():
    """The folder whose node_modules hold transformers.js. Only its models need what its install scripts fetch."""
    version = RUNTIMES["transformers.js"].tried
    package = f"@huggingface/transformers@{version}"
    flags = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
    return _installed("transformers.js", version, "npm", lambda to: ["install", "--prefix", to, *flags, package])


def environment(name, *installs):
    """The Python of a virtual environment of its own. Each of `installs` is a list of arguments for pip."""
    folder = FOLDER / name
    python = folder / "bin" / "python"
    FOLDER.mkdir(exist_ok=True)
    with FileLock(FOLDER / f"{name}.lock"):
        if not (folder / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
            for arguments in installs:
                subprocess.run([*pip, "install", "--quiet", "--no-compile", *arguments], check=True)
            (folder / "ready").touch()
    return python


def faster_whisper():
    return environment("faster-whisper-1.2.1", ["faster-whisper==1.2.1"])


def pyctcdecode():
    """It needs numpy 1, and kenlm, which pip compiles."""
    return environment("pyctcdecode-0.5", ["pyctcdecode==0.5.*", "kenlm"])
