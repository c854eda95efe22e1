"""What a CTC vocabulary's card shows."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import cast

from hubtok.artifact.card import CardParts
from hubtok.artifact.measure import leading
from hubtok.display import percent_text, token_text
from hubtok.hub.secrets import looks_private
from hubtok.kinds.ctc.census_views import census_chart, census_table
from hubtok.kinds.ctc.characters import Census
from hubtok.kinds.ctc.results import OWN_REPO, CtcMeasurements, Shares, TrainedCtc
from hubtok.progress import Table
from hubtok.stages.kind import Context, read_template
from hubtok.stages.parts import sources_table
from hubtok.stages.text import card_cleaning

_METRICS = {"vocab_size": "Vocabulary size", "unknown_percent": "Unknown characters (%)"}
_EXAMPLE_ROWS = 1000
_EXAMPLE_LENGTH = 24  # characters, as nearly as the rows allow


def _figures(measured: dict[str, Shares]) -> Table:
    """A column for each tokenizer."""
    columns = measured.values()
    rows = [
        ["Vocabulary", *(f"{one['vocab_size']:,}" for one in columns)],
        ["Unknown characters", *(percent_text(one["unknown_percent"]) for one in columns)],
        ["Words that hold one", *(percent_text(one["unknown_words_percent"]) for one in columns)],
        ["Rows that hold one", *(percent_text(one["unknown_rows_percent"]) for one in columns)],
    ]
    return Table(["", *measured], rows, "l" + "r" * len(measured))


def table_of_sources(measurements: CtcMeasurements) -> Table | None:
    """Each source's unknown characters, if there are several sources."""
    columns: dict[str, Callable[[CtcMeasurements], str]] = {
        "Unknown characters": lambda figures: percent_text(figures["unknown_percent"]),
        "Rows that hold one": lambda figures: percent_text(figures["unknown_rows_percent"]),
    }
    return sources_table(measurements, columns)


def _example(rows: list[str], known: set[str], census: Census) -> str:
    """A short row that the vocabulary covers, with nothing private in it; failing that, its commonest character."""
    usable = (row for row in rows if known.issuperset(row) and "<" not in row and not looks_private(row))
    candidates = leading(list(islice(usable, _EXAMPLE_ROWS)), 20_000, 40)
    chosen = min(candidates, key=lambda row: abs(len(row) - _EXAMPLE_LENGTH), default="").strip()
    return chosen or next(char for char in census.counts if char in known and char != " ")


def card(trained: TrainedCtc, measurements: CtcMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example with its cleaning, the ids that a model needs, the figures and the characters."""
    options = trained.recipe.options
    layout = trained.model
    census = trained.counts.census
    cleaning = card_cleaning(trained.pinned.corpus, trained.counts.survey, "from transformers import AutoProcessor")
    example = _example(cleaning.example_rows, layout.known, census)
    facts = {
        "layout": layout,
        "ids": {role: layout.tokens.index(token) for role, token in layout.roles.items()},
        "cleaning": cleaning,
        "by_source": table_of_sources(measurements),
        "example": example,
        "example_tokens": [token_text(char) for char in example.replace(" ", layout.delimiter)],
        "figures": _figures({"This tokenizer": cast(Shares, measurements), **measurements["baselines"]}),
        "characters": census_table(census, layout.known),
        "unknown": [token_text(char) for char in measurements["unknown_characters"]],
        "dropped": [token_text(char) for char in measurements["dropped"]],
        "cutoff": f"{options.cutoff_percent:g}",
        "base": options.model_dump(mode="json")["base"],
        "own_base": trained.pinned.inputs.get("base") == OWN_REPO,
    }
    # The chart is of the pooled text, to which the cutoff does not apply if there are languages or weights.
    survey = trained.counts.survey
    is_pooled = len({source.language for source in survey.sources}) == 1 and survey.weights is None
    chart = census_chart(census, layout.known, options.cutoff_percent if is_pooled else 0)
    return CardParts(read_template(__package__, "card.md.j2"), facts, _METRICS, chart)
