"""`options.prefix_space`."""

import pytest
from helpers import MARATHI, bpe, load
from hypothesis import given
from hypothesis import strategies as st
from test_bpe import AWKWARD
from tokenizers import Regex, normalizers
from tokenizers.decoders import DecodeStream

import hubtok
from hubtok.engine import patterns
from hubtok.engine.arrays import Ragged
from hubtok.engine.splitters import add_prefix_spaces

SPECIALS = {"eos": "</s>", "extra": ["[INST]", "@@^"], "reserved": 2}
PARTS = [*AWKWARD, *patterns.OPENERS, "  ", "a", "1", "Ω", "</s>", "[INST]", "@@^", "<|reserved_1|>", "]", "^"]
STRINGS = st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=12).map("".join)
MODES = [("word", "unigram"), ("phrase", "shortest")]
ON = {"segmentation": "unigram", "prefix_space": True}


def built(rows=MARATHI, **options):
    return hubtok.build(bpe(rows, **ON | options))


@given(rows=st.lists(STRINGS, max_size=3), ends=st.text("]^\\&-|$", max_size=3))
def test_the_kernel_adds_what_the_normalizer_does(rows, ends):
    openers = patterns.openers_for(ends)
    after_openers = normalizers.Replace(Regex(patterns.adding_pattern(openers)), " ")
    normalizer = normalizers.Sequence([after_openers, normalizers.Prepend(" ")])
    found = add_prefix_spaces(Ragged.of(row.encode() for row in rows), openers).strings()
    assert [row.decode() for row in found] == [normalizer.normalize_str(row) for row in rows]


@pytest.mark.parametrize(("span", "segmentation"), MODES)
def test_any_string_round_trips_among_special_tokens(span, segmentation):
    tokenizer = load(built(span=span, segmentation=segmentation, special_tokens=SPECIALS).folder)

    @given(STRINGS)
    def round_trips(text):
        assert tokenizer.decode(tokenizer(text, return_offsets_mapping=True).input_ids) == text

    round_trips()


def test_a_word_has_the_same_tokens_wherever_it_stands():
    tokenizer = load(built().folder)
    word = tokenizer("मराठी").input_ids
    for before in ("ही ", "ही\n", "ही (", "ही-", "<|endoftext|>"):
        assert tokenizer(f"{before}मराठी").input_ids == tokenizer(before.rstrip(" ")).input_ids + word


@pytest.mark.parametrize("span", ["word", "phrase"])
def test_training_learns_words_with_their_space(span):
    vocab = load(built(["zebra\nzebra(zebra"] * 50 + MARATHI, span=span).folder).get_vocab()
    assert any(token.startswith(" zebra") for token in vocab)
    assert not any(token.startswith("zebra") for token in vocab)


def test_tokens_can_be_decoded_as_they_come():
    tokenizer = load(built().folder).backend_tokenizer
    text = "मराठी (भाषा) - आहे\n\n  q\nq ( 1"
    stream = DecodeStream()
    assert "".join(stream.step(tokenizer, token) or "" for token in tokenizer.encode(text).ids) == text


def test_it_follows_the_normal_form_and_the_bos():
    options = {"special_tokens": {"bos": "<s>"}, "add_bos": True, "keys": {"clean": {"unicode": "NFKC"}}}
    tokenizer = load(built(**options).folder)
    ids = tokenizer("ﬁn（a").input_ids
    assert tokenizer.decode(ids) == "<s>fin(a"
    assert tokenizer.decode(ids, skip_special_tokens=True) == "fin(a"


def test_an_added_space_is_no_cut_inside_a_letter():
    rows = ["one(two\nsix-ten"] * 20
    assert built(rows, vocab_size=268).measurements["cuts_inside_letters_percent"] == 0


def test_verification_notices_a_decoder_that_leaves_the_spaces(cli, spoil):
    spoil("tokenizer.json", lambda data: data.replace(b'"content": ""', b'"content": " "'))
    assert "decodes as" in cli("build", bpe(**ON), code=3).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segmentation": "merges"}, "needs `segmentation: unigram`"),
        ({"special_tokens": {"eos": "END"}}, "special token 'END'"),
        ({"special_tokens": {"eos": "<- end>"}}, "special token '<- end>'"),
        ({"runtimes": "sentencepiece"}, "cannot go with options.runtimes"),
        ({"base": "./other", "segmentation": "merges"}, "prefix_space cannot go with options.base"),
    ],
)
def test_what_it_cannot_go_with_is_refused(cli, options, message):
    assert message in cli("check", bpe(**ON | options), code=2).err


def test_exports_that_cannot_add_or_remove_the_spaces_say_so(cli):
    folder = built().folder
    for format in ("tiktoken", "gguf", "sentencepiece"):
        cli("export", folder, "--format", format, "--out", "out", code=2)
    assert "space after" in cli("export", folder, "--format", "tokens", "--out", "out").err


def test_the_gate_sees_it(cli):
    plain = hubtok.build(bpe(vocab_size=258, segmentation="unigram"), "plain").folder
    done = cli("diff", plain, built(vocab_size=258).folder, code=3)
    assert "normali" in done.out + done.err
