"""Shards, limits, the cache and Dask: none of them may change a byte of the result."""

import errno
import gzip
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
import regex
from helpers import MARATHI, bpe, corpus_of, files_of, jsonl, parquet, recipe, rows_of, write

import hubtok
from hubtok.corpus import counts, mapreduce, shards, source
from hubtok.corpus.cache import CountCache, cache_folder
from hubtok.corpus.corpus import Corpus
from hubtok.corpus.read import plain
from hubtok.engine import patterns
from hubtok.kinds.subword.new.counts import CountWords

WORDS = " ".join(MARATHI).split()
ROWS = [" ".join(random.Random(number).choices(WORDS, k=8)) for number in range(600)]
VARIED = [" ".join("".join(random.Random(f"{row} {n}").choices(WORDS, k=n % 3 + 1)) for n in range(9)) for row in ROWS]

COUNT_WORDS = CountWords((patterns.MARATHI,), ())


@pytest.fixture
def tiny_budget(monkeypatch):
    """A few rows at a time are read, and each such batch is spilled."""
    monkeypatch.setattr(counts, "BUDGET", 500)
    monkeypatch.setattr(shards, "BLOCK_BYTES", 4000)
    monkeypatch.setattr("hubtok.corpus.read.batches.BLOCK_BYTES", 4000)


def stats_of(dataset, kind="ctc-char", **keys):
    return corpus_of(dataset, kind, **keys).count(COUNT_WORDS, 10**6, 10**6)


def counts_in(runs):
    found = [one for pieces, times in runs.blocks() for one in zip(pieces.strings(), times, strict=True)]
    assert len(dict(found)) == len(found)
    return dict(found)


def figures(stats):
    return counts_in(stats.counts), (stats.rows, stats.bytes, sorted(stats.sample.rows))


def count(dataset, kind="ctc-char", **keys):
    return figures(stats_of(dataset, kind, **keys))


def cached():
    return list(Path(os.environ["HUBTOK_CACHE"]).glob("counts/" + "?" * 64 + ".counts"))


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.parquet"])
@pytest.mark.parametrize("keys", [{}, {"max_rows": 333}, {"max_bytes": 50_001}, {"max_rows": 600}])
def test_splitting_a_file_changes_nothing(monkeypatch, name, keys):
    write(name, {"a.txt": "\r\n\r\n".join(ROWS), "a.jsonl": jsonl(ROWS), "a.parquet": parquet(ROWS, group=20)}[name])
    whole = count({"path": name, **keys}, heldout="10%")
    monkeypatch.setattr(source, "SHARD_BYTES", 3000)
    assert count({"path": name, **keys}, heldout="10%") == whole
    assert len(cached()) > 5


@pytest.mark.parametrize("keys", [{}, {"heldout": "30%"}])
def test_each_source_has_its_own_stats_and_they_sum_to_the_whole(monkeypatch, keys):
    monkeypatch.setattr(source, "SHARD_BYTES", 9000)
    write("a.txt", "\n".join(ROWS[:300]))
    write("b.txt", "\n".join(ROWS[300:320]))
    write("c.txt", "\n".join(ROWS[320:]))
    write("all.txt", "\n".join(ROWS[:500] + ROWS[300:320]))
    dataset = ["a.txt", "b.txt", {"path": "c.txt", "max_rows": 180}, "b.txt"]
    alone = [count(one, **keys) for one in dataset]

    stats = stats_of(dataset, **keys)
    own = [(counts_in(one.counts), one.rows, one.bytes) for one in stats.sources]
    assert own == [(words, rows, size) for words, (rows, size, _) in alone]
    whole = stats_of("all.txt", **keys)
    assert figures(stats) == figures(whole)

    counted = corpus_of(dataset, **keys).count_by_source([COUNT_WORDS] * len(dataset), "Counting")
    assert [counts_in(one) for one in counted] == [one[0] for one in alone]


def test_each_held_out_source_has_its_own_sample():
    write("a.txt", "trained")
    write("x.txt", "one")
    write("y.txt", "two")
    stats = stats_of("a.txt", heldout=["x.txt", "y.txt"])
    assert {label: part.sample.rows for label, part in stats.by_label().items()} == {
        "x.txt": ["one"],
        "y.txt": ["two"],
    }
    assert sorted(stats.sample.rows) == ["one", "two"]


