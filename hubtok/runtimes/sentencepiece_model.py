"""Write SentencePiece's `.model` file, in that library's own schema."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from sentencepiece import SentencePieceNormalizer, set_min_log_level
from sentencepiece import sentencepiece_model_pb2 as schema

_WARNINGS_ONLY = 1


class ModelPiece(NamedTuple):
    """A token of a SentencePiece model. A USER_DEFINED one is matched in text, and a CONTROL one never is."""

    text: str
    score: float
    type: Literal["NORMAL", "UNKNOWN", "CONTROL", "USER_DEFINED", "BYTE"] = "NORMAL"


def _compiled(replacements: Mapping[str, str]) -> bytes:
    """Replacements in the form in which a model holds them."""
    set_min_log_level(_WARNINGS_ONLY)
    normalizer = SentencePieceNormalizer(norm_map=list(replacements.items()))
    return bytes(schema.NormalizerSpec.FromString(normalizer.serialized_normalizer_spec()).precompiled_charsmap)


def without_paths(data: bytes) -> bytes:
    """A model less the paths that SentencePiece's trainer records. They bear on no id."""
    model = schema.ModelProto.FromString(data)
    for name in ("input", "model_prefix", "seed_sentencepieces_file"):
        if getattr(model.trainer_spec, name, None):
            model.trainer_spec.ClearField(name)
    for rules in (model.normalizer_spec, model.denormalizer_spec):
        if rules.normalization_rule_tsv:
            rules.ClearField("normalization_rule_tsv")
    return bytes(model.SerializeToString())


def unigram_model(
    pieces: Iterable[ModelPiece],
    marks_words: bool,
    replacements: Mapping[str, str] | None = None,
    roles: Mapping[str, str] | None = None,
) -> bytes:
    """A Unigram model whose only normalising is `replacements`. The pieces are in the order of their ids.

    With `marks_words` it is as SentencePiece's trainer has it: each word starts with `▁`, and extra blanks go. Without,
    text is taken as it is, blanks and all, so that any string comes back. `roles` names the bos, eos and pad pieces.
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
    trainer.unk_surface = model.pieces[trainer.unk_id].piece
    names = [piece.piece for piece in model.pieces]
    for role in ("bos", "eos", "pad"):
        name = (roles or {}).get(role)
        setattr(trainer, f"{role}_id", names.index(name) if name else -1)
        if name:
            setattr(trainer, f"{role}_piece", name)
    normalizer = model.normalizer_spec
    normalizer.name = "user_defined" if replacements else "identity"
    if replacements:
        normalizer.precompiled_charsmap = _compiled(replacements)
    normalizer.add_dummy_prefix = marks_words
    normalizer.remove_extra_whitespaces = marks_words
    normalizer.escape_whitespaces = marks_words
    return bytes(model.SerializeToString())
