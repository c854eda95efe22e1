"""Open the tokenizer that is to be checked, in each way in which its files can be loaded."""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from tokenizers import Tokenizer, normalizers

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import (
    LFS_POINTER,
    LOADED_FILES,
    MODEL_CONFIG,
    OVERRIDING_FILES,
    TOKENIZER_CONFIG,
    TOKENIZER_JSON,
    Store,
)
from hubtok.display import shortened
from hubtok.engine.patterns import special_pattern
from hubtok.errors import InputError, LoadError, UnreadableError
from hubtok.families.family import PLAIN_CLASS
from hubtok.records import JsonObject
from hubtok.tokenizer.chat import ChatTrial
from hubtok.tokenizer.checks.findings import RESTORE, Change, Finding, Unchecked
from hubtok.tokenizer.checks.repair import changed_files
from hubtok.tokenizer.compare import token_content
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.ctc import CHARACTER_CLASS, VOCAB_JSON, delimiter_setting, language_vocabularies
from hubtok.tokenizer.gguf_file import PROGRAM, GgufTokenizer
from hubtok.tokenizer.model_config import ADAPTER_CONFIG, GENERATION_CONFIG, generates, text_config
from hubtok.tokenizer.sentencepiece_model import PIECE, id_shift, is_lone_model, model_file, read_model
from hubtok.tokenizer.spec import PARTS, Bpe, TokenizerSpec, WordLevel, WordPiece, plain_ids
from hubtok.tokenizer.steps import Metaspace, NamedStep
from hubtok.tokenizer.toolkits import SPEECHBRAIN_MODEL
from hubtok.tokenizer.weights import Weights

AUTO = "AutoTokenizer"
LLAMA_CPP = "llama.cpp"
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
    decode: Callable[[list[list[int]]], list[str]] | None = None


@dataclass
class Subject:
    store: Store
    loaded: Loaded  # for its tokens, roles and chat template. Only `loaders` say which ids a text gets.
    consumer: Consumer
    loaders: list[Loader]  # the first is the one that its users get; none if it cannot be run here
    loading: list[Finding | Unchecked] = field(default_factory=list)  # what went wrong in opening it
    gguf: GgufTokenizer | None = None
    defaults: JsonObject = field(default_factory=dict)  # of its config.json's class
    in_json: JsonObject = field(default_factory=dict)  # tokenizer.json
    set_aside: list[Finding] = field(default_factory=list)  # faults that `store` is rid of, so that checks can go on
    original: Store | None = None  # its files with those faults

    @property
    def stored(self) -> Store:
        return self.original or self.store

    @property
    def name(self) -> str:
        return self.store.name

    @property
    def uses_transformers(self) -> bool:
        """Whether `loaded` is what its users get."""
        return bool(self.loaders) and self.loaders[0].name == AUTO

    @property
    def has_model(self) -> bool:
        if self.gguf:
            return self.gguf.rows is not None
        return bool(self.store.names & {MODEL_CONFIG, ADAPTER_CONFIG} or self.weights.files)

    @property
    def has_model_config(self) -> bool:
        return not self.store.names.isdisjoint({MODEL_CONFIG, GENERATION_CONFIG})

    @cached_property
    def model_config(self) -> JsonObject:
        return self.defaults | text_config(self.store)

    @cached_property
    def configs(self) -> dict[str, JsonObject]:
        return {MODEL_CONFIG: self.model_config, GENERATION_CONFIG: self.store.json(GENERATION_CONFIG)}

    @cached_property
    def special_ids(self) -> set[int]:
        description = self.loaded.description
        return {description.vocab[token] for token in (*description.added, *description.roles.values())}

    @property
    def architecture(self) -> str:
        return str(self.model_config.get("architectures") or "")

    @property
    def generates(self) -> bool:
        return generates(self.store)

    @cached_property
    def weights(self) -> Weights:
        return Weights(self.store)

    @cached_property
    def chat(self) -> ChatTrial:
        return ChatTrial(self.loaded)

    @property
    def delimiter_repair(self) -> tuple[Change, ...]:
        """The change after which a CTC tokenizer takes a token of vocab.json for its word delimiter."""
        stated = token_content(self.store.json(TOKENIZER_CONFIG).get("word_delimiter_token")) or "|"
        known = [token for token in (stated, " ") if token in self.store.json(VOCAB_JSON)][:1]
        return tuple(Change(TOKENIZER_CONFIG, ("word_delimiter_token",), delimiter_setting(token)) for token in known)

    @property
    def unknown_id(self) -> int | None:
        description = self.loaded.description
        named = description.roles.get("unk") or (self.loaded.backend and self.loaded.backend.model.unk_token)
        return description.vocab.get(named or "") if not self.gguf or "unk" in description.roles else None


