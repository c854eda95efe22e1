"""`export` as tokens, flashlight and fairseq. compat/test_speech_runtimes.py tries the files in the real runtimes."""

from pathlib import Path

import pytest
from helpers import ROOT, bpe, built, write
from speech_tokenizers import ICEFALL, NEMO, ctc_vocabulary, sentencepiece_style
from tokenizers import Tokenizer, models

import hubtok

SPECIALS = ["<pad>", "<s>", "</s>", "<unk>"]
BYTE_LEVEL = ROOT / "tests/stored/format-2/example-marathi"
OUT = Path("out.txt")


@pytest.fixture
def export(cli):
    """Export a tokenizer, and return the file's lines and the command's record."""

    def run(folder, format, *flags):
        record = cli("export", folder, "--format", format, *flags, "--out", OUT, "--force", "--json").json
        return OUT.read_text("utf-8").splitlines(), record

    return run


@pytest.fixture
def refusal(cli):
    """The error of an export that must write nothing."""

    def run(folder, format):
        error = cli("export", folder, "--format", format, "--out", "refused.txt", code=2).err
        assert not Path("refused.txt").exists()
        return " ".join(error.split())

    return run


def symbols_of(lines):
    """The symbols of a tokens.txt, which must have two fields a line and a line for each id."""
    fields = [line.split() for line in lines]
    assert [int(number) for _, number in fields] == list(range(len(lines)))
    return [symbol for symbol, _ in fields]


def warns(record, *phrases):
    return any(all(phrase in warning for phrase in phrases) for warning in record["warnings"])


def saved(model):
    return write("other/tokenizer.json", Tokenizer(model).to_str())


@pytest.mark.parametrize(("delimiter", "in_flashlight"), [("|", "|"), (" ", "|"), ("_", "_")])
def test_a_ctc_vocabulary_keeps_its_ids_in_every_format(export, delimiter, in_flashlight):
    folder = built(rows=["a b"], options={"word_delimiter": delimiter}).folder

    lines, record = export(folder, "tokens")
    assert lines == ["<blk> 0", "<s> 1", "</s> 2", "<unk> 3", "▁ 4", "a 5", "b 6"]
    assert (record["blank_id"], record["warnings"]) == (0, [])

    lines, record = export(folder, "flashlight")
    assert lines == [*SPECIALS, in_flashlight, "a", "b"]
    assert (record["blank_token"], record["sil_token"]) == ("<pad>", in_flashlight)

    lines, record = export(folder, "fairseq")
    assert lines == ["| 1", "a 1", "b 1"]
    assert (record["blank_id"], record["post_process"]) == (0, "letter")
    assert warns(record, "is written as |") == (delimiter != "|")


def test_an_export_replaces_nothing_unasked(cli):
    write(OUT, "mine")
    cli("export", BYTE_LEVEL, "--format", "tokens", "--out", OUT, code=2)
    assert OUT.read_text() == "mine"


def test_wav2vec2_base_exports_in_every_format(export, model):
    folder = model("facebook/wav2vec2-base-960h")
    assert symbols_of(export(folder, "tokens")[0])[:7] == ["<blk>", "<s>", "</s>", "<unk>", "▁", "E", "T"]
    assert export(folder, "flashlight")[0][:7] == [*SPECIALS, "|", "E", "T"]
    lines, record = export(folder, "fairseq")
    assert (lines[:3], len(lines), record["warnings"]) == (["| 1", "E 1", "T 1"], 28, [])


def test_another_ctc_tokenizer_keeps_its_own_blank_and_delimiter(export, refusal):
    settings = {"pad_token": "[PAD]", "unk_token": "[UNK]", "bos_token": None, "eos_token": None}
    folder = ctc_vocabulary(["a", "_", "<blk>", "[UNK]", "[PAD]"], word_delimiter_token="_", **settings)
    lines, record = export(folder, "tokens")
    assert symbols_of(lines) == ["a", "▁", "<0x3C><0x62><0x6C><0x6B><0x3E>", "[UNK]", "<blk>"]
    assert record["blank_id"] == 4
    assert export(folder, "flashlight")[1]["blank_token"] == "[PAD]"
    assert "it has a _ <blk> [UNK] there" in refusal(folder, "fairseq")


