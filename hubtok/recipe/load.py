"""Check a recipe against the schema, and say all that is wrong with it at once."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from hubtok.display import shortened
from hubtok.errors import InputError, suggestion
from hubtok.recipe.clashes import find_clashes
from hubtok.recipe.document import Document, Value, dotted
from hubtok.recipe.messages import error_message, key_as_written, missing_message
from hubtok.recipe.overrides import apply_override
from hubtok.recipe.parser import parse, read_document
from hubtok.recipe.schema import Clash, Destination, Format, Recipe
from hubtok.records import JsonObject

Model = TypeVar("Model", bound=BaseModel)


def _validated(document: Document, model: type[Model], data: Mapping[str, object]) -> Model:
    """Validate `data`. Raises one `InputError` with its faults and the document's earlier problems, by line."""
    try:
        result = model.model_validate(data, context={"file": Path(document.name)})
        if isinstance(result, Recipe):
            for clash in find_clashes(result):
                key = key_as_written(clash.key, data)
                document.complain(key, f"{dotted(key)} {clash.message}")
    except ValidationError as failure:
        kind = str(data.get("kind", ""))
        for error in failure.errors():
            key = key_as_written(error["loc"], data)
            document.complain(key, f"{dotted(key)} {error_message(error, model, key, kind)}")
    if document.problems:
        raise InputError("\n".join(message for _line, message in sorted(set(document.problems))))
    return result


def _overridden(document: Document, overrides: Iterable[str]) -> dict[str, object]:
    """Apply `--set` values to a document that is a mapping, and return its keys."""
    for setting in overrides:
        apply_override(document, setting)
    assert isinstance(document.data, dict)
    return dict(document.data)


def load(file: Path, kinds: Mapping[str, type[Recipe]], overrides: Iterable[str] = ()) -> Recipe:
    """Read a recipe file, apply `key=value` overrides, and validate it as the one of `kinds` that it names."""
    document = read_document(file)
    if not isinstance(document.data, dict):
        raise InputError(f"{file}:1: a recipe is a mapping with kind, dataset and repo. `hubtok init KIND` writes one.")
    data = _overridden(document, overrides)

    version = data.get("version")
    if isinstance(version, str) and version.isdecimal() and int(version) > 1:
        document.complain(("version",), f"version {version} is newer than this hubtok reads. Upgrade hubtok.")
        data["version"] = 1

    kind = data.get("kind")
    if isinstance(kind, str) and kind in kinds:
        if data.get("dataset") is None and kinds[kind].needs_dataset(data):
            document.complain(("dataset",), f"dataset {missing_message('dataset')}")
        return _validated(document, kinds[kind], data)
    cause = "is missing" if kind is None else f"cannot be {shortened(repr(kind))}"
    document.complain(("kind",), f"kind {cause}. {suggestion(str(kind or '').lower(), kinds)}")
    return _validated(document, Recipe, data | {"kind": "", "options": {}})  # to report the other keys too


def load_destination(record: JsonObject, name: str, overrides: Iterable[str] = ()) -> Destination:
    """Where a built folder goes: what its recipe recorded, and any `--set`."""
    document = Document(name, {key: record[key] for key in Destination.model_fields if key in record})
    settings = list(overrides)
    for setting in settings:
        key = setting.partition("=")[0]
        section = key.partition(".")[0]
        if section not in Destination.model_fields:
            raise InputError(f"--set {setting}: a built folder takes only repo and publish.*. Build it again instead.")
    return _validated(document, Destination, _overridden(document, settings))


class _TextOnly(Recipe):
    """A recipe that only names text to measure on."""

    plain_text: ClassVar[Format] = "documents"

    def clashes(self) -> Iterator[Clash]:
        """Nothing is trained, so a weight would be ignored."""
        for number, source in enumerate(self.dataset or []):
            if source.weight:
                yield Clash(("dataset", number, "weight"), "has no use, since nothing is trained. Remove it.")


def load_source(text: str, flag: str) -> Recipe:
    """A source given on the command line, as a recipe that has nothing else."""
    document = Document(flag)
    source: Value = text
    if text.startswith(("{", "[")) and not Path(text).exists():
        source = parse(document, text)
    return _validated(document, _TextOnly, {"kind": "", "repo": "none", "dataset": source})


class _Overlapping(GenerateJsonSchema):
    """Generates a JSON Schema in which the members of a union may overlap."""

    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        """Write a union as anyOf. A string may be a share or a path, and oneOf would refuse it for being both."""
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}


def json_schema(kinds: Mapping[str, type[Recipe]]) -> JsonObject:
    """The JSON Schema of a recipe of any of `kinds`, for editors."""
    references, definitions = models_json_schema(
        [(model, "validation") for model in kinds.values()], schema_generator=_Overlapping
    )
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "hubtok recipe",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(kinds)}},
        "allOf": [
            {
                "if": {"required": ["kind"], "properties": {"kind": {"const": name}}},
                "then": references[model, "validation"],
            }
            for name, model in kinds.items()
        ],
        **definitions,
    }
