"""`speech-bpe` beside SentencePiece's BPE and Unigram, at the same size and with the same characters."""

import io
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

import hubtok
from hubtok.corpus.cleaning.by_source import CleaningPlan
from hubtok.kinds import KINDS
from hubtok.stages.kind import Context, Trained
from hubtok.tokenizer.consumer import Consumer

WORKERS = 2


def _hubtok(training: Path, size: int, clean: dict[str, object]) -> tuple[SentencePieceProcessor, list[str], float]:
    """The model, the cleaned training rows, and the seconds from the uncleaned file to the model's bytes."""
    options = {"vocab_size": size}
    keys = {"kind": "speech-bpe", "dataset": str(training), "repo": "bench", "clean": clean, "options": options}
    path = training.with_name("speech.yaml")
    path.write_text(json.dumps(keys))
    recipe = hubtok.load_recipe(path)
    stages = KINDS[recipe.kind].stages(recipe)
    context = Context(hubtok.Reporter(), Consumer(), WORKERS)
    start = time.perf_counter()
    pinned = stages.pin(recipe, context)
    counts = stages.count(recipe, pinned, context)
    files = stages.write(Trained(recipe, pinned, counts, stages.train(recipe, pinned, counts, context)))
    seconds = time.perf_counter() - start
    rows = [row.decode() for _, batch in pinned.corpus.rows() for row in batch.strings()]
    return SentencePieceProcessor(model_proto=files["tokenizer.model"]), rows, seconds


def _peer(rows: list[str], size: int, model_type: str, characters: set[str]) -> tuple[SentencePieceProcessor, float]:
    """SentencePiece with icefall's settings and no normalising. It sees only the given characters, and keeps them."""
    unknown = dict.fromkeys(map(ord, set("".join(rows)) - characters), " ")
    known_rows = [row.translate(unknown) for row in rows]
    model = io.BytesIO()
    start = time.perf_counter()
    SentencePieceTrainer.train(
        sentence_iterator=iter(known_rows),
        model_writer=model,
        vocab_size=size,
        model_type=model_type,
        character_coverage=1.0,
        user_defined_symbols=["<blk>", "<sos/eos>"],
        unk_id=2,
        bos_id=-1,
        eos_id=-1,
        normalization_rule_name="identity",
        max_sentence_length=1 << 20,
        num_threads=WORKERS,
        minloglevel=2,
    )
    return SentencePieceProcessor(model_proto=model.getvalue()), time.perf_counter() - start


def speech_rows(corpora: dict[str, tuple[Path, list[str], dict[str, object]]], sizes: dict[str, list[int]]) -> Iterator:
    """`corpora` has each one's training file, held-out rows and cleaning."""
    yield ["Tokens a word", "hubtok", "BPE", "Unigram", "Under the better", "Seconds, hubtok", "BPE", "Unigram"]
    for name, (training, heldout, clean) in corpora.items():
        for size in sizes[name]:
            with tempfile.TemporaryDirectory() as cold:
                os.environ["HUBTOK_CACHE"] = cold
                ours, rows, seconds = _hubtok(training, size, clean)
            pieces = ours.id_to_piece(list(range(size)))
            characters = {" ", *(piece for piece in pieces if len(piece) == 1)}
            peers = [_peer(rows, size, model_type, characters) for model_type in ("bpe", "unigram")]
            cleaner = CleaningPlan(hubtok.load_recipe(training.with_name("speech.yaml"))).of().function()
            measured = [cleaner(row) for row in heldout]
            words = sum(len(row.split()) for row in measured)
            models = [ours, *(model for model, _ in peers)]
            own, *theirs = (sum(map(len, model.encode(measured))) / words for model in models)
            figures = [f"{figure:.3f}" for figure in (own, *theirs)]
            yield [f"{name}, {size:,}", *figures, f"{1 - own / min(theirs):.1%}", seconds, *(took for _, took in peers)]


def sampling_rows(training: Path, clean: dict[str, object]) -> Iterator:
    """How long sampled splits are, at 500 pieces, on the first training rows."""
    alphas = [0.1, 0.2, 0.5, 1.0]
    yield ["Tokens a word", "No sampling", *(f"`alpha={alpha:g}`" for alpha in alphas)]
    ours, rows, _ = _hubtok(training, 500, clean)
    unigram, _ = _peer(rows, 500, "unigram", set("".join(rows)))
    rows = rows[:20_000]
    words = sum(len(row.split()) for row in rows)
    for name, model in (("hubtok", ours), ("SentencePiece Unigram", unigram)):
        cuts = [model.encode(rows)]
        cuts += [model.encode(rows, enable_sampling=True, alpha=alpha, nbest_size=-1) for alpha in alphas]
        yield [name, *(sum(map(len, cut)) / words for cut in cuts)]
