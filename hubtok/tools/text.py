"""`hubtok text`: a recipe's cleaned training rows, for an n-gram model, or the lexicon of their words."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hubtok.artifact.folder import write_file
from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.files import LocalFile
from hubtok.errors import InputError, listing, suggestion
from hubtok.kinds import KINDS
from hubtok.progress import Reporter, bytes_progress
from hubtok.publishing.target import Target
from hubtok.recipe.schema import Recipe
from hubtok.runner import open_context
from hubtok.stages.kind import AnyStages, Context, Pinned, Trained
from hubtok.tokenizer.exports.decoders import Lexicon

FORMATS = ("rows", "lexicon")
_LINE_BREAK = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")  # all that `str.splitlines` breaks at


class Written(NamedTuple):
    """How much a file holds."""

    lines: int
    bytes: int


def write_text(
    recipe: Recipe, out: Path, format: str, force: bool, workers: int | None, scheduler: str | None, reporter: Reporter
) -> Written:
    """Write `out` in one of `FORMATS`, whole or not at all. Without `force`, a file with other content is refused."""
    if format not in FORMATS:
        raise InputError(f"There is no text format {format}. {suggestion(format, FORMATS)}")
    stages = KINDS[recipe.kind].stages(recipe)
    with open_context(Target(recipe, reporter), workers, scheduler) as context:
        pinned = stages.pin(recipe, context)
        corpus = pinned.corpus
        if corpus is None or not corpus.sources.train:
            raise InputError(f"{recipe.file} reads no text. Name a recipe that has a `dataset`.")
        _refuse_to_replace_a_source(corpus, out)

        if format == "lexicon":
            context.consumer.start()
            lexicon = Lexicon(_tokenizer(stages, recipe, pinned, context), context.consumer)
            batches = lexicon.lines(_distinct_words(corpus, reporter), reporter)
        else:
            batches = _training_lines(corpus, reporter)
        return _write_lines(out, batches, force)


def _refuse_to_replace_a_source(corpus: Corpus, out: Path) -> None:
    """Cleaning loses some of the text, so not even --force writes it over the original."""
    if not out.exists():
        return
    for source in corpus.sources.all:
        for part in source.parts:
            if isinstance(part.file, LocalFile) and os.path.samefile(part.file.path, out):
                raise InputError(f"{out} is a file that the recipe reads. Choose an --out outside its sources.")


def _training_lines(corpus: Corpus, reporter: Reporter) -> Iterator[list[bytes]]:
    """The training rows in batches. A file that is one row gives its lines, and any other row one line.

    Raises `InputError` if there are none.
    """
    total_bytes = sum(part.size for source in corpus.sources.train for part in source.parts)
    has_text = False
    for format, batch in corpus.rows(bytes_progress(reporter, "Reading", total_bytes), reports=True):
        rows = batch.strings()
        if format == "documents":
            rows = [line for row in rows for line in row.split(b"\n")]
        joined = (_LINE_BREAK.sub(" ", row.decode()).encode() for row in rows)
        lines = [line for line in joined if line.strip()]
        if lines:
            has_text = True
            yield lines
    if not has_text:
        raise InputError("No training text is left to write. Check the recipe's `column`, `clean` and `heldout`.")


def _distinct_words(corpus: Corpus, reporter: Reporter) -> list[str]:
    """The words of the training rows, in code point order. Only ASCII white space parts words, as in KenLM."""
    words: set[bytes] = set()
    for lines in _training_lines(corpus, reporter):
        words.update(b" ".join(lines).split())
    return [word.decode() for word in sorted(words)]


def _tokenizer(stages: AnyStages, recipe: Recipe, pinned: Pinned, context: Context) -> Store:
    """The files that a build of the recipe would write, in memory."""
    counts = stages.count(recipe, pinned, context)
    model = stages.train(recipe, pinned, counts, context)
    store = Store.of(recipe.name, stages.write(Trained(recipe, pinned, counts, model)))

    languages = list(dict.fromkeys(source.language for source in recipe.dataset or [] if source.language))
    if store.json(TOKENIZER_CONFIG).get("target_lang") and len(languages) > 1:
        raise InputError(
            f"{recipe.name} has a vocabulary for each of {listing(languages)}, and a lexicon is for one vocabulary. "
            f"Give one language's source, as in --set 'dataset={{path: FILE, language: {languages[0]}}}'."
        )
    return store


def _write_lines(out: Path, batches: Iterator[list[bytes]], force: bool) -> Written:
    line_count = 0

    def chunks() -> Iterator[bytes]:
        nonlocal line_count
        for lines in batches:
            line_count += len(lines)
            yield b"".join(line + b"\n" for line in lines)

    write_file(out, chunks(), replace=force)
    return Written(line_count, out.stat().st_size)
