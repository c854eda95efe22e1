"""A speech corpus's characters: count them, choose those that get an id, and show what is left unknown."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Any, NamedTuple, TypedDict

import numpy as np
import regex
from fontTools.unicodedata import script, script_extension

from hubtok.artifact.markup import Bar, bar_chart
from hubtok.corpus.cleaning.steps import BRACKETS, bracket_pattern
from hubtok.corpus.counts import Counts
from hubtok.corpus.stats import CorpusStats, SourceStats
from hubtok.display import character_name, token_text
from hubtok.engine.arrays import Ragged, by_character, count_code_points
from hubtok.engine.counting import PieceCounter
from hubtok.engine.words import between_strings
from hubtok.errors import listing, plural
from hubtok.kinds.speech.recipe import SpeechOptions, SpeechRecipe
from hubtok.progress import Table
from hubtok.records import JsonObject
from hubtok.secrets import looks_private
from hubtok.tokenizer.measure import leading, percent

OTHER_PERCENT = 0.01  # with no `cutoff_percent`, the cutoff for all but the letters of a source's own scripts
_LEAST_SCRIPT_SHARE = 1 / 500  # of a source's letters; a script with less is taken for quoted names and strays

_LETTER_OR_MARK = regex.compile(r"[\p{L}\p{M}]")
_SHARED = {"Zyyy", "Zinh"}
_SPELLS_IN_ANY_SCRIPT = regex.compile(r"(?!\p{Variation_Selector})[\p{Lm}\p{Mn}]")  # such as the Uzbek ʻ
# Chinese, Japanese and Korean are each written in several scripts, of which one may be rare.
_WRITTEN_WITH = {"Hani": {"Bopo"}, "Hira": {"Kana", "Hani"}, "Kana": {"Hira", "Hani"}, "Hang": {"Hani"}}

_WHOLE_TABLE = 80  # rows; a longer table shows its two ends and the cutoff
_STATUS_COLUMN = 3
_MOST_BARS = 180
_MOST_NAMED_BARS = 70  # with more characters, the bars are labelled by rank

EXAMPLE_ROWS = 1000
_EXAMPLE_LETTERS = 5
_EXAMPLE_LENGTH = 24  # characters, as nearly as the rows allow


def _tags_opened_by(opener: str, rows: Ragged) -> Ragged:
    matches = list(re.finditer(bracket_pattern(opener).encode(), rows.data.tobytes()))
    row_ends = rows.offsets[np.searchsorted(rows.offsets, [match.start() for match in matches], "right")]
    return Ragged.of(match[0] for match, end in zip(matches, row_ends.tolist(), strict=True) if match.end() <= end)


@dataclass(frozen=True)
class CountCharacters:
    """Counts each character, and as longer pieces whatever looks like a tag. The declared `tags` are left out."""

    tags: tuple[str, ...] = ()

    def __call__(self, rows: Ragged, counter: PieceCounter) -> None:
        rows = between_strings(rows, self.tags)
        counts = count_code_points(rows)
        points = np.flatnonzero(counts)
        counter.add(Ragged.of(chr(point).encode() for point in points), counts[points])
        for opener in BRACKETS:
            if counts[ord(opener)]:
                counter.add(_tags_opened_by(opener, rows))


class CharCounts(NamedTuple):
    """How often each character and each tag occurs in the training text, the commonest first."""

    counts: dict[str, int]  # the rows count as joined by one space
    tags: dict[str, int]

    @classmethod
    def of(cls, sources: list[SourceStats], spaced: bool = False) -> "CharCounts":
        """Add up some sources. If `spaced`, the counts are those of the units between spaces."""
        pieces, counts = Counts.mixed([source.counts for source in sources]).whole()
        found = dict(zip(map(bytes.decode, pieces.strings()), counts.tolist(), strict=True))
        if not spaced:
            found[" "] = found.get(" ", 0) + max(sum(source.rows for source in sources) - 1, 0)
        ranked = sorted(found.items(), key=lambda item: (-item[1], item[0]))
        if spaced:
            return cls(dict(ranked), {})
        characters = {piece: count for piece, count in ranked if len(piece) == 1 and count}
        tags = {piece: count for piece, count in ranked if len(piece) > 1}
        return cls(characters, tags)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def dropped(self, known: set[str]) -> dict[str, int]:
        """The characters that have no id, with their counts."""
        return {char: count for char, count in self.counts.items() if char not in known}


class Coverage(TypedDict):
    """The characters of a text that have no id, and the shares of the text that they touch."""

    unknown_percent: float
    unknown_words_percent: float
    unknown_rows_percent: float
    unknown_characters: dict[str, int]  # the commonest first


class Unknowns(NamedTuple):
    """The counts that a `Coverage` is made from, which unlike its shares can be summed."""

    unknown: dict[str, int]
    units: int
    touched_words: int
    words: int
    touched_rows: int
    rows: int


def unknowns_in(rows: list[str], known: set[str]) -> Unknowns:
    """Count the characters that are not `known`, and the words and the rows that hold one."""
    counts = count_code_points(Ragged.of([" ".join(rows).encode()]))
    unknown = {char: count for char, count in by_character(counts).items() if char not in known}
    touched_rows = [row for row in rows if not unknown.keys().isdisjoint(row)] if unknown else []
    touched_words = sum(not unknown.keys().isdisjoint(word) for row in touched_rows for word in row.split(" "))
    words = sum(len(row.split()) for row in rows)
    return Unknowns(unknown, int(counts.sum()), touched_words, words, len(touched_rows), len(rows))


def summed_coverage(parts: list[Unknowns]) -> Coverage:
    """The coverage of several texts together, each of which may have had a vocabulary of its own."""
    unknown = Counter[str]()
    for part in parts:
        unknown.update(part.unknown)
    return Coverage(
        unknown_percent=percent(unknown.total(), sum(part.units for part in parts)),
        unknown_words_percent=percent(sum(part.touched_words for part in parts), sum(part.words for part in parts)),
        unknown_rows_percent=percent(sum(part.touched_rows for part in parts), sum(part.rows for part in parts)),
        unknown_characters=dict(unknown.most_common()),
    )


class SourceCounts(NamedTuple):
    """What the cutoff needs to know of one training source."""

    language: str | None
    counts: Mapping[str, int]  # of spaced units, or of characters with a space after each row
    repeats: int  # how many times its weight makes it count


def source_counts(stats: CorpusStats, options: SpeechOptions) -> list[SourceCounts]:
    found = []
    for source, repeats in zip(stats.sources, stats.repeats, strict=True):
        counts = Counter(CharCounts.of([source], options.spaced).counts)
        if source.rows and not options.spaced:
            counts[" "] += 1
        found.append(SourceCounts(source.language, counts, repeats))
    return found


def _frequent(sources: Iterable[SourceCounts], percent: float) -> set[str]:
    """What is counted at or above the cutoff in some sources together."""
    counts = Counter[str]()
    for source in sources:
        counts.update({unit: count * source.repeats for unit, count in source.counts.items()})
    total = counts.total() - (" " in counts)  # the last row has no space after it
    least = Fraction(str(percent)) * total / 100  # exact: 0.01 is no binary fraction
    return {unit for unit, count in counts.items() if count >= least}


def _own_letters(counts: Mapping[str, int]) -> set[str]:
    """The letters and marks of the scripts that a text is written in."""
    letters = [char for char in counts if _LETTER_OR_MARK.match(char)]
    by_script = Counter[str]()
    for letter in letters:
        by_script[script(letter)] += counts[letter]
    least = _LEAST_SCRIPT_SHARE * by_script.total()
    written = {name for name, count in by_script.items() if count >= least}
    written = written.union(*(_WRITTEN_WITH.get(name, ()) for name in written)) - _SHARED
    return {
        letter
        for letter in letters
        if written & script_extension(letter) or (script(letter) in _SHARED and _SPELLS_IN_ANY_SCRIPT.match(letter))
    }


def _other_case(letter: str) -> str:
    """A letter's other case, if it has one that is a letter's worth. Georgian's capitals are for headlines alone."""
    other = letter.title() if letter.islower() else letter.lower()
    return other if len(other) == 1 else letter


