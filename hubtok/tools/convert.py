"""Make a whole model's GGUF with the user's own copy of llama.cpp's converter, and verify it."""

import json
import re
import subprocess
import sys
from pathlib import Path

from hubtok.artifact.folder import refuse_existing, staged_file
from hubtok.artifact.store import MODEL_CONFIG, Store
from hubtok.display import shortened
from hubtok.errors import InputError, OutsideError, VerificationError
from hubtok.progress import Reporter
from hubtok.records import JsonObject
from hubtok.stopping import on_forced_stop
from hubtok.tokenizer import llama_cpp
from hubtok.tokenizer.checks.run import check_all
from hubtok.tokenizer.checks.subject import open_files, open_gguf
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.exports import Exported
from hubtok.tokenizer.exports.gguf import matching_pre, special_keys
from hubtok.tokenizer.model_config import generates, stop_ids
from hubtok.tokenizer.runtimes import ModelType, traits_of
from hubtok.tokenizer.spec import TokenizerSpec
from hubtok.tools.models import require_torch

_SCRIPT = "convert_hf_to_gguf.py"
_NOT_IN_OLLAMA = (
    f"Ollama {llama_cpp.OLLAMA} lacks this pre-tokenizer, and gives other ids with no error. Use llama.cpp."
)
_NO_EOS = (
    "The tokenizer ends each text with its eos. The GGUF does not, since llama.cpp cannot go on from such a prompt."
)


def _model_name(folder: Path, spec: TokenizerSpec | None) -> str:
    """llama.cpp lets special tokens take the spaces after them if, and only if, the model's name holds "phi3"."""
    name = re.sub(r"(?i)(phi)-?3", r"\1_3", folder.resolve().name)
    return f"{name} (phi3)" if spec and any(token.rstrip for token in spec.added_tokens) else name


def _run(script: Path, folder: Path, name: str, out: Path, settings: JsonObject) -> None:
    driver = Path(__file__).with_name("converter_process.py")
    command = [sys.executable, "-P", str(driver), json.dumps(settings), str(script), str(folder)]
    command += [f"--model-name={name}", "--outfile", str(out)]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        assert process.stdout
        try:
            with on_forced_stop(process.kill):
                output = process.stdout.read()
                process.wait()
        finally:
            process.kill()
    if process.returncode or not out.exists():
        cause = shortened(next((line for line in reversed(output.splitlines()) if line.strip()), ""), 400)
        raise OutsideError(f"llama.cpp's converter failed, so nothing is written: {cause}")


def convert(store: Store, converter: Path, out: Path, force: bool, consumer: Consumer, reporter: Reporter) -> Exported:
    """The converter is told the pre-tokenizer and the tokens to stop on. Its file is kept only if it verifies.

    A tokenizer that hubtok has no table for, such as Llama 2's, is left to the converter, and must be run to be kept.
    """
    script = converter / _SCRIPT if converter.is_dir() else converter
    if not script.is_file():
        raise InputError(f"There is no file {script}. Give --converter the {_SCRIPT} in a copy of llama.cpp's source.")
    if store.folder is None or MODEL_CONFIG not in store.names:
        raise InputError(
            f"{store.name} is not a model's folder on this disk. Name the one that `save_pretrained` wrote both the "
            "model and its tokenizer to. For the vocabulary alone, leave out --converter."
        )
    require_torch("llama.cpp's converter")
    if not force:
        refuse_existing(out)

    model = open_files(store, consumer)
    spec = model.loaded.backend_in_file or model.loaded.backend
    is_known = traits_of(spec).model is not ModelType.OTHER
    pre, notes = matching_pre(model.loaded, spec) if is_known else (None, ())
    notes += (_NOT_IN_OLLAMA,) if pre in llama_cpp.NOT_IN_OLLAMA else ()
    keys = special_keys(model.loaded, stop_ids(store)[1]) if generates(store) else {}
    if keys.get("add_eos_token") and not store.json(MODEL_CONFIG).get("is_encoder_decoder"):
        keys["add_eos_token"] = False
        notes += (_NO_EOS,)

    with staged_file(out, force) as staging:
        reporter.note(f"running {script}")
        _run(script, store.folder, _model_name(store.folder, spec), staging, {"pre": pre, "keys": keys})
        result = check_all(open_gguf(staging, consumer), against=model)
        if result.errors:
            error = result.errors[0]
            shown = f" See {shortened(error.example.text)!r}" if error.example else ""
            raise VerificationError(f"{error.message}{shown}".removesuffix("."))
        if result.unchecked and not is_known:
            raise OutsideError(f"Nothing is written, since its ids cannot be checked. {result.unchecked[0].reason}")
    if result.unchecked:
        notes += (f"Only its vocabulary was verified. {result.unchecked[0].reason}",)
    else:
        reporter.done("Verified", "llama.cpp gives the ids that Python does")
    return Exported(b"", notes, {"pre": pre} if pre else {})
