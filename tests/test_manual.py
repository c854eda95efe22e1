"""The manual is true: its recipes validate, its links lead somewhere, and its commands run as they are printed."""

import random
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
import transformers
from distributed import LocalCluster
from helpers import ENGLISH, MARATHI, ROOT, dataset_card, files_of, parquet, recipe, write
from manual import GUIDES, KEYS_PAGE, PAGES, commands, keys_page, needs_llama_cpp

import hubtok

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SCHEDULER = "tcp://SCHEDULER:8786"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_its_recipes_validate_and_its_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        assert "jobs:" in block or hubtok.load_recipe(write("recipe.yaml", block))
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_page_of_keys_is_the_schemas():
    assert KEYS_PAGE.read_text("utf-8") == keys_page(), "run: python tests/manual.py"
    schema = hubtok.recipe.load.json_schema({kind: hubtok.kinds.recipe_models()[kind] for kind in GUIDES})
    keys = {key for model in schema["$defs"].values() for key in model["properties"]}
    assert not [key for key in keys if not re.search(rf"[`.]{key}[`.]", keys_page())]


def test_the_readme_lists_every_page():
    assert not [page for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text("utf-8")]


def made_up_rows(count):
    """Rows with enough different words for the sizes that the manual names."""
    chance = random.Random(0)
    letters = [consonant + sign for consonant in "कखगचजटडतदनपबमयरलवसह" for sign in ("", *"ािीुेो")]
    words = ["".join(chance.choices(letters, k=chance.randint(2, 4))) for _ in range(count * 5)]
    return [" ".join(chance.choices(words, k=20)) for _ in range(count)]


def put_smollm2_on_the_hub(hub, model):
    """Its real tokenizer, with a tiny model."""
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.LlamaConfig(vocab_size=49152, bos_token_id=1, eos_token_id=2, pad_token_id=2, **shape)
    shutil.copytree(model(SMOLLM2), "smollm2")
    transformers.LlamaForCausalLM(config).save_pretrained("smollm2")
    hub.seed(SMOLLM2, files_of("smollm2"))


def set_the_scene(page, hub, model):
    """The files and the repos that a page's reader has."""
    text = page.read_text("utf-8")
    shutil.copytree(ROOT / "recipes", "recipes")
    rows = made_up_rows(6000 if "32000" in text or "8000" in text else 1000)
    write("corpus/text.txt", "\n".join(rows))
    write("test.txt", "\n".join(MARATHI[:3]))
    write("corpus.txt", "\n".join(ENGLISH))
    write("transcripts/text.txt", "\n".join(MARATHI))
    write("rows.txt", "чăваш халăх\nвăл кунта пурăнать\nчӑваш чӗлхи")
    recipe(file="chuvash.yaml", dataset="./rows.txt")
    if page.name != "README.md":  # whose first command writes it
        recipe("bpe", dataset="./corpus/text.txt")
    ami = {f"ihm/{split}-0.parquet": parquet(ENGLISH) for split in ("train", "validation")}
    hub.seed("edinburghcstr/ami", ami | {"README.md": dataset_card(["ihm"], ["train", "validation"])}, "dataset")
    wikipedia = {"20231101.mr/train-0.parquet": parquet(rows), "README.md": dataset_card(["20231101.mr"], ["train"])}
    hub.seed("wikimedia/wikipedia", wikipedia, "dataset")
    if "smollm2" in text.lower():
        put_smollm2_on_the_hub(hub, model)
    if page.name == "verify.md":
        hubtok.build(recipe("bpe", ENGLISH, repo="my-model", options={"vocab_size": 300}), out=Path())
    if page.name == "moving.md":
        hubtok.build(recipe("bpe", ENGLISH, repo="my-tokenizer", options={"vocab_size": 300}))


# The walkthrough has a test of its own, and so have the commands that need llama.cpp, in tests/compat.
WITH_COMMANDS = [page for page in PAGES if page.stem != "walkthrough" and not all(map(needs_llama_cpp, commands(page)))]


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_its_commands_run(page, cli, hub, model):
    set_the_scene(page, hub, model)
    with ExitStack() as stack:
        for command in (command for command in commands(page) if not needs_llama_cpp(command)):
            if SCHEDULER in command:
                cluster = LocalCluster(1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None)
                command[command.index(SCHEDULER)] = stack.enter_context(cluster).scheduler_address
            assert cli(*command, code=3 if command[:2] == ["verify", SMOLLM2] else 0).out
