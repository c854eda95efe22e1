"""The work of `hubtok audit`: open a recipe's text as its kind does, and look through it."""

from collections import Counter
from functools import partial
from typing import NamedTuple

from hubtok import kinds
from hubtok.artifact.consumer import Consumer
from hubtok.audit.block import as_yaml, mended_keys
from hubtok.audit.findings import Finding
from hubtok.audit.passes import Auditor, Group
from hubtok.audit.scanner import Expected
from hubtok.errors import InputError
from hubtok.hub.target import Target
from hubtok.kinds.ctc.characters import Census
from hubtok.kinds.ctc.layout import Layout
from hubtok.kinds.ctc.recipe import CtcOptions
from hubtok.kinds.ctc.results import CtcPinned
from hubtok.kinds.speech_recipe import SpeechOptions
from hubtok.parallel import available_cores
from hubtok.progress import Reporter
from hubtok.recipe.schema import Recipe
from hubtok.records import JsonObject
from hubtok.stages.kind import Context, Pinned


class Audit(NamedTuple):
    """The result of an audit."""

    rows: int
    findings: list[Finding]  # those that touch most rows first
    block: str | None  # YAML to paste into the recipe; None if cleaning can mend nothing

    def record(self) -> JsonObject:
        """The result as JSON."""
        return {"rows": self.rows, "findings": [finding.record() for finding in self.findings], "block": self.block}


def _known(
    options: SpeechOptions, pinned: Pinned, context: Context, counts: dict[str | None, Counter[str]]
) -> dict[str | None, set[str]]:
    """What has an id in each language: all that passes the cutoff in any language, and all that a base has."""
    known = {language: Census(dict(own), {}).chosen(options) for language, own in counts.items()}
    everywhere: set[str] = set().union(*known.values())
    if isinstance(pinned, CtcPinned) and isinstance(options, CtcOptions) and pinned.base:
        everywhere |= Layout.of_base(pinned.base, options, context.consumer).known
    return dict.fromkeys(known, everywhere)


def audit_recipe(recipe: Recipe, most_rows: int, workers: int | None, reporter: Reporter) -> Audit:
    """Audit a recipe's training and held-out text. Each finding keeps its first `most_rows` rows."""
    options = recipe.options
    speech = options if isinstance(options, SpeechOptions) else None
    with Consumer() as consumer:
        context = Context(reporter, consumer, Target(recipe, reporter, False), workers or available_cores())
        corpus = None
        if recipe.dataset:
            pinned = kinds.KINDS[recipe.kind].stages(recipe).pin(recipe, context)
            corpus = pinned.corpus
        if corpus is None:
            raise InputError(f"{recipe.file} trains on no text, so there is nothing to audit. Give it a `dataset`.")
        expected = Expected(speech.keep if speech else "")
        auditor = Auditor(corpus, expected, most_rows, reporter)
        auditor.scan(counts_units=speech is not None)
        if speech:
            auditor.find_unknown(partial(_known, speech, pinned, context))

    by_group = auditor.findings()
    trained = {Group.of(source, corpus) for source in recipe.dataset or []}
    for group in by_group.keys() - trained:  # held-out text with rules of its own, which the block does not reach
        for finding in by_group[group]:
            finding.mends.clear()
    findings = [finding for own in by_group.values() for finding in own]
    findings.sort(key=lambda finding: -finding.count)
    has_mends = any(finding.mends for finding in findings)
    return Audit(auditor.rows, findings, as_yaml(mended_keys(corpus, by_group)) if has_mends else None)
