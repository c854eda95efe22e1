"""Keep the tokens of a base that a corpus needs, and whatever lets other text be written."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import chain, pairwise

from fontTools.unicodedata import script

from hubtok.artifact.store import MODEL_CONFIG
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.sampling import measurable_parts
from hubtok.engine.arrays import Ragged, by_character, count_code_points
from hubtok.errors import InputError
from hubtok.kinds.subword.adapt.adapted import Adapted
from hubtok.kinds.subword.adapt.base import Base
from hubtok.kinds.subword.adapt.plan import ExtensionPlan, Uses
from hubtok.kinds.subword.jobs import Trim
from hubtok.kinds.subword.scripts import MAIN_SHARE, SHARED_SCRIPTS, letters_by_script
from hubtok.progress import Reporter, bytes_progress
from hubtok.tokenizer.chat import ChatTrial
from hubtok.tokenizer.model_config import GENERATION_CONFIG
from hubtok.tokenizer.spec import Bpe, Unigram, plain_ids

_BATCH_BYTES = 1 << 20
_LEAST_SHARE = 0.001  # of the letters or the tokens, for a script to be one that the corpus is written in


def count_uses(base: Base, corpus: Corpus, total_bytes: int, reporter: Reporter) -> Uses:
    """Whole rows are encoded, since a token may cross any place in a row."""
    uses = Uses(Counter(), Counter())
    advance = bytes_progress(reporter, "Encoding", total_bytes)
    for _, rows in corpus.rows():
        parts = (part.encode() for row in rows.strings() for part in measurable_parts(row.decode()))
        for batch in Ragged.of(parts).batches(_BATCH_BYTES):
            uses.ids.update(chain.from_iterable(plain_ids(base.compiled, batch.texts())))
            uses.characters.update(by_character(count_code_points(batch)))
        advance(len(rows.data))
    return uses


def _in_its_scripts(base: Base, characters: Counter[str]) -> set[str]:
    """The tokens whose letters are all the corpus's own. Digits, signs and lone bytes are no letters.

    Its own are all letters of its main scripts, and those that it uses of a script in which it has only some names.
    """
    letters = letters_by_script(characters)

    @cache
    def is_own(char: str) -> bool:
        least = (_LEAST_SHARE if char in characters else MAIN_SHARE) * letters.total()
        return all(letters[code] >= max(least, 1) for code in letters_by_script({char: 1}))

    texts = (base.spec.bytes_of(number).decode(errors="ignore") for number in range(len(base.tokens)))
    return {token for token, text in zip(base.tokens, texts, strict=True) if all(map(is_own, text))}


def _spelling(base: Base, uses: Counter[int]) -> set[str]:
    """The tokens that spell any text: the bytes, or else each character of the corpus's scripts, Latin and signs."""
    if base.spec.is_byte_level:
        return set(base.spec.raw_bytes())
    if in_bytes := set(base.spec.raw_bytes()):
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
    tokens |= base.ids.keys() & {model.unk_token, base.spec.space_mark or None, *base.family.loaders_tokens}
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


def trim(base: Base, uses: Uses, job: Trim) -> Adapted:
    """Keep the tokens that are used, and those in the corpus's scripts, or as many as fit. They stay in their order."""
    size = job.size
    model = base.spec.model
    ranks = {pair: rank for rank, pair in enumerate(model.merges)} if isinstance(model, Bpe) else {}
    whole = {token.content for token in base.spec.added_tokens} | base.spec.raw_bytes().keys()

    def needed(tokens: Iterable[str]) -> set[str]:
        steps = (_steps_to(token, ranks) if ranks and token not in whole else {token} for token in tokens)
        return {token for token in chain.from_iterable(steps) if token in base.ids}

    own = set() if job.only_used else _in_its_scripts(base, uses.characters)
    kept = needed(_always_kept(base, uses.ids) | (own if size is None else set()))
    for_use = {number: count for number, count in uses.ids.items() if base.tokens[number] not in kept}
    if size is None:
        kept |= needed(base.tokens[number] for number in uses.ids)
    elif not len(kept) <= size < len(base.tokens):
        raise InputError(
            f"`options.vocab_size` must be from {len(kept):,}, which are the special tokens and those that spell any "
            f"text, to {len(base.tokens) - 1:,}. Or remove it."
        )
    else:
        for number in sorted(range(len(base.tokens)), key=lambda one: (-uses.ids[one], base.tokens[one] not in own)):
            more = needed([base.tokens[number]]) - kept if len(kept) < size else set()
            if len(kept) + len(more) <= size:
                kept |= more
    spec = base.spec.with_tokens([token for token in base.tokens if token in kept])
    plan = ExtensionPlan(None, base.spec.pre_tokenizer, is_widened=False)
    return Adapted(base, spec, base.loaded.description.roles, plan, is_trimmed=True, kept_for_use=for_use)
