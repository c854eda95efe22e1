"""`make act`: the action in a workflow, under act on this machine with no container, against the test Hub."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
from compat import programs
from helpers import ROOT, recipe, write
from mockhub import RW_TOKEN

# act would fetch these two from GitHub. Here one names this Python, and the other fails where the real one warns.
STAND_INS = {
    "actions/setup-python@v7": f"""
name: Python
outputs:
  python-path:
    value: {os.path.realpath(sys.executable)}
runs:
  using: composite
  steps: [{{run: "true", shell: bash}}]
""",
    "actions/cache@v6": """
name: Cache
inputs: {path: {}}
runs:
  using: composite
  steps: [{run: 'test -d "${{ inputs.path }}"', shell: bash}]
""",
}
STEP = """
      - id: {name}
        uses: ./hubtok
        continue-on-error: true
        with: {{recipe: {recipe}, token: "${{{{ secrets.HF_TOKEN }}}}"}}
      - run: echo "{name} ended as ${{{{ steps.{name}.outputs.status }}}}, a ${{{{ steps.{name}.outcome }}}}"
"""
JOB = """
on: push
jobs:
  publish:
    runs-on: here
    steps:
      - uses: actions/checkout@v7
"""


def test_the_action_publishes_a_workbook_is_then_up_to_date_and_refuses_a_changed_id(hub, tmp_path_factory):
    shutil.copytree(ROOT / "hubtok", "hubtok/hubtok", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("action.yml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "hubtok")
    workbook = openpyxl.Workbook()
    for row in ("text", "b c", "c d"):
        workbook.active.append([row])
    workbook.save("rows.xlsx")
    recipe(dataset="rows.xlsx", file="first.yaml")
    recipe(rows=["a b c d"], file="changed.yaml")
    steps = {"new": "first.yaml", "again": "first.yaml", "changed": "changed.yaml"}
    write("job.yml", JOB + "".join(STEP.format(name=name, recipe=file) for name, file in steps.items()))

    home = tmp_path_factory.mktemp("act")
    command = [programs.conda("act", "0.2.87") / "bin/act", "--workflows", "job.yml", "--platform", "here=-self-hosted"]
    command += ["--secret", f"HF_TOKEN={RW_TOKEN}", "--no-cache-server", "--action-cache-path", home]
    command += ["--container-daemon-socket", "-", "--action-offline-mode"]
    for number, (name, action) in enumerate(STAND_INS.items()):
        command += ["--local-repository", f"{name}={write(home / f'stand-in-{number}/action.yml', action).parent}"]
    environment = os.environ | {"HF_TOKEN": "", "ACT_DISABLE_VERSION_CHECK": "1", "XDG_CONFIG_HOME": str(home)}
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)

    log = done.stdout + done.stderr
    endings = dict(re.findall(r"\| (\w+) ended as (.*)", log))
    wanted = {"new": "published, a success", "again": "up-to-date, a success", "changed": "refused, a failure"}
    assert endings == wanted, log
    assert b'"d"' in hub.files("tester/tok")["vocab.json"]
    assert (RW_TOKEN in log, Path("dist").exists()) == (False, False)
