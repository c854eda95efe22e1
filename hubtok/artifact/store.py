"""Read stored files in one way, whether they are in a folder, in a Hub repo at one commit, or in memory."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hubtok.artifact.manifest import Manifest, digest
from hubtok.errors import InputError, NewerFormatError, RefusedError, UnreadableError
from hubtok.hub.client import NoRepoError
from hubtok.hub.readme import README
from hubtok.hub.snapshot import Digest, Snapshot, input_snapshot
from hubtok.recipe.schema import REPO_ID
from hubtok.records import JsonObject
from hubtok.version import MANIFEST

TOKENIZER_JSON = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
SENTENCEPIECE_MODEL = "tokenizer.model"
_OTHER_MODEL_NAMES = ("spiece.model", "sentencepiece.bpe.model", "sentencepiece.model", "spm.model")
SENTENCEPIECE_MODELS = (SENTENCEPIECE_MODEL, *_OTHER_MODEL_NAMES)
MODEL_CONFIG = "config.json"
TOKENS_TXT = "tokens.txt"
CHAT_TEMPLATE = "chat_template.jinja"
EXTRACTOR_CONFIG = "preprocessor_config.json"
PROCESSOR_CONFIG = "processor_config.json"
CONFIG_FILES = (TOKENIZER_CONFIG, EXTRACTOR_CONFIG)  # those that hubtok writes, and people add to
_PLAIN_FILES = ("vocab.json", "merges.txt", "vocab.txt")
VOCABULARY_FILES = (TOKENIZER_JSON, *_PLAIN_FILES, *SENTENCEPIECE_MODELS, "tekken.json")
SPECIAL_TOKENS_MAP = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
OVERRIDING_FILES = (SPECIAL_TOKENS_MAP, ADDED_TOKENS)  # transformers lets them change ids
TOKENIZER_FILES = (*VOCABULARY_FILES, *OVERRIDING_FILES, *CONFIG_FILES, CHAT_TEMPLATE)
LOADED_FILES = (*TOKENIZER_FILES, MODEL_CONFIG, PROCESSOR_CONFIG)
LFS_POINTER = b"version https://git-lfs"  # how a file starts that git has not fetched

Edits = dict[str, bytes | None]  # each file's new content; None deletes it


@dataclass
class Store:
    """A set of files that does not change. Each is read once, when it is first needed."""

    name: str  # for messages
    names: frozenset[str]  # of its files; of a folder, only those at the top
    _reader: Callable[[str], bytes]
    snapshot: Snapshot | None = None  # its listing has each file's hash
    folder: Path | None = None
    _read: dict[str, bytes] = field(default_factory=dict)
    _unedited: "Store | None" = None

    @classmethod
    def of(cls, name: str, files: dict[str, bytes]) -> "Store":
        return cls(name, frozenset(files), files.__getitem__)

    @classmethod
    def of_folder(cls, name: str, folder: Path) -> "Store":

        def read(file: str) -> bytes:
            try:
                return (folder / file).read_bytes()
            except OSError as error:
                raise InputError(f"{folder / file}: cannot read it: {error.strerror}.") from None

        return cls(name, frozenset(entry.name for entry in os.scandir(folder) if entry.is_file()), read, folder=folder)

    @classmethod
    def of_snapshot(cls, snapshot: Snapshot, name: str = "") -> "Store":
        return cls(name or snapshot.address.repo, frozenset(snapshot.files), snapshot.read, snapshot)

    @classmethod
    def open(cls, place: str | os.PathLike[str], folder: Path = Path(), revision: str | None = None) -> "Store":
        """Open what a user named: a folder or a tokenizer's file, relative to `folder`, or `ID` or `ID@revision`."""
        name = os.fspath(place)
        path = folder / os.path.expanduser(name)
        repo, _, at = name.partition("@")
        if os.path.isdir(path):
            return cls.of_folder(name, path)._with_its_one_model()
        if os.path.isfile(path):
            beside = cls.of_folder(name, path.parent)
            if path.name in _PLAIN_FILES:  # the files beside it say how it is used
                return beside
            known = {".json": TOKENIZER_JSON, ".model": SENTENCEPIECE_MODEL}.get(path.suffix.lower())
            if known is None:
                raise InputError(f"{name} is a file. Name the tokenizer's folder, its tokenizer.json, or its .model.")
            return cls.of(name, {known: beside.read(path.name)})
        if not isinstance(place, str) or not REPO_ID.fullmatch(repo):
            raise InputError(f"There is no folder {name}. Name a tokenizer's folder, or a Hub id such as owner/name.")
        try:
            return cls.of_snapshot(input_snapshot(repo, at or revision, "model"), name)
        except NoRepoError as error:
            raise error.or_local(name, folder) from None

    def _with_its_one_model(self) -> "Store":
        """SentencePiece's trainer gives a model any name. A folder that has nothing else to load gets the usual one."""
        models = [name for name in self.names if name.endswith(".model")]
        if self.has_tokenizer or len(models) != 1:
            return self
        return self.edited({SENTENCEPIECE_MODEL: self.read(models[0])})

    @property
    def public_name(self) -> str | None:
        """Its name if it is a Hub repo that anyone can find, so that a built folder may show it."""
        return self.name if self.snapshot and not self.snapshot.private else None

    def read(self, name: str) -> bytes:
        if name not in self._read:
            self._read[name] = self._reader(name)
        return self._read[name]

    def read_start(self, name: str, size: int) -> bytes:
        """The first bytes of a file. The rest is not read or downloaded."""
        if self._unedited and name not in self._read:
            return self._unedited.read_start(name, size)
        if self.snapshot:
            return self.snapshot.address.read_start(name, size)[0]
        if self.folder is None:
            return self.read(name)[:size]
        with (self.folder / name).open("rb") as file:
            return file.read(size)

    def size(self, name: str) -> int:
        """A file's length, without downloading it. It is 0 where a mirror will not say."""
        if self._unedited and name not in self._read:
            return self._unedited.size(name)
        if self.snapshot:
            return self.snapshot.files[name].size or self.snapshot.address.read_start(name, 1)[1]
        return (self.folder / name).stat().st_size if self.folder else len(self.read(name))

    def get(self, name: str) -> bytes | None:
        """A file's content, or None if there is no such file."""
        return self.read(name) if name in self.names else None

    def subset(self, names: Iterable[str]) -> dict[str, bytes]:
        """The content of those of the named files that exist."""
        return {name: self.read(name) for name in names if name in self.names}

    def edited(self, edits: Mapping[str, bytes | None]) -> "Store":
        """The files as they would be after `edits`. The others are read from this store when they are needed."""
        if not edits:
            return self
        written = {name: data for name, data in edits.items() if data is not None}
        names = (self.names - edits.keys()) | written.keys()
        return Store(self.name, frozenset(names), self.read, _read=written, _unedited=self)

    def changes(self, edits: Mapping[str, bytes | None]) -> dict[str, str]:
        """What `edits` would do to each file that they alter: "add", "change" or "delete"."""
        found = {}
        for name, data in sorted(edits.items()):
            if name not in self.names:
                if data is not None:
                    found[name] = "add"
            elif data is None:
                found[name] = "delete"
            elif not self._has_content(name, data):
                found[name] = "change"
        return found

    def _has_content(self, name: str, data: bytes) -> bool:
        if self.snapshot:
            return self.snapshot.holds(name, Digest.of(data))
        return self.read(name) == data

    def json(self, name: str) -> JsonObject:
        """A JSON file's object. It is empty if there is no such file."""
        try:
            data = json.loads(self.read(name)) if name in self.names else {}
        except (ValueError, RecursionError) as error:
            raise UnreadableError(f"The {name} of {self.name} is not JSON ({error}). Get it again.") from None
        if not isinstance(data, dict):
            raise UnreadableError(f"The {name} of {self.name} is not a JSON object. Get it again.")
        return data

    @property
    def has_tokenizer(self) -> bool:
        """Whether there is a vocabulary file that transformers may load."""
        return not self.names.isdisjoint(VOCABULARY_FILES)

    def _content_id(self, name: str) -> str:
        listed = self.snapshot.files[name].hash if self.snapshot else None
        return listed or Digest.of(self.read(name)).git

    def tokenizer_hash(self) -> str:
        """A hash of the tokenizer's files. On the Hub it comes from the listing, with no download."""
        ids = {name: self._content_id(name) for name in TOKENIZER_FILES if name in self.names}
        return hashlib.sha256(json.dumps(ids).encode()).hexdigest()

    @cached_property
    def manifest(self) -> Manifest | None:
        return Manifest.parse(self.read(MANIFEST), self.name) if MANIFEST in self.names else None

    @cached_property
    def readable_manifest(self) -> Manifest | None:
        """Like `manifest`, but None if it is damaged."""
        try:
            return self.manifest
        except NewerFormatError:
            raise
        except InputError:
            return None

    def is_as_recorded(self, name: str) -> bool:
        """Whether hubtok wrote this file, and nobody has changed it since."""
        manifest = self.readable_manifest
        return manifest is not None and name in manifest.files and self.holds(name, manifest)

    def holds(self, name: str, manifest: Manifest) -> bool:
        """Whether a file is as the manifest says."""
        if name not in self.names:
            return False
        if self.snapshot and name != README:
            return self.snapshot.holds(name, manifest.digest(name))
        try:
            return digest(name, self.read(name)).sha256 == manifest.files[name]
        except RefusedError:  # a README whose markers are broken
            return False
