"""A source pinned to its content, whether it is local or on the Hub, and cut into shards."""

import hashlib
import json
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

from hubtok.corpus.files import COMPRESSED, HubFile, Part, Reading, bare_name, named_format
from hubtok.corpus.formats.detect import can_be_split
from hubtok.corpus.local import Selection
from hubtok.corpus.remote import HubDataset, Pins
from hubtok.errors import plural
from hubtok.hub.snapshot import NoRepoError
from hubtok.parallel import ordered_map
from hubtok.progress import Reporter
from hubtok.recipe.schema import Format, Recipe, Source, local_path

SHARD_BYTES = 32 << 20
_HUB_PARQUET_SHARD_BYTES = 256 << 20  # mostly audio, and each shard fetches the footer again
_SHARD_FILES = 2000

Shard = list[Part]


class PinnedSource:
    def __init__(self, source: Source, folder: Path, plain: Format, pins: Pins, reporter: Reporter) -> None:
        self.source, self.excluded, self._reporter = source, set[str](), reporter
        reading = Reading(plain, source.format, source.column, source.encoding)
        self.hub: HubDataset | None = None
        if path := local_path(source.path, folder):
            self._local = Selection(source, path, folder, reading)
        else:
            try:
                self.hub = HubDataset(source, reading, pins, reporter)
            except NoRepoError as error:
                raise error.or_local(source.path, folder) from None

    @cached_property
    def _all_parts(self) -> list[Part]:
        return self.hub.parts if self.hub else [self._local.part(name) for name in self._local.names]

    @property
    def identities(self) -> set[str]:
        return {part.file.identity for part in self.parts}

    @property
    def parts(self) -> list[Part]:
        kept = [part for part in self._all_parts if not self.excluded or part.file.identity not in self.excluded]
        return kept[: self.source.max_files]

    @property
    def passed(self) -> Counter[str]:
        """The files that are not read, by the reason."""
        held = sum(part.file.identity in self.excluded for part in self._all_parts) if self.excluded else 0
        beyond = len(self._all_parts) - held - len(self.parts)
        return (self.hub or self._local).passed + Counter({"held-out file": held, "file beyond max_files": beyond})

    def record(self, workers: int) -> dict[str, Any]:
        """What was read, for the manifest and the fingerprint."""
        if self.hub:
            named = self.hub.source.model_dump(mode="json", include={"config", "split"}, exclude_none=True)
            converted = {"converted": True} if self.hub.converted else {}  # the commit is then the conversion's
            return {"dataset": self.hub.source.path, **named, "commit": self.hub.files.commit, **converted}
        groups, digests = _grouped(self.parts), list[Any]()
        done, total = 0, sum(part.size for part in self.parts)
        for group, keys in zip(groups, ordered_map(shard_key, groups, workers), strict=True):
            done, digests = done + sum(part.size for part in group), digests + keys
            self._reporter.progress("Hashing", done, total, in_bytes=True)
        whole = hashlib.sha256(json.dumps(digests).encode()).hexdigest()
        return {"path": self.source.model_dump(mode="json")["path"], "files": len(digests), "sha256": whole}

    def shards(self) -> list[Shard]:
        """Small files go together and large ones are split, by their sizes alone: the workers change nothing."""
        parts = []
        for part in self.parts:
            remote_parquet = isinstance(part.file, HubFile) and named_format(part.file.name) == "parquet"
            among = -(-part.file.size // (_HUB_PARQUET_SHARD_BYTES if remote_parquet else SHARD_BYTES))
            among = among if among > 1 and not _is_compressed(part) and can_be_split(part) else 1
            parts += [part._replace(number=number, among=among) for number in range(among)]
        return _grouped(parts)


def _is_compressed(part: Part) -> bool:
    """By its name, which costs no request."""
    return part.file.name.lower().endswith(COMPRESSED)


def _grouped(parts: list[Part]) -> list[Shard]:
    """A compressed or a remote file is more work than its size says, so fewer of them go together."""
    shards: list[Shard] = []
    room = 0
    for part in parts:
        plain = not isinstance(part.file, HubFile) and not _is_compressed(part)
        weight = max(part.size * (1 if plain else 6), SHARD_BYTES // _SHARD_FILES)
        if weight > room or part.among > 1:
            shards.append([])
            room = SHARD_BYTES
        shards[-1].append(part)
        room -= weight
    return shards


def shard_key(shard: Shard) -> list[Any]:
    """All that decides a shard's rows: its content, what its name says of its format, and the recipe's word."""
    names = (bare_name(part.file.name) for part in shard)
    return [
        [p.file.digest, named_format(n) or n, p.reading, p.number, p.among] for p, n in zip(shard, names, strict=True)
    ]


def describe(record: dict[str, Any]) -> str:
    """A source's record in a few words."""
    if "dataset" in record:
        return f"{record['dataset']}@{record['commit'][:7]}"
    return record["path"] + (f" ({plural(record['files'], 'file')})" if record["files"] > 1 else "")  # type: ignore[no-any-return]


class Sources:
    """A recipe's dataset and held-out sources, pinned."""

    def __init__(self, recipe: Recipe, reporter: Reporter) -> None:
        pins: Pins = {}
        self.train, self.heldout = (
            [PinnedSource(source, recipe.folder, recipe.plain_text, pins, reporter) for source in sources]
            for sources in (recipe.dataset or [], recipe.heldout_sources)
        )
        self.heldout_percent, self._reporter = recipe.heldout_percent, reporter
        self._exclude([source for source in self.train if not source.hub], [s for s in self.heldout if not s.hub])

    @staticmethod
    def _exclude(train: list[PinnedSource], heldout: list[PinnedSource]) -> bool:
        """Keep held-out files out of training, unless they are all there is. Returns whether none is shared."""
        held = {identity for source in heldout for identity in source.identities}
        for source in train if held else []:
            source.excluded |= held
            if not source.parts:
                source.excluded -= held
        return not held or all(held.isdisjoint(source.identities) for source in train)

    def set_heldout_apart(self) -> bool:
        """Whether there is held-out text that training never sees. Lists a Hub dataset's files."""
        if not (apart := self._exclude(self.train, self.heldout)):
            self._reporter.warn("`heldout` names files that are trained on, so the figures are on training text.")
        return apart and bool(self.heldout or self.heldout_percent)

    def local_bytes(self) -> int:
        return sum(part.size for source in self.train if not source.hub for part in source.parts)

    @property
    def heldout_name(self) -> str:
        given = (source.source.model_dump(mode="json") for source in self.heldout)
        return " and ".join(
            dict.fromkeys(f"the {one['split']} split" if one["split"] else one["path"] for one in given)
        )

    def record(self, workers: int) -> dict[str, Any]:
        both = {"dataset": self.train, "heldout": self.heldout}
        return {key: [source.record(workers) for source in sources] for key, sources in both.items() if sources}
