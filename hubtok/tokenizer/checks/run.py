"""Which checks apply to a tokenizer, and gathering what they find."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hubtok.artifact.store import ADDED_TOKENS, TOKENIZER_CONFIG, TOKENIZER_JSON
from hubtok.tokenizer.checks import agreement, chat, model, text, toolkits, vocabulary
from hubtok.tokenizer.checks.findings import Finding, Unchecked, Verification
from hubtok.tokenizer.checks.subject import Subject
from hubtok.tokenizer.checks.texts import FromASecret

Outcomes = Iterable[Finding | Unchecked]


def _checks(subject: Subject, rows: Sequence[str]) -> Iterator[tuple[str, Outcomes]]:
    yield "load", subject.loading
    if len(subject.loaders) > 1:
        yield "ids", agreement.among_loaders(subject, rows)
    if not subject.gguf and not subject.store.names.isdisjoint({TOKENIZER_JSON, TOKENIZER_CONFIG, ADDED_TOKENS}):
        yield "configs", agreement.among_configs(subject)
    if toolkits.lists_in(subject.store):
        yield "toolkit", toolkits.check(subject.store)
    if subject.uses_transformers:
        yield "decoding", vocabulary.decoding(subject)
    if subject.has_model:
        yield "rows", model.rows(subject)
    if subject.has_model and not subject.gguf:
        yield "special-ids", model.special_ids(subject)
    if subject.chat.template:
        yield "chat", chat.check(subject)


def _shown(finding: Finding) -> Finding:
    """The finding, less a proof that would give a secret away by its text or its ids."""
    return (
        replace(finding, example=None) if finding.example and isinstance(finding.example.text, FromASecret) else finding
    )


def _gathered(name: str, checks: Iterable[tuple[str, Outcomes]]) -> Verification:
    result = Verification(name)
    for check, outcomes in checks:
        found = list(outcomes)
        result.findings += [_shown(one) for one in found if isinstance(one, Finding)]
        result.unchecked += [one for one in found if isinstance(one, Unchecked)]
        if all(isinstance(one, Finding) and one.severity == "note" for one in found):
            result.passed.append(check)
    result.findings.sort(key=lambda finding: finding.severity != "error")
    return result


def check_files(subject: Subject, rows: Sequence[str] = ()) -> Verification:
    """Check that a tokenizer's files agree with one another and with its model, on these rows too."""
    return _gathered(subject.name, _checks(subject, rows))


def check_all(subject: Subject, rows: Sequence[str] = (), against: Subject | None = None) -> Verification:
    """`check_files`, and how the tokenizer serves the rows, how it compares with another, and where it runs."""
    checks = list(_checks(subject, rows))
    if rows:
        checks.append(("text", text.check(subject, list(rows))))
    if against:
        checks.append(("against", agreement.with_another(subject, against, rows)))
    if subject.uses_transformers and subject.loaded.backend:
        checks.append(("vocabulary", vocabulary.reachable(subject)))
    result = _gathered(subject.name, checks)
    result.findings += vocabulary.runtimes(subject)
    return result
