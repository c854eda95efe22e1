"""The keys that all kinds share. A kind subclasses `Recipe` to add its options and its defaults."""

import codecs
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import pydantic
import regex
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, PrivateAttr, Tag

from hubtok.errors import InputError
from hubtok.languages import language_of
from hubtok.records import JsonObject

REPO_ID = re.compile(r"(?!.*(?:--|\.\.|\.git$))(?:\w[\w.-]{0,95}(?<![.-])/)?\w[\w.-]{0,95}(?<![.-])", re.ASCII)
STAND_IN = "./private-"  # with a number, it stands in a stored recipe for a place that is not public
_NAMING_KEYS = ("config", "data_dir", "data_files", "exclude")  # of a source; they are as private as its path
KEY_ORDER = ["kind", "dataset", "heldout", "repo"]
KEY_ORDER += ["secrets", "private_words", "clean", "options", "checks", "publish", "card"]
NONE = "none"  # as a `delimiter` or a `split_column`
LineFormat = Literal["text", "documents", "jsonl", "kaldi", "ljspeech", "wenet"]  # no record spans lines
_TranscriptFormat = Literal["srt", "vtt", "textgrid", "elan", "chat", "stm", "ctm", "conllu", "festival"]
Format = Literal[LineFormat, "json", "csv", "tsv", "parquet", "arrow", "xlsx", _TranscriptFormat]
Orient = Literal["records", "index", "columns", "split"]


def matching(pattern: str | re.Pattern[str], what: str) -> AfterValidator:
    """A validator that accepts only text that matches `pattern`, and otherwise asks for `what`."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"must be {what}, not {value!r}.")
        return value

    return AfterValidator(check)


class StandIns:
    """Numbers the paths and names that a stored recipe must not show."""

    def __init__(self, public: Collection[str]) -> None:
        self._public = public
        self._hidden: dict[str, str] = {}

    def __call__(self, place: str) -> str:
        return place if place in self._public else self._hidden.setdefault(place, f"{STAND_IN}{len(self._hidden) + 1}")


def hide_naming_keys(source: JsonObject, stand_in: StandIns) -> None:
    """Put stand-ins for those keys of a private source that name its files."""
    source.pop("revision", None)
    source |= {key: stand_in(str(source[key])) for key in _NAMING_KEYS if key in source}
    if "by_file" in source:
        source["by_file"] = {stand_in(name): keys for name, keys in source["by_file"].items()}


def _stored_place(place: str, info: pydantic.SerializationInfo) -> str:
    """A place as `Recipe.record` gives it. Any other dump has it as it is."""
    return info.context(place) if isinstance(info.context, StandIns) else place


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def one_or_more(item: Any) -> BeforeValidator:
    """A validator that lets a list of one `item` be written as the bare item."""
    return BeforeValidator(_listed, json_schema_input_type=item | list[item])


def _in_case(change: Callable[[str], str]) -> BeforeValidator:
    return BeforeValidator(lambda value: change(value.strip()) if isinstance(value, str) else value)


def _known_encoding(name: str) -> str:
    """Python's own name for an encoding. Refuses an unknown one."""
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"must be an encoding such as utf-8, utf-16-le or cp1252, not {name!r}.") from None
    return codecs.lookup(name).name


def _compiles(expression: str) -> str:
    """Return a regular expression if it is valid."""
    try:
        regex.compile(expression)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression ({error}). Put a \\ before each literal ( ) [ ] * + ?") from None
    return expression


def _has_one_group(expression: str) -> str:
    """Return a regular expression if it is valid and captures exactly one group."""
    groups = regex.compile(_compiles(expression)).groups
    if groups != 1:
        raise ValueError(f"must have one group in ( ), round the text, not {groups}. Write any other as (?: ).")
    return expression


def _joined(value: object) -> object:
    if not isinstance(value, list):
        return value
    longer = [item for item in value if not isinstance(item, str) or len(item) != 1]
    if longer:
        raise ValueError(f"lists {longer[0]!r}, which is not one character. List each by itself, in quotes.")
    return "".join(value)


