"""A source pinned to its content, whether it is local or on the Hub, and split into shards."""

import hashlib
import json
import math
from collections.abc import Iterable
from functools import cached_property

from ruamel.yaml.error import YAMLError

from hubtok.corpus.account import MOST_GUESSED, NO_SPLIT, OTHER_SHEET, SECRETS, Account, Amount, Totals
from hubtok.corpus.files import HubFile, is_compressed
from hubtok.corpus.hub_configs import card_metadata
from hubtok.corpus.infer.doubt import Offer, advice
from hubtok.corpus.infer.fileset import FileSet, Folder
from hubtok.corpus.infer.source import plan_source
from hubtok.corpus.infer.splits import no_such_split
from hubtok.corpus.local import local_files
from hubtok.corpus.plan import Part, Plan
from hubtok.corpus.private_words import PrivateWords
from hubtok.corpus.read import part_count
from hubtok.corpus.remote import HubDataset, Pins, readme_of
from hubtok.corpus.split_names import has_split
from hubtok.display import size_text
from hubtok.errors import InputError, plural
from hubtok.hub.client import NoRepoError
from hubtok.parallel import ordered_map
from hubtok.progress import Reporter, bytes_progress
from hubtok.recipe.schema import NONE, Recipe, Source, local_path
from hubtok.records import Inputs, JsonObject, SourceRecord

SHARD_BYTES = 32 << 20
_HUB_PARQUET_SHARD_BYTES = 256 << 20  # mostly audio, and each shard fetches the footer again
_SHARD_FILES = 2000
_SLOW_FILE_COST = 6  # how much more work a byte is in a compressed or a remote file

Shard = list[Part]


