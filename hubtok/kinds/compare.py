"""Compare, measure or export stored files of any kind."""

from collections.abc import Iterator
from typing import Any

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.measure import measure
from hubtok.artifact.store import Store
from hubtok.cleaning.rules import Cleaning
from hubtok.comparison.difference import Difference
from hubtok.comparison.settings import cleaning_changes
from hubtok.errors import InputError, listing
from hubtok.kinds import KINDS
from hubtok.kinds.base import Exported, Kind
from hubtok.parallel import available_cores
from hubtok.progress import Reporter
from hubtok.recipe.load import load_source


def kinds_in(store: Store) -> list[Kind]:
    """A repo may hold a tokenizer and a table."""
    found = list({kind.package: kind for kind in KINDS.values() if kind.stored.holds(store)}.values())
    if not found:
        raise InputError(f"{store.name} holds no tokenizer and no prefix table. Name the folder that has the files.")
    return found


def difference(old: Store, new: Store, consumer: Consumer) -> Difference:
    before, kinds = kinds_in(old), kinds_in(new)
    found = [part for kind in kinds if (part := kind.stored.diff(old, new, consumer)) is not None]
    if len(found) < len(before):
        found.append(Difference((f"{old.name} holds a kind of artifact that {new.name} does not",)))
    return Difference.combined([*found, cleaning_changes(old, new)])


def measure_on(
    tokenizers: list[str], sources: list[str], workers: int | None, reporter: Reporter
) -> Iterator[tuple[dict[str, Any], dict[str, dict[str, Any]]]]:
    """For each source in turn, the record of a sample of it, and each tokenizer's measurements on that sample."""
    from hubtok.corpus.corpus import Corpus
    from hubtok.corpus.source import Sources
    from hubtok.kinds.bpe.training import HELDOUT_SAMPLE_BYTES

    stores = [Store.open(place) for place in tokenizers]
    workers = workers or available_cores()
    with Consumer() as consumer:
        consumer.start()
        corpora = {}
        for source in sources:  # all are found before any is measured, so that a mistyped one fails at once
            recipe = load_source(source, "--text")
            corpora[source] = Corpus(Sources(recipe, reporter), Cleaning(recipe.clean), workers, None, reporter)
        for source, corpus in corpora.items():
            sample = corpus.survey(None, 0, HELDOUT_SAMPLE_BYTES).sample
            record = sample._replace(name=source).record()
            del record["heldout"]
            yield record, {store.name: measure(consumer.load(store), sample.rows) for store in stores}


def export(store: Store, format: str, consumer: Consumer) -> Exported:
    exports = {name: write for kind in kinds_in(store) for name, write in kind.stored.EXPORTS.items()}
    if format not in exports:
        raise InputError(f"{store.name} cannot be written as {format}. Its formats are: {listing(exports)}.")
    return exports[format](store, consumer)
