"""What training code does with hubtok. `light.py` runs it among the built folders, without hubtok's dependencies."""

from importlib.util import find_spec
from unittest import TestCase

import huggingface_hub
import torch
import transformers

import hubtok
import hubtok.torch
from hubtok.torch.grow import grow_model

TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
raises = TestCase().assertRaisesRegex


def check_cleaner(prefix):
    assert hubtok.load_cleaner(f"{prefix}letters")("Okay, it's  DONE.") == "okay it's done"
    clean = hubtok.load_cleaner(f"{prefix}spelled")
    assert (clean("२१ आंबे"), clean.keeps("२१ आंबे"), clean.keeps("१९४७ साली")) == ("एकवीस आंबे", True, False)


def check_checkpoints_cleaner():
    transformers.AutoProcessor.from_pretrained("letters").save_pretrained("checkpoint")
    assert hubtok.load_cleaner("checkpoint")("Okay, it's  DONE.") == "okay it's done"


def check_table(prefix):
    table = hubtok.torch.load_prefix_table(f"{prefix}table")
    tokenizer = transformers.AutoTokenizer.from_pretrained("subwords")
    assert torch.equal(table, hubtok.torch.distributed_prefix_table(len(table), tokenizer))
    loss = hubtok.torch.prefix_loss(torch.zeros(len(table), len(table)), torch.arange(len(table)), table)
    torch.testing.assert_close(loss, torch.tensor(len(table)).log())


def check_growing(model_class, base, extended, **settings):
    old_size = len(transformers.AutoTokenizer.from_pretrained(base))
    new_size = len(transformers.AutoTokenizer.from_pretrained(f"more-{base}"))
    model = model_class(model_class.config_class(vocab_size=old_size, **TINY, **settings)).eval()
    inputs = torch.randn(1, 800) if base == "letters" else torch.tensor([[5, 6, 7]])
    before = model(inputs).logits
    after = grow_model(model, extended)(inputs).logits
    assert after.shape[-1] == new_size > old_size
    torch.testing.assert_close(after[..., :old_size], before)
    model.save_pretrained("saved")
    torch.testing.assert_close(grow_model(model_class.from_pretrained("saved"), extended)(inputs).logits, after)


def check_refusals():
    for function in (hubtok.load_cleaner, hubtok.torch.load_prefix_table):
        with raises(hubtok.InputError, "Upgrade hubtok"):
            function("tester/newer")
    with raises(hubtok.InputError, "no revision absent"):
        hubtok.load_cleaner("tester/letters@absent")
    with raises(hubtok.InputError, "no such Hub repo"):
        hubtok.load_cleaner("tester/absent")
    with raises(hubtok.InputError, "without --no-deps"):
        hubtok.torch.load_token_bytes("subwords")
    with raises(ImportError, "without --no-deps"):
        hubtok.build("letters.yaml")


def main():
    assert not any(map(find_spec, ("datasets", "pydantic", "ruamel", "numba", "tenacity", "httpx2", "langcodes")))
    for prefix in ("./", "tester/"):
        check_cleaner(prefix)
        check_table(prefix)
        check_growing(transformers.Wav2Vec2ForCTC, "letters", f"{prefix}more-letters", conv_dim=[16] * 7)
        for model_class in (transformers.LlamaForCausalLM, transformers.RobertaForMaskedLM):
            for tied in (True, False):
                check_growing(model_class, "subwords", f"{prefix}more-subwords", tie_word_embeddings=tied)
    check_checkpoints_cleaner()
    check_refusals()
    versions = f"transformers {transformers.__version__} and huggingface_hub {huggingface_hub.__version__}"
    print(f"hubtok.torch and load_cleaner work beside {versions}")


if __name__ == "__main__":
    main()
