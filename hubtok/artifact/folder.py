"""A built folder: written whole or not at all, never at the cost of a person's work, and read back by its hashes."""

import errno
import filecmp
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from hubtok.artifact.card import CARD_FILES
from hubtok.artifact.manifest import Manifest
from hubtok.artifact.store import Store
from hubtok.errors import InputError, OutsideError, listing
from hubtok.hub.readme import README, Readme
from hubtok.stopping import on_forced_stop
from hubtok.version import MANIFEST

_LITTER = {".DS_Store", "Thumbs.db"}


class Artifact(NamedTuple):
    folder: Path
    manifest: Manifest
    files: dict[str, bytes]  # the manifest among them

    @property
    def loaded_files(self) -> dict[str, bytes]:
        """The files that consumers load: all but the card and the manifest."""
        return {name: data for name, data in self.files.items() if name not in (*CARD_FILES, MANIFEST)}


def read_artifact(folder: Path) -> Artifact:
    """The folder's files, each checked against its hash."""
    if not (folder / MANIFEST).is_file():
        built = [path.parent for path in sorted(folder.glob(f"[!.]*/{MANIFEST}"))] if folder.is_dir() else []
        advice = f"Name one of: {listing(built)}." if built else "`hubtok build RECIPE` writes one."
        raise InputError(f"{folder} is not a built folder: it has no {MANIFEST}. {advice}")
    store = Store.of_folder(str(folder), folder)
    manifest = Manifest.parse(store.read(MANIFEST), str(folder))
    changed = [
        name
        for name in dict.fromkeys([*manifest.files, README])
        if name not in manifest.files or not store.holds(name, manifest)
    ]
    if changed:
        raise InputError(
            f"Changed or missing in {folder} since it was built: {listing(changed)}. "
            "Only what was verified is published, so make your change in the recipe. "
            "Then copy any edit that you want to keep: `hubtok build RECIPE --force` discards it."
        )
    return Artifact(folder, manifest, store.subset([*manifest.files, MANIFEST]))


def _beside(folder: Path, role: str) -> Path:
    return folder.with_name(f".{folder.name}.{role}")


def _tidy(folder: Path) -> None:
    """Clear away an unfinished build. One that was stopped between its two renames left the earlier output aside."""
    if _beside(folder, "earlier").is_dir() and not os.path.lexists(folder):
        _beside(folder, "earlier").rename(folder)
    for role in ("staging", "earlier"):
        shutil.rmtree(_beside(folder, role), ignore_errors=True)


def _not_replaced(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder} {cause}, so it is not replaced. Move it away, or choose another --out.")


def _is_metadata_edited(front: str, manifest: Manifest) -> bool:
    """Whether the metadata atop a README differs from what was built. The figures count only if they are recorded."""
    try:
        found = dict(YAML(typ="safe").load(front))
    except (YAMLError, TypeError, ValueError):
        return True
    built = manifest.settings.get(README, {})
    return found != {"model-index": found.get("model-index")} | built


def _is_edited(store: Store, name: str, manifest: Manifest) -> bool:
    """Whether one of hubtok's files differs from what was built."""
    if not store.holds(name, manifest):
        return True
    if name != README:
        return False
    card = Readme.parse(store.read(README))
    return bool(card.before.strip() or card.after.strip()) or _is_metadata_edited(card.front, manifest)


def _check_contents(folder: Path, force: bool) -> None:
    """Refuse a folder that holds files that hubtok did not write, or, without `force`, edited ones."""
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise _not_replaced(folder, "is not a folder")
    names = set(os.listdir(folder)) - _LITTER
    if not names:
        return
    store = Store.of_folder(str(folder), folder)
    try:
        manifest = store.manifest
    except InputError:
        raise _not_replaced(folder, f"has a {MANIFEST} that this hubtok did not write") from None
    if not manifest:
        raise _not_replaced(folder, "was not written by hubtok")
    own = store.names.intersection(manifest.files)
    if foreign := sorted(names - own - {MANIFEST}):
        raise _not_replaced(folder, f"holds files that hubtok did not write ({listing(foreign)})")
    edited = [name for name in sorted(own) if _is_edited(store, name, manifest)]
    if edited and not force:
        raise InputError(
            f"{folder} was edited after it was built ({listing(edited)}), so it is not replaced. "
            "Choose another --out, or pass --force to discard the edits."
        )


