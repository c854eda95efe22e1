"""Build a BPE tokenizer, and prove that `AutoTokenizer` cuts text as training did."""

import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from hubtok.artifact.card import CardParts
from hubtok.artifact.consumer import Encoded, Loaded
from hubtok.artifact.measure import comparison, measure
from hubtok.artifact.probes import PROBES
from hubtok.cleaning.rules import Cleaning, chained
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.source import Sources
from hubtok.display import shortened
from hubtok.errors import InputError, plural
from hubtok.kinds.base import Context
from hubtok.kinds.baselines import baseline_inputs, open_baselines
from hubtok.kinds.bpe import BpeRecipe
from hubtok.kinds.bpe.card import card_parts, example_text
from hubtok.kinds.bpe.counts import special_pattern
from hubtok.kinds.bpe.models import MergeModel, Model, split, tokenizer_files
from hubtok.kinds.bpe.pairs import parse_pairs
from hubtok.kinds.bpe.pattern import pattern_errors
from hubtok.kinds.bpe.training import MAX_STREAM_BYTES, Training
from hubtok.kinds.verification import unverified
from hubtok.native import Array, Ragged


class Builder:
    def __init__(self, recipe: BpeRecipe, context: Context) -> None:
        self._recipe, self._options, self._context, self._reporter = recipe, recipe.options, context, context.reporter
        cleaning, sources = (
            Cleaning.of(recipe.clean, recipe.card.language, by_tokenizers=True),
            Sources(recipe, context.reporter),
        )
        self.corpus = Corpus(sources, cleaning, context.workers, context.scheduler, context.reporter)
        self._training, self._has_text = (
            Training(self.corpus, recipe.options, context),
            bool(sources.train or sources.heldout),
        )
        self._normalise = chained(cleaning.normalising())
        if self._options.span == "any" and not self._options.merges and sources.local_bytes() > MAX_STREAM_BYTES:
            _ = self._training.stream  # refuses a large corpus now, before all of it is hashed
        self._baselines, self._table = open_baselines(recipe), self._read_table()
        table = {"merges": hashlib.sha256(self._table).hexdigest()} if self._options.merges else {}
        self.inputs = self.corpus.inputs | table | baseline_inputs(self._baselines)

    def _read_table(self) -> bytes:
        try:
            return (
                (self._recipe.folder / os.path.expanduser(path)).read_bytes() if (path := self._options.merges) else b""
            )
        except OSError as error:
            raise InputError(
                f"Cannot read the pair table {path}: {error.strerror}. `options.merges` is relative to the recipe."
            ) from None

    def _wrapped(self, name: str) -> Model:
        model = MergeModel(parse_pairs(self._table, name))
        size = 256 + len(model.merges) + len(self._options.special_tokens.tokens)
        if "vocab_size" in self._options.model_fields_set and self._options.vocab_size != size:
            raise InputError(
                f"{name} and the special tokens make {size:,} tokens. Remove `options.vocab_size`, or set it to that."
            )
        return model

    def build(self) -> dict[str, bytes]:
        options = self._options
        self._model = self._wrapped(options.merges) if options.merges else self._training.model()
        self._rows = self._training.survey.sample.rows if self._has_text else []
        self._tokens = self._model.tokens + [token.encode() for token in options.special_tokens.tokens]
        if clash := [token for token in options.special_tokens.tokens if self._tokens.count(token.encode()) > 1]:
            raise InputError(
                f"The special token {clash[0]} is also a learned token. Choose another in `options.special_tokens`."
            )
        self._reporter.done(
            "Built",
            f"{plural(len(self._tokens), 'token')} (span: {options.reach}, segmentation: {options.segmentation})",
        )
        for bound in self._training.bounds:
            self._reporter.note(bound)
        return tokenizer_files(self._model, options, self._recipe.clean.unicode)

    def _check(self, rows: list[str], encoded: Encoded) -> tuple[Ragged, Array]:
        """Check the ids and the round trip. Returns the pieces of the text between special tokens, and their ids."""
        specials = self._options.special_tokens.tokens
        pattern = f"({special_pattern(specials) or '(?!)'})"
        between = [[self._normalise(text) for text in re.split(pattern, row)] for row in rows]
        for n, back in encoded.changed.items():
            if back != "".join(between[n]):
                raise unverified(f"{shortened(rows[n])!r} decodes as {shortened(back)!r}")
        pieces = split(Ragged.of(text.encode() for row in between for text in row[::2]), self._options)
        ids = np.fromiter(chain.from_iterable(encoded.ids), np.int64)
        ids = ids[ids < len(self._tokens) - len(specials)]
        if not self._model.agrees(pieces, ids, self._context.workers):
            raise unverified("AutoTokenizer gives other ids than training did")
        return pieces, ids

    def verify(self, folder: Path) -> dict[str, Any]:
        consumer, specials = self._context.consumer, self._options.special_tokens
        loaded = Loaded(consumer, self._recipe.name, folder)
        found, first = loaded.description, len(self._tokens) - len(specials.tokens)
        special_ids = [found.vocab.get(token) for token in specials.tokens]
        if (
            found.size != len(self._tokens)
            or found.roles != specials.roles
            or special_ids != [*range(first, found.size)]
        ):
            raise unverified("the size or the special tokens differ once loaded")
        probes = [*PROBES, " a ".join(specials.tokens)]
        with pattern_errors(self._options.pattern):
            self._check(probes, loaded.encode(probes, framed=True))
        if not self._rows:
            self._reporter.done("Verified", "AutoTokenizer loads it; there is no text to measure on")
            return {"vocab_size": found.size, "unknown_percent": 0.0}
        survey = self._training.survey
        with pattern_errors(self._options.pattern), ThreadPoolExecutor(1) as pool:
            encoded = loaded.encode(self._rows)
            measuring = pool.submit(measure, loaded, self._rows, encoded)  # it mostly waits for the consumer
            pieces, ids = self._check(self._rows, encoded)
            curve = self._model.curve(pieces, ids, self._context.workers)
            ours = measuring.result()
        baselines = {name: measure(consumer.load(store), self._rows) for name, store in self._baselines.items()}
        self._reporter.done(
            "Verified", f"AutoTokenizer loads it; {ours['bytes_per_token']:.2f} bytes per token on {survey.sample.name}"
        )
        if baselines:
            self._reporter.table(comparison({self._recipe.name: ours} | baselines))
        return ours | {
            "training": {"rows": survey.rows, "bytes": survey.bytes, "bounds": self._training.bounds},
            "text": survey.sample.record(),
            "curve": [
                [size + len(specials.tokens), round(len(pieces.data) / max(count, 1), 4)]
                for size, count in curve.items()
            ],
            "baselines": baselines,
        }

    def card(self, measurements: dict[str, Any], folder: Path) -> CardParts:
        example = example_text(self._rows)
        with pattern_errors(self._options.pattern):
            (ids,) = Loaded(self._context.consumer, self._recipe.name, folder).encode([example]).ids
        return card_parts(self._options, self.corpus.cleaning, self._tokens, measurements, example, ids)
