"""What llama.cpp, transformers.js, tiktoken and SentencePiece can reproduce of a tokenizer, as one table."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import Literal, NamedTuple

from hubtok.engine import BYTE_VALUES, patterns
from hubtok.errors import listing
from hubtok.families.family import Family
from hubtok.tokenizer import llama_cpp
from hubtok.tokenizer.llama_cpp import ASCII_SIGN_AND_WORD, CJK
from hubtok.tokenizer.pre_tokenizer import as_patterns
from hubtok.tokenizer.spec import Bpe, TokenizerSpec, Unigram, byte_level, from_byte_level
from hubtok.tokenizer.steps import ByteLevel, Split, Step

UNKNOWN_PIECE = "<unk>"  # SentencePiece must have one, though byte fallback never gives it
BYTE_PIECES = tuple(f"<0x{byte:02X}>" for byte in range(BYTE_VALUES))

_ESCAPE = r"\\[pP]\{\w+\}|\\[sSdDrntf]|\\[!-/:-;=?-@\[-`{-~]|\\x[0-7][0-9A-Fa-f]|\\u[0-9A-Fa-f]{4}"
_CLASS = rf"\[\^?(?:{_ESCAPE}|(?!&&|--|~~)[^\\\[\]])+\]"
_REPEAT = r"(?:[*+?]|\{\d+(?:,\d*)?\})"
_SHARED = [
    _ESCAPE,
    _CLASS,
    r"\(\?i:[ -#%-'a-zA-Z|]+\)",  # JavaScript folds the case of ASCII letters only
    r"\((?:\?(?:[:=!]|<[=!]))?(?!\?)",
    rf"{_REPEAT}\??(?![*+?{{])",
    r"[^\\\[\](){}^$*+?]|\)",
]
_JAVASCRIPT = re.compile("|".join([*_SHARED, r"[$^]|\\[AzwWbB]"]))
_TIKTOKEN = re.compile("|".join([*_SHARED, r"\\[Az]|\(\?>|[*+?]\+"]))

WHOLE_TEXT = r"[\s\S]+"

_MATCH_ALL_TEXT = {
    *patterns.BUILT_IN.values(),
    *patterns.BUILT_IN_WITH_DIGITS.values(),
    *llama_cpp.QWEN35.splits,
    patterns.GPT2,
    patterns.SENTENCE,
    patterns.THOUSANDS,
}

RuntimeName = Literal["llama.cpp", "transformers.js", "tiktoken", "sentencepiece"]


class ModelType(Enum):
    """How a tokenizer turns a piece of text into tokens."""

    MERGES = auto()  # byte-level BPE
    UNIGRAM = auto()  # with byte fallback, in which an ASCII character is its own byte's token
    SENTENCEPIECE = auto()  # Unigram with byte fallback, which has all of `BYTE_PIECES` and `UNKNOWN_PIECE`
    OTHER = auto()


class Traits(NamedTuple):
    """What a tokenizer asks of a runtime. The defaults are those of a tokenizer that hubtok trains."""

    model: ModelType
    splits: tuple[str, ...] | None  # patterns that split text in turn, each `Isolated`; None if its steps are not that
    normal_form: str = "none"  # or NFC and the like; "other" for any other normalizer
    has_shorthand_steps: bool = False  # its file spells a split otherwise than as an `Isolated` pattern
    ignores_merges: bool = False  # a piece that is a token is taken whole
    has_plain_added_tokens: bool = True  # they match as they are written, and take no space with them
    tokens: frozenset[str] | None = None  # the ordinary ones, as the file spells them; None before training
    unreachable_tokens: int = 0  # those that the model does not choose even for their own text

    @property
    def is_like_qwen(self) -> bool:
        """Whether it is a trained tokenizer that puts text in NFC and splits it as Qwen's models do."""
        splits_alike = self.splits in (llama_cpp.QWEN2.splits, llama_cpp.QWEN35.splits)
        return self.tokens is not None and self.normal_form == "NFC" and splits_alike

    @property
    def caveats(self) -> tuple[str, ...]:
        """Warnings of text that is foreign to the vocabulary: bytes that it lacks, as SmolLM2's does, or marks."""
        if self.tokens is None or self.model is not ModelType.MERGES:
            return ()
        found = []
        possible = [byte for byte in range(0xF5) if byte not in (0xC0, 0xC1)]
        if missing := [f"0x{byte:02X}" for byte in possible if byte_level(bytes([byte])) not in self.tokens]:
            found.append(
                f"The vocabulary has no token for the bytes {listing(missing)}, which transformers drops. On text that "
                "holds one, other runtimes may give other ids, and tiktoken fails."
            )
        if (pre := llama_cpp.pre_tokenizer(self.splits, self.ignores_merges)) and pre.cuts_at_marks:
            found.append("llama.cpp cuts words at combining marks, so text that holds one may get other ids there.")
        return tuple(found)


