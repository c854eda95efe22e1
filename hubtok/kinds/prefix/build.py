"""Build a prefix table, and check every row of the written file against the definition."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from hubtok.artifact.card import CardParts
from hubtok.artifact.chart import Bar, bar_chart
from hubtok.artifact.store import Store
from hubtok.display import shortened, token_text
from hubtok.kinds.base import Context
from hubtok.kinds.prefix import TABLE_FILE, TENSOR, PrefixRecipe
from hubtok.kinds.prefix.stored import read_table
from hubtok.kinds.prefix.table import chain_depths, prefix_table
from hubtok.kinds.prefix.tokens import TokenSource
from hubtok.kinds.verification import unverified

_DEEPEST_BAR = 24


class Builder:
    corpus = None

    def __init__(self, recipe: PrefixRecipe, context: Context) -> None:
        self._options, self._reporter = recipe.options, context.reporter
        self._source = TokenSource(recipe.options.tokenizer, recipe.folder, recipe.options.revision)
        self._name = recipe.options.model_dump(mode="json")["tokenizer"]
        snapshot = self._source.store and self._source.store.snapshot
        # Publishing into the tokenizer's own repo moves its commit, so there only the content can count.
        commit = {"commit": snapshot.commit} if snapshot and not context.target.is_named(snapshot.address.repo) else {}
        self.inputs = {"tokenizer": {"name": self._name, **commit, "sha256": self._source.hash()}}

    def build(self) -> dict[str, bytes]:
        tokens, commit = self._source.tokens, self.inputs["tokenizer"].get("commit")
        self._reporter.done("Read", f"{self._name}{f'@{commit[:7]}' if commit else ''}  {len(tokens):,} tokens")
        self._table = prefix_table(tokens, self._options.vocab_size or len(tokens))
        self._reporter.done("Built", f"{len(self._table):,} rows, {np.count_nonzero(self._table >= 0):,} with a prefix")
        return {TABLE_FILE: save({TENSOR: self._table})}

    def verify(self, folder: Path) -> dict[str, Any]:
        table, tokens = read_table(Store.of_folder(folder.name, folder)), self._source.tokens
        lowest = {token: number for number, token in reversed(list(enumerate(tokens))) if token}
        sizes = sorted({len(token) for token in lowest}, reverse=True)
        expected = np.full(self._options.vocab_size or len(tokens), -1)
        for number, token in enumerate(tokens):
            found = (lowest.get(token[:size]) for size in sizes if size < len(token)) if token else ()
            expected[number] = next((prefix for prefix in found if prefix is not None), -1)
        if not np.array_equal(table, expected):
            raise unverified("the written table is not that of the longest prefixes")
        self._reporter.done("Verified", "safetensors loads it; every row agrees with a plain search")
        depths = chain_depths(table)[[number for number, token in enumerate(tokens) if token]]
        return {
            "vocab_size": len(table),
            "tokens": len(tokens),
            "entries_with_a_prefix": int(np.count_nonzero(table >= 0)),
            "mean_depth": round(float(depths.mean()), 4) if len(depths) else 0.0,
            "max_depth": int(depths.max(initial=0)),
            "tokens_by_depth": np.bincount(depths).tolist(),
        }

    def _chain(self, number: int) -> list[str]:
        chain = []
        while number >= 0:
            chain.append(shortened(token_text(self._source.tokens[number] or b""), 24))
            number = self._table[number]
        return chain

    def card(self, measurements: dict[str, Any], folder: Path) -> CardParts:
        tokens, depths = self._source.tokens, chain_depths(self._table)
        words = [
            n
            for n, token in enumerate(tokens)
            if token and 0 < depths[n] < 6 and len(token) > 5 and "\\x" not in token_text(token)
        ]
        words = words or np.flatnonzero((depths > 0) & (depths < 6)).tolist()
        counts = measurements["tokens_by_depth"]
        counts = [*counts[:_DEEPEST_BAR], sum(counts[_DEEPEST_BAR:])]
        bars = [Bar(f"{depth}{'+' * (depth == _DEEPEST_BAR)}", count) for depth, count in enumerate(counts) if count]
        chart = (
            bar_chart("Tokens by the depth of their prefix chain", "prefixes that follow one another", bars)
            if bars
            else None
        )
        facts = {
            "chains": {n: self._chain(n) for n in words[:: len(words) // 5 + 1]},
            "source": self.inputs["tokenizer"],
        }
        metrics = {"entries_with_a_prefix": "Tokens with a prefix", "mean_depth": "Mean chain depth"}
        pin = {"revision": commit} if (commit := self.inputs["tokenizer"].get("commit")) else {}
        return CardParts(facts, metrics, chart, {"tokenizer": self._name, **pin})