def test_small_sources_are_read_at_the_same_time(monkeypatch):
    both_started = threading.Barrier(2, timeout=30)
    count_shard = mapreduce.count_shard

    def count_once_both_have_started(*arguments):
        both_started.wait()
        return count_shard(*arguments)

    monkeypatch.setattr(mapreduce, "count_shard", count_once_both_have_started)
    write("a.txt", "a")
    write("b.txt", "b")
    assert count(["a.txt", "b.txt"])[0] == {b"a": 1, b"b": 1}


def test_limits_take_the_first_so_many():
    write("c/1.txt", "aa\n\nbb\n")
    write("c/2.txt", "cक\ndd\n")
    write("c/3.txt", b"\xff")
    assert rows_of({"path": "./c", "max_rows": 3}) == ["aa", "bb", "cक"]
    assert rows_of({"path": "./c", "max_bytes": 7}) == ["aa", "bb", "c"]
    assert count({"path": "./c", "max_rows": 2})[0] == {b"aa": 1, b"bb": 1}


def test_a_large_document_gives_the_words_of_the_whole(monkeypatch):
    write("a.txt", "".join(row + random.Random(row).choice(["\n", " \n \n ", "\n\n\n", "\n\t"]) for row in ROWS))
    whole = count("a.txt", "bpe")
    monkeypatch.setattr(source, "SHARD_BYTES", 3000)
    monkeypatch.setattr(plain, "LARGEST_DOCUMENT", 3000)
    split = count("a.txt", "bpe")
    assert (split[0], split[1][0]) == (whole[0], len(ROWS))


def test_a_fault_in_a_later_part_has_its_true_line(monkeypatch):
    monkeypatch.setattr(source, "SHARD_BYTES", 30_000)
    write("a.jsonl", jsonl(ROWS) + "{oops\n")
    with pytest.raises(hubtok.InputError, match=r"a\.jsonl:601:"):
        count("a.jsonl")


def test_repeats_fall_on_one_side_of_the_held_out_share():
    write("a.txt", "\n".join(ROWS * 2))
    trained, held = (
        rows_of("a.txt", heldout="20%"),
        corpus_of("a.txt", heldout="20%").count(None, 10**6, 0).sample.rows,
    )
    assert sorted(trained + held) == sorted(ROWS * 2)
    assert not set(trained) & set(held)
    assert 0.15 < len(held) / 1200 < 0.25


def test_the_held_out_rows_never_change():
    """The rows that are left decide the tokenizer, so another choice would change the ids of existing recipes."""
    rows = [f" Row {number}  {'क' * (number % 9)}" for number in range(20_000)]
    write("a.txt", "\n".join(rows))

    def held_out(share):
        cleaning = {"whitespace": "collapse", "case": "lower"}  # the rows are chosen before it
        trained = {int(row.split()[1]) for row in rows_of("a.txt", heldout=share, clean=cleaning)}
        return [number for number in range(len(rows)) if number not in trained]

    assert held_out("0.0497%") == [1662, 3381, 4153, 6597, 8038, 8930, 10483, 11456, 13106, 15745]
    assert 4153 not in held_out("0.0496%")  # it lies just on that bound
    half = held_out("50%")
    assert (len(half), sum(half)) == (10_066, 101_416_191)


def test_a_new_size_counts_nothing_again_and_a_damaged_cache_only_costs_time(cli):
    cli("build", bpe(ROWS))
    first = files_of("dist/tok")
    assert "1 of 1 shard from the cache" in cli("build", bpe(ROWS, vocab_size=500)).out
    assert "from the cache" not in cli("build", bpe(ROWS[1:])).out
    for damage in (lambda data: data.replace(b"\xe0\xa4", b"\xe0\xa5"), lambda data: data[:-8], None):
        for pattern in ("*.counts", "*.run"):
            for path in cache_folder().glob(pattern):
                path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
            assert "from the cache" not in cli("build", bpe(ROWS)).out
            assert files_of("dist/tok") == first


def test_a_change_to_the_reading_code_counts_again(tmp_path):
    copy = tmp_path / "copy" / "hubtok"
    shutil.copytree(Path(hubtok.__file__).parent, copy)  # with its compiled kernels
    command = [sys.executable, "-m", "hubtok", "build", recipe(rows=ROWS[:5])]
    environment = os.environ | {"PYTHONPATH": str(copy.parent)}

    def build():
        return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True).stdout

    build()
    assert "1 of 1 shard from the cache" in build()
    with (copy / "corpus" / "read" / "jsons.py").open("a", encoding="utf-8") as code:
        code.write("CHANGED = True\n")
    assert "from the cache" not in build()


