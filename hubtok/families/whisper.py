"""Whisper, which finds its languages, tasks and timestamps by their places after the text's tokens."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hubtok.families.family import Family
from hubtok.records import JsonObject

_MEANT = {
    "decoder_start_token_id": "<|startoftranscript|>",
    "no_timestamps_token_id": "<|notimestamps|>",
    "prev_sot_token_id": "<|startofprev|>",
}
_OWN_CODES = {"jv": "jw", "nb": "no", "fil": "tl"}
_BY_NAME = ("lang_to_id", "task_to_id")
_ENGLISH_ONLY_SIZE = 51_864


class Whisper(Family):
    model_types = ("whisper",)
    marker = "<|notimestamps|>"
    tokenizer_class = "WhisperTokenizer"
    processor_class = "WhisperProcessor"
    processor_files = ("normalizer.json", "preprocessor_config.json")
    first_special = "<|endoftext|>"
    loaders_tokens = ("",)  # by which faster-whisper knows a multilingual model
    card = "whisper.md.j2"
    runs_in = "It runs in transformers and faster-whisper. whisper.cpp cannot run it, since the special ids move."
    id_keys = (*Family.id_keys, "_to_id")

    def meant_tokens(self, config: JsonObject) -> Iterator[tuple[tuple[str, ...], str, int]]:
        yield from (((key,), token, config[key]) for key, token in _MEANT.items() if config.get(key) is not None)
        for key in _BY_NAME:
            named = config[key] if isinstance(config.get(key), dict) else {}
            yield from (((key, name), f"<|{name.strip('<|>')}|>", number) for name, number in named.items())

    def lacking_keys(self, generation: JsonObject) -> list[str]:
        is_multilingual = generation.get("is_multilingual", self.config.get("vocab_size") != _ENGLISH_ONLY_SIZE)
        return [key for key in _BY_NAME if is_multilingual and not generation.get(key)]

    def languages(self, ids: Mapping[str, int]) -> range | None:
        is_english_only = self.config.get("vocab_size") == _ENGLISH_ONLY_SIZE
        return None if is_english_only else range(ids["<|startoftranscript|>"] + 1, ids["<|translate|>"])

    def language_token(self, codes: Sequence[str], ids: Mapping[str, int]) -> str:
        return super().language_token([*codes, *(_OWN_CODES[code] for code in codes if code in _OWN_CODES)], ids)

    def completed(self, settings: Mapping[str, Any], ids: Mapping[str, int]) -> JsonObject:
        """`generate` takes a bare code that transformers does not know only if that is a key too."""
        known, own = settings.get("lang_to_id"), self.languages(ids) or ()
        new = {token: number for token, number in ids.items() if known and number in own and token not in known}
        return {"lang_to_id": {**known, **new} | {token[2:-2]: new[token] for token in new}} if known and new else {}
