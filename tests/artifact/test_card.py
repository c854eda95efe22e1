import json
import re
import sys
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser

import pytest
from helpers import ENGLISH, GPT2, MARATHI, MODES, bpe, built, files_of, jsonl, recipe, write
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import hubtok
from hubtok.artifact import markup
from hubtok.display import inert
from hubtok.progress import Table

NASTY = "a|b `c` ``` <script>x</script> --- [bold red]d[/] \x1b[31m <!-- hubtok:end --> {{ 1 }} \"'\\ *e* & ![f](g)"
RENDER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = st.lists(st.sampled_from([*NASTY.split(), *" \n_#~-=$", "1.", "&amp;"]) | st.text(max_size=2), min_size=1).map(
    "".join
)


class Page(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(RENDER.render(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def source_tokenizer():
    return hubtok.build(bpe([*MARATHI, *[NASTY] * 9], file="source.yaml", span="any"), "source").folder


def nasty(kind, **keys):
    card = {"description": f"{NASTY}\n\n---\n\n# {NASTY}", "tags": [NASTY, "a\n---\nb"]}
    if kind == "prefix-table":
        return recipe(kind, options={"tokenizer": source_tokenizer()}, card=card)
    card["example"] = NASTY
    name = "a`b`.jsonl" if sys.platform == "win32" else "a|`b`<i>.jsonl"  # Windows forbids the other signs
    path = write(name, jsonl([NASTY] * 20 + MARATHI))
    clean = {"replace": {NASTY + "\n": NASTY}, "whitespace": "keep"}
    return recipe(
        kind, dataset=f"./{path}", heldout=f"./{write('[red]_h_.txt', NASTY + 'z')}", clean=clean, card=card, **keys
    )


RECIPES = {
    "ctc": lambda: recipe(rows=ENGLISH, clean={"punctuation": "strip"}),
    "nasty-ctc": lambda: nasty("ctc-char", options={"word_delimiter": " ", "keep": "<[{("}),
    "nasty-bpe": lambda: nasty(
        "bpe", options={"vocab_size": 400, "span": "phrase", "special_tokens": {"eos": "|`<b>"}}
    ),
    "nasty-prefix": lambda: nasty("prefix-table"),
    "wrapped": lambda: recipe("bpe", options={"merges": write("pairs.json", '{"97,98": 256}')}),
    **{f"{a}-{b}": lambda a=a, b=b: bpe(span=a, segmentation=b, keys={"heldout": "20%"}) for a, b in MODES},
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_card_is_valid_its_snippets_run_and_its_recipe_reproduces_it(hub, cli, name):
    path = RECIPES[name]()
    said = cli("run", path)
    assert "\x1b" not in said.out + said.err
    files = hub.files("tester/tok")
    card = ModelCard(files["README.md"].decode())
    assert card.data.eval_results
    assert card.data.library_name
    assert card.data.license is None
    page, blocks = Page(card.text), [token for token in RENDER.parse(card.text) if token.type == "fence"]
    assert not {"script", "b", "i", "hr", "em"} & set(page.tags)
    assert (page.tags.count("h1"), page.tags.count("img")) == (1, 1)
    assert "No licence is stated" in page.text
    assert "nasty" not in name or page.text.count(inert(NASTY)) >= 2
    assert ElementTree.fromstring(files["hubtok-chart.svg"]).tag.endswith("svg")
    assert "python" in [block.info for block in blocks]
    for block in blocks[:-1]:
        exec(block.content, {})
    if "prefix" not in name:
        places = iter(re.findall(r'"((?:\./)?[^"]*\.(?:jsonl?|txt))"', path.read_text("utf-8")))
        with_paths = re.sub(r"\./private-\d", lambda _: json.dumps(next(places)), blocks[-1].content)
        again = hubtok.build(write("again.yaml", with_paths), "again")
        assert hubtok.run("again.yaml").status == "up-to-date"
        assert again.measurements == hubtok.build(path).measurements


def test_a_card_names_its_data_and_its_baselines(hub, model):
    commit = hub.seed("acme/text", {"train.jsonl": jsonl(MARATHI[:30]), "test.jsonl": jsonl(MARATHI[30:])}, "dataset")
    hub.seed(GPT2, files_of(model(GPT2)))
    about = {"license": "other", "license_name": "mine", "language": ["mr-IN", "no"], "baselines": [GPT2]}
    result = hubtok.build(bpe(None, keys={"dataset": "acme/text", "heldout": {"split": "test"}, "card": about}))
    card = ModelCard.load(result.folder / "README.md")
    assert (card.data.datasets, card.data.language, card.data.license_name) == (["acme/text"], ["mr", "no"], "mine")
    figures = {found.metric_type: found.metric_value for found in card.data.eval_results}
    assert figures["bytes_per_token"] == result.measurements["bytes_per_token"]
    assert re.search(rf'revision: "?{commit}', card.text)
    assert "| Vocabulary | 400 | 50,257 |" in card.text


@given(PIECES)
def test_any_text_stays_text(text):
    cells = Page(markup.table(Table(["a", "b"], [[text, "end"]], "tl")))
    assert set(cells.tags) == {"table", "thead", "tbody", "tr", "th", "td", "code"}
    assert f"{inert(text)}\nend" in cells.text
    paragraph = Page(markup.text(text))
    assert paragraph.tags in ([], ["p"])
    assert paragraph.text.strip() == inert(re.sub(r"\s*\n\s*", " ", text).strip())


PRIVATE = {
    "hub-token": "my login is hf_" + "QzWx" * 9 + " today",
    "cloud-key": "use AKIAQQQQQQQQQQQQQQQQ for it please",
    "grouped-key": "use sk-ab-cd_ef-gh_ij-7-kl_mn for it",
    "e-mail": "write to me at asha@example.org",
    "password": "the password: swordfish is mine",
}


@pytest.mark.parametrize("kind", ["ctc-char", "bpe"])
@pytest.mark.parametrize("name", PRIVATE)
def test_a_public_row_with_something_private_in_it_is_never_the_example(hub, kind, name):
    options = {"vocab_size": 265} if kind == "bpe" else {}
    for rows, example in (([PRIVATE[name]] * 9 + ["a cat"], '"a cat"'), ([PRIVATE[name] + " and so on"] * 9, "")):
        hub.seed("acme/text", {"train.jsonl": jsonl(rows)}, "dataset")
        card = (
            built(kind, dataset="acme/text", secrets="remove" if kind == "bpe" else None, options=options).folder
            / "README.md"
        ).read_text("utf-8")
        assert example in card
        assert f'("{PRIVATE[name][:8]}' not in card
        assert "asha@" not in card


def test_figures_on_several_sources_are_credited_to_all_of_them(hub):
    hub.seed("acme/one", {"train.txt": "a b"}, "dataset")
    hub.seed("acme/two", {"train.txt": "c d"}, "dataset")
    card = ModelCard.load(hubtok.build(recipe(dataset=["acme/one", "acme/two"])).folder / "README.md")
    whole = card.data.eval_results[0]
    assert (whole.dataset_name, whole.dataset_type) == ("acme/one and acme/two (the training text)", "mixed")
    assert whole.dataset_revision is None