Text = Annotated[str, Field(min_length=1)]
Place = Annotated[Text, pydantic.PlainSerializer(_stored_place)]  # a Hub id or a local path
Places = Annotated[list[Place], one_or_more(str)]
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
Languages = Annotated[list[Language], one_or_more(str)]
Texts = Annotated[list[Text], one_or_more(str)]
UnicodeForm = Annotated[Literal["NFC", "NFKC", "none"], _in_case(lambda form: form.upper().replace("NONE", "none"))]
Case = Literal["keep", "lower", "upper"]
Numbers = Literal["keep", "spell", "skip"]
Punctuation = Literal["keep", "strip"]
Whitespace = Literal["keep", "collapse"]
Patterns = Annotated[list[Annotated[Text, AfterValidator(_compiles)]], one_or_more(str)]
Characters = Annotated[str, BeforeValidator(_joined, json_schema_input_type=str | list[str])]
DataFiles = Annotated[
    Annotated[dict[str, Texts], Tag("(mapping)")] | Annotated[Texts, Tag("(list)")],
    Discriminator(lambda value: "(mapping)" if isinstance(value, dict) else "(list)"),
]


class Clash(NamedTuple):
    """A key that cannot work with the rest of its recipe."""

    key: tuple[str | int, ...]
    message: str  # follows the key's name, and gives the nearest setting that works


class Section(pydantic.BaseModel):
    """A mapping in a recipe. It refuses unknown keys."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)
    nullable: ClassVar[tuple[str, ...]] = ()  # keys where null is a value

    @pydantic.model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: object) -> object:
        """Drop the keys that are null, so that they take their defaults."""
        if not isinstance(data, dict):
            return data
        not_nullable = cls.model_fields.keys() - cls.nullable
        return {key: value for key, value in data.items() if value is not None or key not in not_nullable}


class Clean(Section):
    """What is done to each row, in this order."""

    removes_invisible: ClassVar[bool] = False  # soft hyphens, direction marks, colour codes and the like

    unicode: UnicodeForm = "none"
    replace: dict[Text, str] = {}
    """Literal strings, replaced one after another."""
    remove: Patterns = []
    """Regular expressions."""
    numbers: Numbers = "keep"
    """`skip` leaves out each row that has a digit. `spell` first writes in words the numbers that it can."""
    case: Case = "keep"
    punctuation: Punctuation = "keep"
    keep_punctuation: Characters = ""
    """Marks that `punctuation: strip` leaves alone."""
    whitespace: Whitespace = "keep"

    @property
    def goes_by_language(self) -> bool:
        return self.numbers == "spell" or self.case != "keep" or self.punctuation != "keep"


class SourceClean(Section):
    """The keys of `clean` that differ for one source."""

    unicode: UnicodeForm | None = None
    replace: dict[Text, str] | None = None
    remove: Patterns | None = None
    numbers: Numbers | None = None
    case: Case | None = None
    punctuation: Punctuation | None = None
    keep_punctuation: Characters | None = None
    whitespace: Whitespace | None = None


class Reading(Section):
    """How a file is read. What is not set is inferred from the file's name and its start."""

    format: Annotated[Format, _in_case(str.lower)] | None = None
    column: Text | None = None
    """The text column's name, or its number from 1. Join several with +."""
    delimiter: Annotated[str, matching(r'[^"\r\n]|tab|none', "one character, tab or none")] | None = None
    """What parts a table's fields: one character, `tab`, or `none` for a table of one column."""
    header: Annotated[int, Field(ge=0)] | None = None
    """The line of a table's header, from 1. With 0, it has none."""
    quoted: bool | None = None
    """Whether a table's quotes enclose fields. If not, they are text."""
    orient: Orient | None = None
    """How a JSON document lays out its records, in the words of pandas."""
    field: Text | None = None
    """The key of a JSON document that holds the records."""
    split_column: Text | None = None
    """The column that gives each row's split, or `none`."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    extract: Annotated[Text, AfterValidator(_has_one_group)] | None = None
    """A regular expression with one group, which is the text of each row."""


class _Origin(Section):
    """The keys of a source that say what it is, and which files it has."""

    path: Place | None = None
    name: Text | None = None
    """The source's label in tables, errors and the card. Default: its language, a public id, or a number."""
    language: Language | None = None
    """Picks the source's rules for case, punctuation and numbers. Default: that of a column such as locale."""
    weight: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The source's share of training, relative to the other weights, whatever its size."""
    clean: SourceClean | None = None
    """Keys that override the recipe's `clean` for this source. It needs `language`."""
    config: Text | None = None
    split: Text | None = None
    """The files, and the rows of a table with a column of splits, to read. Default: train. Also `a+b` or `all`."""
    revision: Text | None = None
    data_dir: Text | None = None
    data_files: DataFiles | None = None
    exclude: Texts | None = None
    """Globs of the files to leave out. A * matches slashes too."""


