"""`speech-bpe`, through the real SentencePiece and transformers."""

import json
import random
import re
from pathlib import Path

import pytest
import sentencepiece
from golden import corpus
from helpers import ENGLISH, MARATHI, ROOT, files_of, load, recipe, texts, with_keys
from sentencepiece import SentencePieceProcessor
from sentencepiece import sentencepiece_model_pb2 as schema
from tokenizers import Tokenizer

import hubtok

ROWS = [*ENGLISH, *MARATHI]
UPPER = {"case": "upper", "punctuation": "strip"}
AWKWARD = [
    *" \t\n\xa0\u3000\x85\x1c\0▁中😀é\ufdd0\ufffd<>[]",
    "  ",
    "<unk>",
    "<blk>",
    "<sos/eos>",
    "<unk",
    "[noise]",
    "[no",
]


def speech(rows=ROWS, keys=None, **options):
    return recipe("speech-bpe", rows, options={"vocab_size": 250, "cutoff_percent": 0, **options}, **keys or {})


def processor_of(folder):
    return SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))


def generated(count):
    chance = random.Random(0)
    parts = AWKWARD + chance.sample(" ".join(ROWS).split(), 40)
    return ["".join(chance.choices(parts, k=chance.randint(0, 12))) for _ in range(count)]


def assert_same_ids(folder, rows):
    ids = processor_of(folder).encode(rows)
    assert load(folder)(rows).input_ids == ids
    assert [encoding.ids for encoding in Tokenizer.from_file(str(folder / "tokenizer.json")).encode_batch(rows)] == ids


@pytest.mark.parametrize(
    ("reserved", "blank"),
    [(["<blk>", "<sos/eos>", "<unk>"], 0), (["<unk>"], 250), (["<unk>", "<s>", "</s>", "<pad>"], 3)],
)
def test_every_file_gives_the_same_ids(reserved, blank):
    folder = hubtok.build(speech([*ROWS, *generated(300)], reserved=reserved, tags=["[noise]"], keep="<[")).folder
    processor = processor_of(folder)
    pieces = processor.id_to_piece(list(range(len(processor))))
    assert len(pieces) == len(load(folder)) == 250
    assert pieces[: len(reserved) + 2] == [*reserved, "[noise]", "▁"]
    assert processor.unk_id() == load(folder).unk_token_id == reserved.index("<unk>")
    assert not [piece for piece in pieces if "▁" in piece[1:] or re.search(r"\s|<0x", piece.replace("\x1c", ""))]
    assert f"<blk> {blank}" in (folder / "tokens.txt").read_text("utf-8").splitlines()
    assert_same_ids(folder, [*ROWS, *generated(1500), " ".join(ROWS * 30)])


def test_tags_are_one_token_and_a_reserved_name_is_unknown():
    rows = [f"{row} [noise] <unk>" for row in ENGLISH]
    result = hubtok.build(speech(rows, {"clean": UPPER}, tags=["[noise]"], vocab_size=100))
    processor = processor_of(result.folder)
    clean = hubtok.load_cleaner(result.folder)
    assert processor.encode(clean("a [noise] a"), out_type=str)[-3:] == ["▁", "[noise]", "▁A"]
    assert processor.encode("<blk>") == processor.encode("<unk>") == [processor.piece_to_id("▁"), 2]
    assert processor.piece_to_id("[") == processor.unk_id()
    assert not [piece for piece in map(processor.id_to_piece, range(100)) if "UNK" in piece]
    assert not [warning for warning in result.warnings if "[noise]" in warning or "<unk>" in warning]


def test_the_cutoff_chooses_the_characters():
    result = hubtok.build(speech([*ENGLISH * 3, "café"], cutoff_percent=0.1, keep="ñ", drop="y", vocab_size=120))
    pieces = "".join(map(processor_of(result.folder).id_to_piece, range(3, 120)))
    assert ("ñ" in pieces, "é" in pieces, "y" in pieces) == (True, False, False)
    assert {"é", "y"} <= result.measurements["dropped"].keys()
    assert result.measurements["unknown_percent"] > 0
    assert any("é" in warning for warning in result.warnings)


def test_a_build_points_to_the_audit_only_if_that_has_findings(cli):
    rows = ["so it is <unk>", "is it so"]
    assert "hubtok audit" not in cli("build", speech(rows, vocab_size=12)).out
    assert "hubtok audit" in cli("build", speech([*rows, "it is 42"], vocab_size=12)).out
    (finding,) = cli("audit", "recipe.yaml", "--json").json["findings"]
    assert [row["line"] for row in finding["rows"]] == [3]


