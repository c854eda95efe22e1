"""Change several files of someone's folder at one instant, so that a kill or a full disk leaves all old or all new.

No system renames two files at once. So each name first becomes a link, through one shared link, to a copy of what it
held. One rename turns the shared link to the new files, and these then take the links' places.
"""

import os
import shutil
from pathlib import Path

from hubtok.artifact.folder import write_error, write_files

_WORK = ".hubtok-fix"
_SHARED = Path(_WORK, "current")


def _link(link: Path, target: Path, work: Path, is_folder: bool = False) -> None:
    (work / "link").symlink_to(target, is_folder)
    (work / "link").replace(link)


def _settle(folder: Path) -> None:
    """Put the files that the links lead to in their places, whether this change made them or one that was killed."""
    for entry in list(folder.iterdir()):
        if entry.is_symlink() and entry.readlink() == _SHARED / entry.name:
            if entry.exists():
                (folder / _SHARED / entry.name).replace(entry)
            else:
                entry.unlink()
    shutil.rmtree(folder / _WORK, ignore_errors=True)


def _change(folder: Path, files: dict[str, bytes]) -> None:
    work = folder / _WORK
    old, new = work / "old", work / "new"
    old.mkdir(parents=True)
    new.mkdir()
    present = [name for name in files if (folder / name).exists()]
    write_files(old, {name: (folder / name).read_bytes() for name in present})
    write_files(new, files)
    for name in present:
        shutil.copymode(folder / name, old / name)
        shutil.copymode(folder / name, new / name)
    if len(files) == 1:  # which needs no link, and so no privilege on Windows
        (name,) = files
        (new / name).replace(folder / name)
        return
    _link(folder / _SHARED, Path(old.name), work, is_folder=True)
    for name in files:
        _link(folder / name, _SHARED / name, work)
    _link(folder / _SHARED, Path(new.name), work, is_folder=True)


def change_in_place(folder: Path, files: dict[str, bytes]) -> None:
    """Write all the files or none. With no files, it only clears away what a killed change left."""
    try:
        if os.path.lexists(folder / _WORK):
            _settle(folder)
        if files:
            try:
                _change(folder, files)
            finally:
                _settle(folder)
    except OSError as error:
        raise write_error(folder, error) from None
