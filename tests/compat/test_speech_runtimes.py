"""The speech exports, in the real sherpa-onnx and flashlight."""

import re
from pathlib import Path

import numpy as np
import pytest
import sherpa
from flashlight.lib.text import decoder as flashlight
from flashlight.lib.text.dictionary import Dictionary
from helpers import ENGLISH, GPT2, MARATHI, bpe, built, load, write
from sentencepiece import SentencePieceProcessor
from speech_tokenizers import ICEFALL, NEMO, ctc_vocabulary, sentencepiece_style

import hubtok
from hubtok.artifact.store import Store
from hubtok.tokenizer.consumer import Consumer
from hubtok.tokenizer.exports.speech import read_vocabulary
from hubtok.tokenizer.exports.tokens import find_faults, make_symbols

LINES = ENGLISH[:6] + MARATHI[:6]
TOKENS = Path("tokens.txt")


def characters(delimiter):
    return built(rows=LINES, options={"word_delimiter": delimiter}).folder


def characters_with_the_blank_last():
    letters = sorted(set("".join(LINES)) - {" "})
    return ctc_vocabulary([*letters, "|", "[UNK]", "[PAD]"], pad_token="[PAD]", unk_token="[UNK]")


def speech_subwords(reserved):
    return built("speech-bpe", ENGLISH + MARATHI, options={"vocab_size": 300, "reserved": reserved}).folder


def subwords(**options):
    return hubtok.build(bpe(ENGLISH + MARATHI, **{"vocab_size": 600} | options)).folder


LAYOUTS = {
    "characters": lambda: characters("|"),
    "space as the delimiter": lambda: characters(" "),
    "underscore as the delimiter": lambda: characters("_"),
    "blank last": characters_with_the_blank_last,
    "icefall": lambda: sentencepiece_style(ICEFALL),
    "nemo": lambda: sentencepiece_style(NEMO),
    "merges": lambda: subwords(vocab_size=800),
    "shortest": lambda: subwords(segmentation="shortest"),
}


@pytest.fixture
def export(cli):
    return lambda folder, format="tokens", *flags: (
        cli("export", folder, "--format", format, "--out", TOKENS, *flags, "--json").json
    )


def ids_of(folder, lines):
    return load(folder)(lines, add_special_tokens=False).input_ids


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sherpa_onnx_decodes_english_and_marathi(export, layout):
    folder = LAYOUTS[layout]()
    blank = export(folder)["blank_id"]
    rows = ids_of(folder, LINES)
    for model_type in sherpa.MODEL_TYPES:
        assert sherpa.decode(TOKENS, rows, blank, model_type) == LINES, model_type


def test_sherpa_onnx_decodes_wav2vec2_base(export, model):
    folder = model("facebook/wav2vec2-base-960h")
    export(folder)
    lines = ["IT'S A LITTLE BOOK", "HELLO ALL"]
    assert sherpa.decode(TOKENS, ids_of(folder, lines), blank=0) == lines


@pytest.mark.parametrize("segmentation", ["merges", "shortest"])
def test_sherpa_onnx_joins_the_single_bytes_of_unseen_characters(export, segmentation):
    folder = subwords(segmentation=segmentation)
    blank = export(folder)["blank_id"]
    lines = ["naïve 中文 42 🙂"]
    assert sherpa.decode(TOKENS, ids_of(folder, lines), blank) == lines


def test_sherpa_onnx_decodes_letters_that_look_like_icefall_bytes(export):
    lines = ["mưa rơi", "ăn cơm"]
    folder = built(rows=lines).folder
    export(folder)
    assert sherpa.decode(TOKENS, ids_of(folder, lines), blank=0) == lines

    write(TOKENS, TOKENS.read_text("utf-8").replace("‹s›", "<s>"))
    assert sherpa.decode(TOKENS, ids_of(folder, lines), blank=0) != lines

    write(TOKENS, TOKENS.read_text("utf-8") + f"‹unused› {len(load(folder))}\n")
    assert sherpa.decode(TOKENS, ids_of(folder, lines), blank=0) == lines


ODD_TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", "a", "SIL", "▁", "\xa0", "7", "-1", "<0x41>", "a b", "\u200d"]
FAULTY_LAYOUTS = {
    "merges": lambda: subwords(span="phrase"),
    "shortest": lambda: subwords(span="phrase", segmentation="shortest"),
    "odd tokens": lambda: ctc_vocabulary(ODD_TOKENS),
}


