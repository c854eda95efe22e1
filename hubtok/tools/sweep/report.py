"""Show a sweep's results: as a table and as JSON."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from itertools import chain

from hubtok.display import shortened, size_text
from hubtok.errors import listing, plural
from hubtok.progress import Table
from hubtok.records import JsonObject
from hubtok.tokenizer.measure import figure_text
from hubtok.tools.sweep import sizes
from hubtok.tools.sweep.combinations import Overrides, describe, short_key
from hubtok.tools.sweep.ngram import ORDER
from hubtok.tools.sweep.runner import Results
from hubtok.tools.sweep.scoring import RARE_USES, TIE_PERCENT, RankedEntry, Ranking, SweepFigures, percent_behind

TRUST = (
    "Among new tokenizers of one size whose tokens stay inside words, a small transformer agreed with every n-gram gap "
    "that was no tie. Nothing else is recommended. See docs/sweep.md."
)
_LITTLE_HELDOUT = 50_000  # bytes
_LONGEST_VALUE = 24  # characters, in the table


def label(overrides: Overrides, baseline: str | None = None) -> str:
    return baseline or ", ".join(shortened(value, _LONGEST_VALUE) for value in overrides.values())


def is_recommended(ranking: Ranking, entry: RankedEntry) -> bool:
    return ranking.recommends and entry is ranking.recommended


def _flattens(ranking: Ranking, entry: RankedEntry) -> bool:
    return not ranking.is_ranked and any(entry is sizes.flattening(ranking, one) for one in sizes.series(ranking))


def _in_order(ranking: Ranking) -> list[RankedEntry]:
    if ranking.is_ranked:
        return ranking.ranked + ranking.unranked
    return [entry for entry in ranking.entries if entry.baseline] + [*chain.from_iterable(sizes.series(ranking))]


def remark(ranking: Ranking, entry: RankedEntry) -> str:
    """A word or two on an entry's place in its ranking."""
    if not ranking.is_comparable(entry):
        return "loses text"
    if entry.baseline:
        return "baseline"
    if is_recommended(ranking, entry):
        return "chosen"
    if ranking.recommends and entry in ranking.tied and len(ranking.tied) > 1:
        return "tied"
    return "flattens" if _flattens(ranking, entry) else ""


def _figures(measurements: SweepFigures, best: SweepFigures, is_comparable: bool) -> list[str]:
    """The cells of bits per byte, the gap to the best, and bytes per token."""
    compression = figure_text(measurements, "bytes_per_token")
    if not is_comparable:
        return ["n/a", "", compression]
    return [f"{measurements['bits_per_byte']:.4f}", f"{percent_behind(measurements, best):+.2f}%", compression]


def _entry_rows(ranking: Ranking, entry: RankedEntry) -> Iterator[list[str]]:
    """A row for all the held-out text, and then one for each of its sources."""
    best = ranking.best.measurements
    is_comparable = ranking.is_comparable(entry)
    figures = _figures(entry.measurements, best, is_comparable)
    yield [label(entry.overrides, entry.baseline), *figures, f"{entry.rare_percent:.1f}%", remark(ranking, entry)]
    for source, measurements in entry.measurements.get("sources", {}).items():
        figures = _figures(measurements, best["sources"][source], is_comparable)
        yield [f"  {shortened(source, _LONGEST_VALUE)}", *figures, "", ""]


def _size_rows(ranking: Ranking, entry: RankedEntry) -> Iterator[list[str]]:
    """Like `_entry_rows`, where nothing is ranked."""
    keys = ("tokens_per_word", "bytes_per_token")
    weights = "" if entry.baseline else f"{sizes.added_weights(ranking, entry) / 1e6:+.2f}M"
    cells = [*(figure_text(entry.measurements, key) for key in keys), weights, f"{entry.rare_percent:.1f}%"]
    yield [label(entry.overrides, entry.baseline), *cells, remark(ranking, entry)]
    for source, own in entry.measurements.get("sources", {}).items():
        yield [f"  {shortened(source, _LONGEST_VALUE)}", *(figure_text(own, key) for key in keys), "", "", ""]


