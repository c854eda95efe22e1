"""The built folder: whole or not at all, the same every time, and never at the cost of a user's files."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import MODES, ROOT, bpe, built, files_of, posix_only, recipe, write

import hubtok
from hubtok.artifact.folder import check_replaceable, read_artifact
from hubtok.stages import build


@pytest.mark.parametrize(("span", "segmentation"), MODES[1:])
def test_hash_seeds_workers_and_places_change_no_byte(spawn, tmp_path, span, segmentation):
    path = bpe(span=span, segmentation=segmentation)
    hubtok.build(path, "one", workers=1)
    spawn("build", tmp_path / path, "--out", "two", "--workers", 3, PYTHONHASHSEED="7", HUBTOK_CACHE="other")
    assert files_of("one/tok") == files_of("two/tok")


def test_the_manifest_has_each_hash_and_no_absolute_path(tmp_path):
    files = files_of(built(dataset=write(tmp_path / "deep/a.txt", "a b")).folder)
    manifest = json.loads(files.pop("hubtok.json"))
    assert (manifest["format"], manifest["recipe"]["dataset"]) == (2, [{"path": "./private-1"}])
    assert manifest["files"].keys() == files.keys()
    assert manifest["files"]["vocab.json"] == hashlib.sha256(files["vocab.json"]).hexdigest()
    assert not any(str(tmp_path).encode() in data for data in files_of("dist/tok").values())


@pytest.mark.parametrize("stop", [KeyboardInterrupt, hubtok.RefusedError("no"), OSError(28, "No space left")])
def test_a_stopped_build_leaves_the_earlier_output(cli, monkeypatch, stop):
    def fail(*_):
        raise stop

    before = files_of(built(rows=["a"]).folder)
    monkeypatch.setattr(build, "write_card", fail)
    cli("build", recipe(rows=["b"]), code=getattr(stop, "exit_code", 1 if isinstance(stop, OSError) else 130))
    assert (files_of("dist/tok"), os.listdir("dist")) == (before, ["tok"])


def test_a_build_killed_between_its_renames_is_undone(cli):
    before = files_of(built(rows=["a"]).folder)
    os.rename("dist/tok", "dist/.tok.earlier")
    write("dist/.tok.staging/vocab.json", "{")
    cli("build", recipe(rows=["b"], checks={"min_bytes_per_token": 9}), code=3)
    assert (files_of("dist/tok"), os.listdir("dist")) == (before, ["tok"])


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("name", ["model.safetensors", "hubtok.json", ".git/HEAD"])
def test_what_hubtok_did_not_write_is_never_replaced(cli, first, name):
    if first:
        built(rows=["a"])
    mine = write(f"dist/tok/{name}", "mine")
    for flags in ([], ["--force"]):
        assert "is not replaced" in cli("build", recipe(rows=["b"]), *flags, code=2).err
    assert mine.read_text("utf-8") == "mine"


@pytest.mark.parametrize("name", ["README.md", "vocab.json/notes.txt"])
def test_force_spares_what_only_has_the_name_of_a_built_file(cli, name):
    if name != "README.md":
        (built(rows=["a"]).folder / "vocab.json").unlink()
    mine = write(f"dist/tok/{name}", "mine")
    assert "is not replaced" in cli("build", recipe(rows=["b"]), "--force", code=2).err
    assert mine.read_text("utf-8") == "mine"


@pytest.mark.parametrize("command", ["build", "run"])
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("vocab.json", '"a"', '"z"'),
        ("tokenizer_config.json", "{", '{"model_max_length": 9,'),
        ("README.md", "<!-- hubtok:end -->", "Mine.\n<!-- hubtok:end -->"),
        ("README.md", "<!-- hubtok:end -->", "<!-- hubtok:end -->\nMine."),
        ("README.md", "<!-- hubtok:end -->", ""),
        ("README.md", "---\n", "---\nlicense: mit\n"),
        ("README.md", "library_name: ", "library_name: not-"),
        ("README.md", "---\n", "---\n[not YAML\n"),
    ],
)
def test_an_edited_file_is_replaced_only_by_force(cli, command, name, old, new):
    as_built = files_of(built(rows=["a"]).folder)
    write(f"dist/tok/{name}", as_built[name].replace(old.encode(), new.encode(), 1))
    edited = files_of("dist/tok")
    refusal = cli(command, "recipe.yaml", code=2).err
    assert f"edited after it was built ({name})" in refusal
    assert "--force" in refusal
    assert files_of("dist/tok") == edited
    cli(command, "recipe.yaml", "--force")
    assert files_of("dist/tok") == as_built


def test_a_build_with_every_key_of_the_card_is_not_taken_for_edited():
    card = {"license": "other", "license_name": "1.0", "language": ["no", "zh-TW"], "tags": ["yes"]}
    assert files_of(built(rows=["a"], card=card).folder) == files_of(built(rows=["a"], card=card).folder)


def test_a_deleted_file_is_no_edit_to_keep():
    as_built = files_of(built(rows=["a"]).folder)
    Path("dist/tok/vocab.json").unlink()
    assert files_of(built(rows=["a"]).folder) == as_built


def test_an_edit_made_during_the_build_is_kept():
    class Editor(hubtok.Reporter):
        def done(self, step, summary):
            if step == "Verified":
                write("dist/tok/vocab.json", "mine")

    built(rows=["a"])
    with pytest.raises(hubtok.InputError, match=r"edited .*vocab\.json"):
        hubtok.build("recipe.yaml", reporter=Editor())
    assert files_of("dist/tok")["vocab.json"] == b"mine"
    assert hubtok.build("recipe.yaml", force=True).status == "built"


REBUILD = """
import sys
from pathlib import Path
from hubtok.artifact.folder import read_artifact
from hubtok.artifact.folder import check_replaceable, staged, write_files

