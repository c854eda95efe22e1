"""Build a CTC vocabulary, and prove that `AutoProcessor` gives it back."""

from pathlib import Path
from typing import Any

from hubtok.artifact.card import CardParts
from hubtok.artifact.consumer import Loaded
from hubtok.artifact.measure import leading
from hubtok.artifact.store import Store
from hubtok.cleaning.rules import Cleaning
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.source import Sources
from hubtok.display import percent_text, shortened, token_text
from hubtok.errors import InputError, listing, plural
from hubtok.kinds.base import Context
from hubtok.kinds.baselines import baseline_inputs, open_baselines
from hubtok.kinds.ctc import CtcRecipe
from hubtok.kinds.ctc.card import card_parts
from hubtok.kinds.ctc.characters import Census, CountCharacters, coverage
from hubtok.kinds.ctc.layout import Layout, extractor_settings
from hubtok.kinds.verification import unverified

SAMPLE_BYTES = 5 << 20
_ENCODED_CHARACTERS = 50_000  # the CTC tokenizer is plain Python
_OWN_REPO = "this repo"


class Builder:
    def __init__(self, recipe: CtcRecipe, context: Context) -> None:
        self._recipe, self._options, self._context, self._reporter = recipe, recipe.options, context, context.reporter
        cleaning = Cleaning.of(recipe.clean, recipe.card.language)
        self.corpus = Corpus(
            Sources(recipe, context.reporter), cleaning, context.workers, context.scheduler, context.reporter
        )
        self._baselines, (self._base, base_input) = open_baselines(recipe), self._pin_base()
        self.inputs = (
            self.corpus.inputs | ({"base": base_input} if base_input else {}) | baseline_inputs(self._baselines)
        )

    def _pin_base(self) -> tuple[Store | None, str | None]:
        """The base, and what stands for it in the fingerprint. One that is the published vocabulary has not changed."""
        place, (target, published) = self._options.base, (self._context.target, self._context.published)
        if not place:
            return None, None
        if not (self._recipe.folder / place).exists() and target.is_named(place):
            if not (own := published) and (head := target.head().files):
                own = Store.of_snapshot(head)
            return (own if own and own.has_tokenizer else None), _OWN_REPO
        base = Store.open(place, self._recipe.folder)
        earlier = published.readable_manifest if published else None
        content = base.tokenizer_hash()
        if published and earlier and earlier.inputs.get("base", content) != content:
            same = base.json("vocab.json") == published.json("vocab.json")
            if same and extractor_settings(base) == extractor_settings(published):
                return base, earlier.inputs["base"]
        return base, content

    def _start(self) -> Layout:
        if not self._base:
            if self._options.base:
                self._reporter.warn(
                    f"The base {self._options.base} has no vocabulary yet, or is hidden: starting afresh."
                )
            return Layout.fresh(self._options)
        layout = Layout.of_base(self._base, self._options, self._context.consumer)
        if self._base.json("tokenizer_config.json").get("do_lower_case"):
            self._reporter.warn(
                f"{self._base.name} upper-cases its input, and this tokenizer will not. Set `clean.case: upper`."
            )
        if staying := sorted(set(self._options.drop) & set(layout.tokens) - {layout.delimiter}):
            self._reporter.warn(
                f"`options.drop` cannot take {' '.join(staying)} from the base, whose ids are all kept."
            )
        return layout

    def _collision(self, delimiter: str, count: int) -> InputError:
        rows = ((part, row.decode()) for part, batch in self.corpus.rows() for row in batch.strings())
        part, row = next((part, row) for part, row in rows if delimiter in row)
        start = max(row.index(delimiter) - 40, 0)
        return InputError(
            f"The text holds the word delimiter {delimiter} {plural(count, 'time')}, first in {part.file.name}: "
            f"{'…' * bool(start)}{shortened(row[start:], 80)}\n"
            f'Replace it, as in `clean.replace: {{"{delimiter}": "."}}`, or choose another `options.word_delimiter`.'
        )

    def build(self) -> dict[str, bytes]:
        start = self._start()
        self._survey = self.corpus.survey(CountCharacters(), SAMPLE_BYTES, SAMPLE_BYTES)
        self._census = census = Census.of(self._survey)
        if start.delimiter != " " and start.delimiter in census.counts:
            raise self._collision(start.delimiter, census.counts[start.delimiter])
        self._layout = start.extended(census.chosen(self._options))
        self._known = self._layout.known
        if self._known.isdisjoint(census.counts.keys() - {" "}):
            raise InputError(
                "No character is left in the vocabulary. Lower `options.cutoff_percent` (a percentage), or drop fewer."
            )
        self._dropped = [char for char in census.counts if char not in self._known]
        appended = f", {len(self._layout.tokens) - len(start.tokens):,} appended to the base" * bool(self._base)
        self._reporter.table(census.table(self._known))
        self._reporter.done(
            "Built", f"{plural(len(self._layout.tokens), 'token')}{appended}, {len(self._dropped):,} dropped"
        )
        for warning in census.warnings(self._dropped, self._options):
            self._reporter.warn(warning)
        return self._layout.files()

    def _check(self, loaded: Loaded) -> None:
        layout, found, vocab = self._layout, loaded.description, self._layout.vocab
        if (
            found.vocab != vocab
            or not found.size == found.base_size == len(vocab)
            or (found.roles, found.delimiter) != (layout.roles, layout.delimiter)
        ):
            raise unverified("the vocabulary or the special tokens differ once loaded")
        name, settings = loaded.processor()
        if name != layout.processor_class or settings.get("sampling_rate") != layout.extractor.get("sampling_rate"):
            raise unverified(f"AutoProcessor gives a {name} at {settings.get('sampling_rate')} Hz")
        names = [token for token in vocab if len(token) > 1]
        rows = [
            f"{char}{char} {char}"
            for char in vocab
            if len(char) == 1 and not char.isspace() and char != layout.delimiter
        ]
        rows += leading(self._survey.sample.rows, _ENCODED_CHARACTERS, 2000)
        rows = [row for row in rows if not any(name in row for name in names)]
        encoded, unknown = loaded.encode(rows), vocab.get(layout.roles.get("unk", ""))
        for n, row in enumerate(rows):
            if encoded.ids[n] != [vocab.get(char, unknown) for char in row.replace(" ", layout.delimiter)]:
                raise unverified(f"{shortened(row)!r} gets other ids than its characters'")
            if self._known.issuperset(row) and encoded.changed.get(n, row.strip()) != row.strip():
                raise unverified(f"{shortened(row)!r} decodes as {shortened(encoded.changed[n])!r}")

    def verify(self, folder: Path) -> dict[str, Any]:
        consumer, sample = self._context.consumer, self._survey.sample
        self._check(loaded := Loaded(consumer, self._recipe.name, folder))
        found, text = coverage(sample.rows, self._known), sample.record()
        unknown = found["unknown_characters"]
        self._reporter.done(
            "Verified", f"AutoProcessor loads it; {percent_text(found['unknown_percent'])} unknown on {sample.name}"
        )
        if unknown:
            words, rows = (percent_text(found[f"unknown_{what}_percent"]) for what in ("words", "rows"))
            named = listing((f"{token_text(char)} ({count:,})" for char, count in unknown.items()), 8)
            self._reporter.note(f"{named}: in {words} of words and {rows} of rows")
        return {
            "vocab_size": loaded.description.size,
            "total_characters": self._census.total,
            "dropped": {char: self._census.counts[char] for char in self._dropped},
            "training": {"rows": self._survey.rows, "bytes": self._survey.bytes},
            "text": text,
            "bytes_per_token": round(text["bytes"] / sum(map(len, sample.rows)), 4),
            **found,
            "baselines": {name: self._baseline(consumer.load(store)) for name, store in self._baselines.items()},
        }

    def _baseline(self, loaded: Loaded) -> dict[str, Any]:
        found, rows = loaded.description, self._survey.sample.rows
        if not found.delimiter:
            raise InputError(
                f"{loaded.name} is not a CTC tokenizer, so it has no coverage to compare. Correct `card.baselines`."
            )
        shares = coverage([row.upper() for row in rows] if found.changes_case else rows, {*found.vocab, " "})
        return {"vocab_size": found.size} | {key: value for key, value in shares.items() if key.endswith("_percent")}

    def card(self, measurements: dict[str, Any], folder: Path) -> CardParts:
        parts = card_parts(self._options, self._layout, self._census, self._survey.sample.rows, measurements)
        cleaning = self.corpus.cleaning.code("from transformers import AutoProcessor")
        return parts._replace(
            facts=parts.facts | {"cleaning": cleaning, "own_base": self.inputs.get("base") == _OWN_REPO}
        )
