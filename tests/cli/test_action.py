"""action.yml's own shell, run as a runner would run it, against the test Hub."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import GPT2, ROOT, posix_only, recipe, write
from mockhub import RW_TOKEN
from ruamel.yaml import YAML

import hubtok

ACTION = YAML(typ="safe").load(ROOT / "action.yml")
SHELL_STEPS = [step for step in ACTION["runs"]["steps"] if "run" in step]
WITHOUT_INSTALLING = [step for step in SHELL_STEPS if step["id"] != "install"]

pytestmark = posix_only("shell scripts stand for the runner's programs")


def expanded(text, values):
    return re.sub(r"\${{ (\S+) }}", lambda expression: values[expression[1]], text)


def run_steps(steps, temp, inputs, python=sys.executable, **environment):
    """Returns the last step that ran, its outputs, and the job's summary. `python` is what setup-python found."""
    values = {f"inputs.{name}": inputs.get(name, spec.get("default")) for name, spec in ACTION["inputs"].items()}
    values["runner.temp"] = str(temp)
    values["steps.python.outputs.python-path"] = str(python)
    names = ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV", "GITHUB_PATH")
    files = {name: str(write(name, "").absolute()) for name in names}
    runner = {"RUNNER_OS": "Linux", "RUNNER_TEMP": str(temp), "GITHUB_ACTION_PATH": str(ROOT), "HF_TOKEN": ""}
    runner = os.environ | files | runner | environment
    for step in steps:
        write("GITHUB_OUTPUT", "")
        given = {name: expanded(text, values) for name, text in step["env"].items()}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, env=runner | given, capture_output=True, encoding="utf-8", check=False)
        outputs = dict(line.split("=", 1) for line in Path("GITHUB_OUTPUT").read_text("utf-8").splitlines())
        values |= {f"steps.{step['id']}.outputs.{name}": value for name, value in outputs.items()}
        if done.returncode:
            break
    return done, outputs, Path("GITHUB_STEP_SUMMARY").read_text("utf-8")


