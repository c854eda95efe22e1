"""`hubtok init --dataset` writes a recipe that builds as it stands."""

import random
from pathlib import Path

import pytest
from helpers import ENGLISH, MARATHI, TAGGED, dataset_card, jsonl, load, parquet, vocab_of, write
from ruamel.yaml import YAML

import hubtok
from hubtok.corpus.read import streams
from hubtok.kinds import KINDS

READING_TEXT = [name for name, kind in KINDS.items() if kind.recipe.needs_dataset({})]


def init(cli, kind, dataset, *more, out="recipe.yaml"):
    cli("init", kind, "--dataset", dataset, "--out", out, *more)
    return YAML(typ="safe").load(Path(out))


def clips(rows, locale="mr"):
    lines = (f"c{n}\tclip_{n}.mp3\t{row}\t2\t{locale}\n" for n, row in enumerate(rows))
    return "client_id\tpath\tsentence\tup_votes\tlocale\n" + "".join(lines)


@pytest.mark.parametrize("kind", READING_TEXT)
@pytest.mark.parametrize("source", ["table", "release", "folder", "hub"])
def test_the_recipe_builds_as_it_stands(cli, hub, kind, source):
    for name, rows in {"validated": MARATHI, "train": MARATHI[:35], "dev": MARATHI[35:]}.items():
        write(f"release/{name}.tsv", clips(rows))
    write("table.tsv", clips(MARATHI))
    for number in range(4):
        write(f"folder/mr/{number}.txt", "\n".join(MARATHI[number::4]))
    files = {
        "20231101.mr/train-0.parquet": parquet(MARATHI[:35]),
        "20231101.mr/validation-0.parquet": parquet(MARATHI[35:]),
    }
    hub.seed("acme/wiki", files | {"README.md": dataset_card(["20231101.mr"], ["train", "validation"])}, "dataset")
    dataset = {"table": "table.tsv", "hub": "{path: acme/wiki, config: 20231101.mr}"}.get(source, source)

    keys = init(cli, kind, dataset, out="recipes/mine.yaml")
    assert keys["dataset"]["language"] == "mr"
    assert keys["heldout"] == ({"split": "validation"} if source in ("release", "hub") else "5%")
    assert keys.get("clean") == (
        None if kind in ("marathi-bpe", "bpe") else {"numbers": "spell", "case": "keep", "punctuation": "strip"}
    )
    result = hubtok.run("recipes/mine.yaml")
    assert result.measurements["text"]["heldout"] and "guess" not in str(result.measurements["accounts"])
    assert len(load(result.repo)(MARATHI[0]).input_ids) > 1
    plan = cli("check", "--online", "recipes/mine.yaml", "--json").json["plan"]
    assert plan["dataset"] == keys["dataset"]


def test_speech_gets_one_case_no_punctuation_and_the_audits_safe_rules(cli):
    write("a.txt", "\n".join([*TAGGED * 2, "the cafÃ© is open", "she wrote [Harbour] there"]))
    keys = init(cli, "ctc-char", "a.txt")
    assert (keys["clean"]["case"], keys["clean"]["punctuation"]) == ("lower", "strip")
    clean = hubtok.load_cleaner(hubtok.build("recipe.yaml").folder)
    assert clean("[cough] The cafÃ©, [Harbour]!") == "the café harbour"


@pytest.mark.parametrize(
    ("rows", "token"),
    [
        ([f"{row} <spn>" for row in ENGLISH], "<spn>"),
        ([f"{row} (pause 0.5{n})" for n, row in enumerate(ENGLISH)], "a"),
        ([f"{row} [Asha said {n}]" for n, row in enumerate(ENGLISH)], "a"),
        ([f"<s> {row}" if n % 2 else row for n, row in enumerate(ENGLISH)], "a"),
        ([row.replace(" ", " | ", 1).replace(".", "") if n % 2 else row for n, row in enumerate(ENGLISH)], "a"),
        (["HH AH0 L OW1 W ER1 L D", "G UH1 D M AO1 R N IH0 NG"], "AH0"),
    ],
)
def test_each_stop_of_a_speech_build_is_settled(cli, rows, token):
    init(cli, "ctc-char", write("a.jsonl", jsonl(rows)))
    assert token in vocab_of(hubtok.build("recipe.yaml"))


@pytest.mark.parametrize(
    ("name", "text", "language"),
    [
        ("a.txt", "இன்று மழை பெய்தது", "ta"),
        ("train.hi", "आज बारिश हुई", "hi"),
        ("mar_Deva.txt", MARATHI[0], "mr"),
        ("a.txt", MARATHI[0], None),
        ("hi.txt", "hi there", None),
        ("the.txt", "it rained", None),
    ],
)
def test_the_language_is_written_only_where_the_source_tells_it(cli, name, text, language):
    assert init(cli, "ctc-char", write(name, text))["dataset"].get("language") == language


def test_a_doubt_stops_init_and_set_settles_it(cli):
    proteins = write(
        "a.csv",
        "id,chain\n" + "".join(f"{n},{''.join(random.Random(n).choices('MDFWKCVHNPRST', k=90))}\n" for n in range(50)),
    )
    assert "`column: chain`" in cli("init", "bpe", "--dataset", proteins, code=2).err
    assert "`secrets: keep`" in cli("init", "bpe", "--dataset", proteins, "--set=dataset.column=chain", code=2).err
    assert not Path("bpe.yaml").exists()
    init(cli, "bpe", proteins, "--set=dataset.column=chain", "--set=secrets=keep")
    assert hubtok.build("recipe.yaml").status == "built"


def test_a_size_that_the_user_gives_is_not_overruled(cli):
    said = cli("init", "bpe", "--dataset", write("a.txt", "so we go"), "--set=options.vocab_size=900", code=2)
    assert "too small for 900 tokens" in said.err
    assert "Leave out --dataset" in cli("init", "prefix-table", "--dataset", "a.txt", code=2).err


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.json", "a.tsv", "a.csv"])
def test_only_the_start_of_a_large_file_is_read(cli, monkeypatch, name):
    rows = [f"{row} {number}th" for number in range(3000) for row in MARATHI]
    content = {
        "a.txt": lambda: "\n".join(rows),
        "a.jsonl": lambda: jsonl(rows),
        "a.json": lambda: f"[{jsonl(rows).replace(chr(10), ',')}null]",
        "a.tsv": lambda: clips(rows),
        "a.csv": lambda: "text\n" + "\n".join(rows),
    }[name]()
    furthest = []
    chunks = streams._chunks

    def watched(part, stats, size):
        for count, chunk in enumerate(chunks(part, stats, size), 1):
            furthest.append(count * size * (part.file.name == name))
            yield chunk

    monkeypatch.setattr(streams, "_chunks", watched)
    monkeypatch.setattr(
        "hubtok.corpus.files.LocalFile.digest", property(lambda file: file.name * (file.name != name) or 1 / 0)
    )
    init(cli, "ctc-char", write(name, content))
    assert max(furthest) < 0.4 * len(content.encode())


def test_a_columns_language_is_written_in_its_standard_spelling(cli):
    write("table.tsv", clips(MARATHI, locale="mar"))
    assert init(cli, "ctc-char", "table.tsv")["dataset"]["language"] == "mr"