class PartialSource(Reading, _Origin):
    """Where text comes from. With no `path`, the keys that are not set come from `dataset`."""

    by_file: dict[Text, Reading] | None = None
    """For each name or glob, the keys by which those files are read. A name goes first, and then the first glob."""
    max_files: Count | None = None
    max_rows: Count | None = None
    max_bytes: Annotated[pydantic.ByteSize, Field(ge=1)] | None = None


class Source(PartialSource):
    """Where text comes from."""

    path: Place
    """A local file, folder or glob, relative to the recipe; failing that, a Hub dataset id."""

    @property
    def label(self) -> str:
        """What tables and errors call it. Sources with one label are reported together.

        A build gives a `name` to a source whose path must not be shown.
        """
        return self.name or self.language or self.place

    @property
    def place(self) -> str:
        return f"{self.path} ({self.config})" if self.config else self.path


def _as_sources(value: object) -> object:
    """A list of sources, in which bare text stands for a source with that path."""
    return [{"path": item} if isinstance(item, str) else item for item in _listed(value)]


def _sources(model: Any) -> BeforeValidator:
    """A validator that takes a path, one `model`, or a list of either."""
    return BeforeValidator(_as_sources, json_schema_input_type=str | model | list[str | model])


def _share(text: str) -> str:
    """Return a held-out share such as 2% if it is in range."""
    if not text.endswith("%") or not 0.0001 <= float(text[:-1]) < 100:
        raise ValueError(f"must be a share above 0% and below 100%, such as 2%, or a source; not {text!r}.")
    return text


def _heldout_form(value: object) -> str:
    """Whether `heldout` is meant as a share or as sources. A near miss such as 0.02 counts as a share."""
    is_share = isinstance(value, str) and re.fullmatch(r"-?(\d*\.\d+|\d+ ?%|\d*\.\d+ ?%)", value)
    return "(share)" if is_share else "(list)"


Sources = Annotated[list[Source], Field(min_length=1), _sources(Source)]
Heldout = Annotated[
    Annotated[str, AfterValidator(_share), Tag("(share)")]
    | Annotated[list[PartialSource], Field(min_length=1), _sources(PartialSource), Tag("(list)")],
    Discriminator(_heldout_form),
]


class Checks(Section):
    """A failed check stops the build."""

    max_unknown_percent: Percent | None = None
    min_bytes_per_token: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None


class Publish(Section):
    """How the repo is written to."""

    private: bool | None = None
    """Unset: a new repo is private and an existing one stays as it is. Set: also refuse a repo that differs."""
    branch: GitName = "main"
    tag: GitName | None = None
    on_id_change: Literal["refuse", "pull-request", "allow"] = "refuse"


