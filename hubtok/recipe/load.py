"""Check a recipe against the schema, and say all that is wrong with it at once, each with its line and its fix."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import ErrorDetails

from hubtok.display import shortened
from hubtok.errors import InputError, suggestion
from hubtok.languages import language_of
from hubtok.recipe.document import Document, Key, Value, dotted
from hubtok.recipe.parser import apply_override, parse, read_document
from hubtok.recipe.schema import Clash, Destination, Format, PartialSource, Recipe
from hubtok.records import JsonObject

_EXAMPLES = {"dataset": "./corpus.txt", "repo": "me/my-tokenizer", "path": "./corpus.txt"}
_EXPECTED = {
    "int": "a whole number with no commas",
    "float": "a number, with a dot for decimals",
    "bool": "true or false",
    "string": 'text (quote a value that starts with [ or {, and write "" for nothing)',
    "list": "a list",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
    "byte": "a size such as 500MB",
}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_NOT_KEYS = ("(list)", "(mapping)", "(share)", "[key]")  # in pydantic's locations

Model = TypeVar("Model", bound=BaseModel)


def _weight_clashes(recipe: Recipe) -> Iterator[Clash]:
    sources = recipe.dataset or []
    if any(source.weight for source in sources):
        for number, source in enumerate(sources):
            if source.weight is None:
                yield Clash(("dataset", number), "has no `weight`, and others do. Give every source one, or none.")
    for number, given in enumerate(recipe.heldout if isinstance(recipe.heldout, list) else []):
        if given.weight:
            yield Clash(("heldout", number, "weight"), "has no use, since that text is not trained on. Remove it.")


def _has_dotless_i(code: str | None) -> bool:
    return code is not None and language_of(code).has_dotless_i


def _case_clashes(recipe: Recipe) -> Iterator[Clash]:
    """A source with no language follows `card.language`, which must then settle whose case rules apply."""
    if recipe.clean.case == "keep" or all(source.language for source in recipe.dataset or []):
        return
    turkic = [code for code in recipe.card.language if _has_dotless_i(code)]
    if turkic and len(turkic) < len(recipe.card.language):
        yield Clash(
            ("clean", "case"),
            f"cannot tell which text is in {turkic[0]}, where I and i are different letters, since card.language "
            "lists other languages too. Give each source its `language`.",
        )


def _has_own_rules(recipe: Recipe, source: PartialSource) -> bool:
    return source.clean is not None or (recipe.clean.case != "keep" and _has_dotless_i(source.language))


def _language_clashes(recipe: Recipe) -> Iterator[Clash]:
    needs_language = "needs a `language` beside it, by which `load_cleaner` finds the rules. Add one."
    sources = recipe.dataset or []
    for number, source in enumerate(sources):
        if source.clean and not source.language:
            yield Clash(("dataset", number, "clean"), needs_language)
    for source in recipe.heldout_sources:
        if not source.language and (source.clean or any(_has_own_rules(recipe, one) for one in sources)):
            yield Clash(("heldout",), f"needs a `language` for {source.label}, to tell which rules clean it. Add one.")


def _punctuation_clashes(recipe: Recipe) -> Iterator[Clash]:
    unused = "has no use without `punctuation: strip`. Set that, or remove it."
    sections = [recipe.clean_section(source) for source in [None, *(recipe.dataset or [])]]
    if recipe.clean.keep_punctuation and all(section.punctuation == "keep" for section in sections):
        yield Clash(("clean", "keep_punctuation"), unused)
    for number, source in enumerate(recipe.dataset or []):
        if source.clean and source.clean.keep_punctuation and recipe.clean_section(source).punctuation == "keep":
            yield Clash(("dataset", number, "clean", "keep_punctuation"), unused)


def _privacy_clashes(recipe: Recipe) -> Iterator[Clash]:
    for key in ("secrets", "private_words"):
        if getattr(recipe, key) and not recipe.dataset:
            yield Clash((key,), "has no use, since no text is trained on. Remove it.")


def find_clashes(recipe: Recipe) -> Iterator[Clash]:
    """Every clash of the shared keys, and then the kind's own."""
    yield from _weight_clashes(recipe)
    yield from _case_clashes(recipe)
    yield from _language_clashes(recipe)
    yield from _punctuation_clashes(recipe)
    yield from _privacy_clashes(recipe)
    yield from recipe.clashes()


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _all_keys(model: type[BaseModel], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Every key of a model, at any depth."""
    for name, field in model.model_fields.items():
        yield (*above, name)
        for inner in _models_in(field.annotation):
            yield from _all_keys(inner, (*above, name))


def _unknown_key(model: type[BaseModel], key: Key, kind: str) -> str:
    """The message for an unknown key, with a similar key or the section where it belongs."""
    *above, name = (part for part in key if isinstance(part, str))
    known = list(_all_keys(model))
    what = f"an option of {kind}" if above == ["options"] else f"a key of {'.'.join(above) or 'a recipe'}"
    siblings = [other[-1] for other in known if list(other[:-1]) == above]
    advice = suggestion(name.lower(), siblings)
    elsewhere = [dotted(other) for other in known if name in (other[-1], dotted(other))]
    differs_only_in_case = advice.startswith(f"Did you mean {name.lower()}")
    if elsewhere and not differs_only_in_case:
        advice = f"Did you mean {elsewhere[0]}, with each level on a line of its own?"
    return f"is not {what}. {advice}"


def missing_message(name: str) -> str:
    """The message for a required key that is not there."""
    return f"is missing. Add a line such as `{name}: {_EXAMPLES.get(name, '...')}`."


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return "a list"
    if value is None:
        return "empty"
    return shortened(repr(value))


def error_message(error: ErrorDetails, model: type[BaseModel], key: Key, kind: str) -> str:
    """What is wrong at `key`, as the words that follow the key's name."""
    what = error["type"]
    given = error["input"]
    context = error.get("ctx", {})
    if what == "extra_forbidden":
        return _unknown_key(model, key, kind)
    if what == "missing":
        return missing_message(str(key[-1]))
    if what == "value_error":
        return str(context["error"])
    if what == "literal_error":
        choices = context["expected"].replace("'", "")
        return f"must be {choices}, not {_shown(given)}."
    if what.endswith("too_short"):
        return "is empty. Give it a value; a lone | or > needs quotes."
    if what.startswith(("greater_than", "less_than")):
        bound, value = next(iter(context.items()))
        return f"must be {_BOUNDS[bound]} {value:,.0f}, not {given}."
    if expected := _EXPECTED.get(what.partition("_")[0]):
        return f"must be {expected}, not {_shown(given)}."
    return f"is not valid: {error['msg']}."


def key_as_written(location: Iterable[str | int], data: object) -> Key:
    """Pydantic's location, less the names of union members and the index of a list that was one bare value."""
    key: list[str | int] = []
    for part in location:
        if isinstance(part, int) and isinstance(data, list):
            key.append(part)
            data = data[part]
        elif isinstance(part, str) and part not in _NOT_KEYS:
            key.append(part)
            data = data.get(part) if isinstance(data, dict) else None
    return tuple(key)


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
    return _of_its_kind(document, kinds, overrides)


def load_keys(keys: JsonObject, name: str, kinds: Mapping[str, type[Recipe]], overrides: Iterable[str] = ()) -> Recipe:
    """Like `load`, for keys that are in no file. Their paths are relative to the current folder."""
    return _of_its_kind(Document(name, keys), kinds, overrides)


def _of_its_kind(document: Document, kinds: Mapping[str, type[Recipe]], overrides: Iterable[str]) -> Recipe:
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
        if setting.partition("=")[0].partition(".")[0] not in Destination.model_fields:
            raise InputError(f"--set {setting}: a built folder takes only repo and publish.*. Build it again instead.")
    return _validated(document, Destination, _overridden(document, settings))


class _TextOnly(Recipe):
    """A recipe that only names text to measure on."""

    plain_text: ClassVar[Format] = "documents"

    @property
    def skips_secrets(self) -> bool:
        """Nothing is learned from them."""
        return False

    def clashes(self) -> Iterator[Clash]:
        """Nothing is trained, so a weight would be ignored."""
        for number, source in enumerate(self.dataset or []):
            if source.weight:
                yield Clash(("dataset", number, "weight"), "has no use, since nothing is trained. Remove it.")


def source_value(text: str, flag: str) -> Value:
    """A source that is given on the command line: a path, or in YAML a mapping or a list."""
    return parse(Document(flag), text) if text.startswith(("{", "[")) and not Path(text).exists() else text


def load_source(text: str, flag: str) -> Recipe:
    """A source given on the command line, as a recipe that has nothing else."""
    return _validated(Document(flag), _TextOnly, {"kind": "", "repo": "none", "dataset": source_value(text, flag)})


class _Overlapping(GenerateJsonSchema):
    """Generates a JSON Schema in which the members of a union may overlap."""

    def tagged_union_schema(self, schema: Any) -> JsonSchemaValue:
        """Write a union as anyOf. A string may be a share or a path, and oneOf would refuse it for being both."""
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}


def json_schema(kinds: Mapping[str, type[Recipe]]) -> JsonObject:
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
