"""From a source's files to its plan."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from random import Random

from hubtok.corpus.account import MOST_GUESSED, NO_COLUMN, NOT_TEXT, OTHER_SPLIT, Amount, LeftOut
from hubtok.corpus.files import HubFile, expanded_size
from hubtok.corpus.infer.doubt import Doubt, Offer, advice
from hubtok.corpus.infer.fileset import FileSet, Folder, in_natural_order
from hubtok.corpus.infer.folders import OTHER_LIST, validated_lists
from hubtok.corpus.infer.formats import Probe, is_spelled_out, probe, text_doubt
from hubtok.corpus.infer.language import language_column
from hubtok.corpus.infer.names import is_script, named_format, suffix_of
from hubtok.corpus.infer.rows import not_speech
from hubtok.corpus.infer.splits import no_such_split, split_column
from hubtok.corpus.plan import WITH_COLUMNS, Layout, Part, Plan, Repeats, globs_for, matches
from hubtok.corpus.read.streams import LfsPointerError, head
from hubtok.corpus.select import split_label
from hubtok.corpus.split_names import ALL, splits_in
from hubtok.errors import InputError, plural
from hubtok.parallel import ordered_map
from hubtok.recipe.schema import Format, Reading
from hubtok.records import JsonObject

# Where not every file is looked at, so many of each suffix are. If those differ, all are.
_LOOKED_AT_ON_THE_HUB = 8
_LOOKED_AT_IN_A_HURRY = 50
_ROWS_IN_A_HURRY = 5000
_REQUESTS_AT_ONCE = 8
_MOST_LABELS = 30  # that a column of splits has
_SHORT_FILES_TO_JUDGE_BY = 100
_NAMED_LIKE: dict[Format, tuple[Format, ...]] = {
    "documents": ("text",),
    "kaldi": ("text",),
    "ljspeech": ("csv", "text"),
    "jsonl": ("json",),
    "json": ("jsonl",),
}


def passed_over(passed: Counter[str]) -> str:
    """The files that hold no text, for a message: `passed over 2 audio files, 1 notes file`."""
    return "passed over " + ", ".join(plural(count, what) for what, count in passed.items())


def _offered(error: InputError) -> list[JsonObject]:
    return [offer.keys for offer in error.offers[:1]] if isinstance(error, Doubt) else []


class _Planner:
    """Plans one source. Each step narrows `files`, or adds to what is known of them."""

    def __init__(self, folder: Folder, files: FileSet, in_a_hurry: bool) -> None:
        self.folder = folder
        self.source = folder.source
        self.files = validated_lists(files, folder)
        self.in_a_hurry = in_a_hurry
        self.layouts: dict[str, Layout] = {}
        self.strays: dict[str, InputError] = {}  # the files that no layout reads
        self.lookalikes: dict[str, Doubt] = {}  # the files that are read as plain text, and may be tables
        self.short_lines: dict[str, tuple[str, ...]] = {}
        self.columns: dict[str, frozenset[str]] = {}  # the others, of each file whose column of splits is not given
        self.labels: dict[str, set[str] | None] = {}  # their first values; None if there are many
        self.languages: set[tuple[str, str] | None] = set()  # of each file, by `language_column`
        self.is_whole = True  # those are all their values
        self.excluded: list[str] = []  # on a guess
        self.guessed_bytes = 0.0
        self.stray = ""
        self.faults: dict[str, str] = {}

    @cached_property
    def _own_keys(self) -> Reading:
        return Reading(**{key: getattr(self.source, key) for key in Reading.model_fields})

    def _rule(self, name: str) -> Reading | None:
        rules = self.source.by_file or {}
        return rules.get(name) or next((keys for pattern, keys in rules.items() if matches(name, pattern)), None)

    def given(self, name: str) -> Reading:
        """What the recipe, or else its folder's layout, says about a file."""
        given = self._own_keys
        if rule := self._rule(name):
            given = given.model_copy(update=rule.model_dump(exclude_none=True))
        if name in self.files.formats and not given.format:
            return given.model_copy(update={"format": self.files.formats[name]})
        return given

    def _text_share(self, name: str) -> float:
        return float(getattr(self.strays.get(name), "text_share", 1))

    def size(self, names: Iterable[str]) -> float:
        """About how many bytes of text some files hold."""
        return sum(expanded_size(self.folder.file(name)) * self._text_share(name) for name in names)

    def obey_keys(self) -> None:
        """Leave out what `exclude` names and, if some files are named for `format`, those that are named otherwise."""
        source = self.source
        names = self.files.names
        for key in ("exclude", "by_file") if not self.folder.is_heldout else ():
            for pattern in getattr(source, key) or ():
                if not any(matches(name, pattern) for name in [*names, *self.files.left]):
                    raise InputError(f"No file of {source.path} matches {pattern}. Correct `{key}`.")
        excluded = [name for name in names if any(matches(name, one) for one in source.exclude or [])]
        self.files = self.files.leaving(excluded, "exclude")
        if source.format:
            others = self._named_otherwise(source.format)
            self.files = self.files.leaving([name for name in others if not self._rule(name)], "format")

    def _named_otherwise(self, format: Format) -> list[str]:
        """The files that a source's `format` does not choose. Plain text may have any name but another format's."""
        wanted: set[Format | None] = {format, *_NAMED_LIKE.get(format, ())}
        named = {name: self.files.formats.get(name) or named_format(name) for name in self.files.names}
        if wanted.isdisjoint(named.values()):
            return []
        wanted |= {None} if format in ("text", "documents") else set()
        return [name for name in named if named[name] not in wanted]

    def _probe(self, name: str) -> Probe | InputError:
        """Look at a file. Damage stops the run only if the file's name or the recipe says that it is of the corpus."""
        file = self.folder.file(name)
        given = self.given(name)
        is_claimed = bool(named_format(name) or self._rule(name))
        try:
            if given.format in ("text", "documents") and not is_claimed:
                head(Part(file, Layout("text", encoding=given.encoding)))
            return probe(file, given, self.folder.plain, _ROWS_IN_A_HURRY if self.in_a_hurry else None)
        except InputError as error:
            if isinstance(error, LfsPointerError) or (is_claimed and not isinstance(error, Doubt) and not self.is_tree):
                self._stop_at([name], str(error))
                return Probe(Layout("text"))
            return error

    def _stop_at(self, names: Iterable[str], message: str) -> None:
        """Stop at some files: now, or if a limit may end the reading before them, once one is reached."""
        if not (self.source.max_files or self.source.max_rows or self.source.max_bytes) or len(self.files.names) == 1:
            raise InputError(message)
        self.faults |= dict.fromkeys(names, message)

    @cached_property
    def is_tree(self) -> bool:
        """Whether most of the source is code, so that its tables and its folder `test` are a part of the code."""
        sizes = [(is_script(name), self.folder.file(name).size) for name in self.files.names]
        return self.folder.plain == "documents" and sum(size if is_code else -size for is_code, size in sizes) >= 0

    def _note(self, name: str, found: Probe | InputError) -> None:
        if isinstance(found, InputError):
            self.strays[name] = found
            return
        self.layouts[name] = found.layout
        if found.doubt:
            self.lookalikes[name] = found.doubt
        if found.lines:
            self.short_lines[name] = found.lines
        self.languages.add(language_column(found.first.values) if found.first else None)
        if found.first and not self.given(name).split_column:
            texts = {column.rpartition("!")[2] for column in found.layout.columns}
            self.columns[name] = frozenset(found.first.values.keys() - found.first.in_lists - texts)
            self.is_whole &= found.first.is_whole
            for column in sorted(self.columns[name]):
                known = self.labels.get(column, set())
                values = set(found.first.values[column])
                has_few = known is not None and len(known | values) <= _MOST_LABELS
                self.labels[column] = (known or set()) | set(map(split_label, values)) if has_few else None

    def _look_at(self, names: list[str], is_remote: bool) -> None:
        probes = ordered_map(self._probe, names, _REQUESTS_AT_ONCE) if is_remote else map(self._probe, names)
        for name, found in zip(names, probes, strict=True):
            self._note(name, found)

    def look(self) -> None:
        """Find each file's layout. On the Hub or in a hurry, a few files that agree speak for all of their suffix."""
        groups = defaultdict(list)
        for name in self.files.names:
            suffix = named_format(name) or suffix_of(name)
            groups[suffix, self.given(name)].append(name)
        for (suffix, _), names in groups.items():
            is_remote = isinstance(self.folder.file(names[0]), HubFile)
            most = _LOOKED_AT_IN_A_HURRY if self.in_a_hurry else len(names)
            if is_remote:
                most = 2 if suffix == "parquet" else _LOOKED_AT_ON_THE_HUB
            few = list(dict.fromkeys([*names[:: -(-len(names) // most)][: most - 1], names[-1]]))
            self._look_at(few, is_remote)
            rest = [name for name in names if name not in self.layouts and name not in self.strays]
            layouts = {self.layouts.get(name) for name in few}
            is_in_doubt = any(name in self.lookalikes or name in self.faults for name in few)
            if len(layouts) > 1 or None in layouts or is_in_doubt:
                self._look_at(rest, is_remote)
            elif rest:
                self.layouts |= dict.fromkeys(rest, self.layouts[few[0]])
                self.columns |= {name: self.columns[few[0]] for name in rest if few[0] in self.columns}
                self.is_whole = False

    def _message(self, doubts: Mapping[str, InputError]) -> str:
        """Why the largest of some files is not read. The keys offered are for it and its like alone."""
        largest = max(doubts, key=lambda name: self.size([name]))
        error = doubts[largest]
        sort = (suffix_of(largest), _offered(error))
        alike = [name for name in doubts if (suffix_of(name), _offered(doubts[name])) == sort]
        others = sorted(set(self.files.names) - set(alike))
        if not others or error is self.files.doubted.get(largest):
            return str(error)
        globs = globs_for(alike, others)
        if len(globs) > _MOST_LABELS:
            globs = globs_for([largest], others)

        def scoped(keys: JsonObject) -> JsonObject:
            rules = {name: rule.model_dump(exclude_none=True) for name, rule in (self.source.by_file or {}).items()}
            return {"by_file": rules | {pattern: rules.get(pattern, {}) | keys for pattern in globs}}

        leave = Offer({"exclude": [*(self.source.exclude or []), *globs]}, "to leave it out")
        if isinstance(error, Doubt):
            return error.message(scoped, leave)
        return f"{error} {advice([leave]).replace('Set', 'Or set', 1)}"

    def check_plain_text(self) -> None:
        """Stop if most of the source may be tables, or if files of a line or two together do not look like speech."""
        if self.lookalikes and 2 * self.size(self.lookalikes) >= self.size(self.files.names):
            raise InputError(self._message(self.lookalikes))
        chosen = Random(0).sample(list(self.short_lines), min(len(self.short_lines), _SHORT_FILES_TO_JUDGE_BY))
        lines = {line: name for name in sorted(chosen) for line in self.short_lines[name]}
        if len(chosen) > 1 and (non_text := not_speech(list(lines))):
            part = Part(self.folder.file(lines[non_text.line]), self.layouts[lines[non_text.line]])
            doubt = text_doubt(part, head(part), non_text, self.folder.plain)
            raise InputError(f"{doubt} If only some files are such, name them in `exclude`.")

    def settle_strays(self) -> None:
        """Leave out the files that are in doubt, if they hold little of the text. Otherwise read them, or stop."""
        files = self.files
        allowed = MOST_GUESSED * self.size(files.names)
        doubted = {name: files.doubted[name] for name in files.names if name in files.doubted and not self.is_tree}
        doubts: dict[str, InputError] = {**doubted} if self.size(doubted) >= allowed else {**self.strays, **doubted}
        if self.is_tree and self.size(doubts) >= allowed:
            for name in [name for name in doubts if named_format(name) in ("json", "jsonl", "csv", "tsv")]:
                self.layouts[name] = Layout("documents", encoding=self.given(name).encoding)
                del doubts[name]
        if doubts and (self.size(doubts) >= allowed or len(doubts) == len(files.names)):
            self._stop_at([*doubts, *self.strays], self._message(doubts))
            doubts = {}

        is_beside_data = not self.is_tree and any(map(named_format, files.names))
        tools = [name for name in files.names if is_beside_data and is_script(name) and not self.given(name).format]
        tools = tools if self.size({*tools, *doubts}) < allowed else []
        self.stray = self._message(doubts) if doubts else ""
        self.excluded = [*dict.fromkeys([*doubts, *tools])]
        self.guessed_bytes = self.size(self.excluded)
        by_reason = defaultdict(list)
        for name in self.excluded:
            is_table = isinstance(self.strays.get(name), Doubt) and named_format(name) in WITH_COLUMNS
            by_reason[OTHER_SPLIT if name in files.doubted else NO_COLUMN if is_table else NOT_TEXT].append(name)
        self.files = files.without([name for name in self.excluded if not self.size([name])], "file with no text")
        for reason, names in by_reason.items():
            self.files = self.files.leaving(names, reason.when(True))

    def _parts(self) -> tuple[dict[str, Part], list[str]]:
        """Each file with its column of splits, and the keys that the files' starts leave open."""
        source = self.source
        wanted = splits_in(source.split or (ALL if self.folder.is_heldout else None))
        splits = () if ALL in wanted else tuple(wanted)
        column = split_column(self.labels, self.is_whole, wanted) if splits else None
        parts = {}
        for name in in_natural_order(self.files.names):
            layout = self.layouts.get(name, Layout("text"))
            guessed: tuple[str, ...] = () if self.given(name).column else ("column",)
            if column and column.name in self.columns.get(name, ()):
                layout = layout._replace(split_column=column.name)
                guessed += ("split_column",) * column.is_guess
            if layout.split_column or name not in self.files.only_marked:
                parts[name] = Part(self.folder.file(name), layout, splits, guessed, fault=self.faults.get(name))
        self.files = self.files.leaving(self.files.only_marked - parts.keys(), OTHER_SPLIT)
        unsure = ["split_column"] * bool(column and not column.is_settled)
        return parts, unsure + ["quoted"] * any(one.delimiter and one.quoted is None for one in self.layouts.values())

    def _with_repeats(self, parts: dict[str, Part]) -> dict[str, Part]:
        """Tell each file whose rows it may repeat: those of another split, or else those that are read anyway."""
        for name, (others, reason) in self.files.repeats.items():
            if reason == OTHER_SPLIT and name in parts and parts[name].splits:
                found = [(other, self._probe(other)) for other in others]
                repeated = [Part(self.folder.file(other), one.layout) for other, one in found if isinstance(one, Probe)]
            else:
                repeated = [parts[other]._replace(repeats=None) for other in others if other in parts]
            if repeated and name in parts:
                parts[name] = parts[name]._replace(repeats=Repeats(tuple(repeated), reason))
        return parts

    def plan(self) -> Plan:
        source = self.source
        parts, unsure = self._parts()
        files = self.files
        if files.splits_in_rows and not any(part.layout.split_column for part in parts.values()):
            raise no_such_split(files.splits_in_rows[0], files.named_splits, source)
        for key in ("delimiter", "header", "quoted", "orient", "field") if not self.folder.is_heldout else ():
            if getattr(source, key) is not None and all(getattr(part.layout, key) is None for part in parts.values()):
                raise InputError(
                    f"No file of {source.path} is in a format that takes `{key}`. Remove it, or set `format`."
                )
        left_out = LeftOut()
        for name, reason in files.left.items():
            with suppress(InputError):  # a broken link holds nothing
                left_out.add(reason, Amount(0, round(self.folder.file(name).size * self._text_share(name)), files=1))
        has_split_column = any(part.layout.split_column for part in parts.values()) and not unsure
        is_by_column = has_split_column and files.named_splits == ("train",)
        split = source.split or files.split or ("train" if is_by_column else None)
        exclude = [*(source.exclude or []), *globs_for(self.excluded, parts)]
        settled = {key: value for key, value in {"split": split, "exclude": exclude}.items() if value}
        return Plan(
            self._with_repeats(parts),
            left_out,
            files.passed,
            settled,
            self.stray,
            round(self.guessed_bytes),
            files.splits_in_rows,
            unsure,
            language=next(iter(self.languages)) if len(self.languages) == 1 else None,
            has_splits=len(files.named_splits) > 1 or not {OTHER_SPLIT, OTHER_LIST}.isdisjoint(left_out),
            is_named_alike=not parts or not self._named_otherwise(next(iter(parts.values())).layout.format),
            is_inferred=bool(self.excluded) or not all(is_spelled_out(self.given(name)) for name in parts),
        )


def plan_source(folder: Folder, files: FileSet, in_a_hurry: bool = False) -> Plan:
    """Plan how a source's files are read, or raise an `InputError` with the keys that settle a doubt.

    `in_a_hurry` bounds the time whatever the source's size. Such a plan may lack keys, so it is only for showing.
    """
    planner = _Planner(folder, files, in_a_hurry)
    planner.obey_keys()
    if not planner.files.names and not files.splits_in_rows:
        passed = f" ({passed_over(files.passed)})" if files.passed else ""
        advice = "Correct `exclude` or `split`." if planner.files.left else "Add text, JSON, CSV or Parquet files."
        raise InputError(f"{folder.source.path} holds no corpus files{passed}. {advice}")
    planner.look()
    planner.check_plain_text()
    planner.settle_strays()
    return planner.plan()
