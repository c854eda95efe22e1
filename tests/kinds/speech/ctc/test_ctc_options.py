"""The layouts of `ctc-char` for other model families: feature extractors, languages, tags and phonemes."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from helpers import ENGLISH, MARATHI, built, jsonl, load, recipe, vocab_of, write
from speech_tokenizers import PHONEMES, w2v_bert_extractor
from transformers import AutoProcessor, AutoTokenizer

import hubtok
from hubtok.kinds.speech.transcripts import looks_like_phonemes
from hubtok.torch.grow import grow_model

SPECIALS = ["<pad>", "<s>", "</s>", "<unk>"]
PER_LANGUAGE = {"per_language": True}
SPACED = {"units": "spaced"}


def sources(**texts):
    return [{"path": f"./{write(f'{code}.jsonl', jsonl([text]))}", "language": code} for code, text in texts.items()]


def run_card(folder):
    """The names that a card's snippets define."""
    names = {}
    for block in (folder / "README.md").read_text("utf-8").split("```python\n")[1:]:
        exec(block.partition("```")[0].replace('"tester/tok"', repr(str(folder))), names)
    return names


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"options": PER_LANGUAGE}, "needs a `language`"),
        ({"options": PER_LANGUAGE | SPACED}, "cannot go with `units: spaced`"),
        ({"options": SPACED | {"word_delimiter": "|"}}, "has no use with `units: spaced`"),
        ({"options": SPACED, "clean": {"whitespace": "keep"}}, "clean.whitespace: collapse"),
        ({"options": SPACED | {"keep": ["ZH"], "drop": "Z ZH"}}, "both have ZH."),
        ({"options": {"tags": ["[a]"], "word_delimiter": " "}}, "swallows the spaces"),
        ({"options": {"tags": ["<|a|>"]}}, "holds the word delimiter"),
        ({"options": {"tags": ["<pad>"]}}, "cannot be a label"),
        (
            {"options": PER_LANGUAGE, "dataset": [{"path": "./a", "language": code} for code in ("mar", "mr")]},
            "another code for mar",
        ),
        (
            {
                "options": PER_LANGUAGE,
                "dataset": {"path": "./a", "language": "mar"},
                "heldout": {"path": "./a", "language": "hin"},
            },
            "no vocabulary to measure hin",
        ),
    ],
)
def test_check_refuses_options_that_clash(cli, keys, cause):
    write("a", "a")
    assert cause in " ".join(cli("check", recipe(**{"dataset": "./a"} | keys), code=2).err.split())


def test_a_feature_extractor_brings_its_processor_and_its_model_class():
    options = {"feature_extractor": w2v_bert_extractor()}
    names = run_card(built(rows=["a b"], options=options).folder)
    assert type(names["processor"]).__name__ == "Wav2Vec2BertProcessor"
    assert names["processor"].feature_extractor.num_mel_bins == 80
    assert type(names["config"]).__name__ == "Wav2Vec2BertConfig"
    with pytest.raises(hubtok.InputError, match="sampling_rate is 8000"):
        built(rows=["a b"], options=options | {"sampling_rate": 8000})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({}, "no preprocessor_config.json"), ({"feature_extractor_type": "WhisperFeatureExtractor"}, "has a Whisper")],
)
def test_a_feature_extractor_that_no_ctc_processor_takes_is_refused(settings, cause):
    write("model/preprocessor_config.json", json.dumps(settings))
    with pytest.raises(hubtok.InputError, match=cause):
        built(rows=["a"], options={"feature_extractor": "./model"})


def test_a_base_takes_tags_and_another_feature_extractor():
    base = built(rows=["a b"], out="base", options={"word_delimiter": "_"}).folder
    options = {"base": base, "tags": ["[x]"], "feature_extractor": w2v_bert_extractor()}
    result = built(rows=["a [x] c"], options=options)
    assert list(vocab_of(result)) == [*SPECIALS, "_", "a", "b", "[x]", "c"]
    assert "trained on other features" in result.warnings[0]
    assert load(result.folder)(hubtok.load_cleaner(result.folder)("a [x] c")).input_ids == [5, 4, 7, 4, 8]


