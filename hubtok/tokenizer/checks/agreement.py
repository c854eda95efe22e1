"""Whether a tokenizer's files and loaders give a text the same ids, and whether another tokenizer does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import (
    ADDED_TOKENS,
    MODEL_CONFIG,
    OVERRIDING_FILES,
    SPECIAL_TOKENS_MAP,
    TOKENIZER_CONFIG,
    TOKENIZER_JSON,
    Store,
)
from hubtok.errors import LoadError, listing, plural
from hubtok.tokenizer.checks.findings import Finding, Proof, Severity, Unchecked
from hubtok.tokenizer.checks.subject import AUTO, LLAMA_CPP, Loader, Subject, plainly_loaded
from hubtok.tokenizer.checks.texts import SAMPLES, own_words, shortest, tidied, token_text_of
from hubtok.tokenizer.compare import rule_changes, token_content
from hubtok.tokenizer.consumer import PROBES
from hubtok.tokenizer.ctc import VOCAB_JSON, with_explicit_delimiter
from hubtok.tokenizer.measure import leading
from hubtok.tokenizer.spec import Bpe, TokenizerSpec, Unigram

_TRACE = 0.01  # of many texts, the share that may differ and be taken for odd input
_SUSPECTS = 200
_ROW_CHARACTERS = 200_000
_LONGEST_ROW = 2000
_ODD_TEXTS = [*PROBES, " a", "a ", "a  b", "a\tb", "a\n", "a\u00a0b", "a\u200bb", "ｆｕｌｌ ①"]
_PART_NAMES = {"normalizer": "normalizer", "pre_tokenizer": "pre-tokenizer"}


def _moved(one: TokenizerSpec, other: TokenizerSpec) -> list[int]:
    """The ids of `one` that stand for another token in `other`, or for none."""
    return [number for number, token in one.tokens.items() if other.tokens.get(number) != token]


def _reranked(one: TokenizerSpec, other: TokenizerSpec) -> list[int]:
    """The ids of `one` whose merge has another place in `other`, or whose score is another."""
    if isinstance(one.model, Unigram) and isinstance(other.model, Unigram):
        pairs = enumerate(zip(one.model.vocab, other.model.vocab, strict=False))
        return [number for number, (ours, theirs) in pairs if abs(ours[1] - theirs[1]) > 1e-3]
    if not (isinstance(one.model, Bpe) and isinstance(other.model, Bpe)) or one.model.merges == other.model.merges:
        return []
    theirs = set(other.model.merges)
    merges = [pair for pair in one.model.merges if pair not in theirs]
    merges += [pair for pair, same in zip(one.model.merges, other.model.merges, strict=False) if pair != same]
    return [one.model.vocab[joined] for joined in map("".join, merges) if joined in one.model.vocab]


@dataclass
class _Pair:
    """Two loaders, and the search for a text to which they give other ids."""

    subject: Subject
    first: Loader
    second: Loader
    rows: Sequence[str]

    @cached_property
    def _keeps_line_breaks(self) -> bool:
        broken, spaced = self.first.encode(["a\n\nb", "a b"])
        return b"\n\n" in b"".join(map(self.first.spec.bytes_of, broken)) and broken != spaced

    def _tidied(self, texts: Sequence[str]) -> list[str]:
        return list(filter(None, dict.fromkeys(tidied(text, self._keeps_line_breaks) for text in texts)))

    def _differing(self, texts: list[str]) -> list[str]:
        both = zip(texts, self.first.encode(texts), self.second.encode(texts), strict=True)
        return [text for text, ours, theirs in both if ours != theirs]

    def _ordinary_differing(self, texts: list[str]) -> list[str]:
        """A text in which both meet an unknown character is not one that the tokenizer was made for."""
        texts = [text for text in texts if text == tidied(text, self._keeps_line_breaks)]
        both = zip(texts, self.first.encode(texts), self.second.encode(texts), strict=True)
        unknown = self.subject.unknown_id
        return [text for text, ours, theirs in both if ours != theirs and not (unknown in ours and unknown in theirs)]

    def _suspect_texts(self) -> list[str]:
        """Texts of the ordinary tokens on which the two vocabularies differ."""
        specials = set(self.subject.loaded.description.specials)
        texts = []
        for one, other in ((self.first, self.second), (self.second, self.first)):
            ids = [*_moved(one.spec, other.spec), *_reranked(one.spec, other.spec)]
            ordinary = (n for n in ids if one.spec.tokens[n] not in specials and n not in one.spec.added)
            for token in islice(filter(None, (token_text_of(one.spec, number) for number in ordinary)), _SUSPECTS):
                texts += [token, f"a {token}", f"zq{token}"] if token.isprintable() else []
        return texts

    def _added_tokens(self, special: bool) -> list[str]:
        if not (self.first.reads_added_tokens and self.second.reads_added_tokens):
            return []
        added = [*self.first.spec.added_tokens, *self.second.spec.added_tokens]
        specials = {token.content for token in added if token.special}
        tokens = dict.fromkeys(token.content for token in added if (token.content in specials) == special)
        return [*islice(tokens, _SUSPECTS), *islice(reversed(tokens), _SUSPECTS)]

    def _ordinary(self) -> list[str]:
        """Ordinary texts that get other ids."""
        chats = self.subject.chat.texts if self.second.reads_added_tokens else []
        certain = [*SAMPLES, *chats, *self._suspect_texts(), *self._added_tokens(special=False)]
        found = self._ordinary_differing(self._tidied(certain))
        for texts in self._many_texts:
            if not found and len(differing := self._ordinary_differing(self._tidied(texts))) > _TRACE * len(texts):
                found = differing
        return found

    @cached_property
    def _many_texts(self) -> list[list[str]]:
        """The user's rows, words from all over the vocabulary, and its last words, where an extension has its own."""
        spec = self.first.spec
        rows = leading(list(self.rows), _ROW_CHARACTERS, _LONGEST_ROW) if self.rows else []
        return [rows, own_words(spec, sorted(spec.tokens)), own_words(spec, sorted(spec.tokens)[-_SUSPECTS:])]

    def _odd(self) -> list[str]:
        added = [*self._added_tokens(special=True), *self._added_tokens(special=False)]
        in_context = [text for token in added for text in (token, f"a {token} b", f"a{token}b")]
        many = [text for texts in self._many_texts for text in texts]
        return self._differing([*_ODD_TEXTS, *SAMPLES, *in_context, *many])

    def _example(self, texts: list[str], showing: Callable[[list[str]], list[str]]) -> Proof:
        text = shortest(min(texts, key=len), showing)
        return Proof(text, {one.name: one.encode([text])[0] for one in (self.first, self.second)})

    def _framing(self) -> Proof | None:
        """A text that they give other special tokens. llama.cpp's tool shows those only if it adds a bos."""
        if not (self.first.frame and self.second.frame):
            return None
        ours, theirs = self.first.frame("a"), self.second.frame("a")
        is_same = ours == theirs or (LLAMA_CPP in (self.first.name, self.second.name) and ours[:1] == theirs[:1])
        return None if is_same else Proof("a", {self.first.name: ours, self.second.name: theirs})

    def difference(self) -> tuple[Severity, str, Proof] | None:
        """The gravest way in which they differ: how grave, in what, and the proof."""
        if ordinary := self._ordinary():
            return "error", "other ids", self._example(ordinary, self._ordinary_differing)
        if framing := self._framing():
            return "error", "other special tokens round a text", framing
        if self.second.name != VOCAB_JSON and (odd := self._odd()):  # a CTC vocabulary has no rules for odd input
            return "note", "other ids for odd input", self._example(odd, self._differing)
        return None


