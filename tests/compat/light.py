"""Part of `make compat`: `hubtok.torch` and `load_cleaner` after `pip install --no-deps`, beside transformers 4.57.

This builds a folder of each kind, serves them from a loopback Hub, and runs `train.py` in that environment.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import hubtok

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
EXAMPLES = ROOT / "recipes" / "examples"
PACKAGES = ["transformers==4.57.*", "torch==2.13.0"]


def environment(folder):
    """The Python of an environment with the packages, and with the checkout as it is now."""
    python = folder / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
    install = [*pip, "install", "--quiet", "--no-compile"]
    without_path = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        subprocess.run([*install, *PACKAGES], check=True, env=without_path)
        (folder / "ready").touch()
    section = (ROOT / "docs/ctc.md").read_text("utf-8").partition("## In a training environment")[2]
    for arguments in re.findall(r"(?m)^pip install ([^#\n]*)", section.partition("\n## ")[0]):
        again = ["--force-reinstall"] * ("--no-deps" in arguments)
        subprocess.run([*install, *again, *arguments.split()], check=True, env=without_path, cwd=ROOT)
    return python


def build(work):
    """Build the folders, each base before what is built on it."""
    english = str(EXAMPLES / "model-written-meeting.txt")
    marathi = str(EXAMPLES / "model-written-marathi.txt")
    recipes = {
        "letters": {"kind": "ctc-char", "dataset": english, "clean": {"case": "lower", "punctuation": "strip"}},
        "spelled": {"kind": "ctc-char", "dataset": {"path": marathi, "language": "mr"}, "clean": {"numbers": "spell"}},
        "more-letters": {"kind": "ctc-char", "dataset": marathi, "options": {"base": "./letters"}},
        "subwords": {"kind": "bpe", "dataset": english, "options": {"vocab_size": 300}},
        "more-subwords": {"kind": "bpe", "dataset": marathi, "options": {"base": "./subwords", "new_tokens": 50}},
        "table": {"kind": "prefix-table", "options": {"tokenizer": "./subwords"}},
    }
    for name, recipe in recipes.items():
        path = work / f"{name}.yaml"
        path.write_text(json.dumps(recipe | {"repo": name}))
        hubtok.build(path, work)
    return [work / name for name in recipes]


def main(root):
    sys.path.append(str(HERE.parent))
    from mockhub import MockHub

    python = environment(root / "light")
    with tempfile.TemporaryDirectory() as work, MockHub() as hub:
        for folder in build(Path(work)):
            files = {path.name: path.read_bytes() for path in folder.iterdir()}
            hub.seed(f"tester/{folder.name}", files)
        hub.seed("tester/newer", {"hubtok.json": b'{"format": 999}'})
        variables = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        variables |= hub.env(str(Path(work, "home")))
        done = subprocess.run([python, "-I", HERE / "train.py"], cwd=work, env=variables, check=False)
    sys.exit(done.returncode)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
