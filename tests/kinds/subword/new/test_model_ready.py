"""What makes a tokenizer ready for a model: digits, bos and eos, reserved tokens, a chat template and its settings."""

import json
import random
import re

import pytest
import regex
from helpers import MARATHI, add_settings, bpe, files_of, load, with_keys, write
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, processors

import hubtok
from hubtok.engine.arrays import Ragged
from hubtok.engine.patterns import special_pattern
from hubtok.kinds.subword.layout import choose_layout
from hubtok.kinds.subword.new.counts import split_by
from hubtok.kinds.subword.options import BpeOptions
from hubtok.tokenizer.steps import Split

REPO = "tester/tok"
CONFIG = "tokenizer_config.json"
JINJA = "chat_template.jinja"
SPECIALS = {"bos": "<s>", "eos": "</s>", "pad": "<pad>", "extra": ["<|im_start|>"]}
TEMPLATE = "{% for message in messages %}<|im_start|>{{ message.role }}: {{ message.content }}</s>{% endfor %}\n"
OTHER_TEMPLATE = TEMPLATE.replace(": ", "\n")
MESSAGES = [{"role": "user", "content": "नमस्कार"}]


def rows_with_numbers():
    chance = random.Random(0)
    numbers = ["2025", "1947", "100000", "१९४७", "२०२५", "٢٠٢٥", "3.14", "x86", "12th"]
    return [f"{row} {' '.join(chance.choices(numbers, k=6))}" for row in MARATHI]


def ready(template=None, **options):
    if template is not None:
        options["chat_template"] = f"./{write('chat.jinja', template)}"
    return bpe(**{"special_tokens": SPECIALS, **options})


def card_of(result):
    return (result.folder / "README.md").read_text("utf-8")


@pytest.mark.parametrize(("digits", "most"), [("single", 1), ("triple", 3)])
@pytest.mark.parametrize("segmentation", ["merges", "shortest"])
@pytest.mark.parametrize("options", [{}, {"span": "phrase"}, {"pattern": r" ?\S+"}], ids=str)
def test_no_token_holds_more_digits_than_allowed(digits, most, segmentation, options):
    path = bpe(rows_with_numbers(), digits=digits, segmentation=segmentation, **options)
    tokenizer = load(hubtok.build(path).folder)
    tokens = [tokenizer.decode([number]) for number in range(len(tokenizer))]
    assert max(len(regex.findall(r"\p{N}", token)) for token in tokens) == most
    assert tokenizer.decode(tokenizer("in 1234567 १९४७").input_ids) == "in 1234567 १९४७"


@pytest.mark.parametrize("digits", ["single", "triple"])
@pytest.mark.parametrize("options", [{}, {"pattern": "marathi"}, {"pattern": r" ?\S+"}, {"span": "phrase"}], ids=str)
def test_digits_are_cut_as_the_published_pre_tokenizer_cuts_them(digits, options):
    options = BpeOptions(digits=digits, **options)
    steps = {
        "type": "Sequence",
        "pretokenizers": [Split(pattern).to_json() for pattern in choose_layout(options).splits],
    }
    model = {"type": "BPE", "vocab": {}, "merges": []}
    published = Tokenizer.from_str(json.dumps({"pre_tokenizer": steps, "model": model})).pre_tokenizer
    parts = st.sampled_from([*"1१٤½Ⅷ𝟗 \t\n\r\xa0.।'aा", "1234", "  ", "'चा"]) | st.characters(codec="utf-8")

    @given(st.lists(st.lists(parts, max_size=20).map("".join), max_size=4))
    def check(rows):
        expected = [piece.encode() for row in rows for piece, _ in published.pre_tokenize_str(row)]
        assert split_by(Ragged.of(row.encode() for row in rows), choose_layout(options).splits).strings() == expected

    check()


