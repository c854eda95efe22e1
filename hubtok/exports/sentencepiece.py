"""The `sentencepiece` export: a `.model` file, checked in SentencePiece itself before it is written."""

from sentencepiece import SentencePieceProcessor

from hubtok.artifact.consumer import Consumer, Loaded
from hubtok.artifact.store import SENTENCEPIECE_MODEL, Store
from hubtok.artifact.tokenizer_json import TokenizerJson
from hubtok.display import shortened
from hubtok.exports.format import Exported
from hubtok.exports.runtime_checks import framing_notes, require_exact, require_same_ids, runtime_refusal, trial_texts
from hubtok.runtimes.sentencepiece_model import ModelPiece, unigram_model, without_paths
from hubtok.runtimes.table import RUNTIMES
from hubtok.runtimes.traits import BYTE_PIECES, UNKNOWN_PIECE, traits_of

_SENTENCEPIECE = RUNTIMES["sentencepiece"]


def _piece(tokenizer: TokenizerJson, number: int) -> ModelPiece:
    text = tokenizer.tokens[number]
    if number in tokenizer.added:
        return ModelPiece(text, 0, "USER_DEFINED")  # transformers matches special tokens in text, and so must this
    if text in BYTE_PIECES:
        return ModelPiece(text, 0, "BYTE")
    if text == UNKNOWN_PIECE:
        return ModelPiece(text, 0, "UNKNOWN")
    _, score = tokenizer.model["vocab"][number]
    return ModelPiece(text, score)


def _tried(loaded: Loaded, data: bytes, texts: list[str]) -> list[str]:
    """Refuse the model unless SentencePiece gives the texts the tokenizer's ids. Returns what those decode as."""
    try:
        processor = SentencePieceProcessor(model_proto=data)
    except (RuntimeError, OSError) as error:
        raise runtime_refusal(loaded, _SENTENCEPIECE, f"it fails ({shortened(str(error), 120)})") from None
    their_ids = processor.encode(texts)
    require_same_ids(loaded, _SENTENCEPIECE, texts, their_ids)
    return [processor.decode(ids) for ids in their_ids]


def write_model(store: Store, consumer: Consumer) -> Exported:
    """The tokenizer's own model if it has one. Else a Unigram model with byte fallback, which takes text as it is."""
    loaded = consumer.load(store)
    if SENTENCEPIECE_MODEL in store.names:
        data = store.read(SENTENCEPIECE_MODEL)
        _tried(loaded, data, trial_texts(map(str.encode, loaded.description.vocab), ()))
        return Exported(without_paths(data), framing_notes(loaded))

    require_exact(loaded, _SENTENCEPIECE, traits_of(loaded.backend))
    tokenizer = TokenizerJson(loaded.backend)
    pieces = [_piece(tokenizer, number) for number in sorted(tokenizer.tokens)]
    data = unigram_model(pieces, marks_words=False)
    texts = trial_texts((piece.text.encode() for piece in pieces), ())
    for text, decoded in zip(texts, _tried(loaded, data, texts), strict=True):
        if decoded != text:
            raise runtime_refusal(loaded, _SENTENCEPIECE, f"it does not decode {shortened(text)!r} as it was")

    description = loaded.description
    special_ids = {f"{role}_id": description.vocab[token] for role, token in description.roles.items()}
    return Exported(data, framing_notes(loaded), special_ids)
