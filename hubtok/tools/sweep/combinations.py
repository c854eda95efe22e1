"""Read the `--vary` flags, and load the recipe with each combination of their values."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from hubtok.display import shortened
from hubtok.errors import InputError, did_you_mean
from hubtok.kinds import load_recipe, recipe_models
from hubtok.recipe.schema import Recipe, Section

_SHORT_SECTIONS = ("options", "clean")  # their keys may be given without the section's name
_QUOTES = "\"'"
_OPENING = "([{"
_CLOSING = ")]}"
_LONGEST_SHOWN = 30  # characters of a value

Overrides = dict[str, str]  # by dotted key, each value as `--set` takes it


class Combination(NamedTuple):
    """One value of each varied key, and the recipe that has them."""

    overrides: Overrides
    recipe: Recipe


class Failure(NamedTuple):
    """A combination that gives no tokenizer, and why."""

    overrides: Overrides
    error: str


def short_key(key: str) -> str:
    return key.removeprefix("options.")


def describe(overrides: Overrides) -> str:
    """Name a combination in a message.

    >>> describe({"options.vocab_size": "8000", "clean.case": "lower"})
    'vocab_size=8000 clean.case=lower'
    """
    return " ".join(f"{short_key(key)}={shortened(value, _LONGEST_SHOWN)}" for key, value in overrides.items())


def split_values(text: str) -> list[str]:
    r"""Split a list of values at each comma outside brackets and quotes. Raises `ValueError` if one is left open.

    A quote counts only where `--set` reads YAML: in a value that starts with a quote or a bracket.

    >>> split_values(r"8000,[a,b],'c,d',\p{N}{1,3},it's")
    ['8000', '[a,b]', "'c,d'", '\\p{N}{1,3}', "it's"]
    """
    values = []
    start = depth = 0
    quote = ""
    is_escaped = False
    for at, char in enumerate(text):
        if is_escaped:
            is_escaped = False
        elif char == "\\" and quote != "'":
            is_escaped = True
        elif quote:
            if char == quote:
                quote = ""
        elif char in _QUOTES and _opens_a_string(text[start:at]):
            quote = char
        elif char in _OPENING:
            depth += 1
        elif char in _CLOSING:
            depth = max(depth - 1, 0)
        elif char == "," and depth == 0:
            values.append(text[start:at])
            start = at + 1
    if quote or depth:
        raise ValueError("a bracket or a quote is not closed")
    return [*values, text[start:]]


def _opens_a_string(before: str) -> bool:
    """Whether a quote that follows this start of a value begins a YAML string."""
    if not before or before.startswith(tuple(_QUOTES)):
        return True
    return before.startswith(("[", "{")) and before.rstrip().endswith(("[", "{", ",", ":"))


def _short_keys() -> dict[str, str]:
    """The dotted key that each short one stands for, in any kind."""
    keys: dict[str, str] = {}
    for section in _SHORT_SECTIONS:
        for model in recipe_models().values():
            default = model.model_fields[section].default
            if isinstance(default, Section):
                for name in type(default).model_fields:
                    keys.setdefault(name, f"{section}.{name}")
    return keys


def _full_key(key: str) -> str:
    """Add the section to a key such as `vocab_size`."""
    first, dot, rest = key.partition(".")
    if first in Recipe.model_fields:
        return key
    short_keys = _short_keys()
    if first in short_keys:
        return short_keys[first] + dot + rest
    advice = did_you_mean(first, [*short_keys, *Recipe.model_fields]) or "Name one such as options.vocab_size."
    raise InputError(f"--vary: {first} is not a key of a recipe. {advice}")


def _read_flag(flag: str) -> tuple[str, list[str]]:
    """The dotted key and the values of one `--vary`."""
    name, equals, text = flag.partition("=")
    if not equals or "" in name.strip().split("."):
        raise InputError(f"--vary {flag}: write it as KEY=A,B,..., such as options.vocab_size=4000,8000.")
    key = _full_key(name.strip())
    try:
        values = split_values(text)
    except ValueError as error:
        raise InputError(f"--vary {flag}: {error}. Close it, or put each value in quotes: KEY='A','B'.") from None
    if "" in values:
        raise InputError(f"--vary {flag}: a value is empty. Write null for the default, or '' for empty text.")
    for value in values:
        if values.count(value) > 1:
            raise InputError(f"--vary {flag}: {value} is there twice. Commas part values, so write 8000 for 8,000.")
    return key, values


def _holds(outer: str, key: str) -> bool:
    """Whether setting `outer` replaces `key` too."""
    return f"{key}.".startswith(f"{outer}.")


def read_varied(flags: Sequence[str], settings: Sequence[str]) -> dict[str, list[str]]:
    """The values of each varied key. Refuses a key that would undo another `--vary`, or one of the `--set` settings."""
    if not flags:
        raise InputError("Give a key and the values to try, as in --vary options.vocab_size=4000,8000.")
    varied: dict[str, list[str]] = {}
    for flag in flags:
        key, values = _read_flag(flag)
        for earlier in varied:
            if _holds(key, earlier):
                raise InputError(f"--vary {flag} would undo the --vary of {earlier}. Give each key once.")
        for setting in settings:
            if _holds(key, setting.partition("=")[0].strip()):
                raise InputError(f"--vary {flag} would undo --set {setting}. Remove one of the two.")
        varied[key] = values
    return varied


def load_combinations(
    path: Path, varied: dict[str, list[str]], settings: Sequence[str]
) -> tuple[list[Combination], list[Failure]]:
    """Validate the recipe with each combination. Returns the valid ones, and those whose values clash.

    A value that is valid in no combination is a mistake rather than a clash, and raises `InputError`.
    """
    valid, failures = [], []
    for values in product(*varied.values()):
        overrides = dict(zip(varied, values, strict=True))
        try:
            recipe = load_recipe(path, [*settings, *(f"{key}={value}" for key, value in overrides.items())])
        except InputError as error:
            failures.append(Failure(overrides, str(error).replace("--set: ", "")))
        else:
            valid.append(Combination(overrides, recipe))

    usable = {item for combination in valid for item in combination.overrides.items()}
    if mistakes := [failure for failure in failures if not usable.issuperset(failure.overrides.items())]:
        lines = [line for failure in mistakes for line in failure.error.splitlines()]
        raise InputError("\n".join(dict.fromkeys(lines)))
    return valid, failures
