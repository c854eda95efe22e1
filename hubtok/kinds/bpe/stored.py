"""Recognise and compare stored subword tokenizers, whoever made them."""

import re
from collections.abc import Iterator

from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2 as schema

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import SENTENCEPIECE_MODEL, TOKENS_TXT, Store
from hubtok.comparison import tokenizers
from hubtok.comparison.difference import Difference
from hubtok.comparison.stored import Stored
from hubtok.kinds.ctc import stored as ctc


def _holds(store: Store) -> bool:
    return store.has_tokenizer and not ctc.STORED.holds(store)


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
    for name, read in ((SENTENCEPIECE_MODEL, _model_rules), (TOKENS_TXT, _symbols)):
        if name in old.names and name in new.names and read(old.read(name)) != read(new.read(name)):
            yield f"{name} changed"


def _diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    """Compare two tokenizers. Any growth is a break, since text would get ids that a model lacks."""
    if not old.has_tokenizer:
        return None
    difference = tokenizers.tokenizer_difference(old, new, consumer)
    breaks = list(difference.breaks)
    before = consumer.load(old).description.size
    after = consumer.load(new).description.size
    if difference.grew and after > before:
        breaks.append(f"the vocabulary grew from {before:,} to {after:,} tokens, so text gets ids that a model lacks")
    elif difference.grew and not breaks:
        breaks.append("the vocabulary has new tokens")
    return Difference(tuple(breaks or _other_file_changes(old, new)), difference.notices)


def _departures(built: Store, among_others: Store, consumer: Consumer) -> list[str]:
    return tokenizers.departures(consumer.load(built), consumer.load(among_others))


STORED = Stored(_holds, _diff, _departures)
