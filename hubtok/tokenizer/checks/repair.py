"""Try the repairs that the checks propose, and keep those that a second verification bears out."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from hubtok.artifact.store import Store
from hubtok.errors import UnreadableError
from hubtok.tokenizer.checks.findings import RESTORE, Change, Finding, Verification

# While one of these fails, some file may be another model's, and so no file can say what another should hold.
_DOUBTING = {"load", "ids", "configs", "weights", "rows", "special-ids", "vocabulary", "against"}


def _holder(data: Any, change: Change) -> Any:
    for key in change.path[:-1]:
        data = data[key]
    return data


def changed_files(store: Store, changes: Iterable[Change]) -> dict[str, bytes]:
    """The new content of each file that the changes touch. One that was on a single line stays so."""
    documents: dict[str, Any] = {}
    for change in changes:
        if change.file not in documents:
            documents[change.file] = store.json(change.file)
        _holder(documents[change.file], change)[change.path[-1]] = change.value
    indents = {name: 2 if b"\n" in (store.get(name) or b"{\n}").strip() else None for name in documents}
    texts = {name: json.dumps(data, ensure_ascii=False, indent=indents[name]) for name, data in documents.items()}
    return {name: f"{text}\n".encode(errors="backslashreplace") for name, text in texts.items()}


def _diff(store: Store, changes: list[Change]) -> str:
    lines = []
    for file in dict.fromkeys(change.file for change in changes):
        lines += [f"--- {file}", f"+++ {file}"]
        data = store.json(file)
        for change in (change for change in changes if change.file == file):
            holder, last = _holder(data, change), change.path[-1]
            old = [("-", holder[last])] if isinstance(last, int) or last in holder else []
            values = (*old, ("+", change.value))
            lines += [f'{sign} "{change.key}": {json.dumps(value, ensure_ascii=False)}' for sign, value in values]
    return "\n".join(lines)


def _advised(error: Finding, is_proved: bool) -> Finding:
    if not error.repair:
        return error
    advice = " ".join(map(str, error.repair)) if is_proved else RESTORE
    return replace(error, message=f"{error.message} {advice}", repair=error.repair if is_proved else ())


def with_repairs_tried(
    result: Verification, store: Store, check: Callable[[Store], Verification]
) -> tuple[Verification, dict[str, bytes]]:
    """The result with advice that is known to work, and the files as that advice leaves them.

    The repairs are made together in a copy. One that leaves its error there is dropped, and the rest are tried again.
    """
    proposed = [error for error in result.errors if error.repair]
    changes: list[Change] = []
    while proposed:
        changes = list({(one.file, one.path): one for error in proposed for one in error.repair}.values())
        try:
            after = check(store.edited(changed_files(store, changes)))
        except UnreadableError:
            proposed = []
            break
        mended = [error for error in proposed if error.faults.isdisjoint(after.faults)]
        if mended == proposed:
            if not after.faults <= result.faults or _DOUBTING.intersection(after.failed):
                proposed = []
            break
        proposed = mended
    changes = changes if proposed else []
    findings = [_advised(finding, finding in proposed) for finding in result.findings]
    return replace(result, findings=findings, diff=_diff(store, changes)), changed_files(store, changes)
