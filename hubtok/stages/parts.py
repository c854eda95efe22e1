"""Measure each source and each language by itself, so that a small one cannot hide behind a large one."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from hubtok.corpus.survey import Part, Survey
from hubtok.display import size_text
from hubtok.progress import Table
from hubtok.records import Measurements

MeasurementsT = TypeVar("MeasurementsT", bound=Measurements)


def add_parts(measurements: MeasurementsT, survey: Survey, measure: Callable[[Part], MeasurementsT]) -> None:
    """Add `sources` and `languages` to the measurements of the whole, where the recipe has such parts."""
    measured: list[tuple[Part, Measurements]] = []

    def measure_once(part: Part) -> Measurements:
        """A label and a language are often the same sources."""
        for known, figures in measured:
            if known.sample == part.sample and list(map(id, known.training)) == list(map(id, part.training)):
                return figures
        figures = measure(part)
        figures["text"] = part.sample.record()
        figures["training"] = {
            "rows": sum(source.rows for source in part.training),
            "bytes": sum(source.bytes for source in part.training),
            "share_percent": round(survey.share_percent(part.training), 4),
        }
        measured.append((part, figures))
        return figures

    sources = {label: measure_once(part) for label, part in survey.by_label().items()}
    languages = {language: measure_once(part) for language, part in survey.by_language().items()}
    if sources:
        measurements["sources"] = sources
    if languages:
        measurements["languages"] = languages


def sources_table(measurements: Measurements, columns: Mapping[str, Callable[[MeasurementsT], str]]) -> Table | None:
    """A row for each source, with its share of training and the kind's own `columns`. None with only one source."""
    rows = []
    for label, figures in measurements.get("sources", {}).items():
        training = figures["training"]
        own_cells = [cell(figures) for cell in columns.values()]  # type: ignore[arg-type]  # a part has its whole's type
        share = f"{training['share_percent']:.1f}%"
        rows.append([label, size_text(training["bytes"]), share, *own_cells, figures["text"]["name"]])
    if not rows:
        return None
    return Table(["Source", "Text", "Share", *columns, "Measured on"], rows, "lrr" + "r" * len(columns) + "l")
