"""What a model's configs say of its tokens."""

import re

from hubtok.artifact.store import MODEL_CONFIG, Store
from hubtok.records import JsonObject

GENERATION_CONFIG = "generation_config.json"
ADAPTER_CONFIG = "adapter_config.json"
_GENERATING = re.compile("CausalLM|LMHead|ConditionalGeneration|EncoderDecoder")


def text_config(store: Store) -> JsonObject:
    """config.json, with the settings of the part that reads and writes text brought to the top."""
    config = store.json(MODEL_CONFIG)
    parts = [part for key in ("text_config", "decoder") if isinstance(part := config.get(key), dict)]
    inner = parts[0] if parts else {}
    stated = {key: value for key, value in config.items() if value is not None}
    return inner | stated | {key: inner[key] for key in ("vocab_size",) if key in inner}


def generates(store: Store) -> bool:
    """Whether the model is one that `generate` runs."""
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
