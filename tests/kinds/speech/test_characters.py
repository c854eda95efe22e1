"""With no key set, a speech vocabulary keeps every letter, gives none to debris, and stops at tags and phonemes."""

import gzip
import json
import re
import shutil
import unicodedata

import pytest
import regex
from helpers import ENGLISH, MARATHI, ROOT, built, files_of, jsonl, load, recipe, vocab_of, write
from ruamel.yaml import YAML

import hubtok

GREEK = ["η γάτα κοιμάται στον ήλιο", "ο σκύλος τρέχει έξω"]
SPEECH = ["ctc-char", "speech-bpe"]
SCRIPTS = {
    "languages/hi.txt": "Deva",
    "languages/tr.txt": "Latn",
    "languages/zh-TW.txt": "Han",
    "news/bod.txt.gz": "Tibt",
    "news/eng.txt.gz": "Latn",
    "news/fas.txt.gz": "Arab",
    "news/kat.txt.gz": "Geor",
    "news/kor.txt.gz": "Hang",
    "news/sin.txt.gz": "Sinh",
    "news/tam.txt.gz": "Taml",
    "news/tha.txt.gz": "Thai",
}


def tokens_of(result):
    return set(load(result.folder).get_vocab())


def small(kind, rows, **options):
    return built(kind, rows, options={"vocab_size": 150, **options} if kind == "speech-bpe" else options)


def keys_in(error):
    """Each `section.key: value` in a message, as a recipe has it."""
    found = re.findall(r"`(\w+)\.(\w+): ([^`]+)`", str(error))
    return [{section: {key: YAML(typ="base").load(value)}} for section, key, value in found]


@pytest.mark.parametrize("kind", SPEECH)
@pytest.mark.parametrize("name", SCRIPTS)
@pytest.mark.slow
def test_three_lines_give_every_letter_of_a_real_text_an_id(data, name, kind):
    path = data / name
    text = (gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()).decode()
    result = built(kind, dataset=path)
    cleaned = hubtok.load_cleaner(result.folder)(text)
    letters = set(regex.findall(rf"(?=[\p{{L}}\p{{M}}])\p{{{SCRIPTS[name]}}}", cleaned))
    assert len(letters) > 30 and letters <= tokens_of(result)


def test_ami_keeps_its_rarest_letters(data):
    assert set("XQZ") <= tokens_of(built(dataset=data / "ami/train.jsonl.gz"))


@pytest.mark.parametrize("kind", SPEECH)
def test_a_rare_letter_stays_and_a_rare_sign_or_a_foreign_letter_goes(kind):
    rows = ENGLISH * 60 + ["ÜBER ¤ Ж"]
    tokens = tokens_of(small(kind, rows))
    assert "Ü" in tokens and tokens.isdisjoint("¤Ж")
    plain = small(kind, rows, cutoff_percent=0.01)
    assert "Ü" not in tokens_of(plain) and "The cutoff drops" in plain.warnings[0]


@pytest.mark.parametrize("kind", SPEECH)
def test_a_small_source_keeps_its_letters_beside_a_large_one(kind):
    sources = [f"./{write('english.jsonl', jsonl(ENGLISH * 300))}", f"./{write('greek.jsonl', jsonl(GREEK))}"]
    result = built(kind, dataset=sources, options={"vocab_size": 150} if kind == "speech-bpe" else {})
    assert set("".join(GREEK)) - {" "} <= tokens_of(result)
    assert [figures["unknown_percent"] for figures in result.measurements["sources"].values()] == [0, 0]


def test_a_rare_phone_is_kept():
    assert "ZH" in vocab_of(built(rows=["HH AH0 L OW1"] * 5000 + ["ZH"], options={"units": "spaced"}))


def test_speech_bpe_makes_room_for_many_characters():
    characters = [chr(0x4E00 + number) for number in range(700)]
    rows = ["".join(characters[start : start + 7]) for start in range(0, 700, 7)] * 3
    pieces = tokens_of(built("speech-bpe", rows))
    assert set(characters) < pieces and 704 < len(pieces) <= 1204
    assert max(len(piece.removeprefix("▁")) for piece in pieces if not piece.isascii()) == 4