def _is_ranked(results: Results) -> bool:
    return all(ranking.is_ranked for ranking in results.rankings)


def table(results: Results) -> Table:
    """Every combination and baseline, best first or else by size. Those on different texts stand apart."""
    heading = textwrap.fill(", ".join(map(short_key, results.varied)), _LONGEST_VALUE, break_long_words=False)
    titles = ["Bits/byte", "Gap", "Bytes/token"] if _is_ranked(results) else ["Tokens/word", "Bytes/token", "Weights"]
    rows: list[list[str]] = []
    highlighted = set()
    for number, ranking in enumerate(results.rankings, 1):
        if len(results.rankings) > 1:
            rows.append([f"On text {number}:", "", "", "", "", ""])
        for entry in _in_order(ranking):
            if is_recommended(ranking, entry):
                highlighted.add(len(rows))
            rows += (_entry_rows if _is_ranked(results) else _size_rows)(ranking, entry)
    rows += [[label(failure.overrides), "", "", "", "", "failed"] for failure in results.failures]
    return Table([heading, *titles, "Rare", ""], rows, "lrrrrl", frozenset(highlighted))


def legend(results: Results) -> str:
    names = listing(dict.fromkeys(one.best.measurements["text"]["name"] for one in results.rankings), between=" or ")
    base = results.rankings[0].base
    width = "" if base and base.weights_per_row else f", at {sizes.USUAL_WIDTH:,} a token"
    first = f"Tokens: of {names}. Weights: what the size adds to {'the base' if base else 'the smallest'}{width}."
    if _is_ranked(results):
        first = f"Bits/byte: of {names} under a {ORDER}-gram model; lower is better."
    return f"{first}\nRare: the share of the learned tokens that training sees under {RARE_USES} times."


def warnings(results: Results) -> Iterator[str]:
    """Say which scores cannot be compared, or rest on little text."""
    if len(results.rankings) > 1:
        yield (
            f"The varied keys change the text itself, which makes {len(results.rankings)} texts. Bits per byte on "
            "one cannot be compared with those on another, so each has its own ranking."
        )
    for ranking in results.rankings:
        heldout_bytes = ranking.best.measurements["text"]["bytes"]
        if heldout_bytes < _LITTLE_HELDOUT:
            yield f"Only {size_text(heldout_bytes)} is held out, so the gaps may be chance. Hold out more text."
        for entry in ranking.unranked:
            yield (
                f"{entry.name} does not give back {plural(entry.loss.rows, 'row')} of the held-out text. "
                "Losing text lowers a score, so it is not ranked."
            )
        if ranking.least_loss.rows:
            yield (
                f"No combination gives back all the held-out text. Those that are ranked change "
                f"{plural(ranking.least_loss.rows, 'row')} in the same way, so they can be compared with each other."
            )


def reason(ranking: Ranking) -> str:
    """Why the ranking recommends the combination that it does."""
    chosen = ranking.recommended
    if len(ranking.candidates) == 1:
        return "Every other combination loses more of the text."
    if len(ranking.tied) == 1:
        gap = ranking.behind(ranking.candidates[1])
        return f"It has the fewest bits per byte: the next combination needs {gap:.2f}% more."

    tie = f"{len(ranking.tied)} combinations tie, within {TIE_PERCENT:g}% of the fewest bits per byte."
    if len(ranking.least_rare) == 1:
        return f"{tie} Of these it has the least share of rare tokens, {chosen.rare_percent:.1f}%."
    among = "these" if ranking.least_rare == ranking.tied else "those with the least share of rare tokens"
    compression = chosen.measurements["bytes_per_token"]
    return f"{tie} Of {among}, none needs fewer tokens" + (
        f": it has {compression:.2f} bytes per token." if compression else "."
    )