def test_a_dask_worker_with_other_code_is_refused():
    with pytest.raises(hubtok.OutsideError, match=r"A worker has hubtok \S+ \(\w{16}\).* this machine has other code"):
        mapreduce._on_worker([], None, "other code")


def test_an_entry_with_any_bit_flipped_is_counted_again():
    write("a.txt", "\n".join(ROWS[:5]))
    right = count("a.txt")
    (path,) = cached()
    entry = path.read_bytes()
    cache = CountCache(cache_folder(), hubtok.Reporter())
    assert cache.get(path)
    for bit in random.Random(0).sample(range(8 * len(entry)), 2000):
        damaged = bytearray(entry)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        assert cache.get(path) is None, bit
    assert count("a.txt") == right
    assert cache.get(path)


def test_an_entry_under_the_name_of_another_is_counted_again():
    write("a.txt", "a")
    write("b.txt", "b")
    count("a.txt")
    (first,) = cached()
    right = count("b.txt")
    (second,) = set(cached()) - {first}
    second.write_bytes(first.read_bytes())
    assert count("b.txt") == right


@contextmanager
def files_of_at_most(size):
    resource = pytest.importorskip("resource", reason="only POSIX can limit the size of a file")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_cache_write_that_runs_out_of_room_leaves_a_warning_and_no_file():
    write("a.txt", "\n".join(ROWS))
    right = count("a.txt")
    (path,) = cached()
    reporter = hubtok.Reporter()
    cache = CountCache(cache_folder(), reporter)
    counted = cache.get(path)
    path.unlink()
    runs = sorted(os.listdir(path.parent))
    with files_of_at_most(1000):
        cache.put(path, counted)
    assert "Counts are not cached: File too large" in reporter.warnings[0]
    assert sorted(os.listdir(path.parent)) == runs
    assert count("a.txt") == right


def test_counts_that_the_disk_has_no_room_for_stay_in_memory_while_they_fit(monkeypatch, tiny_budget):
    monkeypatch.setattr(shards, "helped_map", lambda function, items, idle: map(function, items))
    write("a.txt", "\n".join(VARIED))
    right = count("a.txt")
    monkeypatch.setattr(
        "hubtok.corpus.cache.MOST_HELD", sum(run.stat().st_size for run in cache_folder().glob("*.run"))
    )
    shutil.rmtree(cache_folder())
    with files_of_at_most(300):
        assert count("a.txt") == right
    assert {path.suffix for path in cache_folder().iterdir()} <= {".run"}


