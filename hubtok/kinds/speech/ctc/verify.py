"""Prove that `AutoProcessor` gives the vocabulary back, and measure what it leaves unknown."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.corpus.cleaning.rules import chained
from hubtok.corpus.stats import CorpusStats, Sample, Subset
from hubtok.display import percent_text
from hubtok.errors import InputError, VerificationError
from hubtok.kinds.speech.characters import CharCounts, new_text_percent, summed_coverage
from hubtok.kinds.speech.ctc import processor as ctc
from hubtok.kinds.speech.ctc.processor import CtcBase, CtcLayout, CtcMeasurements, Processor, TrainedCtc
from hubtok.kinds.speech.ctc.recipe import CtcOptions
from hubtok.languages import language_of
from hubtok.records import JsonObject
from hubtok.stages.kind import Context
from hubtok.stages.measure import measure_corpus, report
from hubtok.stages.verify import check_vocabulary, load_written
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.ctc import PHONEME_CLASS, language_vocabularies
from hubtok.tokenizer.measure import leading

_ENCODED_CHARACTERS = 50_000  # the CTC tokenizer is plain Python, so only this much of the sample is encoded
_LONGEST_ROW = 2000

Parts = dict[str, Subset]  # by the language of the vocabulary that each is measured with


def _check_description(processor: Processor, language: str, loaded: Loaded) -> None:
    found = loaded.description
    where = f" in {language}" if language else ""
    check_vocabulary(loaded, processor.vocabularies[language], processor.first.roles, where)
    is_alike = (found.delimiter or "", found.class_name) == (processor.first.delimiter, processor.tokenizer_class)
    if not is_alike or found.base_size != found.size:
        raise VerificationError(f"the vocabulary or the special tokens differ once loaded{where}")


def _check_processor(processor: Processor, loaded: Loaded) -> None:
    class_name, settings = loaded.processor()
    rate = settings.get("sampling_rate")
    if class_name != processor.processor_class or rate != processor.extractor.get("sampling_rate"):
        raise VerificationError(f"AutoProcessor gives a {class_name} at {rate} Hz")
    extractor_class = settings.get("feature_extractor_type")
    if extractor_class != processor.extractor.get("feature_extractor_type"):
        raise VerificationError(f"AutoProcessor gives a {extractor_class}")


def _probes(layout: CtcLayout, options: CtcOptions, sample: list[str]) -> list[str]:
    """Each unit, doubled and alone, and the start of the sample. Rows that name a base's own tags are left out."""
    rows = leading(sample, _ENCODED_CHARACTERS, _LONGEST_ROW)
    if layout.spaced:
        units = [token for token in layout.tokens if token not in layout.roles.values() and token.split() == [token]]
        rows = [f"{unit} {unit}" for unit in units] + [row.strip() for row in rows]
        return [row for row in rows if not any(token in row for token in layout.roles.values())]
    characters = [token for token in layout.tokens if len(token) == 1 and not token.isspace()]
    units = [unit for unit in characters + options.tags if unit != layout.delimiter]
    rows = [f"{unit}{unit} {unit}" for unit in units] + rows
    undeclared = [token for token in layout.tokens if len(token) > 1 and token not in options.tags]
    return [row for row in rows if not any(token in row for token in undeclared)]


def _check_encoding(
    layout: CtcLayout, options: CtcOptions, loaded: Loaded, rows: list[str], delimit: Callable[[str], str]
) -> None:
    """Check that the rows get the ids of their units and decode again. `delimit` is the last step of cleaning."""
    vocab, known = layout.vocab, layout.known
    texts = [delimit(row) for row in rows]
    encoded = loaded.encode(texts)
    unknown_id = vocab.get(layout.roles.get("unk", ""))
    for number, row in enumerate(rows):
        units = ctc.split_units(row, options)
        expected = [vocab.get(layout.delimiter if unit == " " else unit, unknown_id) for unit in units]
        if encoded.ids[number] != expected:
            raise VerificationError(f"a row gets other ids than its {options.unit_name}s'")
        decoded = encoded.changed.get(number, texts[number].strip())
        if known.issuperset(units) and decoded != row.strip():
            raise VerificationError("a row decodes as other text")


def _measure_baseline(store: Store, parts: Parts, options: CtcOptions, consumer: Consumer) -> JsonObject:
    """A baseline's coverage. If it has a vocabulary for a part's language, that one is measured."""
    found = consumer.load(store).description
    has_spaced_units = found.class_name == PHONEME_CLASS
    if not found.delimiter and not has_spaced_units:
        raise InputError(
            f"{store.name} is not a CTC tokenizer, so it has no coverage to compare. Correct `card.baselines`."
        )
    if has_spaced_units != options.spaced:
        raise InputError(
            f"{store.name} is a {found.class_name}, which cannot be compared with `options.units: {options.units}`. "
            "Correct `card.baselines`."
        )
    nested = language_vocabularies(store)
    sizes, unknowns = [], []
    for language, part in parts.items():
        codes = language_of(language).codes if language else ()
        vocab = next((nested[code] for code in codes if code in nested), found.vocab)
        rows = part.sample.rows
        if found.changes_case and not has_spaced_units:
            rows = [row.upper() for row in rows]
        sizes.append(len(vocab))
        unknowns.append(ctc.unknown_units(rows, {*vocab, " "}, options))
    shares = {key: share for key, share in summed_coverage(unknowns).items() if key.endswith("percent")}
    return {"vocab_size": sizes[0] if nested else found.size, **shares}


