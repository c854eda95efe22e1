"""`grow_model`, on tiny models of many layouts and on a real one."""

import copy
import json
import math
from pathlib import Path

import pytest
import torch
import transformers
from bases import base
from helpers import ENGLISH, MARATHI, built, load, recipe, texts, with_keys, write

import hubtok
from hubtok import InputError
from hubtok.artifact import light
from hubtok.torch.grow import grow_model
from hubtok.torch.prefix import load_prefix_table

BASE = ["<s>", "</s>", "a", "b", "c", "ab", "<0xC3>", "<0xA9>"]
NEW = {"abc": [5, 4], "é": [6, 7], "éabc": [6, 7, 5, 4], "cc": [4, 4]}  # with their base tokens
SIZE = len(BASE) + len(NEW)
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
IDS = {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 1}
BART = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
GEMMA4 = TINY | {"num_key_value_heads": 2, "head_dim": 6, "global_head_dim": 6, "hidden_size_per_layer_input": 4}
LAYOUTS = {
    "tied": ("LlamaForCausalLM", TINY | {"tie_word_embeddings": True}),
    "untied": ("LlamaForCausalLM", TINY | {"tie_word_embeddings": False}),
    "biased": ("PhiForCausalLM", TINY),
    "masked": ("RobertaForMaskedLM", TINY),
    "masked-untied": ("RobertaForMaskedLM", TINY | {"tie_word_embeddings": False}),
    "headless": ("LlamaModel", TINY),
    "classifier": ("RobertaForSequenceClassification", TINY),
    "encoder-decoder": ("BartForConditionalGeneration", BART),
    "marian": ("MarianMTModel", BART | {"decoder_start_token_id": 0}),
    "per-layer": ("Gemma4ForCausalLM", GEMMA4),
}


def extended(model_rows, new=tuple(NEW), folder="extended", base_size=None):
    """A folder whose tokenizer has byte fallback, and is small enough for its cuts to be written out above."""
    tokens = [*BASE, *new]
    merges = [pair for pair in (["a", "b"], ["ab", "c"], ["é", "abc"], ["c", "c"]) if "".join(pair) in tokens]
    vocab = {token: number for number, token in enumerate(tokens)}
    backend = {"model": {"type": "BPE", "vocab": vocab, "merges": merges, "byte_fallback": True}}
    base = {"name": "a/base", "size": base_size or len(BASE), "model_rows": model_rows}
    manifest = {"format": 2, "hubtok": "", "kind": "bpe", "fingerprint": "", "recipe": {}, "cleaning": None}
    manifest |= {"inputs": {}, "measurements": {"vocab_size": len(tokens), "base": base}, "files": {}, "git_ids": {}}
    write(f"{folder}/tokenizer.json", json.dumps(backend))
    write(f"{folder}/hubtok.json", json.dumps(manifest))
    return folder


def trained(model):
    """The model, with every weight changed."""
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if "embed_positions" not in name:  # Marian does not save them
                parameter.normal_()
        getattr(model, "final_logits_bias", torch.zeros(1)).normal_()
    return model.eval()


def tiny(layout, rows):
    name, settings = LAYOUTS[layout]
    model_class = getattr(transformers, name)
    if layout == "per-layer":
        settings = settings | {"vocab_size_per_layer_input": rows}
    torch.manual_seed(0)
    return trained(model_class(model_class.config_class(vocab_size=rows, **IDS, **settings)))


def speech_model(rows, blank=0):
    settings = TINY | {"conv_dim": [16] * 7, "pad_token_id": blank}
    torch.manual_seed(0)
    return trained(transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(vocab_size=rows, **settings)))


def weights(model):
    return copy.deepcopy(model.state_dict())


def assert_same(model, expected):
    torch.testing.assert_close(model.state_dict(), expected, rtol=0, atol=0)


def assert_refused(model, folder, message):
    before = weights(model)
    with pytest.raises(InputError, match=message):
        grow_model(model, folder)
    assert_same(model, before)


