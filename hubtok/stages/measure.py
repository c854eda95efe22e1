"""How every kind measures its text, reports the figures, and gives them to its card.

A kind supplies a function that measures one sample, and a `Shown` that names its figures.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar, cast

from hubtok.artifact.store import Store
from hubtok.corpus.account import Amount, Example
from hubtok.corpus.cleaning.batches import batch_cleaner
from hubtok.corpus.cleaning.by_source import Cleanings
from hubtok.corpus.cleaning.rules import Cleaning, functions_code
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.stats import CorpusStats, SourceStats, Subset
from hubtok.display import percent_text, size_text, token_text
from hubtok.engine.arrays import Ragged
from hubtok.errors import listing
from hubtok.progress import Reporter, Table
from hubtok.records import JsonObject, Measurements, TrainingRecord
from hubtok.tokenizer.consumer import Consumer, Encoded, Loaded
from hubtok.tokenizer.measure import figure_text, figure_title, figures_table, measure, measure_baseline

MeasurementsT = TypeVar("MeasurementsT", bound=Measurements)

_FAR_WORSE = 3  # times the whole text's share of unknowns
_NOTABLE_PERCENT = 1


class Shown(NamedTuple):
    """Which of a kind's figures people see, by their keys."""

    beside_baselines: tuple[str, ...]
    by_source: tuple[str, ...]
    unit: str = "token"  # what an unknown is counted in


def _training_record(sources: list[SourceStats]) -> TrainingRecord:
    text = sum((source.learned for source in sources), Amount())
    return {"rows": text.rows, "bytes": text.bytes}


def measure_corpus(
    stats: CorpusStats,
    measure: Callable[[Subset], MeasurementsT],
    whole: MeasurementsT | None = None,
    bounds: Iterable[str] | None = None,
) -> MeasurementsT:
    """The figures of the whole text, unless they are given, and of each source and each language by itself.

    So a small source cannot hide behind a large one. `bounds` are the limits of size that applied in training.
    """
    measured: list[tuple[Subset, Measurements]] = []

    def measure_once(part: Subset) -> Measurements:
        """A label and a language are often the same sources."""
        for known, figures in measured:
            if known.sample == part.sample and list(map(id, known.training)) == list(map(id, part.training)):
                return figures
        figures = measure(part)
        figures["text"] = part.sample.record()
        share = round(stats.share_percent(part.training), 4)
        figures["training"] = _training_record(part.training) | {"share_percent": share}
        measured.append((part, figures))
        return figures

    whole = whole or measure(Subset(stats.sources, stats.sample))
    if "text" not in whole:
        whole["text"] = stats.sample.record()
    whole["training"] = _training_record(stats.sources)
    whole["accounts"] = [source.account.record(source.source.label) for source in stats.sources + stats.heldout_sources]
    if bounds is not None:
        whole["training"]["bounds"] = list(bounds)
    if sources := {label: measure_once(part) for label, part in stats.by_label().items()}:
        whole["sources"] = sources
    if languages := {language: measure_once(part) for language, part in stats.by_language().items()}:
        whole["languages"] = languages
    return whole


class SubwordMeasurements(Measurements, total=False):
    """With text to measure on, it also has the other keys of `Figures`."""

    tokens: int
    tokens_per_word: float
    lost_percent: float
    pattern: str  # if one was chosen in place of the default
    curve: list[list[float]]  # pairs of a vocabulary size and the bytes per token that it reaches


def measure_subwords(
    loaded: Loaded, baselines: Mapping[str, Store], consumer: Consumer, rows: list[str], encoded: Encoded | None = None
) -> SubwordMeasurements:
    """The figures of a tokenizer and its baselines on some rows. Pass `encoded` if it has encoded them already."""
    figures = cast(SubwordMeasurements, measure(loaded, rows, encoded))
    figures["baselines"] = {name: measure_baseline(consumer.load(store), rows) for name, store in baselines.items()}
    return figures


def _beside_baselines(name: str, measurements: Measurements, shown: Shown) -> Table:
    columns = {name: measurements, **measurements.get("baselines", {})}
    return figures_table(columns, shown.beside_baselines, shown.unit)