class PinnedSource:
    """One source, fixed to a Hub commit or to a list of local files."""

    def __init__(
        self, source: Source, recipe: Recipe, pins: Pins, reporter: Reporter, is_heldout: bool, in_a_hurry: bool
    ) -> None:
        """Find a source beside its recipe or on the Hub. `in_a_hurry` is as in `plan_source`."""
        self.unnamed = source  # as the recipe has it, with any language that a column gives
        self.source = source  # with a name, if its path must not be shown
        self.is_heldout = is_heldout
        self.excluded: set[str] = set()  # the identities of held-out files
        self.hub: HubDataset | None = None
        self._plain = recipe.plain_text
        self._reporter = reporter
        self._in_a_hurry = in_a_hurry
        if path := local_path(source.path, recipe.folder):
            self._local = local_files(source, path, recipe.folder, self._plain, is_heldout)
        else:
            try:
                self.hub = HubDataset(source, pins, reporter)
            except NoRepoError as error:
                raise error.or_local(source.path, recipe.folder) from None

    @cached_property
    def listed(self) -> tuple[Folder, FileSet]:
        """The files that may hold its text, by their names alone."""
        return self.hub.chosen(self._plain, self.is_heldout) if self.hub else self._local

    @cached_property
    def plan(self) -> Plan:
        """How it is read. A dataset on the Hub is not looked into until this is asked for."""
        return plan_source(*self.listed, self._in_a_hurry)

    @cached_property
    def _all_parts(self) -> list[Part]:
        return list(self.plan.parts.values())

    def take_language(self, is_needed: bool) -> None:
        """Take the language that a column gives. If rules go by it, every row must bear it out."""
        if found := self.plan.language:
            self.source = self.unnamed = self.source.model_copy(update={"language": found[1]})
            if is_needed and found[0] not in {name for part in self._all_parts for name in part.layout.names}:
                self._all_parts = [part.read_as(language=found) for part in self._all_parts]

    def require_whole_conversion(self, totals: Totals | None = None) -> None:
        """Raise if the Hub's conversion is cut short, unless the recipe asks for no more. `totals` is what was read."""
        if not (self.hub and self.hub.converted and any("/partial-" in name for name in self.plan.parts)):
            return
        files = len(self._all_parts)
        has_limit = totals.limit_reached if totals else bool(self.source.max_rows or self.source.max_bytes)
        if not has_limit and (self.source.max_files or math.inf) > files:
            raise InputError(
                f"The Parquet conversion of {self.source.path} is partial: it holds only the start of the dataset. "
                f"Set `max_files: {files}` to train on that, or download the text and name a local path."
            )

    def account(self, totals: Totals) -> Account:
        """What became of its text in a pass, which `totals` adds up."""
        left_out = totals.left_out + self.plan.left_out
        available = self._parts_not_held_out
        heldout_files = [part for part in self._all_parts if self.excluded and part.file.identity in self.excluded]
        for reason, parts in (("heldout", heldout_files), ("max_files", available[len(self.parts) :])):
            left_out.add(reason, Amount(bytes=total_size(parts), files=len(parts)))
        if self.is_heldout:
            return Account(Amount(), totals.trained, left_out, not totals.limit_reached)
        return Account(totals.trained, totals.heldout, left_out, not totals.limit_reached)

    def _settling(self, reason: str) -> str:
        """What a guess leaves out for this reason, and the keys that settle it."""
        layout = next((part.layout for part in self.parts if part.layout.split_column), self.parts[0].layout)
        column = "+".join(next((part.layout.columns for part in self.parts if "column" in part.guessed), ()))
        if reason == SECRETS.when(True):
            offers = [
                Offer({"secrets": "keep"}, "if they are text"),
                Offer({"secrets": "remove"}, "if they are not"),
            ]
            return f"They are shaped like keys, e-mail addresses or phone numbers. {advice(offers)}"
        if reason == NO_SPLIT.when(True):
            offers = [
                Offer({"split_column": NONE}, "to read every row"),
                Offer({"split_column": layout.split_column}, "if it gives the splits"),
            ]
            return f"They are in rows whose column {layout.split_column} names no split. {advice(offers)}"
        if reason == OTHER_SHEET.when(True):
            return f"They are in other sheets. {advice([Offer({'column': column}, 'to read this one alone')])}"
        leave = advice([Offer({"column": column}, "to leave those out")])
        return f"They are in records with no field {column}. {leave} To read another field too, join it with +."

    def check_reading(self, totals: Totals) -> None:
        """Raise if a pass, which `totals` adds up, found no row of a wanted split, or left too much out on a guess."""
        wanted = self.plan.splits_in_rows or (self.parts[0].splits if totals.splits and not totals.read else ())
        for split in wanted if not totals.limit_reached else ():
            if not has_split(totals.splits, [split]):
                raise no_such_split(split, sorted(filter(None, totals.splits)), self.source)

        # Files count against all of the source's text, which is known only if all of it has been read.
        is_whole = not totals.limit_reached and len(self.parts) == len(self._parts_not_held_out)
        of_files = self.plan.guessed_bytes if is_whole else 0
        of_rows = totals.left_out.guessed
        guessed = sum(of_rows.values()) + of_files
        size = sum(totals.left_out.values(), totals.trained + totals.heldout).bytes + of_files
        if guessed and guessed >= MOST_GUESSED * size:
            is_of_files = of_files > max(of_rows.values(), default=0)
            cause = self.plan.stray if is_of_files else self._settling(max(of_rows, key=lambda reason: of_rows[reason]))
            raise InputError(
                f"{size_text(guessed)} of the {size_text(size)} {'in' if is_whole else 'read from'} "
                f"{self.source.path} would be left out on a guess, and the limit is {MOST_GUESSED:.0%}. {cause}"
            )

    @property
    def _parts_not_held_out(self) -> list[Part]:
        if not self.excluded:  # finding a file's identity costs system calls
            return self._all_parts
        return [part for part in self._all_parts if part.file.identity not in self.excluded]

    @property
    def parts(self) -> list[Part]:
        """The files to read, each as one part."""
        return self._parts_not_held_out[: self.source.max_files]

    @property
    def card(self) -> JsonObject:
        """The metadata of its card on the Hub. It is empty if there is none."""
        try:
            return card_metadata(readme_of(self.hub.files)) if self.hub else {}
        except YAMLError:
            return {}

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

    def record(self, workers: int, private_words: PrivateWords) -> SourceRecord:
        """What is read, for the manifest and the fingerprint. Local files are hashed, on `workers` threads."""
        if self.hub:
            record = _hub_record(self.hub)
            naming = self.source.model_dump(include={"data_dir", "data_files", "exclude", "by_file"})
            hidden: SourceRecord = {"sha256": private_words.mixed_into(_hash([record, naming]))}
            if self.is_public:
                return record | hidden if private_words.words else record
            return hidden
        groups = _grouped(self.parts)
        advance = bytes_progress(self._reporter, "Hashing", total_size(self.parts))
        keys: list[object] = []
        for group, group_keys in zip(groups, ordered_map(shard_key, groups, workers), strict=True):
            keys += group_keys
            advance(total_size(group))
        return {"files": len(keys), "sha256": private_words.mixed_into(_hash(keys))}

    def shards(self) -> list[Shard]:
        """Split the source into shards: small files go together, and large ones are split.

        Only the files decide the splits, so the number of workers changes nothing.
        """
        counts = zip(self.parts, map(_part_count, self.parts), strict=True)
        return _grouped([part._replace(number=n, among=among) for part, among in counts for n in range(among)])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _hub_record(hub: HubDataset) -> SourceRecord:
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


