"""Open the tokenizer that is to be checked, in each way in which its files can be loaded."""

import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from tokenizers import Tokenizer, normalizers

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import LOADED_FILES, MODEL_CONFIG, TOKENIZER_CONFIG, TOKENIZER_JSON, Store
from hubtok.display import shortened
from hubtok.engine.patterns import special_pattern
from hubtok.errors import InputError, LoadError, UnreadableError
from hubtok.tokenizer.chat import ChatTrial
from hubtok.tokenizer.checks.findings import Finding, Unchecked
from hubtok.tokenizer.compare import token_content
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.ctc import CHARACTER_CLASS, VOCAB_JSON, language_vocabularies
from hubtok.tokenizer.files import read_spec
from hubtok.tokenizer.gguf_file import PROGRAM, GgufTokenizer
from hubtok.tokenizer.sentencepiece_model import PIECE, id_shift, is_lone_model, model_file, read_model
from hubtok.tokenizer.spec import Bpe, TokenizerSpec, WordLevel, WordPiece, plain_ids
from hubtok.tokenizer.steps import Metaspace, NamedStep
from hubtok.tokenizer.toolkits import SPEECHBRAIN_MODEL

AUTO = "AutoTokenizer"
LLAMA_CPP = "llama.cpp"
GENERATION_CONFIG = "generation_config.json"
_MERGES = "merges.txt"
_VOCAB_TXT = "vocab.txt"

Encode = Callable[[list[str]], list[list[int]]]


@dataclass(frozen=True)
class Loader:
    """One way to get ids from a tokenizer's files."""

    name: str  # a file, or a library
    spec: TokenizerSpec  # its tokens at least
    encode: Encode  # with no special tokens round a text
    frame: Callable[[str], list[int]] | None = None  # with them; None if its file does not say which
    reads_added_tokens: bool = True


@dataclass
class Subject:
    """A tokenizer that is being checked."""

    store: Store
    loaded: Loaded  # for its tokens, roles and chat template. Only `loaders` say which ids a text gets.
    consumer: Consumer
    loaders: list[Loader]  # the first is the one that its users get; none if it cannot be run here
    loading: list[Finding | Unchecked] = field(default_factory=list)  # what went wrong in opening it
    gguf: GgufTokenizer | None = None

    @property
    def name(self) -> str:
        return self.store.name

    @property
    def uses_transformers(self) -> bool:
        """Whether `loaded` is what its users get."""
        return bool(self.loaders) and self.loaders[0].name == AUTO

    @property
    def has_model(self) -> bool:
        """Whether a model's weights or its config are with it."""
        if self.gguf:
            return self.gguf.rows is not None
        return any(name in (MODEL_CONFIG, GENERATION_CONFIG, "model.safetensors") for name in self.store.names)

    @cached_property
    def chat(self) -> ChatTrial:
        return ChatTrial(self.loaded)

    @property
    def unknown_id(self) -> int | None:
        description = self.loaded.description
        named = description.roles.get("unk") or (self.loaded.backend and self.loaded.backend.model.unk_token)
        return description.vocab.get(named or "") if not self.gguf or "unk" in description.roles else None


def transformers_loader(loaded: Loaded) -> Loader:
    spec = loaded.backend or TokenizerSpec(WordLevel(loaded.description.vocab))
    return Loader(AUTO, spec, loaded.ids, lambda text: loaded.ids([text], add_special_tokens=True)[0])


def _json_loader(store: Store) -> Loader:
    spec = read_spec(store)
    try:
        tokenizer = Tokenizer.from_buffer(store.read(TOKENIZER_JSON))
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Rust's panics are not Exceptions
        cause = shortened(str(error), 160)
        raise UnreadableError(f"The {TOKENIZER_JSON} of {store.name} is damaged ({cause}). Get it again.") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return Loader(TOKENIZER_JSON, spec, partial(plain_ids, tokenizer), lambda text: list(tokenizer.encode(text).ids))


def _lines(store: Store, name: str) -> list[str]:
    try:
        return re.split("\r?\n", store.read(name).decode().rstrip("\r\n"))
    except UnicodeError:
        raise UnreadableError(f"The {name} of {store.name} is not UTF-8 text. Get it again.") from None


def _vocab_json(store: Store) -> dict[str, int]:
    vocab = store.json(VOCAB_JSON)
    if not vocab or not all(isinstance(number, int) for number in vocab.values()):
        raise UnreadableError(f"The {VOCAB_JSON} of {store.name} does not map tokens to ids. Get it again.")
    return vocab


