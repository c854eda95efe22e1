"""Write a tokenizer's splits as the one pattern that tiktoken takes. tiktoken drops the text that it does not match."""

from hubtok.engine import patterns
from hubtok.runtimes import llama_cpp
from hubtok.runtimes.llama_cpp import ASCII_SIGN_AND_WORD, CJK

WHOLE_TEXT = r"[\s\S]+"

_MATCH_ALL_TEXT = {
    *patterns.BUILT_IN.values(),
    *patterns.BUILT_IN_WITH_DIGITS.values(),
    *llama_cpp.QWEN35.splits,
    patterns.GPT2,
    patterns.SENTENCE,
    patterns.THOUSANDS,
}


def _deepseek_v3() -> str:
    """Its three steps cut text into numbers, runs of CJK and the rest, and then cut each of those by itself."""
    letter = r"[\p{L}\p{M}]"
    sign = r"[\p{P}\p{S}]"
    in_cjk = rf"[[{CJK}]&&[^\p{{L}}{sign}]]?[[{CJK}]&&{letter}]+|[[{CJK}]&&{sign}]+"
    in_the_rest = "|".join(
        [
            ASCII_SIGN_AND_WORD,
            rf"[^\r\n\p{{L}}{sign}\p{{N}}{CJK}]?[{letter}&&[^{CJK}]]+",
            rf" ?[{sign}&&[^{CJK}]]+[\r\n]*",
            rf"\s*[\r\n]+|\s+(?![^\s\p{{N}}{CJK}])|\s+",
        ]
    )
    between_matches = rf"(?:(?!{in_cjk})[{CJK}])+|(?:(?!{in_the_rest})[^\p{{N}}{CJK}])+"
    return rf"\p{{N}}{{1,3}}|{in_cjk}|{in_the_rest}|{between_matches}"


_JOINED: dict[tuple[str, ...], str] = {
    (): WHOLE_TEXT,
    llama_cpp.SUPERBPE_IN_TWO_STEPS.splits: patterns.THOUSANDS,
    llama_cpp.DEEPSEEK_V3.splits: _deepseek_v3(),
    **{
        (patterns.SENTENCE, digits): rf"{digits}|\P{{N}}*?(?:{patterns.SENTENCE_END})|\P{{N}}+"
        for digits in patterns.DIGITS.values()
    },
}
# SmolLM2 cuts out each digit, and then splits as GPT-2 does.
_SMOLLM = patterns.GPT2.replace(r" ?\p{N}+", r"\p{N}").replace(r"(?!\S)", r"(?![^\s\p{N}])")


def single_pattern(splits: tuple[str, ...]) -> str | None:
    """One pattern whose matches give the same ids as cutting by each of `splits` in turn. None if none is known."""
    if splits in _JOINED:
        return _JOINED[splits]
    pattern, *rest = splits
    if pattern == patterns.DIGITS["single"] and len(rest) == 1 and rest[0].endswith(patterns.GPT2):
        widening = rest[0].removesuffix(patterns.GPT2)  # an extension's branch for the letters of its scripts
        return widening + _SMOLLM
    # A vocabulary that was learned from single digits merges none, so it needs no step that cuts them apart.
    if rest not in ([], [patterns.DIGITS["single"]]):
        return None
    return pattern if pattern in _MATCH_ALL_TEXT else rf"(?:{pattern})|(?:(?!{pattern})[\s\S])+"


def own_patterns(splits: tuple[str, ...]) -> tuple[str, ...]:
    """Those of `splits` that `single_pattern` takes over as they are written."""
    return () if splits in _JOINED else splits
