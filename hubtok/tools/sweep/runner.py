"""Take every combination through its kind's stages as far as the written files, sharing what they can, and score it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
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
from hubtok.tools.sweep.encoders import Encoder, encoder_of_files, encoder_of_loaded
from hubtok.tools.sweep.scoring import (
    RankedEntry,
    Ranking,
    Score,
    ScoringTexts,
    SweptBase,
    encode_texts,
    read_texts,
    score,
    text_key,
)

DEFAULT_HELDOUT = "5%"  # for a recipe that holds nothing out


class SweepPlan(NamedTuple):
    """The combinations of a sweep, validated."""

    varied: dict[str, list[str]]  # each key's values
    combinations: list[Combination]
    failures: list[Failure]


class Results(NamedTuple):
    """What a sweep found."""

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
    """Group the combinations by the count that they need, and pin each group's inputs."""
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


class _Scorer:
    """Scores tokenizers on one text. While it trains one n-gram model, the caller can train the next tokenizer."""

    def __init__(self, texts: ScoringTexts, pool: ThreadPoolExecutor, workers: int) -> None:
        self._texts = texts
        self._pool = pool
        self._overlaps = workers > 1
        self._started: list[tuple[Overrides, str | None, Future[Score], bool]] = []

    def add(
        self,
        overrides: Overrides,
        baseline: str | None,
        encoder: Encoder,
        learned: range | None,
        is_scored: bool = False,
    ) -> None:
        """Start to score a combination or a baseline."""
        encoded = encode_texts(encoder, self._texts)
        self.entries()  # so that ids do not pile up in memory
        self._started.append((overrides, baseline, self._pool.submit(score, encoded, learned), is_scored))
        if not self._overlaps:
            self.entries()

    def entries(self) -> list[RankedEntry]:
        """Wait for the scores so far."""
        return [RankedEntry(keys, name, *scored.result(), holds) for keys, name, scored, holds in self._started]


class _Built(NamedTuple):
    """A combination's tokenizer."""

    overrides: Overrides
    encoder: Encoder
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
            yield _Built(
                combination.overrides,
                encoder_of_files(files),
                group.sweeping.learned_ids(model),
                group.sweeping.is_scored(recipe),
                counts.stats,
            )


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

    failures = []
    scorer = None
    with ThreadPoolExecutor(1) as pool:
        for group in groups:
            for built in _build_each(group, context):
                if isinstance(built, Failure):
                    failures.append(built)
                    continue
                if scorer is None:
                    texts = read_texts(group.pinned.corpus, built.stats, context.reporter)
                    scorer = _Scorer(texts, pool, context.workers)
                scorer.add(built.overrides, None, built.encoder, built.learned, built.is_scored)
        if scorer is None:
            return None, failures
        for number, (name, encoder) in enumerate(baselines.items()):
            context.reporter.progress("Baselines", number, len(baselines))
            scorer.add({}, name, encoder, None)
        return Ranking(scorer.entries(), _base(groups[0].pinned.inherited, context)), failures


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
