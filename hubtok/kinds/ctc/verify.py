"""Prove that `AutoProcessor` gives the vocabulary back, and measure what it leaves unknown."""

from pathlib import Path

from hubtok.artifact.consumer import Consumer, Loaded
from hubtok.artifact.measure import leading
from hubtok.artifact.store import Store
from hubtok.corpus.survey import Sample
from hubtok.display import percent_text, shortened, token_text
from hubtok.errors import InputError, listing
from hubtok.kinds.ctc.card import table_of_sources
from hubtok.kinds.ctc.characters import Census, coverage
from hubtok.kinds.ctc.layout import Layout
from hubtok.kinds.ctc.results import OWN_REPO, CtcBase, CtcMeasurements, Shares, TrainedCtc
from hubtok.kinds.ctc.warnings import badly_served_sources
from hubtok.progress import Reporter
from hubtok.stages.kind import Context
from hubtok.stages.parts import add_parts
from hubtok.stages.verification import VerificationError

_ENCODED_CHARACTERS = 50_000  # the CTC tokenizer is plain Python, so only this much of the sample is encoded
_LONGEST_ROW = 2000


def _check_description(layout: Layout, loaded: Loaded) -> None:
    found = loaded.description
    same_ids = found.vocab == layout.vocab and found.size == found.base_size == len(layout.tokens)
    if not same_ids or found.roles != layout.roles or found.delimiter != layout.delimiter:
        raise VerificationError("the vocabulary or the special tokens differ once loaded")
    class_name, settings = loaded.processor()
    rate = settings.get("sampling_rate")
    if class_name != layout.processor_class or rate != layout.extractor.get("sampling_rate"):
        raise VerificationError(f"AutoProcessor gives a {class_name} at {rate} Hz")


def _check_encoding(layout: Layout, loaded: Loaded, sample: list[str]) -> None:
    """Check that each character, doubled and alone, and the start of the sample get their ids and decode again."""
    vocab = layout.vocab
    known = layout.known
    characters = [token for token in vocab if len(token) == 1 and not token.isspace() and token != layout.delimiter]
    rows = [f"{char}{char} {char}" for char in characters] + leading(sample, _ENCODED_CHARACTERS, _LONGEST_ROW)
    longer_tokens = [token for token in vocab if len(token) > 1]
    rows = [row for row in rows if not any(token in row for token in longer_tokens)]

    encoded = loaded.encode(rows)
    unknown_id = vocab.get(layout.roles.get("unk", ""))
    for number, row in enumerate(rows):
        expected = [vocab.get(char, unknown_id) for char in row.replace(" ", layout.delimiter)]
        if encoded.ids[number] != expected:
            raise VerificationError(f"{shortened(row)!r} gets other ids than its characters'")
        decoded = encoded.changed.get(number, row.strip())
        if known.issuperset(row) and decoded != row.strip():
            raise VerificationError(f"{shortened(row)!r} decodes as {shortened(decoded)!r}")


def _measure_baseline(loaded: Loaded, rows: list[str]) -> Shares:
    found = loaded.description
    if not found.delimiter:
        raise InputError(
            f"{loaded.name} is not a CTC tokenizer, so it has no coverage to compare. Correct `card.baselines`."
        )
    if found.changes_case:
        rows = [row.upper() for row in rows]
    covered = coverage(rows, {*found.vocab, " "})
    return {
        "vocab_size": found.size,
        "unknown_percent": covered.unknown_percent,
        "unknown_words_percent": covered.unknown_words_percent,
        "unknown_rows_percent": covered.unknown_rows_percent,
    }


def _measure(trained: TrainedCtc, census: Census, sample: Sample, consumer: Consumer) -> CtcMeasurements:
    """The figures of the vocabulary and its baselines, for training text with this census and on this sample."""
    layout = trained.model
    rows = sample.rows
    covered = coverage(rows, layout.known)
    text = sample.record()
    baselines = trained.pinned.baselines
    return {
        "vocab_size": len(layout.tokens),
        "total_characters": census.total,
        "dropped": census.dropped(layout.known),
        "text": text,
        "bytes_per_token": round(text["bytes"] / sum(map(len, rows)), 4),
        "unknown_percent": covered.unknown_percent,
        "unknown_words_percent": covered.unknown_words_percent,
        "unknown_rows_percent": covered.unknown_rows_percent,
        "unknown_characters": covered.unknown_characters,
        "baselines": {name: _measure_baseline(consumer.load(store), rows) for name, store in baselines.items()},
    }


def _base_record(trained: TrainedCtc, base: Store) -> CtcBase:
    """What `hubtok.torch.grow_model` needs to tell the base's model from another."""
    rows = base.json("config.json").get("vocab_size")
    return {
        "name": trained.recipe.options.model_dump(mode="json")["base"],
        "size": len(trained.counts.start.tokens),
        "model_rows": rows if isinstance(rows, int) else None,
    }


def _report(measurements: CtcMeasurements, reporter: Reporter) -> None:
    unknown = percent_text(measurements["unknown_percent"])
    reporter.done("Verified", f"AutoProcessor loads it; {unknown} unknown on {measurements['text']['name']}")
    characters = measurements["unknown_characters"]
    if characters:
        named = listing((f"{token_text(char)} ({count:,})" for char, count in characters.items()), 8)
        words = percent_text(measurements["unknown_words_percent"])
        rows = percent_text(measurements["unknown_rows_percent"])
        reporter.note(f"{named}: in {words} of words and {rows} of rows")
    table = table_of_sources(measurements)
    if table:
        reporter.table(table)
    for warning in badly_served_sources(measurements):
        reporter.warn(warning)


def verify(trained: TrainedCtc, folder: Path, context: Context) -> CtcMeasurements:
    """Load the written files as a consumer does, check them, and measure the whole text and each part of it."""
    survey = trained.counts.survey
    loaded = Loaded(context.consumer, trained.recipe.name, folder)
    _check_description(trained.model, loaded)
    _check_encoding(trained.model, loaded, survey.sample.rows)

    measurements = _measure(trained, trained.counts.census, survey.sample, context.consumer)
    measurements["training"] = {"rows": survey.rows, "bytes": survey.bytes}
    if trained.pinned.base and trained.pinned.inputs["base"] != OWN_REPO:
        measurements["base"] = _base_record(trained, trained.pinned.base)
    add_parts(
        measurements, survey, lambda part: _measure(trained, Census.of(part.training), part.sample, context.consumer)
    )
    _report(measurements, context.reporter)
    return measurements
