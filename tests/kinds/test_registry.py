"""The seams of the package: its registries, its stages, and the keys that are derived from its code."""

import ast
import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import MARATHI, ROOT, bpe, files_of, recipe, write
from word_list_kind import WORD_LIST

import hubtok
from hubtok import kinds, provenance
from hubtok.artifact.cleaning import without_rules
from hubtok.stages.kind import Context, Trained
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.exports import EXPORT_FORMATS, Exported, ExportFormat

# These bear on speed, on the network or on how text is laid out, and on no id.
NOT_DECIDING = {
    *("distributed", "filelock", "fsspec", "httpx2", "huggingface_hub", "tenacity", "llvmlite", "numba"),
    *("xxhash", "jinja2", "pydantic", "pydantic_core", "ruamel", "_typeshed"),
    *("gguf", "google"),  # for an export that a build only tries, and for the gate
    *("confusable_homoglyphs", "ftfy"),  # they decide only whether a build suggests an audit
    "tiktoken",  # the tokens that it gives are hashed as an input
}


@pytest.fixture
def word_list():
    kinds.register(WORD_LIST)
    yield
    del kinds.KINDS[WORD_LIST.name]


def test_a_kind_from_outside_is_built_published_and_gated(hub, cli, word_list):
    cli("init", "word-list")
    cli("check", "word-list.yaml")
    assert hubtok.run(recipe("word-list", ["b a b", "c b a"], options={"size": 2})).status == "published"
    assert hub.files("tester/tok")["list.txt"] == b"b\na"
    assert b"The 2 commonest words, from `b` down." in hub.files("tester/tok")["README.md"]
    assert hubtok.run("recipe.yaml").status == "up-to-date"
    assert "list.txt changed" in cli("run", "recipe.yaml", "--set", "options.size=3", code=3).err
    assert "list.txt changed" in cli("diff", "tester/tok", "dist/tok", code=3).out


@pytest.mark.parametrize("module", ["words/__init__.py", "words/helper.py"])
def test_a_kind_from_outside_counts_again_once_its_code_is_edited(word_list, monkeypatch, module):
    write("words/helper.py", "")
    shutil.copy(ROOT / "tests/word_list_kind.py", "words/__init__.py")
    monkeypatch.syspath_prepend(os.getcwd())
    monkeypatch.delitem(sys.modules, "words", raising=False)
    kind = importlib.import_module("words")
    monkeypatch.setitem(kinds.KINDS, WORD_LIST.name, kind.WORD_LIST)
    path = recipe("word-list", ["b", "a", "b"])
    assert files_of(hubtok.build(path).folder)["list.txt"] == b"b\na"

    monkeypatch.setattr(kind.CountWords, "__call__", lambda self, rows, counter: counter.add(rows.between(0, 1)))
    write(module, Path(module).read_text() + "# it counts the first row now\n")
    assert files_of(hubtok.build(path).folder)["list.txt"] == b"b"


def test_an_export_format_is_one_entry(cli, monkeypatch):
    def write_size(store, consumer):
        return Exported(b"%d" % consumer.load(store).description.size)

    monkeypatch.setattr("hubtok.tokenizer.exports.ranks.write_size", write_size, raising=False)
    monkeypatch.setitem(EXPORT_FORMATS, "size", ExportFormat("size", "the size", "ranks:write_size"))
    cli("export", hubtok.build(bpe()).folder, "--format", "size", "--out", "out/size")
    assert files_of("out") == {"size": b"400"}
    assert "Did you mean size" in cli("export", "dist/tok", "--format", "sise", "--out", "x", code=2).err


def test_one_count_is_trained_on_many_times():
    first = hubtok.load_recipe(bpe(span="phrase"))
    stages = kinds.KINDS[first.kind].stages(first)
    context = Context(hubtok.Reporter(), Consumer(), 1)
    pinned = stages.pin(first, context)
    counts = stages.count(first, pinned, context)
    for overrides in (["options.vocab_size=500"], ["options.segmentation=shortest"], []):
        variant = hubtok.load_recipe("recipe.yaml", overrides)
        files = stages.write(Trained(variant, pinned, counts, stages.train(variant, pinned, counts, context)))
        whole_build = files_of(hubtok.build(variant).folder)
        assert files["tokenizer.json"] == whole_build["tokenizer.json"]
        config = json.loads(whole_build["tokenizer_config.json"])
        assert json.loads(files["tokenizer_config.json"]) == without_rules(config)


def test_changing_a_default_in_a_copy_of_the_package_rebuilds(hub, tmp_path):
    def run():
        command = [sys.executable, "-m", "hubtok", "run", "recipe.yaml", "--json", "--allow-id-change"]
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "copy")}
        return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)

    published = hubtok.run(recipe(rows=MARATHI))
    shutil.copytree(ROOT / "hubtok", "copy/hubtok")
    assert run()["status"] == "up-to-date"
    options = tmp_path / "copy/hubtok/kinds/speech/characters.py"
    options.write_text(options.read_text("utf-8").replace("OTHER_PERCENT = 0.01", "OTHER_PERCENT = 50"), "utf-8")
    rebuilt = run()
    assert rebuilt["status"] == "published"
    assert rebuilt["measurements"]["vocab_size"] < published.measurements["vocab_size"]


def test_a_new_version_of_a_library_rebuilds(hub, monkeypatch):
    hubtok.run(recipe(rows=["a"]))
    with monkeypatch.context() as patch:
        patch.setattr(provenance, "version", lambda name: "0.0" if name == "regex" else "1.0")
        provenance.code_versions.cache_clear()
        again = hubtok.run("recipe.yaml")
    provenance.code_versions.cache_clear()
    assert (again.status, again.folder is not None) == ("up-to-date", True)


def test_every_library_that_a_build_imports_is_in_the_fingerprint_or_known_not_to_matter():
    imported = set()
    for path in provenance.building_files():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))) if path.suffix == ".py" else []:
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    libraries = imported - sys.stdlib_module_names - {"hubtok"}
    assert libraries - NOT_DECIDING == {name.replace("-", "_") for name in provenance.BUILDING_LIBRARIES}
