"""How well any tokenizer serves a text. Every figure comes from the tokenizer as a consumer loads it."""

import math
from itertools import chain
from typing import Any

import numpy as np
import regex

from hubtok.artifact.consumer import Encoded, Loaded
from hubtok.artifact.vocabulary import Vocabulary
from hubtok.progress import Table

RENYI_ORDER = 2.5
_LETTER_CHARACTERS = 100_000  # finding grapheme clusters is slow, so that figure uses the start of the sample
_COLUMNS = {
    "vocab_size": ("Vocabulary", "{:,}"),
    "bytes_per_token": ("Bytes per token", "{:.2f}"),
    "tokens_per_word": ("Tokens per word", "{:.2f}"),
    "cuts_inside_letters_percent": ("Cuts inside a letter", "{:.1f}%"),
    "vocabulary_use_percent": ("Vocabulary used", "{:.1f}%"),
    "unreachable_tokens": ("Tokens no text makes", "{:,}"),
    "renyi_efficiency": ("Rényi efficiency", "{:.3f}"),
    "unknown_percent": ("Unknown tokens", "{:.2f}%"),
    "round_trips": ("Round-trips", "{}"),
}


def percent(part: float, whole: float) -> float:
    """To six significant digits, so that a rare event never shows as none."""
    return float(f"{100 * part / whole:.6g}") if whole else 0.0


def leading(rows: list[str], characters: int, longest: int) -> list[str]:
    """The first rows, each cut to `longest`, until there are so many characters."""
    ends = np.cumsum([min(len(row), longest) for row in rows])
    return [row[:longest] for row in rows[: np.searchsorted(ends, characters) + 1]]


def _cuts_inside_letters(tokenizer: Loaded, rows: list[str]) -> float | None:
    texts = leading(rows, _LETTER_CHARACTERS, _LETTER_CHARACTERS // 10)
    if (cuts := tokenizer.cuts(texts)) is None:
        return None
    edges = ({0, *(found.end() for found in regex.finditer(r"\X", text))} for text in texts)
    inside = sum(cut not in between for row, between in zip(cuts, edges, strict=True) for cut in row)
    return percent(inside, sum(map(len, cuts)))


def frequencies(encoded: Encoded, size: int) -> Any:
    return np.bincount(np.fromiter(chain.from_iterable(encoded.ids), np.int64), minlength=size)


def measure(tokenizer: Loaded, rows: list[str], encoded: Encoded | None = None) -> dict[str, Any]:
    encoded, description = encoded or tokenizer.encode(rows), tokenizer.description
    counts = frequencies(encoded, description.size)
    tokens, size = int(counts.sum()), description.size
    entropy = math.log(((counts / tokens) ** RENYI_ORDER).sum()) / (1 - RENYI_ORDER) if tokens else 0
    unknown = description.vocab.get(description.roles.get("unk", ""))
    byte_tokens = Vocabulary(tokenizer.backend).raw_bytes() if tokenizer.backend else {}
    return {
        "vocab_size": size,
        "tokens": tokens,
        "bytes_per_token": round(sum(len(row.encode()) for row in rows) / max(tokens, 1), 4),
        "tokens_per_word": round(tokens / max(sum(len(row.split()) for row in rows), 1), 4),
        "cuts_inside_letters_percent": _cuts_inside_letters(tokenizer, rows),
        "vocabulary_use_percent": percent(int(np.count_nonzero(counts)), size),
        "unreachable_tokens": tokenizer.unreachable(byte_tokens),
        "renyi_efficiency": round(abs(entropy) / math.log(max(size, 2)), 4),
        "unknown_percent": 0.0 if unknown is None or not encoded.changed else percent(counts[unknown], tokens),
        "round_trips": not encoded.changed,
    }


def comparison(measured: dict[str, dict[str, Any]]) -> Table:
    """A row for each figure and a column for each tokenizer, which fits a narrow page."""

    def cell(value: Any, form: str) -> str:
        return "n/a" if value is None else ("no", "yes")[value] if isinstance(value, bool) else form.format(value)

    rows = [[title, *(cell(one[key], form) for one in measured.values())] for key, (title, form) in _COLUMNS.items()]
    return Table(["", *measured], rows, "l" + "r" * len(measured))