@pytest.mark.parametrize("rows", [8, 10, 12, 20])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_new_rows_are_means_and_all_else_stays_through_a_save(layout, rows):
    model = tiny(layout, rows)
    before = weights(model)
    assert grow_model(model, extended(rows)) is model
    assert model.config.vocab_size == len(model.get_input_embeddings().weight) == max(rows, SIZE)
    for name, after in model.named_parameters():
        old = before[name]
        if len(old) == rows and "_proj" not in name:
            means = torch.stack([old[cut].mean(0) for cut in NEW.values()])
            old = torch.cat([old[: len(BASE)], means, old[SIZE:]])
        assert torch.equal(after, old), name
        assert after.requires_grad or "embed_positions" in name
    model.save_pretrained("saved")
    loaded = type(model).from_pretrained("saved")
    assert_same(loaded, weights(model))
    ids = torch.tensor([[2, SIZE - 1, 1]])
    more = {"decoder_input_ids": ids} if layout == "marian" else {}
    torch.testing.assert_close(loaded(ids, **more)[0], model(ids, **more)[0])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_a_model_keeps_its_dtype_and_its_tie(dtype):
    model = tiny("tied", 8).to(dtype)
    model.lm_head.weight.data[4:] = 60_000  # two of these overflow float16
    old = model.lm_head.weight.detach().clone()
    grow_model(model, extended(8))
    assert model.lm_head.weight is model.get_input_embeddings().weight
    assert model.lm_head.weight.dtype == dtype
    assert torch.equal(model.lm_head.weight, torch.cat([old, old[4:]]))


@pytest.mark.parametrize("rows", [8, 20])
def test_a_trained_checkpoint_is_not_initialised_again(rows):
    folder = extended(rows)
    trained(grow_model(tiny("untied", rows), folder)).save_pretrained("saved")
    model = transformers.AutoModelForCausalLM.from_pretrained("saved")
    before = weights(model)
    assert_same(grow_model(model, folder), before)
    assert_refused(model, extended(rows, ["cc", "abc", "é", "éabc"], "other"), "grown to another tokenizer")


@pytest.mark.parametrize("rows", [8, 20])
@pytest.mark.parametrize("layout", ["encoder-decoder", "marian"])
def test_the_bias_of_the_logits_grows_as_the_embeddings_do(layout, rows):
    model = tiny(layout, rows)
    old = model.final_logits_bias[0].clone()
    new = grow_model(model, extended(rows)).final_logits_bias[0]
    assert torch.equal(new, torch.cat([old[:8], torch.stack([old[cut].mean() for cut in NEW.values()]), old[SIZE:]]))
    ids = torch.tensor([[2, SIZE - 1, 1]])
    assert model(ids, labels=ids).loss.isfinite()


def test_a_layer_as_wide_as_the_vocabulary_is_left_alone():
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=8, **IDS, **TINY | {"hidden_size": 8}))
    layers = weights(model.model.layers)
    grow_model(model, extended(8))
    assert_same(model.model.layers, layers)
    assert (model.lm_head.in_features, model.lm_head.out_features) == (8, SIZE)


@pytest.mark.parametrize("kind", ["bpe", "ctc-char"])
def test_a_checkpoint_that_was_saved_after_growing_changes_nothing(kind):
    if kind == "bpe":
        folder = built("bpe", MARATHI, options={"base": base("llama3"), "new_tokens": 20}).folder
        model = tiny("untied", len(load("base")))
    else:
        folder, model = ctc_on_a_base(8), speech_model(8)
    ungrown = copy.deepcopy(model)
    trained(grow_model(model, folder)).save_pretrained("saved")
    load(folder).save_pretrained("saved")
    assert_same(grow_model(type(model).from_pretrained("saved"), "saved"), weights(model))
    assert_refused(ungrown, "saved", "Name the folder or the repo that hubtok built")
    load(base("llama2", "other")).save_pretrained("another")
    assert_refused(model, "another", "grown to another tokenizer")


@pytest.mark.parametrize(
    ("rows", "own", "message"),
    [(8, [*BASE[:2], "b", "a", *BASE[4:]], "has 'b' at id 2"), (20, [*BASE, "<tool>"], "has '<tool>' at id 8")],
)
def test_a_model_of_the_right_size_whose_own_tokenizer_has_other_ids_is_refused(rows, own, message):
    tiny("tied", rows).save_pretrained("saved")
    model = transformers.AutoModelForCausalLM.from_pretrained("saved")
    write("saved/vocab.json", json.dumps({token: number for number, token in enumerate(own)}))
    assert_refused(model, extended(rows), message)
    write("saved/vocab.json", json.dumps({token: number for number, token in enumerate(BASE)}))
    grow_model(model, "extended")


