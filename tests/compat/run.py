"""`make compat`: build every mode, and check that other versions of the libraries give the same ids.

Each version gets a virtual environment of its own under the folder given, and runs `consume.py` there.
"""

import json
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hubtok

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "recipes" / "examples"
ENVIRONMENTS = {
    "transformers-4.40": ["transformers==4.40.*", "jinja2"],
    "transformers-4.57": ["transformers==4.57.*", "jinja2"],
    "tokenizers-1.0": ["tokenizers==1.0.*"],
}
READY_FOR_A_MODEL = [
    "options.special_tokens={bos: <s>, eos: </s>, pad: <pad>, extra: [<|im_start|>, <|im_end|>], reserved: 12}",
    "options.add_bos=true",
    "options.add_eos=true",
    f"options.chat_template={HERE.absolute() / 'chat.jinja'}",
    "options.model_max_length=48",
    "options.padding_side=left",
]
MODES = {
    f"{span}-{segmentation}": ("marathi", [f"options.span={span}", f"options.segmentation={segmentation}"])
    for span in ("word", "phrase", "any")
    for segmentation in ("merges", "shortest")
    if (span, segmentation) != ("any", "shortest")
} | {
    "nfkc-specials": ("marathi", ["clean.unicode=NFKC", "options.special_tokens={bos: <s>, eos: </s>, extra: [<x>]}"]),
    "custom-shortest": ("marathi", [r"options.pattern= ?\S+", "options.segmentation=shortest"]),
    "no-specials": ("marathi", ["options.special_tokens={}"]),
    "digits-single": ("marathi", ["options.digits=single"]),
    "digits-triple": ("marathi", ["options.digits=triple", "options.segmentation=shortest"]),
    "digits-phrase": ("marathi", ["options.digits=triple", "options.span=phrase"]),
    "digits-custom": ("marathi", ["options.digits=single", r"options.pattern= ?\S+", "options.segmentation=shortest"]),
    "ready-merges": ("marathi", READY_FOR_A_MODEL),
    "ready-shortest": ("marathi", [*READY_FOR_A_MODEL, "options.segmentation=shortest"]),
    "only-eos": ("marathi", ["options.add_eos=true"]),
    "ctc": ("ctc", []),
    "ctc-underscore": ("ctc", ["options.word_delimiter=_"]),
    "ctc-space": ("ctc", ["options.word_delimiter=null"]),
}


def texts():
    lines = [line for path in sorted(EXAMPLES.glob("*.txt")) for line in path.read_text("utf-8").splitlines()]
    awkward = [
        "<0x41>",
        "<0xE0><0xA4><0x95>",
        "▁",
        " ▁a",
        "\0",
        "\r\n",
        "👩🏽\u200d💻",
        "  ",
        "\t",
        "ﬁ",
        "中。",
        "ा",
        ". ",
        "1234567",
        " १९४७",
        "  ٤½",
    ]
    chance = random.Random(0)
    mixed = ["".join(chance.choices([*awkward, *lines[0].split(), *lines[-1].split()], k=12)) for _ in range(300)]
    long = " ".join(lines).replace(".", "") * 3
    return [*lines, *map(str.lower, lines), *awkward, *mixed, long, "a<|endoftext|> b</s><x>", "ा" * 999]


def environment(root, name):
    python, ready = root / name / "bin" / "python", root / name / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / name], check=True)
        pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--quiet", "--no-compile", *ENVIRONMENTS[name]], check=True)
        ready.touch()
    return python


def consume(python, built):
    done = subprocess.run([python, "-I", HERE / "consume.py", built], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{python} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def main(root):
    with tempfile.TemporaryDirectory() as built, ThreadPoolExecutor(3) as pool:
        pythons = pool.map(lambda name: environment(root, name), ENVIRONMENTS)
        for name, (example, overrides) in MODES.items():
            hubtok.build(hubtok.load_recipe(EXAMPLES / f"{example}.yaml", [f"repo={name}", *overrides]), built)
        Path(built, "texts.json").write_text(json.dumps(samples := texts()))
        expected, failures = consume(sys.executable, built), 0
        for found in pool.map(lambda python: consume(python, built), list(pythons)):
            for name, result in found["results"].items():
                ours = expected["results"][name]
                wrong = [key for key in result.keys() - {"rows"} if result[key] != ours[key]]
                wrong += [text for text, a, b in zip(samples, result["rows"], ours["rows"], strict=True) if a != b]
                failures += bool(wrong)
                verdict = f"differs in {len(wrong)}, first {wrong[0][:60]!r}" if wrong else "same"
                print(f"{found['version']:<22}{name:<18}{verdict}")
    sys.exit(f"{failures} differ from {expected['version']}." if failures else 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