def test_punctuation_is_a_piece_of_its_own_unless_it_spells_a_word():
    rows = ["well, it's done, isn't it? (yes, we are) done.", "done, well? it's $5, yes."] * 20
    pieces = tokens_of(built("speech-bpe", rows, options={"vocab_size": 32})) - {"<blk>", "<sos/eos>", "<unk>"}
    assert {"▁done", "▁it's", ","} <= pieces
    assert not [piece for piece in pieces if len(piece) > 1 and re.search(r"[,?.()$]", piece)]


@pytest.mark.parametrize("kind", SPEECH)
@pytest.mark.parametrize("clean", [{}, {"punctuation": "strip", "case": "upper"}])
@pytest.mark.parametrize("tag", ["[noise]", "(%HESITATION)", "(pause 0.52)", "<spoken_noise>", "{breath}"])
def test_tags_in_many_rows_stop_with_keys_that_keep_them_from_being_spelled(tag, clean, kind):
    rows = [f"{row} {tag}" if number % 4 == 0 else row for number, row in enumerate(MARATHI)]
    with pytest.raises(hubtok.InputError, match=r"spelled in letters, first in ./recipe.jsonl:1\.") as stop:
        built(kind, rows, clean=clean)
    offers = [keys for keys in keys_in(stop.value) if "replace" not in keys.get("clean", {})]
    assert offers
    for keys in offers:
        options = keys.get("options", {}) | ({"vocab_size": 150} if kind == "speech-bpe" else {})
        result = built(kind, rows, clean=clean | keys.get("clean", {}), options=options)
        assert not any(len(token) == 1 and token.isascii() and token.isalnum() for token in tokens_of(result))
        assert (tag in tokens_of(result)) == ("options" in keys)


def test_brackets_that_are_text_can_be_kept():
    rows = [f"{row} [sic]" for row in MARATHI]
    with pytest.raises(hubtok.InputError, match="If they are spoken words") as stop:
        built(rows=rows)
    assert set("sic") <= set(vocab_of(built(rows=rows, **keys_in(stop.value)[-1])))


@pytest.mark.parametrize("kind", SPEECH)
def test_phonemes_stop_with_the_key_that_makes_each_a_token(kind):
    rows = ["HH AH0 L OW1 W ER1 L D", "DH AH0 K AE1 T S AE1 T"] * 5
    with pytest.raises(hubtok.InputError, match=r"looks like phonemes.*`options.units: spaced`"):
        built(kind, rows)
    assert "AH0" in vocab_of(built(rows=rows, options={"units": "spaced"}))
    assert "0" in vocab_of(built(rows=rows, options={"units": "characters"}))


@pytest.mark.parametrize("kind", SPEECH)
def test_what_nobody_speaks_gets_no_id(kind):
    rows = [f"\x1b[1;31m{row}\x1b[0m \u200eपा\u00adऊस\u200f\u200b वार्\u200dया" for row in MARATHI]
    result = small(kind, rows)
    characters = set("".join(tokens_of(result) - set(load(result.folder).all_special_tokens)))
    assert "\u200d" in characters and characters.isdisjoint("\x1b\u00ad\u200b\u200e\u200f[;013m")
    assert hubtok.load_cleaner(result.folder)("\x1b[32mपा\u00adऊस\u200e") == "पाऊस" and not result.warnings


def test_an_invisible_character_that_is_asked_for_is_kept():
    result = built(rows=["ការ\u200bងារ"], options={"keep": "\u200b"})
    assert "\u200b" in vocab_of(result) and hubtok.load_cleaner(result.folder)("ក\u200bង\u00ad") == "ក\u200bង"


