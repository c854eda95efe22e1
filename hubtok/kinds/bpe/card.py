"""What a subword tokenizer's card shows."""

import re
from collections.abc import Callable
from itertools import filterfalse, islice
from pathlib import Path
from typing import cast

import numpy as np

from hubtok.artifact.card import CardParts
from hubtok.artifact.chart import line_chart
from hubtok.artifact.consumer import Loaded
from hubtok.artifact.measure import RENYI_ORDER, Figures, comparison, leading
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.survey import Survey
from hubtok.display import shortened, token_text
from hubtok.engine import patterns
from hubtok.engine.vocabulary import PieceVocabulary, Vocabulary
from hubtok.kinds.bpe.pattern import pattern_errors
from hubtok.kinds.bpe.recipe import SpecialTokens
from hubtok.kinds.bpe.results import BpeMeasurements, TrainedBpe
from hubtok.kinds.bpe.serving import runtime_facts
from hubtok.progress import Table
from hubtok.records import JsonObject
from hubtok.secrets import looks_private
from hubtok.stages.kind import Context, read_template
from hubtok.stages.parts import sources_table
from hubtok.stages.text import card_cleaning

METRICS = {"vocab_size": "Vocabulary size", "bytes_per_token": "Bytes per token", "tokens_per_word": "Tokens per word"}
_TOKENS_PER_ROW = 6
_MOST_SPECIALS = 20
_EXAMPLE_ROWS = 200
_LINE_OR_SENTENCE_END = re.compile(r"\n|(?<=[.।] )|(?<=。)")
_NOT_PROSE = re.compile(r"[\d=|()]")


def _example_text(rows: list[str]) -> str:
    """A short sentence of the measured text, of letters for the most part, from a row with nothing private in it."""
    public = list(islice(filterfalse(looks_private, rows), _EXAMPLE_ROWS))
    lines = [line.strip() for row in leading(public, 50_000, 5_000) for line in _LINE_OR_SENTENCE_END.split(row)]
    for line in lines:
        if line.isprintable() and 25 <= len(line) <= 70 and not _NOT_PROSE.search(line):
            return line
    return next((line[:50] for line in lines if line), "Hello, world!")


def _token_samples(vocabulary: Vocabulary) -> dict[int, list[str]]:
    """A few tokens from each quarter of those that were learned, and the last few, by the first one's id."""
    tokens = vocabulary.tokens
    first = vocabulary.first_learned
    starts = {first + (len(tokens) - first) * quarter // 4 for quarter in range(4)}
    starts.add(max(len(tokens) - _TOKENS_PER_ROW, first))
    samples = {}
    for start in sorted(starts):
        row = [token_text(token) for token in tokens[start : start + _TOKENS_PER_ROW]]
        if row and not any(map(looks_private, row)):
            samples[start] = [shortened(token, 30) for token in row]
    return samples


def _special_table(special_ids: dict[str, int], specials: SpecialTokens) -> Table:
    """A row for each of the first named tokens, and one for all the reserved ones."""
    named = list(dict.fromkeys([*specials.roles.values(), *specials.extra]))
    spare = list(special_ids)[len(named) :]
    rows = []
    for token in named[:_MOST_SPECIALS]:
        own_roles = [role for role, holder in specials.roles.items() if holder == token]
        rows.append([token, str(special_ids[token]), ", ".join(own_roles) or "extra"])
    if len(named) > _MOST_SPECIALS:
        rows.append(["…", "", f"{len(named) - _MOST_SPECIALS:,} more"])
    if spare:
        role = "reserved" if len(spare) == 1 else f"the first of {len(spare):,} reserved"
        rows.append([spare[0], str(special_ids[spare[0]]), role])
    return Table(["Special token", "Id", "Role"], rows, "trl")


def table_of_sources(measurements: BpeMeasurements) -> Table | None:
    """Each source's compression, if there are several sources."""
    columns: dict[str, Callable[[BpeMeasurements], str]] = {
        "Bytes per token": lambda figures: f"{figures['bytes_per_token']:.2f}",
        "Tokens per word": lambda figures: f"{cast(Figures, figures)['tokens_per_word']:.2f}",
    }
    return sources_table(measurements, columns)


def _chart(vocabulary: Vocabulary, measurements: BpeMeasurements) -> bytes:
    """Compression against the size of the vocabulary. With no text to measure on, the tokens' mean length instead."""
    x_title = "vocabulary size"
    if isinstance(vocabulary, PieceVocabulary):
        x_title += ", keeping the most used tokens"
    if "curve" in measurements:
        return line_chart("Bytes per token", x_title, measurements["curve"])
    totals = np.cumsum([len(token) for token in vocabulary.tokens])
    sizes = np.unique(np.linspace(vocabulary.first_learned, len(totals), 25).astype(int)).tolist()
    points = [(size, totals[size - 1] / size) for size in sizes]
    return line_chart("Mean length of the tokens, in bytes", x_title, points)


def shared_facts(corpus: Corpus, survey: Survey | None, measurements: BpeMeasurements) -> JsonObject:
    """What every subword card shows, trained or extended: an example text, its cleaning, and the figures."""
    cleaning = card_cleaning(corpus, survey, "from transformers import AutoTokenizer")
    is_cleaned = any(rules.is_left_to_the_user() for rules in corpus.cleaning.all().distinct())
    figures = None
    if survey:
        figures = comparison({"This tokenizer": cast(Figures, measurements), **measurements["baselines"]})
    return {
        "example": cleaning.example(_example_text),
        "cleaning": cleaning if is_cleaned else None,
        "figures": figures,
        "by_source": table_of_sources(measurements),
        "renyi_order": RENYI_ORDER,
    }


def card(trained: TrainedBpe, measurements: BpeMeasurements, folder: Path, context: Context) -> CardParts:
    """The card's facts: an example as the written files encode it, some tokens, and the figures."""
    options = trained.recipe.options
    model = trained.model
    facts = shared_facts(trained.pinned.corpus, trained.counts.survey, measurements)
    with pattern_errors(options.pattern):
        loaded = Loaded(context.consumer, trained.recipe.name, folder)
        (example_ids,) = loaded.encode([facts["example"].cleaned], framed=True).ids
    tokens = model.tokens
    may_quote = trained.pinned.corpus.sources.are_open and not options.merges

    facts |= runtime_facts(trained.recipe, loaded)
    facts |= {
        "options": options,
        "groups_digits": options.layout.splits not in ((), (patterns.THOUSANDS,)),
        "example_tokens": [token_text(tokens[number]) for number in example_ids],
        "samples": _token_samples(model.vocabulary) if may_quote else {},
        "specials": _special_table(model.special_ids, options.special_tokens),
        "unicode": trained.recipe.clean.unicode,
    }
    return CardParts(
        template=read_template(__package__, "card.md.j2"),
        facts=facts,
        metrics={key: title for key, title in METRICS.items() if key in measurements},
        chart=_chart(model.vocabulary, measurements),
        options={} if options.merges else {"vocab_size": options.vocab_size},
    )
