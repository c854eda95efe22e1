"""Damage sound folders by seeded, general changes, and hold `hubtok verify` to what an independent judge sees.

`python benchmarks/damage.py SEED COUNT` prints each case that verify gets wrong.
"""

import json
import random
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from harness import SMOLLM2, WORK, Rows

MODELS = {
    "FacebookAI/xlm-roberta-base": "AutoModelForMaskedLM",
    "openai/whisper-tiny": "AutoModelForSpeechSeq2Seq",
    "openai-community/gpt2": "AutoModelForCausalLM",
    SMOLLM2: "AutoModelForCausalLM",
    "FacebookAI/roberta-base": "AutoModelForMaskedLM",
    "facebook/bart-large-mnli": "AutoModelForSeq2SeqLM",
    "google-t5/t5-small": "AutoModelForSeq2SeqLM",
    "google-bert/bert-base-cased": "AutoModelForMaskedLM",
    "distilbert/distilbert-base-uncased": "AutoModelForMaskedLM",
    "sentence-transformers/all-mpnet-base-v2": "AutoModelForMaskedLM",
    "facebook/wav2vec2-base-960h": "AutoModelForCTC",
}
FILES = [
    "tokenizer*.json",
    "vocab.*",
    "merges.txt",
    "*.model",
    "*tokens*.json",
    "config.json",
    "generation_config.json",
]
SEEDS = range(3000, 3020)  # kept for the published figures. Develop with others.
WIDTH = re.compile("hidden_size|n_embd|d_model|dim|hidden_dim|d_ff|intermediate_size|.*ffn_dim")
COUNT = re.compile("(n|num|encoder|decoder)_(.*_)?(layers?|heads?)")
OF_TOKENS = re.compile("token|^vocab|model_type|architectures")  # the keys of config.json that are damaged


class Case(NamedTuple):
    model: str
    kind: str
    what: str
    verdict: str  # the judge's
    found: str  # error, none, or crash; with --against for a consistent folder, error, note or none
    fix: str  # none, good or bad
    message: str


def make_sound(repo: str, folder: Path) -> Path:
    """The repo's own small files, with random weights of a small model. Each model gets a width of its own."""
    import torch
    import transformers
    from huggingface_hub import snapshot_download

    source = Path(snapshot_download(repo, allow_patterns=FILES))
    folder.mkdir(parents=True)
    for file in (file for pattern in FILES for file in source.glob(pattern)):
        shutil.copyfile(file, folder / file.name)
    width = 16 * (1 + list(MODELS).index(repo) % 2) + 2 * list(MODELS).index(repo) * ("wav2vec2" not in repo)
    config = json.loads((folder / "config.json").read_text())
    config |= {key: width for key in config if WIDTH.fullmatch(key)} | {"max_source_positions": 50}
    config |= {key: 1 for key in config if COUNT.fullmatch(key) and "feat" not in key}
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    if repo == SMOLLM2:  # as it ships, its class drops a step of its tokenizer.json
        settings = json.loads((folder / "tokenizer_config.json").read_text())
        (folder / "tokenizer_config.json").write_text(
            json.dumps(settings | {"tokenizer_class": "PreTrainedTokenizerFast"})
        )
    torch.manual_seed(0)
    model = getattr(transformers, MODELS[repo]).from_config(transformers.AutoConfig.from_pretrained(folder))
    saved = folder.with_name(f"{folder.name}-saved")
    model.float().save_pretrained(saved, max_shard_size="1MB" if len(repo) % 2 else "1GB")
    for file in saved.glob("model*"):
        file.rename(folder / file.name)
    return folder


def _places(data: Any, random_: random.Random, name: str) -> Iterator[tuple[Any, Any, str]]:
    """Endless places in a document, each found by a random walk from its top."""
    while True:
        holder, path = data, []
        while isinstance(holder, dict | list) and holder:
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            if name == "config.json" and not path:
                keys = [key for key in keys if OF_TOKENS.search(key)]
            key = random_.choice(keys)
            path.append(str(key))
            yield holder, key, ".".join(path)
            holder = holder[key]
        if not path:
            return


def _edit(file: Path, kind: str, random_: random.Random) -> str | None:
    data = json.loads(file.read_bytes())
    places = [place for _, place in zip(range(200), _places(data, random_, file.name), strict=False)]
    random_.shuffle(places)
    for holder, key, path in places:
        value = holder[key]
        if kind == "delete a key" and isinstance(holder, dict):
            del holder[key]
        elif kind == "flip a flag" and isinstance(value, bool):
            holder[key] = not value
        elif (
            kind == "shift an id"
            and type(value) is int
            and re.search("id|vocab|token[s.]|cls|sep", f"{file.name}.{path}")
        ):
            holder[key] = value + random_.choice([1, 2, 1000] + [-1] * (value > 0))
        else:
            continue
        file.write_text(json.dumps(data, ensure_ascii=False), encoding="utf-8")
        return f"{file.name} {path}"
    return None


