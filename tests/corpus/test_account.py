"""All of a source's text is trained on, held out, or left out for a named reason."""

import json

from helpers import built, jsonl, recipe, write


def test_each_reason_is_counted_and_they_add_up_to_the_source(cli):
    rows = {
        "A: so we go": "train",
        "A: call 9823456701 now": "train",
        "A: Zebedee came": "train",
        "A: [cough]": "train",
        "A: held back": "test",
        "": "train",
    }
    write(
        "corpus/train-1.jsonl", "".join(json.dumps({"text": row, "split": split}) + "\n" for row, split in rows.items())
    )
    files = {
        name: len(write(f"corpus/{name}", jsonl(["A: other"])).read_bytes())
        for name in ("train-2.jsonl", "test-1.jsonl", "train-old.jsonl")
    }
    path = recipe(
        "bpe",
        dataset={"path": "./corpus", "extract": "^A: (.*)", "exclude": "*old*", "max_files": 1},
        secrets="remove",
        private_words=write("names.txt", "zebedee"),
        clean={"remove": r"\[\w+\]"},
        options={"vocab_size": 259},
    )
    for _ in ("counted", "from the cache"):
        done = cli("build", path, "--json")
        (account,) = done.json["measurements"]["accounts"]
        assert account == {
            "source": "source 1",
            "bytes": len("".join(rows)) + sum(files.values()),
            "whole": True,
            "trained": {"rows": 3, "bytes": len("so we go" + "call  now" + " came")},
            "heldout": {"bytes": 0},
            "left_out": {
                "another split": {"rows": 1, "files": 1, "bytes": len("A: held back") + files["test-1.jsonl"]},
                "clean": {"rows": 1, "bytes": len("[cough]")},
                "empty": {"rows": 1, "bytes": 0},
                "exclude": {"files": 1, "bytes": files["train-old.jsonl"]},
                "extract": {"bytes": 4 * len("A: ")},
                "max_files": {"files": 1, "bytes": files["train-2.jsonl"]},
                "private_words": {"bytes": len("Zebedee")},
                "secrets": {"bytes": len("9823456701")},
            },
        }
        assert (
            "of 133 bytes: 22 bytes trained on, 111 bytes left out (another split: 1 file, 1 row, 33 bytes;" in done.err
        )


def test_held_out_sources_have_accounts_too_and_a_limit_is_named(cli):
    for name in ("a", "b"):
        write(f"corpus/{name}.txt", f"{name}{name}\n{name}\n")
    keys = {"dataset": {"path": "./corpus", "max_rows": 1}, "heldout": "./corpus/b.txt"}
    training, heldout = built(**keys).measurements["accounts"]
    assert (training["whole"], training["trained"]) == (False, {"rows": 1, "bytes": 2})
    assert training["left_out"] == {"heldout": {"files": 1, "bytes": 5}}
    assert (heldout["bytes"], heldout["heldout"]) == (3, {"rows": 2, "bytes": 3})
    assert "The rest is beyond max_rows" in cli("build", recipe(**keys)).out
