"""The `fairseq` export: the dict.ltr.txt of a CTC model.

fairseq numbers the file's lines from 4, after four special tokens of its own. Its CTC blank is id 0, which it calls
`<s>`. A vocabulary with `<pad> <s> </s> <unk>` therefore fits: the blank has the same id under another name.
"""

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import Store
from hubtok.display import token_text
from hubtok.exports.format import Exported
from hubtok.exports.speech import WORD_START, SpeechVocabulary, names_by_line, read_vocabulary, with_usual_delimiter

_FORMAT = "fairseq"
_OWN_TOKENS = ("<s>", "<pad>", "</s>", "<unk>")
_BLANK_ID = 0
_UNKNOWN_ID = 3
_ADVICE = "A vocabulary built with `kind: ctc-char` and no `options.base` can be."


def _check_special_ids(vocabulary: SpeechVocabulary) -> None:
    """Refuse a vocabulary that has other uses for the ids or the names of fairseq's own tokens."""
    first = [token for number, token in vocabulary.tokens.items() if number < len(_OWN_TOKENS)]
    if not all(token.special for token in first) or vocabulary.unknown != _UNKNOWN_ID:
        found = " ".join(token_text(token.name) for token in first)
        cause = f"fairseq keeps ids 0 to 3 for {' '.join(_OWN_TOKENS)}, and it has {found} there"
        raise vocabulary.refusal(_FORMAT, cause, _ADVICE)
    for number, token in vocabulary.tokens.items():
        if number >= len(_OWN_TOKENS) and token.name in _OWN_TOKENS:
            cause = f"it has {token.name} at id {number}, and fairseq has it at {_OWN_TOKENS.index(token.name)}"
            raise vocabulary.refusal(_FORMAT, cause, _ADVICE)
    if vocabulary.blank is not None and vocabulary.blank >= len(_OWN_TOKENS):
        cause = f"its blank is id {vocabulary.blank}, and fairseq's is id {_BLANK_ID}"
        raise vocabulary.refusal(_FORMAT, cause, _ADVICE)


def _post_process(vocabulary: SpeechVocabulary) -> str:
    """The name of fairseq's way to join these tokens into words. It is refused if neither way gives their text."""
    if vocabulary.spaced:
        return "none"
    if vocabulary.delimiter is not None:
        return "letter"
    misspelled = [
        number
        for number, token in vocabulary.tokens.items()
        if token.name.replace(WORD_START, " ").encode() != token.text
    ]
    if misspelled:
        cause = f"fairseq cannot decode {vocabulary.describe(misspelled)}, which it does not store as text"
        raise vocabulary.refusal(_FORMAT, cause, _ADVICE)
    return "sentencepiece"


def write_dictionary(store: Store, consumer: Consumer) -> Exported:
    """The tokens from id 4, each with a count of 1: fairseq requires a count, but takes the id from the line."""
    vocabulary = read_vocabulary(store, consumer)
    _check_special_ids(vocabulary)
    vocabulary = with_usual_delimiter(vocabulary, _FORMAT)
    post_process = _post_process(vocabulary)
    names = names_by_line(vocabulary, _FORMAT)

    notes = list(vocabulary.notes)
    if vocabulary.blank not in (None, _BLANK_ID):
        notes.append(
            f"The tokenizer's blank is id {vocabulary.blank}, and fairseq's is id {_BLANK_ID}. For a model that was "
            "trained in transformers, swap those two rows of the output layer."
        )
    data = "".join(f"{name} 1\n" for name in names[len(_OWN_TOKENS) :]).encode()
    return Exported(data, tuple(notes), {"blank_id": _BLANK_ID, "post_process": post_process})
