"""What a tokenizer shows by itself: whether ids decode, which tokens no text makes, and which runtimes reproduce it."""

from collections.abc import Iterator

from hubtok.artifact.store import TOKENIZER_CONFIG, TOKENIZER_JSON
from hubtok.errors import plural
from hubtok.tokenizer.checks.findings import Finding, Proof
from hubtok.tokenizer.checks.subject import AUTO, Subject
from hubtok.tokenizer.checks.texts import own_words, shortest
from hubtok.tokenizer.pre_tokenizer import PreTokenizer
from hubtok.tokenizer.runtimes import RUNTIMES, traits_of

_SENTENCE = "the zookeeper quietly unbuttoned his waistcoat"
_MANY = 0.2  # of the words in a vocabulary


def decoding(subject: Subject) -> Iterator[Finding]:
    """Check that plain words which the tokenizer knows come back from their ids."""
    loaded = subject.loaded
    if loaded.backend is None:
        return

    def garbled(texts: list[str]) -> list[str]:
        encoded = loaded.encode(texts)
        known = (n for n, ids in enumerate(encoded.ids) if ids and subject.unknown_id not in ids)
        return [texts[n] for n in known if encoded.changed.get(n, texts[n]).lower().split() != texts[n].lower().split()]

    if garbled([_SENTENCE]):
        text = shortest(_SENTENCE, garbled)
        encoded = loaded.encode([text])
        message = f"Its ids decode as other text, here {encoded.changed[0]!r}. Correct the decoder in {TOKENIZER_JSON}."
        yield Finding("error", "decoding", message, Proof(text, {AUTO: encoded.ids[0]}))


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
            "The vocabulary has capitals, and text is put in lower case first, so none of those tokens is ever used. "
            f'In {TOKENIZER_CONFIG}, set "do_lower_case": false.',
            Proof(word, {AUTO: subject.loaded.ids([word])[0], "the vocabulary": own[:1]}),
        )
    elif count := subject.loaded.unreachable_tokens:
        yield Finding("note", "vocabulary", f"No text makes {plural(count, 'token')} of the vocabulary.")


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
