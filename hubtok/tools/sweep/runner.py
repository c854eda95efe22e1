"""Take every combination through its kind's stages as far as the written files, sharing what they can, and score it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from hubtok.artifact.store import MODEL_CONFIG, Store
from hubtok.corpus.stats import CorpusStats
from hubtok.errors import InputError
from hubtok.kinds import KINDS
from hubtok.progress import Reporter
from hubtok.publishing.target import Target
from hubtok.runner import open_context
from hubtok.stages.kind import AnyStages, Context, Sweeping, Trained
from hubtok.stages.text import TextPinned
from hubtok.tools.sweep.combinations import Combination, Failure, Overrides, describe, load_combinations, read_varied
from hubtok.tools.sweep.encoders import encoder_of_files, encoder_of_loaded
from hubtok.tools.sweep.scoring import RankedEntry, Ranking, SweptBase, read_texts, score, text_key

DEFAULT_HELDOUT = "5%"  # for a recipe that holds nothing out


class SweepPlan(NamedTuple):
    varied: dict[str, list[str]]  # each key's values
    combinations: list[Combination]
    failures: list[Failure]


class Results(NamedTuple):
    varied: dict[str, list[str]]  # each key's values
    rankings: list[Ranking]  # one, unless a varied key changes the text
    failures: list[Failure]


@dataclass
class _CountGroup:
    """Combinations that share their inputs and one count."""

    stages: AnyStages
    sweeping: Sweeping[Any, Any]
    pinned: TextPinned
    combinations: list[Combination] = field(default_factory=list)


def _sweeping(combination: Combination) -> Sweeping[Any, Any]:
    """What the combination's kind tells a sweep. Raises `InputError` if there is nothing to sweep."""
    recipe = combination.recipe
    sweeping = KINDS[recipe.kind].stages(recipe).sweeping
    if sweeping is None:
        raise InputError(
            f"{recipe.file}: {recipe.kind} learns no subwords, so there is nothing to sweep. "
            "To try a setting, use `hubtok build` with --set."
        )
    if not recipe.dataset:
        raise InputError(f"{recipe.file} reads no text, so there is nothing to score on. Add a `dataset`.")
    return sweeping


def plan_sweep(path: Path, vary: Sequence[str], settings: Sequence[str], reporter: Reporter) -> SweepPlan:
    """Validate every combination of the `--vary` flags, with the `--set` settings. No text is read."""
    varied = read_varied(vary, settings)
    valid, failures = load_combinations(path, varied, settings)
    combinations = []
    for combination in valid:
        _sweeping(combination)
        if combination.recipe.heldout is None:
            reporter.warn(
                f"The recipe has no `heldout`, so the sweep sets `heldout: {DEFAULT_HELDOUT}` to score on. "
                "A build without it trains on those rows too."
            )
            combination = combination._replace(
                recipe=combination.recipe.model_copy(update={"heldout": DEFAULT_HELDOUT})
            )
        combinations.append(combination)
    for failure in failures:
        _report(failure, reporter)
    return SweepPlan(varied, combinations, failures)


def _report(failure: Failure, reporter: Reporter) -> None:
    reporter.warn(f"{describe(failure.overrides)} cannot be built: {failure.error}")


def _pin_groups(combinations: list[Combination], context: Context) -> list[_CountGroup]:
    groups: dict[tuple[str, str], _CountGroup] = {}
    for combination in combinations:
        recipe = combination.recipe
        sweeping = _sweeping(combination)
        other_keys = {name: value for name, value in recipe if name != "options"}
        key = (repr(other_keys), sweeping.count_key(recipe))
        if key not in groups:
            stages = KINDS[recipe.kind].stages(recipe)
            pinned = stages.pin(recipe, context)
            pinned.corpus.sources.set_heldout_apart()
            groups[key] = _CountGroup(stages, sweeping, pinned)
        groups[key].combinations.append(combination)
    return list(groups.values())