def test_padding_that_a_cards_code_has_filled_is_left_alone():
    model = tiny("tied", 20)
    model.config.hubtok_vocabulary = {"size": SIZE}
    before = weights(model)
    assert_same(grow_model(model, extended(20)), before)


@pytest.mark.parametrize("base_size", [8, 10])
def test_a_grown_model_grows_further_and_keeps_its_trained_rows(base_size):
    model = trained(grow_model(tiny("tied", 8), extended(8, ["abc", "é"], "first")))
    old = model.lm_head.weight.detach().clone()
    grow_model(model, extended(None, base_size=base_size))
    assert torch.equal(model.lm_head.weight[:10], old)
    assert torch.equal(model.lm_head.weight[11], old[4])


def test_a_token_with_no_base_tokens_or_no_row_gets_the_mean_of_all():
    model = tiny("tied", 7)
    mean = model.lm_head.weight.mean(0)
    grow_model(model, extended(7, ["abc", "<special>"]))
    assert torch.equal(model.lm_head.weight[[7, 9]], mean.expand(2, -1))


@pytest.mark.parametrize(
    ("rows", "recorded", "message"),
    [
        (7, None, "which has 8"),
        (9, 8, "which has 8"),
        (8, 10, "which has 10"),
        (12, 8, "resized"),
        (12, None, "trained"),
    ],
)
def test_a_model_of_another_size_is_refused(rows, recorded, message):
    assert_refused(tiny("tied", rows), extended(recorded), message)


def test_layers_that_cannot_be_grown_are_refused():
    folder = extended(8)
    wrapped = tiny("untied", 8)
    wrapped.lm_head = torch.nn.Sequential(wrapped.lm_head)
    assert_refused(wrapped, folder, "adapter")
    two_tables = tiny("tied", 8)
    two_tables.model.embed_tokens_per_layer = torch.nn.Embedding(8, 4)
    assert_refused(two_tables, folder, "second table")
    assert_refused(speech_model(8), folder, "no token embeddings")
    assert_refused(torch.nn.Linear(2, 2), folder, "not a transformers model")


def test_a_folder_with_no_base_or_with_other_files_is_refused():
    assert_refused(speech_model(8), built(rows=["abc"]).folder, "not built on a base")
    write("plain/tokenizer.json", "{}")
    assert_refused(tiny("tied", 8), "plain", "not built on a base")
    Path(extended(8, ["abc"], "short"), "tokenizer.json").replace(Path(extended(8), "tokenizer.json"))
    assert_refused(tiny("tied", 8), "extended", "does not match its hubtok.json")


@pytest.mark.parametrize(
    ("manifest", "message"), [('{"format": 99}', "Upgrade hubtok"), ("{", "damaged"), ('{"format": 2}', "damaged")]
)
def test_a_newer_or_damaged_manifest_is_refused(manifest, message):
    write("folder/hubtok.json", manifest)
    assert_refused(tiny("tied", 8), "folder", message)
    with pytest.raises(InputError, match=message):
        hubtok.load_cleaner("folder")
    with pytest.raises(InputError, match=message.replace("damaged", "has no prefix_table")):
        load_prefix_table("folder")


def test_a_repo_is_read_at_one_commit(hub):
    hubtok.run(recipe(rows=["abc"]))
    config = hub.files("tester/tok")["tokenizer_config.json"]
    files = light.open_files("tester/tok@main")
    assert light.read_manifest(files)["kind"] == "ctc-char"
    hub.seed("tester/tok", {"tokenizer_config.json": with_keys(config, later=True)})
    assert files.get("tokenizer_config.json") == config
    assert files.get("absent.json") is None
    for place in ("tester/absent", "tester/tok@absent", "./absent/folder"):
        with pytest.raises(InputError, match="absent"):
            hubtok.load_cleaner(place)


