"""What a tokenizer shows by itself: whether ids decode, which tokens no text makes, and which runtimes reproduce it."""

from collections.abc import Iterator
from itertools import islice

from hubtok.artifact.store import TOKENIZER_CONFIG, TOKENIZER_JSON
from hubtok.errors import plural
from hubtok.tokenizer.checks.findings import Change, Finding, Proof, damage
from hubtok.tokenizer.checks.subject import AUTO, Loader, Subject
from hubtok.tokenizer.checks.texts import own_words, shortest
from hubtok.tokenizer.pre_tokenizer import PreTokenizer
from hubtok.tokenizer.runtimes import RUNTIMES, traits_of

_SENTENCE = "the zookeeper quietly unbuttoned his waistcoat"
_MANY = 0.2  # of the words in a vocabulary
_FEW = 0.01


def _decoding(subject: Subject, loader: Loader) -> Iterator[Finding]:
    def back(texts: list[str]) -> Iterator[tuple[str, str]]:
        assert loader.decode
        rows = dict(zip(texts, loader.encode(texts), strict=True))
        known = [text for text, ids in rows.items() if ids and subject.unknown_id not in ids]
        return zip(known, loader.decode([rows[text] for text in known]), strict=True)

    def garbled(texts: list[str]) -> list[str]:
        return [text for text, decoded in back(texts) if decoded.lower().split() != text.lower().split()]

    if loader.decode and garbled([_SENTENCE]):
        ((text, decoded),) = back([shortest(_SENTENCE, garbled)])
        message = f"In {loader.name}, ids decode as other text, here {decoded!r}."
        yield damage("decoding", message, Proof(text, {loader.name: loader.encode([text])[0]}))


def decoding(subject: Subject) -> Iterator[Finding]:
    """Check that plain words which the tokenizer knows come back from their ids."""
    return islice((one for loader in subject.loaders for one in _decoding(subject, loader)), 1)


def reachable(subject: Subject) -> Iterator[Finding]:
    """Find the tokens that no text makes, because the normalizer changes their text or the model passes them over."""
    spec = subject.loaded.spec
    normalizer = PreTokenizer(spec.normalizer, ()).normalizer
    words = " ".join(own_words(spec, sorted(spec.tokens.keys() - spec.added.keys()))).split()
    cased = [word for word in words if normalizer and normalizer.normalize_str(word) == word.lower() != word]
    if len(cased) > _MANY * len(words):
        word = min(cased, key=len)
        own = [number for number in spec.tokens if spec.bytes_of(number).strip() == word.encode()]
        yield Finding(
            "error",
            "vocabulary",
            "The vocabulary has capitals, and text is put in lower case first, so none of those tokens is ever used.",
            Proof(word, {AUTO: subject.loaded.ids([word])[0], "the vocabulary": own[:1]}),
            (Change(TOKENIZER_CONFIG, ("do_lower_case",), False),),
        )
    elif count := subject.loaded.unreachable_tokens:
        message = f"No text makes {plural(count, 'token')} of the vocabulary."
        is_cut = TOKENIZER_JSON not in subject.store.names and "merges.txt" in subject.store.names
        if is_cut and count > _FEW * len(spec.tokens):
            yield Finding("error", "vocabulary", f"{message} merges.txt is cut short. Get it again.")
        else:
            yield Finding("note", "vocabulary", message)


def runtimes(subject: Subject) -> list[Finding]:
    """A note on where else tokenizer.json gives the same ids."""
    spec = next((loader.spec for loader in subject.loaders if loader.name == TOKENIZER_JSON), None)
    if spec is None:
        return []
    traits = traits_of(spec, subject.loaded.unreachable_tokens)
    same = [name for name, runtime in RUNTIMES.items() if not runtime.obstacles(traits)]
    message = f"{', '.join(same)} can give the same ids, from tokenizer.json or from `hubtok export`."
    if not same:
        message = f"hubtok knows of no way to get the same ids in {', '.join(RUNTIMES)}."
    return [Finding("note", "runtimes", message)]