def _merges_txt(store: Store, vocab: dict[str, int], prefix: str) -> list[tuple[str, str]]:
    merges = []
    for number, line in enumerate(_lines(store, _MERGES), 1):
        left, _, right = line.partition(" ")
        if not line or line.startswith("#version"):
            continue
        if not {left, right, left + right.removeprefix(prefix)} <= vocab.keys():
            raise UnreadableError(
                f"Line {number:,} of the {_MERGES} of {store.name} does not join two tokens of its {VOCAB_JSON} into "
                "a third. Get both files again, from one tokenizer."
            )
        merges.append((left, right))
    return merges


def _plain_files_loader(store: Store, reference: Loader) -> Loader | None:
    """vocab.json with merges.txt, or vocab.txt. They hold only a model, so the other steps are the reference's."""
    model = reference.spec.model
    if isinstance(model, Bpe) and {VOCAB_JSON, _MERGES} <= store.names:
        name = f"{VOCAB_JSON} with {_MERGES}"
        vocab = _vocab_json(store)
        model = replace(model, merges=_merges_txt(store, vocab, model.continuing_subword_prefix or ""))
    elif isinstance(model, WordPiece) and _VOCAB_TXT in store.names:
        name = _VOCAB_TXT
        vocab = {token: number for number, token in enumerate(_lines(store, _VOCAB_TXT))}
    else:
        return None
    added = {token.content: token.id for token in reference.spec.added_tokens}
    spec = replace(reference.spec, model=replace(model, vocab=added | vocab))
    is_same = spec.tokens == reference.spec.tokens and model == reference.spec.model
    return Loader(name, spec, reference.encode if is_same else partial(plain_ids, spec.compile()))


def _before_sentencepiece(subject: Subject) -> Callable[[str], str]:
    """What the classes of ALBERT and XLNet do to a text before their model gets it."""
    config = subject.store.json(TOKENIZER_CONFIG) | subject.loaded.attributes(["do_lower_case", "keep_accents"])
    own = {step.type for step in subject.loaded.backend.normalizer} if subject.loaded.backend else set()
    steps = []
    if "StripAccents" in own and config.get("keep_accents") is False:
        steps += [normalizers.NFKD(), normalizers.StripAccents()]
    if "Lowercase" in own and config.get("do_lower_case"):
        steps.append(normalizers.Lowercase())
    return normalizers.Sequence(steps).normalize_str if steps else str


def _sentencepiece_loader(subject: Subject, name: str) -> Loader:
    """A .model, with its ids shifted as the tokenizer's class shifts them."""
    model, processor = read_model(subject.store, name)
    pieces = {piece.piece: number for number, piece in enumerate(model.pieces) if piece.type != PIECE.CONTROL}
    shift = id_shift(model, subject.loaded.description.vocab)
    ids = [number + shift for number in range(len(model.pieces))]
    if shift and subject.unknown_id is not None:
        ids[processor.unk_id()] = subject.unknown_id
    prepare = _before_sentencepiece(subject)

    def encode(texts: list[str]) -> list[list[int]]:
        return [[ids[number] for number in row] for row in processor.encode(list(map(prepare, texts)))]

    spelling = (Metaspace(), NamedStep("ByteFallback"))
    spec = TokenizerSpec(WordLevel({piece: ids[number] for piece, number in pieces.items()}), decoder=spelling)
    return Loader(name, spec, encode, reads_added_tokens=False)


def _ctc_loader(subject: Subject) -> Loader:
    """A CTC vocab.json, read as its config says: each character is a token, and a space is the word delimiter."""
    config = subject.store.json(TOKENIZER_CONFIG)
    vocab = language_vocabularies(subject.store).get(config.get("target_lang", "")) or _vocab_json(subject.store)
    delimiter = token_content(config.get("word_delimiter_token")) or "|"
    ids = vocab | {" ": vocab[delimiter]} if delimiter in vocab else vocab
    units = re.compile(special_pattern(tuple(filter(None, ids))) + "|.", re.DOTALL)
    is_upper = subject.loaded.description.changes_case and not "".join(t for t in vocab if len(t) == 1).islower()
    unknown = -1 if subject.unknown_id is None else subject.unknown_id

    def encode(texts: list[str]) -> list[list[int]]:
        rows = (units.findall(text.upper() if is_upper else text) for text in texts)
        return [[ids.get(unit, unknown) for unit in row] for row in rows]

    return Loader(VOCAB_JSON, TokenizerSpec(WordLevel(vocab)), encode, reads_added_tokens=False)


