"""What the exports for the runtimes of `RUNTIMES` share: refusing a tokenizer, and trying the result."""

from collections.abc import Iterable

from hubtok.display import shortened
from hubtok.errors import InputError, listing
from hubtok.tokenizer.consumer import PROBES, Loaded
from hubtok.tokenizer.runtimes import Runtime, Traits

_TOKENS_PER_TEXT = 40


def runtime_refusal(loaded: Loaded, runtime: Runtime, reason: str, verb: str = "would") -> InputError:
    """The error for a tokenizer to which a runtime gives other ids. In `reason`, "it" is the runtime."""
    return InputError(
        f"{loaded.name} cannot be written as {runtime.export_format}, since {runtime.name} {verb} give other ids: "
        f"{reason}. A BPE recipe with `options.runtimes: [{runtime.name}]` makes a tokenizer that can be, and "
        "`hubtok check` names any key in the way."
    )


def require_exact(loaded: Loaded, runtime: Runtime, traits: Traits) -> None:
    """Refuse a tokenizer with these traits unless the runtime reproduces it."""
    obstacles = runtime.obstacles(traits)
    if obstacles and not obstacles[0].is_minor:
        raise runtime_refusal(loaded, runtime, obstacles[0].reason, obstacles[0].verb)


def trial_texts(tokens: Iterable[bytes], specials: Iterable[str]) -> list[str]:
    """Awkward texts, the special tokens, each token alone, and runs of tokens."""
    words = [token.decode("utf-8", "ignore") for token in tokens]
    runs = ["".join(words[start : start + _TOKENS_PER_TEXT]) for start in range(0, len(words), _TOKENS_PER_TEXT)]
    return [*PROBES, *specials, *words, *runs]


def require_same_ids(loaded: Loaded, runtime: Runtime, texts: list[str], their_ids: list[list[int]]) -> None:
    """Refuse a tokenizer unless the runtime gave the texts the ids that it gives them."""
    for text, ours, theirs in zip(texts, loaded.encode(texts).ids, their_ids, strict=True):
        if ours != theirs:
            raise runtime_refusal(loaded, runtime, f"it does so for {shortened(text)!r}")


def special_token_notes(loaded: Loaded) -> tuple[str, ...]:
    """A note if the tokenizer puts special tokens round a text, for a format that cannot say so."""
    (added_ids,) = loaded.encode([""], add_special_tokens=True).ids
    if not added_ids:
        return ()
    return (f"The tokenizer puts special tokens round each text (ids {listing(added_ids)}). Add them yourself.",)
