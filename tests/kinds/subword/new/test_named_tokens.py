"""An encoder's tokens, names for reserved tokens, plain added tokens, and the token that ends a turn."""

import gguf
import pytest
import transformers
from helpers import MARATHI, load, recipe, write

import hubtok

ENCODER = {"cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]", "unk": "[UNK]", "pad": "[PAD]"}
THINKING = [*MARATHI, *["<think> so </think>"] * 30]


def default(rows=MARATHI, **options):
    return recipe("bpe", rows, options={"vocab_size": 400} | options)


@pytest.mark.parametrize("segmentation", ["merges", "unigram"])
def test_a_small_bert_takes_a_step_on_a_pair_with_the_stock_collator(segmentation):
    rows = [*MARATHI, "a  [MASK] b[MASK]"]
    tokenizer = load(hubtok.build(default(rows, special_tokens=ENCODER, segmentation=segmentation)).folder)
    pair = tokenizer("a", "b")
    assert (tokenizer.decode(pair.input_ids), pair.token_type_ids) == ("[CLS]a[SEP]b[SEP]", [0, 0, 0, 1, 1])
    assert tokenizer.encode("a [MASK]") == tokenizer.encode("a[MASK]")

    collate = transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.5, seed=0)
    batch = collate([tokenizer(MARATHI[0], MARATHI[1]), tokenizer(MARATHI[2], MARATHI[3][:9])])
    assert (batch["input_ids"] == tokenizer.mask_token_id).any()
    assert not set(batch["labels"].flatten().tolist()) & set(tokenizer.all_special_ids)
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, **shape)
    model = transformers.BertForMaskedLM(config)
    model(**batch).loss.backward()
    assert model.bert.embeddings.token_type_embeddings.weight.grad[1].abs().sum() > 0


def test_naming_reserved_tokens_moves_no_id_and_passes_the_gate(cli):
    specials = {"eos": "</s>", "reserved": 4}
    before = load(hubtok.run(default(THINKING, special_tokens=specials)).folder).get_vocab()
    done = cli("run", default(THINKING, special_tokens=specials | {"assigned": ["<think>", "</think>"]}))
    assert "Reserved tokens now have names: <think>, </think>" in done.out + done.err
    after = load("dist/tok")
    names = {"<|reserved_0|>": "<think>", "<|reserved_1|>": "</think>"}
    assert after.get_vocab() == {names.get(token, token): number for token, number in before.items()}
    assert after.encode("<think>") == [before["<|reserved_0|>"]]
    cli("run", default(THINKING, special_tokens=specials | {"assigned": ["</think>", "<think>"]}), code=3)


@pytest.mark.parametrize("segmentation", ["merges", "unigram"])
def test_an_added_token_is_one_token_and_is_not_special(segmentation):
    tokenizer = load(hubtok.build(default(THINKING, add_tokens=["<think>", "आहे"], segmentation=segmentation)).folder)
    ids = tokenizer.encode("a<think> आहे<|endoftext|>")
    assert (len(tokenizer), ids[1], ids[3]) == (400, 398, 399)
    assert tokenizer.decode(ids, skip_special_tokens=True) == "a<think> आहे"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"special_tokens": {"assigned": ["<a>"]}}, "only 0 `reserved`"),
        ({"special_tokens": {"reserved": 2, "assigned": ["<a>", "<a>"]}}, "Give each name once"),
        ({"special_tokens": {"reserved": 2, "assigned": ["<a>"], "extra": ["<a>"]}}, "Give each name once"),
        ({"special_tokens": ENCODER | {"eos": "</s>"}, "add_eos": True}, "cannot go with `cls` and `sep`"),
        ({"add_tokens": ["<|pad|>"]}, "is a special token"),
        ({"add_tokens": ["x"]}, "stands for a byte"),
        ({"pattern": "qwen35", "digits": "triple"}, "splits each digit"),
    ],
)
def test_what_cannot_work_is_refused_by_check(cli, options, message):
    assert message in cli("check", default(**options), code=2).err


def test_the_card_and_the_gguf_carry_the_token_that_ends_a_turn(cli):
    template = write("chat.jinja", "{% for m in messages %}{{ m.content }}<|over|>{% endfor %}")
    folder = hubtok.build(default(chat_template=template, special_tokens={"eos": "</s>", "extra": ["<|over|>"]})).folder
    assert "eos_token_id = [398, 399]" in (folder / "README.md").read_text("utf-8")
    cli("export", folder, "--format", "gguf", "--out", "vocab.gguf")
    fields = gguf.GGUFReader("vocab.gguf").fields
    assert [fields[f"tokenizer.ggml.{role}_token_id"].contents() for role in ("eos", "eot")] == [398, 399]
