"""What a CTC vocabulary's card shows."""

from functools import partial
from itertools import islice
from pathlib import Path

from hubtok.artifact.card import CardParts
from hubtok.display import percent_text, token_text
from hubtok.kinds.speech.characters import EXAMPLE_ROWS, character_chart, character_facts, character_table, example_row
from hubtok.kinds.speech.ctc import processor as ctc
from hubtok.kinds.speech.ctc.processor import CtcMeasurements, TrainedCtc
from hubtok.languages import language_of
from hubtok.progress import Table
from hubtok.stages.kind import Context, read_template
from hubtok.stages.measure import card_facts

_METRICS = {"vocab_size": "Vocabulary size", "unknown_percent": "Unknown characters (%)"}
_MMS = "facebook/mms-1b-all"


def _first_example(trained: TrainedCtc, rows: list[str]) -> str:
    """An example for the first source's vocabulary. `rows` are those that its cleaning function is for."""
    options = trained.recipe.options
    language, layout = next(iter(trained.model.layouts.items()))
    char_counts = trained.counts.language_counts[language]
    covered = (row for row in rows if layout.known.issuperset(ctc.split_units(row, options)))
    usable = list(islice(covered, EXAMPLE_ROWS))
    characters = set("".join(usable))
    example = example_row(usable, characters | layout.known, char_counts)
    if not layout.known.issuperset(ctc.split_units(example, options)):  # a long row was cut short inside a unit
        example = example.rpartition(" ")[0] or example_row([], layout.known, char_counts)
    return example


def _languages_table(trained: TrainedCtc, measurements: CtcMeasurements) -> Table | None:
    """Each language's size and unknown characters, if each has a vocabulary of its own."""
    if not trained.model.per_language:
        return None
    rows = []
    for language, layout in trained.model.layouts.items():
        figures = measurements.get("languages", {}).get(language_of(language).tag)
        dropped = trained.counts.language_counts[language].dropped(layout.known)
        unknown = percent_text(figures["unknown_percent"]) if figures else ""
        rows.append([language, f"{len(layout.tokens):,}", f"{len(dropped):,}", unknown])
    return Table(["target_lang", "Tokens", "Characters dropped", "Unknown characters"], rows, "trrr")


def _checkpoint(trained: TrainedCtc) -> str:
    """The pretrained model that the card starts from."""
    named = trained.recipe.options.feature_extractor
    family = ctc.encoders_for(trained.model.extractor)
    if named and named in trained.pinned.public:
        return named.partition("@")[0]
    return _MMS if _has_adapters(trained) else family.checkpoint


def _has_adapters(trained: TrainedCtc) -> bool:
    """Whether the model is trained as MMS is, with an adapter for each language."""
    return trained.model.per_language and ctc.encoders_for(trained.model.extractor).prefix == "Wav2Vec2"


def card(trained: TrainedCtc, measurements: CtcMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example with its cleaning, the ids that a model needs, the figures and the characters."""
    options = trained.recipe.options
    processor = trained.model
    layout = processor.first
    unit = options.unit_name
    is_public = options.base in trained.pinned.public
    stats = trained.counts.stats
    choose_example = partial(_first_example, trained)
    imports = "from transformers import AutoProcessor"
    facts = card_facts(trained.pinned.corpus, stats, measurements, ctc.shown_figures(options), choose_example, imports)
    units = [
        layout.delimiter if piece == " " else piece for piece in ctc.split_units(facts["example"].cleaned, options)
    ]
    example_tokens = [piece if piece in layout.tokens else layout.roles.get("unk", piece) for piece in units]
    facts |= character_facts(measurements, options) | {
        "layout": layout,
        "unit": unit,
        "tags": options.tags,
        "sampling_rate": processor.extractor.get("sampling_rate"),
        "family": ctc.encoders_for(processor.extractor),
        "checkpoint": _checkpoint(trained),
        "has_adapters": _has_adapters(trained),
        "target_lang": next(iter(processor.layouts)),
        "default_language": processor.default_language,
        "language_count": len(processor.vocabularies),
        "by_language": _languages_table(trained, measurements),
        "ids": {role: layout.tokens.index(token) for role, token in layout.roles.items()},
        "example_tokens": [token_text(token) for token in example_tokens],
        "language_counts": {
            language: character_table(char_counts, processor.layouts[language].known, unit)
            for language, char_counts in trained.counts.language_counts.items()
        },
        "base": options.base and (options.base if is_public else "the base"),
        "base_checkpoint": (options.base or "").partition("@")[0] if is_public else "path/to/model",
        "own_base": trained.pinned.inputs.get("base") == ctc.OWN_REPO,
    }
    # The chart is of the pooled text, to which the cutoff does not apply if there are languages or weights.
    known = {token for one in processor.layouts.values() for token in one.known}
    chart = character_chart(
        trained.counts.char_counts, known, options.cutoff_percent if stats.is_pooled else None, unit
    )
    return CardParts(read_template(__package__, "card.md.j2"), facts, _METRICS, chart)
