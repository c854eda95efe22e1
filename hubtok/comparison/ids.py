"""What the ids of a loaded tokenizer mean, and how that differs between two."""

from collections.abc import Callable, Iterator

from hubtok.artifact.consumer import Description, Loaded
from hubtok.artifact.tokenizer_json import TokenizerJson
from hubtok.display import shortened, token_text
from hubtok.errors import listing, plural

_EXAMPLES = 4
_LONGEST_EXAMPLE = 24


def readable_tokens(tokenizer: Loaded) -> dict[int, str]:
    """Each token as a person would write it, by id."""
    if not tokenizer.backend:
        return {number: token_text(token) for token, number in tokenizer.description.vocab.items()}
    vocabulary = TokenizerJson(tokenizer.backend)
    return {number: token_text(vocabulary.bytes_of(number)) for number in vocabulary.tokens}


def _tokens_by_id(vocab: dict[str, int]) -> dict[int, list[str]]:
    """The tokens of each id. A vocab.json may give one id to several."""
    tokens: dict[int, list[str]] = {}
    for token in sorted(vocab):
        tokens.setdefault(vocab[token], []).append(token)
    return tokens


def vocab_changes(
    old: dict[str, int],
    new: dict[str, int],
    names: Callable[[], tuple[dict[int, str], dict[int, str]]] | None = None,
) -> Iterator[str]:
    """Describe the old ids that changed meaning, and those that are gone.

    `names` gives the old and the new tokens as they should be shown. It is called only if something changed.
    """
    before = _tokens_by_id(old)
    after = _tokens_by_id(new)
    moved = sorted(number for number in before if number in after and before[number] != after[number])
    gone = sorted(before.keys() - after.keys())
    if not moved and not gone:
        return
    old_names, new_names = names() if names else ({}, {})

    def shown(number: int, tokens: dict[int, list[str]], readable: dict[int, str]) -> str:
        plain = " or ".join(map(token_text, tokens[number]))
        name = readable.get(number, plain) if len(tokens[number]) == 1 else plain
        return shortened(name, _LONGEST_EXAMPLE)

    if moved:
        pairs = {n: (shown(n, before, old_names), shown(n, after, new_names)) for n in moved}
        # Two models may spell the same text in their own ways, which makes a poor example.
        clearest_first = sorted(pairs, key=lambda n: pairs[n][0] == pairs[n][1])
        examples = [f"{n} was {pairs[n][0]}, is {pairs[n][1]}" for n in clearest_first]
        yield f"{plural(len(moved), 'id')} changed meaning: {listing(examples, _EXAMPLES, '; ')}"
    if gone:
        examples = [f"{n} was {shown(n, before, old_names)}" for n in gone]
        yield f"{plural(len(gone), 'id')} went: {listing(examples, _EXAMPLES, '; ')}"


def id_changes(old: Loaded, new: Loaded) -> Iterator[str]:
    """Describe the ids of `old` that do not mean the same in `new`."""
    return vocab_changes(
        old.description.vocab, new.description.vocab, lambda: (readable_tokens(old), readable_tokens(new))
    )


def _role_text(tokenizer: Description, role: str) -> str:
    token = tokenizer.roles.get(role)
    return f"{token} (id {tokenizer.vocab.get(token)})" if token else "none"


def role_changes(old: Description, new: Description, allow_new_roles: bool = False) -> Iterator[str]:
    """Describe each role, such as pad or eos, whose token or id differs."""
    roles = set(old.roles) if allow_new_roles else old.roles.keys() | new.roles.keys()
    for role in sorted(roles):
        before = _role_text(old, role)
        after = _role_text(new, role)
        if before != after:
            yield f"the {role} token was {before}, and is {after}"