def _is_shorthand(step: Step) -> bool:
    if isinstance(step, ByteLevel):
        return step.use_regex
    return not isinstance(step, Split) or step.behavior != "Isolated"


def _model_type(spec: TokenizerSpec) -> ModelType:
    model = spec.model
    if isinstance(model, Bpe) and spec.is_byte_level and not (model.dropout or any(spec.word_marks)):
        return ModelType.MERGES
    if not isinstance(model, Unigram) or not model.byte_fallback:
        return ModelType.OTHER
    has_all_bytes = set(BYTE_PIECES) <= set(spec.tokens.values())
    return ModelType.SENTENCEPIECE if has_all_bytes and model.unk_token == UNKNOWN_PIECE else ModelType.UNIGRAM


def traits_of(spec: TokenizerSpec | None, unreachable_tokens: int = 0) -> Traits:
    """The traits of a tokenizer. One that is written in Python has no `spec`."""
    if spec is None:
        return Traits(ModelType.OTHER, None)
    splits = as_patterns(spec.pre_tokenizer)
    return Traits(
        model=_model_type(spec),
        splits=splits.patterns if splits.is_whole else None,
        normal_form=spec.normal_form,
        has_shorthand_steps=any(map(_is_shorthand, spec.pre_tokenizer)),
        ignores_merges=isinstance(spec.model, Bpe) and spec.model.ignore_merges,
        has_plain_added_tokens=not any(one.lstrip or one.rstrip or one.single_word for one in spec.added_tokens),
        tokens=frozenset(token for number, token in spec.tokens.items() if number not in spec.added),
        unreachable_tokens=unreachable_tokens,
    )


def _syntax_limits(splits: Iterable[str], shared: re.Pattern[str]) -> Iterator["Obstacle"]:
    r"""For each pattern, the first piece of syntax that a runtime may read otherwise than `tokenizers`.

    >>> [one.reason for one in _syntax_limits([r" ?\p{L}++|\s+", r" ?\w+"], _JAVASCRIPT)]
    ["it may read the pattern's ++ in another way"]
    """
    for pattern in splits:
        at = 0
        while match := shared.match(pattern, at):
            at = match.end()
        if unit := re.match(r"\[.*?\]|\(\?\w*.|\\.|[*+?]+|\{.*?\}.?|.", pattern[at:], re.DOTALL):
            yield Obstacle(f"it may read the pattern's {unit[0]} in another way", is_certain=False)


def _deepseek_v3() -> str:
    """Its three steps split text into numbers, runs of CJK and the rest, and then split each of those by itself."""
    letter, sign = r"[\p{L}\p{M}]", r"[\p{P}\p{S}]"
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
    llama_cpp.VIKING.splits: patterns.BLOOM.replace("]", r"\p{N}]")
    + rf"|\p{{N}}| (?=\p{{N}})|(?:(?!{patterns.BLOOM})[\s\S])+",
    **{
        (patterns.SENTENCE, digits): rf"{digits}|\P{{N}}*?(?:{patterns.SENTENCE_END})|\P{{N}}+"
        for digits in patterns.DIGITS.values()
    },
}
# SmolLM2 cuts out each digit, and then splits as GPT-2 does.
_SMOLLM = patterns.GPT2.replace(r" ?\p{N}+", r"\p{N}").replace(r"(?!\S)", r"(?![^\s\p{N}])")


