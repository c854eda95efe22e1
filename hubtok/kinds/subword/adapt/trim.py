"""Keep the tokens of a base that a corpus needs, and whatever lets other text be written."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, pairwise

from fontTools.unicodedata import script

from hubtok.artifact.store import MODEL_CONFIG
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.sampling import measurable_parts
from hubtok.engine.arrays import Ragged
from hubtok.errors import InputError
from hubtok.kinds.subword.adapt.adapted import Adapted
from hubtok.kinds.subword.adapt.base import Base
from hubtok.kinds.subword.adapt.plan import ExtensionPlan
from hubtok.kinds.subword.adapt.scripts import SHARED_SCRIPTS
from hubtok.progress import Reporter, bytes_progress
from hubtok.tokenizer.chat import ChatTrial
from hubtok.tokenizer.model_config import GENERATION_CONFIG
from hubtok.tokenizer.spec import Bpe, Unigram, plain_ids

_BATCH_BYTES = 1 << 20
_LEAST_SHARE = 0.001  # of the tokens, for a script to be one that the corpus is written in


def count_tokens(base: Base, corpus: Corpus, total_bytes: int, reporter: Reporter) -> Counter[int]:
    """How often the corpus uses each id. Whole rows are encoded, since a token may cross any place in a row."""
    uses: Counter[int] = Counter()
    advance = bytes_progress(reporter, "Encoding", total_bytes)
    for _, rows in corpus.rows():
        parts = (part.encode() for row in rows.strings() for part in measurable_parts(row.decode()))
        for batch in Ragged.of(parts).batches(_BATCH_BYTES):
            uses.update(chain.from_iterable(plain_ids(base.compiled, batch.texts())))
        advance(len(rows.data))
    return uses


def _spelling(base: Base, uses: Counter[int]) -> set[str]:
    """The tokens that spell any text: the bytes, or else each character of the corpus's scripts, Latin and signs."""
    if base.spec.is_byte_level:
        return set(base.spec.raw_bytes())
    in_bytes = set(base.spec.raw_bytes())
    if in_bytes:
        return in_bytes | {token for token in base.tokens if len(token) == 1 and token.isascii()}
    mark = base.spec.word_marks[0]
    used: Counter[str] = Counter()
    for number, count in uses.items():
        used.update(dict.fromkeys(map(script, base.tokens[number]), count))
    scripts = {*SHARED_SCRIPTS, *(code for code, count in used.items() if count >= _LEAST_SHARE * uses.total())}

    def letters(token: str) -> list[str]:
        """Each of a token's characters, as the token that it would be by itself."""
        start = len(mark) if token.startswith(mark) else 0
        return [token[: start + 1], *(mark + char for char in token[start + 1 :])]

    own = [token for token in base.tokens if token and set(map(script, token)) <= scripts]
    # A character that has no token of its own is known only inside the longer tokens that hold it.
    return {token for token in own if letters(token) == [token] or not base.ids.keys() >= set(letters(token))}


def _always_kept(base: Base, uses: Counter[int]) -> set[str]:
    """What the model and its chat template need, and what spells any text."""
    model = base.spec.model
    ids = set(base.spec.added)
    for file in (MODEL_CONFIG, GENERATION_CONFIG):
        ids |= {number for _, number in base.family.named_ids(base.pinned.store.json(file))}
    ids.update(chain.from_iterable(one.ids for one in base.compiled.encode_batch(ChatTrial(base.loaded).frames)))
    tokens = {base.tokens[number] for number in ids if 0 <= number < len(base.tokens)}
    tokens |= base.ids.keys() & {model.unk_token, base.spec.space_mark or None}
    if isinstance(model, Unigram):  # its lowest score sets the cost of an unknown character
        tokens.add(min(model.vocab, key=lambda entry: entry[1])[0])
    return tokens | _spelling(base, uses)


def _steps_to(token: str, ranks: dict[tuple[str, str], int]) -> set[str]:
    """A token, and all that the merges make on the way to it.

    >>> sorted(_steps_to("abc", {("b", "c"): 0, ("a", "b"): 1, ("ab", "c"): 2, ("a", "bc"): 3}))
    ['a', 'abc', 'b', 'bc', 'c']
    """
    parts = list(token)
    made = {token, *parts}
    while first := min(((ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in ranks), default=None):
        at = first[1]
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
        made.add(parts[at])
    return made


def trim(base: Base, uses: Counter[int], size: int | None) -> Adapted:
    """Keep every token that is used, or with a `size` the most used. The kept tokens stay in their order."""
    model = base.spec.model
    ranks = {pair: rank for rank, pair in enumerate(model.merges)} if isinstance(model, Bpe) else {}
    whole = {token.content for token in base.spec.added_tokens} | base.spec.raw_bytes().keys()

    def needed(tokens: Iterable[str]) -> set[str]:
        steps = (_steps_to(token, ranks) if ranks and token not in whole else {token} for token in tokens)
        return {token for token in chain.from_iterable(steps) if token in base.ids}

    kept = needed(_always_kept(base, uses))
    if size is None:
        kept |= needed(base.tokens[number] for number in uses)
    elif not len(kept) <= size < len(base.tokens):
        raise InputError(
            f"`options.vocab_size` must be from {len(kept):,}, which are the special tokens and those that spell any "
            f"text, to {len(base.tokens) - 1:,}. Or remove it, to keep the tokens that the corpus uses."
        )
    else:
        for number in sorted(range(len(base.tokens)), key=lambda number: -uses[number]):
            more = needed([base.tokens[number]]) - kept if len(kept) < size else set()
            if len(kept) + len(more) <= size:
                kept |= more
    spec = base.spec.with_tokens([token for token in base.tokens if token in kept])
    plan = ExtensionPlan(None, base.spec.pre_tokenizer, is_widened=False)
    return Adapted(base, spec, base.loaded.description.roles, plan, is_trimmed=True)
