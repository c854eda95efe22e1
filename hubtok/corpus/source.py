"""A source pinned to its content, whether it is local or on the Hub, and split into shards."""

import hashlib
import json
import math
from collections import Counter
from functools import cached_property
from pathlib import Path

from hubtok.corpus.files import COMPRESSED, HubFile, Part, Reading, bare_name
from hubtok.corpus.formats.detect import can_be_split, splits_of_rows
from hubtok.corpus.formats.registry import named_format
from hubtok.corpus.formats.split_column import OTHER_ROW, has_split
from hubtok.corpus.local import Selection
from hubtok.corpus.remote import HubDataset, Pins
from hubtok.corpus.split_names import ALL, splits_in
from hubtok.corpus.splits import require_splits
from hubtok.corpus.strays import require_mostly_text, require_text_in_small_files
from hubtok.corpus.totals import Totals
from hubtok.errors import InputError, plural
from hubtok.hub.client import NoRepoError
from hubtok.parallel import ordered_map
from hubtok.progress import Reporter
from hubtok.recipe.schema import Format, Recipe, Source, local_path
from hubtok.records import Inputs, SourceRecord

SHARD_BYTES = 32 << 20
_HUB_PARQUET_SHARD_BYTES = 256 << 20  # mostly audio, and each shard fetches the footer again
_SHARD_FILES = 2000
_SLOW_FILE_COST = 6  # how much more work a byte is in a compressed or a remote file

Shard = list[Part]
PartKey = tuple[str, str, Reading, int, int]