def test_digits_on_a_built_in_pattern_export_to_tiktoken_with_a_note_of_the_eos(cli):
    hubtok.build(bpe(rows_with_numbers(), digits="triple", add_eos=True))
    done = cli("export", "dist/tok", "--format", "tiktoken", "--out", "ranks.tiktoken")
    assert r"\p{N}{1,3}" in done.out + done.err
    assert "(ids 398)" in done.out + done.err


def test_verification_finds_a_token_with_too_many_digits(cli, monkeypatch):
    monkeypatch.setattr("hubtok.kinds.subword.new.counts._split_further", lambda counted, *_: counted)
    assert "more than `digits: single`" in cli("build", bpe(rows_with_numbers(), digits="single"), code=3).err


def test_verification_finds_digits_that_are_not_grouped(cli, spoil):
    spoil("tokenizer.json", lambda data: data.replace(b"{1,3}", b"+"))
    assert "other ids" in cli("build", bpe(rows_with_numbers(), digits="triple"), code=3).err


@pytest.mark.parametrize(
    ("options", "before", "after", "sentence"),
    [
        ({}, "", "", "adds no special token by itself"),
        ({"add_bos": True}, "<s>", "", "puts `<s>` before each text"),
        ({"add_eos": True}, "", "</s>", "puts `</s>` after each text"),
        ({"add_bos": True, "add_eos": True}, "<s>", "</s>", "puts `<s>` before and `</s>` after each text"),
    ],
)
def test_texts_and_pairs_get_the_tokens_that_the_card_says(options, before, after, sentence):
    result = hubtok.build(ready(**options))
    tokenizer = load(result.folder)
    assert tokenizer.decode(tokenizer("a").input_ids) == f"{before}a{after}"
    assert tokenizer.decode(tokenizer("a", "b").input_ids) == f"{before}a{after}{before}b{after}"
    assert sentence in card_of(result)


def test_the_settings_reach_the_loaded_tokenizer():
    result = hubtok.build(ready(TEMPLATE, model_max_length=8, padding_side="left"))
    tokenizer = load(result.folder)
    short, long = tokenizer(["a", MARATHI[0]], padding=True, truncation=True).input_ids
    assert (tokenizer.decode(short), len(long)) == ("<pad>" * 7 + "a", 8)
    assert tokenizer.apply_chat_template(MESSAGES, tokenize=False) == "<|im_start|>user: नमस्कार</s>"
    assert json.loads(files_of(result.folder)[CONFIG])["chat_template"] == TEMPLATE
    assert files_of(result.folder)[JINJA] == TEMPLATE.encode()
    assert not result.warnings
    assert "It pads on the left" in card_of(result)


def test_thousands_of_reserved_tokens_come_last_are_not_learned_and_take_one_row_of_the_card():
    rows = [f"{row}<|reserved_{number}|>" for number, row in enumerate(MARATHI)]
    result = hubtok.build(bpe(rows, vocab_size=3400, special_tokens={"eos": "</s>", "reserved": 3000}))
    tokenizer = load(result.folder)
    assert tokenizer("</s><|reserved_0|><|reserved_2999|>").input_ids == [399, 400, 3399]
    assert tokenizer.decode([400], skip_special_tokens=True) == ""
    assert not any("res" in tokenizer.decode([number]) for number in range(399))
    assert card_of(result).count("the first of 3,000 reserved") == 1


@given(st.lists(st.text("ab.é", min_size=1, max_size=4), min_size=1), st.text("ab.é", max_size=20))
def test_the_longest_special_token_is_matched(specials, text):
    longest_first = "|".join(map(re.escape, sorted(specials, key=len, reverse=True)))
    expected = [token.encode() for token in re.findall(longest_first, text)]
    assert re.findall(special_pattern(tuple(specials)).encode(), text.encode()) == expected


