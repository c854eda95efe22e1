"""What the exports for speech runtimes share: a tokenizer, seen as the outputs of a CTC model."""

from collections.abc import Iterable
from typing import NamedTuple

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import TOKENIZER_CONFIG, Store
from hubtok.display import token_text
from hubtok.errors import InputError, listing, plural
from hubtok.tokenizer.consumer import Consumer, Description, Loaded
from hubtok.tokenizer.ctc import with_explicit_delimiter
from hubtok.tokenizer.spec import BYTE_TOKEN, TokenizerSpec
from hubtok.tokenizer.steps import Replace

BLANK = "<blk>"
WORD_START = "▁"  # SentencePiece's mark for a space
USUAL_DELIMITER = "|"

BLANK_NAMES = (BLANK, "<blank>", "<eps>")  # as icefall, WeNet and Kaldi have it


class Token(NamedTuple):
    """One output of a model."""

    name: str  # as the vocabulary stores it
    text: bytes  # what it adds to a transcript, with the space before it if it starts a word
    special: bool = False


class SpeechVocabulary(NamedTuple):
    """A tokenizer's tokens, and the parts that they play in a CTC model."""

    name: str  # the tokenizer's, for messages
    tokens: dict[int, Token]  # by id, in order
    blank: int | None
    delimiter: int | None = None  # subwords have none
    unknown: int | None = None
    notes: tuple[str, ...] = ()  # what the user of any export should know
    spaced: bool = False  # its tokens are phonemes or the like, with a space between any two

    def describe(self, ids: Iterable[int]) -> str:
        """Count some tokens and show the first few, for a message: `2 tokens (␣a at id 5, b at id 6)`."""
        shown = [f"{token_text(self.tokens[number].text)} at id {number}" for number in ids]
        return f"{plural(len(shown), 'token')} ({listing(shown, most=3)})"

    def refusal(self, format: str, cause: str, advice: str) -> InputError:
        return InputError(f"{self.name} cannot be written as {format}: {cause}. {advice}")


def _subword_text(tokenizer: TokenizerSpec, number: int) -> bytes:
    """A subword's text. WordPiece marks the pieces that continue a word, and CLIP's BPE those that end one."""
    text = tokenizer.bytes_of(number)
    prefix, suffix = map(str.encode, tokenizer.word_marks)
    if prefix:
        return text.removeprefix(prefix) if text.startswith(prefix) else b" " + text
    if suffix and text.endswith(suffix):
        return text.removesuffix(suffix) + b" "
    return text


def _sentencepiece_text(piece: str) -> bytes:
    if named_byte := BYTE_TOKEN.fullmatch(piece):
        return bytes.fromhex(named_byte[1])
    return piece.replace(WORD_START, " ").encode()


def _has_spaced_units(loaded: Loaded) -> bool:
    """Whether it is a phoneme tokenizer, the only class with this setting."""
    return bool(loaded.attributes(["do_phonemize"]))


def _read_tokens(loaded: Loaded) -> dict[int, Token]:
    description = loaded.description
    names = {number: name for name, number in description.vocab.items()}
    if tokenizer := loaded.backend:
        names |= tokenizer.tokens
    specials = {*description.specials, *description.roles.values(), *BLANK_NAMES}

    spaced = _has_spaced_units(loaded)

    tokens = {}
    for number, name in sorted(names.items()):
        if name == description.delimiter:
            tokens[number] = Token(name, b" ")
        elif name in specials:
            tokens[number] = Token(name, name.encode(), special=True)
        elif spaced or description.delimiter:
            tokens[number] = Token(name, b" " * spaced + name.encode())
        elif tokenizer:
            tokens[number] = Token(name, _subword_text(tokenizer, number))
        else:
            tokens[number] = Token(name, _sentencepiece_text(name))
    return tokens


def _blank_id(description: Description) -> int | None:
    """The blank's id. In transformers it is the pad token, but subwords made for another toolkit name their own."""
    pad = description.roles.get("pad")
    if description.delimiter and pad:
        return description.vocab.get(pad)
    for name in BLANK_NAMES:
        if name in description.vocab:
            return description.vocab[name]
    if pad and pad != description.roles.get("unk"):
        return description.vocab.get(pad)
    return None


def _decodes_by_a_pattern(loaded: Loaded) -> bool:
    steps = loaded.backend.decoder if loaded.backend else ()
    return any(isinstance(step, Replace) and step.is_regex for step in steps)


