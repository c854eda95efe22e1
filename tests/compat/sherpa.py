"""Decode chosen ids in the real sherpa-onnx, through a CTC model whose output is fixed.

    decode("tokens.txt", [[5, 6, 4, 6]], blank=0)  # ["ab b"]

sherpa-onnx ends the process when it refuses a file, so it runs in a process of its own: this module, as a script.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import sherpa_onnx
from onnx import TensorProto, helper, numpy_helper

SAMPLING_RATE = 16000


class ModelType(NamedTuple):
    """What sherpa-onnx requires of one type of CTC model."""

    metadata: dict[str, str]
    features: tuple[str | int, ...] = ("batch", "frames", "features")  # the shape of the first input
    takes_lengths: bool = True
    returns_lengths: bool = True


# Each is loaded by `OfflineRecognizer.from_<name>`.
MODEL_TYPES = {
    "zipformer_ctc": ModelType({"model_type": "zipformer2_ctc"}),
    "wenet_ctc": ModelType({"model_type": "wenet_ctc", "subsampling_factor": "1"}),
    "nemo_ctc": ModelType(
        {"model_type": "EncDecCTCModelBPE", "subsampling_factor": "1", "normalize_type": ""}, returns_lengths=False
    ),
    "w2v_bert_ctc": ModelType({"model_type": "w2v-bert-ctc", "version": "2", "subsampling_factor": "1"}),
    "omnilingual_asr_ctc": ModelType(
        {"model_type": "omnilingual-asr"}, features=("batch", "samples"), takes_lengths=False, returns_lengths=False
    ),
}


class RefusedError(Exception):
    """sherpa-onnx would not run. The message is what it printed."""


def frames_of(ids, blank):
    """A CTC alignment of the ids: two frames of each, and then a blank."""
    frames = []
    for number in ids:
        frames += [number, number, blank]
    return frames


def write_model(path, frames, vocab_size, model_type="zipformer_ctc"):
    """Write an ONNX model whose best id in each frame is the one in `frames`, whatever the audio."""
    wanted = MODEL_TYPES[model_type]
    log_probs = np.full((1, len(frames), vocab_size), -30, np.float32)
    log_probs[0, np.arange(len(frames)), frames] = 0

    inputs = [helper.make_tensor_value_info("input_features", TensorProto.FLOAT, wanted.features)]
    if wanted.takes_lengths:
        inputs.append(helper.make_tensor_value_info("input_lengths", TensorProto.INT64, ["batch"]))
    constants = {"log_probs": log_probs}
    if wanted.returns_lengths:
        constants["log_probs_lengths"] = np.array([len(frames)], np.int64)

    nodes = []
    outputs = []
    for name, array in constants.items():
        tensor = numpy_helper.from_array(array)
        nodes.append(helper.make_node("Constant", [], [name], value=tensor))
        outputs.append(helper.make_tensor_value_info(name, tensor.data_type, array.shape))
    graph = helper.make_graph(nodes, "fixed output", inputs, outputs)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, wanted.metadata | {"vocab_size": str(vocab_size)})
    onnx.save(model, path)


def _transcript(tokens, frames, model_type):
    """What sherpa-onnx hears, in this process, from a model that gives these frames."""
    vocab_size = Path(tokens).read_bytes().count(b"\n")
    with tempfile.TemporaryDirectory() as folder:
        model = str(Path(folder, "model.onnx"))
        write_model(model, frames, vocab_size, model_type)
        recognizer = getattr(sherpa_onnx.OfflineRecognizer, f"from_{model_type}")(model=model, tokens=tokens)
    stream = recognizer.create_stream()
    # A NeMo model's output is cut to the length of the audio, which has a frame every 10 ms.
    stream.accept_waveform(SAMPLING_RATE, np.zeros(len(frames) * SAMPLING_RATE // 100, np.float32))
    recognizer.decode_stream(stream)
    return stream.result.text


def decode(tokens, rows, blank, model_type="zipformer_ctc"):
    """The text that sherpa-onnx gives for each row of ids.

    `tokens` is the path of a tokens.txt, and `blank` is the id that the model emits between tokens.
    Raises `RefusedError` if sherpa-onnx stops.
    """
    request = {"tokens": str(tokens), "model_type": model_type, "rows": [frames_of(ids, blank) for ids in rows]}
    command = [sys.executable, __file__]
    done = subprocess.run(command, input=json.dumps(request).encode(), capture_output=True, check=False)
    if done.returncode != 0:
        raise RefusedError(done.stderr.decode(errors="replace"))
    return json.loads(done.stdout)


if __name__ == "__main__":
    request = json.load(sys.stdin)
    print(json.dumps([_transcript(request["tokens"], frames, request["model_type"]) for frames in request["rows"]]))
