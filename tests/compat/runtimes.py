"""Encode and decode texts in each real runtime: by the way that the card gives, and by force where it gives none."""

import base64
import json
import os
import subprocess
from pathlib import Path

import gguf
import llama
import programs
import tiktoken
from sentencepiece import SentencePieceProcessor
from sentencepiece import sentencepiece_model_pb2 as schema

from hubtok.artifact.store import Store
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.exports.gguf import vocabulary_file
from hubtok.tokenizer.exports.sentencepiece import ModelPiece, unigram_model
from hubtok.tokenizer.llama_cpp import PRE_TOKENIZERS
from hubtok.tokenizer.runtimes import BYTE_PIECES, single_pattern, traits_of
from hubtok.tokenizer.spec import TokenizerSpec

SEPARATOR = "<|endoftext|>"


def export(cli, folder, format):
    return cli("export", folder, "--format", format, "--out", f"exported.{format}", "--force", "--json").json


def in_llama_cpp(cli, folder, texts):
    file = export(cli, folder, "gguf")["file"]
    with llama.server(llama.write_model("model.gguf", file)) as post:
        ids = [post("/tokenize", content=text, add_special=True)["tokens"] for text in texts]
        whole = "\n".join(texts[:300])
        assert post("/tokenize", content=whole)["tokens"] == llama.tokenize(file, whole)
        return [(row, post("/detokenize", tokens=row)["content"]) for row in ids]


def in_transformers_js(cli, folder, texts):
    environment = os.environ | {"NODE_PATH": str(programs.transformers_js() / "node_modules")}
    command = ["node", Path(__file__).with_name("encode.cjs"), Path(folder).absolute()]
    done = subprocess.run(command, input=json.dumps(texts).encode(), env=environment, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    return [tuple(row) for row in json.loads(done.stdout)]


def _through_tiktoken(pattern, ranks, specials, texts):
    encoding = tiktoken.Encoding("tried", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)
    return [(ids, encoding.decode(ids)) for ids in (encoding.encode(text, allowed_special="all") for text in texts)]


def in_tiktoken(cli, folder, texts):
    facts = export(cli, folder, "tiktoken")
    lines = map(str.split, Path(facts["file"]).read_text("ascii").splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    return _through_tiktoken(facts["pat_str"], ranks, facts["special_tokens"], texts)


def in_sentencepiece(cli, folder, texts):
    processor = SentencePieceProcessor(model_file=export(cli, folder, "sentencepiece")["file"])
    return [(ids, processor.decode(ids)) for ids in processor.encode(texts)]


AS_THE_CARD_SAYS = {
    "llama.cpp": in_llama_cpp,
    "transformers.js": in_transformers_js,
    "tiktoken": in_tiktoken,
    "sentencepiece": in_sentencepiece,
}


def _file(folder):
    return json.loads(Path(folder, "tokenizer.json").read_bytes())


def _unigram_gguf(tokenizer):
    """llama.cpp's own Unigram model, which writes a space as ▁."""
    writer = gguf.GGUFWriter("forced.gguf", "llama")
    for add in (writer.add_block_count, writer.add_context_length, writer.add_embedding_length):
        add(1)
    writer.add_tokenizer_model("t5")
    ids = sorted(tokenizer.tokens)
    escapes = {ord(" "): "▁", ord("▁"): "<a real ▁>", 0: "<0x00>"}
    writer.add_token_list([tokenizer.tokens[number].translate(escapes) for number in ids])
    writer.add_token_scores([score for _, score in tokenizer.model.vocab] + [0.0] * len(tokenizer.added))
    writer.add_token_types([gguf.TokenType.CONTROL if n in tokenizer.added else gguf.TokenType.NORMAL for n in ids])
    writer.add_unk_token_id(tokenizer.model.unk_id)
    writer.add_add_space_prefix(False)
    writer.add_remove_extra_whitespaces(False)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def _each_text_in_llama_cpp(tokenizer, texts):
    """One run of llama-tokenize on all the texts, with a special token between them."""
    (separator,) = (number for number, token in tokenizer.added.items() if token.content == SEPARATOR)
    rows = [[]]
    for number in llama.tokenize("forced.gguf", SEPARATOR.join(texts)):
        if number == separator:
            rows.append([])
        else:
            rows[-1].append(number)
    return rows


def forced_into_llama_cpp(folder, texts):
    tokenizer = TokenizerSpec.from_json(_file(folder))
    if tokenizer.model.type == "Unigram":
        _unigram_gguf(tokenizer)
        yield _each_text_in_llama_cpp(tokenizer, texts)
        return
    with Consumer() as consumer:
        loaded = consumer.load(Store.open(folder))
        for pre in sorted({pre.name for pre in PRE_TOKENIZERS} | {"default"}):
            Path("forced.gguf").write_bytes(vocabulary_file(loaded, pre).data)
            yield _each_text_in_llama_cpp(tokenizer, texts)


def forced_into_transformers_js(folder, texts):
    yield [ids for ids, _ in in_transformers_js(None, folder, texts)]


def forced_into_tiktoken(folder, texts):
    file = _file(folder)
    tokenizer = TokenizerSpec.from_json(file)
    ranks = {tokenizer.bytes_of(number): number for number in tokenizer.tokens if number not in tokenizer.added}
    splits = traits_of(tokenizer).splits
    yield [ids for ids, _ in _through_tiktoken(single_pattern(splits) or single_pattern(splits[:1]), ranks, {}, texts)]


def forced_into_sentencepiece(folder, texts):
    """Every token keeps its id, and what SentencePiece needs besides follows them. It normalises as it can."""
    file = _file(folder)
    tokenizer = TokenizerSpec.from_json(file)
    pieces = []
    for number in sorted(tokenizer.tokens):
        data = tokenizer.bytes_of(number)
        text = data.decode("utf-8", "ignore")
        if text.encode() == data and "\0" not in text and text not in BYTE_PIECES:
            is_scored = tokenizer.model.type == "Unigram" and number not in tokenizer.added
            pieces.append(ModelPiece(text, tokenizer.model.vocab[number][1] if is_scored else -number))
        elif len(data) == 1:
            pieces.append(ModelPiece(BYTE_PIECES[data[0]], 0, "BYTE"))
        else:
            pieces.append(ModelPiece(f"<no piece can be {number}>", 0, "CONTROL"))
    present = {piece.text for piece in pieces}
    pieces += [ModelPiece(name, 0, "BYTE") for name in BYTE_PIECES if name not in present]
    model = schema.ModelProto.FromString(unigram_model([*pieces, ModelPiece("<no such token>", 0, "UNKNOWN")], False))
    if tokenizer.model.type == "BPE":
        model.trainer_spec.model_type = schema.TrainerSpec.BPE
    yield SentencePieceProcessor(model_proto=model.SerializeToString()).encode(texts)


# Each gives the texts' ids for every way that someone might try.
BY_FORCE = {
    "llama.cpp": forced_into_llama_cpp,
    "transformers.js": forced_into_transformers_js,
    "tiktoken": forced_into_tiktoken,
    "sentencepiece": forced_into_sentencepiece,
}
