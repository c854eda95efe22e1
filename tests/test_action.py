"""action.yml's own shell, run as a runner would run it, against the test Hub."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, recipe, write
from mockhub import RW_TOKEN
from ruamel.yaml import YAML

import hubtok

ACTION = YAML(typ="safe").load(ROOT / "action.yml")
SHELL_STEPS = [step for step in ACTION["runs"]["steps"] if "run" in step]


def run_steps(steps, temp, inputs, **environment):
    values = {f"inputs.{name}": inputs.get(name, spec.get("default")) for name, spec in ACTION["inputs"].items()}
    values["steps.python.outputs.python-path"] = sys.executable
    files = {name: str(write(name, "").absolute()) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    runner = (
        os.environ | files | {"RUNNER_TEMP": str(temp), "GITHUB_ACTION_PATH": str(ROOT), "HF_TOKEN": ""} | environment
    )
    for step in steps:
        given = {name: values[re.fullmatch(r"\${{ (\S+) }}", value)[1]] for name, value in step["env"].items()}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, env=runner | given, capture_output=True, text=True, check=False)
        if done.returncode:
            break
    outputs = dict(line.split("=", 1) for line in Path("GITHUB_OUTPUT").read_text().splitlines())
    return done, outputs, Path("GITHUB_STEP_SUMMARY").read_text()


@pytest.fixture
def installed(tmp_path):
    """A runner's folder in which this environment stands for the one that the first step makes."""
    write("hubtok/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n').chmod(0o755)
    return tmp_path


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


def test_the_action_publishes_by_trust_and_reports_a_refusal(hub, installed):
    hub.seed("acme/tok", {})
    inputs = {"recipe": str(recipe(rows=["b"], repo="tok")), "oidc-resource": "acme/tok"}
    assert run_steps(SHELL_STEPS[1:], installed, inputs, HF_OIDC_ID_TOKEN="an-id-token")[1]["status"] == "published"
    recipe(rows=["ab"], repo="tok")
    done, outputs, summary = run_steps(SHELL_STEPS[1:], installed, inputs, HF_OIDC_ID_TOKEN="an-id-token")
    assert (done.returncode, outputs["status"]) == (3, "refused")
    assert "would not survive" in summary


def test_a_misspelt_dry_run_publishes_nothing(hub, installed):
    done, _, _ = run_steps(
        SHELL_STEPS[1:], installed, {"recipe": str(recipe(rows=["a"])), "token": RW_TOKEN, "dry-run": "yes"}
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