@pytest.mark.parametrize("case", ["upper", "lower"])
def test_text_takes_the_case_of_a_base_that_has_one(case):
    base = built(rows=ENGLISH, clean={"case": case}, out="base").folder
    rows = ["Le Café est Fermé"]
    result = built(rows=rows, options={"base": base})
    assert vocab_of(result).keys() - vocab_of_folder(base).keys() == {getattr("é", case)()}
    assert hubtok.load_cleaner(result.folder)(rows[0]) == getattr(rows[0], case)()
    assert {"e", "C"} <= vocab_of(built(rows=rows, clean={"case": "keep"}, options={"base": base})).keys()


def vocab_of_folder(folder):
    return json.loads((folder / "vocab.json").read_text("utf-8"))


@pytest.mark.parametrize("row", [{"text": "İstanbul İzmir"}, {"text": "İstanbul İzmir", "locale": "tr"}])
def test_lower_casing_a_dotted_capital_leaves_no_dot(row):
    result = built(dataset=f"./{write('rows.jsonl', json.dumps(row))}", clean={"case": "lower"})
    assert "\u0307" not in vocab_of(result)
    assert hubtok.load_cleaner(result.folder)("İzmir") == "izmir"


@pytest.mark.parametrize(
    ("clean", "cleaned"),
    [
        ({"replace": {"\u095b": "ज"}}, "जरा café"),
        ({"remove": ["\u095b"]}, "रा café"),
        ({"remove": [r"[\u0958-\u095f]"]}, "रा café"),
        ({"replace": {"e\u0301": "e"}}, "ज\u093cरा cafe"),
        ({"remove": ["e\u0301"]}, "ज\u093cरा caf"),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_rule_acts_however_it_spells_a_letter(clean, cleaned, form):
    row = unicodedata.normalize(form, "\u095bरा café")
    result = built(rows=[row], clean=clean)
    assert hubtok.load_cleaner(result.folder)(row) == cleaned and not result.warnings
    assert vocab_of(result).keys() - {"<pad>", "<s>", "</s>", "<unk>", "|"} == set(cleaned) - {" "}


def test_a_rule_that_cannot_act_is_refused_by_check(cli):
    path = recipe(rows=["x²"], clean={"unicode": "NFKC", "replace": {"²": " squared"}})
    assert "cannot act on ² (U+00B2)" in " ".join(cli("check", path, code=2).err.split())


def test_a_row_with_the_delimiter_is_named_by_its_line_and_not_quoted(cli):
    path = recipe(rows=["a b", "write to asha@example.org | now"])
    error = cli("build", path, "--json", code=2).json["error"]
    assert "first in ./recipe.jsonl:2" in error and "write to" not in error
    assert "|" not in "".join(vocab_of(built(rows=["a | b"], **keys_in(error)[0])).keys() - {"|"})


def test_the_card_scores_a_perfect_transcript_with_tags_as_perfect():
    result = built(rows=["so [noise] we go"], options={"tags": ["[noise]"]})
    card = (result.folder / "README.md").read_text("utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1].replace("tester/tok", str(result.folder)), names)
    tokenizer, transcript = names["processor"].tokenizer, "so  [noise] we go"
    labels = tokenizer(names["clean"](transcript)).input_ids
    assert tokenizer.decode(labels, group_tokens=False) == names["reference"](transcript) == "so [noise] we go"


def test_a_mark_that_changes_a_label_of_a_format_1_model_meets_the_gate(hub):
    stored = ROOT / "tests/stored/format-1/example-ctc"
    record = json.loads((stored / "hubtok.json").read_text("utf-8"))["recipe"]
    hub.seed("tester/tok", files_of(stored) | {"model.safetensors": b"weights"})
    shutil.copytree(stored, "base")
    path = recipe(rows=[*ENGLISH * 60, "ankara‘da"], clean=record["clean"], options={"base": "./base", "drop": "qxz"})
    with pytest.raises(hubtok.RefusedError, match="`punctuation: strip` keeps other marks inside words"):
        hubtok.run(path)
    assert hubtok.run(hubtok.load_recipe(path, ["publish.on_id_change=pull-request"])).status == "pull-request"
