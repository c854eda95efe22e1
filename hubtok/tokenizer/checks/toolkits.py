"""Whether the lists that speech toolkits load give each piece the id that the SentencePiece model does."""

from collections.abc import Iterator
from itertools import zip_longest

from hubtok.artifact.store import SENTENCEPIECE_MODEL, TOKENS_TXT, Store
from hubtok.tokenizer.checks.findings import Finding, Proof
from hubtok.tokenizer.sentencepiece_model import read_model
from hubtok.tokenizer.toolkits import TOOLKITS, listed_pieces, piece_lists


def lists_in(store: Store) -> list[str]:
    """The files that `check` compares with the model."""
    if SENTENCEPIECE_MODEL not in store.names:
        return []
    return piece_lists(store.names) + [TOKENS_TXT] * (TOKENS_TXT in store.names)


def _finding(name: str, piece: str, ours: list[str], theirs: list[int]) -> Finding:
    message = f"{name} does not list the pieces as {SENTENCEPIECE_MODEL} has them. Write it again from that model."
    ids = {SENTENCEPIECE_MODEL: [number for number, own in enumerate(ours) if own == piece], name: theirs}
    return Finding("error", "toolkit", message, Proof(piece, ids))


def check(store: Store) -> Iterator[Finding]:
    """A tokens.txt may spell a piece in a way of its own, so there only the pieces that both have are compared."""
    model, _ = read_model(store, SENTENCEPIECE_MODEL)
    scored = [(piece.piece, piece.score) for piece in model.pieces]
    expected = {name: data for toolkit in TOOLKITS.values() for name, data in toolkit.files(scored, b"").items()}
    for name in piece_lists(store.names):
        ours, theirs = listed_pieces(expected[name]), listed_pieces(store.read(name))
        if piece := next((own or other for own, other in zip_longest(ours, theirs) if own != other), None):
            yield _finding(name, piece, ours, [number for number, other in enumerate(theirs) if other == piece])

    ids = {piece: number for number, (piece, _) in enumerate(scored)}
    for line in listed_pieces(store.get(TOKENS_TXT) or b""):
        piece, _, number = line.rpartition(" ")
        if number.isdecimal() and ids.get(piece, int(number)) != int(number):
            yield _finding(TOKENS_TXT, piece, list(ids), [int(number)])
            break