def check_replaceable(folder: Path, force: bool = False) -> None:
    """Refuse, before any work is done, a folder that `staged` would refuse at the end."""
    for parent in folder.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise InputError(f"{parent} is not a folder. Choose another --out.")
    if os.path.lexists(folder):
        with _locked(folder):  # or another build could replace the files while they are compared
            _check_contents(folder, force)


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files, and wait until the disk has them."""
    for name, data in files.items():
        with (folder / name).open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())


@retry(retry=retry_if_exception_type(PermissionError), stop=stop_after_attempt(10), wait=wait_fixed(0.1), reraise=True)
def _acquire(lock_file: Path) -> AbstractContextManager[object]:
    """Wait for the lock. A file that another user has just made takes a moment to become writable for all."""
    return FileLock(lock_file, mode=0o666).acquire()


def write_error(folder: Path, error: OSError) -> OutsideError:
    advice = "Choose another --out."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        advice = "Free some space, or choose another --out."
    elif isinstance(error, PermissionError) and sys.platform == "win32":
        advice = "Windows cannot replace a file while a program has it open. Close that, or choose another --out."
    return OutsideError(f"Cannot write {folder}: {error.strerror}. {advice}")


@contextmanager
def _locked(folder: Path) -> Iterator[Path]:
    """Keep other builds out of `folder`, and yield its real path. A failure of the disk becomes an `OutsideError`.

    The lock file lies beside the folder, the one place that builds of all users and environments agree on.
    """
    place = Path(os.path.realpath(folder))
    lock_file = _beside(place, "lock")
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with _acquire(lock_file):
            try:
                with on_forced_stop(lock_file.unlink):
                    yield place
            finally:
                # A build that was waiting sees that the file is gone, and makes a new one.
                with suppress(OSError):  # on Windows it cannot go while it is open, and filelock removes it
                    lock_file.unlink()
    except OSError as error:
        raise write_error(folder, error) from None


def _share_like_parent(folder: Path) -> None:
    """Let the users who may rename `folder` also empty it, so that their builds can clear it away."""
    parent = folder.parent.stat()
    own = folder.stat()
    if parent.st_mode & stat.S_ISVTX:  # as in /tmp, where only its owner may rename it
        return
    shared = parent.st_mode & stat.S_IWOTH
    if shared or own.st_gid == parent.st_gid:
        shared |= parent.st_mode & stat.S_IWGRP
    with suppress(OSError):  # some file systems have no modes
        folder.chmod(stat.S_IMODE(own.st_mode) | shared)


def staged(folder: Path, force: bool = False) -> AbstractContextManager[Path]:
    """A hidden folder to fill, which takes the place of `folder` if the block ends well.

    With `force`, it does so even if hubtok's files in `folder` were edited.
    """
    return _staged(folder, lambda staging: _check_contents(folder, force))


@contextmanager
def _staged(folder: Path, check: Callable[[Path], None]) -> Iterator[Path]:
    """`check` gets the filled folder, and raises if that may not replace `folder`."""
    with _locked(folder) as place:
        staging = _beside(place, "staging")
        try:
            _tidy(place)
            with on_forced_stop(partial(shutil.rmtree, staging)):
                staging.mkdir()
                _share_like_parent(staging)
                yield staging
            check(staging)
            if place.exists():
                place.rename(_beside(place, "earlier"))
            staging.rename(place)
        finally:
            _tidy(place)


def _exists(path: Path) -> InputError:
    return InputError(f"{path} exists, and holds something else. Choose another --out, or pass --force.")


def refuse_existing(path: Path) -> None:
    """For an output that takes long to make: refuse at once to replace a file, or a folder that holds any."""
    if any(path.iterdir()) if path.is_dir() else _has_content(path):
        raise _exists(path)


@contextmanager
def staged_file(path: Path, replace: bool) -> Iterator[Path]:
    """A hidden name to write to. The file takes the place of `path` if the block ends well.

    Without `replace`, a file with other content that is there by then is refused.
    """
    if os.path.lexists(path) and not path.is_file():
        raise InputError(f"{path} is not a file. Give --out a file's name.")
    with _locked(path) as place:
        staging = _beside(place, "staging")
        try:
            staging.unlink(missing_ok=True)  # what a run that was killed has left
            with on_forced_stop(staging.unlink):
                yield staging
            if not replace and _has_content(place) and not filecmp.cmp(place, staging, shallow=False):
                raise _exists(path)
            staging.replace(place)
        finally:
            staging.unlink(missing_ok=True)


def staged_directory(path: Path, replace: bool) -> AbstractContextManager[Path]:
    """Like `staged_file`, for a folder. Even with `replace`, a file that the new folder would lack is never deleted."""

    def refuse_to_lose_files(staging: Path | None) -> None:
        if os.path.lexists(path) and not path.is_dir():
            raise InputError(f"{path} is not a folder. Give --out a folder's name.")
        if not replace:
            refuse_existing(path)
        if staging and (
            lost := {old.name for old in path.rglob("*") if not (staging / old.relative_to(path)).exists()} - _LITTER
        ):
            raise _not_replaced(path, f"holds other files ({listing(sorted(lost))})")

    refuse_to_lose_files(None)  # before any work is done, and again after it
    return _staged(path, refuse_to_lose_files)


def write_file(path: Path, chunks: Iterable[bytes], replace: bool) -> None:
    """Write one file, whole or not at all."""
    with staged_file(path, replace) as staging, staging.open("wb") as stream:
        stream.writelines(chunks)
        stream.flush()
        os.fsync(stream.fileno())


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
