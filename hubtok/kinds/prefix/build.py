"""The stages of a prefix table's build. Verification checks every row of the written file against the definition."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from hubtok.artifact.card import CardParts
from hubtok.artifact.markup import Bar, bar_chart
from hubtok.artifact.store import Store
from hubtok.display import shortened, token_text
from hubtok.errors import VerificationError
from hubtok.kinds.prefix.recipe import PrefixRecipe
from hubtok.kinds.prefix.tokens import TokenSource
from hubtok.records import Measurements, TokenizerRecord
from hubtok.stages.kind import Context, Pinned, Stages, Trained, read_template
from hubtok.tokenizer import prefixes as tables
from hubtok.tokenizer.prefixes import NO_PREFIX, TABLE_FILE, IdTable, TokenBytes

_METRICS = {"entries_with_a_prefix": "Tokens with a prefix", "mean_depth": "Mean chain depth"}
_UNNAMED = "a private tokenizer"
_DEEPEST_BAR = 24
_DEEPEST_EXAMPLE = 5
_EXAMPLES = 5


@dataclass(frozen=True)
class PrefixPinned(Pinned):
    source: TokenSource


class PrefixMeasurements(Measurements):
    tokens: int
    entries_with_a_prefix: int
    mean_depth: float  # a token's depth is the number of prefixes that follow one another from it
    max_depth: int
    tokens_by_depth: list[int]


TrainedTable = Trained[PrefixRecipe, PrefixPinned, TokenBytes, IdTable]


def pin(recipe: PrefixRecipe, context: Context) -> PrefixPinned:
    """Pin the tokenizer whose table is wanted."""
    options = recipe.options
    source = TokenSource(options.tokenizer, recipe.folder, options.revision)
    name = source.store.public_name if source.store else options.tokenizer
    record: TokenizerRecord = {"name": name or _UNNAMED, "sha256": source.hash()}
    snapshot = source.store.snapshot if source.store else None
    # Publishing into the tokenizer's own repo moves its commit, so there only the content can count.
    if snapshot and name and not context.own_repo.is_named(snapshot.address.repo):
        record["commit"] = snapshot.commit
    return PrefixPinned({"tokenizer": record}, None, source, public=(name,))


def count(recipe: PrefixRecipe, pinned: PrefixPinned, context: Context) -> TokenBytes:
    """Read each token's bytes."""
    tokens = pinned.source.tokens
    record = pinned.inputs["tokenizer"]
    name = recipe.options.tokenizer + (f"@{record['commit'][:7]}" if "commit" in record else "")
    context.reporter.done("Read", f"{name}  {len(tokens):,} tokens")
    return tokens


def train(recipe: PrefixRecipe, pinned: PrefixPinned, tokens: TokenBytes, context: Context) -> IdTable:
    """Find each token's longest prefix."""
    table = tables.prefix_table(tokens, recipe.options.vocab_size or len(tokens))
    context.reporter.done("Built", f"{len(table):,} rows, {np.count_nonzero(table != NO_PREFIX):,} with a prefix")
    return table


def write(trained: TrainedTable) -> dict[str, bytes]:
    """The table, as safetensors."""
    return {TABLE_FILE: save({tables.TENSOR: trained.model})}


def _table_by_plain_search(tokens: TokenBytes, rows: int) -> IdTable:
    lowest_id: dict[bytes, int] = {}
    for number, token in enumerate(tokens):
        if token:
            lowest_id.setdefault(token, number)
    longest_first = sorted({len(token) for token in lowest_id}, reverse=True)
    table = np.full(rows, NO_PREFIX)
    for number, token in enumerate(tokens):
        if token:
            prefixes = (token[:size] for size in longest_first if size < len(token))
            table[number] = next((lowest_id[prefix] for prefix in prefixes if prefix in lowest_id), NO_PREFIX)
    return table


def verify(trained: TrainedTable, folder: Path, context: Context) -> PrefixMeasurements:
    """Read the written table back, compare it with a plain search, and measure its chains."""
    tokens = trained.counts
    table = tables.read_table(Store.of_folder(folder.name, folder))
    if not np.array_equal(table, _table_by_plain_search(tokens, trained.recipe.options.vocab_size or len(tokens))):
        raise VerificationError("the written table is not that of the longest prefixes")
    context.reporter.done("Verified", "safetensors loads it; every row agrees with a plain search")
    depths = tables.chain_depths(table)[[number for number, token in enumerate(tokens) if token]]
    return {
        "vocab_size": len(table),
        "tokens": len(tokens),
        "entries_with_a_prefix": int(np.count_nonzero(table != NO_PREFIX)),
        "mean_depth": round(float(depths.mean()), 4) if len(depths) else 0.0,
        "max_depth": int(depths.max(initial=0)),
        "tokens_by_depth": np.bincount(depths).tolist(),
    }


def _chain(number: int, tokens: TokenBytes, table: IdTable) -> list[str]:
    """A token, its prefix, that one's prefix, and so on."""
    chain = []
    while number != NO_PREFIX:
        chain.append(shortened(token_text(tokens[number] or b""), 24))
        number = table[number]
    return chain


def _example_chains(tokens: TokenBytes, table: IdTable) -> dict[int, list[str]]:
    """A few short chains from across the vocabulary, of readable words if it has any."""
    depths = tables.chain_depths(table)
    short = np.flatnonzero((depths > 0) & (depths <= _DEEPEST_EXAMPLE)).tolist()
    words = [number for number in short if len(token := tokens[number] or b"") > 5 and "\\x" not in token_text(token)]
    chosen = words or short
    return {number: _chain(number, tokens, table) for number in chosen[:: len(chosen) // _EXAMPLES + 1]}


def _depth_chart(tokens_by_depth: list[int]) -> bytes | None:
    counts = {str(depth): count for depth, count in enumerate(tokens_by_depth[:_DEEPEST_BAR])}
    counts[f"{_DEEPEST_BAR}+"] = sum(tokens_by_depth[_DEEPEST_BAR:])
    bars = [Bar(label, count) for label, count in counts.items() if count]
    if not bars:
        return None
    return bar_chart("Tokens by the depth of their prefix chain", "prefixes that follow one another", bars)


def card(trained: TrainedTable, measurements: PrefixMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: the tokenizer that the table fits, and some chains of prefixes."""
    source = trained.pinned.inputs["tokenizer"]
    options = {} if source["name"] == _UNNAMED else {"tokenizer": source["name"]}
    if "commit" in source:
        options["revision"] = source["commit"]
    # The tokens of a private tokenizer are not in the table, so the card must not show them either.
    chains = {} if source["name"] == _UNNAMED else _example_chains(trained.counts, trained.model)
    return CardParts(
        template=read_template(__package__, "card.md.j2"),
        facts={"chains": chains, "source": source},
        metrics=_METRICS,
        chart=_depth_chart(measurements["tokens_by_depth"]),
        options=options,
    )


STAGES = Stages(pin, count, train, write, verify, card)
