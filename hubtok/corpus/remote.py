"""A Hub dataset at one commit. Pinning it costs only its listing; its files are worked out only when they are read."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from hubtok.corpus.files import HubFile, Part, Reading
from hubtok.corpus.fileset import FileSet, in_natural_order
from hubtok.corpus.formats.names import is_audio
from hubtok.corpus.formats.registry import FORMATS, counts_for
from hubtok.corpus.known_layouts import is_cached_result, lists_within
from hubtok.corpus.layouts import TextLocation, data_format, find_text, without_copies, without_fallbacks
from hubtok.corpus.splits import declared_files
from hubtok.errors import HubtokError, InputError, OutsideError, listing
from hubtok.hub.client import NoRepoError, NoRevisionError
from hubtok.hub.snapshot import Snapshot, input_snapshot, snapshot
from hubtok.progress import Reporter
from hubtok.recipe.schema import Format, Source

CONVERSION = "refs/convert/parquet"
_ESC_ALIAS = "esc-datasets/"
_ESC = ("esc/esc-datasets", "esc-benchmark/esc-datasets")  # it has had both owners
_ESC_ADVICE = "AMI is also at edinburghcstr/ami, as Parquet: use `dataset: {path: edinburghcstr/ami, config: ihm}`."
_MOSTLY_UNREAD = "has most of its data in formats that hubtok does not read"
_SPLIT_FOLDER_MARKS = re.compile(r"^partial-|-part\d+$")
_MOST_LISTED = 20  # configs or splits in a message

# By repo and revision, so that a dataset and its held-out split share a commit.
Pins = dict[tuple[str, str | None], Snapshot]


class _Pinned(NamedTuple):
    """A source and the commit that it is read from."""

    source: Source
    files: Snapshot
    converted: bool  # the commit is that of the Hub's Parquet conversion


def _readme(files: Snapshot) -> bytes:
    """A dataset's README, which is empty if it has none."""
    return files.read("README.md") if "README.md" in files.files else b""


def _split_files(source: Source, files: Snapshot) -> FileSet:
    """The files of the source's config and split, as its `data_files`, the README or the files' names give them."""
    from hubtok.corpus.hub_configs import split_files  # `datasets` is slow to import

    not_audio = [name for name in files.files if not is_audio(name)]
    return split_files(not_audio, _readme(files), source)


def _text_among(names: Iterable[str], files: Snapshot) -> TextLocation:
    """Where the text is among some of a dataset's files."""
    return find_text({name: files.files[name].size for name in names}, "text")


def _text_of(source: Source, files: Snapshot) -> TextLocation:
    """Where a source's text is. If the listing leaves doubt, and the config's files are given, only those count."""
    text = _text_among(files.files, files)
    if text is TextLocation.IN_USUAL_FORMATS:
        return text
    from hubtok.corpus.hub_configs import declares_files  # `datasets` is slow to import

    try:
        if source.data_dir or declares_files(_readme(files), source):
            return _text_among(_split_files(source, files).names, files)
    except InputError:  # a config or split that the files lack may still be in the conversion
        return text
    return text


def _pin_conversion(source: Source, pins: Pins, cause: str) -> Snapshot:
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
    if source.data_files or source.format:
        return _Pinned(source, own, converted=False)

    repo_name = source.path.rpartition("/")[2]
    formats = {data_format(name) for name in own.files}
    known = [FORMATS[format] for format in formats if format]
    if f"{repo_name}.py" in own.files:
        cause = "is a loading script, which hubtok never runs"
    elif not known:
        cause = "holds no files of a format that hubtok reads"
    elif all(entry.is_fallback for entry in known):
        # The conversion goes first: of Parquet only the text is fetched, and of Arrow the audio too.
        try:
            return _Pinned(source, _pin_conversion(source, pins, _MOSTLY_UNREAD), converted=True)
        except InputError:
            if _text_of(source, own) is TextLocation.ELSEWHERE:
                raise
        return _Pinned(source, own, converted=False)
    elif _text_of(source, own) is TextLocation.ELSEWHERE:
        cause = _MOSTLY_UNREAD
    else:
        return _Pinned(source, own, converted=False)
    return _Pinned(source, _pin_conversion(source, pins, cause), converted=True)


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
    """Which of a conversion's configs the source means."""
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


