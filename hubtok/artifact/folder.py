"""A built folder, read back and checked against its manifest."""

from pathlib import Path
from typing import NamedTuple

from hubtok.artifact.card import CARD_FILES
from hubtok.artifact.manifest import Manifest
from hubtok.artifact.store import Store
from hubtok.errors import InputError, listing
from hubtok.hub.readme import README
from hubtok.version import MANIFEST


class Artifact(NamedTuple):
    """A build's files."""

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
