"""The files of a CTC tokenizer, whoever made it: its vocabularies, its word delimiter and its feature extractor."""

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import EXTRACTOR_CONFIG, PROCESSOR_CONFIG, TOKENIZER_CONFIG, TOKENIZER_JSON, Store
from hubtok.errors import UnreadableError
from hubtok.records import JsonObject

TOKEN_FLAGS = {"lstrip": False, "normalized": False, "rstrip": False, "single_word": False}

EXTRACTOR_TYPE = "feature_extractor_type"
WAV2VEC2_EXTRACTOR = "Wav2Vec2FeatureExtractor"
_NOT_CARRIED = ("processor_class", "name_or_path", "_name_or_path")  # the last two may hold a local path
EXTRACTOR_DEFAULTS = {
    EXTRACTOR_TYPE: WAV2VEC2_EXTRACTOR,
    "feature_size": 1,
    "sampling_rate": 16000,
    "padding_value": 0.0,
    "padding_side": "right",
    "do_normalize": True,
    "return_attention_mask": False,  # the class's default; a fresh vocabulary turns it on
}

VOCAB_JSON = "vocab.json"
CHARACTER_CLASS = "Wav2Vec2CTCTokenizer"
PHONEME_CLASS = "Wav2Vec2PhonemeCTCTokenizer"


def delimiter_setting(delimiter: str) -> object:
    """The delimiter in a form that every version heeds. transformers 5.27 ignores a plain string, and uses `|`."""
    if delimiter == "|":
        return delimiter
    return {"__type": "AddedToken", "content": delimiter, **TOKEN_FLAGS, "special": False}


def with_explicit_delimiter(store: Store) -> Store:
    """Someone else's tokenizer, with its delimiter written so that it is heeded."""
    config = store.json(TOKENIZER_CONFIG)
    delimiter = config.get("word_delimiter_token")
    if not isinstance(delimiter, str) or delimiter == "|":
        return store
    fixed = json_bytes(config | {"word_delimiter_token": delimiter_setting(delimiter)})
    return store.edited({TOKENIZER_CONFIG: fixed})


def extractor_settings(store: Store) -> JsonObject | None:
    """A store's feature extractor, with the defaults filled in. Newer repos nest it in the processor's file."""
    given = store.json(PROCESSOR_CONFIG).get("feature_extractor") or store.json(EXTRACTOR_CONFIG)
    if not isinstance(given, dict):
        raise UnreadableError(f"The feature_extractor in the {PROCESSOR_CONFIG} of {store.name} is not a JSON object.")
    if not given:
        return None
    settings = {key: value for key, value in given.items() if key not in _NOT_CARRIED}
    usual = settings.get(EXTRACTOR_TYPE, WAV2VEC2_EXTRACTOR) == WAV2VEC2_EXTRACTOR
    return EXTRACTOR_DEFAULTS | settings if usual else settings


def language_vocabularies(store: Store) -> dict[str, dict[str, int]]:
    """Each language's vocabulary in a nested vocab.json, as MMS has it. Empty for a plain one."""
    nested = {key: value for key, value in store.json(VOCAB_JSON).items() if isinstance(value, dict)}
    for language, vocab in nested.items():
        if not all(isinstance(number, int) for number in vocab.values()):
            raise UnreadableError(f"In the vocab.json of {store.name}, {language} does not map tokens to ids.")
    return nested


def holds_ctc(store: Store) -> bool:
    """A vocab.json is a CTC vocabulary if the config says so, or if no subword tokenizer's file goes with it."""
    if VOCAB_JSON not in store.names:
        return False
    class_name = str(store.json(TOKENIZER_CONFIG).get("tokenizer_class"))
    return "Wav2Vec2" in class_name or store.names.isdisjoint({"merges.txt", TOKENIZER_JSON})