def test_byte_level_tokens_are_written_as_text(export, refusal):
    lines, record = export(BYTE_LEVEL, "tokens")
    symbols = symbols_of(lines)
    assert [symbols[byte] for byte in b"\0\n a\xe0"] == ["<0x00>", "<0x0A>", "▁", "a", "<0xE0>"]
    assert {"▁आहे", "<0xE0><0xA4>", "<blk>"} <= set(symbols)
    assert warns(record, "parts of characters", "options.segmentation: shortest")
    assert warns(record, "control character", "16 tokens")
    assert "ids 0 to 3" in refusal(BYTE_LEVEL, "fairseq")


def test_phrases_and_a_missing_blank_are_warned_of(export, refusal):
    folder = hubtok.build(bpe(span="phrase", segmentation="shortest", special_tokens={})).folder
    lines, record = export(folder, "tokens")
    assert len(set(symbols_of(lines))) == 400
    assert warns(record, "Replace ▁ with a space", "options.span: word")
    assert warns(record, "`<blk> 400`", "options.special_tokens.pad")
    assert not warns(record, "parts of characters")
    assert "options.span: word" in refusal(folder, "flashlight")


def test_icefall_pieces_are_written_as_they_are(export, refusal):
    folder = sentencepiece_style(ICEFALL, ["▁THE", "S", "▁"])
    lines, record = export(folder, "tokens")
    assert (symbols_of(lines), record["warnings"]) == ([*ICEFALL, "▁THE", "S", "▁"], [])
    lines, record = export(folder, "flashlight")
    assert (lines, record["sil_token"]) == ([*ICEFALL, "▁THE", "S", "▁"], "<blk>")
    assert "kind: ctc-char" in refusal(folder, "fairseq")


def test_nemo_pieces_gain_a_blank_after_the_last(export):
    folder = sentencepiece_style(NEMO, ["▁THE", "S"])
    lines, record = export(folder, "tokens")
    assert symbols_of(lines) == ["<unk>", "▁THE", "S", "<blk>"]
    assert warns(record, "4 outputs")
    assert export(folder, "flashlight")[0] == ["<unk>", "▁THE", "S", "<blk>"]


def test_wordpiece_marks_the_start_of_a_word(export, refusal):
    file = saved(models.WordPiece({"[UNK]": 0, "play": 1, "##ing": 2}))
    assert symbols_of(export(file, "tokens")[0])[1:] == ["▁play", "ing"]
    assert "options.special_tokens.pad" in refusal(file, "flashlight")


def test_a_vocabulary_with_no_spaces_is_warned_of(export):
    _, record = export(saved(models.WordLevel({"yes": 0, "no": 1}, "no")), "tokens", "--inexact")
    assert warns(record, "runs the words together")


@pytest.mark.parametrize(
    ("token", "warning"),
    [("▁", "placeholder"), ("\xa0", "placeholder"), (" ", "for k2, rename")],
)
def test_a_token_that_a_runtime_misreads_is_warned_of(export, token, warning):
    lines, record = export(ctc_vocabulary([*SPECIALS, "|", token]), "tokens")
    assert len(symbols_of(lines)) == 6
    assert warns(record, warning, "at id 5")


def test_a_file_with_which_sherpa_onnx_would_lose_text_is_written_only_on_request(export, refusal):
    folder = ctc_vocabulary([*SPECIALS, "|", "SIL"])
    error = refusal(folder, "tokens")
    assert "leaves 1 token" in error and "--inexact" in error
    assert export(folder, "tokens", "--inexact")[0][-1] == "SIL 5"
    assert "runs the words together" in refusal(saved(models.WordLevel({"yes": 0, "no": 1}, "no")), "tokens")