class PinnedSource:
    """One source, fixed to a Hub commit or to a list of local files."""

    def __init__(
        self, source: Source, folder: Path, plain: Format, pins: Pins, reporter: Reporter, is_heldout: bool = False
    ) -> None:
        """Find a source under `folder` or on the Hub. Its plain text files are read as `plain`."""
        self.source = source
        self.excluded: set[str] = set()  # the identities of held-out files
        self.hub: HubDataset | None = None
        self._reporter = reporter
        split = source.split or (ALL if is_heldout else None)
        reading = Reading(plain, source.format, source.column, source.encoding, source.extract, split)
        reading = reading._replace(allows_strays=plain == "documents")
        path = local_path(source.path, folder)
        if path:
            self._local = Selection(source, path, folder, reading)
        else:
            try:
                self.hub = HubDataset(source, reading, pins, reporter)
            except NoRepoError as error:
                raise error.or_local(source.path, folder) from None

    @cached_property
    def _all_parts(self) -> list[Part]:
        """One part for each of the source's files."""
        chosen = (self.hub or self._local).chosen
        parts = self.hub.parts if self.hub else [self._local.part(name) for name in self._local.names]
        if chosen.unnamed_splits:
            require_splits(chosen.unnamed_splits, parts, chosen.named_splits, self.source)
        return parts

    def shares_rows_with(self, part: Part, heldout: "PinnedSource") -> bool:
        """Whether a file that both sources have gives them the same rows, as it does unless a column splits it."""
        held = splits_in(heldout.source.split or ALL)
        trained = splits_in(self.source.split)
        if ALL in held + trained or has_split(held, trained) or has_split(trained, held):
            return True
        return part.reading.reads_unmarked and next(splits_of_rows(part), None) is None

    def require_whole_conversion(self, totals: Totals | None = None) -> None:
        """Raise if the Hub's conversion is cut short, unless the recipe asks for no more. `totals` is what was read."""
        if not self.hub or not self.hub.is_partial:
            return
        files = len(self._all_parts)
        has_limit = totals.limit_reached if totals else bool(self.source.max_rows or self.source.max_bytes)
        if not has_limit and (self.source.max_files or math.inf) > files:
            raise InputError(
                f"The Parquet conversion of {self.source.path} is partial: it holds only the start of the dataset. "
                f"Set `max_files: {files}` to train on that, or download the text and name a local path."
            )

    def check_reading(self, totals: Totals) -> None:
        """Raise if what a pass read, which `totals` adds up, is not the text that the recipe asks for."""
        if not totals.read.rows and totals.skipped[OTHER_ROW]:
            require_splits(splits_in(self.source.split), self.parts, [], self.source)
        if self.parts[0].reading.allows_strays and totals.warnings:
            require_mostly_text(self.parts)
        require_text_in_small_files(self.parts)

    @property
    def _parts_not_held_out(self) -> list[Part]:
        """The files that are not excluded."""
        if not self.excluded:  # finding a file's identity costs system calls
            return self._all_parts
        return [part for part in self._all_parts if part.file.identity not in self.excluded]

    @property
    def parts(self) -> list[Part]:
        """The files to read, each as one part."""
        return self._parts_not_held_out[: self.source.max_files]

    @property
    def identities(self) -> set[str]:
        """The identities of the files to read."""
        return {part.file.identity for part in self.parts}

    @cached_property
    def all_identities(self) -> set[str]:
        """The identities of the source's files, held out or not."""
        return {part.file.identity for part in self._all_parts}

    @property
    def passed(self) -> Counter[str]:
        """The files that are not read, by the reason."""
        available = len(self._parts_not_held_out)
        left_out = Counter(
            {"held-out file": len(self._all_parts) - available, "file beyond max_files": available - len(self.parts)}
        )
        selection = self.hub or self._local
        return selection.passed + left_out

    @property
    def is_public(self) -> bool:
        """Whether it is a Hub dataset that anyone can find, so that a built folder may name it."""
        return self.hub is not None and not self.hub.files.private

    @property
    def is_open(self) -> bool:
        """Whether anyone can read it, so that a card may quote it."""
        return self.hub is not None and not self.hub.files.private and not self.hub.files.gated

    @property
    def description(self) -> str:
        """What the person who runs the build is told of it."""
        if self.hub:
            return f"{self.hub.source.path}@{self.hub.files.commit[:7]}"
        files = len(self.parts)
        return f"{self.source.path} ({plural(files, 'file')})" if files > 1 else self.source.path

    @property
    def heldout_name(self) -> str:
        """What messages and the card call this source when it is held out."""
        if self.source.split:
            return f"the {self.source.split} split"
        return self.source.path if self.is_public else "the held-out text"

    def record(self, workers: int) -> SourceRecord:
        """What is read, for the manifest and the fingerprint. Local files are hashed, on `workers` threads."""
        if self.hub:
            record = _hub_record(self.hub)
            if self.is_public:
                return record
            return {"sha256": _hash([record, self.source.data_dir, self.source.data_files])}
        groups = _grouped(self.parts)
        total = total_size(self.parts)
        done = 0
        keys: list[PartKey] = []
        for group, group_keys in zip(groups, ordered_map(shard_key, groups, workers), strict=True):
            keys += group_keys
            done += total_size(group)
            self._reporter.progress("Hashing", done, total, in_bytes=True)
        return {"files": len(keys), "sha256": _hash(keys)}

    def shards(self) -> list[Shard]:
        """Split the source into shards: small files go together, and large ones are split.

        Only the files decide the splits, so the number of workers changes nothing.
        """
        parts = []
        for part in self.parts:
            among = _part_count(part)
            parts += [part._replace(number=number, among=among) for number in range(among)]
        return _grouped(parts)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _hub_record(hub: HubDataset) -> SourceRecord:
    """The record of a Hub dataset."""
    record: SourceRecord = {"dataset": hub.source.path}
    if hub.source.config is not None:
        record["config"] = hub.source.config
    if hub.source.split is not None:
        record["split"] = hub.source.split
    record["commit"] = hub.files.commit
    if hub.converted:
        record["converted"] = True
    return record


def total_size(parts: list[Part]) -> int:
    """The size of some parts together, in bytes as they are stored."""
    return sum(part.size for part in parts)


def _is_compressed(part: Part) -> bool:
    """Whether a file's name says that it is compressed. Unlike its content, that costs no request."""
    return part.file.name.lower().endswith(COMPRESSED)


def _part_count(part: Part) -> int:
    """How many parts a file is split into."""
    shard_bytes = SHARD_BYTES
    if isinstance(part.file, HubFile) and named_format(part.file.name) == "parquet":
        shard_bytes = _HUB_PARQUET_SHARD_BYTES
    if part.file.size <= shard_bytes or _is_compressed(part) or not can_be_split(part):
        return 1
    return math.ceil(part.file.size / shard_bytes)