@pytest.mark.parametrize("layout", FAULTY_LAYOUTS)
def test_the_warnings_count_exactly_the_tokens_that_sherpa_onnx_gets_wrong(export, layout):
    folder = FAULTY_LAYOUTS[layout]()
    export(folder, "tokens", "--inexact")
    with Consumer() as consumer:
        vocabulary = read_vocabulary(Store.open(folder), consumer)
    warned = {number for ids in find_faults(vocabulary, make_symbols(vocabulary)).values() for number in ids}

    texts = {number: token.text for number, token in vocabulary.tokens.items() if not token.special}
    (letter,) = [number for number, text in texts.items() if text == b"a"]
    transcripts = sherpa.decode(TOKENS, [[letter, number, letter] for number in texts], vocabulary.blank)
    wrong = set()
    for (number, text), transcript in zip(texts.items(), transcripts, strict=True):
        if transcript != f"a{text.decode(errors='ignore')}a":  # sherpa-onnx drops bytes that make no character
            wrong.add(number)
    assert wrong
    assert wrong == warned


def test_the_advice_for_phrases_gives_the_right_words(export):
    folder = subwords(span="phrase", segmentation="shortest")
    blank = export(folder)["blank_id"]
    transcripts = sherpa.decode(TOKENS, ids_of(folder, LINES), blank)
    assert transcripts != LINES
    assert [transcript.replace("▁", " ") for transcript in transcripts] == LINES


def test_the_advice_for_a_missing_blank_and_for_parts_of_characters_gives_the_right_words(export, model):
    folder = model(GPT2)
    warnings = " ".join(export(folder)["warnings"])
    lines = [ENGLISH[0], MARATHI[0]]
    rows = ids_of(folder, lines)
    with pytest.raises(sherpa.RefusedError, match="<blk>"):
        sherpa.decode(TOKENS, rows, blank=0)

    assert "`<blk> 50257`" in warnings
    write(TOKENS, TOKENS.read_bytes() + b"<blk> 50257\n")
    english, marathi = sherpa.decode(TOKENS, rows, blank=50257)
    assert english == lines[0]
    assert "<0xE0><0xA4>" in marathi

    assert "raw bytes" in warnings
    write(TOKENS, re.sub(rb"<0x([89A-F].)>", lambda found: bytes.fromhex(found[1].decode()), TOKENS.read_bytes()))
    assert sherpa.decode(TOKENS, rows, blank=50257) == lines


def flashlight_words(dictionary, spellings, ids, blank, silence):
    """The words that the lexicon decoder finds in emissions that spell `ids`. `spellings` has (word, ids) pairs."""
    trie = flashlight.Trie(dictionary.index_size(), silence)
    for label, (_, spelling) in enumerate(spellings):
        trie.insert(spelling, label, 0.0)
    options = flashlight.LexiconDecoderOptions(
        beam_size=50,
        beam_size_token=dictionary.index_size(),
        beam_threshold=25,
        lm_weight=0,
        word_score=0,
        unk_score=-np.inf,
        sil_score=0,
        log_add=False,
        criterion_type=flashlight.CriterionType.CTC,
    )
    language_model = flashlight.ZeroLM()
    decoder = flashlight.LexiconDecoder(options, trie, language_model, silence, blank, len(spellings), [], False)

    # One frame for each token: the decoder cannot stay on a word's last token, unless that is the delimiter.
    frames = []
    for number in ids:
        frames += [number, blank]
    emissions = np.full((len(frames), dictionary.index_size()), -30, np.float32)
    emissions[np.arange(len(frames)), frames] = 0
    best = decoder.decode(emissions.ctypes.data, *emissions.shape)[0]
    return [spellings[label][0] for label in best.words if label >= 0]


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "shortest"])
def test_flashlight_decodes_english_and_marathi(export, layout):
    folder = LAYOUTS[layout]()
    record = export(folder, "flashlight")
    tokenizer = load(folder)
    dictionary = Dictionary(str(TOKENS))
    blank = dictionary.get_index(record["blank_token"])
    silence = dictionary.get_index(record["sil_token"])
    has_delimiter = silence != blank

    spellings = []
    for word in sorted(set(" ".join(LINES).split())):
        if has_delimiter:
            forms = {(*word, record["sil_token"])}
        else:
            forms = {tuple(tokenizer.tokenize(text)) for text in (word, f" {word}")}
        spellings += [(word, dictionary.map_entries_to_indices(form)) for form in sorted(forms)]

    for line, ids in zip(LINES, ids_of(folder, LINES), strict=True):
        spoken = [*ids, silence] if has_delimiter else ids
        assert flashlight_words(dictionary, spellings, spoken, blank, silence) == line.split()


def test_flashlight_is_refused_tokens_that_are_stored_with_spaces(cli):
    error = cli("export", LAYOUTS["shortest"](), "--format", "flashlight", "--out", TOKENS, code=2).err
    assert "options.segmentation" in error


@pytest.mark.parametrize(("reserved", "blank"), [(ICEFALL, 0), (NEMO, 300)])
def test_sherpa_onnx_decodes_with_the_tokens_txt_of_speech_bpe(reserved, blank):
    folder = speech_subwords(reserved)
    ids = SentencePieceProcessor(model_file=str(folder / "tokenizer.model")).encode(LINES)
    assert [text.strip() for text in sherpa.decode(folder / "tokens.txt", ids, blank)] == LINES
