"""A CTC vocabulary's ids and settings, fresh or taken from a base, and the files that hold them."""

from typing import NamedTuple

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.delimiter import TOKEN_FLAGS, as_meant, delimiter_setting
from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import EXTRACTOR_CONFIG, PROCESSOR_CONFIG, TOKENIZER_CONFIG, Store
from hubtok.errors import InputError, UnreadableError
from hubtok.kinds.ctc.recipe import CtcOptions
from hubtok.records import JsonObject

VOCAB_JSON = "vocab.json"

_ROLES = {"pad": "<pad>", "bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_EXTRACTOR = {
    "feature_extractor_type": "Wav2Vec2FeatureExtractor",
    "feature_size": 1,
    "sampling_rate": 16000,
    "padding_value": 0.0,
    "padding_side": "right",
    "do_normalize": True,
    "return_attention_mask": False,  # the class's default; a fresh vocabulary turns it on
}


def extractor_settings(store: Store) -> JsonObject | None:
    """A store's feature extractor, with the defaults filled in. Newer repos nest it in the processor's file."""
    given = store.json(PROCESSOR_CONFIG).get("feature_extractor") or store.json(EXTRACTOR_CONFIG)
    if not isinstance(given, dict):
        raise UnreadableError(f"The feature_extractor in the {PROCESSOR_CONFIG} of {store.name} is not a JSON object.")
    if not given:
        return None
    settings = {key: value for key, value in given.items() if key != "processor_class"}
    usual = settings.get("feature_extractor_type", "Wav2Vec2FeatureExtractor") == "Wav2Vec2FeatureExtractor"
    return _EXTRACTOR | settings if usual else settings


def language_vocabularies(store: Store) -> dict[str, dict[str, int]]:
    """Each language's vocabulary in a nested vocab.json, as MMS has it. Empty for a plain one."""
    nested = {key: value for key, value in store.json(VOCAB_JSON).items() if isinstance(value, dict)}
    for language, vocab in nested.items():
        if not all(isinstance(number, int) for number in vocab.values()):
            raise UnreadableError(f"In the vocab.json of {store.name}, {language} does not map tokens to ids.")
    return nested


class Layout(NamedTuple):
    """A CTC tokenizer and its feature extractor."""

    tokens: list[str]  # by id
    roles: dict[str, str]  # the tokens that are pad, bos, eos and unk
    delimiter: str  # stands for the space
    extractor: JsonObject  # the feature extractor's settings

    @classmethod
    def fresh(cls, options: CtcOptions) -> "Layout":
        """The special tokens and the delimiter, with wav2vec 2.0's feature extractor."""
        extractor = _EXTRACTOR | {"sampling_rate": options.sampling_rate, "return_attention_mask": True}
        return cls([*_ROLES.values(), options.word_delimiter], _ROLES, options.word_delimiter, extractor)

    @classmethod
    def of_base(cls, base: Store, options: CtcOptions, consumer: Consumer) -> "Layout":
        """Every id and setting of an existing CTC tokenizer."""
        if language_vocabularies(base):
            raise InputError(
                f"{base.name} has a vocabulary for each language. Save one to a folder, and use that as the base."
            )
        loaded = consumer.load(as_meant(base)).description
        if loaded.class_name != "Wav2Vec2CTCTokenizer" or not loaded.delimiter:
            raise InputError(
                f"`options.base` must be a Wav2Vec2CTCTokenizer, and {base.name} is a {loaded.class_name}."
            )
        tokens = sorted(loaded.vocab, key=loaded.vocab.__getitem__)
        if sorted(loaded.vocab.values()) != list(range(len(tokens))):
            raise InputError(
                f"The ids of {base.name} have holes or repeats, so none can be appended safely. Mend its vocab.json."
            )
        extractor = extractor_settings(base) or cls.fresh(options).extractor
        for key, value in (("word_delimiter", loaded.delimiter), ("sampling_rate", extractor.get("sampling_rate"))):
            if key in options.model_fields_set and getattr(options, key) != value:
                raise InputError(
                    f"options.{key} is {getattr(options, key)!r}, but {base.name} has {value!r}. Remove the option."
                )
        roles = {role: loaded.roles[role] for role in _ROLES if role in loaded.roles}
        return cls(tokens, roles, loaded.delimiter, extractor).extended({loaded.delimiter})

    @property
    def processor_class(self) -> str:
        if self.extractor.get("feature_extractor_type") == "SeamlessM4TFeatureExtractor":
            return "Wav2Vec2BertProcessor"
        return "Wav2Vec2Processor"

    @property
    def vocab(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens)}

    @property
    def known(self) -> set[str]:
        """The characters of a text that have an id."""
        return (set(self.tokens) - {self.delimiter}) | {" "}

    def extended(self, characters: set[str]) -> "Layout":
        """This layout with the new ones among `characters` appended, in code point order."""
        return self._replace(tokens=self.tokens + sorted(characters - set(self.tokens)))

    def files(self) -> dict[str, bytes]:
        """The files, written by hand: `save_pretrained` of transformers 5 writes files that version 4 refuses."""
        special = {
            str(n): {"content": token, **TOKEN_FLAGS, "special": True}
            for n, token in enumerate(self.tokens)
            if token in self.roles.values()
        }
        config = {
            "tokenizer_class": "Wav2Vec2CTCTokenizer",
            "processor_class": self.processor_class,
            **{f"{role}_token": self.roles.get(role) for role in _ROLES},
            "word_delimiter_token": delimiter_setting(self.delimiter),
            "added_tokens_decoder": special,
            "do_lower_case": False,  # true would upper-case the input
            "clean_up_tokenization_spaces": False,
        }
        return {
            VOCAB_JSON: json_bytes(self.vocab),
            TOKENIZER_CONFIG: json_bytes(config),
            EXTRACTOR_CONFIG: json_bytes(self.extractor | {"processor_class": self.processor_class}),
        }