def _part_count(part: Part) -> int:
    is_hub_parquet = isinstance(part.file, HubFile) and part.layout.format == "parquet"
    wanted = math.ceil(part.file.size / (_HUB_PARQUET_SHARD_BYTES if is_hub_parquet else SHARD_BYTES))
    return 1 if wanted <= 1 or is_compressed(part.file) or part.fault else part_count(part, wanted)


def _cost(part: Part) -> int:
    """The work of reading a part, in bytes of a plain local file."""
    cost = part.size
    if isinstance(part.file, HubFile) or is_compressed(part.file):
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


def shard_key(shard: Iterable[Part]) -> list[object]:
    """All that decides a shard's rows: its content, and its plan."""
    keys: list[object] = []
    for part in shard:
        repeats = part.repeats and (shard_key(part.repeats.parts), part.repeats.reason)
        plan = [part.layout, part.splits, part.guessed, repeats, bool(part.fault)]
        keys.append([part.file.digest, *plan, part.number, part.among])
    return keys


def _share_rows(trained: Part, held: Part) -> bool:
    """Whether one file gives the same rows in both roles, as it does unless a column splits it."""
    if not (trained.layout.split_column and trained.splits and held.splits):
        return True
    return has_split(held.splits, trained.splits) or has_split(trained.splits, held.splits)


def _exclude_heldout_files(train: list[PinnedSource], heldout: list[PinnedSource]) -> None:
    """Keep held-out files out of each training source. Raises if they are all that it has."""
    held = [part for source in heldout for part in source.parts]
    for source in train if held else []:
        own = {part.file.identity: part for part in source.plan.parts.values()}
        shared = [part for part in held if part.file.identity in own]
        source.excluded |= {part.file.identity for part in shared if _share_rows(own[part.file.identity], part)}
        if not source.parts:
            raise InputError(
                f"`heldout` names the files of {source.source.path}, which are trained on. "
                "Name other files or another split, or set `heldout: 5%` to hold out a share of the rows."
            )


def _local_only(sources: list[PinnedSource]) -> list[PinnedSource]:
    return [source for source in sources if not source.hub]


class Sources:
    """A recipe's dataset and held-out sources, pinned."""

    def __init__(
        self, recipe: Recipe, reporter: Reporter, in_a_hurry: bool = False, needs_language: bool = False
    ) -> None:
        """Pin each source. Held-out local files leave the training sources at once, since that needs no request.

        A source with no `language` may take one from a column: always if the kind or its cleaning `needs_language`.
        """
        pins: Pins = {}
        self.private_words = PrivateWords.of(recipe)

        def pin(source: Source, is_heldout: bool = False) -> PinnedSource:
            """Pin a source. Those of one Hub dataset and revision get the same commit."""
            pinned = PinnedSource(source, recipe, pins, reporter, is_heldout, in_a_hurry)
            is_needed = needs_language or recipe.clean_section(source).goes_by_language
            if not source.language and (is_needed or (recipe.finds_language and not pinned.hub)):
                pinned.take_language(is_needed)
            return pinned

        self.train = [pin(source) for source in recipe.dataset or []]
        found = recipe.model_copy(update={"dataset": [pinned.source for pinned in self.train]})
        self.heldout = [pin(source, is_heldout=True) for source in found.heldout_sources]
        self.all = self.train + self.heldout
        self._named = {source.name for source in [*(recipe.dataset or []), *recipe.heldout_sources]}
        self.heldout_percent = recipe.heldout_percent
        _exclude_heldout_files(_local_only(self.train), _local_only(self.heldout))

    def hide_private_paths(self) -> None:
        """Number each source that would be labelled with a private path. Those of one label share a number."""
        numbers: dict[str, int] = {}
        for pinned in self.all:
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
        return sum(total_size(source.parts) for source in _local_only(self.train))

    def record(self, workers: int) -> Inputs:
        """The record of each source, for the manifest and the fingerprint."""
        has_several = len(self.train) > 1 or len(self.heldout) > 1

        def record(source: PinnedSource) -> SourceRecord:
            own = source.record(workers, self.private_words)
            if has_several or source.source.label in self._named:
                own["label"] = source.source.label
            return own

        inputs: Inputs = {}
        if self.train:
            inputs["dataset"] = [record(source) for source in self.train]
        if self.heldout:
            inputs["heldout"] = [record(source) for source in self.heldout]
        return inputs