def without_pair_template(data):
    post_processor = json.loads(data)["post_processor"]
    post_processor["pair"] = [item for item in post_processor["pair"] if "Sequence" in item]
    return with_keys(data, post_processor=post_processor)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("tokenizer.json", lambda data: with_keys(data, post_processor=None), "a text does not get"),
        ("tokenizer.json", without_pair_template, "a pair of texts does not get"),
        (CONFIG, lambda data: with_keys(data, model_max_length=9), "model_max_length is not"),
        (CONFIG, lambda data: with_keys(data, padding_side="right"), "padding_side is not"),
        (CONFIG, lambda data: with_keys(data, chat_template=None), "where transformers 4 reads it"),
        (JINJA, lambda data: b"x" + data, "chat_template is not the recipe's once loaded"),
        (CONFIG, lambda data: data.replace(b'"special": true', b'"special": false'), "not all special"),
    ],
)
def test_verification_finds_a_setting_that_is_lost(cli, spoil, name, change, message):
    spoil(name, change)
    specials = SPECIALS | {"reserved": 2}
    path = ready(TEMPLATE, special_tokens=specials, add_bos=True, model_max_length=8, padding_side="left")
    assert message in cli("build", path, code=3).err


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("a\nb\n{% if %}", "chat.jinja:3: the chat template is not valid Jinja"),
        ("\n", "is empty"),
        ("{{ raise_exception('no') }}", "fails on a short conversation: TemplateError: no"),
        (b"\xff", "Cannot read the chat template"),
    ],
)
def test_a_bad_template_is_refused(cli, template, message):
    assert message in cli("build", ready(template), code=2).err


def test_a_padding_side_needs_a_pad_token(cli):
    assert "needs a pad token" in cli("build", bpe(padding_side="left", special_tokens={}), code=2).err


@pytest.mark.parametrize(
    ("template", "options", "message"),
    [
        (TEMPLATE + "<|im_end|>[INST]<turn|>", {}, "split up as text: <|im_end|>, [INST], <turn|>"),
        (TEMPLATE + "{{ '<|tool_call|>' if tools }}", {}, "split up as text: <|tool_call|>"),
        (TEMPLATE, {"add_eos": True}, "has it twice. Set `options.add_eos: false`"),
        ("{{ bos_token }}<s>" + TEMPLATE, {}, "writes <s> twice"),
        ("{{ messages[0].content + eos_token }}", {"special_tokens": {}}, "`options.special_tokens.eos`"),
        ("{{ messages[0].text }}", {}, "leaves out what the user says"),
    ],
)
def test_a_template_that_would_spoil_a_model_stops_the_build_before_it_reads(cli, template, options, message):
    error = " ".join(cli("build", ready(template, **options), code=2).err.split())
    assert message in error
    assert "Read " not in error


@pytest.mark.parametrize("mode", [{}, {"runtimes": "sentencepiece"}, {"segmentation": "unigram", "prefix_space": True}])
def test_the_advice_for_a_template_gives_one_bos_and_a_token_for_each_marker(cli, mode):
    template = "{{ bos_token }}" + TEMPLATE + "<|im_end|>"
    assert "special_tokens.extra" in cli("build", ready(template, **mode), code=2).err
    specials = SPECIALS | {"extra": ["<|im_start|>", "<|im_end|>"]}
    tokenizer = load(hubtok.build(ready(template, special_tokens=specials, add_bos=False, **mode)).folder)
    tokens = tokenizer.tokenize(tokenizer.apply_chat_template(MESSAGES, tokenize=False), add_special_tokens=True)
    assert (tokens[:2], tokens[-1]) == (["<s>", "<|im_start|>"], "<|im_end|>")


@pytest.mark.parametrize(
    "start",
    [
        "{{ bos_token }}",
        "{% if sep_token %}{{ sep_token }}{% endif %}{{ cls_token or '' }}",
        "{% generation %}a{% endgeneration %}{% for _ in messages %}{% break %}{% endfor %}",
        "{% if messages[0].role != 'system' %}{{ raise_exception('no system message') }}{% endif %}",
    ],
)
def test_a_template_that_transformers_renders_is_accepted(start):
    assert not hubtok.build(ready(start + TEMPLATE)).warnings


