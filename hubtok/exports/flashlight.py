"""The `flashlight` export: a token a line, for flashlight's lexicon decoder and torchaudio's `ctc_decoder`."""

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import Store
from hubtok.exports.format import Exported
from hubtok.exports.speech import SpeechVocabulary, names_by_line, read_vocabulary, with_usual_delimiter

_FORMAT = "flashlight"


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
    vocabulary = read_vocabulary(store, consumer)
    if vocabulary.delimiter is not None and vocabulary.tokens[vocabulary.delimiter].name.isspace():
        vocabulary = with_usual_delimiter(vocabulary, format)
    _check_tokens_stay_in_words(vocabulary, format)
    return vocabulary


def write_token_list(store: Store, consumer: Consumer) -> Exported:
    """The tokens as they are stored, in id order. The details are `ctc_decoder`'s arguments of the same names."""
    vocabulary = lexicon_vocabulary(store, consumer, _FORMAT)
    names = names_by_line(vocabulary, _FORMAT)
    if vocabulary.blank is None:
        raise vocabulary.refusal(
            _FORMAT, "it has no token to serve as the blank", "Build it with `options.special_tokens.pad`."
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
