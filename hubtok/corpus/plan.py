"""How a source is read: plain data, which `infer` makes, readers obey, and recipe keys can spell."""

import glob
import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from hubtok.corpus.account import Amount
from hubtok.corpus.files import File, bare_name
from hubtok.errors import InputError
from hubtok.recipe.schema import NONE, Format, Orient, Reading
from hubtok.records import JsonObject

TABLES = ("csv", "tsv")
WITH_COLUMNS = (*TABLES, "jsonl", "json", "wenet", "parquet", "arrow", "xlsx")  # these may have a column of splits
NO_DELIMITER = "\x1f"  # for a table of one column, in which a comma is text
DELIMITERS = {"tab": "\t", NONE: NO_DELIMITER}  # by their names in a recipe


class Layout(NamedTuple):
    """How one file is read. The fields are the keys of `recipe.schema.Reading`, and None where one does not apply."""

    format: Format
    columns: tuple[str, ...] = ()
    delimiter: str | None = None
    header: int | None = None
    quoted: bool | None = None
    orient: Orient | None = None
    field: str | None = None
    split_column: str | None = None
    encoding: str | None = None
    extract: str | None = None
    language: tuple[str, str] | None = None  # the column that gave the source its language, and its one value

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns that are read besides the text's."""
        return tuple(filter(None, [self.split_column, self.language and self.language[0]]))

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.columns, *self.labels)

    def keys(self) -> JsonObject:
        names = {sign: name for name, sign in DELIMITERS.items()}
        written = {"format": self.format, "column": "+".join(self.columns) or None} | self._asdict()
        written |= {"columns": None, "language": None, "delimiter": names.get(self.delimiter or "", self.delimiter)}
        if self.format in WITH_COLUMNS:
            written["split_column"] = self.split_column or NONE
        return {key: value for key, value in written.items() if value is not None}


class Repeats(NamedTuple):
    """Other files whose rows a file may repeat. Such a row is left out of it."""

    parts: tuple["Part", ...]
    reason: str


class Part(NamedTuple):
    """What one worker reads: the file is split into `among` about equal parts, and this is part `number`, from 0."""

    file: File
    layout: Layout
    splits: tuple[str, ...] = ()  # with a column of splits, those whose rows are read; none for all
    guessed: tuple[str, ...] = ()  # `column` or `split_column`, if the rows that it leaves out are left out on a guess
    repeats: Repeats | None = None
    fault: str | None = None  # why the file cannot be read, which matters only if no limit ends the reading before it
    number: int = 0
    among: int = 1

    @property
    def whole(self) -> "Part":
        return self._replace(number=0, among=1)

    @property
    def size(self) -> int:
        """About how many of the file's bytes the part has."""
        return self.file.size // self.among

    def read_as(self, **keys: Any) -> "Part":
        """The same part, with other values for some fields of its layout."""
        return self._replace(layout=self.layout._replace(**keys))

    def error(self, line: int | None, message: str, kind: type[InputError] = InputError) -> InputError:
        place = f"{self.file.name}:{line}" if line else self.file.name
        return kind(f"{place}: {message}")


def matches(name: str, pattern: str) -> bool:
    """Whether a file's name is this one, or matches this glob, in which a * matches slashes too."""
    pattern = pattern.removeprefix("./")
    return name == pattern or fnmatchcase(name, pattern)


def _by_ending(names: Collection[str]) -> dict[str, list[str]]:
    """Names by the glob for their suffixes, such as `*.txt.gz`. A name with none stands for itself."""
    groups = defaultdict(list)
    for name in names:
        ending = posixpath.basename(name)[len(posixpath.splitext(bare_name(name))[0]) :]
        groups[f"*{glob.escape(ending)}" if ending else name].append(name)
    return groups


def globs_for(names: Collection[str], others: Collection[str]) -> list[str]:
    """Few globs that match all the `names`, and none of the `others`.

    >>> globs_for(["a.pdf", "b.pdf", "c.txt", "d.txt", "old/e.txt", "old/f.txt"], ["g.txt"])
    ['old/*', '*.pdf', 'c.txt', 'd.txt']
    """
    other_folders = {name.partition("/")[0] for name in others}
    in_folder = Counter(name.partition("/")[0] for name in names if "/" in name)
    folders = [folder for folder, count in in_folder.items() if count > 1 and folder not in other_folders]
    globs = [f"{glob.escape(folder)}/*" for folder in folders]
    for pattern, group in _by_ending([name for name in names if name.partition("/")[0] not in folders]).items():
        is_own = len(group) > 1 and not any(matches(name, pattern) for name in others)
        globs += [pattern] if is_own else map(glob.escape, group)
    return globs


@dataclass(frozen=True)
class Plan:
    """A source's files, how each is read, and what is left out before any reading."""

    parts: dict[str, Part]  # in order, by the name that `exclude` and `by_file` match
    left_out: Mapping[str, Amount] = field(default_factory=dict)  # files that hold text, by the reason
    passed: Counter[str] = field(default_factory=Counter)  # files that hold none, such as audio
    settled: JsonObject = field(default_factory=dict)  # the `split` and the `exclude` that choose these files
    stray: str = ""  # why the largest file that a guess left out is not read, and the keys that settle it
    guessed_bytes: int = 0  # about how much text such files hold
    splits_in_rows: tuple[str, ...] = ()  # wanted splits that no file is named for, so that rows must name them
    unsure: Collection[str] = ()  # keys that the starts of the files do not settle, and that no recipe should pin
    language: tuple[str, str] | None = None  # a column such as `locale`, and the code that each file starts with
    has_splits: bool = False  # some files are of another
    is_named_alike: bool = True  # so that a `format` for the whole source would leave no file out
    is_inferred: bool = False  # the recipe leaves some of this unsaid

    def spelled_out(self, given: JsonObject) -> JsonObject:
        """A source's keys, with all that was inferred from its files written out."""
        own = self._keys()
        replaced = {"by_file", *Reading.model_fields} - ({"format"} if "format" in self.left_out else set())
        return {key: value for key, value in given.items() if key not in replaced} | own

    def _keys(self) -> JsonObject:
        readable = {name: part.layout for name, part in self.parts.items() if not part.fault}
        spelled = {
            layout: {key: value for key, value in layout.keys().items() if key not in self.unsure}
            for layout in set(readable.values())
        }
        if len(spelled) == 1:
            (keys,) = spelled.values()
            return self.settled | (keys if self.is_named_alike else {"by_file": {"*": keys}})
        by_name: JsonObject = {}
        by_glob = {}
        groups = _by_ending(readable)
        for pattern in sorted(groups, key=len, reverse=True):  # *.txt.gz goes before *.gz
            layouts = {name: readable[name] for name in groups[pattern]}
            ((usual, count),) = Counter(layouts.values()).most_common(1)
            if count > 1:
                by_glob[pattern] = spelled[usual]
            by_name |= {name: spelled[layout] for name, layout in layouts.items() if layout != usual or count == 1}
        return self.settled | {"by_file": by_name | by_glob}
