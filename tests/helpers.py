"""Small inputs, and short ways to build them. All sample texts in the tests are model-written."""

import gzip
import io
import json
import random
import re
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML

import hubtok
from hubtok.corpus.cleaning.by_source import CleaningPlan
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.source import Sources

ROOT = Path(__file__).parents[1]
MARATHI = (ROOT / "recipes/examples/model-written-marathi.txt").read_text("utf-8").splitlines()
TAGGED = (ROOT / "recipes/examples/model-written-meeting.txt").read_text("utf-8").splitlines()
ENGLISH = [row.rpartition("] ")[2] for row in TAGGED]
MODES = [("word", "merges"), ("word", "shortest"), ("phrase", "merges"), ("phrase", "shortest"), ("any", "merges")]
GPT2 = "openai-community/gpt2"


def posix_only(reason):
    return pytest.mark.skipif(sys.platform == "win32", reason=reason)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def jsonl(rows, column="text"):
    return "".join(json.dumps({column: row}, ensure_ascii=False) + "\n" for row in rows)


def texts(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines]


def parquet(rows, column="text", audio_bytes=0, group=1000):
    chance, sink = random.Random(0), io.BytesIO()
    audio = {"audio": [{"bytes": chance.randbytes(audio_bytes), "path": "a.wav"} for _ in rows]} if audio_bytes else {}
    pq.write_table(pa.table({"id": range(len(rows)), **audio, column: rows}), sink, row_group_size=group)
    return sink.getvalue()


def dataset_card(configs, splits):
    files = lambda config: [{"split": split, "path": f"{config}/{split}-*"} for split in splits]  # noqa: E731
    return f"---\nconfigs: {json.dumps([{'config_name': name, 'data_files': files(name)} for name in configs])}\n---\n"


def recipe(kind="ctc-char", rows=None, file="recipe.yaml", **keys):
    if rows is not None:
        keys["dataset"] = f"./{write(f'{Path(file).stem}.jsonl', jsonl(rows))}"
    return write(file, json.dumps({"kind": kind, "repo": "tester/tok", **keys}, default=str, ensure_ascii=False))


def bpe(rows=MARATHI, file="recipe.yaml", keys=None, **options):
    return recipe("marathi-bpe", rows, file, options={"vocab_size": 400, **options}, **keys or {})


def built(*arguments, out="dist", **keys):
    return hubtok.build(recipe(*arguments, **keys), out)


def files_of(folder):
    return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def vocab_of(result):
    return json.loads((result.folder / "vocab.json").read_text("utf-8"))


def corpus_of(dataset, kind="ctc-char", **keys):
    """A recipe's corpus, with no cleaning unless `keys` ask for it."""
    loaded = hubtok.load_recipe(
        recipe(kind, dataset=dataset, **{"clean": {"unicode": "none", "whitespace": "keep"}} | keys)
    )
    reporter = hubtok.Reporter()
    return Corpus(Sources(loaded, reporter), CleaningPlan(loaded), 2, None, reporter)


def rows_of(dataset, kind="ctc-char", **keys):
    return [row.decode() for _, batch in corpus_of(dataset, kind, **keys).rows() for row in batch.strings()]


def load(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def with_keys(data, **keys):
    """A JSON file's bytes, with keys added or replaced."""
    return json.dumps(json.loads(data) | keys, ensure_ascii=False).encode()


def add_settings(hub, name="tokenizer_config.json", repo="tester/tok", **keys):
    """Edit a published JSON file, as a person would on the Hub."""
    return hub.seed(repo, {name: with_keys(hub.files(repo)[name], **keys)})


def offered_keys(error):
    """Each `key: value` in a message, as a mapping."""
    return [YAML(typ="base").load(key) for key in re.findall(r"`([\w.]+: [^`]+)`", str(error))]


def account_of(dataset, kind="ctc-char", **keys):
    return corpus_of(dataset, kind, **keys).count(None, 1000, 1000).sources[0].account
