"""Copy a published build into the output folder, where another recipe may read it."""

from pathlib import Path

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.staging import check_replaceable, staged, write_files
from hubtok.artifact.store import Store
from hubtok.errors import HubtokError
from hubtok.hub.readme import README, Readme
from hubtok.progress import Reporter
from hubtok.publishing.current import Current
from hubtok.recipe.document import to_yaml
from hubtok.version import MANIFEST


def _built_files(current: Current) -> dict[str, bytes]:
    """The files as the build wrote them: downloaded, less what people have added to the configs and the README."""
    store = current.store
    manifest = current.manifest.model_copy(update={"shared_metadata": {}})
    files = {MANIFEST: manifest.encode()}
    for name in manifest.files:
        if name == README:
            section = Readme.parse(store.read(README)).section
            files[name] = Readme(to_yaml(manifest.settings[README]), "\n", section, "\n").encode()
        elif store.is_as_recorded(name):
            files[name] = store.read(name)
        else:
            files[name] = json_bytes(manifest.settings[name])
    return files


def fetch_build(current: Current, folder: Path, reporter: Reporter) -> None:
    """Put the published build into `folder`, unless it is there. If the folder cannot be replaced, only warn."""
    local = Store.of_folder(str(folder), folder).readable_manifest if folder.is_dir() else None
    if local and local.fingerprint == current.manifest.fingerprint:
        return
    files = _built_files(current)
    try:
        check_replaceable(folder)
        with staged(folder) as staging:
            write_files(staging, files)
    except HubtokError as error:
        reporter.warn(f"The published files are not copied to {folder}. {error}")
    else:
        reporter.done("Fetched", str(folder))
