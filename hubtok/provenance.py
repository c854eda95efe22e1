"""Hashes of hubtok's own code, and the versions of the libraries that it runs on.

The fingerprint of a build, the cache of counts and the cache of compiled kernels are all keyed by these. So a change
to the code or to a library can never be mistaken for no change, and nobody has to remember to raise a version.
"""

import hashlib
import re
import sys
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from hubtok.version import __version__

PACKAGE = Path(__file__).parent

_READING = ("conllu", "openpyxl", "pyarrow", "rustling", "xopen")
_CLEANING_AND_SPLITTING = ("babel", "indic-numtowords", "regex", "tokenizers", "unicode-rbnf")
_CHOOSING_FILES = ("datasets", "langcodes", "natsort")
_TRAINING_AND_WRITING = ("fontTools", "numpy", "safetensors", "sentencepiece", "transformers")
COUNTING_LIBRARIES = _READING + _CLEANING_AND_SPLITTING
BUILDING_LIBRARIES = COUNTING_LIBRARIES + _CHOOSING_FILES + _TRAINING_AND_WRITING

# These parts of the package take no part in a build. Any other, old or new, is taken to.
_NOT_BUILDING = {"cli", "publishing", "tools", "torch", "__main__.py"}
_IMPORT = re.compile(r"^\s*from (hubtok[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def files_hash(paths: Iterable[Path]) -> str:
    """A hash of the files' names and text. It does not depend on their folder or on their line ends."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(f"{path.name}\0{path.read_text('utf-8')}\0".encode())
    return digest.hexdigest()


def building_files() -> list[Path]:
    paths = [path for pattern in ("*.py", "*.j2") for path in PACKAGE.rglob(pattern)]
    building = [path for path in paths if path.relative_to(PACKAGE).parts[0] not in _NOT_BUILDING]
    return sorted(building, key=lambda path: path.parts)


def _imported_files(path: Path) -> list[Path]:
    found = []
    for module, names in _IMPORT.findall(path.read_text("utf-8")):
        place = PACKAGE.parent.joinpath(*module.split("."))
        found += [place.with_suffix(".py"), place / "__init__.py"]
        found += [place / f"{name}.py" for name in re.findall(r"\w+", names)]
    return [path for path in found if path.is_file()]


@cache
def module_hash(path: Path) -> str:
    """A hash of a module, and of every module of hubtok's that it imports, directly or not."""
    found = {path}
    pending = [path]
    while pending:
        new = set(_imported_files(pending.pop())) - found
        found |= new
        pending += new
    return files_hash(sorted(found, key=lambda path: path.parts))


def outside_code_hash(*values: object) -> str:
    """A hash of the code outside this package that defines some functions, or the classes of other values.

    It covers the whole of each one's package, or its module if it is in none. It is empty if there is no such code.
    """
    names = {getattr(getattr(value, "func", value), "__module__", "").partition(".")[0] for value in values}
    files = [
        getattr(sys.modules.get(name), "__file__", None) for name in names - {__package__, *sys.stdlib_module_names}
    ]
    modules = [Path(file) for file in files if file]
    paths = [path for one in modules for path in (one.parent.rglob("*.py") if one.stem == "__init__" else [one])]
    return files_hash(sorted(paths)) if paths else ""


def _library_version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:  # it comes with an extra
        return "absent"


@cache
def code_versions(libraries: tuple[str, ...]) -> str:
    """One line that names hubtok's code, the libraries and Python's Unicode tables."""
    parts = [f"hubtok {__version__} ({files_hash(building_files())[:16]})"]
    parts += [f"{name} {_library_version(name)}" for name in libraries]
    return ", ".join([*parts, f"Unicode {unicodedata.unidata_version}"])
