"""`hubtok compare` and `hubtok diff`: any tokenizers, on a text or against each other."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from hubtok.artifact.cleaning import Cleaner
from hubtok.artifact.store import Store
from hubtok.corpus.cleaning.by_source import CleaningPlan
from hubtok.corpus.cleaning.rules import Cleaning, CleaningRules
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.sampling import measurable_parts
from hubtok.corpus.source import Sources
from hubtok.corpus.stats import CorpusStats, Sample
from hubtok.errors import InputError
from hubtok.kinds import KINDS
from hubtok.parallel import available_cores
from hubtok.progress import Reporter
from hubtok.recipe.load import load_source
from hubtok.records import JsonObject, TextRecord
from hubtok.tokenizer.compare import Difference
from hubtok.tokenizer.compare_cleaning import StoredRules, cleaning_changes
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.measure import HELDOUT_SAMPLE_BYTES, TRAINING_SAMPLE_BYTES, measure_baseline
from hubtok.tokenizer.stored import Stored
from hubtok.tools.models import require_torch

Running = Callable[[list[str]], dict[str, JsonObject]]


class Comparison(NamedTuple):
    """Each tokenizer's figures on a sample of one text."""

    text: TextRecord
    figures: dict[str, JsonObject]
    cleaned: list[str]  # the tokenizers whose own cleaning rules were applied to it first
    sources: dict[str, "Comparison"]  # the same for each of its sources, if it has several


def _open_text(source: str, workers: int, reporter: Reporter) -> Corpus:
    recipe = load_source(source, "--text")
    return Corpus(Sources(recipe, reporter), CleaningPlan(recipe), workers, None, reporter)


def _rules(store: Store, language: str | None) -> Cleaning | None:
    """The rules that a tokenizer's users must apply to text in a language. None if there are none to apply."""
    recorded = StoredRules.of(store).read()
    if not recorded:
        return None
    cleanings = recorded[-1]  # the config's, which go with the tokenizer's files
    distinct = cleanings.distinct()
    try:
        cleaning = distinct[0] if len(distinct) == 1 else cleanings.for_language(language)
    except InputError as error:
        raise InputError(f"{store.name}: {error} For example: --text '{{path: FILE, language: CODE}}'") from None
    return cleaning if cleaning.is_left_to_the_user() else None


def _rows_for(store: Store, sample: Sample, language_of_row: dict[str, str | None]) -> list[str] | None:
    """The sample as the tokenizer's own rules clean it. None if it has no rules for its users to apply."""
    rules = {language: _rules(store, language) for language in set(language_of_row.values())}
    if not any(rules.values()):
        return None
    cleaners = {language: Cleaner(cleaning or Cleaning(CleaningRules())) for language, cleaning in rules.items()}
    first_language = next(iter(language_of_row.values()))  # for the sample's last row, which may be cut short
    pairs = ((cleaners[language_of_row.get(row, first_language)], row) for row in sample.rows)
    return [clean(row) for clean, row in pairs if clean.keeps(row)]


def _languages_of_rows(stats: CorpusStats) -> dict[str, str | None]:
    return {
        part: source.language
        for source in stats.sources
        if source.raw_sample
        for row in source.raw_sample.keyed.rows.strings()
        for part in measurable_parts(row.decode())
    }


def sample_for(store: Store, text: str, reporter: Reporter) -> list[str]:
    """A sample of a source's rows, cleaned by the tokenizer's own rules if it has any."""
    stats = _open_text(text, available_cores(), reporter).count(None, 0, TRAINING_SAMPLE_BYTES)
    return _rows_for(store, stats.sample, _languages_of_rows(stats)) or stats.sample.rows


def _compare_on(
    stats: CorpusStats, name: str, stores: list[Store], consumer: Consumer, run: Running | None
) -> Comparison:
    def compare_sample(sample: Sample, language_of_row: dict[str, str | None], name: str) -> Comparison:
        figures = {}
        cleaned = []
        for store in stores:
            rows = _rows_for(store, sample, language_of_row)
            if rows is not None:
                cleaned.append(store.name)
            figures[store.name] = measure_baseline(consumer.load(store), sample.rows if rows is None else rows)
        for model, more in (run(sample.rows) if run else {}).items():
            figures[model] |= more
        return Comparison(sample._replace(name=name).record(), figures, cleaned, {})

    language_of_row = _languages_of_rows(stats)
    sources = {label: compare_sample(part.sample, language_of_row, label) for label, part in stats.by_label().items()}
    return compare_sample(stats.sample, language_of_row, name)._replace(sources=sources)


def compare(
    tokenizers: list[str], texts: list[str], workers: int | None, reporter: Reporter, weights: bool = False
) -> Iterator[Comparison]:
    """Measure the tokenizers on each text in turn. A text is a path, or in YAML a source or a list of them."""
    stores = [Store.open(place) for place in tokenizers]
    with Consumer() as consumer:
        consumer.start()
        # All are opened before any is measured, so that a mistyped one fails at once.
        corpora = {text: _open_text(text, workers or available_cores(), reporter) for text in texts}
        run = None
        if weights:
            require_torch("--weights")
            from hubtok.tools.models.running import run_models

            run = partial(run_models, stores, consumer=consumer, reporter=reporter)
        for text, corpus in corpora.items():
            yield _compare_on(corpus.count(None, 0, HELDOUT_SAMPLE_BYTES), text, stores, consumer, run)


def _artifacts_in(store: Store) -> list[Stored]:
    """The kinds of stored files that a folder or a repo holds. It may hold both a tokenizer and a table."""
    known = dict.fromkeys(kind.stored() for kind in KINDS.values())
    found = [stored for stored in known if stored.holds(store)]
    if not found:
        raise InputError(f"{store.name} holds no tokenizer and no prefix table. Name the folder that has the files.")
    return found


def difference(old: Store, new: Store, consumer: Consumer) -> Difference:
    """What a model that was trained on `old` meets in `new`."""
    old_artifacts = _artifacts_in(old)
    compared = [stored.diff(old, new, consumer) for stored in _artifacts_in(new)]
    found = [part for part in compared if part is not None]
    if len(found) < len(old_artifacts):
        found.append(Difference((f"{old.name} holds a kind of artifact that {new.name} does not",)))
    return Difference.combined([*found, cleaning_changes(StoredRules.of(old), StoredRules.of(new))])