def _cost(part: Part) -> int:
    """The work of reading a part, in bytes of a plain local file."""
    cost = part.size
    if isinstance(part.file, HubFile) or _is_compressed(part):
        cost *= _SLOW_FILE_COST
    return max(cost, SHARD_BYTES // _SHARD_FILES)


def _grouped(parts: list[Part]) -> list[Shard]:
    """Group neighbouring parts into shards of about equal work. A part of a split file starts a new shard."""
    shards: list[Shard] = []
    room = 0
    for part in parts:
        cost = _cost(part)
        if cost > room or part.among > 1:
            shards.append([])
            room = SHARD_BYTES
        shards[-1].append(part)
        room -= cost
    return shards


def shard_key(shard: Shard) -> list[PartKey]:
    """All that decides a shard's rows: its content, what its names say of the format, and the recipe's settings."""
    keys = []
    for part in shard:
        name = bare_name(part.file.name)
        format_or_name = named_format(name) or name
        digests = "".join(file.digest for file in (part.file, *part.without))
        keys.append((digests, format_or_name, part.reading, part.number, part.among))
    return keys


def _exclude_heldout_files(train: list[PinnedSource], heldout: list[PinnedSource]) -> None:
    """Keep held-out files out of each training source. Raises if they are all that it has."""
    held = [(part, source) for source in heldout for part in source.parts]
    for source in train if held else []:
        own = source.all_identities
        shared = [(part, other) for part, other in held if part.file.identity in own]
        source.excluded |= {part.file.identity for part, other in shared if source.shares_rows_with(part, other)}
        if not source.parts:
            raise InputError(
                f"`heldout` names the files of {source.source.path}, which are trained on. "
                "Name other files or another split, or set `heldout: 5%` to hold out a share of the rows."
            )


def _local_only(sources: list[PinnedSource]) -> list[PinnedSource]:
    """The sources that are not on the Hub."""
    return [source for source in sources if not source.hub]


class Sources:
    """A recipe's dataset and held-out sources, pinned."""

    def __init__(self, recipe: Recipe, reporter: Reporter) -> None:
        """Pin each source. Held-out local files leave the training sources at once, since that needs no request."""
        pins: Pins = {}

        def pin(source: Source, is_heldout: bool = False) -> PinnedSource:
            """Pin a source. Those of one Hub dataset and revision get the same commit."""
            return PinnedSource(source, recipe.folder, recipe.plain_text, pins, reporter, is_heldout)

        self.train = [pin(source) for source in recipe.dataset or []]
        self.heldout = [pin(source, is_heldout=True) for source in recipe.heldout_sources]
        self._named = {source.name for source in [*(recipe.dataset or []), *recipe.heldout_sources]}
        self.heldout_percent = recipe.heldout_percent
        _exclude_heldout_files(_local_only(self.train), _local_only(self.heldout))

    def hide_private_paths(self) -> None:
        """Number each source that would be labelled with a private path. Those of one label share a number."""
        numbers: dict[str, int] = {}
        for pinned in self.train + self.heldout:
            source = pinned.source
            number = numbers.setdefault(source.label, len(numbers) + 1)
            if not (pinned.is_public or source.name or source.language):
                pinned.source = source.model_copy(update={"name": f"source {number}"})

    def set_heldout_apart(self) -> None:
        """Keep held-out files out of training, which lists a Hub dataset's files.

        Raises `InputError` if the training text is not all there.
        """
        _exclude_heldout_files(self.train, self.heldout)
        for source in self.train:
            source.require_whole_conversion()

    @property
    def are_open(self) -> bool:
        """Whether anyone can read all the training text."""
        return all(source.is_open for source in self.train)

    def local_bytes(self) -> int:
        """The size of the local training files."""
        return sum(total_size(source.parts) for source in _local_only(self.train))

    def record(self, workers: int) -> Inputs:
        """The record of each source, for the manifest and the fingerprint."""
        has_several = len(self.train) > 1 or len(self.heldout) > 1

        def record(source: PinnedSource) -> SourceRecord:
            own = source.record(workers)
            if has_several or source.source.label in self._named:
                own["label"] = source.source.label
            return own

        inputs: Inputs = {}
        if self.train:
            inputs["dataset"] = [record(source) for source in self.train]
        if self.heldout:
            inputs["heldout"] = [record(source) for source in self.heldout]
        return inputs