def _cause(ours: TokenizerSpec, theirs: TokenizerSpec) -> str:
    """What `ours` makes of the steps and the tokens of `theirs`, as a clause. Empty if nothing shows."""
    for part, title in _PART_NAMES.items():
        kept = {step.type for step in getattr(ours, part)}
        if dropped := [step.type for step in getattr(theirs, part) if step.type not in kept]:
            return f"drops the {listing(dropped, between=' and ')} step of the {title}"
    changes = rule_changes(theirs, ours)
    return next((f"has its own {title}" for part, title in _PART_NAMES.items() if part in changes), "")


def _repairs(store: Store) -> Iterator[tuple[str, Store]]:
    """Edits that may bring `AutoTokenizer` into line with the vocabulary's own file, each with its advice."""
    config = store.json(TOKENIZER_CONFIG)

    def setting(key: str, value: object) -> Store:
        return store.edited({TOKENIZER_CONFIG: json_bytes(config | {key: value})})

    if config.get("do_lower_case") is not None or "vocab.txt" in store.names:
        lowers = not config.get("do_lower_case", True)
        yield f'In {TOKENIZER_CONFIG}, set "do_lower_case": {str(lowers).lower()}.', setting("do_lower_case", lowers)
    if isinstance(config.get("word_delimiter_token"), str):
        advice = 'write "word_delimiter_token" as an object, with "__type": "AddedToken" and its "content"'
        yield f"In {TOKENIZER_CONFIG}, {advice}.", with_explicit_delimiter(store)
    if TOKENIZER_JSON in store.names:
        plain = plainly_loaded(store)
        yield f'In {TOKENIZER_CONFIG}, set "tokenizer_class": "PreTrainedTokenizerFast".', plain
        yield (
            f"The model_type in {MODEL_CONFIG} makes it do so. Load with PreTrainedTokenizerFast.from_pretrained, or "
            f"keep the tokenizer in a folder without {MODEL_CONFIG}.",
            plain.edited({MODEL_CONFIG: None}),
        )
    for name in sorted(store.names.intersection(OVERRIDING_FILES)):
        yield f"Delete {name}.", store.edited({name: None})


