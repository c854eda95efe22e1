"""Load tokenizers in a fresh process, so that nothing of the build's own state can make a broken one seem to work."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from hubtok.artifact.store import LOADED_FILES, Store
from hubtok.display import shortened
from hubtok.errors import LoadError, OutsideError, UnreadableError
from hubtok.records import JsonObject
from hubtok.stopping import on_forced_stop
from hubtok.tokenizer.sentencepiece_model import is_lone_model, transformers_files
from hubtok.tokenizer.spec import TokenizerSpec

PROBES = [
    "Hello, world! It's 3.14 o'clock.",
    "मराठी भाषा 'चांगला' वार्\u200dया राम'चा १२३।",
    "  two  spaces\tand a tab \n\nCRLF\r\nend ",
    "<0x41> <0xE0><0xA4> ▁ ▁a \x00 \x7f \ufeff\ufffd",
    "👩🏽\u200d💻 é e\u0301 ﬁ İ 中文。 \U0010ffff",
]

DEADLINE = 600  # seconds, for any answer from another process
_LOAD_DEADLINE = 60
_CHAT_DEADLINE = 5


class Description(NamedTuple):
    """What a loaded tokenizer says of itself."""

    class_name: str
    size: int  # len(tokenizer)
    base_size: int  # tokenizer.vocab_size
    vocab: dict[str, int]
    roles: dict[str, str]  # such as pad and eos
    specials: list[str]
    added: dict[str, list[bool]]  # for each token that is matched before any other step, the flags that say how
    backend: str | None  # tokenizer.json as it is once loaded
    delimiter: str | None  # only a CTC tokenizer has one
    changes_case: bool
    refusal: str | None  # what AutoTokenizer raised, if the class was guessed from the vocabulary's files


class Encoded(NamedTuple):
    ids: list[list[int]]
    changed: dict[int, str]  # what the texts that do not round-trip came back as


class Chat(NamedTuple):
    """What a chat template makes of a conversation."""

    text: str
    failure: str | None  # what the template raised instead


class DeadlineError(OutsideError):
    """The process did not answer in time."""


class Consumer(ExitStack):
    """The process in which tokenizers are loaded. It starts on first use, and ends with the `with` block."""

    def __init__(self) -> None:
        super().__init__()
        self._loaded: list[tuple[dict[str, bytes], Loaded]] = []

    @cached_property
    def _scratch(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="hubtok-", ignore_cleanup_errors=True)
        self.enter_context(on_forced_stop(folder.cleanup))
        return Path(self.enter_context(folder))

    @cached_property
    def _process(self) -> "subprocess.Popen[str]":
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_TOKEN")}
        environment |= {"HF_HUB_OFFLINE": "1", "TRANSFORMERS_VERBOSITY": "error", "HF_OIDC_RESOURCE": ""}
        command = [sys.executable, "-P", str(Path(__file__).with_name("consumer_process.py"))]
        log = self.enter_context((self._scratch / "log").open("wb"))
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment, text=True
        )
        self.enter_context(on_forced_stop(partial(_kill, process)))
        self.callback(_stop, process)
        return process

    def start(self) -> None:
        """Let the process import transformers while other work goes on."""
        self._process.poll()

    def ask(self, name: str, function: str, folder: Path, *arguments: object, seconds: float = DEADLINE) -> Any:
        """Call a function of consumer_process.py on the tokenizer in `folder`, which errors call `name`."""
        process = self._process
        assert process.stdin and process.stdout
        line, start = "", time.monotonic()
        deadline = threading.Timer(seconds, process.kill)
        deadline.daemon = True
        deadline.start()
        try:
            with suppress(OSError):  # the process has ended
                print(json.dumps([function, str(folder), *arguments]), file=process.stdin, flush=True)
                line = process.stdout.readline()
        finally:
            deadline.cancel()
        if not line and time.monotonic() - start >= seconds:
            del self._process  # the next question starts another
            raise DeadlineError(f"transformers did not answer about {name} in {seconds} seconds.")
        if not line:
            log = (self._scratch / "log").read_text(errors="replace").splitlines()
            last_line = log[-1] if log else ""
            raise OutsideError(f"The process that loads {name} ended with code {process.wait()}. {last_line}".strip())
        answer = json.loads(line)
        if "error" in answer:
            cause = " ".join(answer["error"].replace(str(folder), name).split())
            raise LoadError(f"transformers cannot load {name}: {shortened(cause, 400)}")
        return answer["result"]

    def load(self, store: Store) -> "Loaded":
        """Copy a store's tokenizer files to where the process can load them. The same files are copied once."""
        if not store.has_tokenizer:
            raise LoadError(f"{store.name} holds no tokenizer: it has no tokenizer.json, vocab.json or the like.")
        files = store.subset(LOADED_FILES)
        if is_lone_model(store):
            files |= transformers_files(store)
        for known, loaded in self._loaded:
            if known == files:
                return loaded.named(store.name)
        folder = self._scratch / str(len(self._loaded))
        folder.mkdir()
        for name, data in files.items():
            (folder / name).write_bytes(data)
        self._loaded.append((files, Loaded(self, store.name, folder)))
        return self._loaded[-1][1]