def test_a_full_disk_is_named_once_the_counts_outgrow_memory(cli, monkeypatch, tiny_budget):
    monkeypatch.setattr("hubtok.corpus.cache.MOST_HELD", 20_000)
    path = bpe(VARIED)

    def fill(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:
        full.setattr("hubtok.corpus.cache.os.replace", fill)
        error = " ".join(cli("build", path, code=1).err.split())
    assert "cannot be spilled to disk: No space left on device in" in error and "Set HUBTOK_CACHE" in error
    assert os.listdir(cache_folder()) == [] and not Path("dist/tok").exists()
    cli("build", path)


def test_an_interrupted_cache_write_leaves_no_file(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write("a.txt", "a")
    count("a.txt")
    (path,) = cached()
    before = os.listdir(path.parent)
    cache = CountCache(cache_folder(), hubtok.Reporter())
    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cache.put(path, cache.get(path))
    assert os.listdir(path.parent) == before


def test_the_runs_of_a_shard_that_was_not_finished_count_for_nothing(monkeypatch, tiny_budget):
    write("a.jsonl.gz", gzip.compress(jsonl(VARIED).encode()))
    spill, spilled = CountCache.spill, []

    def spill_a_few(cache, run):
        if len(spilled) > 2:
            raise KeyboardInterrupt
        spilled.append(spill(cache, run))
        return spilled[-1]

    with monkeypatch.context() as stopped, pytest.raises(KeyboardInterrupt):
        stopped.setattr(CountCache, "spill", spill_a_few)
        count("a.jsonl.gz")
    assert list(cache_folder().glob("*.run")) and not cached()
    assert count("a.jsonl.gz")[0] == Counter(
        word.encode() for row in VARIED for word in regex.findall(patterns.MARATHI, row)
    )


@pytest.mark.parametrize("change", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_run_that_goes_while_it_is_in_use_stops_the_build(change):
    stats = stats_of(str(write("a.txt", "a b")))
    (run,) = cache_folder().glob("*.run")
    change(run)
    with pytest.raises(hubtok.OutsideError, match="was removed or changed while it was in use"):
        stats.counts.whole()


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"options": {"segmentation": "unigram"}},
        {"options": {"span": "phrase", "segmentation": "shortest"}},
        {"options": {"pattern": "unicode", "digits": "triple", "runtimes": ["sentencepiece"]}},
        {"dataset": [{"path": "a.jsonl", "weight": 1}, {"path": "b.jsonl.gz", "weight": 3}]},
        {"kind": "speech-bpe"},
        {"kind": "ctc-char", "options": {"vocab_size": None}},
        {"options": {"base": "./base/tok", "vocab_size": 900}},
    ],
    ids=str,
)
def test_the_files_do_not_depend_on_the_budget_the_shards_or_the_cores(cli, monkeypatch, request, tmp_path, keys):
    monkeypatch.setattr("hubtok.engine.words.MAX_DISTINCT", 2000)  # so that it matters which of the rarest are kept
    write("a.jsonl", jsonl(VARIED[:400]))
    write("b.jsonl.gz", gzip.compress(jsonl(VARIED[400:]).encode()))
    if "base" in str(keys):
        cli("build", bpe(ROWS), "--out", "base")
    options = {key: value for key, value in ({"vocab_size": 700} | keys.get("options", {})).items() if value}
    whole = {"kind": "bpe", "dataset": ["a.jsonl", "b.jsonl.gz"], "repo": "tok"} | keys | {"options": options}
    path = write("r.yaml", json.dumps(whole))
    cli("build", path, "--out", "usual", "--workers", 2)
    request.getfixturevalue("tiny_budget")
    for workers, shard_bytes in ((1, 30_000), (4, 1 << 20)):
        monkeypatch.setenv("HUBTOK_CACHE", str(tmp_path / f"cache-{workers}"))
        monkeypatch.setattr(source, "SHARD_BYTES", shard_bytes)
        cli("build", path, "--out", f"tiny-{workers}", "--workers", workers)
        assert len(list(cache_folder().glob("*.run"))) > 2 * len(cached()) / (1 + ("phrase" in str(keys)))
        for name in files_of("usual/tok").keys() - {"README.md", "hubtok.json", "compression.svg"}:
            assert files_of(f"tiny-{workers}/tok")[name] == files_of("usual/tok")[name], name


def test_idle_cores_help_with_a_file_that_cannot_be_split(monkeypatch, tiny_budget):
    write("a.jsonl.gz", gzip.compress(jsonl(VARIED).encode()))
    threads = set()
    cleaned = shards._cleaned
    monkeypatch.setattr(shards, "_cleaned", lambda *given: threads.add(threading.get_ident()) or cleaned(*given))
    helped = count("a.jsonl.gz", heldout="10%")
    assert len(threads) > 1
    monkeypatch.setattr(shards, "helped_map", lambda function, items, idle: map(function, items))
    shutil.rmtree(cache_folder())
    assert count("a.jsonl.gz", heldout="10%") == helped


def test_a_parquet_file_has_no_more_parts_than_row_groups(monkeypatch):
    monkeypatch.setattr(source, "SHARD_BYTES", 1000)
    write("a.parquet", parquet(ROWS, group=200))
    assert len(corpus_of("a.parquet").sources.train[0].shards()) == 3


def test_what_a_killed_cache_write_left_is_removed_later():
    folder = Path(os.environ["HUBTOK_CACHE"], "counts")
    abandoned = write(folder / "abandoned.partial", "x")
    os.utime(abandoned, (0, time.time() - 7200))
    under_way = write(folder / "under-way.partial", "x")
    count(str(write("a.txt", "a")))
    assert list(folder.glob("*.partial")) == [under_way]


def test_a_cache_that_cannot_be_written_is_a_warning(cli, monkeypatch):
    monkeypatch.setenv("HUBTOK_CACHE", str(write("file", "")))
    assert "Counts are not cached" in cli("build", bpe()).err


def test_the_report_says_when_a_bound_applied(cli, monkeypatch):
    monkeypatch.setattr("hubtok.engine.words.MAX_DISTINCT", 150)
    monkeypatch.setattr("hubtok.kinds.subword.new.counts.PHRASE_SAMPLE_BYTES", 15_000)
    assert "the 150 most frequent of" in cli("build", bpe(ROWS)).out
    assert "hash-chosen sample" in cli("build", bpe(ROWS, span="phrase")).out
    assert "hash-chosen sample" in Path("dist/tok/README.md").read_text("utf-8")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def start():
    processes = []

    def run(*arguments):
        quiet = subprocess.DEVNULL
        processes.append(subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=quiet, stderr=quiet))
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.wait()