def _by_source(measurements: Measurements, shown: Shown) -> Table | None:
    """A row for each source, with its share of training. None with only one source."""
    rows = []
    for label, figures in measurements.get("sources", {}).items():
        training = figures["training"]
        cells = [figure_text(figures, key) for key in shown.by_source]
        share = f"{training['share_percent']:.1f}%"
        rows.append([label, size_text(training["bytes"]), share, *cells, figures["text"]["name"]])
    titles = [figure_title(key, shown.unit) for key in shown.by_source]
    table = Table(["Source", "Text", "Share", *titles, "Measured on"], rows, f"lrr{'r' * len(titles)}l")
    return table if rows else None


def report(reporter: Reporter, name: str, summary: str, measurements: Measurements, shown: Shown) -> None:
    """Say that the tokenizer called `name` is verified, and show what it leaves unknown and how it compares."""
    reporter.done("Verified", f"{summary} on {measurements['text']['name']}")
    if unknown := cast(dict[str, int], measurements.get("unknown_characters")):
        named = listing((f"{token_text(char)} ({count:,})" for char, count in unknown.items()), 8)
        words, rows = (figure_text(measurements, f"unknown_{what}_percent") for what in ("words", "rows"))
        reporter.note(f"{named}: in {words} of words and {rows} of rows")
    if measurements.get("baselines"):
        reporter.table(_beside_baselines(name, measurements, shown))
    if table := _by_source(measurements, shown):
        reporter.table(table)
    whole = measurements["unknown_percent"]
    for label, figures in measurements.get("sources", {}).items():
        if figures["unknown_percent"] >= max(_FAR_WORSE * whole, _NOTABLE_PERCENT):
            reporter.warn(
                f"{percent_text(figures['unknown_percent'])} of the {shown.unit}s of {label} are unknown, against "
                f"{percent_text(whole)} of the whole. If it is in another language, give each source its `language`: "
                "`options.cutoff_percent` and the checks then apply to each."
            )


class CardCleaning(NamedTuple):
    code: str  # that defines a function for each set of rules
    functions: dict[str, list[str]]  # the labels of the sources that each function is for, if there are several
    first: str  # the name of the first source's function


def _card_cleaning(cleanings: Cleanings, imports: tuple[str, ...]) -> CardCleaning:
    """One function called `clean`; or, if the sources' rules differ, one for each set, named after a source."""
    if len(cleanings.distinct()) == 1:
        return CardCleaning(functions_code({"clean": cleanings.first}, imports), {}, "clean")
    rules: dict[str, Cleaning] = {}
    labels: dict[str, list[str]] = {}
    for cleaning in cleanings.distinct():
        sources = [source for source in cleanings.sources if source.cleaning == cleaning]
        name = "clean_" + re.sub(r"[^A-Za-z0-9]", "_", sources[0].language or "other")
        if name in rules:
            name = f"{name}_{len(rules) + 1}"
        rules[name] = cleaning
        labels[name] = [source.label for source in sources]
    return CardCleaning(functions_code(rules, imports), labels, next(iter(rules)))


def card_facts(
    corpus: Corpus,
    stats: CorpusStats | None,
    measurements: Measurements,
    shown: Shown,
    choose_example: Callable[[list[str]], str],
    *imports: str,
) -> JsonObject:
    """What every card of a tokenizer shows: an example with its cleaning, which has `imports`, and the figures.

    The example is the recipe's, or is chosen from the first source's rows if anyone can read those on the Hub.
    """
    cleanings = corpus.cleaning.all()
    if text := corpus.cleaning.recipe.card.example:
        (cleaned,) = batch_cleaner(cleanings.first)(Ragged.of([text.encode()])).texts()
    else:
        first = stats.by_label().get(cleanings.sources[0].label) if stats and cleanings.sources else None
        sample = first.sample if first else stats.sample if stats else None
        text = cleaned = choose_example(sample.rows if sample and sample.is_open else [])
    return {
        "cleaning": _card_cleaning(cleanings, imports),
        "example": Example(text, cleaned),
        "figures": _beside_baselines("This tokenizer", measurements, shown) if stats else None,
        "by_source": _by_source(measurements, shown),
    }
