"""Read SentencePiece's .model file, and describe it as a `TokenizerSpec`."""

from base64 import b64encode
from collections import Counter
from collections.abc import Container, Iterable, Mapping

from google.protobuf.message import DecodeError
from sentencepiece import SentencePieceProcessor
from sentencepiece import sentencepiece_model_pb2 as schema

from hubtok.artifact.store import MODEL_CONFIG, SENTENCEPIECE_MODELS, TOKENIZER_CONFIG, TOKENIZER_JSON, Store
from hubtok.errors import UnreadableError
from hubtok.tokenizer.files import TokenizerConfig, write_tokenizer
from hubtok.tokenizer.spec import AddedToken, Bpe, Model, TokenizerSpec, Unigram
from hubtok.tokenizer.steps import STRIP_FIRST_SPACE, Metaspace, NamedStep, Replace, Steps

PIECE = schema.ModelProto.SentencePiece
SPACE_MARK = "▁"
_MOST_PIECES = 0.9


def model_file(store: Store) -> str | None:
    return next((name for name in SENTENCEPIECE_MODELS if name in store.names), None)


def read_model(store: Store, name: str) -> tuple[schema.ModelProto, SentencePieceProcessor]:
    try:
        model = schema.ModelProto.FromString(store.read(name))
        if model.pieces:
            return model, SentencePieceProcessor(model_proto=store.read(name))
    except (DecodeError, RuntimeError, OSError, UnicodeError):
        pass
    raise UnreadableError(f"The {name} of {store.name} is not a SentencePiece model, or is damaged. Get it again.")


def id_shift(model: schema.ModelProto, ids: Mapping[str, int]) -> int:
    """How much higher a tokenizer's ids are than its model's. XLM-R and its kin put tokens of their own first."""
    shifts = Counter(ids.get(piece.piece, -1) - number for number, piece in enumerate(model.pieces))
    ((shift, count),) = shifts.most_common(1)
    return shift if shift > 0 and count >= _MOST_PIECES * len(model.pieces) else 0


def model_in_step(model: schema.ModelProto, old: TokenizerSpec, new: TokenizerSpec) -> bytes:
    """The model of `old`, less the pieces that `new` lacks, and with those that it has gained.

    The pieces between, such as T5's sentinels, are filled in so that the new ones have their ids.
    """
    old_ids, new_ids = ({token: number for number, token in spec.tokens.items()} for spec in (old, new))
    shift = id_shift(model, old_ids)
    result = schema.ModelProto()
    result.CopyFrom(model)
    result.ClearField("pieces")
    result.DiscardUnknownFields()  # such as old releases' samples of how the base splits text
    result.pieces.extend(one for one in model.pieces if one.piece in new_ids or one.piece not in old_ids)
    scores = dict(new.model.vocab) if isinstance(new.model, Unigram) else {}
    score = min(piece.score for piece in model.pieces)
    for number in range(len(result.pieces) + shift, len(new_ids) if new_ids.keys() - old_ids.keys() else 0):
        token = new.tokens[number]
        score -= max(1.0, abs(score) / 2**22)  # each merge comes after all earlier ones, in 32 bits too
        if number in new.added:
            result.pieces.add(piece=token, type=PIECE.CONTROL if new.added[number].special else PIECE.USER_DEFINED)
        else:
            result.pieces.add(piece=token, score=scores.get(token, score))
    result.trainer_spec.vocab_size = len(result.pieces)
    return bytes(result.SerializeToString())


def all_merges(tokens: Iterable[str], known: Container[str]) -> list[tuple[str, str]]:
    """Every way to make each token of two known ones. SentencePiece goes by what a merge makes, not by its halves."""
    halves = ((token[:at], token[at:]) for token in tokens for at in range(len(token) - 1, 0, -1))
    return [(left, right) for left, right in halves if left in known and right in known]


def _merges(model: schema.ModelProto) -> list[tuple[str, str]]:
    scores = {piece.piece: piece.score for piece in model.pieces if piece.type == PIECE.NORMAL}
    return all_merges(sorted(scores, key=lambda piece: -scores[piece]), scores)


def _model(model: schema.ModelProto) -> Model:
    trainer = model.trainer_spec
    unknown = next(number for number, piece in enumerate(model.pieces) if piece.type == PIECE.UNKNOWN)
    if trainer.model_type != trainer.BPE:
        vocab = [(piece.piece, piece.score) for piece in model.pieces]
        return Unigram(vocab=vocab, unk_id=unknown, byte_fallback=trainer.byte_fallback)
    ids = {piece.piece: number for number, piece in enumerate(model.pieces)}
    return Bpe(ids, model.pieces[unknown].piece, _merges(model), fuse_unk=True, byte_fallback=trainer.byte_fallback)


def _added_token(number: int, piece: schema.ModelProto.SentencePiece) -> AddedToken:
    is_text = piece.type == PIECE.USER_DEFINED
    return AddedToken(number, piece.piece, normalized=is_text, special=not is_text)


def describe_model(model: schema.ModelProto) -> TokenizerSpec:
    """The tokenizer that gives text the model's ids. Unlike SentencePiece, it matches control pieces in text."""
    rules = model.normalizer_spec
    normalizer: Steps = ()
    if rules.precompiled_charsmap:
        charsmap = b64encode(rules.precompiled_charsmap).decode()
        normalizer += (NamedStep("Precompiled", settings={"precompiled_charsmap": charsmap}),)
    if rules.remove_extra_whitespaces:
        normalizer += (Replace(" {2,}", " "), Replace(r" \z", ""))
    mark = SPACE_MARK if rules.escape_whitespaces else " "
    # A Unigram model finds a user-defined piece by its score. BPE must match it first, and must put no space after it.
    is_bpe = model.trainer_spec.model_type == model.trainer_spec.BPE
    matched = (PIECE.UNKNOWN, PIECE.CONTROL, *([PIECE.USER_DEFINED] if is_bpe else []))
    after_specials = rules.remove_extra_whitespaces and not is_bpe
    scheme = "never" if not rules.add_dummy_prefix else "always" if after_specials else "first"
    crosses_words = any(mark in piece.piece[1:] for piece in model.pieces)

    decoder: Steps = (Replace(mark, " ", is_regex=False), NamedStep("ByteFallback"), NamedStep("Fuse"))
    if rules.add_dummy_prefix:
        decoder += (STRIP_FIRST_SPACE,)
    added = tuple(_added_token(number, piece) for number, piece in enumerate(model.pieces) if piece.type in matched)
    has_marks = rules.escape_whitespaces or rules.add_dummy_prefix
    pre_tokenizer = (Metaspace(mark, scheme, split=not crosses_words),) if has_marks else ()
    return TokenizerSpec(_model(model), normalizer, pre_tokenizer, decoder=decoder, added_tokens=added)


def is_lone_model(store: Store) -> bool:
    """Whether it has a model, and no file that tells transformers how to load one."""
    if model_file(store) is None or not store.names.isdisjoint({TOKENIZER_JSON, MODEL_CONFIG}):
        return False
    return "tokenizer_class" not in store.json(TOKENIZER_CONFIG)


def transformers_files(store: Store) -> dict[str, bytes]:
    """tokenizer.json and its config, for a store that has only a model."""
    name = model_file(store)
    assert name
    model, processor = read_model(store, name)
    ids = {"unk": processor.unk_id(), "bos": processor.bos_id(), "eos": processor.eos_id(), "pad": processor.pad_id()}
    roles = {role: model.pieces[number].piece for role, number in ids.items() if number >= 0}
    spec = describe_model(model)
    return write_tokenizer(spec, TokenizerConfig(roles, spec.added_tokens))
