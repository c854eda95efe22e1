"""What a CTC vocabulary's card shows."""

from itertools import islice
from typing import Any

from hubtok.artifact.card import CardParts
from hubtok.artifact.measure import leading
from hubtok.display import percent_text, token_text
from hubtok.hub.secrets import looks_private
from hubtok.kinds.ctc import CtcOptions
from hubtok.kinds.ctc.characters import Census
from hubtok.kinds.ctc.layout import Layout
from hubtok.progress import Table

_METRICS = {"vocab_size": "Vocabulary size", "unknown_percent": "Unknown characters (%)"}
_EXAMPLE_ROWS = 1000
_SHARES = {
    "unknown_percent": "Unknown characters",
    "unknown_words_percent": "Words that hold one",
    "unknown_rows_percent": "Rows that hold one",
}


def _figures(measured: dict[str, dict[str, Any]]) -> Table:
    rows = [["Vocabulary", *(f"{one['vocab_size']:,}" for one in measured.values())]]
    rows += [[title, *(percent_text(one[key]) for one in measured.values())] for key, title in _SHARES.items()]
    return Table(["", *measured], rows, "l" + "r" * len(measured))


def _example(rows: list[str], known: set[str], census: Census) -> str:
    """A short row that the vocabulary covers, with nothing private in it; failing that, its commonest character."""
    usable = (row for row in rows if known.issuperset(row) and "<" not in row and not looks_private(row))
    covered = leading(list(islice(usable, _EXAMPLE_ROWS)), 20_000, 40)
    chosen = min(covered, key=lambda row: abs(len(row) - 24), default="").strip()
    return chosen or next(char for char in census.counts if char in known and char != " ")


def card_parts(
    options: CtcOptions, layout: Layout, census: Census, rows: list[str], measurements: dict[str, Any]
) -> CardParts:
    example = _example(rows, layout.known, census)
    facts = {
        "layout": layout,
        "ids": {role: layout.tokens.index(token) for role, token in layout.roles.items()},
        "example": example,
        "example_tokens": [token_text(char) for char in example.replace(" ", layout.delimiter)],
        "figures": _figures({"This tokenizer": measurements, **measurements["baselines"]}),
        "characters": census.table(layout.known),
        "unknown": [token_text(char) for char in measurements["unknown_characters"]],
        "dropped": [token_text(char) for char in measurements["dropped"]],
        "cutoff": f"{options.cutoff_percent:g}",
        "base": options.model_dump(mode="json")["base"],
    }
    return CardParts(facts, _METRICS, census.chart(layout.known, options.cutoff_percent))
