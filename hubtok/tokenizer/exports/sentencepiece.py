"""Write SentencePiece's .model, and export a tokenizer as one."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from sentencepiece import SentencePieceNormalizer, SentencePieceProcessor, set_min_log_level
from sentencepiece import sentencepiece_model_pb2 as schema

from hubtok.artifact.store import SENTENCEPIECE_MODEL, Store
from hubtok.display import shortened
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.exports import Exported, runtime_checks
from hubtok.tokenizer.runtimes import BYTE_PIECES, RUNTIMES, UNKNOWN_PIECE, traits_of
from hubtok.tokenizer.spec import TokenizerSpec, Unigram

_WARNINGS_ONLY = 1

_SENTENCEPIECE = RUNTIMES["sentencepiece"]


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


def _piece(tokenizer: TokenizerSpec, number: int) -> ModelPiece:
    text = tokenizer.tokens[number]
    if number in tokenizer.added:
        return ModelPiece(text, 0, "USER_DEFINED")  # transformers matches special tokens in text, and so must this
    if text in BYTE_PIECES:
        return ModelPiece(text, 0, "BYTE")
    if text == UNKNOWN_PIECE:
        return ModelPiece(text, 0, "UNKNOWN")
    assert isinstance(tokenizer.model, Unigram)
    return ModelPiece(*tokenizer.model.vocab[number])


def _tried(loaded: Loaded, data: bytes, texts: list[str]) -> list[str]:
    """Refuse the model unless SentencePiece gives the texts the tokenizer's ids. Returns what those decode as."""
    try:
        processor = SentencePieceProcessor(model_proto=data)
    except (RuntimeError, OSError) as error:
        raise runtime_checks.runtime_refusal(
            loaded, _SENTENCEPIECE, f"it fails ({shortened(str(error), 120)})"
        ) from None
    their_ids = processor.encode(texts)
    runtime_checks.require_same_ids(loaded, _SENTENCEPIECE, texts, their_ids)
    return [processor.decode(ids) for ids in their_ids]


def write_model(store: Store, consumer: Consumer) -> Exported:
    """The tokenizer's own model if it has one. Else a Unigram model with byte fallback, which takes text as it is."""
    loaded = consumer.load(store)
    if SENTENCEPIECE_MODEL in store.names:
        data = store.read(SENTENCEPIECE_MODEL)
        _tried(loaded, data, runtime_checks.trial_texts(map(str.encode, loaded.description.vocab), ()))
        return Exported(without_paths(data), runtime_checks.special_token_notes(loaded))

    runtime_checks.require_exact(loaded, _SENTENCEPIECE, traits_of(loaded.backend))
    tokenizer = loaded.spec
    pieces = [_piece(tokenizer, number) for number in sorted(tokenizer.tokens)]
    data = unigram_model(pieces, marks_words=False)
    texts = runtime_checks.trial_texts((piece.text.encode() for piece in pieces), ())
    for text, decoded in zip(texts, _tried(loaded, data, texts), strict=True):
        if decoded != text:
            raise runtime_checks.runtime_refusal(
                loaded, _SENTENCEPIECE, f"it does not decode {shortened(text)!r} as it was"
            )

    description = loaded.description
    special_ids = {f"{role}_id": description.vocab[token] for role, token in description.roles.items()}
    return Exported(data, runtime_checks.special_token_notes(loaded), special_ids)
