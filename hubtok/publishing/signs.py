"""Tell from a repo's file names whether it may hold a tokenizer or a model.

The rule fails closed: a file is a sign of one unless its name shows that it is something else.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from hubtok.version import MANIFEST

# Pages, pictures, recordings and scripts. No library loads a tokenizer or a model from these.
_FOR_PEOPLE = {
    *(".md", ".rst", ".html", ".pdf", ".tex", ".bib", ".cff", ".log", ".ipynb", ".sh"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"),
    *(".wav", ".flac", ".mp3", ".ogg", ".mp4"),
}
_HOUSEKEEPING = re.compile(
    r"\.git(?:attributes|ignore|keep)|\.ds_store|(?:readme|licen[cs]e|notice|copying|authors)(?:\.txt)?"
    r"|makefile|dockerfile|events\.out\.tfevents\..*"
)
_REMOTE_CODE = re.compile(r"(?:tokenization|modeling|configuration|processing|feature_extraction)_.*\.py")
# Notes and data as often as vocabularies and configs, so the rest of the name decides.
_TEXT = {".txt", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".parquet"}
_TELLING_WORD = re.compile(
    r"token|vocab|merge|spm|piece|bpe|tekken|rank|alphabet|lexicon|dict|unit|phone|symbol|label|char|word|unigram"
    r"|encoder|decoder|config|param|model|adapter|checkpoint|weight"
)


def _is_sign(path: str) -> bool:
    name = PurePosixPath(path.lower())
    if path == MANIFEST or name.suffix in _FOR_PEOPLE or _HOUSEKEEPING.fullmatch(name.name):
        return False
    if name.suffix == ".py":
        return bool(_REMOTE_CODE.fullmatch(name.name))
    if name.suffix in _TEXT:
        return bool(_TELLING_WORD.search(str(name)))
    return True


def signs_of_a_model(paths: Iterable[str]) -> list[str]:
    """The files that are, or may be, part of a tokenizer or a model."""
    return sorted(filter(_is_sign, paths))
