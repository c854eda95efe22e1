"""How well any tokenizer serves a text. Every figure comes from the tokenizer as a consumer loads it."""

import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any, NotRequired, TypedDict

import numpy as np
import regex
from numpy.typing import NDArray

from hubtok.display import percent_text
from hubtok.progress import Table
from hubtok.records import JsonObject
from hubtok.tokenizer.consumer import Encoded, Loaded

HELDOUT_SAMPLE_BYTES = 4 << 20
TRAINING_SAMPLE_BYTES = 1 << 20
RENYI_ORDER = 2.5
_LETTER_CHARACTERS = 100_000  # finding grapheme clusters is slow, so that figure uses the start of the sample
TRACE_PERCENT = 1.0  # a tokenizer that loses more of a text gets no compression figure on it
_BLANK = regex.compile(r"[\s\p{Cf}]")
# These all improve when text is lost, as when one unknown token stands for a whole word.
_COMPRESSION = ("bytes_per_token", "tokens_per_word", "cuts_inside_letters_percent", "renyi_efficiency")


class Figures(TypedDict):
    """A tokenizer's figures on one text. docs/bpe.md defines them. None means that one does not apply."""

    vocab_size: int
    tokens: int
    bytes_per_token: float
    tokens_per_word: float
    cuts_inside_letters_percent: float | None
    vocabulary_use_percent: float
    unreachable_tokens: int | None
    renyi_efficiency: float
    unknown_percent: float
    round_trips: bool
    lost_percent: NotRequired[float]  # only if more than a trace of the text is lost


_FIGURES: dict[str, tuple[str, Callable[[Any], str]]] = {  # each figure's title, and how it is written
    "vocab_size": ("Vocabulary", "{:,}".format),
    "bytes_per_token": ("Bytes per token", "{:.2f}".format),
    "tokens_per_word": ("Tokens per word", "{:.2f}".format),
    "cuts_inside_letters_percent": ("Splits inside a grapheme", "{:.1f}%".format),
    "vocabulary_use_percent": ("Vocabulary used", "{:.1f}%".format),
    "unreachable_tokens": ("Unreachable tokens", "{:,}".format),
    "renyi_efficiency": ("Rényi efficiency", "{:.3f}".format),
    "unknown_percent": ("Unknown {unit}s", percent_text),
    "round_trips": ("Round-trips", lambda value: "yes" if value else "no"),
    "unknown_words_percent": ("Words that hold one", percent_text),
    "unknown_rows_percent": ("Rows that hold one", percent_text),
    "bits_per_byte": ("Bits per byte", "{:.3f}".format),
    "agreement": ("Mean cosine to the first", "{:.4f}".format),
    "least_agreement": ("Least cosine", "{:.4f}".format),
}
MODEL_FIGURES = ("bits_per_byte", "agreement", "least_agreement")
SUBWORD_FIGURES = tuple(key for key in _FIGURES if key in Figures.__annotations__)


def percent(part: float, whole: float) -> float:
    """`part` as a percentage of `whole`, to six significant digits, so that a rare event never shows as none."""
    return float(f"{100 * part / whole:.6g}") if whole else 0.0


def folded(text: str) -> Counter[str]:
    """How often a text has each character, once case, normal form and the kind of blank are set aside."""
    counts: Counter[str] = Counter()
    by_point = np.bincount(np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4"))
    for point in np.flatnonzero(by_point).tolist():
        char, count = chr(point), int(by_point[point])
        for part in _BLANK.sub(" ", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())):
            counts[part] += count
    return counts


def _folded_bytes(text: str) -> Counter[str]:
    return Counter({char: count * len(char.encode()) for char, count in folded(text).items()})


def lost_percent(rows: list[str], decoded: Iterable[str]) -> float:
    """The percentage of the rows' bytes that their decoded text lacks, or 0 if that is only a trace.

    >>> lost_percent(["Ab, cd"], ["ab , cd"]), lost_percent(["ab cd"], ["ab <unk>"])
    (0.0, 40.0)
    """
    sizes = _folded_bytes("".join(rows))
    lost = percent((sizes - _folded_bytes("".join(decoded))).total(), sizes.total())
    return lost if lost > TRACE_PERCENT else 0.0


def lost_in(rows: list[str], encoded: Encoded) -> float:
    if not encoded.changed:
        return 0.0
    return lost_percent(rows, (encoded.changed.get(number, row) for number, row in enumerate(rows)))