def transformers_loader(loaded: Loaded) -> Loader:
    spec = loaded.backend or TokenizerSpec(WordLevel(loaded.description.vocab))

    def encode(texts: list[str], add_special_tokens: bool = False) -> list[list[int]]:
        rows = loaded.ids(texts, add_special_tokens)
        if loaded.backend is None and any(number is None for row in rows for number in row):
            raise LoadError(f"{AUTO} gives an unknown character no id. Add the unknown token to the vocabulary.")
        return rows

    return Loader(AUTO, spec, encode, lambda text: encode([text], True)[0], decode=loaded.decode)


def _ids(tokenizer: Tokenizer, texts: list[str], add_special_tokens: bool = False) -> list[list[int]]:
    try:
        return plain_ids(tokenizer, texts, add_special_tokens)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Rust's panics are not Exceptions
        raise LoadError(f"tokenizers fails on a text: {shortened(str(error), 160)}. {RESTORE}") from None


def _json_loader(store: Store, in_json: JsonObject) -> Loader:
    """Its steps are taken as `tokenizers` reads them, since that fills in what a file leaves out."""
    try:
        tokenizer = Tokenizer.from_buffer(store.read(TOKENIZER_JSON))
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Rust's panics are not Exceptions
        cause = shortened(str(error), 160)
        raise UnreadableError(f"The {TOKENIZER_JSON} of {store.name} is damaged ({cause}). Get it again.") from None
    steps = {part: json.loads(step.__getstate__()) for part in PARTS if (step := getattr(tokenizer, part)) is not None}
    spec = TokenizerSpec.from_json(in_json | steps, store.name)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    encode, decode = partial(_ids, tokenizer), partial(tokenizer.decode_batch, skip_special_tokens=False)
    return Loader(TOKENIZER_JSON, spec, encode, lambda text: _ids(tokenizer, [text], True)[0], True, decode)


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
        if not (left in vocab and right in vocab and left + right.removeprefix(prefix) in vocab):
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
    return Loader(name, spec, reference.encode if is_same else partial(_ids, spec.compile()))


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
    for name in filter(SPEECHBRAIN_MODEL.fullmatch, sorted(store.names)):
        yield _sentencepiece_loader(subject, name)


def _remote_class(store: Store) -> object:
    """The tokenizer's class, if the repo has code of its own for it."""
    classes = store.json(TOKENIZER_CONFIG).get("auto_map") or store.json(MODEL_CONFIG).get("auto_map") or {}
    named = classes.get(AUTO) if isinstance(classes, dict) else classes
    return next(filter(None, named), None) if isinstance(named, list) else named


PLAINLY = Change(TOKENIZER_CONFIG, ("tokenizer_class",), PLAIN_CLASS)  # so that it runs tokenizer.json as it stands


def _plainly_loaded(store: Store) -> Store:
    config = {key: value for key, value in store.json(TOKENIZER_CONFIG).items() if key != "auto_map"}
    return store.edited({TOKENIZER_CONFIG: json_bytes(config | {"tokenizer_class": PLAIN_CLASS}), MODEL_CONFIG: None})


def _tried(store: Store, consumer: Consumer) -> Loaded | LoadError:
    try:
        loaded = consumer.load(store)
        loaded.load_in_time()
    except LoadError as error:
        return error
    return loaded


def _guessed(store: Store, loaded: Loaded) -> Finding | None:
    """A vocabulary's files by themselves promise no class. A folder with a config does."""
    description = loaded.description
    if description.refusal is None:
        return None
    if TOKENIZER_CONFIG not in store.names:
        return Finding("note", "load", f"No file names a class for {AUTO}. It was tried as a {description.class_name}.")
    message = f"{AUTO} cannot load {store.name}: {shortened(' '.join(description.refusal.split()), 200)}"
    return Finding("error", "load", message, repair=(PLAINLY,), about=("class",))


