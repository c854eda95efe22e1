"""The recipe of `ctc-char`."""

from collections.abc import Collection, Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator

from hubtok.kinds.speech.recipe import SpeechOptions, SpeechRecipe
from hubtok.languages import language_of
from hubtok.recipe.schema import KEY_ORDER, Clash, Place, matching
from hubtok.records import JsonObject

ROLES = {"pad": "<pad>", "bos": "<s>", "eos": "</s>", "unk": "<unk>"}


class CtcOptions(SpeechOptions):
    nullable: ClassVar[tuple[str, ...]] = ("word_delimiter",)

    word_delimiter: Annotated[
        str,
        matching(r"(?s).", 'one character, in quotes, such as "|"'),
        BeforeValidator(lambda value: " " if value is None else value, json_schema_input_type=str | None),
    ] = "|"
    """Stands for the space. " " makes the space its own token."""
    base: Place | None = None
    """A CTC tokenizer (Hub id or folder) whose ids are all kept."""
    sampling_rate: Annotated[int, Field(ge=1)] = 16000
    feature_extractor: Place | None = None
    """A model (Hub id or folder) whose feature extractor is used, such as facebook/w2v-bert-2.0."""
    per_language: bool = False
    """Give each source's language a vocabulary of its own, as MMS does."""
    units: Literal["characters", "spaced"] = "characters"
    """With spaced, what lies between spaces is a token, as in HH AH0 L OW1. Unset, text that looks so is refused."""

    @model_validator(mode="before")
    @classmethod
    def _join_listed_units(cls, data: object) -> object:
        """Turn a list of spaced units in `keep` or `drop` into one string, with spaces between them."""
        if not isinstance(data, dict) or data.get("units") != "spaced":
            return data
        joined = dict(data)
        for key in ("keep", "drop"):
            listed = data.get(key)
            if isinstance(listed, list) and all(isinstance(unit, str) for unit in listed):
                joined[key] = " ".join(listed)
        return joined

    @property
    def spaced(self) -> bool:
        return self.units == "spaced"

    @property
    def unit_name(self) -> str:
        """What messages call a token of the text."""
        return "unit" if self.spaced else "character"


class CtcRecipe(SpeechRecipe):
    kind: Literal["ctc-char"]
    options: CtcOptions = CtcOptions()

    def record(self, public: Collection[str] = ()) -> JsonObject:
        """The recipe as it is stored, with the two defaults that mean something else when they are written out."""
        record = super().record(public)
        if self.options.base and "case" in self.clean.model_fields_set:
            record["clean"] = record.get("clean", {}) | {"case": self.clean.case}
        if "units" in self.options.model_fields_set:
            record["options"] = record.get("options", {}) | {"units": self.options.units}
        return {key: record[key] for key in KEY_ORDER if key in record}

    @property
    def skips_secrets(self) -> bool:
        """No single character is a secret, and spaced units are checked instead."""
        return False

    def clashes(self) -> Iterator[Clash]:
        """The options that cannot work together, or with the sources."""
        yield from super().clashes()
        options = self.options
        if not options.base:  # a base brings its own special tokens and delimiter
            for problem in tag_problems(options.tags, ROLES, "" if options.spaced else options.word_delimiter):
                yield Clash(("options", "tags"), problem)
        if options.spaced:
            yield from self._spaced_clashes()
        if options.per_language:
            yield from self._training_language_clashes()
            yield from self._heldout_language_clashes()

    def _spaced_clashes(self) -> Iterator[Clash]:
        if self.options.per_language:
            yield Clash(
                ("options", "per_language"),
                "cannot go with `units: spaced`, whose tokenizer class has one vocabulary. Remove it, and the "
                "languages share their units.",
            )
        if "word_delimiter" in self.options.model_fields_set:
            yield Clash(
                ("options", "word_delimiter"),
                "has no use with `units: spaced`, where a mark between words is a unit like any other. Remove it.",
            )
        if any(self.clean_section(source).whitespace != "collapse" for source in self.dataset + self.heldout_sources):
            yield Clash(
                ("options", "units"),
                "is spaced, and only a plain space parts two units. Set `clean.whitespace: collapse`.",
            )

    def _training_language_clashes(self) -> Iterator[Clash]:
        spellings: dict[str, str] = {}
        for number, source in enumerate(self.dataset):
            if not source.language:
                yield Clash(("dataset", number), "needs a `language`, since options.per_language is set. Add one.")
                continue
            first = spellings.setdefault(language_of(source.language).tag, source.language)
            if first != source.language:
                yield Clash(
                    ("dataset", number, "language"),
                    f"is another code for {first}, and a vocabulary has one name. Write {first} here too.",
                )

    def _heldout_language_clashes(self) -> Iterator[Clash]:
        trained = {language_of(source.language).tag for source in self.dataset if source.language}
        for source in self.heldout_sources:
            if not source.language or language_of(source.language).tag not in trained:
                yield Clash(
                    ("heldout",),
                    f"has no vocabulary to measure {source.label} with. Give it the `language` of a training source.",
                )
        label_languages: dict[str, str] = {}
        for source in self.dataset + self.heldout_sources:
            if source.language:
                tag = language_of(source.language).tag
                if label_languages.setdefault(source.label, tag) != tag:
                    yield Clash(
                        ("options", "per_language"),
                        f"measures each language by itself, and several have the name {source.label}. "
                        "Give each its own `name`.",
                    )
                    return


def tag_problems(tags: list[str], roles: dict[str, str], delimiter: str) -> Iterator[str]:
    """Why the tags cannot go with these special tokens and this delimiter. Each reason follows the key's name."""
    if tags and delimiter == " ":
        yield 'needs a word delimiter such as "|", since transformers swallows the spaces beside a tag.'
    for tag in tags:
        if delimiter and delimiter in tag:
            yield f"has {tag}, which holds the word delimiter {delimiter}. Spell it otherwise, with clean.replace."
        if tag in roles.values() and tag != roles.get("unk"):
            yield f"has {tag}, a special token that cannot be a label. Spell it otherwise, with clean.replace."