def _repair(subject: Subject, file: Loader, example: Proof, is_framed: bool) -> str:
    """The first edit after which `AutoTokenizer` gives the example the file's ids."""
    for advice, edited in _repairs(subject.store):
        try:
            if subject.consumer.load(edited).ids([example.text], is_framed) == [example.ids[file.name]]:
                return advice
        except LoadError:
            continue
    return f"Make {TOKENIZER_CONFIG} agree with {file.name}, or write both again with `save_pretrained`."


def _message(pair: _Pair, severity: Severity, what: str, example: Proof) -> str:
    first, second = pair.first, pair.second
    if first.name != AUTO or second.name not in (TOKENIZER_JSON, VOCAB_JSON):
        advice = " Keep the one that the model was trained with, and replace or delete the other."
        return f"{second.name} gives {what} than {first.name}.{advice if severity == 'error' else ''}"
    if severity == "note":
        return f"{AUTO} gives {what} than {second.name}."
    cause = _cause(first.spec, second.spec) if second.name == TOKENIZER_JSON and what == "other ids" else ""
    loads = f"It loads a {pair.subject.loaded.description.class_name}, which {cause}. " if cause else ""
    return f"{AUTO} gives {what} than {second.name}. {loads}{_repair(pair.subject, second, example, 'special' in what)}"


def among_loaders(subject: Subject, rows: Sequence[str]) -> Iterator[Finding]:
    """Compare tokenizer.json with `AutoTokenizer`, and each other file with tokenizer.json if there is one."""
    in_json = next((loader for loader in subject.loaders if loader.name == TOKENIZER_JSON), None)
    for loader in subject.loaders[1:]:
        pair = _Pair(subject, in_json if in_json and loader is not in_json else subject.loaders[0], loader, rows)
        if difference := pair.difference():
            severity, _, example = difference
            yield Finding(severity, "ids", _message(pair, *difference), example)


def _other_ids(subject: Subject, other: Subject) -> list[str]:
    """The tokens that both have, with different ids. A GGUF spells a WordPiece vocabulary in a way of its own."""
    if any(one.gguf and one.gguf.keys.get("model") == "bert" for one in (subject, other)):
        return []
    ours = subject.loaded.description.vocab
    return [token for token, number in other.loaded.description.vocab.items() if ours.get(token, number) != number]


def _advice_against(subject: Subject, other: Subject) -> str:
    moved = _other_ids(subject, other)
    if moved or not subject.gguf:
        count = f"The ids of {plural(len(moved), 'token')} differ. " if moved else ""
        return f"{count}A model needs the files that it was trained with, {TOKENIZER_JSON} above all."
    return (
        f"llama.cpp splits text by a pre-tokenizer of its own, here {subject.gguf.keys.get('pre', 'default')}. Make "
        "the file again with `hubtok export --format gguf --converter`, which refuses what llama.cpp cannot reproduce."
    )


