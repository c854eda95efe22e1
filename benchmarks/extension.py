"""Adding Marathi to a pretrained model: the ways of extending its tokenizer.

HUBTOK_BENCH_SCALE=0.02 shrinks the text and the new tokens, to try the code.
"""

import json
import math
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bpe_continue import continue_training
from harness import SMOLLM2, Rows, build, once, saved
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

SCALE = float(os.environ.get("HUBTOK_BENCH_SCALE", "1"))
NEW_TOKENS = round(8000 * SCALE)
BASES = {"SmolLM2": SMOLLM2, "GPT-2": "openai-community/gpt2"}


def scaled(rows: list[str]) -> list[str]:
    return rows[: math.ceil(len(rows) * SCALE)]


def base_tokenizer(repo: str) -> Tokenizer:
    return Tokenizer.from_file(hf_hub_download(repo, "tokenizer.json"))


def extended(repo: str, rows: list[str], pattern: str) -> Path:
    """A whole `hubtok build`, from start to exit: reading, verification and the card are included."""
    command = build("bpe", saved("extending", rows), base=repo, new_tokens=NEW_TOKENS, base_pattern=pattern)
    return Path(once(command).output["folder"])


def by_hubtok(repo: str, rows: list[str], pattern: str) -> Tokenizer:
    return Tokenizer.from_file(str(extended(repo, rows, pattern) / "tokenizer.json"))


def second_tokenizer(base: Tokenizer, rows: list[str]) -> tuple[list[str], list[list[str]]]:
    """Train a tokenizer with the base's splitter. Returns its first tokens that the base lacks, and their merges."""
    second = Tokenizer(models.BPE())
    second.pre_tokenizer = base.pre_tokenizer
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=256 + 2 * NEW_TOKENS, initial_alphabet=alphabet, show_progress=False)
    second.train_from_iterator(rows, trainer)
    merges = json.loads(second.to_str())["model"]["merges"]
    known = set(base.get_vocab())
    tokens = []
    kept_merges = []
    for left, right in merges:
        if len(tokens) < NEW_TOKENS and left in known and right in known and left + right not in known:
            known.add(left + right)
            tokens.append(left + right)
            kept_merges.append([left, right])
    return tokens, kept_merges


def by_add_tokens(repo: str, rows: list[str]) -> Tokenizer:
    """Add the second tokenizer's tokens as text. Those that end inside a character cannot be added."""
    base = base_tokenizer(repo)
    tokens, _ = second_tokenizer(base, rows)
    decoded = [base.decoder.decode([token]) for token in tokens]
    base.add_tokens([text for text in decoded if "\ufffd" not in text])
    return base


def by_appending_merges(repo: str, rows: list[str]) -> Tokenizer:
    base = base_tokenizer(repo)
    tokens, merges = second_tokenizer(base, rows)
    backend = json.loads(base.to_str())
    for number, token in enumerate(tokens, base.get_vocab_size()):
        backend["model"]["vocab"][token] = number
    backend["model"]["merges"] += merges
    return Tokenizer.from_str(json.dumps(backend))


def by_bpe_continue(repo: str, rows: list[str]) -> Tokenizer:
    base = base_tokenizer(repo)
    return continue_training(base, texts=rows, vocab_size=base.get_vocab_size() + NEW_TOKENS, show_progress=False)


METHODS: dict[str, Callable[[str, list[str]], Tokenizer]] = {
    "hubtok, `widen`": partial(by_hubtok, pattern="widen"),
    "hubtok, `keep`": partial(by_hubtok, pattern="keep"),
    "bpe-continue": by_bpe_continue,
    "`add_tokens`": by_add_tokens,
    "a second tokenizer's merges": by_appending_merges,
}


def ids_of(tokenizer: Tokenizer, rows: list[str]) -> list[list[int]]:
    return [encoding.ids for encoding in tokenizer.encode_batch(rows, add_special_tokens=False)]


def tokens_per_word(tokenizer: Tokenizer, rows: list[str]) -> float:
    return sum(map(len, ids_of(tokenizer, rows))) / sum(len(row.split()) for row in rows)


def unreachable(tokenizer: Tokenizer, base_size: int) -> int:
    """The new tokens that the merges do not make even from the token's own bytes. An added token always matches."""
    added = tokenizer.get_added_tokens_decoder()
    merged = [number for number in range(base_size, tokenizer.get_vocab_size()) if number not in added]
    return sum(len(tokenizer.model.tokenize(tokenizer.id_to_token(number))) != 1 for number in merged)


def tokenizer_rows(training: list[str], heldout: list[str], english: list[str]) -> Rows:
    yield ["Extending", "New tokens", "Tokens per word", "Unreachable", "English rows with other ids", "Seconds"]
    training = scaled(training)
    heldout = scaled(heldout)
    english = scaled(english)
    extended(SMOLLM2, training, "widen")  # so that no timing includes compiling, or writing the rows to a file
    for name, repo in BASES.items():
        base = base_tokenizer(repo)
        size = base.get_vocab_size()
        english_ids = ids_of(base, english)
        yield [f"{name} as it is", 0, tokens_per_word(base, heldout), 0, 0, ""]
        for method, extend in METHODS.items():
            start = time.perf_counter()
            tokenizer = extend(repo, training)
            seconds = time.perf_counter() - start
            changed = sum(old != new for old, new in zip(english_ids, ids_of(tokenizer, english), strict=True))
            yield [
                f"{name}, {method}",
                tokenizer.get_vocab_size() - size,
                tokens_per_word(tokenizer, heldout),
                unreachable(tokenizer, size),
                f"{changed:,} of {len(english):,}",
                seconds,
            ]
