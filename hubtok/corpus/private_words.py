"""A recipe's `private_words`: strings that are taken out of all the text, by a rule that is never published."""

import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from hubtok.corpus.files import LocalFile
from hubtok.corpus.plan import Layout, Part
from hubtok.corpus.read.batches import ReadStats
from hubtok.corpus.read.streams import refuse_lfs_pointer, stripped_lines
from hubtok.corpus.secret_filter import Spans, spans_in, without
from hubtok.engine.arrays import Ragged
from hubtok.engine.patterns import prefix_tree
from hubtok.errors import InputError
from hubtok.recipe.schema import Recipe
from hubtok.secrets import SPACED_LETTER, remember_private_words

MAX_BYTES = 2 << 20
_LONGEST = 200  # characters
_SHORTEST_INSIDE_A_WORD = 4  # characters; a shorter string counts only as a whole word


def _loosely(text: str) -> str:
    return r"\s+".join(map(re.escape, text.split(" "))).replace("'", "['’]")


@lru_cache(maxsize=4)
def _pattern(words: tuple[str, ...]) -> re.Pattern[str]:
    """What finds the words in any letter case and any normal form."""
    spellings = {unicodedata.normalize(form, word) for word in words for form in ("NFC", "NFD", "NFKC")} | {*words}
    spellings |= {word.upper() for word in spellings if len(word.upper()) != len(word)}  # as ß gives SS
    groups: dict[bool, set[str]] = {True: set(), False: set()}
    for word in spellings:
        is_short = len(unicodedata.normalize("NFC", word)) < _SHORTEST_INSIDE_A_WORD and re.match(SPACED_LETTER, word)
        groups[bool(is_short)].add(word.lower() if len(word.lower()) == len(word) else word)
    frames = {False: "{}", True: f"(?<!{SPACED_LETTER}){{}}(?!{SPACED_LETTER})"}
    branches = (frames[key].format(prefix_tree(sorted(groups[key]), _loosely)) for key in frames if groups[key])
    return re.compile("|".join(branches), re.I)


def _read(recipe: Recipe, name: str) -> Iterator[str]:
    path = recipe.folder / os.path.expanduser(name)
    if not path.is_file():
        raise InputError(f"There is no file {name}. `private_words` is the path of one, relative to the recipe.")
    status = path.stat()
    if status.st_size > MAX_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_BYTES >> 20} MiB for `private_words`. Shorten it.")
    part = Part(LocalFile(name, status.st_size, str(path), status.st_mtime_ns), Layout("text"))
    refuse_lfs_pointer(part)
    for line in stripped_lines(part, ReadStats()):
        if len(line.text) > _LONGEST:
            raise part.error(line.number, f"the line has over {_LONGEST} characters. Put each string on its own line.")
        yield " ".join(line.text.replace("’", "'").split())


def _published_strings(recipe: Recipe) -> Iterator[tuple[str, Iterable[str | None]]]:
    """The keys of a recipe that may quote the text, each with its strings."""
    sources = [*(recipe.dataset or []), *recipe.heldout_sources]
    for clean in map(recipe.clean_section, [None, *sources]):
        yield "clean", [*clean.replace, *clean.replace.values(), *clean.remove]
    yield "extract", [keys.extract for source in sources for keys in (source, *(source.by_file or {}).values())]
    yield "name", [source.name for source in sources]
    yield "card", [recipe.card.example, recipe.card.description]


class PrivateWords(NamedTuple):
    """The strings of `private_words`. With none, this changes nothing."""

    words: tuple[str, ...] = ()

    @classmethod
    def of(cls, recipe: Recipe) -> "PrivateWords":
        """Read the recipe's file, and hide its strings from now on. Raises if the recipe itself would publish one."""
        if not recipe.private_words:
            return cls()
        words = tuple(sorted(set(_read(recipe, recipe.private_words)) - {""}))
        if not words:
            raise InputError(f"{recipe.private_words} is empty. List a string on each line, or remove `private_words`.")
        remember_private_words(_pattern(words))
        for key, strings in _published_strings(recipe):
            if any(_pattern(words).search(string or "") for string in strings):
                raise InputError(f"`{key}` is published, and holds one of the `private_words`. Take it out of there.")
        return cls(words)

    def mixed_into(self, digest: str) -> str:
        """A source's hash, changed by the words. Only somebody who has that hash could try guesses against this one."""
        return hashlib.sha256(json.dumps([digest, self.words]).encode()).hexdigest() if self.words else digest

    def removed_from(self, rows: Ragged) -> Ragged:
        if not self.words:
            return rows
        search = _pattern(self.words).finditer
        numbers, found = spans_in(rows, lambda text: (match.span() for match in search(text)), between=0)
        return without(rows, Spans(*(found.T + rows.offsets[numbers])))