def grow_of_card(card):
    (block,) = [block for block in card.split("```python\n") if "def grow" in block]
    names = {}
    exec(block.partition("```")[0], names)
    return names["grow"]


def ctc_on_a_base(rows):
    """A vocabulary of 11 tokens on a base of 8, whose model has so many rows."""
    base = built(rows=["abc"], out="first").folder
    write(base / "config.json", json.dumps({"model_type": "wav2vec2", "vocab_size": rows}))
    return built(rows=["abc xyz"], options={"base": base}).folder


@pytest.mark.parametrize(("rows", "dtype"), [(8, torch.float32), (6, torch.float32), (10, torch.bfloat16)])
def test_a_ctc_head_grows_as_its_card_says(rows, dtype):
    folder = ctc_on_a_base(rows)
    model = speech_model(rows).to(dtype)
    old = copy.deepcopy(model.lm_head)
    by_card = grow_of_card((folder / "README.md").read_text("utf-8"))(copy.deepcopy(model))
    grow_model(model, folder)
    assert_same(model, weights(by_card))
    kept = min(rows, 8)
    assert torch.equal(model.lm_head.weight[:kept], old.weight[:kept])
    assert torch.equal(model.lm_head.weight[-1], old.weight[:kept].float().mean(0).to(dtype))
    assert model.lm_head.bias.tolist() == old.bias[:kept].tolist() + [old.bias[:kept].min().item()] * (11 - kept)
    assert model.config.vocab_size == by_card.config.vocab_size == 11

    trained(model).save_pretrained("saved")
    assert_same(grow_model(transformers.AutoModelForCTC.from_pretrained("saved"), folder), weights(model))


def test_a_ctc_vocabulary_refuses_other_models():
    folder = ctc_on_a_base(8)
    assert_refused(speech_model(9), folder, "which has 8")
    assert_refused(speech_model(8, blank=7), folder, "blank is id 7")
    assert_refused(tiny("tied", 8), folder, "no CTC head")


def test_a_model_follows_the_releases_of_a_repo_that_is_its_own_base(hub):
    options = {"base": "tester/tok"}
    for text in ("abc", "abc x", "abc xy"):
        hubtok.run(recipe(rows=[text], options=options))
    with pytest.warns(UserWarning, match="cannot be checked"):
        model = grow_model(speech_model(8), "tester/tok")
    assert_same(model, weights(grow_of_card(hub.files("tester/tok")["README.md"].decode())(speech_model(8))))
    assert_refused(speech_model(32), "tester/tok", "has only 10")


def bits_per_byte(network, tokenizer, rows):
    nats = 0.0
    for row in rows:
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer(row, add_special_tokens=False).input_ids]])
        nats += torch.nn.functional.cross_entropy(network(ids).logits[0, :-1], ids[0, 1:], reduction="sum").item()
    return nats / math.log(2) / len("".join(rows).encode())


@torch.no_grad()
@pytest.mark.slow
def test_the_real_model_keeps_its_english_and_nearly_its_marathi(model, data):
    base = model("HuggingFaceTB/SmolLM2-135M-Instruct", weights=True)
    options = {"base": base, "new_tokens": 8000}
    folder = built("bpe", dataset=data / "marathi/train-0.jsonl.gz", options=options).folder
    old = load(base)
    new = load(folder)
    network = transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    marathi = [row[:400].rpartition(" ")[0] for row in texts(data / "marathi/heldout.jsonl.gz")[:5]]
    english = old(" ".join(ENGLISH[:3]), return_tensors="pt").input_ids
    logits = network(english).logits
    before = bits_per_byte(network, old, marathi)

    grow_model(network, folder)
    assert new(" ".join(ENGLISH[:3])).input_ids == english[0].tolist()
    torch.testing.assert_close(network(english).logits[..., : len(old)], logits)
    after = bits_per_byte(network, new, marathi)
    assert after < 1.15 * before, (before, after)

    embeddings = network.get_input_embeddings().weight
    for number in range(len(old), len(new), 50):
        cut = [token.id for token in old.backend_tokenizer.model.tokenize(new.convert_ids_to_tokens(number))]
        assert torch.equal(embeddings[number], embeddings[cut].mean(0))