def _kill(process: "subprocess.Popen[str]") -> None:
    """Kill the process and wait for its end. Another thread may be reading its output."""
    process.kill()
    process.wait()


def _stop(process: "subprocess.Popen[str]") -> None:
    """Kill the process, and wait for its output to close.

    On Windows a virtual environment's python.exe is only a launcher. Its child holds the log open until it ends too.
    """
    process.kill()
    with suppress(OSError, subprocess.TimeoutExpired):
        process.communicate(timeout=10)


class Loaded:
    """A tokenizer as `AutoTokenizer.from_pretrained(folder)` gives it."""

    def __init__(self, consumer: Consumer, name: str, folder: Path) -> None:
        self.name = name
        self._consumer = consumer
        self._folder = folder

    def named(self, name: str) -> "Loaded":
        """The same tokenizer, under the name that messages should give it."""
        return self if name == self.name else Loaded(self._consumer, name, self._folder)

    def _ask(self, function: str, *arguments: object, seconds: float = DEADLINE) -> Any:
        return self._consumer.ask(self.name, function, self._folder, *arguments, seconds=seconds)

    @cached_property
    def description(self) -> Description:
        """Its vocabulary, its special tokens and its class."""
        return Description(**self._ask("describe"))

    def load_in_time(self) -> None:
        """Some classes take hours over another model's vocabulary."""
        try:
            self._ask("ids", ["a"], False, seconds=_LOAD_DEADLINE)
        except DeadlineError as error:
            raise UnreadableError(f"{error} Its vocabulary may be another model's, or the machine too busy.") from None

    @cached_property
    def backend(self) -> TokenizerSpec | None:
        """The tokenizer as it is once loaded. None for one that is written in Python."""
        return self._parsed(self.description.backend)

    @cached_property
    def backend_in_file(self) -> TokenizerSpec | None:
        """Its tokenizer.json as `tokenizers` reads it, before transformers alters it. None if it has no such file."""
        text = self._ask("backend_in_file")
        return self.backend if text == self.description.backend else self._parsed(text)

    def _parsed(self, text: str | None) -> TokenizerSpec | None:
        return TokenizerSpec.from_json(json.loads(text), self.name) if text else None

    @property
    def spec(self) -> TokenizerSpec:
        """Its `backend`, where it must have one."""
        if self.backend is None:
            raise LoadError(
                f"{self.name} is a {self.description.class_name}, which has no tokenizer.json. Name another."
            )
        return self.backend

    def attributes(self, names: list[str]) -> JsonObject:
        """The loaded tokenizer's attributes of these names, where it has them."""
        return self._ask("attributes", names) if names else {}

    def own_methods(self) -> list[str]:
        """The names that its class defines for one model, which a `PreTrainedTokenizerFast` would not have."""
        return cast(list[str], self._ask("own_methods"))

    def encode_pairs(self, pairs: list[tuple[str, str]]) -> dict[str, list[list[int]]]:
        """The ids and the token type ids of each pair of texts."""
        return cast(dict[str, list[list[int]]], self._ask("encode_pairs", pairs))

    def chat_template(self) -> str | None:
        return cast(str | None, self._ask("chat_template"))

    def chat(self, messages: list[JsonObject], tools: list[JsonObject] | None = None) -> Chat:
        """Render a conversation with `apply_chat_template`, with the prompt for an answer if it lacks one."""
        self.load_in_time()  # so that loading again does not count towards the deadline
        try:
            return Chat(**self._ask("chat", messages, tools, seconds=_CHAT_DEADLINE))
        except DeadlineError:
            return Chat("", f"TimeoutError: it did not end in {_CHAT_DEADLINE} seconds")

    def model_config(self) -> JsonObject:
        """The numbers and flags of the config.json beside it, as `AutoConfig` gives them."""
        return cast(JsonObject, self._ask("model_config"))

    def decode(self, rows: list[list[int]]) -> list[str]:
        return cast(list[str], self._ask("decode", rows))

    def processor(self) -> tuple[str, JsonObject]:
        """The class that `AutoProcessor` gives, and its feature extractor's settings."""
        answer = self._ask("processor")
        return answer["class_name"], answer["settings"]

    def encode(self, texts: list[str], add_special_tokens: bool = False) -> Encoded:
        if not texts:
            return Encoded([], {})
        answer = self._ask("encode", texts, add_special_tokens)
        return Encoded(answer["ids"], {int(n): text for n, text in answer["changed"].items()})

    def ids(self, texts: list[str], add_special_tokens: bool = False) -> list[list[int]]:
        return cast(list[list[int]], self._ask("ids", texts, add_special_tokens))

    def token_starts(self, texts: list[str]) -> list[list[int]] | None:
        """For each text, where each token after the first starts; -1 is inside a character. None with no backend."""
        return cast(list[list[int]] | None, self._ask("token_starts", texts))

    @cached_property
    def unreachable(self) -> tuple[int, int] | None:
        """How many tokens no text makes: those of one byte, and others. None if that cannot be told."""
        answer = self._ask("unreachable", self.backend.raw_bytes()) if self.backend else None
        return (answer[0], answer[1]) if answer else None

    @property
    def unreachable_tokens(self) -> int:
        """How many tokens of several bytes the model is known never to choose, even for their own text."""
        return self.unreachable[1] if self.unreachable else 0
