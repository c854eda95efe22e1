"""Recognise and compare the stored files of each sort of tokenizer, whoever made them."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2 as schema

from hubtok.artifact.store import (
    SENTENCEPIECE_MODELS,
    TOKENIZER_CONFIG,
    TOKENIZER_FILES,
    TOKENIZER_JSON,
    TOKENS_TXT,
    Store,
)
from hubtok.display import token_text
from hubtok.errors import listing, plural
from hubtok.tokenizer import compare
from hubtok.tokenizer.compare import Difference, record_changes, vocab_changes
from hubtok.tokenizer.consumer import Consumer, Description
from hubtok.tokenizer.ctc import VOCAB_JSON, extractor_settings, language_vocabularies, with_explicit_delimiter
from hubtok.tokenizer.prefixes import TABLE_FILE, TENSOR, read_table
from hubtok.tokenizer.toolkits import SPEECHBRAIN_MODEL, listed_pieces, piece_lists

_RESERVED = re.compile(r"<\|reserved_\d+\|>")
_EXTRACTOR = "the feature extractor's"


def _no_differences(built: Store, among_others: Store, consumer: Consumer) -> list[str]:
    return []


@dataclass(frozen=True)
class Stored:
    """What the id gate and `hubtok diff` need to know of a kind. Kinds that write the same files share one."""

    holds: Callable[[Store], bool]
    """Whether a folder or a repo has files of this kind."""
    diff: Callable[[Store, Store, Consumer], Difference | None]
    """Compare old files with new ones of this kind. None if the old have nothing that the new would replace."""
    differences: Callable[[Store, Store, Consumer], list[str]] = _no_differences
    """How built files fail to behave as they were built, once they stand among a repo's other files."""

    @classmethod
    def byte_for_byte(cls, name: str) -> "Stored":
        """For a kind that writes one file, any change to which is a break."""

        def holds(store: Store) -> bool:
            return name in store.names

        def diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
            if not holds(old):
                return None
            return Difference() if old.read(name) == new.read(name) else Difference((f"{name} changed",))

        return cls(holds, diff)


def _holds_ctc(store: Store) -> bool:
    """A vocab.json is a CTC vocabulary if the config says so, or if no subword tokenizer's file goes with it."""
    if VOCAB_JSON not in store.names:
        return False
    class_name = str(store.json(TOKENIZER_CONFIG).get("tokenizer_class"))
    return "Wav2Vec2" in class_name or store.names.isdisjoint({"merges.txt", TOKENIZER_JSON})


def _extractor_difference(old: Store, new: Store) -> Difference:
    """A repo that had no feature extractor loses nothing by getting one."""
    before = extractor_settings(old)
    after = extractor_settings(new)
    if before is None or after is None:
        return Difference()
    return Difference(tuple(record_changes(_EXTRACTOR, before, after)))


def _language_difference(old: Store, new: Store) -> Difference:
    """Compare each language of a nested vocab.json. Loading the tokenizer shows only the default one."""
    before = language_vocabularies(old)
    after = language_vocabularies(new)
    breaks = []
    notices = []
    gone = sorted(before.keys() - after.keys())
    if gone:
        breaks.append(f"vocab.json had a vocabulary for each language, and these are gone: {listing(gone)}")
    for language in sorted(before.keys() & after.keys()):
        changes = list(vocab_changes(before[language], after[language]))
        added = sorted(after[language].keys() - before[language].keys())
        if added:
            changes.append(f"{plural(len(added), 'token')} came in: {listing(map(token_text, added))}")
        breaks += [f"in {language}, {change}" for change in changes]
    new_languages = sorted(after.keys() - before.keys())
    if new_languages:
        notices.append(f"These languages are new: {listing(new_languages)}.")
    return Difference(tuple(breaks), tuple(notices))


def _with_growth(difference: Difference, before: Description, after: Description) -> Difference:
    """Say what the new tokens mean for a model. It survives them only if they follow every old id."""
    added = sorted(after.vocab.keys() - before.vocab.keys(), key=after.vocab.__getitem__)
    names = listing(map(token_text, added))
    at_the_end = after.vocab[added[0]] > max(before.vocab.values(), default=-1)
    if difference.breaks or not at_the_end:
        return difference._replace(breaks=(*difference.breaks, f"{plural(len(added), 'token')} came in: {names}"))
    notice = (
        f"The vocabulary grew at the end, by {names}. Every old id stands, but a model's CTC head must grow "
        f"from {before.size:,} to {after.size:,} outputs."
    )
    return difference._replace(notices=(*difference.notices, notice))