def _in_one_format(files: FileSet, listed: Snapshot, given: Format | None) -> FileSet:
    """Keep the files of one format: the `given` one if any is named for it, or the largest."""
    names = files.names
    formats = {name: data_format(name) for name in names}
    sizes = Counter[Format | None]()
    for name in names:
        sizes[formats[name]] += listed.files[name].size
    present = [format for format in sizes if format and counts_for(format, given)]
    if given and not present:
        return files  # no name says anything, so the recipe's word holds for all

    wanted: set[Format] = set()
    if present:
        largest = max(present, key=lambda format: sizes[format])
        chosen = given if given and given in present else largest
        wanted = {chosen, *FORMATS[chosen].read_with}
    others = [name for name in names if formats[name] not in wanted]
    return files.without(others, "file of another type")


def _own_files(source: Source, files: Snapshot) -> FileSet:
    """Those files of the source's config and split that hold its text."""
    found = _split_files(source, files)
    if source.data_files or not found.names:
        return found
    found = found.without(filter(is_cached_result, found.names), "side file of a saved dataset")
    if source.format:
        return _in_one_format(found, files, source.format)

    usual = without_fallbacks(found)
    text = _text_among(found.names, files)
    if text is TextLocation.IN_USUAL_FORMATS and _text_of(source, files) is TextLocation.IN_USUAL_FORMATS:
        return _in_one_format(usual, files, None)
    if text is TextLocation.IN_FALLBACK_FORMATS:
        return without_copies(found.without(usual.names, "file of another type"))
    raise InputError(
        f"The text of {source.path} is not among the readable files of this config and split. "
        f"Set `data_files` to its text files, or `revision: {CONVERSION}` for its Parquet conversion."
    )


class HubDataset:
    """A source on the Hub, pinned to a commit. `pins` is consulted first, and gains the commits that are looked up."""

    def __init__(self, source: Source, reading: Reading, pins: Pins, reporter: Reporter) -> None:
        pinned = _pin_or_alias(source, pins, reporter)
        self.source = pinned.source  # under its real name, if the recipe gave an alias
        self.files = pinned.files
        self.converted = pinned.converted
        self._reading = reading

    @cached_property
    def chosen(self) -> FileSet:
        """The files of the source's config and split."""
        if self.converted and not self.source.data_files:
            return _converted_files(self.source, self.files)
        return _own_files(self.source, self.files)

    @property
    def is_partial(self) -> bool:
        """Whether the files are a conversion that the Hub has cut short."""
        return self.converted and any("/partial-" in name for name in self.chosen.names)

    @property
    def passed(self) -> Counter[str]:
        """The split's files that are not read, by the reason."""
        return self.chosen.passed

    @cached_property
    def parts(self) -> list[Part]:
        """Each file to read, whole, in natural order."""
        path = self.source.path
        if not self.chosen.names:
            raise InputError(f"{path} has no text files for this config and split. Set `data_files`.")
        if not any(entry.size for entry in self.files.files.values()):
            raise OutsideError(f"This Hub lists no file sizes for {path}. Set HF_ENDPOINT to one that does.")
        parts = []
        for name in in_natural_order(self.chosen.names):
            reading = self._reading._replace(reads_unmarked=name not in self.chosen.only_marked)
            others = tuple(map(self._file, lists_within(name, self._entries_of)))
            parts.append(Part(self._file(name), reading, without=others))
        return parts

    def _file(self, name: str) -> HubFile:
        address = self.files.address
        return HubFile(f"{address.repo}/{name}", name, address, self.files.files[name])

    def _entries_of(self, folder: str) -> list[str]:
        """The names of the files in one of the repo's folders."""
        return [posixpath.basename(name) for name in self.files.files if posixpath.dirname(name) == folder]