def test_a_vocabulary_for_each_language_is_exported_for_the_one_that_is_named(cli, export, refusal):
    texts = {"mar": "क", "eng": "a b"}
    sources = [{"path": f"./{write(f'{code}.txt', text)}", "language": code} for code, text in texts.items()]
    folder = built(dataset=sources, options={"per_language": True}).folder
    assert "--language with one of" in refusal(folder, "flashlight")
    assert export(folder, "flashlight", "--language", "eng")[0] == [*SPECIALS, "|", "a", "b"]
    assert export(folder, "flashlight", "--language", "mar")[0] == [*SPECIALS, "|", "क"]
    error = cli("export", BYTE_LEVEL, "--format", "tokens", "--out", "x", "--language", "mar", code=2).err
    assert "Leave out --language" in " ".join(error.split())


def test_a_tokenizer_that_changes_case_is_warned_of(export):
    _, record = export(ctc_vocabulary([*SPECIALS, "|", "A"], do_lower_case=True), "tokens")
    assert warns(record, "Lower-case the transcripts")


def test_latin_letters_are_not_left_to_look_like_icefall_bytes(export):
    lines, record = export(ctc_vocabulary([*SPECIALS, "|", "ơ"]), "tokens")
    assert (symbols_of(lines), record["warnings"]) == (["<blk>", "‹s›", "</s>", "<unk>", "▁", "ơ"], [])
    _, record = export(saved(models.WordLevel({"<blk>": 0, "ơ": 1}, "ơ")), "tokens", "--inexact")
    assert warns(record, "`‹unused› 2`")


@pytest.mark.parametrize("format", ["flashlight", "fairseq"])
def test_a_file_of_lines_refuses_what_would_move_ids_or_lose_text(refusal, format):
    holes = {"<pad>": 0, "<s>": 1, "</s>": 2, "<unk>": 3, "|": 4, "a": 6}
    assert "holes" in refusal(ctc_vocabulary(holes), format)
    assert "clean.whitespace: collapse" in refusal(ctc_vocabulary([*SPECIALS, "|", "\t"]), format)
    assert "options.drop" in refusal(ctc_vocabulary([*SPECIALS, " ", "|"], word_delimiter_token=" "), format)


def test_fairseq_warns_that_its_own_layout_has_another_blank_in_transformers(export):
    lines, record = export(ctc_vocabulary(["<s>", "<pad>", "</s>", "<unk>", "|", "a"]), "fairseq")
    assert lines == ["| 1", "a 1"]
    assert warns(record, "blank is id 1", "swap")


@pytest.mark.parametrize(
    ("specials", "pieces", "cause"),
    [
        (["<blk>", "<s>", "<unk>", "</s>"], ["▁A"], "ids 0 to 3"),
        (["<blk>", "<s>", "</s>", "<unk>"], ["<pad>"], "<pad> at id 4"),
        (["<s>", "<pad>", "</s>", "<unk>"], ["<blk>"], "its blank is id 4"),
    ],
)
def test_fairseq_refuses_special_tokens_at_other_ids(refusal, specials, pieces, cause):
    assert cause in refusal(sentencepiece_style(specials, pieces), "fairseq")


def test_fairseq_takes_subwords_only_if_they_are_stored_as_text(export, refusal):
    lines, record = export(sentencepiece_style(["<blk>", "<s>", "</s>", "<unk>"], ["▁THE", "S"]), "fairseq")
    assert (lines, record["post_process"]) == (["▁THE 1", "S 1"], "sentencepiece")

    wordpiece = Tokenizer(models.WordPiece({"<pad>": 0, "<s>": 1, "</s>": 2, "<unk>": 3, "##s": 4}))
    wordpiece.add_special_tokens(SPECIALS)
    assert "cannot decode 1 token" in refusal(write("other/tokenizer.json", wordpiece.to_str()), "fairseq")
