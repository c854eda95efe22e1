"""What the exports of a byte-level BPE tokenizer share."""

from hubtok.artifact.consumer import Loaded
from hubtok.artifact.tokenizer_json import TokenizerJson, steps
from hubtok.engine import patterns
from hubtok.errors import InputError, listing
from hubtok.records import JsonObject

WHOLE_TEXT = r"[\s\S]+"


def refusal(loaded: Loaded, format: str, cause: str) -> InputError:
    """The error for a tokenizer that a format of merges cannot hold."""
    advice = "A tokenizer built with `span: word` and `segmentation: merges` can be"
    advice += " (with `digits`, on a built-in pattern)."
    return InputError(f"{loaded.name} cannot be written as {format}: {cause}. {advice}")


def byte_level_bpe(loaded: Loaded, format: str) -> TokenizerJson:
    """The tokenizer's rules, if it is made of merges of bytes."""
    tokenizer = TokenizerJson(loaded.backend) if loaded.backend else None
    if tokenizer is None or tokenizer.type != "BPE" or not tokenizer.byte_level:
        raise refusal(loaded, format, "it is not made of merges of bytes")
    return tokenizer


def framing_notes(loaded: Loaded) -> tuple[str, ...]:
    """A note if the tokenizer puts special tokens round a text, which no file of merges can say."""
    (added_ids,) = loaded.encode([""], framed=True).ids
    if not added_ids:
        return ()
    return (f"The tokenizer puts special tokens round each text (ids {listing(added_ids)}). Add them yourself.",)


def _covering_pattern(split: JsonObject) -> str | None:
    """A pattern whose matches are all the pieces of a Split step, the text between its own matches included."""
    pattern = split.get("pattern", {}).get("Regex")
    if not pattern or split.get("invert"):
        return None
    if split["behavior"] == "Isolated":
        covers_all_text = pattern in (*patterns.BUILT_IN.values(), *patterns.BUILT_IN_WITH_DIGITS.values())
        return str(pattern) if covers_all_text else rf"(?:{pattern})|(?:(?!{pattern})[\s\S])+"
    if split["behavior"] == "MergedWithPrevious":
        return rf"[\s\S]*?(?:{pattern})|{WHOLE_TEXT}"
    return None


def single_pattern(loaded: Loaded) -> str | None:
    """One pattern whose matches are the pre-tokenizer's pieces. None if no one pattern can give them."""
    found: list[str | None] = []
    for step in steps(loaded.backend["pre_tokenizer"]):
        if step["type"] != "ByteLevel" or step["add_prefix_space"]:
            found.append(_covering_pattern(step))
        elif step["use_regex"]:
            found.append(patterns.GPT2)
    if not found:
        return WHOLE_TEXT
    return found[0] if len(found) == 1 else None