def _older_loaders(subject: Subject) -> Iterator[Loader]:
    """The loaders of the files that came before tokenizer.json."""
    store = subject.store
    if subject.loaded.description.class_name == CHARACTER_CLASS:
        yield _ctc_loader(subject)
    if plain := _plain_files_loader(store, subject.loaders[-1]):
        yield plain
    name = model_file(store)
    if name and (subject.loaded.backend or VOCAB_JSON not in store.names):  # else vocab.json numbers the pieces
        yield _sentencepiece_loader(subject, name)
    yield from (
        _sentencepiece_loader(subject, name) for name in filter(SPEECHBRAIN_MODEL.fullmatch, sorted(store.names))
    )


def _remote_class(store: Store) -> object:
    """The tokenizer's class, if the repo has code of its own for it."""
    classes = store.json(TOKENIZER_CONFIG).get("auto_map") or store.json(MODEL_CONFIG).get("auto_map") or {}
    named = classes.get(AUTO) if isinstance(classes, dict) else classes
    return next(filter(None, named), None) if isinstance(named, list) else named


def plainly_loaded(store: Store) -> Store:
    """The files, changed so that transformers runs tokenizer.json as it stands."""
    config = {key: value for key, value in store.json(TOKENIZER_CONFIG).items() if key != "auto_map"}
    return store.edited({TOKENIZER_CONFIG: json_bytes(config | {"tokenizer_class": "PreTrainedTokenizerFast"})})


def _load(store: Store, consumer: Consumer) -> tuple[Loaded, Finding | Unchecked | None]:
    """The tokenizer as `AutoTokenizer` loads it. If that cannot be had, its vocabulary file alone, and why."""
    problem: Finding | Unchecked
    if remote := _remote_class(store):
        problem = Unchecked("load", f"{AUTO} needs the repo's own code, {remote}, and hubtok runs no remote code.")
        failure = LoadError(f"Nothing was checked: {store.name} has no file that can be read alone. {problem.reason}")
    else:
        try:
            loaded = consumer.load(store)
            loaded.ids(["a"])
            return loaded, None
        except LoadError as error:
            failure = error
        problem = Finding("error", "load", f"{failure} Correct {TOKENIZER_CONFIG}, or the file that this names.")
        if re.search("ImportError|ModuleNotFoundError", str(failure)):
            problem = Unchecked("load", f"{AUTO} needs a library that is not installed. {failure}")
    own_file = TOKENIZER_JSON if TOKENIZER_JSON in store.names else model_file(store)
    if own_file is None:
        raise failure
    for stand_in in (
        plainly_loaded(store).edited({MODEL_CONFIG: None}),
        Store.of(store.name, store.subset([own_file])),
    ):
        try:
            loaded = consumer.load(stand_in)
            loaded.ids(["a"])
            return loaded, problem
        except LoadError:
            continue
    raise failure


def _refuse_damaged_files(store: Store) -> None:
    if not store.has_tokenizer:
        ggufs = sorted(name for name in store.names if name.lower().endswith(".gguf"))
        advice = f"Name a GGUF file on this disk, such as {ggufs[0]}." if ggufs else "Name the folder that has them."
        raise InputError(f"{store.name} holds no tokenizer.json, vocab.json, vocab.txt or .model. {advice}")
    for name in (*LOADED_FILES, GENERATION_CONFIG):
        if name.endswith(".json") and name != TOKENIZER_JSON:
            store.json(name)


def open_files(store: Store, consumer: Consumer) -> Subject:
    """A folder's or a repo's tokenizer. Raises `UnreadableError` if one of its files is damaged."""
    consumer.start()
    _refuse_damaged_files(store)
    in_json = [_json_loader(store)] if TOKENIZER_JSON in store.names else []
    loaded, problem = _load(store, consumer)
    subject = Subject(store, loaded, consumer, in_json, [problem] if problem else [])
    name = model_file(store)
    if name and not in_json and (problem or is_lone_model(store)):
        subject.loaders = [_sentencepiece_loader(subject, name)]
        return subject
    if not problem:
        subject.loaders.insert(0, transformers_loader(loaded))
    subject.loaders += list(_older_loaders(subject))
    return subject


def open_gguf(path: Path, consumer: Consumer) -> Subject:
    consumer.start()
    gguf = GgufTokenizer.read(path)
    store = gguf.store()
    subject = Subject(store, consumer.load(store), consumer, [], gguf=gguf)
    if shutil.which(PROGRAM) is None:
        reason = f"The file was not run, since there is no {PROGRAM} on the PATH. Install llama.cpp."
        subject.loading.append(Unchecked("load", reason))
        return subject
    try:
        gguf.run("a")
        subject.loaders.append(Loader(LLAMA_CPP, gguf.spec, gguf.encode, lambda text: gguf.run(text, add_bos=True)))
    except LoadError as error:
        subject.loading.append(Finding("error", "load", f"{error} Convert the model again, or upgrade llama.cpp."))
    return subject
