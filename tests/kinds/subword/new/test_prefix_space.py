"""`options.prefix_space`."""

import pytest
from helpers import MARATHI, ROOT, bpe, load
from hypothesis import given
from hypothesis import strategies as st
from test_bpe import AWKWARD

import hubtok

SPECIALS = {"eos": "</s>", "extra": ["END", "<- end>"], "reserved": 2}
PARTS = [*AWKWARD, "  ", "(", "a", "1", "Ω", "</s>", "END", "<- end>", "<|reserved_1|>"]
STRINGS = st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=12).map("".join)
ON = {"segmentation": "unigram", "prefix_space": True}


def built(rows=MARATHI, **options):
    return hubtok.build(bpe(rows, **ON | options))


@pytest.mark.parametrize(("span", "segmentation"), [("word", "unigram"), ("phrase", "shortest")])
def test_any_string_comes_back_but_for_one_leading_space(span, segmentation):
    tokenizer = load(built(span=span, segmentation=segmentation, special_tokens=SPECIALS).folder)

    @given(STRINGS)
    def round_trips(text):
        assert tokenizer.decode(tokenizer(text).input_ids) == text.removeprefix(" ")

    round_trips()


def test_only_the_start_of_a_text_gets_a_space():
    tokenizer = load(built().folder)
    assert "".join(tokenizer.tokenize("a\nb (c<|endoftext|>d")) == " a\nb (c<|endoftext|>d"


@pytest.mark.parametrize("span", ["word", "phrase"])
def test_training_learns_first_words_with_their_space(span):
    vocab = load(built(["zebra"] * 50 + MARATHI, span=span).folder).get_vocab()
    assert (" zebra" in vocab, "zebra" in vocab) == (True, False)


def test_verification_notices_a_decoder_that_leaves_the_space(cli, spoil):
    spoil("tokenizer.json", lambda data: data.replace(b'"start": 1', b'"start": 0'))
    assert "decodes as" in cli("build", bpe(**ON), code=3).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segmentation": "merges"}, "needs `segmentation: unigram`"),
        ({"runtimes": "sentencepiece"}, "cannot go with options.runtimes"),
        ({"base": "./other", "segmentation": "merges"}, "prefix_space cannot go with options.base"),
    ],
)
def test_what_it_cannot_go_with_is_refused(cli, options, message):
    assert message in cli("check", bpe(**ON | options), code=2).err


def test_exports_that_cannot_add_the_space_are_refused(cli):
    folder = built().folder
    for format in ("tiktoken", "gguf", "sentencepiece"):
        cli("export", folder, "--format", format, "--out", "out", code=2)


def test_a_stored_folder_keeps_its_spaces_and_the_gate_guards_them(cli):
    stored = ROOT / "tests/stored/format-2/example-prefix-space"
    assert "".join(load(stored).tokenize("a (b")) == " a ( b"
    assert "by a pattern" in cli("export", stored, "--format", "tokens", "--out", "out").err
    assert "normali" in cli("diff", stored, built().folder, code=3).out