def _ctc_diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    """Compare the tokenizers, every language of them, and the feature extractors."""
    extractor = _extractor_difference(old, new)
    if not old.has_tokenizer:  # a pretrained model has a feature extractor, and no vocabulary yet
        return extractor if extractor_settings(old) else None
    old = with_explicit_delimiter(old)
    new = with_explicit_delimiter(new)
    languages = _language_difference(old, new)
    was_default = old.json(TOKENIZER_CONFIG).get("target_lang")
    is_default = new.json(TOKENIZER_CONFIG).get("target_lang")
    if was_default and is_default and was_default != is_default:
        change = f"the default target_lang was {was_default}, and is {is_default}, the language of the first source"
        return Difference.combined([Difference((change,)), languages, extractor])
    tokens = compare.tokenizer_difference(old, new, consumer)
    difference = Difference.combined([tokens, languages, extractor])
    if not difference.grew:
        return difference
    return _with_growth(difference, consumer.load(old).description, consumer.load(new).description)


def _ctc_differences(built: Store, among_others: Store, consumer: Consumer) -> list[str]:
    found = compare.differences(consumer.load(built), consumer.load(among_others))
    wanted = extractor_settings(built) or {}
    actual = extractor_settings(among_others) or {}
    return found + record_changes(_EXTRACTOR, wanted, {key: actual.get(key) for key in wanted})


CTC = Stored(_holds_ctc, _ctc_diff, _ctc_differences)


def _holds_subwords(store: Store) -> bool:
    return store.has_tokenizer and not _holds_ctc(store)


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
    before = consumer.load(old).description
    after = consumer.load(new).description
    new_names = {after.vocab[token]: token for token in after.specials if token not in before.vocab}
    reserved = (token for token in before.specials if _RESERVED.fullmatch(token))
    names = {token: new_names[before.vocab[token]] for token in reserved if before.vocab[token] in new_names}
    if not names:
        return old, ()

    def renamed(found: re.Match[str]) -> str:
        return json.dumps(names.get(found[1], found[1]))

    files = old.subset(name for name in TOKENIZER_FILES if name.endswith(".json"))
    edits = {name: re.sub(f'"({_RESERVED.pattern})"', renamed, data.decode()).encode() for name, data in files.items()}
    return old.edited(edits), (f"Reserved tokens now have names: {listing(names.values())}. That moves no id.",)


def _subwords_diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    """Compare two tokenizers. Any growth is a break, since text would get ids that a model lacks."""
    if not old.has_tokenizer:
        return None
    old, assigned = _with_assigned_names(old, new, consumer)
    difference = compare.tokenizer_difference(old, new, consumer)
    breaks = list(difference.breaks)
    before = consumer.load(old).description.size
    after = consumer.load(new).description.size
    if difference.grew and after > before:
        breaks.append(f"the vocabulary grew from {before:,} to {after:,} tokens, so text gets ids that a model lacks")
    elif difference.grew and not breaks:
        breaks.append("the vocabulary has new tokens")
    return Difference(tuple(breaks or _other_file_changes(old, new)), (*assigned, *difference.notices))


def _subwords_differences(built: Store, among_others: Store, consumer: Consumer) -> list[str]:
    return compare.differences(consumer.load(built), consumer.load(among_others))


SUBWORDS = Stored(_holds_subwords, _subwords_diff, _subwords_differences)


def _holds_table(store: Store) -> bool:
    return TABLE_FILE in store.names


def _other_contents(store: Store) -> set[str]:
    """The names of all that the file holds besides the table: other tensors, and metadata."""
    data = store.read(TABLE_FILE)
    header_size = int.from_bytes(data[:8], "little")
    return set(json.loads(data[8 : 8 + header_size])) - {TENSOR}


def _table_diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
    if not _holds_table(old):
        return None
    before = read_table(old)
    after = read_table(new)
    breaks = []
    if len(before) != len(after):
        breaks.append(f"the table had {len(before):,} rows, and has {len(after):,}")
    rows = np.flatnonzero(before[: len(after)] != after[: len(before)])
    if len(rows):
        examples = listing((f"row {row} was {before[row]}, is {after[row]}" for row in rows), 4, "; ")
        breaks.append(f"{plural(len(rows), 'row')} of the table changed: {examples}")
    lost = sorted(_other_contents(old) - _other_contents(new))
    if lost:
        breaks.append(f"{TABLE_FILE} also held {listing(lost)}")
    return Difference(tuple(breaks))


PREFIX_TABLE = Stored(_holds_table, _table_diff)
