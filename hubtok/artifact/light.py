"""Read a folder or a Hub repo from training code, where hubtok may be installed without its dependencies.

The files come through the cache of whichever huggingface_hub the installed transformers brought.
"""

import json
import os
from pathlib import Path
from typing import Protocol

from hubtok.artifact.upgrade import upgrade
from hubtok.errors import InputError, OutsideError, UnreadableError
from hubtok.records import JsonObject
from hubtok.version import MANIFEST

BASE_IDS = "base_ids.json"  # for each id of an adapted tokenizer, its id in the base, or the ids of its parts there


class Files(Protocol):
    """The files of a folder, or of a repo at one commit."""

    name: str  # for messages

    def get(self, name: str) -> bytes | None:
        """A file's content, or None if there is no such file."""


class _Folder:
    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self._folder = folder

    def get(self, name: str) -> bytes | None:
        try:
            return (self._folder / name).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"{self._folder / name}: cannot read it: {error.strerror}.") from None


class _Repo:
    """A Hub repo. The first download fixes the commit of all later ones."""

    def __init__(self, name: str, repo: str, revision: str | None) -> None:
        self.name = name
        self._repo = repo
        self._revision = revision

    def get(self, name: str) -> bytes | None:
        from huggingface_hub import errors, hf_hub_download

        try:
            path = Path(hf_hub_download(self._repo, name, revision=self._revision))
        except errors.LocalEntryNotFoundError:  # a subclass of the next, which says nothing of whether the file exists
            raise OutsideError(f"The Hub does not answer, and {name} of {self.name} is not in the cache.") from None
        except errors.EntryNotFoundError:
            return None
        except errors.RevisionNotFoundError:
            raise InputError(f"{self._repo} has no revision {self._revision}. Name a branch, tag or commit.") from None
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            raise InputError(
                f"There is no folder {self.name}, and no such Hub repo. If it is private or gated, set HF_TOKEN."
            ) from None
        except OSError as error:
            raise OutsideError(f"Cannot download {name} of {self.name}: {error}") from None
        self._revision = path.parent.name  # the cache keeps a file at snapshots/COMMIT/NAME
        return path.read_bytes()


def open_files(place: str | os.PathLike[str], revision: str | None = None) -> Files:
    """Open a folder, or a Hub id with an optional `@revision`."""
    name = os.fspath(place)
    path = os.path.expanduser(name)
    if os.path.isdir(path):
        return _Folder(name, Path(path))
    if os.path.exists(path) or not isinstance(place, str):
        raise InputError(f"There is no folder {name}. Name a tokenizer's folder, or a Hub id such as owner/name.")
    repo, _, at = name.partition("@")
    return _Repo(name, repo, at or revision)


def read_json(files: Files, name: str) -> JsonObject:
    """A JSON file's object. It is empty if there is no such file."""
    data = files.get(name)
    if data is None:
        return {}
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _damaged(files, name, str(error)) from None
    if not isinstance(parsed, dict):
        raise _damaged(files, name, "it is not a JSON object")
    return parsed


def read_manifest(files: Files) -> JsonObject:
    """The hubtok.json, which is empty if there is none. One that is damaged or of a newer format is refused."""
    manifest = upgrade(read_json(files, MANIFEST), files.name)
    if not manifest:
        return manifest
    validity = {
        "format": isinstance(manifest.get("format"), int),
        "cleaning": isinstance(manifest.get("cleaning"), dict | None),
        "inputs": isinstance(manifest.get("inputs"), dict),
        "measurements": isinstance(manifest.get("measurements"), dict),
    }
    for key, is_valid in validity.items():
        if not is_valid:
            raise _damaged(files, MANIFEST, f"{key} is missing or not understood")
    return manifest


def _damaged(files: Files, name: str, cause: str) -> UnreadableError:
    return UnreadableError(f"The {name} of {files.name} is damaged ({cause}). Build the recipe again.")