def test_a_tag_is_one_token_between_its_word_breaks():
    options = {"tags": ["[noise]", "<unk>"]}
    result = built(rows=["a [noise] b, <unk>"], options=options, clean={"case": "upper", "punctuation": "strip"})
    assert list(vocab_of(result)) == [*SPECIALS, "|", "[noise]", "A", "B"]
    assert (result.warnings, result.measurements["unknown_percent"]) == ([], 0)
    names = run_card(result.folder)
    assert names["processor"].tokenizer(names["clean"]("a [noise] b")).input_ids == [6, 4, 5, 4, 7]


def test_each_language_has_its_own_ids_and_figures():
    heldout = {"path": f"./{write('held.txt', 'a क')}", "language": "en"}
    result = built(dataset=sources(mar="क ख ग", eng="a b"), heldout=heldout, options=PER_LANGUAGE)
    assert {code: list(vocab)[5:] for code, vocab in vocab_of(result).items()} == {"mar": [*"कखग"], "eng": [*"ab"]}
    assert AutoProcessor.from_pretrained(result.folder).tokenizer("ख").input_ids == [6]
    assert AutoTokenizer.from_pretrained(result.folder, target_lang="eng")("b क").input_ids == [6, 4, 3]
    figures = {
        code: (one["vocab_size"], one["unknown_percent"]) for code, one in result.measurements["languages"].items()
    }
    assert figures == {"mr": (8, 0), "en": (7, 33.3333)}
    assert result.measurements["unknown_characters"] == {"क": 1}
    assert run_card(result.folder)["config"].vocab_size == 8


def test_the_gate_passes_a_new_language_and_stops_a_changed_one(hub):
    def run(options=PER_LANGUAGE, **texts):
        return hubtok.run(recipe(dataset=sources(**texts), options=options))

    run(mar="क ख")
    assert run(mar="क ख", eng="a b").status == "published"
    with pytest.raises(hubtok.RefusedError, match="in eng, 1 token came in"):
        run(mar="क ख", eng="a b c")
    with pytest.raises(hubtok.RefusedError, match="default target_lang was mar"):
        run(eng="a b", mar="क ख")
    assert run(PER_LANGUAGE | {"base": "tester/tok"}, tur="ç ş").status == "published"
    assert list(json.loads(hub.files("tester/tok")["vocab.json"])) == ["mar", "eng", "tur"]
    assert load("tester/tok").target_lang == "mar"


def test_a_base_keeps_its_languages_and_a_head_grows_to_one_of_them():
    base = built(dataset=sources(mar="क ख", eng="b c d"), options=PER_LANGUAGE, out="base")
    options = PER_LANGUAGE | {"base": base.folder}
    result = built(dataset=sources(eng="a b", tur="ç"), options=options)
    vocab = vocab_of(result)
    assert vocab["mar"] == vocab_of(base)["mar"]
    assert (list(vocab["eng"])[5:], list(vocab["tur"])[5:]) == ([*"bcda"], ["ç"])

    config = transformers.Wav2Vec2Config(vocab_size=8, hidden_size=48, num_hidden_layers=0, conv_dim=[4] * 7)
    model = transformers.Wav2Vec2ForCTC(config)
    old = model.lm_head.weight.clone()
    for language, cause in ((None, "Give `language`"), ("tur", "no head to grow"), ("mar", "which has 7")):
        with pytest.raises(hubtok.InputError, match=cause):
            grow_model(model, result.folder, language=language)
    grow_model(model, result.folder, language="eng")
    assert len(model.lm_head.weight) == 9
    assert torch.equal(model.lm_head.weight[:8], old)

    with pytest.raises(hubtok.InputError, match="Write `language: mar`"):
        built(dataset=sources(mr="क"), options=options)
    with pytest.raises(hubtok.InputError, match="per_language: true"):
        built(rows=["a"], options={"base": base.folder})