files = read_artifact(Path(sys.argv[1])).files
print("ready", flush=True)
sys.stdin.read()
for _ in range(40):
    check_replaceable(Path("dist/tok"))
    with staged(Path("dist/tok")) as staging:
        write_files(staging, files)
"""


def test_builds_with_different_homes_and_temporary_folders_take_turns(tmp_path):
    processes = []
    for name in "abc":
        folder = built(rows=[name], out=name).folder
        own = dict.fromkeys(["TMPDIR", "HOME"], str(tmp_path / name))
        command = [sys.executable, "-c", REBUILD, folder]
        processes.append(subprocess.Popen(command, env=os.environ | own, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    for process in processes:
        process.stdout.readline()
        process.stdout.close()
    for process in processes:
        process.stdin.close()
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    assert os.listdir("dist") == ["tok"]
    assert files_of("dist/tok") in [files_of(f"{name}/tok") for name in "abc"]


def test_a_lock_file_that_another_user_has_just_made_is_waited_for(monkeypatch):
    acquire = FileLock.acquire
    refusals = [PermissionError(13, "Permission denied")] * 2

    def refuse_at_first(lock):
        if refusals:
            raise refusals.pop()
        return acquire(lock)

    monkeypatch.setattr(FileLock, "acquire", refuse_at_first)
    assert built(rows=["a"]).status == "built"
    assert not refusals


@posix_only("Windows has no modes")
@pytest.mark.parametrize(("parent", "mode"), [(0o755, 0o755), (0o775, 0o775), (0o777, 0o777), (0o1777, 0o755)])
def test_whoever_may_replace_a_built_folder_may_empty_it(parent, mode):
    os.mkdir("dist")
    os.chmod("dist", parent)
    umask = os.umask(0o022)
    try:
        assert stat.S_IMODE(built(rows=["a"]).folder.stat().st_mode) == mode
    finally:
        os.umask(umask)


def test_publish_checks_the_hashes(cli, hub):
    built(rows=["a"])
    assert f"Name one of: {Path('dist/tok')}" in cli("publish", "dist", code=2).err
    write("dist/tok/vocab.json", "{}")
    refusal = cli("publish", "dist/tok", code=2).err
    assert "since it was built: vocab.json" in refusal
    assert "--force` discards it" in refusal
    write("dist/tok/hubtok.json", '{"format": 99}')
    assert "Upgrade hubtok" in cli("publish", "dist/tok", code=2).err
    assert not hub.log


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests/stored").glob("*/*")), ids=lambda path: "/".join(path.parts[-2:])
)
def test_folders_of_every_format_still_open(hub, folder):
    assert read_artifact(folder).files == files_of(folder)
    check_replaceable(shutil.copytree(folder, Path("copy")))
    assert hubtok.publish(folder, overrides=["repo=tester/old"]).status == "published"
    for name, data in hub.files("tester/old").items():
        write(Path("published", name), data)
    stored, published = (read_artifact(one).manifest for one in (folder, Path("published")))
    assert (published.cleaning, published.files.keys()) == (stored.cleaning, stored.files.keys())
    assert published.measurements.keys() == stored.measurements.keys()
    if "ctc" in folder.name:
        assert hubtok.load_cleaner("tester/old")("It's  [cough] FINE!") == "it's fine"


BEHIND_A_LAUNCHER = """
import os, sys, time
from hubtok.tokenizer.consumer import Consumer

sys.executable = os.path.abspath("launcher")
with Consumer() as consumer:
    consumer.start()
    while not os.path.exists("started"):
        time.sleep(0.01)
assert os.path.exists("ended")
"""


@posix_only("a shell script stands for the launcher")
def test_a_consumer_that_outlives_its_launcher_is_waited_for():
    """As on Windows, where its folder cannot be deleted until it has ended."""
    write("launcher", "#!/bin/sh\n(touch started; cat; sleep 0.3; touch ended)\nexit\n").chmod(0o755)
    subprocess.run([sys.executable, "-c", BEHIND_A_LAUNCHER], check=True, timeout=120)
