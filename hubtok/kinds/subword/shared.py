"""What a new subword tokenizer and an extended one share in measuring, in serving, and on the card."""

import re
from collections.abc import Sequence
from itertools import filterfalse, islice
from pathlib import Path

import numpy as np

from hubtok.artifact.store import Store
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.stats import CorpusStats
from hubtok.engine.arrays import Array
from hubtok.engine.vocabulary import Merge
from hubtok.errors import InputError
from hubtok.kinds.subword.options import BpeOptions
from hubtok.kinds.subword.recipe import BpeRecipe
from hubtok.records import JsonObject, Measurements
from hubtok.secrets import looks_private
from hubtok.stages.kind import Context
from hubtok.stages.measure import Shown, card_facts
from hubtok.stages.verify import load_written
from hubtok.tokenizer import llama_cpp
from hubtok.tokenizer.chat import ChatTrial
from hubtok.tokenizer.consumer import Loaded
from hubtok.tokenizer.exports import export_format
from hubtok.tokenizer.measure import RENYI_ORDER, SUBWORD_FIGURES, leading
from hubtok.tokenizer.runtimes import RUNTIMES, Traits, served_in, traits_of

_POINTS = 24

METRICS = {"vocab_size": "Vocabulary size", "bytes_per_token": "Bytes per token", "tokens_per_word": "Tokens per word"}
_EXAMPLE_ROWS = 200
_LINE_OR_SENTENCE_END = re.compile(r"\n|(?<=[.।] )|(?<=。)")
_NOT_PROSE = re.compile(r"[\d=|()]")


def curve_sizes(learned: int) -> list[int]:
    """How many of the learned tokens each point keeps. The points are closer together where the curve bends."""
    return sorted({round(learned * (point / _POINTS) ** 2) for point in range(_POINTS + 1)})


def tokens_by_merges_kept(merges: Sequence[Merge], ids: Array, vocab_size: int) -> list[int]:
    """The length of the text with these ids, with 0, 1, 2... of the merges. Undoing one gives the split without it."""
    uses = np.bincount(ids, minlength=vocab_size).tolist()
    totals = [len(ids)]
    for left, right, result in reversed(merges):
        uses[left] += uses[result]
        uses[right] += uses[result]
        totals.append(totals[-1] + uses[result])
    return totals[::-1]


SHOWN = Shown(SUBWORD_FIGURES, by_source=("bytes_per_token", "tokens_per_word"))


def _traits(recipe: BpeRecipe, loaded: Loaded) -> Traits:
    """The traits of the written tokenizer.json. Training makes no token that its merges do not reach."""
    is_trained_here = not (recipe.options.merges or recipe.options.base)
    return traits_of(loaded.backend_in_file, 0 if is_trained_here else loaded.unreachable_tokens)


def check_runtimes(recipe: BpeRecipe, folder: Path, context: Context) -> None:
    """Refuse a tokenizer that one of `options.runtimes` does not reproduce.

    The recipe alone cannot tell that of a base or a pair table. Each export is made too, which tries the tokenizer in
    the runtimes that are Python libraries.
    """
    if not recipe.options.runtimes:
        return
    traits = _traits(recipe, load_written(recipe, folder, context))
    for name in recipe.options.runtimes:
        runtime = RUNTIMES[name]
        obstacles = [obstacle for obstacle in runtime.obstacles(traits) if not obstacle.is_minor]
        if obstacles:
            obstacle = obstacles[0]
            raise InputError(
                f"`options.runtimes` has {name}, which {obstacle.verb} give other ids for this tokenizer: "
                f"{obstacle.reason}. Take it out, or start from another base or pair table."
            )
        if runtime.export_format:
            export_format(runtime.export_format).write(Store.of_folder(recipe.name, folder), context.consumer)


def _runtime_facts(recipe: BpeRecipe, loaded: Loaded) -> JsonObject:
    traits = _traits(recipe, loaded)
    pre = llama_cpp.pre_tokenizer(traits.splits, traits.ignores_merges)
    served = served_in(traits)
    eos = loaded.description.roles.get("eos")
    end_of_turn = ChatTrial(loaded).end_of_turn
    return {
        "end_of_turn": None if end_of_turn == eos else end_of_turn,
        "stop_ids": str([loaded.description.vocab[token] for token in (eos, end_of_turn) if token]),
        "verdicts": [(runtime, next(iter(runtime.obstacles(traits)), None)) for runtime in RUNTIMES.values()],
        "caveats": traits.caveats,
        "pre": pre.name if pre and served["llama.cpp"] else None,
        "runs_in_ollama": served["Ollama"],
        "ollama": llama_cpp.OLLAMA,
        "adds_special_tokens": bool(loaded.encode([""], add_special_tokens=True).ids[0]),
    }


def config_settings(options: BpeOptions, chat_template: str | None) -> JsonObject:
    """The keys for tokenizer_config.json. transformers 4.40 reads a chat template only from there."""
    settings = {
        "model_max_length": options.model_max_length,
        "padding_side": options.padding_side,
        "chat_template": chat_template,
    }
    return {key: value for key, value in settings.items() if value is not None}


def _example_text(rows: list[str]) -> str:
    """A short sentence of the measured text, of letters for the most part, from a row with nothing private in it."""
    public = list(islice(filterfalse(looks_private, rows), _EXAMPLE_ROWS))
    lines = [line.strip() for row in leading(public, 50_000, 5_000) for line in _LINE_OR_SENTENCE_END.split(row)]
    for line in lines:
        if line.isprintable() and 25 <= len(line) <= 70 and not _NOT_PROSE.search(line):
            return line
    return next((line[:50] for line in lines if line), "Hello, world!")


def subword_facts(
    recipe: BpeRecipe, corpus: Corpus, stats: CorpusStats | None, measurements: Measurements, loaded: Loaded
) -> JsonObject:
    """What the card of a new or an extended tokenizer shows: `card_facts`, and how each runtime does with it."""
    facts = card_facts(corpus, stats, measurements, SHOWN, _example_text, "from transformers import AutoTokenizer")
    if not any(rules.is_left_to_the_user() for rules in corpus.cleaning.all().distinct()):
        facts["cleaning"] = None
    return facts | _runtime_facts(recipe, loaded) | {"renyi_order": RENYI_ORDER}
