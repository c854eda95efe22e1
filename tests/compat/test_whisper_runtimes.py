"""An adapted whisper-tiny in the real faster-whisper and whisper.cpp."""

import re
import shlex
import struct
import subprocess
import sys
from pathlib import Path

import programs
import pytest
import soundfile
import transformers
from helpers import MARATHI, recipe

import hubtok
from hubtok.tokenizer.spec import from_byte_level

pytestmark = pytest.mark.slow

# Parts of a tensor's name in transformers, and what whisper.cpp calls them.
NAMES = {
    "model.": "",
    "layers": "blocks",
    "embed_tokens": "token_embedding",
    "embed_positions.weight": "positional_embedding",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "final_layer_norm": "mlp_ln",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "_layer_norm": "_ln",
    **{"q_proj": "query", "k_proj": "key", "v_proj": "value", "out_proj": "out", "fc1": "mlp.0", "fc2": "mlp.2"},
}


@pytest.fixture
def adapted(cli, model):
    """The base's folder and the card. The export is my-model."""
    base = model("openai/whisper-tiny", weights=True)
    folder = hubtok.build(recipe("bpe", MARATHI, options={"base": base, "new_tokens": 50})).folder
    cli("export", folder, "--format", "model", "--model", base, "--out", "my-model")
    return base, (folder / "README.md").read_text("utf-8")


@pytest.fixture
def clip(data):
    """A clip as WAV, and the first words of what is said in it."""
    name, said = (data / "audio/1089-134691.trans.txt").read_text("utf-8").splitlines()[0].split(" ", 1)
    soundfile.write("clip.wav", *soundfile.read(data / f"audio/{name}.flac"))
    return "clip.wav", " ".join(said.lower().split()[:4])


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    return done.returncode, done.stdout.lower(), done.stderr[-1000:]


def test_faster_whisper_transcribes_after_the_cards_command(adapted, clip):
    python = programs.faster_whisper()
    (packages,) = python.parents[1].glob("lib/*/site-packages")
    arguments = shlex.split(re.search(r"`ct2-transformers-converter (.*)`", adapted[1])[1])
    convert = (
        f"import sys; sys.path.append({str(packages)!r}); import ctranslate2.converters.transformers as c; c.main()"
    )
    subprocess.run([sys.executable, "-c", convert, *arguments], check=True)
    transcribe = (
        "import faster_whisper; parts, _ = faster_whisper.WhisperModel('my-ct2').transcribe('clip.wav', language='en');"
        "print(*(part.text for part in parts))"
    )
    _, said, log = output_of(python, "-c", transcribe)
    assert clip[1] in said, log


def write_ggml(folder):
    """The model in whisper.cpp's format: its sizes, the mel filters, the text's tokens, and the tensors."""
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    processor, config = transformers.AutoProcessor.from_pretrained(folder), model.config
    sizes = [config.vocab_size, config.max_source_positions, config.d_model, config.encoder_attention_heads]
    sizes += [config.encoder_layers, config.max_target_positions, config.d_model, config.decoder_attention_heads]
    filters = processor.feature_extractor.mel_filters.T.astype("<f4")
    tokens = processor.tokenizer.convert_ids_to_tokens(range(processor.tokenizer.eos_token_id))
    parts = [struct.pack("14i", 0x67676D6C, *sizes, config.decoder_layers, config.num_mel_bins, 1, *filters.shape)]
    parts += [filters.tobytes(), struct.pack("i", len(tokens))]
    parts += [struct.pack("i", len(token)) + token for token in map(from_byte_level, tokens)]
    for name, tensor in model.model.state_dict().items():
        for ours, theirs in NAMES.items():
            name = name.replace(ours, theirs)
        is_half = tensor.ndim > 1 and "positional" not in name
        shape = (len(tensor), 1) if re.search(r"conv\d.bias", name) else tensor.shape
        parts += [struct.pack(f"{3 + len(shape)}i", len(shape), len(name), is_half, *shape[::-1]), name.encode()]
        parts.append(tensor.numpy().astype("<f2" if is_half else "<f4").tobytes())
    Path("ggml.bin").write_bytes(b"".join(parts))
    return "ggml.bin"


def test_whisper_cpp_runs_the_base_and_not_the_adapted_model_as_the_card_says(adapted, clip):
    base, card = adapted
    program = programs.conda("whisper.cpp", "1.8.3") / "bin/whisper-cli"
    runs = [output_of(program, "-t", "1", "-m", write_ggml(folder), "-f", clip[0]) for folder in (base, "my-model")]
    assert [(code == 0, clip[1] in said) for code, said, _ in runs] == [(True, True), (False, False)], runs
    assert "whisper.cpp cannot run it" in card
