"""`make toolkits`: NeMo, ESPnet and SpeechBrain, each in an environment of its own, load a folder as its card says."""

import json
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import soundfile
from compat.programs import environment
from helpers import built, files_of, texts, write

import hubtok

TORCH = "torch==2.13.0"
# ESPnet wants an older setuptools than this torch does. So the libraries that it needs for ASR go in first.
FOR_ESPNET = (
    "configargparse typeguard humanfriendly librosa jamo==0.4.1 PyYAML h5py kaldiio torch_complex hydra-core "
    "opt-einsum lightning sentencepiece==0.2.0 espnet_tts_frontend editdistance einops torchaudio"
)
INSTALLS = {  # each toolkit's version, and pip's arguments in turn
    "nemo": ("3.0.0", [["nemo_toolkit[asr]==3.0.0", TORCH]]),
    "espnet": ("202511", [[*FOR_ESPNET.split(), TORCH], ["--no-deps", "espnet==202511"]]),
    "speechbrain": ("1.1.2", [["speechbrain==1.1.2", "soundfile", TORCH]]),
}


@pytest.mark.parametrize("toolkit", INSTALLS)
def test_the_toolkit_gives_the_models_ids_and_takes_a_training_step(data, toolkit):
    keys = {"dataset": data / "ami/train.jsonl.gz", "clean": {"case": "upper", "punctuation": "strip"}}
    folder = built("speech-bpe", options={"toolkit": toolkit}, **keys).folder
    before = files_of(folder)
    config = before["README.md"].decode().split("```yaml\n")[1].partition("```")[0]
    write("config.yaml", config.replace("FOLDER", str(folder.absolute())))

    held = list(filter(None, map(hubtok.load_cleaner(folder), texts(data / "ami/validation.jsonl.gz")[:2000])))
    said = dict(line.split(" ", 1) for line in (data / "audio/1089-134691.trans.txt").read_text("utf-8").splitlines())
    for name in said:
        np.save(name, soundfile.read(data / f"audio/{name}.flac", dtype="float32")[0])
    job = {"texts": [*held, "中"], "clips": [f"{name}.npy" for name in said], "transcripts": list(said.values())}
    version, installs = INSTALLS[toolkit]
    python = environment(f"{toolkit}-{version}", *installs)
    for library in python.parents[1].glob("lib/*/site-packages/torchaudio/lib/*.so"):
        library.unlink()  # they are optional, and need a build of torch with CUDA
    command = [python, "-I", Path(__file__).with_name("train_in_toolkit.py"), toolkit, "config.yaml"]
    done = subprocess.run([*command, write("job.json", json.dumps(job))], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    result = json.loads(done.stdout.splitlines()[-1])

    model = sentencepiece.SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
    assert result["ids"] == model.encode(job["texts"])
    assert result["decoded"][:-1] == held
    assert result["blank"] == (500 if toolkit == "nemo" else 0)
    assert all(map(math.isfinite, result["losses"]))
    assert result["losses"][1] < result["losses"][0]
    assert files_of(folder) == before
