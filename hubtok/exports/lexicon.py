"""A lexicon for flashlight's decoder: each word, a tab, and its tokens as the `flashlight` export names them."""

from collections.abc import Iterator

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.display import excerpt, inert
from hubtok.errors import InputError, listing, plural
from hubtok.exports.flashlight import lexicon_vocabulary
from hubtok.exports.speech import names_by_line
from hubtok.progress import Reporter

_FORMAT = "a lexicon"
_BATCH_WORDS = 20_000

Spelling = list[int]


class Lexicon:
    """Spells words as one tokenizer encodes them."""

    def __init__(self, store: Store, consumer: Consumer) -> None:
        """Load the tokenizer. Raises `InputError` if its tokens cannot spell words one at a time."""
        if "do_phonemize" in store.json(TOKENIZER_CONFIG):
            raise InputError(
                f"{store.name} cannot be written as {_FORMAT}: with `options.units: spaced` the text holds units, "
                "and not the words that they spell. Use the pronouncing dictionary that the units came from."
            )
        self._vocabulary = lexicon_vocabulary(store, consumer, _FORMAT)
        self._names = names_by_line(self._vocabulary, _FORMAT)
        self._loaded = consumer.load(store)

    def lines(self, words: list[str], reporter: Reporter) -> Iterator[list[bytes]]:
        """The lexicon's lines, in batches. A word that needs the unknown token or the blank is left out."""
        unusable = {self._vocabulary.unknown, self._vocabulary.blank}
        left_out = []
        for start in range(0, len(words), _BATCH_WORDS):
            batch = words[start : start + _BATCH_WORDS]
            lines = []
            for word, spellings in zip(batch, self._spellings(batch), strict=True):
                if all(ids and unusable.isdisjoint(ids) for ids in spellings):
                    lines += [self._line(word, ids) for ids in spellings]
                else:
                    left_out.append(word)
            reporter.progress("Spelling", start + len(batch), len(words))
            yield lines

        if len(left_out) == len(words):
            raise InputError("Every word has a character that the vocabulary lacks. Lower `options.cutoff_percent`.")
        if left_out:
            examples = listing(inert(excerpt(word, 30)) for word in left_out)
            reporter.warn(
                f"Left out {plural(len(left_out), 'word')} of {len(words):,}, for an unknown character or a special "
                f"token's name: {examples}."
            )

    def _line(self, word: str, ids: Spelling) -> bytes:
        tokens = " ".join(self._names[number] for number in ids)
        return f"{word}\t{tokens}".encode()

    def _spellings(self, words: list[str]) -> list[list[Spelling]]:
        """Each word's spellings. With no delimiter, that after another word, and that at the start if it differs."""
        alone = self._loaded.encode(words).ids
        delimiter = self._vocabulary.delimiter
        if delimiter is not None:
            return [[[*ids, delimiter]] for ids in alone]

        twice = self._loaded.encode([f"{word} {word}" for word in words]).ids
        spellings = []
        for word, first, both in zip(words, alone, twice, strict=True):
            if both[: len(first)] != first:
                raise self._vocabulary.refusal(
                    _FORMAT,
                    f"the tokens of {inert(excerpt(word, 30))} depend on what follows it",
                    "Build it with `options.span: word`, and with no `options.pattern` that joins a word to its space.",
                )
            second = both[len(first) :]
            spellings.append([first] if second == first else [second, first])
        return spellings
