"""The walkthrough shows what its commands really print."""

import doctest
import re
import shlex
import shutil

from helpers import ROOT

PAGE = ROOT / "docs" / "walkthrough.md"
PROGRESS = re.compile(r"  [A-Z]\w+: ")  # such lines come only when a step is slow


def lines_of(text):
    """The lines that are not empty, sorted, since a terminal mixes the two streams."""
    text = text.replace("\\", "/")  # for paths on Windows
    return sorted(line.rstrip() for line in text.splitlines() if line.strip() and not PROGRESS.match(line))


def test_each_command_prints_what_the_page_shows(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shutil.copytree(ROOT / "recipes", "recipes")
    sessions = "".join(re.findall(r"```console\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    steps = re.findall(r"^\$ hubtok (.*)\n((?:(?!\$ ).*\n)*)", sessions, re.MULTILINE)
    assert len(steps) == sessions.count("$ hubtok")
    for command, shown in steps:
        code = 3 if command.startswith("diff") else 2 if shown.startswith("✗") else 0
        done = cli(*shlex.split(command), code=code)
        assert lines_of(done.out + done.err) == lines_of(shown), command
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert attempted and not failed