class Card(Section):
    """What the model card says beyond the measurements."""

    license: Annotated[str, _in_case(str.lower), matching(r"[a-z0-9.+-]+", "a Hub id such as apache-2.0")] | None = None
    license_name: Annotated[str, matching(r"[a-z0-9.-]+", "lower-case letters, digits, dots and dashes")] | None = None
    """With `license: other`."""
    language: Languages = []
    tags: Texts = []
    description: str | None = None
    example: Text | None = None
    """The text that the snippets encode. Default: a row of the measured text, if that is a public dataset."""
    baselines: Places = []
    """Tokenizers to measure beside this one."""


class Destination(Section):
    """The keys that publishing needs."""

    repo: Annotated[str, matching(REPO_ID, "a Hub repo id such as me/my-tokenizer")]
    """With no owner: that of HF_OIDC_RESOURCE if it is set, else the token's user."""
    publish: Publish = Publish()

    @property
    def name(self) -> str:
        """The repo's name without its owner."""
        return self.repo.rpartition("/")[2]


class Recipe(Destination):
    """A validated recipe: what to build, from which text, and where to publish it. It cannot be changed.

    `hubtok.load_recipe` makes one from a file, and raises `InputError` with the line and the fix of every fault. The
    result is of the kind's own subclass, which has that kind's options and defaults.

    Attributes:
        kind: What to build.
        dataset: The sources to train on, always as a list; None if there are none.
        heldout: The text to measure on: a share such as "2%", a list of sources, or None.
        repo: The Hub repo to publish to.
        secrets: Whether strings shaped like keys, addresses and phone numbers are left out; None for a guess.
        private_words: The path of a file of strings from which no token is learned.
        clean: What is done to each row.
        options: The kind's own settings.
        checks: Bounds on the measurements, which stop a build that breaks them.
        publish: The branch, tag and visibility, and what to do if ids change.
        card: The model card's licence, languages, tags and description.

    Example:
        recipe = hubtok.load_recipe("recipe.yaml", ["options.vocab_size=8000"])
        recipe.options.vocab_size  # 8000
        recipe.dataset[0].path  # "./corpus.txt"
    """

    plain_text: ClassVar[Format] = "text"  # how a plain text file is read
    finds_language: ClassVar[bool] = False  # a column gives a source's language, even where no rule goes by that

    version: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)] = 1
    kind: str
    dataset: Sources | None = None
    heldout: Heldout | None = None
    """Text to measure on: a share of each source such as 2%, or a source."""
    secrets: Annotated[Literal["remove", "keep"], _in_case(str.lower)] | None = None
    """Strings shaped like keys, addresses and phone numbers. Unset: left out, if they are under 5% of the text."""
    private_words: Place | None = None
    """A file of strings, one a line, from which no token is learned. Nothing of it is published."""
    clean: Clean = Clean()
    options: Section = Section()
    checks: Checks = Checks()
    card: Card = Card()
    _file: Path = PrivateAttr(Path("recipe.yaml"))
    _folder: Path = PrivateAttr(Path())

    def model_post_init(self, context: Any) -> None:
        """Note the file that the recipe came from, which the loader passes as the context."""
        if context:
            self._file = context["file"]
        self._folder = self._file.absolute().parent

    @classmethod
    def needs_dataset(cls, data: dict[str, object]) -> bool:
        """Whether a recipe with these keys needs `dataset`. A kind overrides this if that depends on other keys."""
        return cls.model_fields["dataset"].is_required()

    @property
    def skips_secrets(self) -> bool:
        """Whether secrets are left out by default, as they must be if a token could be learned from one."""
        return True

    @pydantic.field_validator("heldout")
    @classmethod
    def _has_a_path(cls, heldout: object, info: pydantic.ValidationInfo) -> object:
        """Refuse a `heldout` that takes its rows from a dataset when there is none."""
        inherits = not isinstance(heldout, list) or any(source.path is None for source in heldout)
        has_no_dataset = "dataset" in info.data and not info.data["dataset"]  # an invalid one is not in `info.data`
        if inherits and has_no_dataset:
            raise ValueError("needs a dataset to take its rows from. Add `dataset`, or give heldout a `path`.")
        return heldout

    def clashes(self) -> Iterator[Clash]:
        """The keys that are valid alone but cannot work together. A kind adds its own."""
        yield from ()

    @property
    def file(self) -> Path:
        return self._file

    @property
    def folder(self) -> Path:
        """What local paths are relative to."""
        return self._folder

    def read_file(self, path: str, what: str, key: str) -> bytes:
        """The content of the local file that `key` names. Errors call it `what`."""
        try:
            return (self.folder / os.path.expanduser(path)).read_bytes()
        except OSError as error:
            raise InputError(
                f"Cannot read {what} {path}: {error.strerror}. `{key}` is relative to the recipe."
            ) from None

    @property
    def heldout_percent(self) -> float:
        """The held-out share of the rows, or 0 if `heldout` is not a share."""
        return float(self.heldout[:-1]) if isinstance(self.heldout, str) else 0.0

    @property
    def heldout_sources(self) -> list[Source]:
        """The held-out sources in full. One with no `path` is made from each source of `dataset`."""
        if not isinstance(self.heldout, list):
            return []
        sources = []
        for given in self.heldout:
            own = {key: value for key, value in given if value is not None}
            if given.path:
                sources.append(Source(**(self._language_keys(given.language) | own)))
                continue
            for parent in self.dataset or []:
                inherited = {key: value for key, value in parent if not key.startswith("max_") and key != "weight"}
                sources.append(Source(**(inherited | own)))
        return sources

    def _language_keys(self, language: str | None) -> dict[str, object]:
        """What held-out text takes from the training sources of its language; with none given, from the only one."""
        alike = self.dataset or []
        if language:
            tag = language_of(language).tag
            alike = [source for source in alike if source.language and language_of(source.language).tag == tag]
        if not alike or any((one.language, one.clean) != (alike[0].language, alike[0].clean) for one in alike):
            return {}
        return {"language": alike[0].language, "clean": alike[0].clean}

    @property
    def languages(self) -> list[str]:
        """The card's languages: `card.language` if it is set, else the sources' own."""
        own = list(dict.fromkeys(source.language for source in self.dataset or [] if source.language))
        if "language" in self.card.model_fields_set or not own:
            return self.card.language
        has_other_text = any(not source.language for source in self.dataset or [])
        return list(dict.fromkeys([*self.card.language, *own])) if has_other_text else own

    def clean_section(self, source: PartialSource | None) -> Clean:
        """`clean`, with a source's own keys in place of the recipe's."""
        if source is None or source.clean is None:
            return self.clean
        return self.clean.model_copy(update=source.clean.model_dump(exclude_none=True))

    def record(self, public: Collection[str] = ()) -> JsonObject:
        """The recipe as it is stored: no defaults, and stand-ins for all places but the `public` ones."""
        stand_in = StandIns(public)
        data = self.model_dump(mode="json", exclude_defaults=True, context=stand_in)
        all_public = all(source.path in public for source in self.dataset or [])
        for source in [*data.get("dataset", []), *(data["heldout"] if isinstance(self.heldout, list) else [])]:
            if not (source["path"] in public if "path" in source else all_public):
                hide_naming_keys(source, stand_in)
        return {key: data[key] for key in KEY_ORDER if data.get(key)}


def essence(record: JsonObject) -> JsonObject:
    """The part of a stored recipe that decides the files: all but `publish` and the repo's owner."""
    return {key: value for key, value in record.items() if key != "publish"} | {
        "repo": record["repo"].rpartition("/")[2]
    }


def local_path(place: str, folder: Path) -> Path | None:
    """The path that `place` names, if it exists or can only be a path; None if it may be a Hub id."""
    path = folder / os.path.expanduser(place)
    may_be_hub_id = "/" in place and REPO_ID.fullmatch(place) is not None
    if may_be_hub_id and not os.path.lexists(path):
        return None
    return path
