"""A CTC tokenizer's ids and settings, and the files that hold them."""

from collections.abc import Iterable
from typing import NamedTuple

from hubtok.artifact.delimiter import TOKEN_FLAGS, delimiter_setting
from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import EXTRACTOR_CONFIG, TOKENIZER_CONFIG, Store
from hubtok.errors import UnreadableError
from hubtok.kinds.ctc.extractor import family_of
from hubtok.kinds.ctc.recipe import ROLES
from hubtok.records import JsonObject

VOCAB_JSON = "vocab.json"
CHARACTER_CLASS = "Wav2Vec2CTCTokenizer"
PHONEME_CLASS = "Wav2Vec2PhonemeCTCTokenizer"
EVERY_LANGUAGE = ""  # stands for the language of a vocabulary that is not one language's


def language_vocabularies(store: Store) -> dict[str, dict[str, int]]:
    """Each language's vocabulary in a nested vocab.json, as MMS has it. Empty for a plain one."""
    nested = {key: value for key, value in store.json(VOCAB_JSON).items() if isinstance(value, dict)}
    for language, vocab in nested.items():
        if not all(isinstance(number, int) for number in vocab.values()):
            raise UnreadableError(f"In the vocab.json of {store.name}, {language} does not map tokens to ids.")
    return nested


class Layout(NamedTuple):
    """One vocabulary."""

    tokens: list[str]  # by id
    roles: dict[str, str]  # the tokens that are pad, bos, eos and unk
    delimiter: str  # stands for the space; empty for spaced units

    @property
    def spaced(self) -> bool:
        """Whether a token is what lies between spaces."""
        return not self.delimiter

    @property
    def vocab(self) -> dict[str, int]:
        """Each token's id."""
        return {token: number for number, token in enumerate(self.tokens)}

    @property
    def known(self) -> set[str]:
        """The characters, tags or spaced units of a text that have an id."""
        return (set(self.tokens) - {self.delimiter}) | {" "}

    def extended(self, tokens: Iterable[str]) -> "Layout":
        """This layout with the new ones among `tokens` appended, in code point order."""
        return self._replace(tokens=self.tokens + sorted(set(tokens) - set(self.tokens)))


class Processor(NamedTuple):
    """A CTC tokenizer, with one vocabulary or one for each language, and its feature extractor."""

    layouts: dict[str, Layout]  # by the recipe's languages, or one for EVERY_LANGUAGE
    extractor: JsonObject  # the feature extractor's settings
    default_language: str
    base_vocabularies: dict[str, dict[str, int]]  # by language, where the base has ids for it

    @property
    def first(self) -> Layout:
        """The vocabulary of the first source. Every other has the same roles and the same delimiter."""
        return next(iter(self.layouts.values()))

    @property
    def per_language(self) -> bool:
        """Whether vocab.json is nested."""
        return EVERY_LANGUAGE not in self.layouts

    @property
    def vocabularies(self) -> dict[str, dict[str, int]]:
        """Each language's ids, with those that only the base has."""
        return self.base_vocabularies | {language: layout.vocab for language, layout in self.layouts.items()}

    @property
    def tokenizer_class(self) -> str:
        """The name of the tokenizer's class in transformers."""
        return PHONEME_CLASS if self.first.spaced else CHARACTER_CLASS

    @property
    def processor_class(self) -> str:
        """The name of the processor's class in transformers."""
        return f"{family_of(self.extractor).prefix}Processor"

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
            str(number): {"content": token, **TOKEN_FLAGS, "special": True}
            for number, token in enumerate(layout.tokens)
            if token in steady
        }
        config: JsonObject = {
            "tokenizer_class": self.tokenizer_class,
            "processor_class": self.processor_class,
            **{f"{role}_token": layout.roles.get(role) for role in ROLES},
            "word_delimiter_token": None if layout.spaced else delimiter_setting(layout.delimiter),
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
            VOCAB_JSON: json_bytes(self.vocabularies if self.per_language else self.first.vocab),
            TOKENIZER_CONFIG: json_bytes(self._tokenizer_config()),
            EXTRACTOR_CONFIG: json_bytes(self.extractor | {"processor_class": self.processor_class}),
        }
