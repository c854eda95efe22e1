"""Whether a tokenizer's files and loaders give a text the same ids, and whether another tokenizer does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from hubtok.artifact.store import MODEL_CONFIG, TOKENIZER_CONFIG, TOKENIZER_JSON
from hubtok.errors import listing, plural
from hubtok.families import family_of
from hubtok.families.family import CLASS_BEHAVIOUR, PLAIN_CLASS
from hubtok.tokenizer.checks import texts as trial
from hubtok.tokenizer.checks.chat import NOT_CONTROL
from hubtok.tokenizer.checks.findings import RESTORE, Change, Finding, Proof, Severity, Unchecked
from hubtok.tokenizer.checks.subject import AUTO, LLAMA_CPP, PLAINLY, Loader, Subject
from hubtok.tokenizer.checks.texts import SAMPLES, shortest, tidied, token_text_of
from hubtok.tokenizer.consumer import PROBES
from hubtok.tokenizer.ctc import VOCAB_JSON
from hubtok.tokenizer.measure import leading
from hubtok.tokenizer.model_config import GENERATION_CONFIG
from hubtok.tokenizer.spec import Bpe, TokenizerSpec, Unigram

_PLAIN = (PLAIN_CLASS, "TokenizersBackend")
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
    chats: Sequence[str] = ()  # one folder's loaders may differ in the space after a marker, as Llama's do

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
        certain = [*SAMPLES, trial.own_ideographs(self.first.spec), *self.chats]
        certain += [*self._suspect_texts(), *self._added_tokens(special=False)]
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
        return [
            rows,
            trial.own_words(spec, sorted(spec.tokens)),
            trial.own_words(spec, sorted(spec.tokens)[-_SUSPECTS:]),
        ]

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
            # A tokenizer for translation frames a text by its `src_lang`, which no tokenizer.json can follow.
            by_language = self.first.name == AUTO and self.subject.loaded.attributes(["src_lang"])
            return "note" if by_language else "error", "other special tokens round a text", framing
        if self.second.name != VOCAB_JSON and (odd := self._odd()):  # a CTC vocabulary has no rules for odd input
            return "note", "other ids for odd input", self._example(odd, self._differing)
        return None


def _dropped_step(ours: TokenizerSpec, theirs: TokenizerSpec) -> str:
    """A step of `theirs` that `ours` lacks, and has nothing in place of. Empty if there is none."""
    for part, title in _PART_NAMES.items():
        kept, own = ({step.type for step in getattr(spec, part)} for spec in (ours, theirs))
        if kept < own:
            return f"{listing(sorted(own - kept), between=' and ')} step of the {title}"
    return ""


def _lowers(loader: Loader) -> bool:
    upper, lower = loader.encode(["The", "the"])
    return upper == lower


def _repair(pair: _Pair, is_framed: bool) -> tuple[Change, ...]:
    """Edits to whichever of the two files some third thing shows to be wrong. Where none does, either may be."""
    subject, ours, theirs = pair.subject, pair.first.spec, pair.second.spec
    if pair.second.name == VOCAB_JSON:
        return subject.delimiter_repair
    if pair.second.name != TOKENIZER_JSON or not subject.loaded.backend:
        return ()
    if is_framed:  # a class frames texts as its model was trained, and a file that adds nothing has lost its frame
        is_bare = pair.second.frame and [pair.second.frame("a")] == pair.second.encode(["a"])
        return (Change(TOKENIZER_JSON, ("post_processor",), ours.to_json()["post_processor"]),) if is_bare else ()
    if _lowers(pair.first) != _lowers(pair.second):
        lowers = not trial.has_capitals(ours)
        if _lowers(pair.first) != lowers:
            return (Change(TOKENIZER_CONFIG, ("do_lower_case",), lowers),)
        if "lowercase" in (subject.in_json.get("normalizer") or {}):
            return (Change(TOKENIZER_JSON, ("normalizer", "lowercase"), lowers),)
    if _dropped_step(ours, theirs) and CLASS_BEHAVIOUR.isdisjoint(subject.loaded.own_methods()):
        config = subject.store.json(TOKENIZER_CONFIG)
        roles = subject.loaded.description.roles  # which the class may have given
        unstated = {f"{role}_token": token for role, token in roles.items() if f"{role}_token" not in config}
        return (PLAINLY, *(Change(TOKENIZER_CONFIG, (key,), token) for key, token in unstated.items()))
    return ()


def _finding(pair: _Pair, severity: Severity, what: str, example: Proof) -> Finding:
    first, second = pair.first, pair.second
    message = f"{second.name} gives {what} than {first.name}."
    repair = _repair(pair, "special" in what) if severity == "error" and first.name == AUTO else ()
    advice = RESTORE
    if severity == "error" and first.name == AUTO and second.name == TOKENIZER_JSON:
        loaded, step = pair.subject.loaded.description.class_name, _dropped_step(first.spec, second.spec)
        message += f" {AUTO} loads a {loaded}{f', which drops the {step}' if step else ''}."
        if pair.subject.store.json(TOKENIZER_CONFIG).get("tokenizer_class") == PLAIN_CLASS and loaded not in _PLAIN:
            repair = ()
            advice = f"The model_type in {MODEL_CONFIG} makes it do so. Load with {PLAIN_CLASS}.from_pretrained."
    message += f" {advice}" if severity == "error" and not repair else ""
    return Finding(severity, "ids", message, example, repair, (f"{second.name} {what}",))


def _renumbered(pair: _Pair) -> Proof | None:
    """A token that two files of one vocabulary number differently, though no text that was tried has it."""
    if not pair.second.reads_added_tokens or type(pair.first.spec.model) is not type(pair.second.spec.model):
        return None
    both = (pair.first, pair.second)
    if pair.first.spec.tokens == pair.second.spec.tokens:
        return None
    added = {token.content for one in both for token in one.spec.added_tokens}
    renamed = {number for one in both for number in one.spec.added}
    ours, theirs = ({item for item in one.spec.tokens.items() if item[0] not in renamed} for one in both)
    token = min((token for _, token in ours ^ theirs if token not in added), default=None)
    if token is None:
        return None
    return Proof(token, {one.name: [n for n, own in one.spec.tokens.items() if own == token] for one in both})


def among_loaders(subject: Subject, rows: Sequence[str]) -> Iterator[Finding]:
    """Compare tokenizer.json with `AutoTokenizer`, and each other file with tokenizer.json if there is one."""
    in_json = next((loader for loader in subject.loaders if loader.name == TOKENIZER_JSON), None)
    for loader in subject.loaders[1:]:
        pair = _Pair(subject, in_json if in_json and loader is not in_json else subject.loaders[0], loader, rows)
        difference = pair.difference()
        if (difference is None or difference[0] == "note") and (token := _renumbered(pair)):
            difference = "error", "other ids", token
        if difference:
            yield _finding(pair, *difference)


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
    whole = {token.content for token in subject.gguf.spec.added_tokens}
    if as_text := [token for token in other.loaded.description.added if token not in whole]:
        return f"llama.cpp splits up {as_text[0]}. {NOT_CONTROL}"
    return (
        f"llama.cpp splits text by a pre-tokenizer of its own, here {subject.gguf.keys.get('pre', 'default')}. Make "
        "the file again with `hubtok export --format gguf --converter`, which refuses what llama.cpp cannot reproduce."
    )


def _other_settings(subject: Subject, other: Subject) -> Iterator[Finding]:
    """What differs besides a text's ids. A fine-tune may change any of these on purpose."""
    if subject.gguf or other.gguf:
        return
    parts: dict[str, Callable[[Subject], object]] = {
        "tokens": lambda one: one.loaded.description.vocab,
        "special tokens": lambda one: (one.loaded.description.roles, one.loaded.description.specials),
        "decoding": lambda one: one.loaded.decode(one.loaded.ids([*PROBES, "so , it 's ."])),
        "chat template": lambda one: one.chat.texts,
    }
    if subject.has_model_config and other.has_model_config:
        parts["generation config"] = lambda one: dict(family_of({}).named_ids(one.store.json(GENERATION_CONFIG)))
    if differing := [name for name, part in parts.items() if part(subject) != part(other)]:
        yield Finding("note", "against", f"It differs from {other.name} in its {listing(differing)}.")


