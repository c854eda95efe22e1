"""What the id gate compares in a subword tokenizer, and in the files that other libraries load in its place."""

import re
from collections.abc import Iterator

from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2 as schema

from hubtok.artifact.store import SENTENCEPIECE_MODELS, TOKENS_TXT, Store
from hubtok.errors import listing
from hubtok.kinds.subword.reserved import RESERVED, with_names
from hubtok.tokenizer import compare
from hubtok.tokenizer.compare import Difference
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.ctc import holds_ctc
from hubtok.tokenizer.stored import Stored
from hubtok.tokenizer.toolkits import SPEECHBRAIN_MODEL, listed_pieces, piece_lists


def _holds_subwords(store: Store) -> bool:
    return store.has_tokenizer and not holds_ctc(store)


def _model_rules(data: bytes) -> object:
    """All in a SentencePiece model that decides ids. A file that is no such model stands for itself."""
    try:
        model = schema.ModelProto.FromString(data)
    except DecodeError:
        return data
    pieces = [(piece.piece, piece.score, piece.type) for piece in model.pieces]
    return pieces, model.trainer_spec.model_type, model.normalizer_spec


def _symbols(data: bytes) -> list[list[bytes]]:
    """The lines of a tokens.txt, less the symbols such as #0 that k2's recipes append, which no model writes."""
    return [line.split() for line in data.splitlines() if line.strip() and not re.fullmatch(rb"#\d+ +\d+", line)]


def _other_file_changes(old: Store, new: Store) -> Iterator[str]:
    """Compare the files that other libraries load in place of tokenizer.json."""
    for name, read in (*((name, _model_rules) for name in SENTENCEPIECE_MODELS), (TOKENS_TXT, _symbols)):
        if name in old.names and name in new.names and read(old.read(name)) != read(new.read(name)):
            yield f"{name} changed"
    models = dict.fromkeys(filter(SPEECHBRAIN_MODEL.fullmatch, sorted(old.names)), _model_rules)
    for name, read in (models | dict.fromkeys(piece_lists(old.names), listed_pieces)).items():
        if name not in new.names:
            yield f"{name}, which a speech toolkit loads, is gone"
        elif read(old.read(name)) != read(new.read(name)):
            yield f"{name} changed"


def _with_assigned_names(old: Store, new: Store, consumer: Consumer) -> tuple[Store, tuple[str, ...]]:
    """The old files, with the name that the new ones give to each reserved token. Also a notice of those names."""
    before, after = consumer.load(old).description, consumer.load(new).description
    new_names = {after.vocab[token]: token for token in after.specials if token not in before.vocab}
    reserved = (token for token in before.specials if RESERVED.fullmatch(token))
    names = {token: new_names[before.vocab[token]] for token in reserved if before.vocab[token] in new_names}
    if not names:
        return old, ()
    return with_names(old, names), (f"Reserved tokens now have names: {listing(names.values())}. That moves no id.",)


def _subwords_diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    """Compare two tokenizers. Any growth is a break, since text would get ids that a model lacks."""
    if not old.has_tokenizer:
        return None
    old, assigned = _with_assigned_names(old, new, consumer)
    difference = compare.tokenizer_difference(old, new, consumer)
    breaks = list(difference.breaks)
    before, after = consumer.load(old).description.size, consumer.load(new).description.size
    if difference.grew and after > before:
        breaks.append(f"the vocabulary grew from {before:,} to {after:,} tokens, so text gets ids that a model lacks")
    elif difference.grew and not breaks:
        breaks.append("the vocabulary has new tokens")
    return Difference(tuple(breaks or _other_file_changes(old, new)), (*assigned, *difference.notices))


def _subwords_differences(built: Store, among_others: Store, consumer: Consumer) -> list[str]:
    return compare.differences(consumer.load(built), consumer.load(among_others))


STORED = Stored(_holds_subwords, _subwords_diff, _subwords_differences)
