"""Whole builds with llama.cpp's splitters and with custom patterns, against one with the built-in pattern."""

from harness import Rows, build, copies, middle

from hubtok.engine.patterns import GPT2
from hubtok.tokenizer.llama_cpp import PRE_TOKENIZERS

LLAMA_3 = next(pre.splits[0] for pre in PRE_TOKENIZERS if pre.name == "llama-bpe")
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
O200K = "|".join(
    [
        f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}",
        f"{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}",
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ]
)
SHORT_PATTERNS = [r" ?\w+| ?[^\s\w]+|\s+", r"\S+|\s+", r"\w+", r"\p{L}+\s?"]
NOT_COMPILED = r" ?(?>\w+)| ?[^\s\w]+|\s+"
VOCAB_SIZE = 32000


def _as_code(pattern: str) -> str:
    """A pattern for a cell of a Markdown table."""
    return "`" + pattern.replace("|", r"\|") + "`"


def _cases() -> dict[str, dict[str, object]]:
    """The options of each build, by its title."""
    cases: dict[str, dict[str, object]] = {"`runtimes: [llama.cpp]`": {"runtimes": ["llama.cpp"]}}
    for digits in ("single", "triple"):
        cases[f"`runtimes: [llama.cpp]`, `digits: {digits}`"] = {"runtimes": ["llama.cpp"], "digits": digits}
    cases["GPT-2's pattern"] = {"pattern": GPT2}
    cases["Llama 3's pattern"] = {"pattern": LLAMA_3}
    cases["o200k's pattern"] = {"pattern": O200K}
    for pattern in SHORT_PATTERNS:
        cases[_as_code(pattern)] = {"pattern": pattern}
    cases[f"{_as_code(NOT_COMPILED)}, which is not compiled"] = {"pattern": NOT_COMPILED}
    return cases


def patterns() -> Rows:
    yield [f"Four copies, {VOCAB_SIZE:,} tokens", "Seconds", "Times the built-in pattern's", "Peak MB"]
    built_in = middle(build("marathi-bpe", copies(4), vocab_size=VOCAB_SIZE))
    yield ["The built-in pattern", built_in.seconds, 1.0, round(built_in.peak_mb)]
    for title, options in _cases().items():
        usage = middle(build("marathi-bpe", copies(4), vocab_size=VOCAB_SIZE, **options))
        yield [title, usage.seconds, usage.seconds / built_in.seconds, round(usage.peak_mb)]