def _reading_notes(loaded: Loaded) -> list[str]:
    """Where transformers may give other text than the tokens' own."""
    notes = []
    if loaded.description.changes_case:
        notes.append("The tokenizer lower-cases what it decodes, and this file cannot. Lower-case the transcripts.")
    if _decodes_by_a_pattern(loaded):
        notes.append("The tokenizer's decoder edits text by a pattern, and this file cannot. Edit the transcripts so.")
    if not loaded.backend and not loaded.description.delimiter and not _has_spaced_units(loaded):
        notes.append(
            "The tokenizer has no tokenizer.json and no word delimiter, so its tokens were read as SentencePiece's "
            "pieces. Compare a few transcripts with what it decodes."
        )
    return notes


def in_language(store: Store, language: str | None) -> Store:
    """A tokenizer with a vocabulary for each language, set to load the one that is named. Any other stays as it is."""
    config = store.json(TOKENIZER_CONFIG)
    languages = list(store.json("vocab.json")) if config.get("target_lang") else []
    if language is None and len(languages) < 2:
        return store
    if not languages:
        raise InputError(f"{store.name} has one vocabulary for every language. Leave out --language.")
    if language not in languages:
        raise InputError(
            f"{store.name} has a vocabulary for each language, and a file holds one. "
            f"Pass --language with one of: {listing(languages)}."
        )
    return store.edited({TOKENIZER_CONFIG: json_bytes(config | {"target_lang": language})})


def read_vocabulary(store: Store, consumer: Consumer) -> SpeechVocabulary:
    """Load any tokenizer as the outputs of a CTC model.

    A vocabulary whose only special token is `<unk>`, at id 0, is laid out for NeMo. It gains a blank after its last id.
    """
    loaded = consumer.load(with_explicit_delimiter(store))
    description = loaded.description
    tokens = _read_tokens(loaded)
    blank = _blank_id(description)
    notes = _reading_notes(loaded)

    special_ids = {number for number, token in tokens.items() if token.special}
    if blank is None and description.vocab.get("<unk>") == 0 and special_ids <= {0}:
        blank = max(tokens) + 1
        tokens[blank] = Token(BLANK, BLANK.encode(), special=True)
        notes.append(
            f"The tokenizer has no blank, so {BLANK} follows its last token, as in NeMo. "
            f"Use a model with {blank + 1:,} outputs, the last of them the blank."
        )

    ids = {token.name: number for number, token in tokens.items()}
    delimiter = ids.get(description.delimiter) if description.delimiter else None
    unknown = ids.get(description.roles.get("unk", "<unk>"))
    return SpeechVocabulary(store.name, tokens, blank, delimiter, unknown, tuple(notes), _has_spaced_units(loaded))


def with_usual_delimiter(vocabulary: SpeechVocabulary, format: str) -> SpeechVocabulary:
    """The vocabulary with its word delimiter called `|`. It is refused if another token has that name."""
    if vocabulary.delimiter is None:
        return vocabulary
    delimiter = vocabulary.tokens[vocabulary.delimiter]
    if delimiter.name == USUAL_DELIMITER:
        return vocabulary
    if any(token.name == USUAL_DELIMITER for token in vocabulary.tokens.values()):
        raise vocabulary.refusal(
            format,
            "its word delimiter must be written as |, which is another of its tokens",
            'Build it with `options.drop: "|"`, or take | out of the text with `clean.remove`.',
        )
    tokens = vocabulary.tokens | {vocabulary.delimiter: delimiter._replace(name=USUAL_DELIMITER)}
    note = f"The word delimiter {token_text(delimiter.name)} is written as |. Use | in lexicons and label files."
    return vocabulary._replace(tokens=tokens, notes=(*vocabulary.notes, note))


def names_by_line(vocabulary: SpeechVocabulary, format: str) -> list[str]:
    """The tokens' names, for a file in which a token's line gives its id and white space ends its name."""
    names = [token.name for token in vocabulary.tokens.values()]
    if list(vocabulary.tokens) != list(range(len(names))) or len(set(names)) != len(names):
        raise vocabulary.refusal(
            format,
            "its ids have holes or repeats, and this file numbers tokens by their lines",
            "Fix its vocabulary, or build one with `kind: ctc-char` and no `options.base`.",
        )
    unwritable = [number for number, name in enumerate(names) if name.split() != [name]]
    if unwritable:
        if vocabulary.delimiter is None:
            advice = "Build it with `options.segmentation: merges`, or with `kind: ctc-char`."
        else:
            advice = "Build it with `clean.whitespace: collapse`, or list them in `options.drop`."
        cause = f"a line cannot hold the white space in {vocabulary.describe(unwritable)}"
        raise vocabulary.refusal(format, cause, advice)
    return names
