import hashlib
import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest
import reference
import tiktoken
import torch
from helpers import GPT2, MODES, bpe, built, files_of, load, posix_only, recipe, write
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load as load_arrays
from safetensors.numpy import save

import hubtok
from hubtok import torch as prefix

TOKENS = st.lists(st.none() | st.lists(st.sampled_from([0, 1, 97, 255]), max_size=6).map(bytes), max_size=60)


def table_of(tokenizer, **options):
    return prefix.load_prefix_table(
        built("prefix-table", options={"tokenizer": tokenizer, **options}, out="tables").folder
    )


def sha256(table):
    return hashlib.sha256(table.numpy().astype("<i8").tobytes()).hexdigest()


@pytest.fixture
def gpt2(hub, model):
    hub.seed(GPT2, files_of(model(GPT2)))
    return model(GPT2)


@given(TOKENS, st.sampled_from([1, 2, 3, 8, 64]))
def test_generated_vocabularies_and_their_buckets(tokens, buckets):
    parts = [prefix.build_prefix_table_bucket(64, bucket, buckets, tokens) for bucket in range(buckets)]
    assert torch.stack(parts).amax(0).tolist() == reference.prefix_table(tokens, 64)


def brute_force_bytes(folder):
    """By way of transformers, and none of hubtok's reading."""
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    tokenizer, byte_of = load(folder), {char: byte for byte, char in bytes_to_unicode().items()}
    special = {number for number, token in tokenizer.added_tokens_decoder.items() if token.special}
    byte_level = "ByteLevel" in str(tokenizer.backend_tokenizer.decoder)
    return [
        None if n in special else bytes(map(byte_of.get, token)) if byte_level else token.replace("▁", " ").encode()
        for n, token in enumerate(tokenizer.convert_ids_to_tokens(range(len(tokenizer))))
    ]


@pytest.mark.parametrize("repo", [GPT2, "openai/whisper-tiny", "FacebookAI/xlm-roberta-base"])
@pytest.mark.slow
def test_real_tokenizers_give_the_brute_force_table(model, repo):
    tokens, table = brute_force_bytes(model(repo)), table_of(model(repo))
    assert table.tolist() == reference.prefix_table(tokens, len(tokens))
    loaded = prefix.load_token_bytes(model(repo))
    for count in (1, 2, 3, 8, 64):
        parts = [prefix.build_prefix_table_bucket(len(table), bucket, count, loaded) for bucket in range(count)]
        assert torch.equal(torch.stack(parts).amax(0), table)


@pytest.mark.parametrize(("span", "segmentation"), MODES)
def test_our_own_tokenizers_in_every_mode(span, segmentation):
    folder = hubtok.build(bpe(span=span, segmentation=segmentation)).folder
    tokens, tokenizer, text = prefix.load_token_bytes(folder), load(folder), "मराठी ▁ भाषा 😀"
    assert tokens[:256] == [bytes([byte]) for byte in range(256)]
    assert b"".join(tokens[number] for number in tokenizer(text).input_ids) == text.encode()
    assert prefix.load_token_bytes(tokenizer) == tokens
    assert table_of(folder, vocab_size=512).tolist() == reference.prefix_table([*tokens[:398], None, None], 512)


def test_sentencepiece_style_bytes_and_the_lower_of_two_ids():
    vocab = {"<unk>": 0, "<0x61>": 1, "a": 2, "ab": 3, "▁": 4, "▁a": 5, "<unk>x": 6}
    model = {"type": "BPE", "vocab": vocab, "merges": [], "byte_fallback": True, "unk_token": "<unk>"}
    write("t/tokenizer.json", json.dumps({"model": model, "decoder": {"type": "Metaspace", "replacement": "▁"}}))
    assert table_of("./t").tolist() == [-1, -1, -1, 1, -1, 4, -1]


def test_gpt2_by_every_route_is_the_reference_table(gpt2, expected, monkeypatch):
    def offline(name):
        raise OSError("no route")

    monkeypatch.setattr(tiktoken, "get_encoding", offline)
    for name in ("vocab.json", "merges.txt", "config.json"):
        write(f"old/{name}", (gpt2 / name).read_bytes())
    for tokenizer in (GPT2, "tiktoken:gpt2", "./old"):
        assert sha256(table_of(tokenizer, vocab_size=50304)) == expected["prefix"]["sha256"]
    assert sha256(prefix.build_prefix_table_bucket(50304, 0, 1)) == expected["prefix"]["sha256"]
    with pytest.raises(hubtok.OutsideError, match="cannot download cl100k_base"):
        table_of("tiktoken:cl100k_base")


def test_a_tiktoken_encoding_with_holes(monkeypatch):
    ranks = {b"a": 0, b"ab": 1, b"<": 3}
    encoding = tiktoken.Encoding("tiny", pat_str=".", mergeable_ranks=ranks, special_tokens={"<end>": 4})
    monkeypatch.setattr(tiktoken, "get_encoding", lambda name: encoding)
    assert table_of("tiktoken:o200k_base").tolist() == [-1, 0, -1, -1, -1]


