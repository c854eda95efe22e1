"""The `gguf` export: a vocabulary with no weights, as llama.cpp reads it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from gguf import GGUFValueType, GGUFWriter, TokenType

from hubtok.artifact.store import Store
from hubtok.tokenizer.chat import ChatTrial
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.exports import Exported
from hubtok.tokenizer.exports.runtime_checks import require_exact, runtime_refusal
from hubtok.tokenizer.llama_cpp import pre_tokenizer
from hubtok.tokenizer.runtimes import RUNTIMES, traits_of
from hubtok.tokenizer.spec import Bpe, TokenizerSpec

LLAMA_CPP = RUNTIMES["llama.cpp"]
_IDLE_MERGE = "ÿ ÿ"  # llama.cpp must have a merge, and no text holds the byte 0xFF
_NO_EOS = "There is no eos token, so llama.cpp stops generating at id 11. Name one in `options.special_tokens`."
_NO_NFC = "llama.cpp does not put text in NFC as transformers does, so text in another form may get other ids."


def _token_type(tokenizer: TokenizerSpec, number: int) -> TokenType:
    if number not in tokenizer.tokens:
        return TokenType.UNUSED
    if number not in tokenizer.added:
        return TokenType.NORMAL
    return TokenType.CONTROL if tokenizer.added[number].special else TokenType.USER_DEFINED


def _add_tokens(writer: GGUFWriter, tokenizer: TokenizerSpec) -> None:
    ids = range(max(tokenizer.tokens) + 1)
    writer.add_token_list([tokenizer.tokens.get(number, f"[PAD{number}]") for number in ids])
    writer.add_token_types([_token_type(tokenizer, number) for number in ids])
    merges = [" ".join(pair) for pair in tokenizer.model.merges] if isinstance(tokenizer.model, Bpe) else []
    writer.add_token_merges(merges or [_IDLE_MERGE])


def _framing(loaded: Loaded) -> tuple[list[int], list[int]]:
    """The ids that the tokenizer puts before a text, and after it."""
    (plain,) = loaded.ids(["a"])
    (framed,) = loaded.ids(["a"], add_special_tokens=True)
    start = framed.index(plain[0])
    return framed[:start], framed[start + len(plain) :]


def special_keys(loaded: Loaded, stop_ids: Sequence[int] = ()) -> dict[str, int | bool]:
    """The keys under `tokenizer.ggml` that name the special tokens, and say which are added to each text.

    llama.cpp stops on the eos and on two more tokens: the one that ends a turn, and then others of `stop_ids`.
    """
    before, after = _framing(loaded)
    if len(before) > 1 or len(after) > 1:
        raise runtime_refusal(loaded, LLAMA_CPP, "it puts at most one special token before a text, and one after")
    vocab = loaded.description.vocab
    ids = {role: vocab[token] for role, token in loaded.description.roles.items()}
    stops = [*after[:1], ids.get("eos"), vocab.get(ChatTrial(loaded).end_of_turn or ""), *stop_ids]
    distinct = dict.fromkeys(number for number in stops if number is not None)
    named = dict(zip(("eos", "eot", "eom"), distinct, strict=False))
    if (bos := before[0] if before else ids.get("bos", named.get("eos"))) is not None:
        named["bos"] = bos
    if "pad" in ids:
        named["padding"] = ids["pad"]
    keys = {f"{role}_token_id": number for role, number in named.items()}
    return keys | {"add_bos_token": bool(before), "add_eos_token": bool(after)}


def vocabulary_file(loaded: Loaded, pre: str) -> Exported:
    """A byte-level BPE tokenizer as GGUF, to be split by llama.cpp's splitter of the name `pre`."""
    with tempfile.TemporaryDirectory(prefix="hubtok-") as folder:
        path = Path(folder, "vocabulary.gguf")
        writer = GGUFWriter(path, "llama")
        writer.add_block_count(1)  # llama.cpp wants these three, though there is no model
        writer.add_context_length(1)
        writer.add_embedding_length(1)
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(pre)
        _add_tokens(writer, loaded.spec)
        keys = special_keys(loaded)
        for key, value in keys.items():
            sort = GGUFValueType.BOOL if isinstance(value, bool) else GGUFValueType.UINT32
            writer.add_key_value(f"tokenizer.ggml.{key}", value, sort)
        if template := loaded.chat_template():
            writer.add_chat_template(template)
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
        finally:
            writer.close()
        return Exported(path.read_bytes(), () if "eos_token_id" in keys else (_NO_EOS,), {"pre": pre})


def matching_pre(loaded: Loaded, spec: TokenizerSpec | None) -> tuple[str, tuple[str, ...]]:
    """The name of llama.cpp's splitter that equals the tokenizer's own, and what its user should know."""
    traits = traits_of(spec)
    require_exact(loaded, LLAMA_CPP, traits)
    pre = pre_tokenizer(traits.splits, traits.ignores_merges)
    assert pre is not None
    return pre.name, (*traits.caveats, *([_NO_NFC] if traits.is_like_qwen else []))


def write_gguf(store: Store, consumer: Consumer) -> Exported:
    loaded = consumer.load(store)
    pre, notes = matching_pre(loaded, loaded.backend_in_file or loaded.backend)
    exported = vocabulary_file(loaded, pre)
    return exported._replace(notes=(*exported.notes, *notes))
