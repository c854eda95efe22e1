"""How a tokenizer serves a user's own text: what it loses, where it splits words, and how many tokens it takes."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

import regex

from hubtok.display import token_text
from hubtok.errors import listing
from hubtok.secrets import redact
from hubtok.tokenizer.checks.findings import Finding, Proof, Unchecked
from hubtok.tokenizer.checks.subject import Subject
from hubtok.tokenizer.checks.texts import shortest
from hubtok.tokenizer.measure import TRACE_PERCENT, folded, percent
from hubtok.tokenizer.pre_tokenizer import PreTokenizer
from hubtok.tokenizer.sentencepiece_model import SPACE_MARK

_WITH_A_SIGN = regex.compile(r"\p{L}+\p{M}[\p{L}\p{M}]*")
_PASSAGE = regex.compile(r".{1,2000}(?:(?=\s)|\Z)|\X{1,2000}", regex.DOTALL)  # it ends at a space if it can
_TRIED_WORDS = 2000
_MANY_WORDS = 0.1


def _visible(texts: list[str]) -> Counter[str]:
    """The texts' characters, with case, normal form and white space set aside."""
    counts = folded("".join(texts).replace(SPACE_MARK, " "))
    del counts[" "]
    return counts


def _commonest(characters: Counter[str]) -> str:
    return listing((token_text(char) for char, _ in characters.most_common()), 6, " ")


def _loss(
    subject: Subject, rows: list[str], ids: list[list[int]], normalise: Callable[[str], str]
) -> Iterator[Finding]:
    loader = subject.loaders[0]
    spelled = cache(lambda number: b"" if number == subject.unknown_id else loader.spec.bytes_of(number))

    def lost(texts: list[str], ids: list[list[int]]) -> Counter[str]:
        kept = b"".join(spelled(number) for row in ids for number in row).decode(errors="ignore")
        return _visible(list(map(normalise, texts))) - _visible([kept])

    def losing(texts: list[str]) -> list[str]:
        return [text for text, row in zip(texts, loader.encode(texts), strict=True) if lost([text], [row])]

    whole = _visible(rows)
    normalised = _visible(list(map(normalise, rows)))
    dropped = whole - normalised
    if (share := percent(dropped.total(), whole.total())) > TRACE_PERCENT:
        yield Finding("note", "text", f"Its normalizer drops {share:.1f}% of the characters: {_commonest(dropped)}.")
    missing = lost(rows, ids)
    if not missing:
        return
    share = percent(missing.total(), normalised.total())
    ((commonest, _),) = missing.most_common(1)
    written = Counter(unicodedata.normalize("NFC", "".join(rows)))  # é is named, and not its e and its accent
    by_itself = losing([char for char in written if not missing.keys().isdisjoint(_visible([char]))])
    missing_itself = Counter({char: written[char] for char in by_itself})
    row = next((row for row, own in zip(rows, ids, strict=True) if commonest in lost([row], [own])), rows[0])
    text = shortest(row, losing)
    message = f"{share:.3g}% of the text's characters are unknown or lost: {_commonest(missing_itself or missing)}."
    if share > TRACE_PERCENT:
        message += " Its vocabulary needs them: name it as a recipe's `options.base`. Or clean the text first."
    example = Proof(text, {loader.name: loader.encode([text])[0]})
    yield Finding("error" if share > TRACE_PERCENT else "note", "text", message, example)


def _vowel_signs(subject: Subject, rows: list[str], split: PreTokenizer) -> Iterator[Finding]:
    words = Counter(word for row in rows for word in _WITH_A_SIGN.findall(redact(row))).most_common(_TRIED_WORDS)
    broken = {word: count for word, count in words if len(split(word)) > 1}
    share = sum(broken.values()) / max(sum(len(row.split()) for row in rows), 1)
    if share > _MANY_WORDS:
        word = min(broken, key=len)
        loader = subject.loaders[0]
        message = "Its pre-tokenizer splits the text's words at their vowel signs, so no token can be a whole word."
        yield Finding("note", "text", message, Proof(word, {loader.name: loader.encode([word])[0]}))


def check(subject: Subject, rows: list[str]) -> Iterator[Finding | Unchecked]:
    """What the tokenizer's own normalizer takes out is not counted as lost."""
    if not subject.loaders:
        yield Unchecked("text", "The text was not tried, since the tokenizer was not run.")
        return
    rows = [passage for row in rows for passage in _PASSAGE.findall(row)]
    spec = subject.gguf.spec if subject.gguf else subject.loaded.backend or subject.loaders[0].spec
    split = PreTokenizer(spec.normalizer, spec.pre_tokenizer)
    ids = subject.loaders[0].encode(rows)
    yield from _loss(subject, rows, ids, split.normalizer.normalize_str if split.normalizer else str)
    yield from _vowel_signs(subject, rows, split)
    tokens = max(sum(map(len, ids)), 1)
    per_word = tokens / max(sum(len(row.split()) for row in rows), 1)
    per_token = sum(len(row.encode()) for row in rows) / tokens
    yield Finding("note", "text", f"The text takes {per_word:.2f} tokens a word, at {per_token:.2f} bytes a token.")
