"""Every check, when it applies, and how each one ends."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hubtok.errors import LoadError
from hubtok.tokenizer.checks import added, agreement, chat, configs, model, text, toolkits, vocabulary, weights
from hubtok.tokenizer.checks.findings import Finding, Unchecked, Verification
from hubtok.tokenizer.checks.subject import Subject
from hubtok.tokenizer.checks.texts import FromASecret

Checks = dict[str, Iterable[Finding | Unchecked] | None]  # None for one that does not apply


def _of_files(subject: Subject, rows: Sequence[str]) -> Checks:
    store = subject.store
    in_files = not subject.gguf
    return {
        "load": subject.loading,
        "ids": agreement.among_loaders(subject, rows) if len(subject.loaders) > 1 else None,
        "configs": configs.check(subject) if in_files and configs.applies(store) else None,
        "toolkit": toolkits.check(store) if toolkits.lists_in(store) else None,
        "decoding": vocabulary.decoding(subject) if any(one.decode for one in subject.loaders) else None,
        "added-tokens": added.check(subject) if added.applies(subject) else None,
        "weights": weights.check(subject) if subject.weights.files else None,
        "rows": model.rows(subject) if subject.has_model else None,
        "special-ids": model.special_ids(subject) if in_files and subject.has_model_config else None,
        "chat": chat.check(subject) if subject.chat.template else None,
    }


def _shown(finding: Finding) -> Finding:
    """The finding, less a proof that would give a secret away by its text or its ids."""
    is_secret = finding.example and isinstance(finding.example.text, FromASecret)
    return replace(finding, example=None) if is_secret else finding


def _gathered(subject: Subject, checks: Checks) -> Verification:
    result = Verification(subject.name)
    for check, outcomes in checks.items():
        found: list[Finding | Unchecked] = []
        try:
            for outcome in outcomes or ():
                found.append(outcome)  # what came before a failure is kept
        except LoadError as error:
            is_new = all(str(error) != finding.message for finding in result.findings)
            found.append(Finding("error", check, str(error)) if is_new else Unchecked(check, "It met the same error."))
        result.findings += [_shown(one) for one in found if isinstance(one, Finding)]
        if outcomes is None:
            result.not_applicable.append(check)
        elif any(error.check == check for error in result.errors):
            result.failed.append(check)
        elif reasons := [one.reason for one in found if isinstance(one, Unchecked)]:
            result.unchecked.append(Unchecked(check, " ".join(reasons)))
        else:
            result.passed.append(check)
    result.findings.sort(key=lambda finding: finding.severity != "error")
    return result


def check_files(subject: Subject, rows: Sequence[str] = ()) -> Verification:
    """Check that a tokenizer's files agree with one another and with its model, on these rows too."""
    return _gathered(subject, _of_files(subject, rows))


def check_all(subject: Subject, rows: Sequence[str] = (), against: Subject | None = None) -> Verification:
    """`check_files`, and how the tokenizer serves the rows, how it compares with another, and where it runs."""
    is_loaded = subject.uses_transformers and subject.loaded.backend
    others: Checks = {
        "text": text.check(subject, list(rows)) if rows else None,
        "against": agreement.with_another(subject, against, rows) if against else None,
        "vocabulary": vocabulary.reachable(subject) if is_loaded else None,
    }
    result = _gathered(subject, _of_files(subject, rows) | others)
    result.findings += vocabulary.runtimes(subject)
    return result
