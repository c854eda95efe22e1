"""Hold a build's measurements to the recipe's `checks`."""

from hubtok.errors import InputError, RefusedError
from hubtok.recipe.schema import Checks
from hubtok.records import Measurements


def enforce_checks(checks: Checks, measurements: Measurements) -> None:
    """Raise `RefusedError`, with every failure, unless all the checks hold."""
    failures = []
    if checks.max_unknown_percent is not None:
        unknown = _measured("max_unknown_percent", measurements.get("unknown_percent"))
        if unknown > checks.max_unknown_percent:
            failures.append(_failure("max_unknown_percent", checks.max_unknown_percent, unknown, measurements))
    if checks.min_bytes_per_token is not None:
        compression = _measured("min_bytes_per_token", measurements.get("bytes_per_token"))
        if compression < checks.min_bytes_per_token:
            failures.append(_failure("min_bytes_per_token", checks.min_bytes_per_token, compression, measurements))
    if failures:
        advice = "Nothing is written. Change the data or the options, or ease the check."
        raise RefusedError("\n".join([*failures, advice]))


def _measured(check: str, figure: float | None) -> float:
    if figure is None:
        raise InputError(f"checks.{check} needs text to measure on. Add `heldout`, or remove the check.")
    return figure


def _failure(check: str, limit: float, figure: float, measurements: Measurements) -> str:
    return f"checks.{check} is {limit:g}, but {measurements['text']['name']} gives {figure:g}."
