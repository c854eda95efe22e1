"""The `gguf` export: a vocabulary with no weights, as llama.cpp reads it."""

import tempfile
from pathlib import Path

from gguf import GGUFWriter, TokenType

from hubtok.artifact.store import Store
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.exports import Exported
from hubtok.tokenizer.exports.runtime_checks import require_exact, runtime_refusal
from hubtok.tokenizer.llama_cpp import pre_tokenizer
from hubtok.tokenizer.runtimes import RUNTIMES, traits_of
from hubtok.tokenizer.spec import Bpe, TokenizerSpec

_LLAMA_CPP = RUNTIMES["llama.cpp"]
_IDLE_MERGE = "ÿ ÿ"  # llama.cpp must have a merge, and no text holds the byte 0xFF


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
    ((first, *rest),) = loaded.encode(["a"]).ids
    (with_specials,) = loaded.encode(["a"], add_special_tokens=True).ids
    start = with_specials.index(first)
    return with_specials[:start], with_specials[start + 1 + len(rest) :]


def _add_special_ids(writer: GGUFWriter, loaded: Loaded) -> tuple[str, ...]:
    """Name the bos, eos and pad tokens, and say which are added to each text. Returns what the user should know."""
    before, after = _framing(loaded)
    if len(before) > 1 or len(after) > 1:
        raise runtime_refusal(loaded, _LLAMA_CPP, "it puts at most one special token before a text, and one after")
    ids = {role: loaded.description.vocab[token] for role, token in loaded.description.roles.items()}
    eos = after[0] if after else ids.get("eos")
    bos = before[0] if before else ids.get("bos", eos)
    writer.add_add_bos_token(bool(before))
    writer.add_add_eos_token(bool(after))
    if bos is not None:
        writer.add_bos_token_id(bos)
    if "pad" in ids:
        writer.add_pad_token_id(ids["pad"])
    if eos is None:
        return ("There is no eos token, so llama.cpp stops generating at id 11. Name one in `options.special_tokens`.",)
    writer.add_eos_token_id(eos)
    return ()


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
        notes = _add_special_ids(writer, loaded)
        template = loaded.attributes(["chat_template"]).get("chat_template")
        if isinstance(template, str):
            writer.add_chat_template(template)
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
        finally:
            writer.close()
        return Exported(path.read_bytes(), notes, {"pre": pre})


def write_gguf(store: Store, consumer: Consumer) -> Exported:
    """The vocabulary, with the name of the splitter of llama.cpp's that equals the tokenizer's own."""
    loaded = consumer.load(store)
    traits = traits_of(loaded.backend)
    require_exact(loaded, _LLAMA_CPP, traits)
    pre = pre_tokenizer(traits.splits, traits.ignores_merges)
    assert pre is not None
    exported = vocabulary_file(loaded, pre.name)
    return exported._replace(notes=(*exported.notes, *traits.caveats))