def damage(folder: Path, others: list[Path], random_: random.Random) -> tuple[str, str]:
    """Make one change, and say of what kind and where."""
    files = sorted(folder.iterdir())
    kinds = ["drop a file", "cut a file", "swap two files", "take another model's file"]
    kind = random_.choice([*kinds, *["delete a key", "shift an id", "flip a flag"] * 2])
    while True:
        file = random_.choice(files)
        what: str | None = file.name
        if kind == "drop a file":
            file.unlink()
        elif kind == "cut a file":
            data = file.read_bytes()[: int(file.stat().st_size * random_.uniform(0.05, 0.95))]
            file.write_bytes(data[: data.rfind(b"\n") + 1] if file.suffix == ".txt" else data)
        elif kind == "swap two files":
            other = random_.choice([other for other in files if other != file])
            ours, theirs = file.read_bytes(), other.read_bytes()
            file.write_bytes(theirs)
            other.write_bytes(ours)
            what = f"{file.name} {other.name}"
        elif kind == "take another model's file":
            donor = random_.choice(others) / file.name
            what = f"{donor.parent.name} {file.name}" if donor.exists() and shutil.copyfile(donor, file) else None
        else:
            what = _edit(file, kind, random_) if file.suffix == ".json" else None
        if what:
            return kind, what
        if random_.random() < 0.01:  # this folder may have no place for such a change
            return damage(folder, others, random_)


def cases_of(repo: str, sounds: dict[str, Path], seeds: range) -> list[Case]:
    from judge import Judge

    from hubtok.artifact.store import Store
    from hubtok.errors import InputError
    from hubtok.tokenizer.checks.subject import open_files
    from hubtok.tokenizer.consumer import Consumer
    from hubtok.tools.verify import verify_with

    sound = sounds[repo]
    judge = Judge(sound, MODELS[repo])
    folder = sound.with_name(f"{sound.name}-damaged")
    cases = []

    def verified(against: Path | None = None, fix: bool = False) -> Any:
        other = open_files(Store.open(against), consumer) if against else None
        return verify_with(consumer, open_files(Store.open(folder), consumer), [], other, fix, None)

    with Consumer() as consumer:  # one for all, since starting it is most of a verification's time
        for seed in seeds:
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(sound, folder)
            others = [other for other in sounds.values() if other != sound]
            kind, what = damage(folder, others, random.Random(f"{repo} {seed}"))
            verdict, found, fix, message = judge.verdict(folder), "error", "none", ""
            try:
                result = verified(fix=True)
                if result.fixed:
                    is_good = judge.verdict(folder) == "harmless" and not verified(fix=True).fixed
                    fix, message = "good" if is_good else "bad", result.diff
                elif result.errors:
                    message = result.errors[0].message
                elif verdict == "consistent":
                    told = [one.severity for one in verified(sound).findings if one.check == "against"]
                    found = told[0] if told else "none"
                else:
                    found = "none"
            except InputError as error:  # a damaged file, with exit 2
                message = str(error)
            except Exception as error:
                found, message = "crash", repr(error)
            cases.append(Case(sound.name, kind, f"{seed}: {what}", verdict, found, fix, message))
            if is_wrong(cases[-1]):
                print(*cases[-1], sep=" | ", file=sys.stderr, flush=True)
    return cases


def all_cases(seeds: range, repos: list[str]) -> list[Case]:
    work = Path(WORK.name)
    sounds = {repo: make_sound(repo, work / repo.partition("/")[2]) for repo in repos}
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        jobs = [pool.submit(cases_of, repo, sounds, seeds) for repo in repos]
        return [case for job in jobs for case in job.result()]


def is_wrong(case: Case) -> bool:
    right = {"harmful": ("error",), "harmless": ("none",), "consistent": ("error", "note")}[case.verdict]
    return case.found not in right or case.fix == "bad"


def table(cases: list[Case]) -> Rows:
    yield ["Damage", "Harmful", "Errors", "Harmless", "Errors", "Consistent", "Told", "Repaired", "Wholly", "Crashes"]
    for kind in [*sorted({case.kind for case in cases}), "All"]:
        own = [case for case in cases if kind in (case.kind, "All")]
        judged = Counter(case.verdict for case in own)
        found = Counter((case.verdict, case.found) for case in own)
        fixes = Counter(case.fix for case in own)
        told = found["consistent", "error"] + found["consistent", "note"]
        counts = [judged["harmful"], found["harmful", "error"], judged["harmless"], found["harmless", "error"]]
        counts += [judged["consistent"], told, fixes["good"] + fixes["bad"], fixes["good"]]
        yield [kind.capitalize(), *counts, sum(case.found == "crash" for case in own)]


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    results = all_cases(range(first, first + count), [repo for repo in MODELS if repo not in sys.argv[3:]])
    print(*table(results), sep="\n")
