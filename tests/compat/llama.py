"""Run the real `llama-tokenize` on a vocabulary, and `llama-server` or Ollama, on loopback, on a tiny model."""

import json
import os
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import gguf
import programs
import torch
from transformers import LlamaConfig, LlamaForCausalLM

_WIDTH = 64
_HEADS = 2
_CONTEXT = 512


def tokenize(file, text):
    """The ids of one text, with no bos."""
    Path("text.txt").write_bytes(text.encode())
    command = [
        programs.llama_cpp() / "llama-tokenize",
        "-m",
        file,
        "--ids",
        "--no-bos",
        "--no-escape",
        "-f",
        "text.txt",
    ]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    return json.loads(done.stdout)


def tiny_model(vocab_size):
    """A Llama with random weights, large enough that the likeliest token stands clear of the next."""
    torch.manual_seed(0)
    shape = {"hidden_size": _WIDTH, "intermediate_size": 2 * _WIDTH, "num_hidden_layers": 2}
    heads = {"num_attention_heads": _HEADS, "num_key_value_heads": _HEADS}
    return LlamaForCausalLM(LlamaConfig(vocab_size=vocab_size, initializer_range=0.2, **shape, **heads)).eval()


def _interleaved(weight):
    """transformers keeps the two halves of each rotated pair apart, and llama.cpp side by side."""
    return weight.reshape(_HEADS, 2, -1, _WIDTH).swapaxes(1, 2).reshape(weight.shape)


def write_model(path, vocabulary_file, model=None):
    """Write a model as GGUF, with the tokenizer's keys of an exported vocabulary."""
    fields = gguf.GGUFReader(vocabulary_file).fields
    model = model or tiny_model(len(fields["tokenizer.ggml.tokens"].data))
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    for key, field in fields.items():
        if key.startswith("tokenizer."):
            writer.add_key_value(key, field.contents(), *field.types)
    writer.add_context_length(_CONTEXT)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(_HEADS)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, tensor in model.state_dict().items():
        weight = _interleaved(tensor) if name.endswith(("q_proj.weight", "k_proj.weight")) else tensor
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _ask(port, route, **keys):
    """Post the keys to a route, or with none get it. Returns the answer."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST" if keys else "GET", route, json.dumps(keys).encode() if keys else None)
        answer = json.load(connection.getresponse())
    assert not keys or "error" not in answer, answer
    return answer


def _wait_until_ready(port, process, route):
    for _ in range(1200):
        assert process.poll() is None, Path("server.log").read_text(errors="replace")[-2000:]
        with suppress(ConnectionError):
            if "error" not in _ask(port, route):
                return
        time.sleep(0.05)
    raise TimeoutError("the server did not start")


@contextmanager
def server(model_file):
    """A function that posts keys to a route of llama-server, and returns the answer."""
    port = _free_port()
    command = [programs.llama_cpp() / "llama-server", "-m", model_file, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--threads", "1", "--parallel", "1", "--no-warmup", "--flash-attn", "off", "-ctk", "f32", "-ctv", "f32"]
    with open("server.log", "wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            _wait_until_ready(port, process, "/health")
            yield partial(_ask, port)
        finally:
            process.kill()


@contextmanager
def ollama(source, length=1):
    """A function that gives Ollama's greedy answer to a prompt, with a model that it made of a GGUF or a folder."""
    port = _free_port()
    environment = os.environ | {"HOME": os.getcwd(), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    Path("Modelfile").write_text(f"FROM ./{source}\nTEMPLATE {{{{ .Prompt }}}}\n")
    options = {"temperature": 0, "repeat_penalty": 1, "num_predict": length, "num_thread": 1, "num_ctx": _CONTEXT}
    command = [programs.ollama(), "serve"]
    with open("server.log", "wb") as log, subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process:
        try:
            _wait_until_ready(port, process, "/api/version")
            done = subprocess.run([command[0], "create", "mine"], env=environment, capture_output=True, check=False)
            assert done.returncode == 0, done.stderr.decode()[-500:]
            yield lambda prompt: _ask(port, "/api/generate", model="mine", prompt=prompt, stream=False, options=options)
        finally:
            process.terminate()  # so that it ends its own runner
