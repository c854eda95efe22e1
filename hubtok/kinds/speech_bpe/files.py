"""Write the pieces three times, so that SentencePiece, transformers and sherpa-onnx all give the same ids."""

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import SENTENCEPIECE_MODEL, TOKENIZER_CONFIG, TOKENIZER_JSON, TOKENS_TXT
from hubtok.cleaning.tags import tag_pattern
from hubtok.exports.speech import BLANK, BLANK_NAMES, SpeechVocabulary, Token
from hubtok.exports.tokens import make_symbols, symbols_file
from hubtok.kinds.bpe.files import MOST_CREDIT, SPECIAL_FLAGS, credits
from hubtok.kinds.speech_bpe.model import NO_CHARACTER, WORD_BREAKS, SpeechPieces
from hubtok.kinds.speech_bpe.recipe import WORD_START
from hubtok.records import JsonObject
from hubtok.runtimes.sentencepiece_model import ModelPiece, unigram_model
from hubtok.runtimes.traits import UNKNOWN_PIECE

# Each piece costs nearly the same, so the fewest win, and a small credit for common ones breaks ties. The cost is about
# that of a piece under SentencePiece's own scores, so the usual `alpha` of subword sampling has its usual effect.
# Multiples of the credit add up exactly in 32 bits, so ties fall the same way in every library.
_COST = 8.0
_CREDIT = 1 / 128
_TAG_SCORE = 1024.0  # so that a tag stays whole, under sampling too

_METASPACE = {"type": "Metaspace", "replacement": WORD_START, "prepend_scheme": "always", "split": True}
_ROLE_NAMES = {
    "unk": (UNKNOWN_PIECE,),
    "pad": (*BLANK_NAMES, "<pad>"),  # transformers takes the pad token for the CTC blank
    "bos": ("<sos/eos>", "<s>", "<sos>", "<bos>"),
    "eos": ("<sos/eos>", "</s>", "<eos>"),
}


def _first_reserved(pieces: SpeechPieces, names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in pieces.reserved), None)


def roles(pieces: SpeechPieces) -> dict[str, str]:
    """The reserved piece of each role that one is named for."""
    found = {role: _first_reserved(pieces, names) for role, names in _ROLE_NAMES.items()}
    return {role: name for role, name in found.items() if name}


def _scores(pieces: SpeechPieces) -> list[float]:
    """By id."""
    earned = [MOST_CREDIT // 2] * len(pieces.characters) + credits(pieces.learned)
    fixed = [0.0] * len(pieces.reserved) + [_TAG_SCORE] * len(pieces.tags)
    return fixed + [credit * _CREDIT - _COST for credit in earned]


def _sentencepiece_model(pieces: SpeechPieces) -> bytes:
    listed = []
    for name, score in zip(pieces.names, _scores(pieces), strict=True):
        if name in pieces.reserved:
            listed.append(ModelPiece(name, score, "UNKNOWN" if name == UNKNOWN_PIECE else "CONTROL"))
        else:
            listed.append(ModelPiece(name, score))
    replacements = dict.fromkeys(WORD_BREAKS, " ") | dict.fromkeys(pieces.reserved, NO_CHARACTER)
    return unigram_model(listed, marks_words=True, replacements=replacements, roles=roles(pieces))


def _replace(pattern: str, content: str) -> JsonObject:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _tokenizer_json(pieces: SpeechPieces) -> JsonObject:
    """A reserved name in a text becomes the unknown piece, here as in SentencePiece, so no label is ever the blank."""
    normalizers = [
        _replace(tag_pattern(pieces.reserved), NO_CHARACTER),
        _replace(f"[ {WORD_BREAKS}]+", " "),
        {"type": "Strip", "strip_left": True, "strip_right": True},
    ]
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],  # they would be matched in text
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": _METASPACE,
        "post_processor": None,
        "decoder": _METASPACE,
        "model": {
            "type": "Unigram",
            "unk_id": pieces.reserved.index(UNKNOWN_PIECE),
            "byte_fallback": False,
            "vocab": list(zip(pieces.names, _scores(pieces), strict=True)),
        },
    }


def _tokenizer_config(pieces: SpeechPieces) -> JsonObject:
    return {
        "tokenizer_class": "PreTrainedTokenizerFast",
        **{f"{role}_token": name for role, name in roles(pieces).items()},
        "added_tokens_decoder": {str(n): {"content": name, **SPECIAL_FLAGS} for n, name in enumerate(pieces.reserved)},
        "split_special_tokens": True,  # which leaves their names in a text to the normalizer
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
    }


def blank_id(pieces: SpeechPieces) -> int | None:
    """The id of the blank. With `<unk>` alone reserved, as NeMo has it, the blank follows the last piece."""
    if pieces.reserved == (UNKNOWN_PIECE,):
        return len(pieces.names)
    blank = roles(pieces).get("pad")
    return pieces.reserved.index(blank) if blank else None


def _tokens_txt(pieces: SpeechPieces) -> bytes:
    blank = blank_id(pieces)
    names = [*pieces.names, BLANK] if blank == len(pieces.names) else pieces.names
    tokens = {
        number: Token(name, name.replace(WORD_START, " ").encode(), special=name in (*pieces.reserved, BLANK))
        for number, name in enumerate(names)
    }
    return symbols_file(make_symbols(SpeechVocabulary(TOKENS_TXT, tokens, blank)))


def tokenizer_files(pieces: SpeechPieces) -> dict[str, bytes]:
    """The SentencePiece model, tokens.txt, and tokenizer.json with its config."""
    return {
        SENTENCEPIECE_MODEL: _sentencepiece_model(pieces),
        TOKENS_TXT: _tokens_txt(pieces),
        TOKENIZER_JSON: json_bytes(_tokenizer_json(pieces), indent=None),
        TOKENIZER_CONFIG: json_bytes(_tokenizer_config(pieces)),
    }