def _load(store: Store, consumer: Consumer) -> tuple[Loaded, Finding | Unchecked | None]:
    """The tokenizer as `AutoTokenizer` loads it. If that cannot be had, its vocabulary file alone, and why."""
    problem: Finding | Unchecked
    if remote := _remote_class(store):
        problem = Unchecked("load", f"{AUTO} needs the repo's own code, {remote}, and hubtok runs no remote code.")
        failure = LoadError(f"Nothing was checked: {store.name} has no file that can be read alone. {problem.reason}")
    elif isinstance(tried := _tried(store, consumer), Loaded):
        return tried, None
    elif re.search("ImportError|ModuleNotFoundError", str(failure := tried)):
        problem = Unchecked("load", f"{AUTO} needs a library that is not installed. {failure}")
    else:
        bare = _tried(store.edited({MODEL_CONFIG: None}), consumer)
        is_models = isinstance(bare, Loaded) and not bare.description.refusal
        problem = Finding("error", "load", f"{failure} {f'The cause is in {MODEL_CONFIG}.' if is_models else RESTORE}")
    own_file = TOKENIZER_JSON if TOKENIZER_JSON in store.names else model_file(store)
    for stand_in in (_plainly_loaded(store), Store.of(store.name, store.subset([own_file]))) if own_file else ():
        if isinstance(tried := _tried(stand_in, consumer), Loaded):
            return tried, problem
    raise failure


def unread_files(store: Store) -> tuple[str, ...]:
    """The older files, if the config has what makes transformers pass over them."""
    return OVERRIDING_FILES if "added_tokens_decoder" in store.json(TOKENIZER_CONFIG) else ()


def _in_the_way(store: Store, in_json: JsonObject) -> Iterator[tuple[Finding, Mapping[str, bytes | None]]]:
    """Each fault that would make other checks fail for no fault of theirs, with the edits that set it aside."""
    if isinstance(model := in_json.get("model"), dict) and model.get("dropout"):
        repair = (Change(TOKENIZER_JSON, ("model", "dropout"), None),)
        message = f"{TOKENIZER_JSON} has BPE dropout on, so a text gets other ids each time."
        yield Finding("error", "configs", message, repair=repair), changed_files(store, repair)
    for name in unread_files(store):
        try:
            store.json(name)
        except UnreadableError:
            yield Finding("note", "configs", f"{name} is damaged. transformers does not read it."), {name: None}


def _refuse_damaged_files(store: Store) -> None:
    if not store.has_tokenizer:
        ggufs = sorted(name for name in store.names if name.lower().endswith(".gguf"))
        advice = f"Name a GGUF file on this disk, such as {ggufs[0]}." if ggufs else "Name the folder that has them."
        raise InputError(f"{store.name} holds no tokenizer.json, vocab.json, vocab.txt or .model. {advice}")
    for name, data in store.subset([*LOADED_FILES, GENERATION_CONFIG]).items():
        if data.startswith(LFS_POINTER):
            raise UnreadableError(f"The {name} of {store.name} is only a pointer of Git LFS. Run `git lfs pull`.")
        if name.endswith(".json") and name not in (TOKENIZER_JSON, *unread_files(store)):
            store.json(name)


def _open_config(subject: Subject) -> None:
    try:
        subject.defaults = subject.loaded.model_config() if MODEL_CONFIG in subject.store.names else {}
    except LoadError as error:
        subject.loading.append(Finding("error", "load", f"{error} The cause is in {MODEL_CONFIG}.", about=("config",)))


def open_files(store: Store, consumer: Consumer) -> Subject:
    """A folder's or a repo's tokenizer. Raises `UnreadableError` if one of its files is damaged."""
    consumer.start()
    _refuse_damaged_files(store)
    in_json = store.json(TOKENIZER_JSON)
    if faults := list(_in_the_way(store, in_json)):
        rid = store.edited({name: data for _, edits in faults for name, data in edits.items()})
        return replace(open_files(rid, consumer), set_aside=[finding for finding, _ in faults], original=store)
    loaders = [_json_loader(store, in_json)] if TOKENIZER_JSON in store.names else []
    loaded, problem = _load(store, consumer)
    subject = Subject(store, loaded, consumer, loaders, [problem] if problem else [], in_json=in_json)
    name = model_file(store)
    if name and not loaders and (problem or is_lone_model(store)):
        subject.loaders = [_sentencepiece_loader(subject, name)]
        return subject
    if not problem:
        subject.loaders.insert(0, transformers_loader(loaded))
        subject.loading += filter(None, [_guessed(store, loaded)])
        _open_config(subject)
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
