"""What a BPE tokenizer's card shows."""

import re
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from hubtok.artifact.card import CardParts
from hubtok.artifact.chart import line_chart
from hubtok.artifact.measure import RENYI_ORDER, comparison, leading
from hubtok.cleaning.rules import Cleaning
from hubtok.display import shortened, token_text
from hubtok.hub.secrets import looks_private
from hubtok.kinds.bpe import BpeOptions, SpecialTokens
from hubtok.progress import Table

_METRICS = {"vocab_size": "Vocabulary size", "bytes_per_token": "Bytes per token", "tokens_per_word": "Tokens per word"}
_TOKENS_A_ROW = 6
_MOST_SPECIALS = 20
_EXAMPLE_ROWS = 200
_LINE_OR_SENTENCE_END = r"\n|(?<=[.।] )|(?<=。)"


def example_text(rows: list[str]) -> str:
    """A short sentence of the measured text, of letters for the most part, from a row with nothing private in it."""
    public = list(islice(filterfalse(looks_private, rows), _EXAMPLE_ROWS))
    lines = [line.strip() for row in leading(public, 50_000, 5_000) for line in re.split(_LINE_OR_SENTENCE_END, row)]
    fitting = (
        line for line in lines if line.isprintable() and 25 <= len(line) <= 70 and not re.search(r"[\d=|()]", line)
    )
    return next(fitting, "") or next((line[:50] for line in lines if line), "Hello, world!")


def _samples(tokens: list[bytes]) -> dict[int, list[str]]:
    """A few tokens from each quarter of those that were learned, and the last, by their first id."""
    starts = {256 + (len(tokens) - 256) * quarter // 4 for quarter in range(4)} | {
        max(len(tokens) - _TOKENS_A_ROW, 256)
    }
    rows = {start: [token_text(token) for token in tokens[start : start + _TOKENS_A_ROW]] for start in sorted(starts)}
    return {
        start: [shortened(token, 30) for token in row]
        for start, row in rows.items()
        if row and not any(map(looks_private, row))
    }


def _special_table(specials: SpecialTokens, first: int) -> Table:
    rows = [
        [token, str(number), ", ".join(role for role, named in specials.roles.items() if named == token) or "extra"]
        for number, token in enumerate(specials.tokens[:_MOST_SPECIALS], first)
    ]
    more = len(specials.tokens) - len(rows)
    return Table(["Special token", "Id", "Role"], rows + [["…", "", f"{more:,} more"]] * bool(more), "trl")


def _chart(options: BpeOptions, tokens: list[bytes], measurements: dict[str, Any]) -> bytes:
    x_title = "vocabulary size" + ", keeping the most used tokens" * (options.segmentation == "shortest")
    if "curve" in measurements:
        return line_chart("Bytes per token", x_title, measurements["curve"])
    totals = np.cumsum([len(token) for token in tokens])
    sizes = np.unique(np.linspace(256, len(tokens), 25).astype(int)).tolist()
    return line_chart(
        "Mean length of the tokens, in bytes", x_title, [(size, totals[size - 1] / size) for size in sizes]
    )


def card_parts(
    options: BpeOptions,
    cleaning: Cleaning,
    tokens: list[bytes],
    measurements: dict[str, Any],
    example: str,
    ids: list[int],
) -> CardParts:
    ordinary = tokens[: len(tokens) - len(options.special_tokens.tokens)]
    left_to_the_user = cleaning.rewriting() or cleaning.collapsing()
    facts = {
        "options": options,
        "example": example,
        "example_tokens": [token_text(tokens[number]) for number in ids],
        "samples": _samples(ordinary),
        "specials": _special_table(options.special_tokens, len(ordinary)),
        "figures": "text" in measurements and comparison({"This tokenizer": measurements, **measurements["baselines"]}),
        "unicode": cleaning.rules.unicode,
        "cleaning": left_to_the_user and cleaning.code("from transformers import AutoTokenizer"),
        "renyi_order": RENYI_ORDER,
    }
    metrics = {key: title for key, title in _METRICS.items() if key in measurements}
    size = {} if options.merges else {"vocab_size": options.vocab_size}
    return CardParts(facts, metrics, _chart(options, ordinary, measurements), size)
