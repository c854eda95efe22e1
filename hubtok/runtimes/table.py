"""What each runtime can do. The choice of a layout, the refusals, the exports, the card and the manual come from here.

`make compat` holds every line of it to the real runtime.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

from hubtok.runtimes import llama_cpp
from hubtok.runtimes.dialects import unshared_with_javascript, unshared_with_tiktoken
from hubtok.runtimes.single_pattern import own_patterns, single_pattern
from hubtok.runtimes.traits import Model, Traits

RuntimeName = Literal["llama.cpp", "transformers.js", "tiktoken", "sentencepiece"]


class Obstacle(NamedTuple):
    """Why a runtime does not give a tokenizer's ids."""

    reason: str  # a clause in which "it" is the runtime
    is_certain: bool = True  # else the ids may be the same, and nothing shows that

    @property
    def verb(self) -> str:
        """The word for "it ... give other ids"."""
        return "would" if self.is_certain else "may"


class Runtime(NamedTuple):
    """A place outside transformers where tokenizers are run."""

    name: RuntimeName
    tried: str  # the version
    model: Model  # the one that it runs exactly
    other_models: Mapping[Model, str]  # why not these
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
        normal_form = self.normal_forms[traits.normal_form]
        if normal_form:
            found.append(Obstacle(normal_form))
        return sorted(found, key=lambda obstacle: not obstacle.is_certain)


def _added_token_limits(traits: Traits) -> Iterator[Obstacle]:
    if not traits.has_plain_added_tokens:
        yield Obstacle("it does not let a special token take the spaces beside it")


def _llama_cpp_limits(traits: Traits) -> Iterator[Obstacle]:
    if llama_cpp.pre_tokenizer(traits.splits, traits.ignores_merges) is None:
        yield Obstacle("it ignores the file's pre-tokenizer, and none of its own is the same")
    for name in sorted((traits.tokens or frozenset()).intersection(llama_cpp.CONTROL_NAMES)):
        yield Obstacle(f"it takes the ordinary token {name} for a special one")
    yield from _added_token_limits(traits)


def _javascript_limits(traits: Traits) -> Iterator[Obstacle]:
    if traits.has_shorthand_steps:
        yield Obstacle("it runs a step of the pre-tokenizer with other classes of characters, or in another way")
    for syntax in filter(None, map(unshared_with_javascript, traits.splits or ())):
        yield Obstacle(f"it may read the pattern's {syntax} in another way", is_certain=False)


def _tiktoken_limits(traits: Traits) -> Iterator[Obstacle]:
    splits = traits.splits or ()
    if single_pattern(splits) is None:
        yield Obstacle("it takes one pattern, and this pre-tokenizer has several")
    for syntax in filter(None, map(unshared_with_tiktoken, own_patterns(splits))):
        yield Obstacle(f"it may read the pattern's {syntax} in another way", is_certain=False)
    if traits.unreachable_tokens:
        yield Obstacle("it makes tokens that the merges never do", is_certain=not traits.ignores_merges)
    yield from _added_token_limits(traits)


def _sentencepiece_limits(traits: Traits) -> Iterator[Obstacle]:
    if traits.splits:
        yield Obstacle("it has no pre-tokenizer")
    yield from _added_token_limits(traits)


_NO_BYTE_FALLBACK = dict.fromkeys([Model.UNIGRAM, Model.SENTENCEPIECE], "its Unigram model has no byte fallback")
_NO_NORMAL_FORMS = {"none": None, "NFC": "it does not normalise text", "NFKC": "it does not normalise text"}

RUNTIMES: dict[RuntimeName, Runtime] = {
    runtime.name: runtime
    for runtime in (
        Runtime(
            name="llama.cpp",
            tried="b9222",
            model=Model.MERGES,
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
            model=Model.MERGES,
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
            model=Model.MERGES,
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
            model=Model.SENTENCEPIECE,
            other_models={
                Model.MERGES: "it merges characters, not bytes",
                Model.UNIGRAM: "it has no pre-tokenizer, and needs a piece for each byte and an unknown token",
            },
            normal_forms={"none": None, **dict.fromkeys(["NFC", "NFKC"], "it normalises by rules of its own")},
            limits=_sentencepiece_limits,
            export_format="sentencepiece",
            loading="`SentencePieceProcessor(model_file=FILE)`",
            adds_bos_and_eos=False,
        ),
    )
}
