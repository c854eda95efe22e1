"""Whether each added token is found wherever it stands, and decodes as itself."""

from collections.abc import Collection, Iterator

import regex

from hubtok.artifact.store import TOKENIZER_CONFIG, TOKENIZER_JSON
from hubtok.display import token_text
from hubtok.errors import listing
from hubtok.tokenizer.checks.findings import Change, Finding, Proof, Severity
from hubtok.tokenizer.checks.subject import AUTO, Subject
from hubtok.tokenizer.pre_tokenizer import PreTokenizer
from hubtok.tokenizer.spec import respelling

_PLAIN_WORDS = regex.compile(r"(?=.*\p{Ll})\p{L}[\p{L}\p{M}]+(?: [\p{L}\p{M}]+)*")
_SPELLED = regex.compile("[ĠĊĉ▁]|^##|</w>$")  # a token that is written as the model's own are, and not as text


def applies(subject: Subject) -> bool:
    return bool(subject.uses_transformers and subject.loaded.backend and subject.loaded.description.added)


def unnormalized(subject: Subject, tokens: Collection[str]) -> tuple[Change, ...]:
    """The changes after which these tokens are looked for in the text as it stands."""
    in_json = subject.in_json.get("added_tokens") or []
    in_config = subject.store.json(TOKENIZER_CONFIG).get("added_tokens_decoder") or {}
    places = [(TOKENIZER_JSON, "added_tokens", *item) for item in enumerate(in_json)]
    places += [(TOKENIZER_CONFIG, "added_tokens_decoder", place, token) for place, token in in_config.items()]
    return tuple(
        Change(file, (key, place, "normalized"), False)
        for file, key, place, token in places
        if token.get("content") in tokens and token.get("normalized")
    )


def _finding(severity: Severity, what: str, tokens: list[str], example: Proof, *repair: Change) -> Finding:
    message = f"{what}: {listing(map(token_text, tokens), 3)}."
    return Finding(severity, "added-tokens", message, example, repair, tuple(f"{what} {token}" for token in tokens))


def _found(subject: Subject, ids: dict[str, int]) -> Iterator[Finding]:
    """A token that is a word by itself is often meant not to be found inside another."""
    reported: set[str] = set()
    places: list[tuple[Severity, str, str]] = [("error", "a {} b", "between words"), ("note", "a{}b", "inside a word")]
    for severity, frame, where in places:
        tokens = [token for token in ids if token not in reported]
        rows = dict(zip(tokens, subject.loaded.ids([frame.format(token) for token in tokens]), strict=True))
        if lost := [token for token in tokens if ids[token] not in rows[token]]:
            example = Proof(frame.format(lost[0]), {AUTO: rows[lost[0]], "the token": [ids[lost[0]]]})
            repair = unnormalized(subject, lost) if severity == "error" else ()
            yield _finding(severity, f"These added tokens are not found {where}", lost, example, *repair)
            reported.update(lost)


def _respelled(subject: Subject, tokens: list[str]) -> tuple[Change, ...]:
    decoder = subject.in_json.get("decoder")
    if not (decoder and subject.loaded.spec.is_byte_level):
        return ()
    return (Change(TOKENIZER_JSON, ("decoder",), {"type": "Sequence", "decoders": [*respelling(tokens), decoder]}),)


def _decoded(subject: Subject, ids: dict[str, int]) -> Iterator[Finding]:
    """A class may hide a token such as a timestamp, and a normalizer may change its case."""
    normalizer = PreTokenizer(subject.loaded.spec.normalizer, ()).normalizer

    def bare(text: str) -> str:
        return "".join((normalizer.normalize_str(text) if normalizer else text).replace("▁", " ").split())

    back = dict(zip(ids, subject.loaded.decode([[number] for number in ids.values()]), strict=True))
    if wrong := [one for one in ids if bare(back[one]) not in ("", bare(one)) and not _SPELLED.search(one)]:
        example = Proof(wrong[0], {f"decodes as {back[wrong[0]]!r} from": [ids[wrong[0]]]})
        repair = _respelled(subject, wrong)
        yield _finding("error", "These added tokens decode as other text", wrong, example, *repair)


def check(subject: Subject) -> Iterator[Finding]:
    description = subject.loaded.description
    ids = {token: description.vocab[token] for token in description.added if token.strip()}
    on_purpose = description.specials if any(subject.loaded.attributes(["split_special_tokens"]).values()) else []
    yield from _found(subject, {token: number for token, number in ids.items() if token not in on_purpose})
    yield from _decoded(subject, ids)
    if words := [token for token in description.specials if _PLAIN_WORDS.fullmatch(token)]:
        what = "These words are special tokens, so `skip_special_tokens` takes them out of a model's text"
        yield _finding("note", what, words, Proof(words[0], {AUTO: [ids[words[0]]]}))
