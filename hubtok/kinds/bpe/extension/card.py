"""What an extended tokenizer's card shows."""

from pathlib import Path
from typing import cast

from hubtok.artifact.card import CardParts
from hubtok.artifact.chart import line_chart
from hubtok.artifact.consumer import Loaded
from hubtok.artifact.measure import RENYI_ORDER, Figures, comparison
from hubtok.artifact.tokenizer_json import TokenizerJson
from hubtok.display import token_text
from hubtok.kinds.bpe.card import METRICS, example_text, table_of_sources
from hubtok.kinds.bpe.extension.results import ExtensionMeasurements, TrainedExtension
from hubtok.stages.kind import Context, read_template
from hubtok.stages.text import card_cleaning


def card(trained: TrainedExtension, measurements: ExtensionMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example as the base and the result cut it, and the figures of both."""
    base = trained.model.base
    corpus = trained.pinned.corpus
    loaded = Loaded(context.consumer, trained.recipe.name, folder)
    written = TokenizerJson(loaded.backend)

    cleaning = card_cleaning(corpus, trained.counts.survey, "from transformers import AutoTokenizer")
    is_cleaned = any(rules.is_left_to_the_user() for rules in corpus.cleaning.all().distinct())
    example = example_text(cleaning.example_rows)
    (example_ids,) = loaded.encode([example]).ids
    (base_ids,) = base.loaded.encode([example]).ids
    snapshot = base.pinned.store.snapshot

    facts = {
        "base_repo": snapshot.address.repo if snapshot else None,
        "base_commit": snapshot.commit if snapshot else None,
        "base_figures": measurements["baselines"][base.pinned.name],
        "has_timestamps": base.has_timestamps,
        "example": example,
        "example_tokens": [token_text(written.bytes_of(number)) for number in example_ids],
        "base_example_size": len(base_ids),
        "figures": comparison({"This tokenizer": cast(Figures, measurements), **measurements["baselines"]}),
        "cleaning": cleaning if is_cleaned else None,
        "by_source": table_of_sources(measurements),
        "renyi_order": RENYI_ORDER,
    }
    return CardParts(
        template=read_template(__package__, "card.md.j2"),
        facts=facts,
        metrics=METRICS,
        chart=line_chart("Bytes per token", "vocabulary size", measurements["curve"]),
        options={"base": base.pinned.pinned_name},
    )
