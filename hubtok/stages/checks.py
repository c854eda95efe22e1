"""Hold a build's measurements to the recipe's `checks`: on the whole text, and in each language."""

from collections.abc import Iterator

from hubtok.errors import InputError, RefusedError
from hubtok.recipe.schema import Checks
from hubtok.records import Measurements


def enforce_checks(checks: Checks, measurements: Measurements) -> None:
    """Raise `RefusedError`, with every failure, unless all the checks hold."""
    failures = list(_failures(checks, measurements, ""))
    for language, figures in measurements.get("languages", {}).items():
        failures += _failures(checks, figures, f"for the language {language}, ")
    if failures:
        advice = "Nothing is written. Change the data or the options, or ease the check."
        raise RefusedError("\n".join([*failures, advice]))


def _failures(checks: Checks, figures: Measurements, part: str) -> Iterator[str]:
    def failure(check: str, limit: float, figure: float) -> str:
        return f"checks.{check} is {limit:g}, but {part}{figures['text']['name']} gives {figure:g}."

    if checks.max_unknown_percent is not None:
        unknown = _measured("max_unknown_percent", figures.get("unknown_percent"))
        if unknown > checks.max_unknown_percent:
            yield failure("max_unknown_percent", checks.max_unknown_percent, unknown)
    if checks.min_bytes_per_token is not None:
        compression = _measured("min_bytes_per_token", figures.get("bytes_per_token"))
        if compression < checks.min_bytes_per_token:
            yield failure("min_bytes_per_token", checks.min_bytes_per_token, compression)


def _measured(check: str, figure: float | None) -> float:
    if figure is None:
        raise InputError(f"checks.{check} needs text to measure on. Add `heldout`, or remove the check.")
    return figure
