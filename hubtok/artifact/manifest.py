"""`hubtok.json`: what a folder was built from, and the hash of every other file in it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hubtok.artifact.upgrade import FORMAT, upgrade
from hubtok.errors import InputError
from hubtok.hub.readme import README, Readme
from hubtok.hub.snapshot import Digest
from hubtok.provenance import BUILDING_LIBRARIES, code_versions, outside_code_hash
from hubtok.recipe.schema import Recipe, essence
from hubtok.records import Inputs, JsonObject, Measurements
from hubtok.version import MANIFEST, __version__

FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


def json_bytes(data: object, indent: int | None = 2) -> bytes:
    """A JSON file as hubtok writes it: UTF-8, with no escapes for other scripts, and with a final line end."""
    return json.dumps(data, ensure_ascii=False, indent=indent, allow_nan=False).encode() + b"\n"


def fingerprint(recipe: Recipe, record: JsonObject, inputs: Inputs) -> str:
    """A hash of all that decides a build's files: the code and its libraries, the stored recipe, and what is read."""
    code = [code_versions(BUILDING_LIBRARIES), outside_code_hash(recipe)]
    return hashlib.sha256(json.dumps([code, essence(record), inputs]).encode()).hexdigest()


def digest(name: str, data: bytes) -> Digest:
    """A file's hashes, as the manifest records them. Of the README, only hubtok's section counts."""
    return Digest.of(Readme.parse(data).hashed_part() if name == README else data)


class Manifest(BaseModel):
    """The manifest, in today's format. docs/architecture.md describes its keys."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int
    hubtok: str
    kind: str
    fingerprint: str
    # Another release may have written these four, so they are kept as they are.
    recipe: JsonObject
    cleaning: JsonObject | None
    inputs: JsonObject
    measurements: JsonObject
    files: dict[FileName, str]  # SHA-256
    git_ids: dict[FileName, str]  # by which the Hub lists small files, so that they can be checked unread
    settings: dict[FileName, JsonObject] = {}  # what hubtok wrote into each config, and atop the README
    shared_metadata: dict[str, list[str]] = {}  # values atop the published README that a person had set first

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        record: JsonObject,
        cleaning: Mapping[str, object] | None,
        inputs: Inputs,
        measurements: Measurements,
        files: dict[str, bytes],
        settings: dict[str, JsonObject],
    ) -> "Manifest":
        """The manifest of a new build. `record` is the recipe as it is stored."""
        return cls(
            format=FORMAT,
            hubtok=__version__,
            kind=recipe.kind,
            fingerprint=fingerprint(recipe, record, inputs),
            recipe=record,
            cleaning=dict(cleaning) if cleaning else None,
            inputs=dict(inputs),
            measurements=dict(measurements),
            settings=settings,
            **cls.hashes_of(files),
        )

    @staticmethod
    def hashes_of(files: Mapping[str, bytes]) -> JsonObject:
        digests = {name: digest(name, files[name]) for name in sorted(files)}
        return {
            "files": {name: found.sha256 for name, found in digests.items()},
            "git_ids": {name: found.git for name, found in digests.items() if name != README},
        }

    @classmethod
    def parse(cls, data: bytes, where: str) -> "Manifest":
        """Read a stored manifest. `where` names its folder or repo, for errors."""
        try:
            return cls.model_validate(upgrade(json.loads(data), where))
        except ValidationError as error:
            first = error.errors()[0]
            cause = " ".join([*map(str, first["loc"]), first["msg"].lower()])
        except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
            cause = str(error)
        raise InputError(f"The {MANIFEST} of {where} is damaged ({cause}). Build the recipe again.")

    def digest(self, name: str) -> Digest:
        return Digest(self.files[name], self.git_ids.get(name, ""))

    def encode(self) -> bytes:
        return json_bytes(self.model_dump(exclude_defaults=True))
