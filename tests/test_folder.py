"""The built folder: whole or not at all, the same every time, and never at the cost of a user's files."""

import hashlib
import json
import os
from pathlib import Path

import pytest
from helpers import MODES, ROOT, bpe, built, files_of, recipe, write

import hubtok
from hubtok.artifact.folder import read_artifact
from hubtok.kinds.ctc.build import Builder


@pytest.mark.parametrize(("span", "segmentation"), MODES[1:])
def test_hash_seeds_workers_and_places_change_no_byte(spawn, tmp_path, span, segmentation):
    path = bpe(span=span, segmentation=segmentation)
    hubtok.build(path, "one", workers=1)
    spawn("build", tmp_path / path, "--out", "two", "--workers", 3, PYTHONHASHSEED="7", HUBTOK_CACHE="other")
    assert files_of("one/tok") == files_of("two/tok")


def test_the_manifest_has_each_hash_and_no_absolute_path(tmp_path):
    files = files_of(built(dataset=write(tmp_path / "deep/a.txt", "a b")).folder)
    manifest = json.loads(files.pop("hubtok.json"))
    assert (manifest["format"], manifest["recipe"]["dataset"]) == (2, [{"path": "a.txt"}])
    assert manifest["files"].keys() == files.keys()
    assert manifest["files"]["vocab.json"] == hashlib.sha256(files["vocab.json"]).hexdigest()
    assert not any(str(tmp_path).encode() in data for data in files_of("dist/tok").values())


@pytest.mark.parametrize("stop", [KeyboardInterrupt, hubtok.RefusedError("no"), OSError(28, "No space left")])
def test_a_stopped_build_leaves_the_earlier_output(cli, monkeypatch, stop):
    def fail(*_):
        raise stop

    before = files_of(built(rows=["a"]).folder)
    monkeypatch.setattr(Builder, "card", fail)
    cli("build", recipe(rows=["b"]), code=getattr(stop, "exit_code", 1 if isinstance(stop, OSError) else 130))
    assert (files_of("dist/tok"), os.listdir("dist")) == (before, ["tok"])


def test_a_build_killed_between_its_renames_is_undone(cli):
    before = files_of(built(rows=["a"]).folder)
    os.rename("dist/tok", "dist/.tok.earlier")
    write("dist/.tok.staging/vocab.json", "{")
    cli("build", recipe(rows=["b"], checks={"min_bytes_per_token": 9}), code=3)
    assert (files_of("dist/tok"), os.listdir("dist")) == (before, ["tok"])


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("name", ["model.safetensors", "hubtok.json", "README.md", ".git/HEAD"])
def test_what_hubtok_did_not_write_is_never_replaced(cli, first, name):
    if first:
        built(rows=["a"])
    mine = write(f"dist/tok/{name}", "mine")
    assert "is not replaced" in cli("build", recipe(rows=["b"]), code=2).err
    assert mine.read_text() == "mine"


def test_publish_checks_the_hashes(cli, hub):
    built(rows=["a"])
    assert "Name one of: dist/tok" in cli("publish", "dist", code=2).err
    write("dist/tok/vocab.json", "{}")
    assert "since it was built: vocab.json" in cli("publish", "dist/tok", code=2).err
    write("dist/tok/hubtok.json", '{"format": 99}')
    assert "Upgrade hubtok" in cli("publish", "dist/tok", code=2).err
    assert not hub.log


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests/stored").glob("*/*")), ids=lambda path: "/".join(path.parts[-2:])
)
def test_folders_of_every_format_still_open(hub, folder):
    assert read_artifact(folder).files == files_of(folder)
    assert hubtok.publish(folder, overrides=["repo=tester/old"]).status == "published"
    assert hub.files("tester/old")["hubtok.json"] == Path(folder, "hubtok.json").read_bytes()
    if "ctc" in folder.name:
        assert hubtok.load_cleaner("tester/old")("It's  [cough] FINE!") == "it's fine"