def test_adding_settings_is_no_break_but_replacing_or_dropping_a_template_is(hub, cli):
    hubtok.run(ready())
    settings = {"model_max_length": 8, "padding_side": "left"}
    assert hubtok.run(ready(TEMPLATE, **settings)).changes[JINJA] == "add"
    assert hubtok.run("recipe.yaml").status == "up-to-date"
    assert "the chat template changed" in cli("run", ready(OTHER_TEMPLATE, **settings), code=3).err
    refusal = cli("run", ready(), code=3).err
    assert "the chat template is gone" in refusal
    assert "old vocabulary" not in refusal
    assert hubtok.run(ready(), allow_id_change=True).changes[JINJA] == "delete"
    assert json.loads(hub.files(REPO)[CONFIG]).keys().isdisjoint({"chat_template", *settings})


@pytest.mark.parametrize("place", [CONFIG, JINJA])
def test_a_persons_template_stays_until_the_recipe_has_the_same(hub, cli, place):
    hubtok.run(ready())
    theirs = TEMPLATE.rstrip()
    if place == CONFIG:
        add_settings(hub, chat_template=theirs)
    else:
        hub.seed(REPO, {JINJA: theirs})
    assert hubtok.run(ready(model_max_length=8)).status == "published"
    assert load(REPO).chat_template == theirs
    assert "the chat template changed" in cli("run", ready(OTHER_TEMPLATE), code=3).err
    assert hubtok.run(ready(TEMPLATE)).status == "published"
    assert load(REPO).chat_template == TEMPLATE


@pytest.mark.parametrize("place", [CONFIG, JINJA])
def test_a_persons_edit_to_either_copy_of_the_template_is_not_overwritten(hub, cli, place):
    hubtok.run(ready(TEMPLATE))
    hub.seed(REPO, {place: hub.files(REPO)[place].replace(b"message.role", b"message.name")})
    assert "the chat template changed" in cli("run", "recipe.yaml", code=3).err


def test_a_copy_saved_by_transformers_is_no_change(cli):
    load(hubtok.build(ready(TEMPLATE, add_bos=True, padding_side="left")).folder).save_pretrained("saved")
    assert cli("diff", "dist/tok", "saved", "--json").json["survives"]
    assert cli("diff", "saved", "dist/tok", "--json").json["survives"]


@pytest.mark.parametrize("pair", ["<s> $A </s> <s>:1 $B:1 </s>:1", "<s> $A </s> $B:1 </s>:1", None])
def test_bos_and_eos_that_a_person_added_can_move_into_the_recipe(hub, cli, pair):
    tokenizer = load(hubtok.run(ready()).folder)
    ids = [(token, tokenizer.convert_tokens_to_ids(token)) for token in ("<s>", "</s>")]
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", pair, ids)
    tokenizer.save_pretrained("saved")
    hub.seed(REPO, files_of("saved"))
    assert "template for single texts" in cli("run", ready(add_bos=True), code=3).err
    assert hubtok.run(ready(add_bos=True, add_eos=True)).status == "published"
    assert load(REPO)("a", "b").input_ids == tokenizer("a", "b").input_ids
    assert hubtok.run("recipe.yaml").status == "up-to-date"


def test_a_bos_that_the_recipe_drops_is_a_break_and_goes_even_from_an_edited_file(hub, cli):
    hubtok.run(ready(add_bos=True))
    hub.seed(REPO, {"tokenizer.json": hub.files(REPO)["tokenizer.json"] + b"\n"})
    assert "template for single texts" in cli("run", ready(), code=3).err
    hubtok.run(ready(), allow_id_change=True)
    assert load(REPO)("a").input_ids == [ord("a")]
