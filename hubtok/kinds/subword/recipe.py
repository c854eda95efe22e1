"""The recipes of `bpe` and `marathi-bpe`, and which of their options go together."""

import re
from collections.abc import Iterator
from typing import ClassVar, Literal

from pydantic import Field

from hubtok.corpus.cleaning.by_source import number_problems
from hubtok.kinds.subword.jobs import Extension, New, Trim, job_of
from hubtok.kinds.subword.layout import choose_layout, least_vocab_size, runtimes_problem
from hubtok.kinds.subword.options import BpeOptions, MarathiOptions
from hubtok.recipe.schema import Card, Clash, Format, Languages, Recipe
from hubtok.tokenizer.spec import is_garbled

# The options that shape a tokenizer which is trained from nothing. A base has settled all of these.
_SETTLED_BY_A_BASE = ("pattern", "merges", "span", "segmentation", "prefix_space", "digits", "add_eos")
_SINGLE_DIGITS = ("qwen35", "viking")
_NEEDING_TEXT = {"new_tokens", "vocab_size", "trim"}


class BpeRecipe(Recipe):
    plain_text: ClassVar[Format] = "documents"

    kind: Literal["bpe"]
    options: BpeOptions = BpeOptions()

    @classmethod
    def needs_dataset(cls, data: dict[str, object]) -> bool:
        """A wrapped pair table needs no text, nor does a base that gains only named tokens."""
        options = data.get("options")
        given = {key for key, value in options.items() if value} if isinstance(options, dict) else set()
        only_names = "base" in given and given & {"add_tokens", "special_tokens"} and not given & _NEEDING_TEXT
        return not ("merges" in given or only_names)

    @property
    def job(self) -> New | Trim | Extension:
        return job_of(self.options)

    @property
    def learns(self) -> bool:
        """Whether a base is to gain tokens from the corpus."""
        return isinstance(job := self.job, Extension) and job.learns

    @property
    def skips_secrets(self) -> bool:
        """`span: any` learns from the stream as it is, and its tokens are checked instead."""
        return self.learns if self.options.base else self.options.effective_span != "any"

    def clashes(self) -> Iterator[Clash]:
        yield from self._source_clashes()
        yield from (Clash(("clean", "numbers"), problem) for problem in number_problems(self))
        for token in set(self.options.add_tokens).intersection(self.options.special_tokens.tokens):
            if "special_tokens" in self.options.model_fields_set or not self.options.base:
                yield Clash(("options", "add_tokens"), f"has {token}, which is a special token. List it in one place.")
        yield from self._base_clashes() if self.options.base else self._clashes_with_no_base()

    def _base_clashes(self) -> Iterator[Clash]:
        options = self.options
        for key in _SETTLED_BY_A_BASE:
            given = getattr(options, key)
            if key in options.model_fields_set and (key == "pattern" or given != BpeOptions.model_fields[key].default):
                yield Clash(("options", key), "cannot go with options.base, whose own is kept. Remove it.")
        if options.add_bos:
            yield Clash(("options", "add_bos"), "cannot go with options.base, unless it is false. Remove it.")
        if self.clean.unicode != "none":
            yield Clash(
                ("clean", "unicode"), "cannot go with options.base, whose own normalisation is kept. Remove it."
            )
        if options.new_tokens and "vocab_size" in options.model_fields_set:
            yield Clash(("options", "vocab_size"), "cannot go with options.new_tokens. Give one of the two.")
        if isinstance(job := self.job, Extension) and not (job.learns or job.named or job.like):
            yield Clash(("options", "base"), "needs a size. Add a line such as `new_tokens: 8000`, or `trim: true`.")
        if "special_tokens" in options.model_fields_set:
            for key in sorted(options.special_tokens.model_fields_set - {"pad", "extra", "assigned"}):
                message = "cannot go with options.base, which takes only `pad`, `extra` and `assigned`. Remove it."
                yield Clash(("options", "special_tokens", key), message)
        if options.trim:
            for key in sorted({"new_tokens", "add_tokens", "special_tokens", "like"} & options.model_fields_set):
                yield Clash(
                    ("options", key), "cannot go with options.trim. Use two recipes, the first as the second's base."
                )
            for number in (number for number, source in enumerate(self.dataset or []) if source.weight):
                yield Clash(("dataset", number, "weight"), "has no use with options.trim, which counts all text alike.")
        if "base_pattern" in options.model_fields_set and not self.learns:
            yield Clash(("options", "base_pattern"), "has no use unless tokens are learned. Remove it.")
        if "sentencepiece" in options.runtimes:
            yield Clash(
                ("options", "runtimes"),
                "has sentencepiece, which takes no tokenizer that extends options.base. Remove one of the two.",
            )

    def _clashes_with_no_base(self) -> Iterator[Clash]:
        options = self.options
        for key in sorted({"new_tokens", "base_pattern", "trim", "like"} & options.model_fields_set):
            yield Clash(("options", key), "has no use without options.base. Name a base, or remove it.")
        yield from self._named_token_clashes()
        for role, is_added in (("bos", options.add_bos), ("eos", options.add_eos)):
            if is_added and role not in options.special_tokens.roles:
                yield Clash(("options", f"add_{role}"), f"needs that token. Name it in options.special_tokens.{role}.")
            elif is_added and options.is_for_an_encoder:
                yield Clash(
                    ("options", f"add_{role}"), "cannot go with `cls` and `sep`, which frame a text. Remove it."
                )
        if options.digits == "triple" and "pattern" in options.model_fields_set and options.pattern in _SINGLE_DIGITS:
            message = f"cannot be triple with {options.pattern}, which splits each digit. Remove `pattern`."
            yield Clash(("options", "digits"), message)
        if options.padding_side and "pad" not in options.special_tokens.roles:
            yield Clash(("options", "padding_side"), "needs a pad token. Name it in options.special_tokens.pad.")
        if options.digits and options.merges:
            yield Clash(("options", "digits"), "cannot go with options.merges, which is wrapped as it is. Remove it.")
        elif options.digits and options.span == "any":
            yield Clash(("options", "digits"), "cannot go with `span: any`, which splits nothing. Use `span: phrase`.")
        if options.prefix_space:
            yield from self._prefix_space_clashes()
        yield from self._runtime_clashes()

    def _named_token_clashes(self) -> Iterator[Clash]:
        """A new tokenizer has a token for each byte, and must decode each named token as itself."""
        specials = self.options.special_tokens
        lists: dict[tuple[str, ...], list[str]] = {("add_tokens",): self.options.add_tokens}
        lists |= {("special_tokens", key): getattr(specials, key) for key in ("extra", "assigned")}
        lists |= {("special_tokens", role): [token] for role, token in specials.roles.items()}
        for key, token in ((("options", *key), token) for key, tokens in lists.items() for token in tokens):
            if len(token.encode()) == 1 or re.fullmatch(r"<0x..>", token):
                yield Clash(key, f"cannot be {token!r}, which stands for a byte. Choose a name such as <|end|>.")
            elif is_garbled(token):
                yield Clash(key, f"cannot be {token!r}: the byte-level decoder garbles it. Write it in ASCII.")
        if len(specials.assigned) > specials.reserved:
            yield Clash(
                ("options", "special_tokens"),
                f"has {len(specials.assigned)} names in `assigned`, and only {specials.reserved} `reserved` tokens to "
                "give them to. List the others in `extra`, which moves ids.",
            )
        elif len(specials.tokens) != len(specials.trained_with):
            yield Clash(("options", "special_tokens"), "has a reserved token's own name in `assigned`. Choose another.")

    def _prefix_space_clashes(self) -> Iterator[Clash]:
        key = ("options", "prefix_space")
        if self.options.runtimes:
            yield Clash(key, "cannot go with options.runtimes, none of which reproduces it. Remove one of the two.")
        elif self.options.segmentation == "merges":
            yield Clash(
                key,
                "needs `segmentation: unigram` or `shortest`: under byte-level BPE, tokenizers 1.0 would leave the "
                "added space in decoded text. Set that, or remove it.",
            )

    def _runtime_clashes(self) -> Iterator[Clash]:
        options = self.options
        if message := runtimes_problem(options, self.clean.unicode):
            yield Clash(("options", "runtimes"), message)
            return
        for token in set(options.named_tokens).intersection(choose_layout(options).fixed_pieces):
            yield Clash(("options", "special_tokens"), f"cannot hold {token}, which sentencepiece needs. Rename it.")
        if choose_layout(options).fixed_pieces and options.vocab_size < least_vocab_size(options):
            yield Clash(
                ("options", "vocab_size"),
                f"must be at least {least_vocab_size(options)} with sentencepiece in options.runtimes, which needs "
                "pieces for the ASCII characters besides their bytes.",
            )

    def _source_clashes(self) -> Iterator[Clash]:
        """Weights need counts to weigh, and the tokenizer applies one normal form to all text."""
        for number, source in enumerate(self.dataset or []):
            if source.weight and self.options.effective_span == "any":
                cause = (
                    "options.merges, which is not trained"
                    if self.options.merges
                    else "`span: any`, which has no counts"
                )
                advice = "Remove it." if self.options.merges else "Use `span: phrase`, or remove the weights."
                yield Clash(("dataset", number, "weight"), f"cannot go with {cause}. {advice}")
        for key, sources in (("dataset", self.dataset), ("heldout", self.heldout)):
            for number, given in enumerate(sources if isinstance(sources, list) else []):
                if given.clean and given.clean.unicode not in (None, self.clean.unicode):
                    yield Clash(
                        (key, number, "clean", "unicode"),
                        "cannot differ by source, since the tokenizer applies it to all text. Set `clean.unicode`.",
                    )


class MarathiCard(Card):
    language: Languages = Field(default=["mr"])


class MarathiRecipe(BpeRecipe):
    kind: Literal["marathi-bpe"]  # type: ignore[assignment]
    options: MarathiOptions = MarathiOptions()
    card: MarathiCard = MarathiCard()
