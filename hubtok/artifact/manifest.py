"""`hubtok.json`: what a folder was built from, and the hash of every other file in it."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hubtok.errors import InputError
from hubtok.hub.readme import README, Readme
from hubtok.hub.snapshot import Digest
from hubtok.recipe.schema import Recipe
from hubtok.version import MANIFEST, __version__

FORMAT = 2

FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class NewerFormatError(InputError):
    pass


def json_bytes(data: object, indent: int | None = 2) -> bytes:
    return json.dumps(data, ensure_ascii=False, indent=indent, allow_nan=False).encode() + b"\n"


def fingerprint(recipe: Recipe, inputs: dict[str, Any]) -> str:
    """Of all that decides the files."""
    return hashlib.sha256(json.dumps([__version__, recipe.essence(), inputs]).encode()).hexdigest()


def digest(name: str, data: bytes) -> Digest:
    return Digest.of(Readme.parse(data).hashed_part() if name == README else data)


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int
    hubtok: str
    kind: str
    fingerprint: str
    recipe: dict[str, Any]
    cleaning: dict[str, Any] | None
    inputs: dict[str, Any]
    measurements: dict[str, Any]
    files: dict[FileName, str]  # SHA-256
    git_ids: dict[FileName, str]  # by which the Hub lists small files, so that they can be checked unread
    # From format 2 on:
    settings: dict[FileName, dict[str, Any]] = {}  # what hubtok wrote into each config, and atop the README
    shared_metadata: dict[str, list[Any]] = {}  # values atop the published README that a person had set first

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        cleaning: dict[str, Any] | None,
        inputs: dict[str, Any],
        measurements: dict[str, Any],
        files: dict[str, bytes],
        settings: dict[str, dict[str, Any]],
    ) -> "Manifest":
        digests = {name: digest(name, files[name]) for name in sorted(files)}
        return cls(
            format=FORMAT,
            hubtok=__version__,
            kind=recipe.kind,
            fingerprint=fingerprint(recipe, inputs),
            recipe=recipe.record(),
            cleaning=cleaning,
            inputs=inputs,
            measurements=measurements,
            files={name: found.sha256 for name, found in digests.items()},
            git_ids={name: found.git for name, found in digests.items() if name != README},
            settings=settings,
        )

    @classmethod
    def parse(cls, data: bytes, where: str) -> "Manifest":
        try:
            fields = json.loads(data)
            if isinstance(fields, dict) and isinstance(number := fields.get("format"), int) and number > FORMAT:
                raise NewerFormatError(f"{where} is in format {number}, from a newer hubtok. Upgrade hubtok.")
            return cls.model_validate(fields)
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
