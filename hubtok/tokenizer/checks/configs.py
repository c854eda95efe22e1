"""Whether each id, role and setting that the tokenizer's own files state is what it has once loaded."""

from collections.abc import Iterator
from typing import Any

from hubtok.artifact.store import ADDED_TOKENS, SPECIAL_TOKENS_MAP, TOKENIZER_CONFIG, TOKENIZER_JSON, Store
from hubtok.errors import listing
from hubtok.tokenizer.checks.findings import Change, Finding, Proof, damage
from hubtok.tokenizer.checks.subject import AUTO, Subject, unread_files
from hubtok.tokenizer.compare import token_content

Path = tuple[str | int, ...]


def applies(store: Store) -> bool:
    return not store.names.isdisjoint({TOKENIZER_JSON, TOKENIZER_CONFIG, ADDED_TOKENS})


def _framing_ids(step: Any, path: Path = ("post_processor",)) -> Iterator[tuple[Path, str, int]]:
    """The place, the token and the id of each special token that a post-processor adds."""
    for place, inner in enumerate(step.get("processors", [])):
        yield from _framing_ids(inner, (*path, "processors", place))
    yield from (((*path, key, 1), step[key][0], step[key][1]) for key in ("cls", "sep") if key in step)
    for name, listed in step.get("special_tokens", {}).items():
        for place, (token, number) in enumerate(zip(listed["tokens"], listed["ids"], strict=False)):
            yield (*path, "special_tokens", name, "ids", place), token, number


def _stated_ids(subject: Subject) -> Iterator[Finding]:
    store, in_json = subject.store, subject.in_json
    vocab = subject.loaded.description.vocab
    decoder = store.json(TOKENIZER_CONFIG).get("added_tokens_decoder")
    numbered = [item for item in decoder.items() if item[0].isdecimal()] if isinstance(decoder, dict) else []
    stated: dict[str, list[tuple[Path, str, int]]] = {
        TOKENIZER_JSON: list(_framing_ids(in_json.get("post_processor") or {})),
        TOKENIZER_CONFIG: [((), str(token_content(token)), int(number)) for number, token in numbered],
        ADDED_TOKENS: [((token,), token, number) for token, number in store.json(ADDED_TOKENS).items()],
    }
    if padding := in_json.get("padding"):
        stated[TOKENIZER_JSON].append((("padding", "pad_id"), padding["pad_token"], padding["pad_id"]))
    for file, listed in stated.items():
        if wrong := [(path, token, number) for path, token, number in listed if vocab.get(token, number) != number]:
            _, token, number = wrong[0]
            # An id that is another added token's may be the right one, with the two tokens swapped elsewhere.
            is_plain = all(path for path, _, _ in wrong)
            repair = tuple(Change(file, path, vocab[token]) for path, token, _ in wrong) if is_plain else ()
            message = f"{file} gives {token} the id {number}, and it has {vocab[token]} once loaded."
            example = Proof(token, {file: [number], AUTO: [vocab[token]]})
            if file in unread_files(store):
                yield Finding("note", "configs", message, example)
            else:
                yield damage("configs", message, example, repair, tuple(f"{file} {one}" for _, one, _ in wrong))


def _numbering(subject: Subject) -> Iterator[Finding]:
    """Two tokens with one id cannot both be decoded, though an added one may rename a spare one.

    A CTC model may write any id, so its vocabulary can have no gap.
    """
    description = subject.loaded.description
    first: dict[int, str] = {}
    for token, number in description.vocab.items():
        if token not in description.added and first.setdefault(number, token) != token:
            pair = listing(sorted([first[number], token]), between=" and ")
            yield damage("configs", f"{pair} have one id, {number}.", about=("one id",))
            return
    ids = set(description.vocab.values())
    if description.delimiter is not None and subject.has_model and (gaps := set(range(len(ids))) - ids):
        yield damage("configs", f"No token has the id {min(gaps)}.", about=("a gap",))


def _roles(subject: Subject) -> Iterator[Finding]:
    vocab = subject.loaded.description.vocab
    config = subject.store.json(TOKENIZER_CONFIG)
    for key, value in subject.store.json(SPECIAL_TOKENS_MAP).items():
        ours, theirs = token_content(config.get(key)), token_content(value)
        if isinstance(ours, str) and isinstance(theirs, str) and ours != theirs:
            named = {TOKENIZER_CONFIG: ours, SPECIAL_TOKENS_MAP: theirs}
            message = f"The {key} is {ours} in {TOKENIZER_CONFIG}, and {theirs} in {SPECIAL_TOKENS_MAP}."
            example = Proof(ours, {file: [vocab[token]] if token in vocab else [] for file, token in named.items()})
            is_read = not unread_files(subject.store)
            yield damage("configs", message, example) if is_read else Finding("note", "configs", message, example)


def _framing_settings(subject: Subject) -> Iterator[Finding]:
    """transformers 4 and llama.cpp's converter go by the config, and transformers 5 by tokenizer.json."""
    config = subject.store.json(TOKENIZER_CONFIG)
    description = subject.loaded.description
    (plain,), (framed,) = (subject.loaded.ids(["a"], add) for add in (False, True))
    for role, end in (("bos", 0), ("eos", -1)):
        key = f"add_{role}_token"
        wanted = config.get(key)
        number = description.vocab.get(description.roles.get(role, ""))
        if isinstance(wanted, bool) and number is not None and plain:
            if wanted == (framed[end] == number != plain[end]):
                continue
            stated = ([number, *framed] if role == "bos" else [*framed, number]) if wanted else plain
            message = f'{TOKENIZER_CONFIG} has "{key}": {str(wanted).lower()}, which {AUTO} ignores.'
            message += f" If the model was trained without that {role}, take the key out." * wanted
            example = Proof("a", {AUTO: framed, TOKENIZER_CONFIG: stated})
            yield Finding("error" if wanted else "note", "configs", message, example)


def check(subject: Subject) -> Iterator[Finding]:
    config = subject.store.json(TOKENIZER_CONFIG)
    yield from subject.set_aside
    yield from _stated_ids(subject)
    yield from _numbering(subject)
    yield from _roles(subject)
    if subject.uses_transformers:
        yield from _framing_settings(subject)
    if set_there := [key for key in ("truncation", "padding") if subject.in_json.get(key)]:
        message = f"{TOKENIZER_JSON} sets {' and '.join(set_there)}, which {AUTO} does not apply."
        yield Finding("note", "configs", message)
    if config.get("tokenizer_class") == "TokenizersBackend" or isinstance(config.get("extra_special_tokens"), list):
        message = f"{TOKENIZER_CONFIG} is as transformers 5 saves it, which transformers 4 cannot load."
        yield Finding("note", "configs", message)