def single_pattern(splits: tuple[str, ...]) -> str | None:
    """One pattern whose matches give the same ids as splitting by each of `splits` in turn. None if none is known."""
    if splits in _JOINED:
        return _JOINED[splits]
    pattern, *rest = splits
    if pattern == patterns.DIGITS["single"] and len(rest) == 1 and rest[0].endswith(patterns.GPT2):
        widening = rest[0].removesuffix(patterns.GPT2)  # an extension's branch for the letters of its scripts
        return widening + _SMOLLM
    # A vocabulary that was learned from single digits merges none, so it needs no step that splits them apart.
    if rest not in ([], [patterns.DIGITS["single"]]):
        return None
    return pattern if pattern in _MATCH_ALL_TEXT else rf"(?:{pattern})|(?:(?!{pattern})[\s\S])+"


class Obstacle(NamedTuple):
    """Why a runtime does not give a tokenizer's ids."""

    reason: str  # a clause in which "it" is the runtime
    is_certain: bool = True  # else the ids may be the same, and nothing shows that
    is_minor: bool = False  # only text that is not in NFC gets other ids, as it does with the model's own GGUF

    @property
    def verb(self) -> str:
        """The word for "it ... give other ids"."""
        return "would" if self.is_certain else "may"


class Runtime(NamedTuple):
    """A place outside transformers where tokenizers are run."""

    name: RuntimeName
    tried: str  # the version
    model: ModelType  # the one that it runs exactly
    other_models: Mapping[ModelType, str]  # why not these
    normal_forms: Mapping[str, str | None]  # why not, for each form that it was tried with
    limits: Callable[[Traits], Iterator[Obstacle]]  # its own, on splitters and vocabularies
    export_format: str | None  # None if it reads tokenizer.json
    loading: str  # Markdown: how the exported FILE, or the REPO, is loaded
    adds_bos_and_eos: bool

    def obstacles(self, traits: Traits) -> list[Obstacle]:
        """All that keeps it from giving the ids and the decoded text that transformers gives, the gravest first."""
        if traits.model in self.other_models:
            return [Obstacle(self.other_models[traits.model])]
        if traits.model is not self.model or traits.splits is None or traits.normal_form not in self.normal_forms:
            return [Obstacle("hubtok has not tried it with a tokenizer of this layout", is_certain=False)]
        found = list(self.limits(traits))
        if normal_form := self.normal_forms[traits.normal_form]:
            found.append(Obstacle(normal_form, is_minor=self.name == "llama.cpp" and traits.is_like_qwen))
        return sorted(found, key=lambda obstacle: (obstacle.is_minor, not obstacle.is_certain))


def _added_token_limits(traits: Traits) -> Iterator[Obstacle]:
    if not traits.has_plain_added_tokens:
        yield Obstacle("it does not let a special token take the spaces beside it")


def _holds_a_mark(token: str) -> bool:
    return any(unicodedata.category(char)[0] == "M" for char in from_byte_level(token).decode(errors="ignore"))


def _llama_cpp_limits(traits: Traits) -> Iterator[Obstacle]:
    pre = llama_cpp.pre_tokenizer(traits.splits, traits.ignores_merges)
    if pre is None:
        yield Obstacle("it ignores the file's pre-tokenizer, and none of its own is the same")
    elif pre.cuts_at_marks and (traits.tokens is None or any(map(_holds_a_mark, traits.tokens))):
        yield Obstacle(f"its {pre.name} cuts words at combining marks, which tokens hold", traits.tokens is not None)
    for name in sorted((traits.tokens or frozenset()).intersection(llama_cpp.CONTROL_NAMES)):
        yield Obstacle(f"it takes the ordinary token {name} for a special one")
    yield from _added_token_limits(traits)


def _javascript_limits(traits: Traits) -> Iterator[Obstacle]:
    if traits.has_shorthand_steps:
        yield Obstacle("it runs a step of the pre-tokenizer with other classes of characters, or in another way")
    yield from _syntax_limits(traits.splits or (), _JAVASCRIPT)


def _tiktoken_limits(traits: Traits) -> Iterator[Obstacle]:
    splits = traits.splits or ()
    if single_pattern(splits) is None:
        yield Obstacle("it takes one pattern, and this pre-tokenizer has several")
    yield from _syntax_limits(() if splits in _JOINED else splits, _TIKTOKEN)
    if traits.unreachable_tokens:
        yield Obstacle("it makes tokens that the merges never do", is_certain=not traits.ignores_merges)
    yield from _added_token_limits(traits)


