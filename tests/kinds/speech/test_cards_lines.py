"""The lines of a speech card run as they are printed, from a user's table to a model that learns."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers
from helpers import built, files_of, load, recipe, write

import hubtok

WAV2VEC2 = {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
WAV2VEC2 |= {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 16, "layerdrop": 0.0}
KYRGYZ = ["Бүгүн күн ачык болот.", "Биз эртең тоого барабыз.", "Жаңы китеп абдан кызык экен."] * 3  # model-written


@pytest.fixture
def clips(data):
    lines = (line.split(" ", 1) for line in (data / "audio/1089-134691.trans.txt").read_text("utf-8").splitlines())
    return {text: soundfile.read(data / f"audio/{name}.flac", dtype="float32")[0] for name, text in lines}


def common_voice(clips):
    """As it is released: MP3 at 48 kHz. One row has a number that can be said, and one a year."""
    sentences = [f"{text.capitalize()}." for text in clips] + ["He had 2 of them.", "It was 1904."]
    Path("clips").mkdir()
    for number, samples in enumerate([*clips.values()] * 2):
        soundfile.write(f"clips/{number}.mp3", soxr.resample(samples[:40_000], 16000, 48000), 48000)
    rows = [f"a\t{number}.mp3\t{text[:24]}\t2\t0\ten" for number, text in enumerate(sentences)]
    write("train.tsv", "\n".join(["client_id\tpath\tsentence\tup_votes\tdown_votes\tlocale", *rows]))


def run_lines(card):
    names = {}
    for block in re.findall("```python\n(.*?)```", card, re.DOTALL):
        exec(block, names)
    return names


def assert_loss_falls(card, capsys, steps, rate):
    names = run_lines(card)
    torch.manual_seed(0), np.random.seed(0)
    names["train"].__defaults__ = (steps, 8, rate)
    capsys.readouterr()
    exec(re.search("For Common Voice: `(.*?)`", card)[1], names)
    losses = [float(line.split()[1]) for line in capsys.readouterr().out.splitlines() if line[0].isdecimal()]
    assert sum(losses[-3:]) < 0.8 * sum(losses[:3]), losses


def test_from_common_voice_to_a_falling_loss(cli, hub, clips, capsys):
    common_voice(clips)
    transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(**WAV2VEC2)).save_pretrained("pretrained")
    hub.seed("facebook/wav2vec2-xls-r-300m", files_of("pretrained"))
    cli("init", "ctc-char", "--out", "cv.yaml", "--dataset", "./train.tsv")
    assert hubtok.load_recipe("cv.yaml").clean.numbers == "keep"  # since half of its rows have one
    cli("run", "cv.yaml", "--set", "clean.numbers=spell")
    assert_loss_falls(hub.files("tester/my-ctc-char")["README.md"].decode(), capsys, 12, 3e-3)


def test_init_spells_the_numbers_of_a_language_that_it_knows(cli):
    write("train.tsv", "sentence\tlocale\n" + "".join(f"{row}\tky\n" for row in [*KYRGYZ, "Менде 7 китеп бар."]))
    cli("init", "ctc-char", "--out", "cv.yaml", "--dataset", "./train.tsv")
    assert hubtok.load_cleaner(hubtok.build("cv.yaml").folder)("Менде 7 китеп бар.") == "менде жети китеп бар"


@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_card_of_an_extension_keeps_the_head_and_trains(cli, hub, model, clips, capsys, is_real):
    common_voice(clips)
    shutil.copytree(model("facebook/wav2vec2-base-960h", weights=is_real), "base")
    if not is_real:
        transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**WAV2VEC2)).save_pretrained("base")
    hub.seed("acme/base", files_of("base"))
    cli("run", recipe(dataset="./train.tsv", options={"base": "acme/base"}, clean={"numbers": "spell"}))
    card = hub.files("tester/tok")["README.md"].decode()
    old = transformers.Wav2Vec2ForCTC.from_pretrained("base").lm_head.weight
    assert torch.equal(run_lines(card)["pretrained_model"]().lm_head.weight[:32], old)
    assert "reset_parameters" not in card
    assert_loss_falls(card, capsys, 12, 1e-4 if is_real else 3e-3)


def tiny_whisper(model):
    shutil.copytree(model("openai/whisper-tiny"), "base", ignore=shutil.ignore_patterns("*.safetensors"))
    shape = {"d_model": 12, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    network = transformers.WhisperForConditionalGeneration(transformers.AutoConfig.from_pretrained("base", **shape))
    network.generation_config = transformers.GenerationConfig.from_pretrained("base", max_length=12)
    network.save_pretrained("base")
    return Path("base").resolve()


@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_whisper_gains_a_language(cli, model, clips, is_real):
    base = model("openai/whisper-tiny", weights=True) if is_real else tiny_whisper(model)
    dataset = write("train.tsv", "sentence\tlocale\n" + "".join(f"{row}\tky\n" for row in KYRGYZ))
    folder = built("bpe", dataset=f"./{dataset}", options={"base": base, "new_tokens": 20, "like": "kaz"}).folder
    card = (folder / "README.md").read_text("utf-8")
    assert "llama.cpp" not in card
    command = re.search("```sh\nhubtok (.*)", card)[1].replace("REPO", str(folder)).replace("path/to/base", str(base))
    cli(*shlex.split(command))
    names = run_lines(card)
    network, ids = names["model"], load("my-model").convert_tokens_to_ids
    rows = network.proj_out.weight
    assert torch.equal(rows[ids("<|ky|>")], rows[ids("<|kk|>")])

    old, new = (transformers.pipeline("automatic-speech-recognition", str(place)) for place in (base, "my-model"))
    english = {"generate_kwargs": {"language": "en"}, "return_timestamps": True}
    assert not is_real or all(new(clip, **english) == old(clip, **english) for clip in clips.values())
    assert not is_real or all(new(clip) == old(clip) for clip in clips.values())
    clip = next(iter(clips.values()))
    assert new(clip, generate_kwargs={"language": "ky"})["text"] is not None
    features = names["processor"](clip, sampling_rate=16000, return_tensors="pt").input_features
    written = network.generate(features, language="ky", max_new_tokens=2, return_dict_in_generate=True).sequences
    assert written[0, 1] == ids("<|ky|>")

    before = names["loss"](clip, KYRGYZ[0])
    before.backward()
    torch.optim.Adam(network.parameters(), 1e-5).step()
    assert (names["loss"](clip, KYRGYZ[0]) < before, type(names["transcribe"](clip))) == (True, str)


def test_a_language_that_whisper_has_or_that_is_named_as_a_token(cli, model):
    base = model("openai/whisper-tiny")
    named = load(built("bpe", options={"base": base, "add_tokens": ["<|ky|>"]}).folder)
    assert named.convert_ids_to_tokens(named.convert_tokens_to_ids("<|translate|>") - 1) == "<|ky|>"
    assert named.all_special_tokens[-1] == "<|notimestamps|>"
    source = {"path": f"./{write('a.txt', KYRGYZ[0])}", "language": "jav"}
    assert "has no use" in cli("build", recipe("bpe", dataset=source, options={"base": base, "like": "id"}), code=2).err
    source["language"] = "ky"
    path = recipe("bpe", dataset=source, options={"base": base, "like": "ug"})
    assert "does not have the language ug" in cli("build", path, code=2).err
