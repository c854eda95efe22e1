"""The files that speech toolkits load beside a SentencePiece model, each of which lists its pieces in its own way."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

ToolkitName = Literal["icefall", "nemo", "espnet", "speechbrain"]

ESPNET_LIST = "token_list.txt"
NEMO_SCORES = "tokenizer.vocab"
NEMO_LIST = "vocab.txt"
SPEECHBRAIN_MODEL = re.compile(r"\d+_(?:unigram|bpe)\.model")
_NOT_IN_NEMO_LIST = ("<unk>", "<s>", "</s>", "<pad>")

Scored = Sequence[tuple[str, float]]  # each piece and its score, by id


def _lines(lines: Sequence[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _nemo_files(pieces: Scored, model: bytes) -> dict[str, bytes]:
    """NeMo's vocab.txt marks the pieces that go on with a word, as WordPiece does."""
    names = [piece for piece, _ in pieces if piece not in _NOT_IN_NEMO_LIST]
    marked = [name[1:] or name if name.startswith("▁") else f"##{name}" for name in names]
    return {NEMO_SCORES: _lines([f"{piece}\t{score:g}" for piece, score in pieces]), NEMO_LIST: _lines(marked)}


def _espnet_files(pieces: Scored, model: bytes) -> dict[str, bytes]:
    return {ESPNET_LIST: _lines([*(piece for piece, _ in pieces), "<sos/eos>"])}


def _speechbrain_files(pieces: Scored, model: bytes) -> dict[str, bytes]:
    """SpeechBrain trains a model of its own, with no warning, unless its folder has one of this name."""
    return {f"{len(pieces)}_unigram.model": model}


class Toolkit(NamedTuple):
    """What a toolkit wants of a tokenizer."""

    title: str
    reserved: tuple[str, ...]  # the first ids
    files: Callable[[Scored, bytes], dict[str, bytes]]  # its own, from the pieces and the model's file


TOOLKITS: dict[ToolkitName, Toolkit] = {
    "icefall": Toolkit("icefall", ("<blk>", "<sos/eos>", "<unk>"), lambda pieces, model: {}),
    "nemo": Toolkit("NeMo", ("<unk>",), _nemo_files),
    "espnet": Toolkit("ESPnet", ("<blank>", "<unk>"), _espnet_files),
    "speechbrain": Toolkit("SpeechBrain", ("<blank>", "<s>", "</s>", "<unk>"), _speechbrain_files),
}


def piece_lists(names: frozenset[str]) -> list[str]:
    """Those of a folder's files that are a toolkit's list of pieces. Alone, a vocab.txt is WordPiece's."""
    found = [name for name in (ESPNET_LIST, NEMO_SCORES) if name in names]
    return found + [NEMO_LIST] * (NEMO_SCORES in names and NEMO_LIST in names)


def listed_pieces(data: bytes) -> list[str]:
    return [line.partition("\t")[0] for line in re.split("\r?\n", data.decode(errors="replace").rstrip("\r\n"))]
