"""The splitters that llama.cpp has built in. It ignores a tokenizer's own, and runs the one that `pre` names."""

from typing import NamedTuple

from hubtok.engine import patterns

CJK = "一-龥\u3040-ゟ゠-ヿ"
ASCII_SIGN_AND_WORD = r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""

_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"


def _words_of(letters: str, digits: str) -> str:
    """The pattern that Llama 3 and Qwen share, for these classes of letters and groups of digits."""
    word = f"[{letters}]" if letters != r"\p{L}" else letters
    return rf"{_CONTRACTION}|{_LEAD}{word}+|{digits}| ?[^\s{letters}\p{{N}}]+[\r\n]*|{_SPACES}"


def _cased_words(ending: str, digits: str) -> str:
    """The pattern that Mistral Nemo and GPT-4o share, in which a capital after a small letter starts a word."""
    upper, lower = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
    words = f"{_LEAD}{upper}*{lower}+{ending}|{_LEAD}{upper}+{lower}*{ending}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


def _possessive(digits: str) -> str:
    """`_words_of` as tiktoken spells it."""
    signs = r" ?[^\s\p{L}\p{N}]++[\r\n]*"
    return rf"'(?i:[sdmt]|ll|ve|re)|{_LEAD}+\p{{L}}+|{digits}|{signs}|\s*[\r\n]|\s+(?!\S)|\s+"


class LlamaPreTokenizer(NamedTuple):
    name: str  # the value of `tokenizer.ggml.pre`
    splits: tuple[str, ...]  # the patterns that split alike in `tokenizers`
    ignores_merges: bool = False
    cuts_at_marks: bool = False  # in llama.cpp, where the pattern keeps them in words


BLOOM = LlamaPreTokenizer("poro-chat", (patterns.BLOOM,))  # the name `bloom` would also drop spaces from decoded text
VIKING = LlamaPreTokenizer("viking", (patterns.BLOOM, patterns.DIGITS["single"]))
QWEN2 = LlamaPreTokenizer("qwen2", (_words_of(r"\p{L}", r"\p{N}"),))
QWEN35 = LlamaPreTokenizer("qwen35", (_words_of(r"\p{L}\p{M}", r"\p{N}"),))
DEEPSEEK_V3 = LlamaPreTokenizer(
    "deepseek-v3",
    (
        r"\p{N}{1,3}",
        f"[{CJK}]+",
        rf"{ASCII_SIGN_AND_WORD}|[^\r\n\p{{L}}\p{{P}}\p{{S}}]?[\p{{L}}\p{{M}}]+| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}",
    ),
)
SUPERBPE = LlamaPreTokenizer("superbpe", (patterns.THOUSANDS,))
SUPERBPE_IN_TWO_STEPS = LlamaPreTokenizer("superbpe", (r"\p{N}+", r"(?=([0-9]{3})+(?![0-9]))"))

PRE_TOKENIZERS = (
    BLOOM,
    VIKING,
    QWEN35,
    DEEPSEEK_V3,
    SUPERBPE,
    SUPERBPE_IN_TWO_STEPS,
    # Those of pretrained models, which an extension may keep.
    LlamaPreTokenizer("gpt-2", (patterns.GPT2,)),
    LlamaPreTokenizer("smollm", (r"\p{N}", patterns.GPT2)),
    QWEN2,
    LlamaPreTokenizer("llama-bpe", (_words_of(r"\p{L}", r"\p{N}{1,3}"),), ignores_merges=True),
    LlamaPreTokenizer("dbrx", (_words_of(r"\p{L}", r"\p{N}{1,3}"),)),
    LlamaPreTokenizer("dbrx", (_possessive(r"\p{N}{1,3}"),)),
    LlamaPreTokenizer("qwen2", (_possessive(r"\p{N}"),)),
    LlamaPreTokenizer(
        "seed-coder", (rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1}}| ?[^\s\p{{L}}\p{{N}}\r\n]+|{_SPACES}",)
    ),
    LlamaPreTokenizer("tekken", (_cased_words("", r"\p{N}"),), ignores_merges=True, cuts_at_marks=True),
    LlamaPreTokenizer("gpt-4o", (_cased_words(f"{_CONTRACTION}?", r"\p{N}{1,3}"),), cuts_at_marks=True),
)

OLLAMA = "0.24"  # the version that was tried
NOT_IN_OLLAMA = (QWEN35.name,)  # its copy of llama.cpp takes `default` in their place, with no error

# For `marathi-bpe`, by `options.digits`: the splitter of words that takes the fewest tokens.
FOR_WORDS = {None: BLOOM, "single": QWEN35, "triple": DEEPSEEK_V3}
FOR_PHRASES = SUPERBPE

# llama.cpp stops generating on a token that has one of these names.
END_NAMES = (
    *("</s>", "<EOT>", "_<EOT>", "[EOS]", "[EOT]", "[e~[", "<eos>", "<end_of_turn>", "<end_of_utterance>", "<turn|>"),
    *("<|tool_response>", "<|call|>", "<|calls|>", "<|flush|>", "<|end|>", "<|end_of_text|>", "<|endoftext|>"),
    *("<|eom_id|>", "<|eot_id|>", "<|im_end|>", "<|return|>"),
)
# It makes a special token of any token that has one of these names, and then matches it before it splits.
CONTROL_NAMES = (
    *END_NAMES,
    *("<MID>", "<PAD>", "<PRE>", "<REPO>", "<SUF>", "[PAD]", "<reponame>"),
    *(f"<fim{dash}{part}>" for dash in "-_" for part in ("prefix", "suffix", "middle", "pad", "repo")),
    *(f"<|{start}{part}|>" for start in ("", "code_", "fim_") for part in ("prefix", "suffix", "middle")),
    *("<|fim_pad|>", "<|fim_repo|>", "<|repo_name|>", "<|file_sep|>"),
    *("<|channel|>", "<|constrain|>", "<|message|>", "<|start|>"),
)


def pre_tokenizer(splits: tuple[str, ...] | None, ignores_merges: bool) -> LlamaPreTokenizer | None:
    """The splitter of llama.cpp's that splits as these patterns do, if it has one."""
    wanted = (splits, ignores_merges)
    return next((pre for pre in PRE_TOKENIZERS if (pre.splits, pre.ignores_merges) == wanted), None)