def _measure(trained: TrainedCtc, parts: Parts, consumer: Consumer) -> CtcMeasurements:
    """The figures of the tokenizer and its baselines on some parts together. The size is the first part's."""
    options = trained.recipe.options
    layouts = trained.model.layouts
    total = 0
    dropped = Counter[str]()
    for language, part in parts.items():
        char_counts = CharCounts.of(part.training, options.spaced)
        total += char_counts.total
        dropped.update(char_counts.dropped(layouts[language].known))

    # A language with no held-out text is left out of figures that are said to be on held-out text.
    measured = {language: part for language, part in parts.items() if part.sample.heldout} or parts
    samples = [part.sample for part in measured.values()]
    rows = [row for sample in samples for row in sample.rows]
    name = " and ".join(dict.fromkeys(sample.name for sample in samples))
    text = Sample(rows, name, samples[0].heldout, all(sample.whole for sample in samples)).record()
    unknowns = [ctc.unknown_units(part.sample.rows, layouts[key].known, options) for key, part in measured.items()]
    tokens = sum(len(ctc.split_units(row, options)) for row in rows)
    baselines = trained.pinned.baselines
    return {
        "vocab_size": len(layouts[next(iter(parts))].tokens),
        "total_characters": total,
        "dropped": dict(dropped.most_common()),
        "text": text,
        "bytes_per_token": round(text["bytes"] / max(tokens, 1), 4),
        **summed_coverage(unknowns),  # type: ignore[typeddict-item]
        "baselines": {name: _measure_baseline(store, measured, options, consumer) for name, store in baselines.items()},
    }


def _whole_text(stats: CorpusStats, processor: Processor) -> Parts:
    if not processor.per_language:
        return {ctc.EVERY_LANGUAGE: Subset(stats.sources, stats.sample)}
    by_language = stats.by_language()
    parts = {}
    for language in processor.layouts:
        no_text = Subset(ctc.in_language(stats, language).sources, Sample([], stats.sample_name, False, True))
        parts[language] = by_language.get(language_of(language).tag, no_text)
    return parts


def _language_of_part(part: Subset, stats: CorpusStats, processor: Processor) -> str:
    """The language of the vocabulary that a source's or a language's part is measured with."""
    if not processor.per_language:
        return ctc.EVERY_LANGUAGE
    sources = part.training
    if not sources:
        labels = [label for label, other in stats.by_label().items() if not other.training and other == part]
        sources = [source for source in stats.heldout_sources if source.source.label in labels]
    return next(language for language in processor.layouts if language_of(language).tag == sources[0].language)


def _base_record(trained: TrainedCtc, base: Store) -> CtcBase:
    """What `hubtok.torch.grow_model` needs to tell the base's model from another."""
    rows = base.json("config.json").get("vocab_size")
    sizes = {language: len(vocab) for language, vocab in trained.model.base_vocabularies.items()}
    record: CtcBase = {
        "name": base.public_name or "the base",
        "size": sizes.get(trained.model.default_language, 0),
        "model_rows": rows if isinstance(rows, int) else None,
    }
    if language_vocabularies(base):
        record["languages"] = sizes
    return record


def verify(trained: TrainedCtc, folder: Path, context: Context) -> CtcMeasurements:
    """Load the written files as a consumer does, check them, and measure the whole text and each part of it."""
    options = trained.recipe.options
    processor = trained.model
    stats = trained.counts.stats
    consumer = context.consumer
    whole_text = _whole_text(stats, processor)
    delimit = chained(trained.pinned.corpus.cleaning.all().first.delimiting())

    loaded = load_written(trained.recipe, folder, context)
    _check_description(processor, processor.default_language, loaded)
    _check_processor(processor, loaded)
    written = Store.of_folder(trained.recipe.name, folder)
    for language, layout in processor.layouts.items():
        tokenizer = loaded
        if language != processor.default_language:
            config = written.json(TOKENIZER_CONFIG) | {"target_lang": language}
            tokenizer = consumer.load(written.edited({TOKENIZER_CONFIG: json_bytes(config)}))
            _check_description(processor, language, tokenizer)
        _check_encoding(layout, options, tokenizer, _probes(layout, options, whole_text[language].sample.rows), delimit)

    def measure_part(part: Subset) -> CtcMeasurements:
        return _measure(trained, {_language_of_part(part, stats, processor): part}, consumer)

    figures = measure_corpus(stats, measure_part, whole=_measure(trained, whole_text, consumer))
    if trained.pinned.base and trained.pinned.inputs["base"] != ctc.OWN_REPO:
        figures["base"] = _base_record(trained, trained.pinned.base)
    summary = f"AutoProcessor loads it; {percent_text(figures['unknown_percent'])} unknown"
    if not figures["text"]["heldout"]:
        counts, starts = trained.counts.language_counts, trained.counts.start.layouts
        figures["new_text_unknown_percent"] = share = max(
            new_text_percent(counts[code], layout.known, starts[code].known if "base" in figures else ())
            for code, layout in processor.layouts.items()
        )
        summary = summary.replace("; ", f"; about {percent_text(share)} of new text will be unknown, and ")
    report(context.reporter, trained.recipe.name, summary, figures, ctc.shown_figures(options))
    return figures