def _caveats(ranking: Ranking) -> Iterator[str]:
    """Name what beats the recommended combination by more than a tie: a baseline, or another on one source."""
    chosen = ranking.recommended.measurements
    leader = ranking.ranked[0]
    if leader.baseline and percent_behind(chosen, leader.measurements) > TIE_PERCENT:
        saved = -percent_behind(leader.measurements, chosen)
        yield f"The baseline {leader.baseline} needs {saved:.2f}% fewer bits, though it may have seen this text."
    for source, own in chosen.get("sources", {}).items():
        scores = [entry.measurements["sources"][source]["bits_per_byte"] for entry in ranking.candidates]
        leader = ranking.candidates[scores.index(min(scores))]
        theirs = leader.measurements["sources"][source]
        if percent_behind(own, theirs) > TIE_PERCENT:
            yield f"On {source} alone, {leader.name} needs {-percent_behind(theirs, own):.2f}% fewer bits."


def _gains(ranking: Ranking) -> Iterator[str]:
    if ranking.base:
        yield "No recommendation: only the model can say what it gains. Export it, and run `hubtok compare --weights`."
    else:
        yield "No recommendation: the score does not hold across sizes. Choose a size, then sweep the other keys."
    for entries in (entries for entries in sizes.series(ranking) if len(entries) > 1):
        if flat := sizes.flattening(ranking, entries):
            yield f"The gain flattens at {flat.name}: twice as many save under {sizes.FLAT_PERCENT}% of the tokens."
        else:
            yield f"The gain has not flattened by {entries[-1].name}."


def recommendation(ranking: Ranking) -> str:
    """The combination to choose, why, and what to put in the recipe."""
    chosen = ranking.recommended
    if not ranking.is_ranked:
        return "\n".join(_gains(ranking))
    if not all(entry.is_scored for entry in ranking.candidates):
        return "No recommendation: the score is unfair to tokens that cross words."
    if not ranking.recommends:
        return f"No recommendation: {chosen.name} is the only combination that was scored on its text."
    keys = listing((f"`{key}: {value}`" for key, value in chosen.overrides.items()), between=" and ")
    lines = [f"Recommended: {describe(chosen.overrides)}", reason(ranking), *_caveats(ranking)]
    return "\n".join([*lines, f"In the recipe, set {keys}."])


def build_command(recipe: str, settings: Sequence[str], overrides: Overrides) -> str:
    words = ["hubtok", "build", recipe]
    for setting in [*settings, *(f"{key}={value}" for key, value in overrides.items())]:
        words += ["--set", setting]
    return shlex.join(words)


def _without_score(measurements: SweepFigures) -> JsonObject:
    """The figures less the score, which a loss of text lowers, and which says nothing of a pretrained model."""
    figures: JsonObject = {**measurements, "bits_per_byte": None}
    if "sources" in measurements:
        figures["sources"] = {source: _without_score(own) for source, own in measurements["sources"].items()}
    return figures


def records(results: Results) -> Iterator[JsonObject]:
    """A record for each row of the table, in its order. All have the same keys."""
    blank: JsonObject = {"overrides": {}, "baseline": None, "status": "failed", "text": None, "rank": None}
    blank |= {"recommended": False, "reason": None, "added_weights": None, "flattens": False}
    blank |= {"measurements": {}, "error": None}
    for number, ranking in enumerate(results.rankings, 1):
        for place, entry in enumerate(_in_order(ranking), 1):
            record = blank | {"overrides": entry.overrides, "baseline": entry.baseline, "text": number}
            record["measurements"] = entry.measurements
            if ranking.base or not ranking.is_comparable(entry):
                record["measurements"] = _without_score(entry.measurements)
            if not ranking.is_comparable(entry):
                record["status"] = "loses-text"
            elif ranking.is_ranked:
                record |= {"status": "ranked", "rank": place}
            else:
                weights = None if entry.baseline else sizes.added_weights(ranking, entry)
                record |= {"status": "measured", "added_weights": weights, "flattens": _flattens(ranking, entry)}
            if is_recommended(ranking, entry):
                record |= {"recommended": True, "reason": reason(ranking)}
            yield record
    for failure in results.failures:
        yield blank | {"overrides": failure.overrides, "error": failure.error}
