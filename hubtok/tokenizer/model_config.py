"""What a model's configs say of its tokens."""

import re

from hubtok.artifact.store import MODEL_CONFIG, Store
from hubtok.records import JsonObject

GENERATION_CONFIG = "generation_config.json"
ADAPTER_CONFIG = "adapter_config.json"
_GENERATING = re.compile("CausalLM|LMHead|ConditionalGeneration|EncoderDecoder")


def _text_part(config: JsonObject) -> str | None:
    return next((key for key in ("text_config", "decoder") if isinstance(config.get(key), dict)), None)


def place_of(config: JsonObject, key: str) -> tuple[str, ...]:
    """Where a config has a key: at its top, or in the part that reads and writes text."""
    part = _text_part(config)
    return (part, key) if part and key in config[part] and (key == "vocab_size" or config.get(key) is None) else (key,)


def text_config(store: Store) -> JsonObject:
    """config.json, with the settings of the part that reads and writes text brought to the top."""
    config = store.json(MODEL_CONFIG)
    inner = config.get(_text_part(config) or "", {})
    stated = {key: value for key, value in config.items() if value is not None}
    return stated | {key: value for key, value in inner.items() if place_of(config, key) != (key,)}


def generates(store: Store) -> bool:
    architectures = str(store.json(MODEL_CONFIG).get("architectures") or "")
    return GENERATION_CONFIG in store.names or bool(_GENERATING.search(architectures))


def listed_ids(value: object) -> list[int]:
    """The ids in a setting that may hold one or several. Some configs write -1 for none."""
    numbers = value if isinstance(value, list) else [value]
    return [number for number in numbers if isinstance(number, int) and number >= 0]


def stop_ids(store: Store) -> tuple[str, list[int]]:
    """The file from which `generate` takes the ids that stop it, and those ids."""
    if GENERATION_CONFIG in store.names:
        return GENERATION_CONFIG, listed_ids(store.json(GENERATION_CONFIG).get("eos_token_id"))
    return MODEL_CONFIG, listed_ids(text_config(store).get("eos_token_id"))