def _sentencepiece_limits(traits: Traits) -> Iterator[Obstacle]:
    if traits.splits:
        yield Obstacle("it has no pre-tokenizer")
    yield from _added_token_limits(traits)


_NO_BYTE_FALLBACK = dict.fromkeys(
    [ModelType.UNIGRAM, ModelType.SENTENCEPIECE], "its Unigram model has no byte fallback"
)
_NO_NORMAL_FORMS = {"none": None, "NFC": "it does not normalise text", "NFKC": "it does not normalise text"}

RUNTIMES: dict[RuntimeName, Runtime] = {
    runtime.name: runtime
    for runtime in (
        Runtime(
            name="llama.cpp",
            tried="b9222",
            model=ModelType.MERGES,
            other_models=_NO_BYTE_FALLBACK,
            normal_forms=_NO_NORMAL_FORMS,
            limits=_llama_cpp_limits,
            export_format="gguf",
            loading="`llama-tokenize -m FILE -p TEXT`",
            adds_bos_and_eos=True,
        ),
        Runtime(
            name="transformers.js",
            tried="4.3.2",
            model=ModelType.MERGES,
            other_models=_NO_BYTE_FALLBACK,
            normal_forms={"none": None, "NFC": None, "NFKC": "it normalises by newer Unicode tables, as with ㋿"},
            limits=_javascript_limits,
            export_format=None,
            loading="`await AutoTokenizer.from_pretrained(REPO)`, from `@huggingface/transformers`",
            adds_bos_and_eos=True,
        ),
        Runtime(
            name="tiktoken",
            tried="0.14.0",
            model=ModelType.MERGES,
            other_models=dict.fromkeys(_NO_BYTE_FALLBACK, "it runs only merges"),
            normal_forms=_NO_NORMAL_FORMS,
            limits=_tiktoken_limits,
            export_format="tiktoken",
            loading="`tiktoken.Encoding` with `load_tiktoken_bpe(FILE)` and the two values that the export prints",
            adds_bos_and_eos=False,
        ),
        Runtime(
            name="sentencepiece",
            tried="0.2.3",
            model=ModelType.SENTENCEPIECE,
            other_models={
                ModelType.MERGES: "it merges characters, not bytes",
                ModelType.UNIGRAM: "it has no pre-tokenizer, and needs a piece for each byte and an unknown token",
            },
            normal_forms={"none": None, **dict.fromkeys(["NFC", "NFKC"], "it normalises by rules of its own")},
            limits=_sentencepiece_limits,
            export_format="sentencepiece",
            loading="`SentencePieceProcessor(model_file=FILE)`",
            adds_bos_and_eos=False,
        ),
    )
}


def served_in(traits: Traits) -> dict[str, bool | None]:
    """Whether each runtime of models gives a tokenizer's ids; None if that is not known. Ollama runs a GGUF."""
    verdicts: dict[str, bool | None] = {"transformers": True}
    for runtime in (RUNTIMES["transformers.js"], RUNTIMES["llama.cpp"]):
        obstacle = next((one for one in runtime.obstacles(traits) if not one.is_minor), None)
        verdicts[runtime.name] = True if obstacle is None else False if obstacle.is_certain else None
    pre = llama_cpp.pre_tokenizer(traits.splits, traits.ignores_merges)
    return verdicts | {"Ollama": False if pre and pre.name in llama_cpp.NOT_IN_OLLAMA else verdicts["llama.cpp"]}


def where_it_runs(family: Family, spec: TokenizerSpec | None) -> str:
    """What to know before training a model of this family on a tokenizer."""
    if family.runs_in:
        return family.runs_in
    sentences = {True: "It runs in {}.", False: "It gets other ids, with no error, in {}.", None: "Not tried: {}."}
    served = served_in(traits_of(spec))
    groups = {verdict: [name for name in served if served[name] is verdict] for verdict in sentences}
    return " ".join(sentences[verdict].format(listing(names)) for verdict, names in groups.items() if names)
