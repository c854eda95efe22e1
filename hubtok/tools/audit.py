"""`hubtok audit`: read a recipe's text as its kind does, gather the findings, and write the keys that fix them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import regex

from hubtok.corpus.audit.findings import AuditFinding, Fix, Hit, Problem, Row
from hubtok.corpus.audit.scanner import Expected, Scanner
from hubtok.corpus.cleaning.batches import batch_cleaner, without_numbers
from hubtok.corpus.cleaning.rules import Cleaning, chained
from hubtok.corpus.cleaning.steps import tag_pattern
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.shards import LocatedBatch
from hubtok.corpus.source import PinnedSource, total_size
from hubtok.corpus.stats import repeats
from hubtok.engine.arrays import Ragged, by_character, count_code_points
from hubtok.errors import InputError
from hubtok.kinds import KINDS
from hubtok.kinds.speech.characters import SourceCounts, choose_units
from hubtok.kinds.speech.ctc.processor import Processor
from hubtok.kinds.speech.ctc.recipe import CtcRecipe
from hubtok.kinds.speech.ctc.start import starting_processor
from hubtok.kinds.speech.recipe import SpeechRecipe
from hubtok.languages import language_of
from hubtok.progress import Reporter, bytes_progress
from hubtok.publishing.target import Target
from hubtok.recipe.document import as_yaml
from hubtok.recipe.schema import Clean, Recipe, Section, Source
from hubtok.records import JsonObject
from hubtok.runner import open_context

# For each training source: its language, its counts, and how many times its weight makes it count.
TrainingCounts = list[tuple[str | None, Counter[str], int]]
# From those, the characters or units that have an id in each language.
Cutoff = Callable[[TrainingCounts], dict[str | None, set[str]]]


class Group(NamedTuple):
    """The sources that are judged together."""

    language: str | None
    cleaning: Cleaning

    @classmethod
    def of(cls, source: Source, corpus: Corpus) -> "Group":
        language = language_of(source.language).tag if source.language else None
        return cls(language, corpus.cleaning.of(source))


class _Batch(NamedTuple):
    """Rows that are not empty, in each of the forms that the audit needs."""

    rows: list[Row]
    edited: list[str]  # after `unicode`, `replace` and `remove`, with the recipe's tags hidden
    cleaned: list[str]  # without the recipe's tags, unless they are units like any other
    is_heldout: list[bool]


def _character_counts(texts: list[str]) -> dict[str, int]:
    return by_character(count_code_points(Ragged.of(["".join(texts).encode(errors="ignore")])))


def _prepared(located: LocatedBatch, cleaning: Cleaning, keeps_tags: bool) -> _Batch:
    """Clean a batch. A document is taken line by line, unless a rule acts across its lines."""
    edit = chained(cleaning.hiding() + cleaning.normalising() + cleaning.editing(timed=True))
    batch = _Batch([], [], [], [])
    for data, first_line, is_heldout in zip(located.rows.strings(), located.lines, located.is_heldout, strict=True):
        texts = [data.decode()]
        edited = [edit(texts[0])]
        if located.is_verbatim:
            lines = texts[0].split("\n")
            edited_lines = [edit(line) for line in lines]
            if edited_lines == edited[0].split("\n"):
                texts, edited = lines, edited_lines
        for offset, text in enumerate(texts):
            if text:
                batch.rows.append(Row(located.part.file.name, first_line + offset, text))
                batch.edited.append(edited[offset])
                batch.is_heldout.append(is_heldout)
    cleaned = batch_cleaner(cleaning)(Ragged.of(row.text.encode() for row in batch.rows))
    batch.cleaned.extend(row.decode() for row in without_numbers(cleaning, cleaned)(cleaned).strings())
    if cleaning.tags and not keeps_tags:
        any_tag = regex.compile(tag_pattern(cleaning.tags))
        batch.cleaned[:] = [any_tag.sub("", row) for row in batch.cleaned]
    return batch


class Auditor:
    def __init__(self, corpus: Corpus, expected: Expected, most_rows: int, reporter: Reporter) -> None:
        self._corpus = corpus
        self._has_spaced_units = expected.has_spaced_units
        self._reporter = reporter
        corpus.sources.set_heldout_apart()
        self._sources = corpus.sources.all
        self._scanners: dict[Group, Scanner] = {}
        for source in self._sources:
            group = self._group(source)

            self._scanners[group] = Scanner(group.cleaning, group.language, expected, most_rows)
        self._units: dict[PinnedSource, set[str]] = {}
        self._training_counts = {source: Counter[str]() for source in corpus.sources.train}
        self.rows = 0

    def _group(self, source: PinnedSource) -> Group:
        return Group.of(source.source, self._corpus)

    def _batches(self, source: PinnedSource, step: str) -> Iterator[_Batch]:
        advance = bytes_progress(self._reporter, step, total_size(source.parts))
        cleaning = self._group(source).cleaning
        for located in self._corpus.located(source, advance):
            yield _prepared(located, cleaning, keeps_tags=self._has_spaced_units)

    def _unit_counts(self, rows: list[str]) -> Counter[str]:
        """What the cutoff counts in some rows: their spaced units, or their characters and a space after each row."""
        if self._has_spaced_units:
            return Counter(unit for row in rows for unit in row.split())
        return Counter(_character_counts([row + " " for row in rows if row]))

    def scan(self, counts_units: bool) -> None:
        """Check every row. With `counts_units`, also count what `find_unknown` needs."""
        for source in self._sources:
            scanner = self._scanners[self._group(source)]
            units = self._units.setdefault(source, set())
            for batch in self._batches(source, "Auditing"):
                self.rows += len(batch.rows)
                scanner.learn(_character_counts(batch.edited))
                for text, row in zip(batch.edited, batch.rows, strict=True):
                    scanner.scan(text, row)
                if counts_units:
                    units.update(self._unit_counts(batch.cleaned))
                if counts_units and source in self._training_counts:
                    training = [row for row, held in zip(batch.cleaned, batch.is_heldout, strict=True) if not held]
                    self._training_counts[source].update(self._unit_counts(training))
        if not self.rows:
            raise InputError("The dataset has no text, and needs a row or more. Check its files and `column`.")

    def _weighted_counts(self) -> TrainingCounts:
        """The counts of the training sources, as the cutoff takes them."""
        sources = self._training_counts
        weights = [source.source.weight for source in sources if source.source.weight]
        sizes = [sum(len(unit.encode()) * count for unit, count in counts.items()) for counts in sources.values()]
        times = repeats(weights, sizes) if weights and all(sizes) else [1] * len(sources)
        languages = [self._group(source).language for source in sources]
        return list(zip(languages, sources.values(), times, strict=True))

    def find_unknown(self, cutoff: Cutoff) -> None:
        """Note the rows that have a character with no id. Only the sources that have one are read again."""
        known = cutoff(self._weighted_counts())
        known_anywhere = set().union(*known.values())
        for source in self._sources:
            group = self._group(source)
            unknown = self._units[source] - known.get(group.language, known_anywhere) - {" "}
            if not unknown:
                continue
            for batch in self._batches(source, "Cutoff"):
                for text, row in zip(batch.cleaned, batch.rows, strict=True):
                    if found := unknown.intersection(text.split() if self._has_spaced_units else text):
                        self._scanners[group].note([Hit(Problem.UNKNOWN, tuple(sorted(found)))], row)

    def findings(self) -> dict[Group, list[AuditFinding]]:
        return {group: scanner.findings() for group, scanner in self._scanners.items()}


def _given(section: Section) -> JsonObject:
    """The keys that the recipe sets in a section, with paths as they were written."""
    return section.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def _fixed(clean: Clean, findings: list[AuditFinding]) -> JsonObject:
    return fixed_rules(clean, {fix for finding in findings for fix in finding.fixes})


def fixed_rules(clean: Clean, fixes: set[Fix]) -> JsonObject:
    """`replace` and `remove` with the fixes after the present rules, and the longer of two strings first."""
    replace, remove = dict(clean.replace), list(clean.remove)
    for fix in sorted(fixes, key=lambda fix: (fix.order, -len(fix.old), fix)):
        if not fix.is_pattern:
            replace.setdefault(fix.old, fix.new)
        elif fix.old not in remove:
            remove.append(fix.old)
    return {"replace": replace, "remove": remove}


def _changed(rules: JsonObject, clean: Clean) -> JsonObject:
    return {key: value for key, value in rules.items() if value != getattr(clean, key)}


def fixed_keys(corpus: Corpus, findings: dict[Group, list[AuditFinding]]) -> JsonObject:
    """The recipe's `clean` with the fixes. If languages need rules of their own, its `dataset` too.

    A fix for one language may damage another: Romanian's ș is wrong in Turkish. So each stays with its sources.
    """
    recipe = corpus.cleaning.recipe
    sources = recipe.dataset or []
    groups = [Group.of(source, corpus) for source in sources]
    shares_rules = len(set(groups)) == 1 and not any(source.clean for source in sources)
    shared_group = groups[0] if shares_rules else Group(None, corpus.cleaning.of())
    shared = _fixed(recipe.clean, findings.get(shared_group, []))
    keys: JsonObject = {"clean": _given(recipe.clean) | _changed(shared, recipe.clean)}
    if shares_rules:
        return keys

    inherited = recipe.clean.model_copy(update=shared)
    dataset = list(map(_given, sources))
    for entry, source, group in zip(dataset, sources, groups, strict=True):
        if source.language:
            own = entry.get("clean", {})
            rules = _fixed(recipe.clean_section(source), findings[group])
            if own := own | {key: rules[key] for key in rules if key in own} | _changed(rules, inherited):
                entry["clean"] = own
    return keys if dataset == list(map(_given, sources)) else {"dataset": dataset} | keys


class Audit(NamedTuple):
    rows: int
    findings: list[AuditFinding]  # those that touch most rows first
    block: str | None  # YAML to paste into the recipe; None if cleaning can fix nothing

    def record(self) -> JsonObject:
        return {"rows": self.rows, "findings": [finding.record() for finding in self.findings], "block": self.block}


def _known(recipe: SpeechRecipe, start: Processor | None, counts: TrainingCounts) -> dict[str | None, set[str]]:
    """What has an id in each language. `start` is what a CTC vocabulary has before any text is read."""
    sources = [SourceCounts(*own) for own in counts]
    known = {
        language: choose_units([source for source in sources if source.language == language], recipe)
        for language in {source.language for source in sources}
    }
    if start and start.per_language:
        for code, layout in start.layouts.items():
            known[language_of(code).tag] |= layout.known
        return known
    everywhere: set[str] = set().union(*known.values())
    if start:
        everywhere |= start.first.known
    return dict.fromkeys(known, everywhere)


def audit_recipe(recipe: Recipe, most_rows: int, workers: int | None, reporter: Reporter) -> Audit:
    """Audit a recipe's training and held-out text. Each finding keeps its first `most_rows` rows."""
    speech = recipe if isinstance(recipe, SpeechRecipe) else None
    with open_context(Target(recipe, reporter), workers) as context:
        corpus = None
        if recipe.dataset:
            pinned = KINDS[recipe.kind].stages(recipe).pin(recipe, context)
            corpus = pinned.corpus
        if corpus is None:
            raise InputError(f"{recipe.file} trains on no text, so there is nothing to audit. Give it a `dataset`.")
        start = starting_processor(recipe, pinned, context) if isinstance(recipe, CtcRecipe) else None
        expected = Expected(speech.options.keep, speech.options.spaced) if speech else Expected()
        auditor = Auditor(corpus, expected, most_rows, reporter)
        auditor.scan(counts_units=speech is not None)
        if speech:
            auditor.find_unknown(partial(_known, speech, start))

    by_group = auditor.findings()
    trained = {Group.of(source, corpus) for source in recipe.dataset or []}
    for group in by_group.keys() - trained:  # held-out text with rules of its own, which the block does not reach
        for finding in by_group[group]:
            finding.fixes.clear()
    findings = [finding for own in by_group.values() for finding in own]
    findings.sort(key=lambda finding: -finding.count)
    has_fixes = any(finding.fixes for finding in findings)
    return Audit(auditor.rows, findings, as_yaml(fixed_keys(corpus, by_group)) if has_fixes else None)
