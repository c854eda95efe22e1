"""The work of `hubtok audit`: open a recipe's text as its kind does, and look through it."""

from functools import partial
from typing import NamedTuple

from hubtok.artifact.consumer import Consumer
from hubtok.audit.block import as_yaml, mended_keys
from hubtok.audit.findings import Finding
from hubtok.audit.passes import Auditor, Group, TrainingCounts
from hubtok.audit.scanner import Expected
from hubtok.errors import InputError
from hubtok.hub.target import Target
from hubtok.kinds import KINDS
from hubtok.kinds.ctc.cutoff import SourceCounts, choose_units
from hubtok.kinds.ctc.layout import Processor
from hubtok.kinds.ctc.recipe import CtcRecipe
from hubtok.kinds.ctc.start import starting_processor
from hubtok.kinds.speech_recipe import SpeechRecipe
from hubtok.languages import language_of
from hubtok.parallel import available_cores
from hubtok.progress import Reporter
from hubtok.recipe.schema import Recipe
from hubtok.records import JsonObject
from hubtok.stages.kind import Context


class Audit(NamedTuple):
    """The result of an audit."""

    rows: int
    findings: list[Finding]  # those that touch most rows first
    block: str | None  # YAML to paste into the recipe; None if cleaning can mend nothing

    def record(self) -> JsonObject:
        """The result as JSON."""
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
    with Consumer() as consumer:
        context = Context(reporter, consumer, Target(recipe, reporter, False), workers or available_cores())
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
            finding.mends.clear()
    findings = [finding for own in by_group.values() for finding in own]
    findings.sort(key=lambda finding: -finding.count)
    has_mends = any(finding.mends for finding in findings)
    return Audit(auditor.rows, findings, as_yaml(mended_keys(corpus, by_group)) if has_mends else None)
