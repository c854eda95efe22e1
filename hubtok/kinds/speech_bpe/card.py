"""What the card of a speech model's subwords shows."""

from collections.abc import Callable
from pathlib import Path

from hubtok.artifact.card import CardParts
from hubtok.artifact.consumer import Loaded
from hubtok.display import percent_text, token_text
from hubtok.kinds.ctc.card import example_row
from hubtok.kinds.ctc.census_views import census_chart, census_table
from hubtok.kinds.ctc.cutoff import cutoff_text
from hubtok.kinds.speech_bpe.files import blank_id
from hubtok.kinds.speech_bpe.results import SpeechMeasurements, TrainedSpeechBpe
from hubtok.progress import Table
from hubtok.stages.kind import Context, read_template
from hubtok.stages.parts import sources_table
from hubtok.stages.text import card_cleaning

_METRICS = {
    "vocab_size": "Vocabulary size",
    "tokens_per_word": "Tokens per word",
    "unknown_percent": "Unknown characters (%)",
}
_IMPORTS = (
    "from huggingface_hub import hf_hub_download",
    "from sentencepiece import SentencePieceProcessor",
    "from transformers import AutoTokenizer",
)


def table_of_sources(measurements: SpeechMeasurements) -> Table | None:
    """Each source's figures, if there are several sources."""
    columns: dict[str, Callable[[SpeechMeasurements], str]] = {
        "Tokens per word": lambda figures: f"{figures['tokens_per_word']:.2f}",
        "Unknown characters": lambda figures: percent_text(figures["unknown_percent"]),
    }
    return sources_table(measurements, columns)


def _figures(measurements: SpeechMeasurements) -> Table:
    """A column for each tokenizer."""
    columns = [measurements, *measurements["baselines"].values()]
    rows = [
        ["Vocabulary", *(f"{one['vocab_size']:,}" for one in columns)],
        ["Tokens per word", *(f"{one['tokens_per_word']:.2f}" for one in columns)],
        ["Bytes per token", *(f"{one['bytes_per_token']:.2f}" for one in columns)],
    ]
    return Table(["", "This tokenizer", *measurements["baselines"]], rows, "l" + "r" * len(columns))


def card(trained: TrainedSpeechBpe, measurements: SpeechMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example with its cleaning, the ids that a model needs, the figures and the characters."""
    options = trained.recipe.options
    pieces = trained.model
    survey = trained.counts.survey
    census = trained.counts.census
    cleaning = card_cleaning(trained.pinned.corpus, survey, *_IMPORTS)
    example = cleaning.example(lambda rows: example_row(rows, pieces.known, census))
    (example_ids,) = Loaded(context.consumer, trained.recipe.name, folder).encode([example.cleaned]).ids
    names = pieces.names
    facts = {
        "pieces": pieces,
        "blank_id": blank_id(pieces),
        "cleaning": cleaning,
        "example": example,
        "example_tokens": [token_text(names[number]) for number in example_ids],
        "figures": _figures(measurements),
        "by_source": table_of_sources(measurements),
        "characters": census_table(census, pieces.known),
        "unknown": [token_text(char) for char in measurements["unknown_characters"]],
        "dropped": [token_text(char) for char in measurements["dropped"]],
        "cutoff": cutoff_text(options, "languages" in measurements),
    }
    chart = census_chart(census, pieces.known, options.cutoff_percent if survey.is_pooled else None)
    template = read_template(__package__, "card.md.j2")
    return CardParts(template, facts, _METRICS, chart, {"vocab_size": len(names)})
