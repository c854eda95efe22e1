"""A Hub dataset at one commit. Pinning it costs only its listing; its files are worked out only when they are read."""

import posixpath
import re
from collections import defaultdict
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from hubtok.corpus.account import MOST_GUESSED
from hubtok.corpus.files import HubFile
from hubtok.corpus.hub_configs import data_folder, declared_split
from hubtok.corpus.infer.fileset import FileSet, Folder
from hubtok.corpus.infer.folders import corpus_files
from hubtok.corpus.infer.names import is_audio, is_media, is_notes, may_be_plain_text, named_format, packed_media
from hubtok.corpus.infer.splits import declared_files, keep_split
from hubtok.corpus.local import HIDDEN_PREFIXES
from hubtok.errors import HubtokError, InputError, OutsideError, listing
from hubtok.hub.client import NoRepoError, NoRevisionError
from hubtok.hub.snapshot import Snapshot, input_snapshot, snapshot
from hubtok.progress import Reporter
from hubtok.recipe.schema import Format, Source

CONVERSION = "refs/convert/parquet"
_ESC_ALIAS = "esc-datasets/"
_ESC = ("esc/esc-datasets", "esc-benchmark/esc-datasets")  # it has had both owners
_ESC_ADVICE = "AMI is also at edinburghcstr/ami, as Parquet: use `dataset: {path: edinburghcstr/ami, config: ihm}`."
_SPLIT_FOLDER_MARKS = re.compile(r"^partial-|-part\d+$")
_MOST_LISTED = 20  # configs or splits in a message

# By repo and revision, so that a dataset and its held-out split share a commit.
Pins = dict[tuple[str, str | None], Snapshot]


class _Pinned(NamedTuple):
    """A source and the commit that it is read from."""

    source: Source
    files: Snapshot
    converted: bool  # the commit is that of the Hub's Parquet conversion


def readme_of(files: Snapshot) -> bytes:
    return files.read("README.md") if "README.md" in files.files else b""


def _visible(files: Snapshot) -> list[str]:
    """A dataset's files, less the hidden ones and the recordings."""
    hidden = tuple(f"/{prefix}" for prefix in HIDDEN_PREFIXES)
    return [name for name in files.files if not is_audio(name) and not any(one in f"/{name}" for one in hidden)]


def _is_readable(names: list[str], files: Snapshot) -> bool:
    """Whether some files have their text in formats that hubtok reads, so far as their names tell."""
    passed = set(packed_media(names))
    data = [name for name in names if not (name in passed or is_media(name) or is_notes(name))]
    unread = [name for name in data if not named_format(name) and not may_be_plain_text(name)]
    unread_bytes, data_bytes = (sum(files.files[name].size for name in group) for group in (unread, data))
    formats = set(map(named_format, data)) - {None}
    return "parquet" in formats or (bool(formats) and unread_bytes <= MOST_GUESSED * data_bytes)


def _has_readable_split(source: Source, files: Snapshot) -> bool:
    """Whether the text can be read. If the listing leaves doubt, only the files of the source's config count."""
    names = _visible(files)
    if _is_readable(names, files):
        return True
    with suppress(InputError):  # a config or split that the files lack may still be in the conversion
        start = posixpath.join(data_folder(names, readme_of(files), source), "")
        declared = declared_split(names, readme_of(files), source)
        return _is_readable(declared.names if declared else [name for name in names if name.startswith(start)], files)
    return False


def _pin_conversion(source: Source, pins: Pins, cause: str = "cannot be read") -> Snapshot:
    """Pin the Hub's Parquet conversion of a dataset. `cause` says why its own files cannot be read."""
    advice = "Set `data_files` to its text files if it has any, or download the text and name a local path."
    if source.revision not in (None, "main"):
        raise InputError(f"{source.path} {cause}, and its Parquet conversion cannot follow `revision`. {advice}")
    key = (source.path, CONVERSION)
    if key not in pins:
        try:
            pins[key] = snapshot(source.path, CONVERSION, "dataset")
        except NoRevisionError:
            raise InputError(f"{source.path} {cause}, and the Hub has no Parquet conversion of it. {advice}") from None
    return pins[key]


def _pin(source: Source, pins: Pins) -> _Pinned:
    """Pin a dataset's own files if they can be read, and otherwise its Parquet conversion."""
    key = (source.path, source.revision)
    if key not in pins:
        pins[key] = input_snapshot(source.path, source.revision, "dataset")
    own = pins[key]
    if source.revision == CONVERSION:
        return _Pinned(source, own, converted=True)
    if source.data_files or source.format or source.exclude or source.by_file:
        return _Pinned(source, own, converted=False)
    if f"{source.path.rpartition('/')[2]}.py" in own.files:
        return _Pinned(source, _pin_conversion(source, pins, "is a loading script, which hubtok never runs"), True)

    # The conversion goes before Arrow too: of Parquet only the text is fetched, and of Arrow the audio as well.
    formats = set(map(named_format, own.files))
    if ("arrow" in formats and "parquet" not in formats) or not _has_readable_split(source, own):
        with suppress(InputError):  # without one, the plan reads the dataset's own files or says why it cannot
            return _Pinned(source, _pin_conversion(source, pins), converted=True)
    return _Pinned(source, own, converted=False)


