"""Describe a trained tokenizer as a `TokenizerSpec`, and that as the stock files."""

from dataclasses import replace

from hubtok.engine.arrays import ASCII_CHARACTERS
from hubtok.engine.unigram import COST_PER_NAT
from hubtok.engine.vocabulary import MOST_CREDIT, MergeVocabulary, PieceVocabulary, UnigramVocabulary, credits
from hubtok.kinds.subword.layout import BpeLayout, choose_layout
from hubtok.kinds.subword.new.training import BpeModel
from hubtok.kinds.subword.options import BpeOptions
from hubtok.kinds.subword.shared import config_settings
from hubtok.tokenizer.files import PLAIN_SETTINGS, TokenizerConfig, write_tokenizer
from hubtok.tokenizer.runtimes import BYTE_PIECES, UNKNOWN_PIECE
from hubtok.tokenizer.spec import AddedToken, Bpe, TokenizerSpec, Unigram, byte_level
from hubtok.tokenizer.steps import STRIP_FIRST_SPACE, ByteLevel, Metaspace, NamedStep, Split, Steps, TemplateProcessing

# Under `shortest` a token costs so much that the fewest always win, and commoner tokens get a credit that breaks
# ties. Whole numbers add up exactly, so ties fall the same way in every version of tokenizers.
_COST = 4096


def _bpe_model(vocabulary: MergeVocabulary) -> Bpe:
    names = [byte_level(token) for token in vocabulary.tokens]
    merges = [(names[merge.left], names[merge.right]) for merge in vocabulary.merges]
    return Bpe({name: number for number, name in enumerate(names)}, merges=merges)


def _scores(vocabulary: PieceVocabulary) -> dict[str, float]:
    """The Unigram model's score of each piece and each ASCII character."""
    if isinstance(vocabulary, UnigramVocabulary):
        return {token.decode(): -cost / COST_PER_NAT for token, cost in vocabulary.costs.items()}
    scores = {chr(point): float(MOST_CREDIT // 2 - _COST) for point in range(ASCII_CHARACTERS)}
    for piece, credit in zip(vocabulary.pieces, credits(vocabulary.pieces), strict=True):
        scores[piece.text] = float(credit - _COST)
    return scores


def _unigram_model(vocabulary: PieceVocabulary, layout: BpeLayout) -> Unigram:
    if layout.fixed_pieces:
        names = [*BYTE_PIECES, *layout.fixed_pieces]
        unknown_id = names.index(UNKNOWN_PIECE)
    else:
        names = [chr(byte) if chr(byte).isascii() else name for byte, name in enumerate(BYTE_PIECES)]
        unknown_id = 0xFF  # the model needs one, and never gives it: no text holds this byte
    scores = _scores(vocabulary)
    # A name such as <0xE0> costs more than spelling that name out, so that text which holds it comes back.
    vocab = [(name, scores[name] if len(name) == 1 else -8.0 * _COST) for name in names]
    vocab += [(piece.text, scores[piece.text]) for piece in vocabulary.pieces]
    return Unigram(vocab=vocab, unk_id=unknown_id, byte_fallback=True)


def describe(model: BpeModel, options: BpeOptions, unicode: str) -> TokenizerSpec:
    """The trained tokenizer. `unicode` is its normal form, or "none"."""
    layout = choose_layout(options)
    splits = tuple(map(Split, layout.splits))
    if isinstance(model.vocabulary, MergeVocabulary):
        in_bytes = ByteLevel(use_regex=False)
        spec = TokenizerSpec(_bpe_model(model.vocabulary), pre_tokenizer=(*splits, in_bytes), decoder=(in_bytes,))
    else:
        decoder = (NamedStep("ByteFallback"), NamedStep("Fuse"))
        spec = TokenizerSpec(_unigram_model(model.vocabulary, layout), pre_tokenizer=splits, decoder=decoder)
    normalizer: Steps = () if unicode == "none" else (NamedStep(unicode),)
    if options.prefix_space:
        pre_tokenizer = (Metaspace(" ", "first", split=False), *spec.pre_tokenizer)
        spec = replace(spec, pre_tokenizer=pre_tokenizer, decoder=(*spec.decoder, STRIP_FIRST_SPACE))
    if options.tokens_before or options.tokens_after:
        template = TemplateProcessing.around(options.tokens_before, options.tokens_after, model.special_ids)
        spec = replace(spec, post_processor=(template.with_one_start() if options.is_for_an_encoder else template,))
    added = tuple(
        AddedToken(number, token, lstrip=token == options.spaced_mask, special=token not in options.add_tokens)
        for token, number in model.special_ids.items()
    )
    return replace(spec, normalizer=normalizer, added_tokens=added)


def tokenizer_files(model: BpeModel, options: BpeOptions, unicode: str, chat_template: str | None) -> dict[str, bytes]:
    spec = describe(model, options, unicode)
    specials = options.special_tokens
    settings = PLAIN_SETTINGS | config_settings(options, chat_template)
    if options.is_for_an_encoder:
        settings["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
    return write_tokenizer(spec, TokenizerConfig(specials.roles, spec.added_tokens, specials.extra, settings))
