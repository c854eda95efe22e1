"""What the ids of a loaded tokenizer mean, and how that differs between two."""

from collections.abc import Iterator

from hubtok.artifact.consumer import Description, Loaded
from hubtok.artifact.vocabulary import Vocabulary
from hubtok.display import shortened, token_text
from hubtok.errors import listing, plural


def readable_tokens(tokenizer: Loaded) -> dict[int, str]:
    """Each token as a person would write it."""
    if not tokenizer.backend:
        return {number: token_text(token) for token, number in tokenizer.description.vocab.items()}
    vocabulary = Vocabulary(tokenizer.backend)
    return {number: token_text(vocabulary.bytes_of(number)) for number in vocabulary.tokens}


def id_changes(old: Loaded, new: Loaded) -> Iterator[str]:
    """The old ids that no longer mean what they did."""
    before, after = ({number: token for token, number in side.description.vocab.items()} for side in (old, new))
    moved = sorted(number for number, token in before.items() if after.get(number, token) != token)
    gone = sorted(before.keys() - after.keys())
    if moved or gone:
        was, now = ({n: shortened(text, 24) for n, text in readable_tokens(side).items()} for side in (old, new))
        if moved:
            examples = listing((f"{n} was {was[n]}, is {now[n]}" for n in moved), 4, "; ")
            yield f"{plural(len(moved), 'id')} changed meaning: {examples}"
        if gone:
            yield f"{plural(len(gone), 'id')} went: {listing((f'{n} was {was[n]}' for n in gone), 4, '; ')}"


def role_changes(old: Description, new: Description) -> Iterator[str]:
    for role in sorted(old.roles.keys() | new.roles.keys()):
        before, after = (
            f"{token} (id {side.vocab.get(token)})" if (token := side.roles.get(role)) else "none"
            for side in (old, new)
        )
        if before != after:
            yield f"the {role} token was {before}, and is {after}"