def leading(rows: list[str], characters: int, longest: int) -> list[str]:
    """The first rows, each cut to `longest`, until there are so many characters."""
    ends = np.cumsum([min(len(row), longest) for row in rows])
    return [row[:longest] for row in rows[: np.searchsorted(ends, characters) + 1]]


def _splits_inside_graphemes(tokenizer: Loaded, rows: list[str]) -> float | None:
    """The percentage of the splits between tokens that fall inside a grapheme cluster."""
    texts = leading(rows, _LETTER_CHARACTERS, _LETTER_CHARACTERS // 10)
    cuts = tokenizer.token_starts(texts)
    if cuts is None:
        return None
    inside = 0
    for text, text_cuts in zip(texts, cuts, strict=True):
        between_letters = {0, *(letter.end() for letter in regex.finditer(r"\X", text))}
        inside += sum(cut not in between_letters for cut in text_cuts)
    return percent(inside, sum(map(len, cuts)))


def _renyi_efficiency(counts: NDArray[np.int64], size: int) -> float:
    """The Rényi entropy of the tokens' frequencies, over the most that a vocabulary of this size can have."""
    if not counts.any():
        return 0.0
    entropy = math.log(((counts / counts.sum()) ** RENYI_ORDER).sum()) / (1 - RENYI_ORDER)
    return abs(entropy) / math.log(max(size, 2))


def measure(tokenizer: Loaded, rows: list[str], encoded: Encoded | None = None) -> Figures:
    """Take every figure on the rows. Pass `encoded` if the tokenizer has encoded them already."""
    encoded = encoded or tokenizer.encode(rows)
    description = tokenizer.description
    size = description.size
    counts = np.bincount(np.fromiter(chain.from_iterable(encoded.ids), np.int64), minlength=size)
    tokens = int(counts.sum())
    text_bytes = sum(len(row.encode()) for row in rows)
    words = sum(len(row.split()) for row in rows)

    # A text that round-trips has nothing unknown, though it may spell out the unknown token's name.
    unknown_id = description.vocab.get(description.roles.get("unk", ""))
    unknown = int(counts[unknown_id]) if unknown_id is not None and encoded.changed else 0
    figures: Figures = {
        "vocab_size": size,
        "tokens": tokens,
        "bytes_per_token": round(text_bytes / max(tokens, 1), 4),
        "tokens_per_word": round(tokens / max(words, 1), 4),
        "cuts_inside_letters_percent": _splits_inside_graphemes(tokenizer, rows),
        "vocabulary_use_percent": percent(int(np.count_nonzero(counts)), size),
        "unreachable_tokens": sum(tokenizer.unreachable) if tokenizer.unreachable else None,
        "renyi_efficiency": round(_renyi_efficiency(counts, size), 4),
        "unknown_percent": percent(unknown, tokens),
        "round_trips": not encoded.changed,
    }
    if lost := lost_in(rows, encoded):
        figures["lost_percent"] = lost
    return figures


def measure_baseline(tokenizer: Loaded, rows: list[str]) -> JsonObject:
    """The `Figures` of anyone's tokenizer. If it loses the text, those of compression are None."""
    figures = measure(tokenizer, rows)
    return {**figures, **dict.fromkeys(_COMPRESSION if "lost_percent" in figures else ())}


def figure_title(key: str, unit: str = "token") -> str:
    """What tables call a figure. `unit` is what an unknown is counted in."""
    return _FIGURES[key][0].format(unit=unit)


def figure_text(figures: Mapping[str, object], key: str) -> str:
    return "n/a" if figures.get(key) is None else _FIGURES[key][1](figures[key])


def figures_table(
    measured: Mapping[str, Mapping[str, object]], keys: Iterable[str] = SUBWORD_FIGURES, unit: str = "token"
) -> Table:
    """A row for each figure and a column for each tokenizer, which fits a narrow page."""
    rows = [[figure_title(key, unit), *(figure_text(figures, key) for figures in measured.values())] for key in keys]
    if any("lost_percent" in figures for figures in measured.values()):
        losses = (figures.get("lost_percent") for figures in measured.values())
        rows.append(["Text lost", *(f"{lost:.1f}%" if lost else "" for lost in losses)])
    return Table(["", *measured], rows, "l" + "r" * len(measured))
