"""Write the pieces three times, so that SentencePiece, transformers and sherpa-onnx all give the same ids."""

from hubtok.artifact.store import SENTENCEPIECE_MODEL, TOKENS_TXT
from hubtok.corpus.cleaning.steps import tag_pattern
from hubtok.engine.vocabulary import MOST_CREDIT, credits
from hubtok.kinds.speech.bpe.pieces import NO_CHARACTER, WORD_BREAKS, SpeechPieces
from hubtok.kinds.speech.bpe.recipe import WORD_START
from hubtok.tokenizer.exports.sentencepiece import ModelPiece, unigram_model
from hubtok.tokenizer.exports.speech import BLANK, BLANK_NAMES, SpeechVocabulary, Token
from hubtok.tokenizer.exports.tokens import make_symbols, symbols_file
from hubtok.tokenizer.files import PLAIN_SETTINGS, TokenizerConfig, write_tokenizer
from hubtok.tokenizer.runtimes import UNKNOWN_PIECE
from hubtok.tokenizer.spec import AddedToken, TokenizerSpec, Unigram
from hubtok.tokenizer.steps import Metaspace, NamedStep, Replace
from hubtok.tokenizer.toolkits import Toolkit

# Each piece costs nearly the same, so the fewest win, and a small credit for common ones breaks ties. The cost is about
# that of a piece under SentencePiece's own scores, so the usual `alpha` of subword sampling has its usual effect.
# Multiples of the credit add up exactly in 32 bits, so ties fall the same way in every library.
_COST = 8.0
_CREDIT = 1 / 128
_TAG_SCORE = 1024.0  # so that a tag stays whole, under sampling too

_ROLE_NAMES = {
    "unk": (UNKNOWN_PIECE,),
    "pad": (*BLANK_NAMES, "<pad>"),  # transformers takes the pad token for the CTC blank
    "bos": ("<sos/eos>", "<s>", "<sos>", "<bos>"),
    "eos": ("<sos/eos>", "</s>", "<eos>"),
}


def roles(pieces: SpeechPieces) -> dict[str, str]:
    found = {role: [name for name in names if name in pieces.reserved] for role, names in _ROLE_NAMES.items()}
    return {role: names[0] for role, names in found.items() if names}


def _scores(pieces: SpeechPieces) -> list[float]:
    earned = [MOST_CREDIT // 2] * len(pieces.characters) + credits(pieces.learned)
    fixed = [0.0] * len(pieces.reserved) + [_TAG_SCORE] * len(pieces.tags)
    return fixed + [credit * _CREDIT - _COST for credit in earned]


def _sentencepiece_model(pieces: SpeechPieces) -> bytes:
    listed = list(map(ModelPiece, pieces.names, _scores(pieces)))
    for number, name in enumerate(pieces.reserved):
        listed[number] = listed[number]._replace(type="UNKNOWN" if name == UNKNOWN_PIECE else "CONTROL")
    replacements = dict.fromkeys(WORD_BREAKS, " ") | dict.fromkeys(pieces.reserved, NO_CHARACTER)
    return unigram_model(listed, marks_words=True, replacements=replacements, roles=roles(pieces))


def _describe(pieces: SpeechPieces) -> TokenizerSpec:
    """A reserved name in a text becomes the unknown piece, here as in SentencePiece, so no label is ever the blank.

    So there are no added tokens, which would be matched in text.
    """
    normalizer = (
        Replace(tag_pattern(pieces.reserved), NO_CHARACTER),
        Replace(f"[ {WORD_BREAKS}]+", " "),
        NamedStep("Strip", settings={"strip_left": True, "strip_right": True}),
    )
    vocab = list(zip(pieces.names, _scores(pieces), strict=True))
    model = Unigram(vocab=vocab, unk_id=pieces.reserved.index(UNKNOWN_PIECE))
    return TokenizerSpec(model, normalizer, pre_tokenizer=(Metaspace(WORD_START),), decoder=(Metaspace(WORD_START),))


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


def tokenizer_files(pieces: SpeechPieces, toolkit: Toolkit) -> dict[str, bytes]:
    """The SentencePiece model, the toolkit's own files, tokens.txt, and tokenizer.json with its config."""
    reserved = [AddedToken(number, name) for number, name in enumerate(pieces.reserved)]
    settings = {"split_special_tokens": True, **PLAIN_SETTINGS}  # which leaves their names in a text to the normalizer
    files = {SENTENCEPIECE_MODEL: _sentencepiece_model(pieces), TOKENS_TXT: _tokens_txt(pieces)}
    files |= toolkit.files(list(zip(pieces.names, _scores(pieces), strict=True)), files[SENTENCEPIECE_MODEL])
    return files | write_tokenizer(_describe(pieces), TokenizerConfig(roles(pieces), reserved, settings=settings))
