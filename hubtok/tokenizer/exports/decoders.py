"""The files of beam-search decoders: fairseq's dictionary, and flashlight's tokens and lexicon."""

from collections.abc import Iterator

from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.display import excerpt, inert, token_text
from hubtok.errors import InputError, listing, plural
from hubtok.progress import Reporter
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.exports import Exported, speech
from hubtok.tokenizer.exports.speech import SpeechVocabulary

_FAIRSEQ = "fairseq"
_OWN_TOKENS = ("<s>", "<pad>", "</s>", "<unk>")
_BLANK_ID = 0
_UNKNOWN_ID = 3
_ADVICE = "A vocabulary built with `kind: ctc-char` and no `options.base` can be."

_FLASHLIGHT = "flashlight"

_LEXICON = "a lexicon"
_BATCH_WORDS = 20_000

Spelling = list[int]


def _check_special_ids(vocabulary: SpeechVocabulary) -> None:
    """Refuse a vocabulary that has other uses for the ids or the names of fairseq's own tokens."""
    first = [token for number, token in vocabulary.tokens.items() if number < len(_OWN_TOKENS)]
    if not all(token.special for token in first) or vocabulary.unknown != _UNKNOWN_ID:
        found = " ".join(token_text(token.name) for token in first)
        cause = f"fairseq keeps ids 0 to 3 for {' '.join(_OWN_TOKENS)}, and it has {found} there"
        raise vocabulary.refusal(_FAIRSEQ, cause, _ADVICE)
    for number, token in vocabulary.tokens.items():
        if number >= len(_OWN_TOKENS) and token.name in _OWN_TOKENS:
            cause = f"it has {token.name} at id {number}, and fairseq has it at {_OWN_TOKENS.index(token.name)}"
            raise vocabulary.refusal(_FAIRSEQ, cause, _ADVICE)
    if vocabulary.blank is not None and vocabulary.blank >= len(_OWN_TOKENS):
        cause = f"its blank is id {vocabulary.blank}, and fairseq's is id {_BLANK_ID}"
        raise vocabulary.refusal(_FAIRSEQ, cause, _ADVICE)


def _post_process(vocabulary: SpeechVocabulary) -> str:
    """The name of fairseq's way to join these tokens into words. It is refused if neither way gives their text."""
    if vocabulary.spaced:
        return "none"
    if vocabulary.delimiter is not None:
        return "letter"
    misspelled = [
        number
        for number, token in vocabulary.tokens.items()
        if token.name.replace(speech.WORD_START, " ").encode() != token.text
    ]
    if misspelled:
        cause = f"fairseq cannot decode {vocabulary.describe(misspelled)}, which it does not store as text"
        raise vocabulary.refusal(_FAIRSEQ, cause, _ADVICE)
    return "sentencepiece"


def write_dictionary(store: Store, consumer: Consumer) -> Exported:
    """The tokens from id 4, each with a count of 1: fairseq requires a count, but takes the id from the line."""
    vocabulary = speech.read_vocabulary(store, consumer)
    _check_special_ids(vocabulary)
    vocabulary = speech.with_usual_delimiter(vocabulary, _FAIRSEQ)
    post_process = _post_process(vocabulary)
    names = speech.names_by_line(vocabulary, _FAIRSEQ)

    notes = list(vocabulary.notes)
    if vocabulary.blank not in (None, _BLANK_ID):
        notes.append(
            f"The tokenizer's blank is id {vocabulary.blank}, and fairseq's is id {_BLANK_ID}. For a model that was "
            "trained in transformers, swap those two rows of the output layer."
        )
    data = "".join(f"{name} 1\n" for name in names[len(_OWN_TOKENS) :]).encode()
    return Exported(data, tuple(notes), {"blank_id": _BLANK_ID, "post_process": post_process})


def _check_tokens_stay_in_words(vocabulary: SpeechVocabulary, format: str) -> None:
    """Refuse tokens of several words. A lexicon spells one word at a time, so the decoder would never choose them."""
    phrases = [number for number, token in vocabulary.tokens.items() if len(token.text.split()) > 1]
    if phrases:
        raise vocabulary.refusal(
            format,
            f"a lexicon spells one word at a time, and there are several in {vocabulary.describe(phrases)}",
            "Build it with `options.span: word` and `options.segmentation: merges`, or with `kind: ctc-char`.",
        )


def lexicon_vocabulary(store: Store, consumer: Consumer, format: str) -> SpeechVocabulary:
    """The tokens under the names that the token list and a lexicon share. `format` is for refusals."""
    vocabulary = speech.read_vocabulary(store, consumer)
    if vocabulary.delimiter is not None and vocabulary.tokens[vocabulary.delimiter].name.isspace():
        vocabulary = speech.with_usual_delimiter(vocabulary, format)
    _check_tokens_stay_in_words(vocabulary, format)
    return vocabulary


def write_token_list(store: Store, consumer: Consumer) -> Exported:
    """The tokens as they are stored, in id order. The details are `ctc_decoder`'s arguments of the same names."""
    vocabulary = lexicon_vocabulary(store, consumer, _FLASHLIGHT)
    names = speech.names_by_line(vocabulary, _FLASHLIGHT)
    if vocabulary.blank is None:
        raise vocabulary.refusal(
            _FLASHLIGHT, "it has no token to serve as the blank", "Build it with `options.special_tokens.pad`."
        )

    notes = list(vocabulary.notes)
    silence = vocabulary.delimiter
    if silence is None:
        silence = vocabulary.blank
        notes.append(
            "The tokenizer has no word delimiter, so the blank serves as sil_token. In the lexicon, spell each word "
            "as it is encoded after a space, and also as it is at the start of a text if that differs."
        )
    data = "".join(f"{name}\n" for name in names).encode()
    return Exported(data, tuple(notes), {"blank_token": names[vocabulary.blank], "sil_token": names[silence]})


class Lexicon:
    """Spells words as one tokenizer encodes them."""

    def __init__(self, store: Store, consumer: Consumer) -> None:
        """Load the tokenizer. Raises `InputError` if its tokens cannot spell words one at a time."""
        if "do_phonemize" in store.json(TOKENIZER_CONFIG):
            raise InputError(
                f"{store.name} cannot be written as {_LEXICON}: with `options.units: spaced` the text holds units, "
                "and not the words that they spell. Use the pronouncing dictionary that the units came from."
            )
        self._vocabulary = lexicon_vocabulary(store, consumer, _LEXICON)
        self._names = speech.names_by_line(self._vocabulary, _LEXICON)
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
                    _LEXICON,
                    f"the tokens of {inert(excerpt(word, 30))} depend on what follows it",
                    "Build it with `options.span: word`, and with no `options.pattern` that joins a word to its space.",
                )
            second = both[len(first) :]
            spellings.append([first] if second == first else [second, first])
        return spellings
