"""Compare two whole tokenizers, as transformers loads them."""

from collections.abc import Iterator
from itertools import pairwise

from hubtok.artifact.consumer import Consumer, Loaded
from hubtok.artifact.probes import PROBES
from hubtok.artifact.store import Store
from hubtok.comparison.difference import Difference
from hubtok.comparison.ids import id_changes, role_changes
from hubtok.comparison.rules import PER_TOKEN_RULES, TEXT_RULES, rule_changes
from hubtok.comparison.settings import setting_changes
from hubtok.errors import listing


def _class_change(old: Loaded, new: Loaded) -> str:
    return f"the tokenizer was a {old.description.class_name}, and is a {new.description.class_name}"


def _special_token_changes(old: Loaded, new: Loaded) -> Iterator[str]:
    before = old.description
    after = new.description
    yield from role_changes(before, after)
    if before.specials != after.specials:
        yield f"the special tokens were {listing(before.specials, 6)}, and are {listing(after.specials, 6)}"
    shared = sorted(before.added.keys() & after.added.keys())
    rematched = [token for token in shared if before.added[token] != after.added[token]]
    if rematched:
        yield f"these tokens are matched in text by other rules: {listing(rematched, 6)}"


def _backend_changes(old: Loaded, new: Loaded, same_tokens: bool) -> list[str]:
    """Compare the rules as transformers loads them, and as they stand in the file, which other libraries read."""
    leaving_out = () if same_tokens else PER_TOKEN_RULES
    changes: dict[str, str] = {}
    if old.backend_in_file and new.backend_in_file:
        changes |= rule_changes(old.backend_in_file, new.backend_in_file, leaving_out)
    changes |= rule_changes(old.backend, new.backend, leaving_out)
    return list(changes.values())


def _behaviour_changes(old: Loaded, new: Loaded) -> Iterator[str]:
    """Try both on awkward texts, on their special tokens and on pairs: a net under the comparison of their files."""
    texts = [*PROBES, " a ".join(old.description.specials[:50])]
    before = old.encode(texts, framed=True)
    after = new.encode(texts, framed=True)
    if before.ids != after.ids:
        yield "the same text gets other ids"
    elif before.changed != after.changed:
        yield "the same ids decode to other text"
    elif old.encode_pairs(list(pairwise(texts))) != new.encode_pairs(list(pairwise(texts))):
        yield "the same pair of texts gets other ids"


def tokenizer_difference(old: Store, new: Store, consumer: Consumer) -> Difference:
    """Compare ids, special tokens, rules and settings. Whether added tokens are a break is for the caller to say."""
    old_loaded = consumer.load(old)
    new_loaded = consumer.load(new)
    if bool(old_loaded.backend) != bool(new_loaded.backend):
        return Difference((_class_change(old_loaded, new_loaded),))

    breaks = list(id_changes(old_loaded, new_loaded))
    grew = bool(new_loaded.description.vocab.keys() - old_loaded.description.vocab.keys())
    same_tokens = not breaks and not grew
    breaks += _special_token_changes(old_loaded, new_loaded)
    if old_loaded.backend:
        breaks += _backend_changes(old_loaded, new_loaded, same_tokens)
    elif old_loaded.description.class_name != new_loaded.description.class_name:
        return Difference((_class_change(old_loaded, new_loaded),))
    settings = setting_changes(old, new, old_loaded, new_loaded)
    breaks += settings.breaks
    if same_tokens and not breaks:
        breaks += _behaviour_changes(old_loaded, new_loaded)
    return Difference(tuple(breaks), settings.notices, grew)


def departures(built: Loaded, loaded: Loaded) -> list[str]:
    """How `loaded` fails to give plain text the ids that `built` gives it.

    `loaded` is the built tokenizer among a repo's other files and settings. They may add to it, with a template, a
    role or a token at the end, but not change it.
    """
    if bool(built.backend) != bool(loaded.backend):
        return [_class_change(built, loaded)]
    found = [*id_changes(built, loaded), *role_changes(built.description, loaded.description, allow_new_roles=True)]
    if built.backend:
        changes = rule_changes(built.backend, loaded.backend)
        found += [changes[key] for key in TEXT_RULES if key in changes]
    if not found and built.encode(PROBES).ids != loaded.encode(PROBES).ids:
        found.append("the same text gets other ids")
    return found