def test_a_size_that_cannot_be_had_gives_those_that_can(cli):
    least = int(re.search(r"Set it to (\d+)", " ".join(cli("build", speech(vocab_size=20), code=2).err.split()))[1])
    error = " ".join(cli("build", speech(vocab_size=50_000), code=2).err.split())
    most = int(re.search(rf"from {least} to ([\d,]+)", error)[1].replace(",", ""))
    for size in (least, most):
        assert len(processor_of(hubtok.build(speech(vocab_size=size)).folder)) == size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reserved": ["<blk>"]}, "must hold <unk>"),
        ({"reserved": ["<unk>", "<unk>"]}, "twice"),
        ({"reserved": ["<unk>", "a b"]}, "no space in it"),
        ({"tags": ["<blk>"]}, "is reserved"),
        ({"keep": "▁"}, "cannot hold white space"),
        ({"vocab_size": 4}, "must be over 4"),
        ({"span": "phrase"}, "not an option of speech-bpe"),
    ],
)
def test_check_refuses(cli, options, message):
    assert message in " ".join(cli("check", speech(**options), code=2).err.split())


def with_a_dearer_piece(data):
    model = schema.ModelProto.FromString(data)
    model.pieces[-1].score = -1000
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("tokenizer.model", with_a_dearer_piece, "different ids"),
        ("tokenizer.model", lambda data: data[:100], "SentencePiece cannot load it"),
        ("tokenizer_config.json", lambda data: with_keys(data, split_special_tokens=False), "different ids"),
        ("tokenizer_config.json", lambda data: with_keys(data, pad_token="<unk>"), "special tokens differ"),
        ("tokens.txt", lambda data: data.replace(b"<blk> 0", b"<eps> 0"), "tokens.txt does not list"),
    ],
)
def test_verification_catches(cli, spoil, name, change, message):
    spoil(name, change)
    assert message in " ".join(cli("build", speech(), code=3).err.split())


def test_verification_catches_scores_that_do_not_give_the_fewest_pieces(cli, monkeypatch):
    monkeypatch.setattr("hubtok.kinds.speech.bpe.files._COST", -8.0)
    assert "fewest pieces" in cli("build", speech(), code=3).err


def test_sampling_behaves_as_the_card_says():
    rows = corpus.rows(seed=1, count=300)
    processor = processor_of(hubtok.build(speech(rows, vocab_size=400, keep="[")).folder)
    words = " ".join(rows).split()[:2000]
    fewest = processor.encode(words)
    sentencepiece.set_random_generator_seed(0)

    def share_cut_finer(alpha):
        sampled = processor.encode(words, enable_sampling=True, alpha=alpha, nbest_size=-1, num_threads=1)
        assert processor.decode(sampled) == processor.decode(fewest)
        return sum(len(one) > len(best) for one, best in zip(sampled, fewest, strict=True)) / len(words)

    assert share_cut_finer(0.1) > 0.2 > 0.05 > share_cut_finer(0.5) > 0.002 > share_cut_finer(1)


def test_the_cards_snippet_runs_and_the_gate_guards_every_file(hub, cli):
    folder = hubtok.run(speech()).folder
    card = hub.files("tester/tok")["README.md"].decode()
    scope = {}
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], scope)
    assert scope["processor"].decode(scope["ids"]) == scope["text"]
    cli("export", folder, "--format", "sentencepiece", "--out", "bpe.model")
    assert Path("bpe.model").read_bytes() == (folder / "tokenizer.model").read_bytes()

    assert "changed meaning" in cli("run", speech(ROWS[5:]), code=3).err
    built = files_of(hubtok.build(speech()).folder)
    hub.seed("tester/tok", {"tokenizer.model": with_a_dearer_piece(built["tokenizer.model"])})
    assert "tokenizer.model changed" in cli("run", "recipe.yaml", code=3).err
    hub.seed("tester/tok", {"tokenizer.model": built["tokenizer.model"], "tokens.txt": b"<blk> 1\n"})
    assert "tokens.txt changed" in cli("run", "recipe.yaml", code=3).err


@pytest.mark.parametrize(("size", "most"), [(128, 2.31), (500, 1.47)])
@pytest.mark.slow
def test_the_shipped_recipe_on_ami(data, size, most):
    sources = [
        f"{key}={json.dumps(str(data / f'ami/{split}.jsonl.gz'))}"
        for key, split in [("dataset", "train"), ("heldout", "validation")]
    ]
    loaded = hubtok.load_recipe(ROOT / "recipes/ami-speech-bpe.yaml", [*sources, f"options.vocab_size={size}"])
    result = hubtok.build(loaded)
    assert result.measurements["text"]["whole"]
    assert result.measurements["tokens_per_word"] <= most
    rows = texts(data / "ami/validation.jsonl.gz")
    assert_same_ids(result.folder, [*map(hubtok.load_cleaner(result.folder), rows), *rows[:500]])