def _in_both_cases(letters: set[str]) -> set[str]:
    """The letters, with both cases of each in a script that the text writes in both."""
    cased = {script(letter) for letter in letters if letter != _other_case(letter) in letters}
    both = letters | {_other_case(letter) for letter in letters if script(letter) in cased}
    return both | set("iİıI") if "Latn" in cased and letters & set("İı") else both


def new_text_percent(char_counts: CharCounts, known: set[str], given: Collection[str]) -> float:
    """The share of new text that will be unknown, by Good and Turing: that of what has no id or was seen just once.

    What is `given` has its id whatever the text. One more is counted, so that no text is said to be complete.
    """
    counts = char_counts.counts
    seen = {
        unit: count + counts.get(_other_case(unit), 0) * (_other_case(unit) != unit) for unit, count in counts.items()
    }
    once = sum(unit in known and unit not in given and count == 1 for unit, count in seen.items())
    return percent(sum(char_counts.dropped(known).values()) + once + 1, char_counts.total + 1)


def choose_units(sources: list[SourceCounts], recipe: SpeechRecipe) -> set[str]:
    """What gets an id: whatever passes the cutoff, less `drop`, and with `keep`.

    A `cutoff_percent` applies to each language, mixed by weight. With none, each source keeps its own letters.
    """
    options = recipe.options
    chosen: set[str] = set()
    if options.cutoff_percent is not None:
        for language in {source.language for source in sources}:
            chosen |= _frequent((source for source in sources if source.language == language), options.cutoff_percent)
    elif options.spaced:
        chosen = chosen.union(*(source.counts for source in sources))
    else:
        for source in sources:
            chosen |= _frequent([source._replace(repeats=1)], OTHER_PERCENT)
            chosen |= _in_both_cases(_own_letters(source.counts))

    kept = options.units_in(options.keep)
    if recipe.clean.unicode != "none":  # the text has these as normalising spells them
        spelled = options.units_in(unicodedata.normalize(recipe.clean.unicode, options.keep))
        kept |= {unit for unit in spelled if any(unit in source.counts for source in sources)}
    return ((chosen | kept) - options.units_in(options.drop)) - {" "}