def with_another(subject: Subject, other: Subject, rows: Sequence[str]) -> Iterator[Finding | Unchecked]:
    """Compare two tokenizers as their users get them. A GGUF may follow tokenizer.json where transformers does not."""
    if not (subject.loaders and other.loaders):
        if moved := _other_ids(subject, other):
            ids = {one.name: [one.loaded.description.vocab[moved[0]]] for one in (subject, other)}
            message = f"It has other tokens than {other.name}. {_advice_against(subject, other)}"
            yield Finding("error", "against", message, Proof(moved[0], ids))
        yield Unchecked("against", f"No text was compared with {other.name}, since one of the two was not run.")
        return
    ours_name = LLAMA_CPP if subject.gguf else subject.name
    first = replace(subject.loaders[0], name=ours_name)
    theirs_name = other.name if other.name != ours_name else "--against"
    difference = _Pair(subject, first, replace(other.loaders[0], name=theirs_name), rows).difference()
    if difference is None:
        return
    severity, what, example = difference
    message = f"It gives {what} than {other.name}."
    in_json = [loader for loader in other.loaders[1:] if loader.name == TOKENIZER_JSON and subject.gguf]
    if severity == "error" and in_json:
        second = _Pair(subject, first, in_json[0], rows).difference()
        if second is None or second[0] == "note":
            yield Finding("note", "against", f"It follows the {TOKENIZER_JSON} of {other.name}, not {AUTO}.", example)
            return
        _, what, example = second
    if severity == "error":
        message += f" {_advice_against(subject, other)}"
    yield Finding(severity, "against", message, example)


def _stated_ids(store: Store) -> Iterator[tuple[str, str, int]]:
    """Each file, token and id, for the tokens that the configs number."""
    decoder = store.json(TOKENIZER_CONFIG).get("added_tokens_decoder")
    for number, token in decoder.items() if isinstance(decoder, dict) else ():
        if number.isdecimal():
            yield TOKENIZER_CONFIG, str(token_content(token)), int(number)
    yield from ((ADDED_TOKENS, token, number) for token, number in store.json(ADDED_TOKENS).items())


def _framing_settings(subject: Subject) -> Iterator[Finding]:
    """transformers 4 and llama.cpp's converter go by the config, and transformers 5 by tokenizer.json."""
    config = subject.store.json(TOKENIZER_CONFIG)
    description = subject.loaded.description
    (plain,), (framed,) = (subject.loaded.ids(["a"], add) for add in (False, True))
    for role, end in (("bos", 0), ("eos", -1)):
        wanted = config.get(f"add_{role}_token")
        number = description.vocab.get(description.roles.get(role, ""))
        if (
            isinstance(wanted, bool)
            and number is not None
            and plain
            and wanted != (framed[end] == number != plain[end])
        ):
            stated = ([number, *framed] if role == "bos" else [*framed, number]) if wanted else plain
            yield Finding(
                "error" if wanted else "note",
                "configs",
                f'{TOKENIZER_CONFIG} has "add_{role}_token": {str(wanted).lower()}, which {AUTO} ignores. '
                f"Make the post_processor of {TOKENIZER_JSON} say the same, or take the key out.",
                Proof("a", {AUTO: framed, TOKENIZER_CONFIG: stated}),
            )


def among_configs(subject: Subject) -> Iterator[Finding]:
    """Check what the tokenizer's own configs say of its special and added tokens."""
    store = subject.store
    vocab = subject.loaded.description.vocab
    wrong = [(file, token, number) for file, token, number in _stated_ids(store) if vocab.get(token, number) != number]
    for file, token, number in {file: (file, token, number) for file, token, number in reversed(wrong)}.values():
        message = f"{file} gives {token} the id {number}, and it has {vocab[token]} once loaded. Correct {file}."
        yield Finding("error", "configs", message, Proof(token, {file: [number], AUTO: [vocab[token]]}))

    config = store.json(TOKENIZER_CONFIG)
    for key, value in store.json(SPECIAL_TOKENS_MAP).items():
        ours, theirs = token_content(config.get(key)), token_content(value)
        if isinstance(ours, str) and isinstance(theirs, str) and ours != theirs:
            named = {TOKENIZER_CONFIG: ours, SPECIAL_TOKENS_MAP: theirs}
            yield Finding(
                "error",
                "configs",
                f"The {key} is {ours} in {TOKENIZER_CONFIG}, and {theirs} in {SPECIAL_TOKENS_MAP}. Which one counts "
                f"depends on the loader. Correct {SPECIAL_TOKENS_MAP}, or delete it.",
                Proof(ours, {file: [vocab[token]] if token in vocab else [] for file, token in named.items()}),
            )
    if subject.uses_transformers:
        yield from _framing_settings(subject)
    for loader in subject.loaders:
        set_there = [key for key in ("truncation", "padding") if loader.spec.settings.get(key)]
        if loader.name == TOKENIZER_JSON and set_there:
            message = f"{TOKENIZER_JSON} sets {' and '.join(set_there)}, which {AUTO} does not apply."
            yield Finding("note", "configs", message)
