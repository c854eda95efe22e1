"""What an extended tokenizer's card shows."""

from pathlib import Path

from hubtok.artifact.card import CardParts
from hubtok.artifact.chart import line_chart
from hubtok.artifact.consumer import Loaded
from hubtok.artifact.tokenizer_json import TokenizerJson
from hubtok.display import token_text
from hubtok.kinds.bpe.card import METRICS, shared_facts
from hubtok.kinds.bpe.extension.results import ExtensionMeasurements, TrainedExtension
from hubtok.kinds.bpe.serving import runtime_facts
from hubtok.stages.kind import Context, read_template


def card(trained: TrainedExtension, measurements: ExtensionMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example as the base and the result cut it, and the figures of both."""
    base = trained.model.base
    loaded = Loaded(context.consumer, trained.recipe.name, folder)
    written = TokenizerJson(loaded.backend)

    facts = shared_facts(trained.pinned.corpus, trained.counts.survey, measurements)
    (example_ids,) = loaded.encode([facts["example"].cleaned]).ids
    (base_ids,) = base.loaded.encode([facts["example"].cleaned]).ids
    snapshot = base.pinned.public_snapshot

    facts |= runtime_facts(trained.recipe, loaded)
    facts |= {
        "base_repo": snapshot.address.repo if snapshot else None,
        "base_commit": snapshot.commit if snapshot else None,
        "base_figures": measurements["baselines"][base.pinned.name],
        "auto_class": base.auto_class,
        "example_tokens": [token_text(written.bytes_of(number)) for number in example_ids],
        "base_example_size": len(base_ids),
    }
    by_new_tokens = [(size - len(base.tokens), reached) for size, reached in measurements["curve"]]
    return CardParts(
        template=read_template(__package__, "card.md.j2"),
        facts=facts,
        metrics=METRICS,
        chart=line_chart("Bytes per token", "new tokens", by_new_tokens),
        options={"base": f"{snapshot.address.repo}@{snapshot.commit}"} if snapshot else {},
    )