class _Built(NamedTuple):
    overrides: Overrides
    files: dict[str, bytes]
    learned: range
    is_scored: bool
    stats: CorpusStats  # of the text that it was trained on


def _build_each(group: _CountGroup, context: Context) -> Iterator[_Built | Failure]:
    """Count once, and train each combination on that count."""
    stages = group.stages
    try:
        counts = stages.count(group.combinations[0].recipe, group.pinned, context)
    except InputError as error:
        yield from (Failure(combination.overrides, str(error)) for combination in group.combinations)
        return
    for combination in group.combinations:
        recipe = combination.recipe
        try:
            model = stages.train(recipe, group.pinned, counts, context)
            files = stages.write(Trained(recipe, group.pinned, counts, model))
        except InputError as error:
            yield Failure(combination.overrides, str(error))
        else:
            learned, is_scored = group.sweeping.learned_ids(model), group.sweeping.is_scored(recipe)
            yield _Built(combination.overrides, files, learned, is_scored, counts.stats)


def _base(store: Store | None, context: Context) -> SweptBase | None:
    if store is None:
        return None
    loaded = context.consumer.load(store)
    config = loaded.model_config() if MODEL_CONFIG in store.names else {}
    tables = 1 if config.get("tie_word_embeddings", True) else 2
    return SweptBase(loaded.description.size, tables * config.get("hidden_size", 0) or None)


def _rank(groups: list[_CountGroup], context: Context) -> tuple[Ranking | None, list[Failure]]:
    """Score the combinations of groups that have the same text, and their baselines. With none built, no ranking."""
    stores = {
        one.name: one for group in groups for one in (group.pinned.inherited, *group.pinned.baselines.values()) if one
    }
    # They are loaded first, so that a broken one stops the sweep before its work and not after.
    baselines = {name: encoder_of_loaded(context.consumer.load(store)) for name, store in stores.items()}

    # All are trained before any is scored, so that the counts take no memory meanwhile.
    outcomes = [outcome for group in groups for outcome in _build_each(group, context)]
    failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    built = [outcome for outcome in outcomes if isinstance(outcome, _Built)]
    if not built:
        return None, failures
    entries: list[RankedEntry] = []
    with TemporaryFile() as file:
        texts = read_texts(groups[0].pinned.corpus, built[0].stats, file, context.reporter)
        for one in built:
            context.reporter.progress("Scoring", len(entries), len(built) + len(baselines))
            scored = score(encoder_of_files(one.files), texts, one.learned)
            entries.append(RankedEntry(one.overrides, None, *scored, one.is_scored))
        for name, encoder in baselines.items():
            context.reporter.progress("Scoring", len(entries), len(built) + len(baselines))
            entries.append(RankedEntry({}, name, *score(encoder, texts), is_scored=False))
    return Ranking(entries, _base(groups[0].pinned.inherited, context)), failures


def run_sweep(plan: SweepPlan, workers: int | None, scheduler: str | None, reporter: Reporter) -> Results:
    """Train and score every combination. It writes only to the cache of counts.

    A combination that the corpus does not allow is a failure among the results. If none can be built, this raises
    `InputError`.
    """
    rankings = []
    failures: list[Failure] = []
    with open_context(Target(plan.combinations[0].recipe, reporter), workers, scheduler) as context:
        by_text: dict[str, list[_CountGroup]] = {}
        for group in _pin_groups(plan.combinations, context):
            by_text.setdefault(text_key(group.pinned.corpus), []).append(group)
        for groups in by_text.values():
            ranking, failed = _rank(groups, context)
            failures += failed
            if ranking:
                rankings.append(ranking)

    if not rankings:
        raise InputError("\n".join(dict.fromkeys(failure.error for failure in failures)))
    for failure in failures:
        _report(failure, reporter)
    return Results(plan.varied, rankings, plan.failures + failures)