def test_refusals_give_the_reason(cli, model, gpt2):
    for options, reason in (
        ({"tokenizer": model("google-bert/bert-base-uncased")}, "WordPiece"),
        ({"tokenizer": built(rows=["a"], out="ctc").folder}, "not bytes"),
        ({"vocab_size": 50000}, "has 50,257 ids"),
        ({"tokenizer": "tiktoken:gpt3"}, "Did you mean gpt2"),
    ):
        assert reason in cli("build", recipe("prefix-table", options=options), code=2).err
    for bucket, count in ((2, 2), (-1, 2), (0, 0)):
        with pytest.raises(ValueError, match="no bucket"):
            prefix.build_prefix_table_bucket(9, bucket, count, [b"a"])


@pytest.mark.parametrize(
    "wrong",
    [[-1, 0, 0, -1], [-1, 0, -1, -1], [-1, 0, 1, 0], [-1, 0, 1]],
    ids=["a shorter prefix", "no prefix", "a prefix in the padding", "a row short"],
)
def test_verification_notices_a_wrong_table(cli, spoil, wrong):
    model = {"type": "BPE", "vocab": {"a": 0, "ab": 1, "abc": 2}, "merges": []}
    write("t/tokenizer.json", json.dumps({"model": model, "decoder": {"type": "ByteLevel"}}))
    assert table_of("./t", vocab_size=4).tolist() == [-1, 0, 1, -1]
    spoil(
        "prefix_table.safetensors", lambda data: save({name: np.array(wrong, np.int64) for name in load_arrays(data)})
    )
    assert "Verification failed" in cli("build", "recipe.yaml", code=3).err
    assert not os.listdir("dist")


@posix_only("it names the loopback interface, and a store by a POSIX path")
def test_two_gloo_ranks_make_the_reference_table(gpt2, expected, tmp_path):
    script = f"""
import hashlib, sys, torch.distributed as ranks, hubtok.torch
ranks.init_process_group("gloo", init_method="file://{tmp_path}/store", rank=int(sys.argv[1]), world_size=2)
print(hashlib.sha256(hubtok.torch.distributed_prefix_table(50304).numpy().tobytes()).hexdigest())
ranks.destroy_process_group()
"""
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ranks = [
        subprocess.Popen([sys.executable, "-c", script, rank], stdout=subprocess.PIPE, env=loopback) for rank in "01"
    ]
    assert [rank.communicate(timeout=200)[0].decode().strip() for rank in ranks] == [expected["prefix"]["sha256"]] * 2


def test_the_loss_is_the_one_worked_out_by_hand():
    table = torch.tensor([-1, 0, 1])
    logits = torch.tensor([[[1.0, 1, 2], [1, 3, 4], [9, 9, 9], [5, 5, 5]]]).log()
    loss = prefix.prefix_loss(logits, torch.tensor([[1, 2, 0, -100]]), table)
    assert loss.item() == pytest.approx(-(math.log(1 / 4) + math.log(3 / 8)) / 2)
    assert prefix.prefix_loss(logits, torch.tensor([[1, 2, 0, 2]]), table, ignore_index=2).item() == pytest.approx(
        math.log(4)
    )


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "int32", "uint32", "uint64"])
def test_the_loss_takes_targets_of_any_integer_type(dtype):
    table = torch.arange(200) - 1
    logits = torch.randn(4, 200, generator=torch.Generator().manual_seed(0))
    targets = torch.tensor([0, 3, 156, 199])  # 156 is the byte that -100 wraps round to
    right = prefix.prefix_loss(logits, targets, table)
    assert prefix.prefix_loss(logits, targets.to(getattr(torch, dtype)), table) == right
    assert prefix.prefix_loss(logits, targets, table.int()) == right


def test_the_loss_is_zero_with_a_gradient_when_no_target_has_a_prefix():
    logits = torch.randn(2, 3, requires_grad=True)
    (loss := prefix.prefix_loss(logits, torch.tensor([0, -100]), torch.tensor([-1, 0, 1]))).backward()
    assert (loss.item(), logits.grad.abs().sum().item()) == (0, 0)


def test_a_tiny_gpt2_trains_with_the_loss(gpt2):
    from transformers import GPT2Config, GPT2LMHeadModel

    hubtok.run(recipe("prefix-table", options={"vocab_size": 50304}))
    table, losses = prefix.load_prefix_table("tester/tok", device="cpu"), []
    ids = load(gpt2)("Tokenizers shorten sentences considerably.", return_tensors="pt").input_ids
    torch.manual_seed(0)
    network = GPT2LMHeadModel(GPT2Config(vocab_size=50304, n_embd=16, n_layer=1, n_head=2, n_positions=16))
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(15):
        optimizer.zero_grad()
        output = network(ids, labels=ids)
        losses.append(prefix.prefix_loss(output.logits[:, :-1], ids[:, 1:], table))
        (output.loss + losses[-1]).backward()
        optimizer.step()
    by_hand = [-output.logits[0, n].log_softmax(0)[table[t]].item() for n, t in enumerate(ids[0, 1:]) if table[t] >= 0]
    assert losses[-1].item() == pytest.approx(sum(by_hand) / len(by_hand))
    assert losses[-1] < losses[0] - 2


def test_importing_downloads_nothing_and_names_the_extra(hub):
    subprocess.run([sys.executable, "-c", "import hubtok.torch"], check=True)
    assert not hub.log
    script = "import sys; sys.modules['torch'] = None; import hubtok.torch"
    assert b"hubtok[torch]" in subprocess.run([sys.executable, "-c", script], capture_output=True, check=False).stderr
