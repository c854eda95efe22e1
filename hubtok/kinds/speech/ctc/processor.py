"""A CTC tokenizer's ids, its feature extractor, the files that hold them, and the units that it spells text in."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

import regex

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import EXTRACTOR_CONFIG, TOKENIZER_CONFIG, Store
from hubtok.corpus.cleaning.steps import tag_pattern
from hubtok.corpus.stats import CorpusStats
from hubtok.engine.arrays import Ragged
from hubtok.engine.counting import PieceCounter
from hubtok.errors import InputError
from hubtok.kinds.speech.characters import CharCounts, Unknowns, unknowns_in
from hubtok.kinds.speech.ctc.recipe import ROLES, CtcOptions, CtcRecipe
from hubtok.languages import language_of
from hubtok.records import JsonObject, Measurements
from hubtok.stages.kind import Trained
from hubtok.stages.measure import Shown
from hubtok.stages.text import TextPinned
from hubtok.tokenizer import ctc

EVERY_LANGUAGE = ""  # stands for the language of a vocabulary that is not one language's

_STAND_IN = "\U0010fffe"  # a noncharacter, which takes a tag's place while characters are counted
_MISSING_STAND_IN = "\U0010ffff"  # likewise, for a tag that has no id

OWN_REPO = "this repo"  # stands in the inputs for a base that is the recipe's own repo


class Encoders(NamedTuple):
    """The models that take one kind of audio features."""

    name: str
    prefix: str  # of its processor, config and model classes
    checkpoint: str  # a pretrained model to start from


_ENCODERS = {
    ctc.WAV2VEC2_EXTRACTOR: Encoders("wav2vec 2.0", "Wav2Vec2", "facebook/wav2vec2-xls-r-300m"),
    "SeamlessM4TFeatureExtractor": Encoders("w2v-BERT", "Wav2Vec2Bert", "facebook/w2v-bert-2.0"),
}


def encoders_for(settings: JsonObject) -> Encoders:
    return _ENCODERS.get(str(settings.get(ctc.EXTRACTOR_TYPE)), _ENCODERS[ctc.WAV2VEC2_EXTRACTOR])


def fresh_extractor(options: CtcOptions) -> JsonObject:
    """wav2vec 2.0's feature extractor, at the recipe's sampling rate."""
    return ctc.EXTRACTOR_DEFAULTS | {"sampling_rate": options.sampling_rate, "return_attention_mask": True}


def check_sampling_rate(options: CtcOptions, settings: JsonObject, owner: str) -> None:
    """Refuse a `sampling_rate` that is not that of `owner`'s feature extractor."""
    rate = settings.get("sampling_rate")
    if "sampling_rate" in options.model_fields_set and options.sampling_rate != rate:
        raise InputError(
            f"options.sampling_rate is {options.sampling_rate!r}, but {owner} has {rate!r}. Remove the option."
        )


def named_extractor(store: Store, options: CtcOptions) -> JsonObject:
    """The settings of `options.feature_extractor`. One that no CTC processor takes is refused."""
    advice = "Set `options.feature_extractor` to a model such as facebook/w2v-bert-2.0, or remove it."
    settings = ctc.extractor_settings(store)
    if settings is None or "image_processor_type" in settings:
        raise InputError(f"{store.name} has no {EXTRACTOR_CONFIG} for audio. {advice}")
    if str(settings[ctc.EXTRACTOR_TYPE]) not in _ENCODERS:
        raise InputError(
            f"{store.name} has a {settings[ctc.EXTRACTOR_TYPE]}, and a CTC processor takes a "
            f"{' or a '.join(_ENCODERS)}. {advice}"
        )
    if "auto_map" in settings:
        raise InputError(f"The feature extractor of {store.name} needs that repo's own code. {advice}")
    settings.setdefault("sampling_rate", ctc.EXTRACTOR_DEFAULTS["sampling_rate"])
    check_sampling_rate(options, settings, store.name)
    return settings


class CtcLayout(NamedTuple):
    tokens: list[str]  # by id
    roles: dict[str, str]  # the tokens that are pad, bos, eos and unk
    delimiter: str  # stands for the space; empty for spaced units

    @property
    def spaced(self) -> bool:
        """Whether a token is what lies between spaces."""
        return not self.delimiter

    @property
    def vocab(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens)}

    @property
    def known(self) -> set[str]:
        """The characters, tags or spaced units of a text that have an id."""
        return (set(self.tokens) - {self.delimiter}) | {" "}

    def extended(self, tokens: Iterable[str]) -> "CtcLayout":
        """This layout with the new ones among `tokens` appended, in code point order."""
        return self._replace(tokens=self.tokens + sorted(set(tokens) - set(self.tokens)))


