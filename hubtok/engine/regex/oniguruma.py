"""Run a regular expression in `tokenizers`, whose engine is Oniguruma."""

from tokenizers import Regex, pre_tokenizers

from hubtok.native import Ragged


def split_with_tokenizers(rows: Ragged, pattern: str) -> Ragged:
    """Cut each row at both ends of the pattern's matches."""
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    pieces = []
    for row in rows.strings():
        pieces += [piece.encode() for piece, _ in split.pre_tokenize_str(row.decode())]
    return Ragged.of(pieces)
