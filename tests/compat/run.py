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
LANGUAGES = "[{path: model-written-meeting.txt, language: eng}, {path: model-written-marathi.txt, language: mar}]"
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
    "unigram": ("marathi", [*READY_FOR_A_MODEL, "options.segmentation=unigram", "options.prefix_space=true"]),
    "prefix-space": ("marathi", ["options.prefix_space=true", "options.segmentation=shortest", "clean.unicode=NFC"]),
    "llama-word": ("marathi", ["options.runtimes=llama.cpp"]),
    "llama-single": ("marathi", ["options.runtimes=llama.cpp", "options.digits=single"]),
    "llama-triple": ("marathi", ["options.runtimes=llama.cpp", "options.digits=triple"]),
    "llama-phrase": ("marathi", ["options.runtimes=llama.cpp", "options.span=phrase"]),
    "sentencepiece": ("marathi", ["options.runtimes=sentencepiece", "options.span=phrase"]),
    "default": ("marathi", ["kind=bpe", "options.add_tokens=[<tool_call>]"]),
    "encoder": ("marathi", ["kind=bpe", "options.special_tokens={cls: <s>, sep: </s>, mask: <x>, pad: <pad>}"]),
    "only-eos": ("marathi", ["options.add_eos=true"]),
    "ctc": ("ctc", []),
    "ctc-underscore": ("ctc", ["options.word_delimiter=_"]),
    "ctc-space": ("ctc", ["options.word_delimiter=null"]),
    "ctc-tags": ("ctc", ["options.tags=['[noise]', <unk>]"]),
    "speech-bpe": ("ctc", ["kind=speech-bpe", "options={vocab_size: 80, tags: ['[noise]']}"]),
    "ctc-spaced": ("ctc", ["options.units=spaced"]),
    "ctc-languages": ("ctc", ["options.per_language=true", "options.tags=['[noise]']", f"dataset={LANGUAGES}"]),
}
REAL_BASES = {"gpt2": "openai-community/gpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}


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
    return [
        *lines,
        *map(str.lower, lines),
        *awkward,
        *mixed,
        long,
        "a<|endoftext|> b</s><x>",
        "<s>मराठी<tool_call> x",
        "ा" * 999,
        "A|[noise]|B[noise]|<unk>|C",
    ]


def environment(root, name):
    python = root / name / "bin" / "python"
    ready = root / name / "ready"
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


def build_all(built):
    """Build each mode, and an extension of each layout of base."""
    for name, (example, overrides) in MODES.items():
        hubtok.build(hubtok.load_recipe(EXAMPLES / f"{example}.yaml", [f"repo={name}", *overrides]), built)

    sys.path.append(str(HERE.parent))
    from bases import LAYOUTS, WITH_UNKNOWNS, base
    from speech_tokenizers import w2v_bert_extractor

    with tempfile.TemporaryDirectory() as work:
        extractor = w2v_bert_extractor(Path(work, "w2v-bert"))
        for units in ("characters", "spaced"):
            overrides = [f"repo=bert-{units}", f"options.feature_extractor={extractor}", f"options.units={units}"]
            hubtok.build(hubtok.load_recipe(EXAMPLES / "ctc.yaml", overrides), built)

        bases = {layout: str(base(layout, Path(work, layout))) for layout in LAYOUTS | WITH_UNKNOWNS} | REAL_BASES
        for name, place in bases.items():
            recipe = {"kind": "bpe", "dataset": str(EXAMPLES / "model-written-marathi.txt"), "repo": f"on-{name}"}
            path = Path(work, "recipe.yaml")
            path.write_text(json.dumps(recipe | {"options": {"base": place, "new_tokens": 200}}))
            hubtok.build(path, built)
            if name in WITH_UNKNOWNS:
                trimming = {"repo": f"trimmed-{name}", "options": {"base": place, "trim": True}}
                path.write_text(
                    json.dumps(recipe | trimming | {"dataset": str(EXAMPLES / "model-written-meeting.txt")})
                )
                hubtok.build(path, built)


def differences(result, expected, samples):
    """The facts and the texts on which two environments disagree."""
    facts = [key for key in result.keys() - {"rows"} if result[key] != expected[key]]
    rows = zip(samples, result["rows"], expected["rows"], strict=True)
    return facts + [text for text, found, wanted in rows if found != wanted]


def main(root):
    samples = texts()
    failures = 0
    with tempfile.TemporaryDirectory() as built, ThreadPoolExecutor(3) as pool:
        pythons = pool.map(lambda name: environment(root, name), ENVIRONMENTS)
        build_all(built)
        Path(built, "texts.json").write_text(json.dumps(samples))
        expected = consume(sys.executable, built)
        for found in pool.map(lambda python: consume(python, built), list(pythons)):
            for name, result in found["results"].items():
                wrong = differences(result, expected["results"][name], samples)
                if name == "speech-bpe" and found["version"].startswith("transformers 4.40"):
                    # It has no `split_special_tokens`, so it gives a reserved name its own id, as the card says.
                    wrong = [text for text in wrong if "<unk>" not in text]
                failures += bool(wrong)
                verdict = f"differs in {len(wrong)}, first {wrong[0][:60]!r}" if wrong else "same"
                print(f"{found['version']:<22}{name:<18}{verdict}")
    sys.exit(f"{failures} differ from {expected['version']}." if failures else 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
