"""`hubtok compare`: measure any tokenizers on any text."""

from collections.abc import Iterator
from typing import NamedTuple

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.measure import HELDOUT_SAMPLE_BYTES, Figures, measure
from hubtok.artifact.store import Store
from hubtok.cleaning.rules import Cleaning
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.source import Sources
from hubtok.parallel import available_cores
from hubtok.progress import Reporter
from hubtok.recipe.load import load_source
from hubtok.records import TextRecord


class Comparison(NamedTuple):
    """Each tokenizer's figures on a sample of one text."""

    text: TextRecord
    figures: dict[str, Figures]


def _open_text(source: str, workers: int, reporter: Reporter) -> Corpus:
    recipe = load_source(source, "--text")
    return Corpus(Sources(recipe, reporter), Cleaning.of(recipe.clean, []), workers, None, reporter)


def compare(tokenizers: list[str], sources: list[str], workers: int | None, reporter: Reporter) -> Iterator[Comparison]:
    """Measure the tokenizers on each source in turn. A source is a path, or a mapping in YAML."""
    stores = [Store.open(place) for place in tokenizers]
    with Consumer() as consumer:
        consumer.start()
        # All are opened before any is measured, so that a mistyped one fails at once.
        corpora = {source: _open_text(source, workers or available_cores(), reporter) for source in sources}
        for source, corpus in corpora.items():
            sample = corpus.survey(None, 0, HELDOUT_SAMPLE_BYTES).sample
            text = sample.record()
            text["name"] = source
            yield Comparison(text, {store.name: measure(consumer.load(store), sample.rows) for store in stores})