def _is_hard_to_see(char: str) -> bool:
    if len(char) > 1:  # a spaced unit
        return False
    return unicodedata.category(char)[0] in "CZM" or not (char.isascii() or char.isalnum())


def _both_ends(rows: list[list[str]], status: str, first: int, last: int) -> list[list[str]]:
    """The first and the last rows of one status, with one row that stands for those between."""
    rows = [row for row in rows if row[_STATUS_COLUMN] == status]
    hidden = len(rows) - first - last
    if hidden <= 1:
        return rows
    return [*rows[:first], ["…", "", "", status, f"{hidden:,} more"], *rows[len(rows) - last :]]


def character_table(char_counts: CharCounts, known: set[str], unit: str = "character") -> Table:
    """A row for each character. The dropped ones are highlighted."""
    total = char_counts.total
    rows = []
    for char, count in char_counts.counts.items():
        status = "kept" if char in known else "dropped"
        name = character_name(char) if _is_hard_to_see(char) else ""
        rows.append([token_text(char), f"{count:,}", f"{100 * count / total:.4f}", status, name])
    if len(rows) > _WHOLE_TABLE:
        rows = _both_ends(rows, "kept", 15, 5) + _both_ends(rows, "dropped", 10, 0)
    highlighted = frozenset(number for number, row in enumerate(rows) if row[_STATUS_COLUMN] == "dropped")
    return Table([unit.capitalize(), "Count", "Percent", "Status", "Name"], rows, "trrll", highlighted)


def _stride(count: int) -> int:
    """The least of 1, 2, 5, 10, 20... such that one bar for each so many characters fits the chart."""
    strides = (factor * scale for scale in (1, 10, 100, 1000, 10_000) for factor in (1, 2, 5))
    return next(stride for stride in strides if stride * _MOST_BARS >= count)


def character_chart(
    char_counts: CharCounts, known: set[str], cutoff_percent: float | None, unit: str = "character"
) -> bytes:
    chars = list(char_counts.counts)
    total = char_counts.total
    named = len(chars) <= _MOST_NAMED_BARS
    bars = []
    for position, rank in enumerate(range(0, len(chars), _stride(len(chars)))):
        char = chars[rank]
        if named:
            label = token_text(char) if len(token_text(char)) < len(char) + 2 else "·"
        else:
            label = f"{max(rank, 1):,}" if position % 20 == 0 else ""
        bars.append(Bar(label, 100 * char_counts.counts[char] / total, marked=char not in known))

    x_title = f"{unit}s by frequency" if named else f"{unit}s by rank"
    if any(bar.marked for bar in bars):
        x_title += "; orange ones are dropped"
    rule = (cutoff_percent, f"cutoff, {cutoff_percent:g}%") if cutoff_percent else None
    return bar_chart("Share of the training text", x_title, bars, "%", rule)


def example_row(rows: list[str], known: set[str], char_counts: CharCounts) -> str:
    """A short row that the vocabulary covers, with nothing private in it; failing that, its commonest letters."""
    usable = (row for row in rows if known.issuperset(row) and "<" not in row and not looks_private(row))
    candidates = leading(list(islice(usable, EXAMPLE_ROWS)), 20_000, 40)
    chosen = min(candidates, key=lambda row: abs(len(row) - _EXAMPLE_LENGTH), default="").strip()
    units = [unit for unit in char_counts.counts if unit in known and unit != " "]
    letters = [unit for unit in units if unit.isalpha()] or units
    return chosen or " ".join(sorted(letters[:_EXAMPLE_LETTERS]))


def dropped_letters(dropped: dict[str, int], options: SpeechOptions) -> Iterator[str]:
    """Warn of letters that a `cutoff_percent` drops."""
    letters = [char for char in dropped if unicodedata.category(char)[0] in "LM" and char not in options.drop]
    if letters and options.cutoff_percent is not None:
        named = listing((f"{token_text(char)} ({dropped[char]:,})" for char in letters), 10)
        keep = f'`options.keep: "{"".join(sorted(letters))}"`' if len(letters) <= 20 else "`options.keep`"
        yield (
            f"The cutoff drops {plural(len(letters), 'letter')}, which a model could then never write: {named}. "
            f"To keep them, set {keep}, or remove `options.cutoff_percent`."
        )


def character_facts(measurements: Mapping[str, Any], options: SpeechOptions) -> JsonObject:
    """What a speech card says of the characters that have no id."""
    if options.cutoff_percent is None:
        why = f"as under {OTHER_PERCENT:g}% and no letter of its scripts" + (", or on request" if options.drop else "")
    else:
        why = f"with the cutoff at {options.cutoff_percent:g}%" + " in each language" * ("languages" in measurements)
    return {
        "unknown": [token_text(char) for char in measurements["unknown_characters"]],
        "dropped": [token_text(char) for char in measurements["dropped"]],
        "cutoff": why,
    }
