"""The keys that all kinds share. A kind subclasses `Recipe` to add its options and its defaults."""

import codecs
import os
import re
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar, Literal

import regex
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Discriminator,
    Field,
    PlainSerializer,
    PrivateAttr,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hubtok.errors import InputError, RefusedError

REPO_ID = re.compile(r"(?!.*(?:--|\.\.|\.git$))(?:\w[\w.-]{0,95}(?<![.-])/)?\w[\w.-]{0,95}(?<![.-])", re.ASCII)
KEY_ORDER = ("kind", "dataset", "heldout", "repo", "clean", "options", "checks", "publish", "card")
Format = Literal["text", "documents", "jsonl", "json", "csv", "tsv", "parquet", "kaldi", "ljspeech"]


def matching(pattern: str | re.Pattern[str], what: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"must be {what}, not {value!r}.")
        return value

    return AfterValidator(check)


def _recorded(path: str) -> str:
    """An absolute path says where one machine keeps its files, which is no part of the artifact."""
    return PurePath(path).name if os.path.isabs(path) else path


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _one_or_more(item: Any) -> BeforeValidator:
    return BeforeValidator(_listed, json_schema_input_type=item | list[item])


def _in_case(change: Callable[[str], str]) -> BeforeValidator:
    return BeforeValidator(lambda value: change(value.strip()) if isinstance(value, str) else value)


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"must be an encoding such as utf-8, utf-16-le or cp1252, not {name!r}.") from None
    return codecs.lookup(name).name


def _compiles(expression: str) -> str:
    try:
        regex.compile(expression)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression ({error}). Put a \\ before each literal ( ) [ ] * + ?") from None
    return expression


Text = Annotated[str, Field(min_length=1)]
Place = Annotated[Text, PlainSerializer(_recorded)]  # a Hub id or a local path
Places = Annotated[list[Place], _one_or_more(str)]
Count = Annotated[int, Field(ge=1)]
Percent = Annotated[
    float,
    Field(ge=0, le=100, allow_inf_nan=False),
    BeforeValidator(lambda value: value.removesuffix("%") if isinstance(value, str) else value),
]
GitName = Annotated[str, matching(r"(?!refs/|.*(?:\.\.|//|\.lock$))\w[\w.+/-]*(?<![./])", "a git name such as v1.0")]
Language = Annotated[
    str, matching(r"[a-z]{2,3}([-_][A-Za-z0-9]{2,8})*|multilingual|code", "a code such as mr or zh-TW")
]
Languages = Annotated[list[Language], _one_or_more(str)]
Texts = Annotated[list[Text], _one_or_more(str)]
UnicodeForm = Annotated[Literal["NFC", "NFKC", "none"], _in_case(lambda form: form.upper().replace("NONE", "none"))]
Whitespace = Literal["keep", "collapse"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)
    nullable: ClassVar[tuple[str, ...]] = ()  # keys where null is a value

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        unset = cls.model_fields.keys() - cls.nullable
        return {key: value for key, value in data.items() if value is not None or key not in unset}


class PartialSource(Section):
    """Where text comes from. With no `path`, the keys that are not set come from `dataset`."""

    path: Place | None = None
    config: Text | None = None
    split: Text | None = None
    revision: Text | None = None
    data_dir: Place | None = None
    data_files: (
        Annotated[
            Annotated[dict[str, Places], Tag("(mapping)")] | Annotated[Places, Tag("(list)")],
            Discriminator(lambda value: "(mapping)" if isinstance(value, dict) else "(list)"),
        ]
        | None
    ) = None
    column: Text | None = None
    """The text column's name, or its number from 1 in a table without a header."""
    format: Annotated[Format, _in_case(str.lower)] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    max_files: Count | None = None
    max_rows: Count | None = None
    max_bytes: Annotated[ByteSize, Field(ge=1)] | None = None


class Source(PartialSource):
    """Where text comes from."""

    path: Place
    """A local file, folder or glob, relative to the recipe; failing that, a Hub dataset id."""


def _as_sources(value: object) -> object:
    return [{"path": item} if isinstance(item, str) else item for item in _listed(value)]


def _sources(model: Any) -> BeforeValidator:
    return BeforeValidator(_as_sources, json_schema_input_type=str | model | list[str | model])


def _share(text: str) -> str:
    if not text.endswith("%") or not 0.0001 <= float(text[:-1]) < 100:
        raise ValueError(f"must be a share above 0% and below 100%, such as 2%, or a source; not {text!r}.")
    return text


def _heldout_form(value: object) -> str:
    return "(share)" if isinstance(value, str) and re.fullmatch(r"-?(\d*\.\d+|\d+ ?%|\d*\.\d+ ?%)", value) else "(list)"


Sources = Annotated[list[Source], Field(min_length=1), _sources(Source)]
Heldout = Annotated[
    Annotated[str, AfterValidator(_share), Tag("(share)")]
    | Annotated[list[PartialSource], Field(min_length=1), _sources(PartialSource), Tag("(list)")],
    Discriminator(_heldout_form),
]