def _pin_esc_config(source: Source, pins: Pins, reporter: Reporter) -> _Pinned:
    """Pin esc-datasets/NAME, which does not exist, as the config NAME of the ESC benchmark's dataset."""
    config = source.path.removeprefix(_ESC_ALIAS)
    failures = []
    for path in _ESC:
        try:
            pinned = _pin(source.model_copy(update={"path": path, "config": config}), pins)
        except HubtokError as error:
            failures.append(error)
        else:
            reporter.warn(f"There is no dataset {source.path}, so it is read as {path}, config {config}.")
            return pinned
    telling = min(failures, key=lambda error: isinstance(error, NoRepoError))
    raise type(telling)(
        f"There is no dataset {source.path}, so {' and '.join(_ESC)} were tried. {telling}\n{_ESC_ADVICE}"
    )


def _pin_or_alias(source: Source, pins: Pins, reporter: Reporter) -> _Pinned:
    """Pin a dataset under its own name, or else under the name that it is an alias of."""
    try:
        return _pin(source, pins)
    except NoRepoError:
        if not source.path.startswith(_ESC_ALIAS):
            raise
        return _pin_esc_config(source, pins, reporter)
    except HubtokError as error:
        if source.path.startswith((_ESC_ALIAS, *_ESC)):
            raise type(error)(f"{error}\n{_ESC_ADVICE}") from None
        raise


def _conversion_layout(files: Snapshot) -> dict[str, dict[str, list[str]]]:
    """A conversion's files, by config and split.

    It is laid out as CONFIG/SPLIT/N.parquet, with `partial-` before a split that was cut short.
    """
    configs: dict[str, dict[str, list[str]]] = {}
    for name in files.files:
        if name.endswith(".parquet") and name.count("/") >= 2:
            config, split_folder, _ = name.split("/", 2)
            split = _SPLIT_FOLDER_MARKS.sub("", split_folder)
            splits = configs.setdefault(config, {})
            splits.setdefault(split, []).append(name)
    return configs


def _conversion_config(source: Source, configs: list[str]) -> str:
    default = configs[0] if len(configs) == 1 else "default"
    config = source.config or source.data_dir or default
    if config in configs:
        return config
    cause = "has several configs" if config == "default" else f"has no config {config}"
    message = f"{source.path} {cause} in Parquet. Set `config` to one of: {listing(configs, _MOST_LISTED)}."
    if source.path in _ESC:
        message += f"\n{_ESC_ADVICE}"
    raise InputError(message)


def _converted_files(source: Source, files: Snapshot) -> FileSet:
    """The files of the source's config and split in a Parquet conversion."""
    configs = _conversion_layout(files)
    splits = configs[_conversion_config(source, sorted(configs))]
    return declared_files(list(splits), splits.__getitem__, source)


class HubDataset:
    """A source on the Hub, pinned to a commit. `pins` is consulted first, and gains the commits that are looked up."""

    def __init__(self, source: Source, pins: Pins, reporter: Reporter) -> None:
        self.source, self.files, self.converted = _pin_or_alias(source, pins, reporter)  # under its real name

    def chosen(self, plain: Format, is_heldout: bool) -> tuple[Folder, FileSet]:
        """The files of the source's config and split. Unless those are declared, the repo is taken as any folder is."""
        source = self.source
        if not any(entry.size for entry in self.files.files.values()):
            raise OutsideError(f"This Hub lists no file sizes for {source.path}. Set HF_ENDPOINT to one that does.")
        folder = Folder(source, plain, is_heldout, cache(self._file), lambda inner: self._entries[inner])
        if self.converted and not source.data_files:
            return folder, _converted_files(source, self.files)
        names = _visible(self.files)
        readme = readme_of(self.files)
        if declared := declared_split(names, readme, source):
            return folder, declared if source.data_files else corpus_files(declared, folder)
        start = posixpath.join(data_folder(names, readme, source), "")
        files = FileSet([name for name in names if name.startswith(start)])
        return folder, keep_split(corpus_files(files, folder), folder)

    def _file(self, name: str) -> HubFile:
        address = self.files.address
        return HubFile(f"{address.repo}/{name}", name, address, self.files.files[name])

    @cached_property
    def _entries(self) -> dict[str, list[str]]:
        """The names of the files in each of the repo's folders."""
        entries = defaultdict(list)
        for name in self.files.files:
            entries[posixpath.dirname(name)].append(posixpath.basename(name))
        return entries
