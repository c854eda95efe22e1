"""Published CTC repos, with the models that people train on them."""

import pytest
import soundfile
import torch
from helpers import recipe
from transformers import AutoProcessor, Wav2Vec2ForCTC

import hubtok
from hubtok.torch.grow import grow_model


@pytest.fixture
def clips(data):
    lines = (line.split(" ", 1) for line in (data / "audio/1089-134691.trans.txt").read_text("utf-8").splitlines())
    return {text: soundfile.read(data / f"audio/{name}.flac", dtype="float32")[0] for name, text in lines}


def test_a_tiny_model_sized_from_the_card_learns(hub, data, clips):
    hubtok.run(recipe(dataset=data / "audio", clean={"case": "lower"}))
    names = {}
    for block in hub.files("tester/tok")["README.md"].decode().split("```python\n")[1:]:
        exec(block.partition("```")[0], names)
    processor, config, layers = names["processor"], names["config"], {"conv_dim": [32] * 7, "num_hidden_layers": 1}
    config.update(layers | {"hidden_size": 48, "intermediate_size": 64, "mask_time_prob": 0.0, "layerdrop": 0.0})
    batch = processor(audio=list(clips.values()), sampling_rate=16000, padding=True, return_tensors="pt")
    labels = processor.tokenizer([names["clean"](text) for text in clips], padding=True, return_tensors="pt")
    batch["labels"] = labels.input_ids.masked_fill(labels.attention_mask == 0, -100)
    assert processor.tokenizer.unk_token_id not in batch["labels"]
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model, losses = Wav2Vec2ForCTC(config), []
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(25):
        optimizer.zero_grad()
        (loss := model(**batch).loss).backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 3


def test_the_real_model_transcribes_the_same_through_the_extended_tokenizer(model, clips):
    base = model("facebook/wav2vec2-base-960h", weights=True)
    hubtok.run(recipe(rows=["ÇA VA É"], options={"base": base}))
    network = Wav2Vec2ForCTC.from_pretrained(base)
    for processor in map(AutoProcessor.from_pretrained, (base, "tester/tok")):
        for text, audio in clips.items():
            with torch.no_grad():
                logits = network(**processor(audio=audio, sampling_rate=16000, return_tensors="pt")).logits
            assert processor.batch_decode(logits.argmax(-1)) == [text]
    assert len(processor.tokenizer) == network.config.vocab_size + 2


def test_the_real_model_transcribes_the_same_after_growing(model, clips):
    base = model("facebook/wav2vec2-base-960h", weights=True)
    hubtok.run(recipe(rows=["ÇA VA É", "ÜBER ÑANDÚ"], options={"base": base}))
    network = grow_model(Wav2Vec2ForCTC.from_pretrained(base), "tester/tok")
    processor = AutoProcessor.from_pretrained("tester/tok")
    for text, audio in clips.items():
        with torch.no_grad():
            logits = network(**processor(audio=audio, sampling_rate=16000, return_tensors="pt")).logits
        assert logits.shape[-1] == len(processor.tokenizer) == 37
        assert processor.batch_decode(logits.argmax(-1)) == [text]
