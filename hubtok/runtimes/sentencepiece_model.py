"""Write SentencePiece's `.model` file, in that library's own schema."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from sentencepiece import sentencepiece_model_pb2 as schema


class ModelPiece(NamedTuple):
    """A token of a SentencePiece model. A USER_DEFINED one is matched in text, and a CONTROL one never is."""

    text: str
    score: float
    type: Literal["NORMAL", "UNKNOWN", "CONTROL", "USER_DEFINED", "BYTE"] = "NORMAL"


def unigram_model(pieces: Iterable[ModelPiece], marks_words: bool) -> bytes:
    """A Unigram model that does not normalise. The pieces are in the order of their ids.

    With `marks_words` it is as SentencePiece's trainer has it: each word starts with `▁`, and extra blanks go. Without,
    text is taken as it is, blanks and all, so that any string comes back.
    """
    model = schema.ModelProto()
    for piece in pieces:
        model.pieces.add(piece=piece.text, score=piece.score, type=piece.type)
    types = [schema.ModelProto.SentencePiece.Type.Name(piece.type) for piece in model.pieces]

    trainer = model.trainer_spec
    trainer.model_type = schema.TrainerSpec.UNIGRAM
    trainer.vocab_size = len(model.pieces)
    trainer.byte_fallback = "BYTE" in types
    trainer.unk_id = types.index("UNKNOWN")
    trainer.bos_id = -1
    trainer.eos_id = -1
    normalizer = model.normalizer_spec
    normalizer.name = "identity"
    normalizer.add_dummy_prefix = marks_words
    normalizer.remove_extra_whitespaces = marks_words
    normalizer.escape_whitespaces = marks_words
    return bytes(model.SerializeToString())
