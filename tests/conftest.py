"""Every test runs against a loopback Hub, in a folder of its own, with a cache of its own."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings
from mockhub import MockHub

# What a download of a real model runs under. A worker of xdist inherits it from the process that started it.
OUTSIDE = json.loads(os.environ.setdefault("HUBTOK_TEST_OUTSIDE", json.dumps(dict(os.environ))))
HUB, HOME = MockHub().__enter__(), tempfile.TemporaryDirectory()
for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))] + ["HUBTOK_READ_TOKEN", "FORCE_COLOR"]:
    os.environ.pop(name, None)
os.environ.update(HUB.env(HOME.name), HUBTOK_TIMEOUT="5", TOKENIZERS_PARALLELISM="false")
os.environ["OMP_NUM_THREADS"] = "1"  # more would spin while other tests hold the cores

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# The consumer's own script, kept running: a new process for each of hundreds of builds would import for minutes.
WARM_CONSUMER = """
import runpy, sys
script = runpy.run_path(sys.argv[1])
def requests(lines):
    for line in lines:
        if line == "forget\\n":
            script["_load"].cache_clear()
        else:
            yield line
sys.stdin = requests(sys.stdin)
script["main"]()
"""


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        (record,) = map(json.loads, self.out.splitlines())
        return record


@pytest.fixture(scope="session")
def warm_consumer():
    from hubtok.tokenizer import consumer

    script = Path(consumer.__file__).with_name("consumer_process.py")
    command, pipe = [sys.executable, "-P", "-c", WARM_CONSUMER, script], subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, env=os.environ | {"HF_HUB_OFFLINE": "1"}
    ) as process:
        yield process


@pytest.fixture(autouse=True)
def _isolated(tmp_path, tmp_path_factory, monkeypatch, warm_consumer):
    from hubtok.tokenizer.consumer import Consumer

    def process(consumer):
        if not vars(consumer).get("warm"):
            consumer.warm = True
            print("forget", file=warm_consumer.stdin, flush=True)
        return warm_consumer

    HUB.reset()
    monkeypatch.setattr("hubtok.secrets._private_words", set())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HUBTOK_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(Consumer, "_process", property(process))


@pytest.fixture
def hub():
    return HUB


@pytest.fixture
def cli(capsys):
    """The command line, in this process."""
    from hubtok.cli import app

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            app([str(argument) for argument in arguments], prog_name="hubtok")
        done = Run(ending.value.code, *capsys.readouterr())
        assert code in (done.code, None), done.out + done.err
        assert "Traceback" not in done.err or "--debug" in arguments
        return done

    return run


@pytest.fixture
def spoil(monkeypatch):
    """`spoil(name, change)` has a build write `change(data)` to that file, in place of the data that it made."""
    from hubtok.stages import build

    write_files = build.write_files

    def arrange(name, change):
        def write_spoiled(folder, files):
            write_files(folder, files)
            if name in files:
                spoiled = change(files[name])
                assert spoiled != files[name]
                (folder / name).write_bytes(spoiled)

        monkeypatch.setattr(build, "write_files", write_spoiled)

    return arrange


@pytest.fixture
def spawn():
    """The installed command, in a process of its own."""

    def run(*arguments, code=0, **environment):
        command = [Path(sysconfig.get_path("scripts"), "hubtok"), *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, encoding="utf-8", check=False)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return Run(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture(scope="session")
def model():
    """The folder of a real model's tokenizer files, and with `weights` its weights too."""
    script = (
        "import sys, huggingface_hub as hub; print(hub.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))"
    )
    found = {}

    def download(repo, weights=False):
        names = [
            "tokenizer*.json",
            "vocab.*",
            "merges.txt",
            "*.model",
            "*tokens*.json",
            "*config.json",
            "normalizer.json",
            *["model.safetensors", "modules.json", "config_sentence_transformers.json"] * weights,
        ]
        if (repo, weights) not in found:
            command = [sys.executable, "-c", script, repo, *names]
            environment = OUTSIDE | {"PYTHONIOENCODING": "utf-8"}
            done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=False)
            assert done.returncode == 0, done.stderr
            found[repo, weights] = Path(done.stdout.strip())
        return found[repo, weights]

    return download


@pytest.fixture(scope="session")
def data():
    """Real corpora, which belong to others and are not in this repository."""
    folder = Path(os.environ.get("HUBTOK_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "expected.json").exists():
        pytest.skip("the real corpora are absent; HUBTOK_DATA names their folder")
    return folder


@pytest.fixture(scope="session")
def expected(data):
    return json.loads((data / "expected.json").read_text("utf-8"))


def pytest_sessionfinish(session):
    """A run that skips all of its tests has shown nothing."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    is_worker = hasattr(session.config, "workerinput")
    if not is_worker and session.exitstatus == 0 and "skipped" in reporter.stats and "passed" not in reporter.stats:
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