@pytest.fixture
def installed(tmp_path):
    """A runner's folder in which this environment stands for the one that the action installs."""
    write("hubtok/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n').chmod(0o755)
    return tmp_path


@pytest.mark.slow
def test_the_action_installs_without_torch_and_publishes(hub, tmp_path):
    path = recipe(rows=["a b"], file="my $(touch hacked) recipe.yaml")
    inputs = {"recipe": str(path), "token": RW_TOKEN, "set": "publish.tag=v1\ncard.description=`touch hacked`; x\n"}
    done, outputs, summary = run_steps(SHELL_STEPS, tmp_path, inputs)
    assert done.returncode == 0, done.stderr
    assert outputs == {
        "status": "published",
        "url": f"{hub.url}/tester/tok",
        "commit": hub.history("tester/tok", "v1")[0].sha,
    }
    assert outputs["commit"][:7] in summary
    assert RW_TOKEN not in done.stdout + done.stderr + summary
    assert not Path("hacked").exists()
    assert not list(tmp_path.glob("hubtok/lib/*/site-packages/torch"))
    shutil.rmtree("hubtok")


def cached_files(temp):
    """For each of the action's caches, by the input that it depends on: when each of its files was written."""
    caches = [step for step in ACTION["runs"]["steps"] if step.get("uses", "").startswith("actions/cache@")]
    folders = {step["if"]: Path(expanded(step["with"]["path"], {"runner.temp": str(temp)})) for step in caches}
    return {
        condition: {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}
        for condition, folder in folders.items()
    }


def test_the_action_keeps_kernels_and_on_request_counts(installed):
    kernels, counts = "inputs.recipe != ''", "inputs.cache-counts == 'true'"
    inputs = {"recipe": str(recipe(rows=["a b"])), "dry-run": "true"}
    run_steps(WITHOUT_INSTALLING, installed, inputs)
    first = cached_files(installed)
    assert first[kernels]
    assert not first[counts]
    runs = [run_steps(WITHOUT_INSTALLING, installed, inputs | {"cache-counts": "true"})[0] for _ in range(2)]
    assert ["from the cache" in run.stderr for run in runs] == [False, True]
    assert cached_files(installed)[kernels] == first[kernels]
    assert cached_files(installed)[counts]


def test_the_action_publishes_by_trust_and_reports_a_refusal(hub, installed):
    hub.seed("acme/tok", {})
    inputs = {"recipe": str(recipe(rows=["b"], repo="tok")), "oidc-resource": "acme/tok"}
    assert run_steps(WITHOUT_INSTALLING, installed, inputs, HF_OIDC_ID_TOKEN="an-id-token")[1]["status"] == "published"
    recipe(rows=["ab"], repo="tok")
    done, outputs, summary = run_steps(WITHOUT_INSTALLING, installed, inputs, HF_OIDC_ID_TOKEN="an-id-token")
    assert (done.returncode, outputs["status"]) == (3, "refused")
    assert "would not survive" in summary


def test_the_action_checks_a_models_own_folder(installed, model):
    shutil.copytree(model(GPT2), "-my model")
    done, outputs, summary = run_steps(WITHOUT_INSTALLING, installed, {"verify": "-my model"})
    assert (done.returncode, outputs["status"]) == (0, "passed")
    write("-my model/generation_config.json", '{"eos_token_id": 7}')
    done, outputs, summary = run_steps(WITHOUT_INSTALLING, installed, {"verify": "-my model"})
    assert (done.returncode, outputs["status"]) == (3, "errors")
    assert "**Error:** generation_config.json has" in summary
    done, outputs, summary = run_steps(WITHOUT_INSTALLING, installed, {"verify": "./a/b/c", "against": "a b"})
    assert (done.returncode, outputs["status"], "There is no folder" in summary) == (2, "failed", True)
    assert run_steps(WITHOUT_INSTALLING, installed, {"verify": ".", "recipe": "a.yaml"})[0].returncode == 2


# Stands for the Python of setup-python. It notes how each module is run, and its venv is a copy of itself.
NOTING_PYTHON = """#!{executable}
import json, os, shutil, sys
module = sys.argv[sys.argv.index("-m") + 1]
with open(module + ".json", "w") as note:
    json.dump({{"python": sys.argv[0], **os.environ}}, note)
if module == "venv":
    os.makedirs(os.path.dirname(sys.argv[-1] + "/{layout}"))
    shutil.copy(sys.argv[0], sys.argv[-1] + "/{layout}")
"""


@pytest.mark.parametrize(
    ("system", "layout", "before", "libraries"),
    [
        ("Linux", "bin/python", "", "{tools}/lib"),
        ("Linux", "bin/python", "/opt/lib", "{tools}/lib:/opt/lib"),
        ("macOS", "bin/python", "", ""),
        ("Windows", "Scripts/python.exe", "", ""),
    ],
)
def test_the_action_finds_its_python_and_leaves_the_jobs_alone(tmp_path, system, layout, before, libraries):
    tools = tmp_path / "tool cache/bin/x64"
    python = write(tools / "bin/python", NOTING_PYTHON.format(executable=sys.executable, layout=layout))
    python.chmod(0o755)
    done, _, _ = run_steps(
        SHELL_STEPS, tmp_path, {"recipe": "a.yaml"}, python, RUNNER_OS=system, LD_LIBRARY_PATH=before
    )
    assert done.returncode == 0, done.stderr
    for module in ("venv", "pip", "hubtok", "hubtok.cli.github"):
        noted = json.loads(Path(f"{module}.json").read_bytes())
        assert noted["LD_LIBRARY_PATH"] == libraries.format(tools=tools)
        assert Path(noted["python"]) == (python if module == "venv" else tmp_path / "hubtok" / layout)
        if module.startswith("hubtok"):
            assert noted["PYTHONUTF8"] == "1"
    assert Path("GITHUB_ENV").read_bytes() == Path("GITHUB_PATH").read_bytes() == b""
    assert ACTION["runs"]["steps"][0]["with"]["update-environment"] is False


def test_a_misspelt_dry_run_publishes_nothing(hub, installed):
    done, _, _ = run_steps(
        WITHOUT_INSTALLING, installed, {"recipe": str(recipe(rows=["a"])), "token": RW_TOKEN, "dry-run": "yes"}
    )
    assert (done.returncode, hub.log) == (2, [])


def test_inputs_reach_the_shell_through_the_environment_only():
    assert not any("${{" in step["run"] for step in SHELL_STEPS)


def test_the_workflow_names_each_recipes_own_repo():
    job = YAML(typ="safe").load(ROOT / ".github/workflows/publish.yml")["jobs"]["publish"]
    assert job["steps"][-1]["with"].keys() <= ACTION["inputs"].keys()
    for entry in job["strategy"]["matrix"]["include"]:
        loaded = hubtok.load_recipe(ROOT / entry["recipe"])
        assert (loaded.name, loaded.publish.on_id_change) == (entry["repo"], "pull-request")
