"""Tiny models of each family learn from real speech, starting from what their cards say."""

from pathlib import Path

import jiwer
import pytest
import soundfile
import torch
import transformers
from helpers import MARATHI, jsonl, recipe, write
from speech_tokenizers import PHONEMES, w2v_bert_extractor

import hubtok

TINY = {
    "hidden_size": 48,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "mask_time_prob": 0.0,
    "layerdrop": 0.0,
    "vocab_size": 7,
}
TINY_WAV2VEC2 = TINY | {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 16}
MOST_STEPS = 40


@pytest.fixture
def clips(data):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    lines = (line.split(" ", 1) for line in (data / "audio/1089-134691.trans.txt").read_text("utf-8").splitlines())
    return {text: soundfile.read(data / f"audio/{name}.flac", dtype="float32")[0] for name, text in lines}


def run_card(hub, **keys):
    """Publish a recipe, and run its card's snippets. Gives the names that they define."""
    hubtok.run(recipe(**keys))
    names = {}
    for block in hub.files("tester/tok")["README.md"].decode().split("```python\n")[1:]:
        exec(block.partition("```")[0], names)
    return names


def assert_learns(model, card, clips, transcripts):
    """Train until the loss is below half of the first step's."""
    processor = card["processor"]
    batch = processor(audio=list(clips.values()), sampling_rate=16000, padding=True, return_tensors="pt")
    labels = processor.tokenizer([card["clean"](text) for text in transcripts], padding=True, return_tensors="pt")
    batch["labels"] = labels.input_ids.masked_fill(labels.attention_mask == 0, -100)
    assert processor.tokenizer.unk_token_id not in batch["labels"]
    assert model.lm_head.out_features == len(processor.tokenizer)

    optimizer = torch.optim.Adam([weights for weights in model.parameters() if weights.requires_grad], 1e-2)
    losses = []
    for _ in range(MOST_STEPS):
        optimizer.zero_grad()
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if losses[-1] < losses[0] / 2:
            return
    pytest.fail(f"the loss did not halve: {losses}")


def test_w2v_bert_learns(hub, data, clips):
    transformers.Wav2Vec2BertModel(transformers.Wav2Vec2BertConfig(**TINY)).save_pretrained("checkpoint")
    options = {"feature_extractor": w2v_bert_extractor("checkpoint"), "tags": ["[noise]"]}
    card = run_card(hub, dataset=data / "audio", options=options)
    model = card["pretrained_model"]("checkpoint")
    assert isinstance(model, transformers.Wav2Vec2BertForCTC)
    assert_learns(model, card, clips, [f"[noise] {text}" for text in clips])


def test_mms_learns_in_its_adapter_alone(hub, data, clips):
    config = transformers.Wav2Vec2Config(**TINY_WAV2VEC2, adapter_attn_dim=8, do_stable_layer_norm=True)
    checkpoint = transformers.Wav2Vec2ForCTC(config)
    checkpoint.save_pretrained("checkpoint")
    marathi = write("marathi.jsonl", jsonl(MARATHI))
    dataset = [{"path": data / "audio", "language": "eng"}, {"path": f"./{marathi}", "language": "mar"}]
    card = run_card(hub, dataset=dataset, options={"per_language": True})
    model = card["pretrained_model"]("checkpoint")
    old_adapter, new_adapter = (one.wav2vec2.encoder.layers[0].adapter_layer for one in (checkpoint, model))
    assert not torch.equal(old_adapter.linear_1.weight, new_adapter.linear_1.weight)
    assert_learns(model, card, clips, clips)

    card["save_adapter"](model, "checkpoint")
    assert Path("checkpoint/adapter.eng.safetensors").exists()
    reloaded = transformers.Wav2Vec2ForCTC.from_pretrained("checkpoint")
    reloaded.load_adapter("eng")
    torch.testing.assert_close(reloaded.state_dict(), model.state_dict())


def test_a_phoneme_model_learns(hub, clips):
    transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**TINY_WAV2VEC2)).save_pretrained("checkpoint")
    card = run_card(hub, rows=PHONEMES, options={"units": "spaced"})
    assert len(card["processor"].tokenizer(PHONEMES[0]).input_ids) == len(PHONEMES[0].split())
    assert_learns(card["pretrained_model"]("checkpoint"), card, clips, PHONEMES)


def test_a_tiny_wav2vec2_overfits_two_clips_and_scores_no_word_error(hub, clips):
    raw = [f"[noise] {text.capitalize()}." for text in clips]
    card = run_card(hub, rows=raw, options={"tags": ["[noise]"]}, clean={"case": "lower", "punctuation": "strip"})
    config = card["config"]
    dropouts = dict.fromkeys((key for key in config.to_dict() if key.endswith("dropout")), 0.0)
    config.update(TINY_WAV2VEC2 | dropouts | {"vocab_size": config.vocab_size, "hidden_size": 96, "conv_dim": [32] * 7})
    model = transformers.Wav2Vec2ForCTC(config).train()
    model.freeze_feature_encoder()
    processor = card["processor"]
    audio = [processor(audio=clip, sampling_rate=16000, return_tensors="pt").input_values for clip in clips.values()]
    labels = [processor.tokenizer(card["clean"](text), return_tensors="pt").input_ids for text in raw]
    references = [card["reference"](text) for text in raw]
    assert references[0] == "[noise] he could wait no longer"

    optimizer = torch.optim.Adam([weights for weights in model.parameters() if weights.requires_grad], 3e-3)
    for _ in range(400):
        outputs = [model(values, labels=ids) for values, ids in zip(audio, labels, strict=True)]
        heard = [processor.batch_decode(output.logits.argmax(-1))[0] for output in outputs]
        if heard == references:
            break
        optimizer.zero_grad()
        sum(output.loss for output in outputs).backward()
        optimizer.step()
    assert jiwer.wer(references, heard) == 0