class Processor(NamedTuple):
    """A CTC tokenizer, with one vocabulary or one for each language, and its feature extractor."""

    layouts: dict[str, CtcLayout]  # by the recipe's languages, or one for EVERY_LANGUAGE
    extractor: JsonObject  # the feature extractor's settings
    default_language: str
    base_vocabularies: dict[str, dict[str, int]]  # by language, where the base has ids for it

    @property
    def first(self) -> CtcLayout:
        """The vocabulary of the first source. Every other has the same roles and the same delimiter."""
        return next(iter(self.layouts.values()))

    @property
    def per_language(self) -> bool:
        return EVERY_LANGUAGE not in self.layouts

    @property
    def vocabularies(self) -> dict[str, dict[str, int]]:
        """Each language's ids, with those that only the base has."""
        return self.base_vocabularies | {language: layout.vocab for language, layout in self.layouts.items()}

    @property
    def tokenizer_class(self) -> str:
        return ctc.PHONEME_CLASS if self.first.spaced else ctc.CHARACTER_CLASS

    @property
    def processor_class(self) -> str:
        return f"{encoders_for(self.extractor).prefix}Processor"

    def unsteady_tokens(self) -> list[str]:
        """The special tokens and the tags whose ids differ from one language to another."""
        vocabularies = self.vocabularies.values()
        named = {token for layout in self.layouts.values() for token in layout.tokens if len(token) > 1}
        named.update(self.first.roles.values())
        return sorted(token for token in named if len({vocab.get(token) for vocab in vocabularies}) > 1)

    def _tokenizer_config(self) -> JsonObject:
        layout = self.first
        # The config is for every language, so it can give only the ids that they share.
        steady = set(layout.roles.values()).difference(self.unsteady_tokens())
        special = {
            str(number): {"content": token, **ctc.TOKEN_FLAGS, "special": True}
            for number, token in enumerate(layout.tokens)
            if token in steady
        }
        config: JsonObject = {
            "tokenizer_class": self.tokenizer_class,
            "processor_class": self.processor_class,
            **{f"{role}_token": layout.roles.get(role) for role in ROLES},
            "word_delimiter_token": None if layout.spaced else ctc.delimiter_setting(layout.delimiter),
            "added_tokens_decoder": special,
            "do_lower_case": False,  # true would upper-case the input
            "clean_up_tokenization_spaces": False,
        }
        if layout.spaced:
            config["do_phonemize"] = False  # true would take the units for words, and pass them to espeak
        if self.per_language:
            config["target_lang"] = self.default_language
        return config

    def files(self) -> dict[str, bytes]:
        """The files, written by hand: `save_pretrained` of transformers 5 writes files that version 4 refuses."""
        return {
            ctc.VOCAB_JSON: json_bytes(self.vocabularies if self.per_language else self.first.vocab),
            TOKENIZER_CONFIG: json_bytes(self._tokenizer_config()),
            EXTRACTOR_CONFIG: json_bytes(self.extractor | {"processor_class": self.processor_class}),
        }


@dataclass(frozen=True)
class CountUnits:
    """Counts what lies between spaces."""

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        counter.add(Ragged.of(b" ".join(rows.strings()).split()))


def in_language(stats: CorpusStats, language: str) -> CorpusStats:
    if language == EVERY_LANGUAGE:
        return stats
    tag = language_of(language).tag
    training = [source for source in stats.sources if source.language == tag]
    heldout = [source for source in stats.heldout_sources if source.language == tag]
    return CorpusStats(training, heldout, stats.sample_name)


def split_units(row: str, options: CtcOptions) -> list[str]:
    """A row's units. Among characters, the space is one.

    >>> split_units("a [noise]", CtcOptions(tags=["[noise]"]))
    ['a', ' ', '[noise]']
    """
    if options.spaced:
        return row.split()
    if not options.tags:
        return list(row)
    return re.findall(f"(?s){tag_pattern(options.tags)}|.", row)


def unknown_units(rows: list[str], known: set[str], options: CtcOptions) -> Unknowns:
    """Count the units of the rows, and those that are not `known`. A tag is one unit."""
    if options.spaced:
        counts = Counter(unit for row in rows for unit in row.split())
        unknown = {unit: count for unit, count in sorted(counts.items()) if unit not in known}
        touched_rows = sum(not unknown.keys().isdisjoint(row.split()) for row in rows)
        return Unknowns(unknown, counts.total(), sum(unknown.values()), counts.total(), touched_rows, len(rows))
    if options.tags:
        tags = regex.compile(tag_pattern(options.tags))
        rows = [tags.sub(lambda tag: _STAND_IN if tag[0] in known else _MISSING_STAND_IN, row) for row in rows]
        return unknowns_in(rows, known | {_STAND_IN})
    return unknowns_in(rows, known)


@dataclass(frozen=True)
class CtcPinned(TextPinned):
    base: Store | None
    extractor: JsonObject | None  # the settings of `options.feature_extractor`


@dataclass(frozen=True)
class CtcCounts:
    start: Processor  # the ids before any character of the corpus is added
    stats: CorpusStats
    char_counts: CharCounts  # of all the training text
    language_counts: dict[str, CharCounts]  # of each vocabulary's, by its language


TrainedCtc = Trained[CtcRecipe, CtcPinned, CtcCounts, Processor]


class CtcBase(TypedDict):
    name: str
    size: int  # its number of ids
    model_rows: int | None  # the vocab_size of its config.json, if it has one
    languages: NotRequired[dict[str, int]]  # each language's number of ids, if it has a vocabulary for each


class CtcMeasurements(Measurements):
    total_characters: int
    dropped: dict[str, int]  # the characters of the training text that have no id, and their counts
    unknown_words_percent: float
    unknown_rows_percent: float
    unknown_characters: dict[str, int]  # likewise, of the measured text
    new_text_unknown_percent: NotRequired[float]  # an estimate, if no text is held out
    base: NotRequired[CtcBase]  # absent if the base is the recipe's own repo, any of whose releases a model may have


def shown_figures(options: CtcOptions) -> Shown:
    figures = ("vocab_size", "unknown_percent", "unknown_words_percent", "unknown_rows_percent")
    return Shown(figures, by_source=("unknown_percent", "unknown_rows_percent"), unit=options.unit_name)
