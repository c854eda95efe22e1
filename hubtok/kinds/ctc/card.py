"""What a CTC vocabulary's card shows."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import cast

from hubtok.artifact.card import CardParts
from hubtok.artifact.measure import leading
from hubtok.display import percent_text, token_text
from hubtok.kinds.ctc.census_views import census_chart, census_table
from hubtok.kinds.ctc.characters import Census
from hubtok.kinds.ctc.cutoff import cutoff_text
from hubtok.kinds.ctc.extractor import family_of
from hubtok.kinds.ctc.results import OWN_REPO, CtcMeasurements, Shares, TrainedCtc
from hubtok.kinds.ctc.units import split_units
from hubtok.languages import language_of
from hubtok.progress import Table
from hubtok.secrets import looks_private
from hubtok.stages.kind import Context, read_template
from hubtok.stages.parts import sources_table
from hubtok.stages.text import card_cleaning

_METRICS = {"vocab_size": "Vocabulary size", "unknown_percent": "Unknown characters (%)"}
_MMS = "facebook/mms-1b-all"
_EXAMPLE_ROWS = 1000
_EXAMPLE_LETTERS = 5
_EXAMPLE_LENGTH = 24  # characters, as nearly as the rows allow


def _figures(measured: dict[str, Shares], unit: str) -> Table:
    """A column for each tokenizer."""
    columns = measured.values()
    rows = [
        ["Vocabulary", *(f"{one['vocab_size']:,}" for one in columns)],
        [f"Unknown {unit}s", *(percent_text(one["unknown_percent"]) for one in columns)],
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


def example_row(rows: list[str], known: set[str], census: Census) -> str:
    """A short row that the vocabulary covers, with nothing private in it; failing that, its commonest letters."""
    usable = (row for row in rows if known.issuperset(row) and "<" not in row and not looks_private(row))
    candidates = leading(list(islice(usable, _EXAMPLE_ROWS)), 20_000, 40)
    chosen = min(candidates, key=lambda row: abs(len(row) - _EXAMPLE_LENGTH), default="").strip()
    units = [unit for unit in census.counts if unit in known and unit != " "]
    letters = [unit for unit in units if unit.isalpha()] or units
    return chosen or " ".join(sorted(letters[:_EXAMPLE_LETTERS]))


def _first_example(trained: TrainedCtc, rows: list[str]) -> str:
    """An example for the first source's vocabulary. `rows` are those that its cleaning function is for."""
    options = trained.recipe.options
    language, layout = next(iter(trained.model.layouts.items()))
    census = trained.counts.censuses[language]
    covered = (row for row in rows if layout.known.issuperset(split_units(row, options)))
    usable = list(islice(covered, _EXAMPLE_ROWS))
    characters = set("".join(usable))
    example = example_row(usable, characters | layout.known, census)
    if not layout.known.issuperset(split_units(example, options)):  # a long row was cut inside a unit
        example = example.rpartition(" ")[0] or example_row([], layout.known, census)
    return example


def _languages_table(trained: TrainedCtc, measurements: CtcMeasurements) -> Table | None:
    """Each language's size and unknown characters, if each has a vocabulary of its own."""
    if not trained.model.per_language:
        return None
    rows = []
    for language, layout in trained.model.layouts.items():
        figures = measurements.get("languages", {}).get(language_of(language).tag)
        dropped = trained.counts.censuses[language].dropped(layout.known)
        unknown = percent_text(figures["unknown_percent"]) if figures else ""
        rows.append([language, f"{len(layout.tokens):,}", f"{len(dropped):,}", unknown])
    return Table(["target_lang", "Tokens", "Characters dropped", "Unknown characters"], rows, "trrr")


def _checkpoint(trained: TrainedCtc) -> str:
    """The pretrained model that the card starts from."""
    named = trained.recipe.options.feature_extractor
    family = family_of(trained.model.extractor)
    if named and named in trained.pinned.public:
        return named.partition("@")[0]
    return _MMS if _has_adapters(trained) else family.checkpoint


def _has_adapters(trained: TrainedCtc) -> bool:
    """Whether the model is trained as MMS is, with an adapter for each language."""
    return trained.model.per_language and family_of(trained.model.extractor).prefix == "Wav2Vec2"


def card(trained: TrainedCtc, measurements: CtcMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example with its cleaning, the ids that a model needs, the figures and the characters."""
    options = trained.recipe.options
    processor = trained.model
    layout = processor.first
    unit = options.unit_name
    cleaning = card_cleaning(trained.pinned.corpus, trained.counts.survey, "from transformers import AutoProcessor")
    example = cleaning.example(lambda rows: _first_example(trained, rows))
    units = [layout.delimiter if piece == " " else piece for piece in split_units(example.cleaned, options)]
    example_tokens = [piece if piece in layout.tokens else layout.roles.get("unk", piece) for piece in units]
    facts = {
        "layout": layout,
        "unit": unit,
        "tags": options.tags,
        "sampling_rate": processor.extractor.get("sampling_rate"),
        "family": family_of(processor.extractor),
        "checkpoint": _checkpoint(trained),
        "has_adapters": _has_adapters(trained),
        "target_lang": next(iter(processor.layouts)),
        "default_language": processor.default_language,
        "language_count": len(processor.vocabularies),
        "by_language": _languages_table(trained, measurements),
        "ids": {role: layout.tokens.index(token) for role, token in layout.roles.items()},
        "cleaning": cleaning,
        "by_source": table_of_sources(measurements),
        "example": example,
        "example_tokens": [token_text(token) for token in example_tokens],
        "figures": _figures({"This tokenizer": cast(Shares, measurements), **measurements["baselines"]}, unit),
        "censuses": {
            language: census_table(census, processor.layouts[language].known, unit)
            for language, census in trained.counts.censuses.items()
        },
        "unknown": [token_text(char) for char in measurements["unknown_characters"]],
        "dropped": [token_text(char) for char in measurements["dropped"]],
        "cutoff": cutoff_text(options, "languages" in measurements),
        "base": options.base and (options.base if options.base in trained.pinned.public else "the base"),
        "own_base": trained.pinned.inputs.get("base") == OWN_REPO,
    }
    # The chart is of the pooled text, to which the cutoff does not apply if there are languages or weights.
    survey = trained.counts.survey
    known = {token for one in processor.layouts.values() for token in one.known}
    chart = census_chart(trained.counts.census, known, options.cutoff_percent if survey.is_pooled else None, unit)
    return CardParts(read_template(__package__, "card.md.j2"), facts, _METRICS, chart)
