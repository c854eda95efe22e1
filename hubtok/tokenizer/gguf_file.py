"""The tokenizer inside a GGUF file, and running it in llama.cpp."""

import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGUFReader, TokenType

from hubtok.artifact.store import Store
from hubtok.display import shortened
from hubtok.errors import LoadError, UnreadableError
from hubtok.tokenizer import llama_cpp
from hubtok.tokenizer.consumer import DEADLINE
from hubtok.tokenizer.files import TokenizerConfig, write_tokenizer
from hubtok.tokenizer.sentencepiece_model import SPACE_MARK
from hubtok.tokenizer.spec import AddedToken, Bpe, TokenizerSpec, WordLevel
from hubtok.tokenizer.steps import ByteLevel, Metaspace, NamedStep, Split, Steps

PROGRAM = "llama-tokenize"
_ROLE_KEYS = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding", "sep": "seperator", "mask": "mask"}
_MATCHED_WHOLE = (TokenType.CONTROL, TokenType.UNKNOWN, TokenType.USER_DEFINED)


class _Reader(GGUFReader):
    """Takes each token's bytes without making a memory map of them, which is most of the library's time."""

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        ordered = np.dtype(dtype).newbyteorder(override_order or self.byte_order)
        return np.frombuffer(self.data, ordered, int(count), int(offset))


def is_gguf(place: str | Path) -> bool:
    return str(place).lower().endswith(".gguf")


@dataclass(frozen=True)
class GgufTokenizer:
    """The keys of a GGUF file that describe its tokenizer, less their `tokenizer.` and `ggml.`."""

    path: Path
    keys: dict[str, Any]
    rows: int | None  # of the model's embeddings, if the file has weights

    @classmethod
    def read(cls, path: Path) -> "GgufTokenizer":
        if not path.is_file():
            raise UnreadableError(f"There is no file {path}. A GGUF file on the Hub must be downloaded first.")
        try:
            reader = _Reader(path)
            fields = {name: field for name, field in reader.fields.items() if name.startswith("tokenizer.")}
            keys = {name.rpartition(".")[2]: field.contents() for name, field in fields.items()}
        except (ValueError, LookupError, OverflowError, TypeError) as error:
            cause = shortened(str(error), 80)
            raise UnreadableError(f"{path} is not a GGUF file, or is cut short ({cause}). Get it again.") from None
        if not isinstance(keys.get("tokens"), list) or not keys["tokens"]:
            raise UnreadableError(f"{path} holds no tokenizer. Of a model in several files, name the first.")
        rows = next((int(one.shape[-1]) for one in reader.tensors if one.name == "token_embd.weight"), None)
        return cls(path, keys, rows)

    @property
    def _added(self) -> tuple[AddedToken, ...]:
        typed = enumerate(zip(self.keys["tokens"], self.keys.get("token_type", ()), strict=False))
        return tuple(
            AddedToken(number, token, special=sort != TokenType.USER_DEFINED)
            for number, (token, sort) in typed
            if token and sort in _MATCHED_WHOLE
        )

    @cached_property
    def spec(self) -> TokenizerSpec:
        """Its tokens and merges, and how they are spelled. Only llama.cpp can say which ids a text gets."""
        family = self.keys.get("model")
        vocab = {token: number for number, token in reversed(list(enumerate(self.keys["tokens"])))}
        merges = [(left, right) for left, _, right in (pair.partition(" ") for pair in self.keys.get("merges", []))]
        normalizer: Steps = ()
        steps: Steps = (Metaspace(SPACE_MARK, split=False), NamedStep("ByteFallback"))
        if family == "gpt2":
            known = next((pre.splits for pre in llama_cpp.PRE_TOKENIZERS if pre.name == self.keys.get("pre")), ())
            steps = (*map(Split, known), ByteLevel(use_regex=False))
        elif family == "bert":  # llama.cpp takes any such vocabulary to be uncased
            normalizer = (NamedStep("NFD"), NamedStep("StripAccents"), NamedStep("Lowercase"))
        pre_tokenizer = steps if family == "gpt2" else ()
        return TokenizerSpec(Bpe(vocab, merges=merges), normalizer, pre_tokenizer, (), steps, self._added)

    def _token(self, key: str) -> str | None:
        number, tokens = self.keys.get(f"{key}_token_id"), self.keys["tokens"]
        return tokens[number] if isinstance(number, int) and 0 <= number < len(tokens) else None

    @property
    def stop_tokens(self) -> list[str]:
        named = filter(None, map(self._token, ("eos", "eot", "eom")))
        return list(dict.fromkeys([*named, *(name for name in llama_cpp.END_NAMES if name in self.keys["tokens"])]))

    def store(self) -> Store:
        """Files from which transformers loads the same tokens, roles and chat template."""
        roles = {role: token for role, key in _ROLE_KEYS.items() if (token := self._token(key))}
        settings = {"chat_template": self.keys["chat_template"]} if "chat_template" in self.keys else {}
        vocab = {token: number for number, token in self.spec.tokens.items()}
        spec = TokenizerSpec(WordLevel(vocab, self.keys["tokens"][0]), added_tokens=self._added)
        return Store.of(str(self.path), write_tokenizer(spec, TokenizerConfig(roles, self._added, settings=settings)))

    def run(self, text: str, add_bos: bool = False) -> list[int]:
        """The ids that llama.cpp gives a text. Raises `LoadError` if it cannot load the file."""
        with tempfile.TemporaryDirectory(prefix="hubtok-") as folder:
            prompt = Path(folder, "text")
            prompt.write_bytes(text.encode())
            command = [shutil.which(PROGRAM) or PROGRAM, "-m", str(self.path.absolute()), "-f", str(prompt)]
            command += ["--ids", "--no-escape", *([] if add_bos else ["--no-bos"])]
            try:
                done = subprocess.run(
                    command, capture_output=True, encoding="utf-8", errors="replace", check=False, timeout=DEADLINE
                )
            except subprocess.TimeoutExpired:
                raise LoadError(f"llama.cpp did not end on {self.path} in {DEADLINE} seconds.") from None
        lists = [line for line in done.stdout.splitlines() if line.startswith("[")]
        if done.returncode or not lists:
            causes = [line for line in done.stderr.splitlines() if "error" in line.lower() or "what()" in line]
            cause = causes[0].strip() if causes else f"it ended with code {done.returncode}"
            raise LoadError(f"llama.cpp fails on {self.path}: {shortened(cause, 200)}")
        return list(json.loads(lists[-1]))

    def encode(self, texts: list[str]) -> list[list[int]]:
        """The ids of each text. llama.cpp takes a second to start, so it gets them joined by a control token."""
        unknown = self._token("unknown")
        controls = [token for token in self._added if token.special and token.content != unknown]
        if len(texts) < 2 or not controls:
            return [self.run(text) for text in texts]
        between = next((token for token in controls if token.content == self._token("eos")), controls[0])
        parts = [text.split(between.content) for text in texts]
        groups: list[list[int]] = [[]]
        for number in self.run(between.content.join(texts)):
            if number == between.id:
                groups.append([])
            else:
                groups[-1].append(number)
        if len(groups) != sum(map(len, parts)):
            raise LoadError(f"llama.cpp does not take {between.content} for one token in {self.path}.")
        remaining = iter(groups)
        return [[number for _ in own for number in (between.id, *next(remaining))][1:] for own in parts]