@contextmanager
def dask_cluster(start):
    """A client of a new scheduler on loopback, and the processes of its two workers."""
    from distributed import Client

    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start("distributed.cli.dask_scheduler", *local, "--scheduler-file", "dask.json", "--port", 0)
    alone = ["--scheduler-file", "dask.json", "--nthreads", 1, "--no-nanny"]
    workers = [start("distributed.cli.dask_worker", *local, *alone) for _ in range(2)]
    with Client(scheduler_file="dask.json", timeout=120) as client:
        client.wait_for_workers(2, timeout=120)
        yield client, workers


@pytest.mark.slow
def test_workers_a_lost_dask_worker_and_a_killed_run_give_the_same_files(hub, start, spawn, monkeypatch, tmp_path):
    for number in range(24):  # as many shards, since each is a source
        write(f"{number}.jsonl", jsonl(ROWS[number::24] * 600))
    path = bpe(None, keys={"dataset": [f"{number}.jsonl" for number in range(24)], "heldout": "5%"})

    def fresh(name):
        monkeypatch.setenv("HUBTOK_CACHE", str(tmp_path / f"cache-{name}"))
        return ["build", path, "--out", name]

    spawn(*fresh("one"), "--workers", 1, PYTHONHASHSEED="1")
    spawn(*fresh("two"), "--workers", 2, PYTHONHASHSEED="2", LC_ALL="C")

    doomed = start("hubtok", *fresh("resumed"))
    wait_for(cached)
    doomed.kill()
    assert doomed.wait() != 0
    assert "from the cache" in spawn(*fresh("resumed")).out

    with dask_cluster(start) as (client, workers):
        run = start("hubtok", *fresh("dask"), "--scheduler", client.scheduler.address)
        wait_for(lambda: len(cached()) > 2)
        workers[0].kill()
        assert len(cached()) < 24
        assert run.wait(120) == 0
        hub.seed("acme/text", {"train.parquet": parquet(ROWS)}, "dataset", private=True)
        remote = bpe(None, "remote.yaml", {"dataset": "acme/text"})
        spawn("build", remote, "--scheduler", client.scheduler.address)
        write("0.jsonl", "{oops")
        assert (
            "0.jsonl:1: this is not JSON" in spawn("build", path, "--scheduler", client.scheduler.address, code=2).err
        )
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert files_of("one/tok") == files_of("two/tok") == files_of("resumed/tok") == files_of("dask/tok")


ON_EACH_WORKER = """
import os, sys
from hubtok.corpus import counts, shards
from hubtok.corpus.read import batches

def the_first_to_be_fetched_from_dies(event, given):
    if event == "open" and str(given[0]).endswith(".run") and not os.path.exists("died"):
        os.mkdir("died")
        os._exit(1)

counts.BUDGET = 0
shards.BLOCK_BYTES = batches.BLOCK_BYTES = 4000
sys.addaudithook(the_first_to_be_fetched_from_dies)
"""


@pytest.mark.slow
def test_a_dask_worker_spills_as_a_thread_does_and_its_loss_costs_only_time(start):
    write("a.txt", "a b c d e f g h i j\n" * 20_000)  # so that most of its runs are the same
    right = count("a.txt")
    shutil.rmtree(cache_folder())
    loaded = corpus_of("a.txt")
    with dask_cluster(start) as (client, workers):
        client.run(exec, ON_EACH_WORKER, {})
        corpus = Corpus(loaded.sources, loaded.cleaning, 1, client.scheduler.address, hubtok.Reporter())
        assert figures(corpus.count(COUNT_WORDS, 10**6, 10**6)) == right
        assert {worker.poll() for worker in workers} == {1, None}
        (folder,) = client.run(lambda dask_worker: dask_worker.local_directory).values()
        assert not list(Path(folder).glob("counts*"))


def test_a_scheduler_that_does_not_answer_is_a_clear_error(spawn):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert (
            "No Dask scheduler answers" in spawn("build", bpe(), "--scheduler", address, code=1, HUBTOK_TIMEOUT="1").err
        )


def test_a_log_shows_the_bytes_that_are_read_and_added_up_and_the_time_left(cli, monkeypatch, tiny_budget):
    monkeypatch.setattr("hubtok.cli.terminal._LOG_SECONDS", -1)
    shown = cli("build", bpe(VARIED)).err
    for step in ("Reading", "Adding up"):
        assert regex.search(rf"(?m)^  {step}: [\d.]+ kB of [\d.]+ kB, 0:00:\d\d left$", shown), step
