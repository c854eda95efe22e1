"""Runs as a process of its own and uses tokenizers as a consumer does: stock transformers, no hubtok, no network.

Each line of its input is a JSON request, [function, folder, arguments...], and gets one line in answer.
"""

import gc
import json
import os
import sys
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

Answer = dict[str, Any]

ROLES = ("pad", "bos", "eos", "unk", "sep", "cls", "mask")
_IMPOSSIBLE = {0xC0, 0xC1, *range(0xF5, 0x100)}  # bytes that no UTF-8 text holds
_BATCH_TEXTS = 10_000
_BATCH_BYTES = 1 << 20
_REFUSALS: dict[str, str] = {}  # what AutoTokenizer raised, for each folder whose class was then guessed


@lru_cache(maxsize=3)
def _load(folder: str) -> Any:
    """The folder's tokenizer, with no truncation or padding of its own."""
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    names = set(os.listdir(folder))
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (ValueError, OSError, TypeError) as error:
        _REFUSALS[folder] = f"{type(error).__name__}: {error}"
        # A vocabulary's files name no class, but by themselves they suit only one.
        if "config.json" in names:
            raise
        if "tokenizer.json" in names:
            tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        elif "vocab.json" in names:
            tokenizer_type = "gpt2" if "merges.txt" in names else "wav2vec2"
            tokenizer = AutoTokenizer.from_pretrained(folder, tokenizer_type=tokenizer_type)
        elif "vocab.txt" in names:
            with open(os.path.join(folder, "vocab.txt"), encoding="utf-8") as lines:
                is_uncased = not any(line.istitle() and line.isascii() for line in lines)
            tokenizer = AutoTokenizer.from_pretrained(folder, tokenizer_type="bert", do_lower_case=is_uncased)
        else:
            raise
    if backend := _backend(tokenizer):
        backend.no_truncation()
        backend.no_padding()
    return tokenizer


def _backend(tokenizer: Any) -> Any:
    return getattr(tokenizer, "backend_tokenizer", None)


def _is_ctc(tokenizer: Any) -> bool:
    """Whether it has a word delimiter, and joins repeated tokens when it decodes."""
    return hasattr(type(tokenizer), "word_delimiter_token")


def describe(folder: str) -> Answer:
    """The fields of `consumer.Description`."""
    tokenizer = _load(folder)
    backend = _backend(tokenizer)
    is_ctc = _is_ctc(tokenizer)
    roles = {role: getattr(tokenizer, f"{role}_token") for role in ROLES}
    vocab = tokenizer.get_vocab()
    if not all(isinstance(number, int) for number in vocab.values()):
        raise ValueError("its vocabulary does not map each token to one id")
    added = tokenizer.added_tokens_decoder
    vocab = {token.content: number for number, token in added.items()} | vocab  # a CTC class leaves some out
    return {
        "class_name": type(tokenizer).__name__,
        "size": len(tokenizer),
        "base_size": tokenizer.vocab_size,
        "vocab": vocab,
        "roles": {role: str(token) for role, token in roles.items() if token},
        "specials": sorted({str(token) for token in added.values() if token.special}),
        "added": {one.content: [one.single_word, one.lstrip, one.rstrip, one.normalized] for one in added.values()},
        "backend": backend.to_str() if backend else None,
        "delimiter": tokenizer.word_delimiter_token if is_ctc else None,
        "changes_case": is_ctc and bool(getattr(tokenizer, "do_lower_case", False)),
        "refusal": _REFUSALS.get(folder, "").replace(folder, "the folder") or None,
    }


def backend_in_file(folder: str) -> str | None:
    """The folder's tokenizer.json with its defaults filled in, and in the one spelling that `tokenizers` writes."""
    from tokenizers import Tokenizer

    path = os.path.join(folder, "tokenizer.json")
    return str(Tokenizer.from_file(path).to_str()) if os.path.exists(path) else None


def attributes(folder: str, names: list[str]) -> Answer:
    """The tokenizer's attributes of these names, where it has them and they are plain values or tokens."""
    tokenizer = _load(folder)
    values = {name: getattr(tokenizer, name, None) for name in names}
    plain = {name: getattr(value, "content", value) for name, value in values.items()}
    return {name: value for name, value in plain.items() if isinstance(value, str | int | float | list)}


def own_methods(folder: str) -> list[str]:
    """The names that the tokenizer's class defines for its model, beyond those of transformers' general classes."""
    classes = [kind for kind in type(_load(folder)).__mro__ if kind.__module__.startswith("transformers.models.")]
    return sorted({name for kind in classes for name in vars(kind)})


def encode_pairs(folder: str, pairs: list[list[str]]) -> Answer:
    """The ids and the token type ids of each pair of texts."""
    firsts, seconds = zip(*pairs, strict=True)
    encoded = _load(folder)(list(firsts), list(seconds), return_token_type_ids=True, verbose=False)
    return {key: encoded[key] for key in ("input_ids", "token_type_ids")}


def chat_template(folder: str) -> str | None:
    template = _load(folder).chat_template
    return template.get("default") if isinstance(template, dict) else template or None


