"""`hubtok verify`: check anyone's tokenizer, model folder or GGUF file."""

import os
from pathlib import Path

from hubtok.artifact.store import Store
from hubtok.progress import Reporter, reporting_to
from hubtok.tokenizer.checks.findings import Verification
from hubtok.tokenizer.checks.run import check_all
from hubtok.tokenizer.checks.subject import Subject, open_files, open_gguf
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.gguf_file import is_gguf

Place = str | os.PathLike[str]


def _open(place: Place, consumer: Consumer) -> Subject:
    path = Path(place).expanduser()
    if is_gguf(path) and not path.is_dir():
        return open_gguf(path, consumer)
    return open_files(Store.open(place), consumer)


def verify(
    target: Place, text: Place | None = None, against: Place | None = None, *, reporter: Reporter | None = None
) -> Verification:
    """Check a tokenizer. No remote code is run, and no weights are downloaded.

    Args:
        target: A folder, a Hub id with an optional `@revision`, a tokenizer's file, or a GGUF file.
        text: A source as in a recipe. The tokenizer must be able to write a sample of it.
        against: Another tokenizer, which must give the same ids.
        reporter: Told of progress and warnings.

    Raises:
        HubtokError: If a file is damaged or cannot be had. A fault of the tokenizer's is a finding, and is not raised.
    """
    reporter = reporter or Reporter()
    with reporting_to(reporter), Consumer() as consumer:
        consumer.start()
        subject = _open(target, consumer)
        rows = []
        if text is not None:
            from hubtok.tools.compare import sample_for

            rows = sample_for(subject.store, os.fspath(text), reporter)
        return check_all(subject, rows, None if against is None else _open(against, consumer))
