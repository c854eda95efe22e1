"""A built folder on disk. It appears whole or not at all, and never replaces what hubtok did not write."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from hubtok.artifact.card import CARD_FILES
from hubtok.artifact.manifest import Manifest
from hubtok.artifact.store import Store
from hubtok.errors import InputError, OutsideError, RefusedError, listing
from hubtok.hub.readme import README, Readme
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


def _beside(folder: Path, role: str) -> Path:
    return folder.with_name(f".{folder.name}.{role}")


def _tidy(folder: Path) -> None:
    """Clear away an unfinished build. One that was stopped between its two renames left the earlier output aside."""
    if _beside(folder, "earlier").is_dir() and not os.path.lexists(folder):
        _beside(folder, "earlier").rename(folder)
    for role in ("staging", "earlier"):
        shutil.rmtree(_beside(folder, role), ignore_errors=True)


def read_artifact(folder: Path) -> Artifact:
    """The folder's files, each checked against its hash."""
    if not (folder / MANIFEST).is_file():
        built = [path.parent for path in sorted(folder.glob(f"[!.]*/{MANIFEST}"))] if folder.is_dir() else []
        advice = f"Name one of: {listing(built)}." if built else "`hubtok build RECIPE` writes one."
        raise InputError(f"{folder} is not a built folder: it has no {MANIFEST}. {advice}")
    store = Store.of_folder(str(folder), folder)
    manifest = Manifest.parse(store.read(MANIFEST), str(folder))
    if changed := [
        name
        for name in dict.fromkeys([*manifest.files, README])
        if name not in manifest.files or not store.holds(name, manifest)
    ]:
        raise InputError(f"Changed or missing in {folder} since it was built: {listing(changed)}. Build it again.")
    return Artifact(folder, manifest, store.subset([*manifest.files, MANIFEST]))


def _foreign(folder: Path) -> str | None:
    """Why replacing the folder would lose something."""
    if not folder.is_dir():
        return "is not a folder" if os.path.lexists(folder) else None
    if not (names := set(os.listdir(folder)) - _LITTER):
        return None
    try:
        store = Store.of_folder(str(folder), folder)
        if not (manifest := store.manifest):
            return "was not written by hubtok"
        card = Readme.parse(store.read(README)) if README in names else None
    except (InputError, RefusedError):
        return f"has a {MANIFEST} or {README} that this hubtok did not write"
    if extra := sorted(names - {*manifest.files, MANIFEST}):
        return f"holds files that hubtok did not write ({listing(extra)})"
    return f"has text of yours in its {README}" if card and (card.before + card.after).strip() else None


def check_replaceable(folder: Path) -> None:
    if cause := _foreign(folder):
        raise InputError(f"{folder} {cause}, so it is not replaced. Move it away, or choose another --out.")
    if blocked := [parent for parent in folder.parents if os.path.lexists(parent) and not parent.is_dir()]:
        raise InputError(f"{blocked[0]} is not a folder. Choose another --out.")


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        with (folder / name).open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())


def _lock(folder: Path) -> FileLock:
    """Its file stays behind, so it is kept out of the user's folders."""
    name = hashlib.sha256(os.fsencode(f"{os.path.expanduser('~')}:{folder}")).hexdigest()[:24]
    return FileLock(Path(tempfile.gettempdir(), f"hubtok-{name}.lock"))


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A hidden folder to fill, which takes the place of `folder` if the block ends well."""
    place = Path(os.path.realpath(folder))
    staging, earlier = _beside(place, "staging"), _beside(place, "earlier")
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with _lock(place):
            try:
                _tidy(place)
                staging.mkdir()
                yield staging
                check_replaceable(folder)
                if place.exists():
                    place.rename(earlier)
                staging.rename(place)
            finally:
                _tidy(place)
    except OSError as error:
        raise OutsideError(
            f"Cannot write {folder}: {error.strerror}. Free some space, or choose another --out."
        ) from None


def write_file(path: Path, data: bytes, replace: bool) -> None:
    """Whole or not at all."""
    if os.path.lexists(path) and not path.is_file():
        raise InputError(f"{path} is not a file. Give --out a file's name.")
    if path.exists() and not replace and path.stat().st_size and path.read_bytes() != data:
        raise InputError(f"{path} exists, and holds something else. Choose another --out, or pass --force.")
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = _beside(path, f"{os.getpid()}.staging")
    try:
        write_files(path.parent, {staging.name: data})
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)