def with_another(subject: Subject, other: Subject, rows: Sequence[str]) -> Iterator[Finding | Unchecked]:
    """Compare two tokenizers as their users get them. A GGUF may follow tokenizer.json where transformers does not."""
    if not (subject.loaders and other.loaders):
        if moved := _other_ids(subject, other):
            ids = {one.name: [one.loaded.description.vocab[moved[0]]] for one in (subject, other)}
            message = f"It has other tokens than {other.name}. {_advice_against(subject, other)}"
            yield Finding("error", "against", message, Proof(moved[0], ids))
        yield Unchecked("against", f"No text was compared with {other.name}, since one of the two was not run.")
        return
    yield from _other_settings(subject, other)
    ours_name = LLAMA_CPP if subject.gguf else subject.name
    first = replace(subject.loaders[0], name=ours_name)
    theirs_name = other.name if other.name != ours_name else "--against"
    theirs = replace(other.loaders[0], name=theirs_name)
    difference = _Pair(subject, first, theirs, rows, subject.chat.texts).difference()
    if difference is None:
        return
    severity, what, example = difference
    message = f"It gives {what} than {other.name}."
    in_json = [loader for loader in other.loaders[1:] if loader.name == TOKENIZER_JSON and subject.gguf]
    if severity == "error" and in_json:
        second = _Pair(subject, first, in_json[0], rows, subject.chat.texts).difference()
        if second is None or second[0] == "note":
            yield Finding("note", "against", f"It follows the {TOKENIZER_JSON} of {other.name}, not {AUTO}.", example)
            return
        _, what, example = second
    if severity == "error":
        message += f" {_advice_against(subject, other)}"
    yield Finding(severity, "against", message, example)
