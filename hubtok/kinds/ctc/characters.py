"""Count a corpus's characters, choose those that are kept, and say what became of the rest."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from hubtok.artifact.chart import Bar, bar_chart
from hubtok.artifact.measure import percent
from hubtok.corpus.corpus import Survey
from hubtok.counting import PieceCounter
from hubtok.display import character_name, token_text
from hubtok.errors import listing, plural
from hubtok.kinds.ctc import CtcOptions
from hubtok.native import Ragged, count_code_points
from hubtok.progress import Table

_TAG = re.compile(rb"<[^<>\s][^<>]{0,40}>|\[[^\[\]\s][^\[\]]{0,40}\]|\{[^{}\s][^{}]{0,40}\}")
_WHOLE_TABLE = 80  # rows; a longer table shows its two ends and the cutoff
_BARS = 180


@dataclass(frozen=True)
class CountCharacters:
    """Counts each character, and as longer pieces whatever looks like a tag."""

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        counts = count_code_points(rows)
        points = np.flatnonzero(counts)
        counter.add(Ragged.of(chr(point).encode() for point in points), counts[points])
        for opener in (byte for byte in b"<[{" if counts[byte]):
            starts, text = np.flatnonzero(rows.data == opener), rows.data.tobytes()
            ends = rows.offsets[np.searchsorted(rows.offsets, starts, "right")]
            found = (_TAG.match(text, start, end) for start, end in zip(starts.tolist(), ends.tolist(), strict=True))
            counter.add(Ragged.of(tag[0] for tag in found if tag))


class Census(NamedTuple):
    counts: dict[str, int]  # the commonest first, rows counting as joined by one space
    tags: dict[str, int]

    @classmethod
    def of(cls, survey: Survey) -> "Census":
        pieces, counts = survey.counted
        found = dict(zip((piece.decode() for piece in pieces.strings()), counts.tolist(), strict=True))
        found[" "] = found.get(" ", 0) + survey.rows - 1
        ranked = sorted(found.items(), key=lambda item: (-item[1], item[0]))
        return cls({c: n for c, n in ranked if len(c) == 1 and n}, {tag: n for tag, n in ranked if len(tag) > 1})

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def chosen(self, options: CtcOptions) -> set[str]:
        least = Fraction(str(options.cutoff_percent)) * self.total / 100  # exact: 0.01 is no binary fraction
        frequent = {char for char, count in self.counts.items() if count >= least}
        return (frequent - set(options.drop) | set(options.keep)) - {" "}

    def warnings(self, dropped: list[str], options: CtcOptions) -> Iterator[str]:
        letters = [char for char in dropped if unicodedata.category(char)[0] in "LM" and char not in options.drop]
        if letters:
            named = listing((f"{token_text(char)} ({self.counts[char]:,})" for char in letters), 10)
            keep = f'`options.keep: "{"".join(sorted(letters))}"`' if len(letters) <= 20 else "`options.keep`"
            yield (
                f"The cutoff drops {plural(len(letters), 'letter')}, which a model could then never write: {named}. "
                f"To keep them, set {keep}, or lower `options.cutoff_percent`."
            )
        if self.tags:
            shapes = {"<": "'<[^<>]*>'", "[": r"'\[[^\[\]]*\]'", "{": r"'\{[^{}]*\}'"}
            patterns = ", ".join(dict.fromkeys(shapes[tag[0]] for tag in self.tags))
            yield (
                f"The text holds tags: {listing((f'{tag} ({count:,})' for tag, count in self.tags.items()), 6)}. "
                "Their characters are counted as speech, and a special token's name encodes as that token. "
                f"To take them out, set `clean.remove: [{patterns}]`."
            )

    def table(self, known: set[str]) -> Table:
        total, rows = self.total, []
        for char, count in self.counts.items():
            hard_to_see = unicodedata.category(char)[0] in "CZM" or not (char.isascii() or char.isalnum())
            status = "kept" if char in known else "dropped"
            rows.append(
                [
                    token_text(char),
                    f"{count:,}",
                    f"{100 * count / total:.4f}",
                    status,
                    character_name(char) * hard_to_see,
                ]
            )
        if len(rows) > _WHOLE_TABLE:
            kept, dropped = ([row for row in rows if row[3] == status] for status in ("kept", "dropped"))
            rows = _shortened(kept, 15, 5) + _shortened(dropped, 10, 0)
        return Table(["Character", "Count", "Percent", "Status", "Name"], rows, "trrll")

    def chart(self, known: set[str], cutoff: float) -> bytes:
        chars, total = list(self.counts), self.total
        stride = next(n * 10**power for power in range(5) for n in (1, 2, 5) if n * 10**power * _BARS >= len(chars))
        ranks = range(0, len(chars), stride)
        named = len(chars) <= 70
        labels = [
            token_text(chars[rank]) if named else f"{max(rank, 1):,}" * (n % 20 == 0) for n, rank in enumerate(ranks)
        ]
        bars = [
            Bar(
                label if len(label) < 3 or not named else "·",
                100 * self.counts[chars[rank]] / total,
                chars[rank] not in known,
            )
            for rank, label in zip(ranks, labels, strict=True)
        ]
        x_title = f"characters by {'frequency' if named else 'rank'}"
        x_title += "; orange ones are dropped" * any(bar.marked for bar in bars)
        return bar_chart(
            "Share of the training text", x_title, bars, "%", (cutoff, f"cutoff, {cutoff:g}%") if cutoff else None
        )


def _shortened(rows: list[list[str]], first: int, last: int) -> list[list[str]]:
    if (hidden := len(rows) - first - last) <= 1:
        return rows
    return [*rows[:first], ["…", "", "", rows[0][3], f"{hidden:,} more"], *rows[len(rows) - last :]]


def coverage(rows: list[str], known: set[str]) -> dict[str, Any]:
    """The unknown characters of a text, and the shares of it that they touch."""
    counts = count_code_points(Ragged.of([" ".join(rows).encode()]))
    unknown = {chr(point): int(counts[point]) for point in np.flatnonzero(counts) if chr(point) not in known}
    touched = [row for row in rows if not unknown.keys().isdisjoint(row)] if unknown else []
    words = sum(not unknown.keys().isdisjoint(word) for row in touched for word in row.split(" "))
    return {
        "unknown_percent": percent(sum(unknown.values()), int(counts.sum())),
        "unknown_words_percent": percent(words, sum(len(row.split()) for row in rows)),
        "unknown_rows_percent": percent(len(touched), len(rows)),
        "unknown_characters": dict(sorted(unknown.items(), key=lambda item: -item[1])),
    }