def test_a_base_whose_languages_end_in_their_special_tokens_keeps_them():
    nested = {"eng": {"a": 0, "|": 1, "[UNK]": 2, "[PAD]": 3}, "tur": {"ç": 0, "ş": 1, "|": 2, "[UNK]": 3, "[PAD]": 4}}
    path = str(write("vocab.json", json.dumps(nested)))
    theirs = transformers.Wav2Vec2CTCTokenizer(path, unk_token="[UNK]", pad_token="[PAD]", target_lang="eng")
    theirs.save_pretrained("base")
    result = built(dataset=sources(tur="ç ğ", mar="क"), options=PER_LANGUAGE | {"base": "./base"})
    assert vocab_of(result)["tur"] == nested["tur"] | {"ğ": 5}
    assert AutoTokenizer.from_pretrained(result.folder, target_lang="eng").get_vocab() == nested["eng"]
    assert "set_target_lang" in result.warnings[0]


def test_spaced_units_are_whole_tokens_and_can_be_extended():
    options = SPACED | {"keep": ["ZH", "ʒ"], "drop": "OY1", "tags": ["[noise]"]}
    first = built(rows=["HH AH0 | L L OY1 [noise]"], options=options, out="first")
    assert list(vocab_of(first)) == [*SPECIALS, "[noise]", "AH0", "HH", "L", "ZH", "|", "ʒ"]
    assert (first.measurements["unknown_characters"], first.measurements["unknown_percent"]) == ({"OY1": 1}, 14.2857)
    tokenizer = run_card(first.folder)["processor"].tokenizer
    assert type(tokenizer).__name__ == "Wav2Vec2PhonemeCTCTokenizer"
    assert tokenizer.decode(tokenizer("HH AH0 | L L").input_ids, group_tokens=False) == "HH AH0 | L L"

    second = built(rows=["AA1 L"], options=SPACED | {"base": first.folder})
    assert vocab_of(second) == vocab_of(first) | {"AA1": 11}
    with pytest.raises(hubtok.InputError, match="units: spaced"):
        built(rows=["a"], options={"base": first.folder})


def test_a_unit_that_would_encode_as_the_blank_is_refused():
    with pytest.raises(hubtok.InputError, match="special token <pad>"):
        built(rows=["AH0 <pad>"], options=SPACED)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (PHONEMES, True),
        ([row.lower() for row in PHONEMES], True),
        (["h ə l oʊ w ɜː l d tʃ iː z"], True),
        (["k o N n i ch i w a s e k a i"] * 10, True),
        (ENGLISH, False),
        (MARATHI, False),
        (["天 氣 很 好 我們 去"] * 40, False),
        (["a b c"] * 40, False),
    ],
)
def test_phonemes_are_told_from_words(rows, expected):
    assert looks_like_phonemes(rows) is expected


def test_the_exports_space_phonemes_and_name_their_language(cli):
    phonemes = built(rows=["HH AH0"], options=SPACED, out="phonemes").folder
    cli("export", phonemes, "--format", "tokens", "--out", "tokens.txt")
    assert Path("tokens.txt").read_text("utf-8").splitlines()[4:] == ["▁AH0 4", "▁HH 5"]
    cli("export", phonemes, "--format", "fairseq", "--out", "dict.txt")
    assert Path("dict.txt").read_text("utf-8") == "AH0 1\nHH 1\n"

    languages = built(dataset=sources(mar="क", eng="a"), options=PER_LANGUAGE).folder
    cli("export", languages, "--format", "flashlight", "--out", "list.txt", "--language", "mar")
    assert Path("list.txt").read_text("utf-8").split() == [*SPECIALS, "|", "क"]
