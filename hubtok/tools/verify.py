"""`hubtok verify`: check anyone's tokenizer, model folder or GGUF file, and repair what has one right answer."""

import os
from dataclasses import replace
from pathlib import Path

from hubtok.artifact.folder import staged_directory, write_files
from hubtok.artifact.in_place import change_in_place
from hubtok.artifact.store import Store
from hubtok.errors import InputError
from hubtok.progress import Reporter, reporting_to
from hubtok.tokenizer.checks.findings import Verification
from hubtok.tokenizer.checks.repair import with_repairs_tried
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


def verify_with(
    consumer: Consumer, subject: Subject, rows: list[str], against: Subject | None, fix: bool, out: Place | None
) -> Verification:
    """`verify`, for a caller that has opened the tokenizers."""

    def check(store: Store) -> Verification:
        return check_all(open_files(store, consumer), rows, against)

    store = subject.stored
    result, files = with_repairs_tried(check_all(subject, rows, against), store, check)
    if out is not None and files:
        with staged_directory(Path(out).expanduser(), replace=False) as staging:
            write_files(staging, files)
    elif fix and out is None and store.folder:
        change_in_place(store.folder, files)
    if files and (fix or out is not None):
        again = Store.of_folder(store.name, store.folder) if store.folder and out is None else store.edited(files)
        return replace(check(again), diff=result.diff, fixed=sorted(files))
    return result


def verify(
    target: Place,
    text: Place | None = None,
    against: Place | None = None,
    *,
    fix: bool = False,
    out: Place | None = None,
    reporter: Reporter | None = None,
) -> Verification:
    """Check a tokenizer. No remote code is run, and no weights are downloaded.

    Args:
        target: A folder, a Hub id with an optional `@revision`, a tokenizer's file, or a GGUF file.
        text: A source as in a recipe. The tokenizer must be able to write a sample of it.
        against: Another tokenizer, which must give the same ids.
        fix: Make the repairs in the folder, all or none. The result is then that of the repaired folder.
        out: A new folder that takes the repaired files instead. The result is that of the target with them.
        reporter: Told of progress and warnings.

    Raises:
        HubtokError: If a file is damaged or cannot be had. A fault of the tokenizer's is a finding, and is not raised.
    """
    reporter = reporter or Reporter()
    with reporting_to(reporter), Consumer() as consumer:
        consumer.start()
        subject = _open(target, consumer)
        if subject.gguf and (fix or out is not None):
            raise InputError("A GGUF file is not repaired. Repair the model's folder, and convert that again.")
        if fix and out is None and subject.stored.folder is None:
            raise InputError(f"{subject.name} is not a folder on this disk. Give --out a folder for the changed files.")
        rows = []
        if text is not None:
            from hubtok.tools.compare import sample_for

            rows = sample_for(subject.store, os.fspath(text), reporter)
        return verify_with(consumer, subject, rows, None if against is None else _open(against, consumer), fix, out)