class Clean(Section):
    """What is done to each row, in this order."""

    unicode: UnicodeForm = "none"
    replace: dict[Text, str] = {}
    """Literal strings, replaced one after another."""
    remove: Annotated[list[Annotated[Text, AfterValidator(_compiles)]], _one_or_more(str)] = []
    """Regular expressions."""
    case: Literal["keep", "lower", "upper"] = "keep"
    punctuation: Literal["keep", "strip"] = "keep"
    whitespace: Whitespace = "keep"


class Checks(Section):
    """A failed check stops the build."""

    max_unknown_percent: Percent | None = None
    min_bytes_per_token: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    def enforce(self, measurements: dict[str, Any]) -> None:
        failures = []
        for check, limit in self.model_dump(exclude_none=True).items():
            bound, _, figure = check.partition("_")
            if figure not in measurements:
                raise InputError(f"checks.{check} needs text to measure on. Add `heldout`, or remove the check.")
            if measurements[figure] > limit if bound == "max" else measurements[figure] < limit:
                failures.append(
                    f"checks.{check} is {limit:g}, but {measurements['text']['name']} gives {measurements[figure]:g}."
                )
        if failures:
            raise RefusedError(
                "\n".join([*failures, "Nothing is written. Change the data or the options, or ease the check."])
            )


class Publish(Section):
    private: bool | None = None
    """Unset: a new repo is private and an existing one stays as it is. Set: also refuse a repo that differs."""
    branch: GitName = "main"
    tag: GitName | None = None
    on_id_change: Literal["refuse", "pull-request", "allow"] = "refuse"


class Card(Section):
    license: Annotated[str, _in_case(str.lower), matching(r"[a-z0-9.+-]+", "a Hub id such as apache-2.0")] | None = None
    license_name: Annotated[str, matching(r"[a-z0-9.-]+", "lower-case letters, digits, dots and dashes")] | None = None
    """With `license: other`."""
    language: Languages = []
    tags: Texts = []
    description: str | None = None
    baselines: Places = []
    """Tokenizers to measure beside this one."""


class Destination(Section):
    """The keys that publishing needs."""

    repo: Annotated[str, matching(REPO_ID, "a Hub repo id such as me/my-tokenizer")]
    """With no owner: that of HF_OIDC_RESOURCE if it is set, else the token's user."""
    publish: Publish = Publish()

    @property
    def name(self) -> str:
        return self.repo.rpartition("/")[2]


class Recipe(Destination):
    plain_text: ClassVar[Format] = "text"  # how a plain text file is read

    version: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)] = 1
    kind: str
    dataset: Sources | None = None
    heldout: Heldout | None = None
    """Text to measure on: a share of the rows such as 2%, or a source."""
    clean: Clean = Clean()
    options: Section = Section()
    checks: Checks = Checks()
    card: Card = Card()
    _file: Path = PrivateAttr(Path("recipe.yaml"))
    _folder: Path = PrivateAttr(Path())

    def model_post_init(self, context: Any) -> None:
        self._file = context["file"] if context else self._file
        self._folder = self._file.absolute().parent

    @classmethod
    def needs_dataset(cls, data: dict[str, object]) -> bool:
        """For a kind in which that depends on other keys."""
        return False

    @field_validator("heldout")
    @classmethod
    def _has_a_path(cls, heldout: object, info: ValidationInfo) -> object:
        inherits = not isinstance(heldout, list) or any(source.path is None for source in heldout)
        if inherits and "dataset" in info.data and not info.data["dataset"]:
            raise ValueError("needs a dataset to take its rows from. Add `dataset`, or give heldout a `path`.")
        return heldout

    @property
    def file(self) -> Path:
        return self._file

    @property
    def folder(self) -> Path:
        """What local paths are relative to."""
        return self._folder

    @property
    def heldout_percent(self) -> float:
        return float(self.heldout[:-1]) if isinstance(self.heldout, str) else 0.0

    @property
    def heldout_sources(self) -> list[Source]:
        sources = []
        for given in self.heldout if isinstance(self.heldout, list) else []:
            own = {key: value for key, value in given if value is not None}
            for parent in [] if given.path else self.dataset or []:
                inherited: dict[str, Any] = {key: value for key, value in parent if not key.startswith("max_")}
                sources.append(Source(**inherited | own))
            sources += [Source(**own)] if given.path else []
        return sources

    def record(self) -> dict[str, Any]:
        """The recipe as it is stored: no defaults, no absolute paths, the keys in the manual's order."""
        data = self.model_dump(mode="json", exclude_defaults=True)
        return {key: data[key] for key in KEY_ORDER if data.get(key)}

    def essence(self) -> dict[str, Any]:
        """The part of `record` that decides the files."""
        return {key: value for key, value in self.record().items() if key != "publish"} | {"repo": self.name}


def local_path(place: str, folder: Path) -> Path | None:
    """The path that `place` names, if it exists or can only be a path; None if it may be a Hub id."""
    path = folder / os.path.expanduser(place)
    return path if os.path.lexists(path) or "/" not in place or not REPO_ID.fullmatch(place) else None