def chat(folder: str, messages: list[Answer], tools: list[Answer] | None) -> Answer:
    """The fields of `consumer.Chat`. The template's clock is stopped, so that no result depends on the day."""
    from transformers.utils import chat_template_utils

    vars(chat_template_utils)["datetime"] = SimpleNamespace(now=lambda: datetime(2025, 1, 1))
    tokenizer = _load(folder)
    is_unanswered = messages[-1]["role"] != "assistant"
    try:
        text = tokenizer.apply_chat_template(messages, tools, tokenize=False, add_generation_prompt=is_unanswered)
    except Exception as error:  # a template can raise anything
        return {"text": "", "failure": f"{type(error).__name__}: {error}"}
    return {"text": text, "failure": None}


def model_config(folder: str) -> Answer:
    """The numbers and flags of config.json with its class's defaults. Empty for a type that transformers lacks."""
    from transformers import CONFIG_MAPPING, AutoConfig

    with open(os.path.join(folder, "config.json"), encoding="utf-8") as file:
        stated = json.load(file)
    if stated.get("model_type") not in CONFIG_MAPPING and ("model_type" in stated or "architectures" not in stated):
        return {}
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    text = config.get_text_config()
    values = {key: getattr(text, key, None) for key in (*text.to_dict(), "hidden_size")}
    values["is_encoder_decoder"] = config.is_encoder_decoder
    return {key: value for key, value in values.items() if isinstance(value, int)}


def processor(folder: str) -> Answer:
    """The class that `AutoProcessor` gives, and its feature extractor's plain settings."""
    from transformers import AutoProcessor

    loaded = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    extractor = getattr(loaded, "feature_extractor", None)
    settings = extractor.to_dict() if extractor else {}
    return {
        "class_name": type(loaded).__name__,
        "settings": {k: v for k, v in settings.items() if isinstance(v, str | int | float)},
    }


def _batches(texts: list[str]) -> Iterator[list[str]]:
    """The texts in bounded batches. Encoding takes a kilobyte for each text, and up to 400 bytes for each byte."""
    batch: list[str] = []
    size = 0
    for text in texts:
        text_bytes = len(text.encode(errors="replace"))
        if batch and (len(batch) == _BATCH_TEXTS or size + text_bytes > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += text_bytes
    if batch:
        yield batch


def ids(folder: str, texts: list[str], add_special_tokens: bool) -> list[list[int]]:
    tokenizer = _load(folder)
    settings = {"add_special_tokens": add_special_tokens, "return_attention_mask": False, "verbose": False}
    return [row for batch in _batches(texts) for row in tokenizer(batch, **settings)["input_ids"]]


def decode(folder: str, rows: list[list[int]]) -> list[str]:
    tokenizer = _load(folder)
    labels = {"group_tokens": False} if _is_ctc(tokenizer) else {}
    return [tokenizer.decode(row, **labels) for row in rows]


def encode(folder: str, texts: list[str], add_special_tokens: bool) -> Answer:
    """The ids of each text, and which texts do not come back as they were."""
    rows = ids(folder, texts, add_special_tokens)
    return {"ids": rows, "changed": {n: back for n, back in enumerate(decode(folder, rows)) if back != texts[n]}}


def _token_starts(spans: list[tuple[int, int]], tokens: list[str]) -> list[int]:
    starts = []
    for number in range(1, len(spans)):
        start = spans[number][0]
        if tokens[number].startswith(" "):  # a space that was added has the span of what it follows
            start = max(start, spans[number - 1][1])
        # Two tokens that share a character have overlapping spans. So has a lone word mark, which covers no text.
        overlaps = start < spans[number - 1][1] and tokens[number - 1] != "▁"
        starts.append(-1 if overlaps else start)
    return starts


def token_starts(folder: str, texts: list[str]) -> list[list[int]] | None:
    """For each text, the character at which each token after the first starts; -1 for inside a character."""
    backend = _backend(_load(folder))
    if backend is None:
        return None
    encodings = backend.encode_batch(texts, add_special_tokens=False)
    return [_token_starts(encoding.offsets, encoding.tokens) for encoding in encodings]


def unreachable(folder: str, raw_bytes: dict[str, int]) -> tuple[int, int] | None:
    """How many of the one-byte tokens, `raw_bytes`, and how many others the model never chooses."""
    backend = _backend(_load(folder))
    model = backend.model
    if getattr(model, "continuing_subword_prefix", None) or getattr(model, "end_of_word_suffix", None):
        return None  # a token's own text is then not what it is written as
    vocab = backend.get_vocab(with_added_tokens=False)
    added = {token.content for token in backend.get_added_tokens_decoder().values()}

    count = 0
    for token, byte in raw_bytes.items():
        has_own_character = len(token) > 1 and chr(byte).isascii() and chr(byte) in vocab
        count += byte in _IMPOSSIBLE or has_own_character
    return count, sum(len(model.tokenize(token)) > 1 for token in vocab.keys() - added - raw_bytes.keys())


def main() -> None:
    """Answer requests until the input ends."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever the libraries print
    sys.modules["torch"] = None  # type: ignore[assignment]  # no tokenizer needs it, and it doubles the start-up time
    gc.disable()  # the process is short-lived, and collecting takes a fifth of its time
    from transformers import AutoTokenizer, PreTrainedTokenizerFast  # noqa: F401  # while the parent is still training

    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            answer = json.dumps({"result": globals()[name](*arguments)}, separators=(",", ":"))
        except BaseException as error:  # Rust's panics are not Exceptions
            answer = json.dumps({"error": f"{type(error).__name__}: {error}"})
        print(answer, file=answers, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
