"""A family is one file, and its object has the last word wherever a base is treated apart."""

import gc
import importlib
import sys

import pytest
from bases import base
from helpers import MARATHI, built, load, write

from hubtok import families
from hubtok.families import family_of

FAMILY = """
from hubtok.families.family import Family

class Parrot(Family):
    model_types = ("llama",)
    first_special = {first!r}
    processor_files = ("perch.json",)
    auto_class = "AutoModelForParrots"
"""


@pytest.fixture
def add_family(monkeypatch):
    def add(first):
        monkeypatch.setattr(
            families,
            "__path__",
            [*families.__path__, str(write("more/parrot.py", FAMILY.format(first=first)).parent.resolve())],
        )
        importlib.invalidate_caches()
        for module in families.iter_modules(families.__path__):
            importlib.import_module(f"hubtok.families.{module.name}")

    yield add
    vars(families).pop("parrot")
    sys.modules.pop("hubtok.families.parrot").Parrot.model_types = ()
    gc.collect()


@pytest.mark.parametrize("moves", [False, True])
def test_one_file_adds_a_family(add_family, moves):
    old = load(base("llama3"))
    write("base/perch.json", "{}")
    add_family(old.eos_token if moves else "")
    folder = built("bpe", MARATHI, options={"base": "./base", "new_tokens": 50}).folder
    assert load(folder).eos_token_id == old.eos_token_id + 50 * moves
    assert (folder / "perch.json").exists()
    assert moves or "AutoModelForParrots" in (folder / "README.md").read_text("utf-8")


def test_a_family_is_known_by_its_marker_or_else_by_its_type():
    names = [
        type(family_of(*given)).__name__
        for given in (
            ({"model_type": "whisper"},),
            ({}, ["<|notimestamps|>"]),
            ({"model_type": "whisper"}, ["a"]),
            ({"model_type": "electra"}, ["a"]),
            ({},),
        )
    ]
    assert names == ["Whisper", "Whisper", "Family", "Bert", "Family"]


def test_the_ids_that_are_kept_are_those_that_are_renumbered():
    config = {"eos_token_id": 5, "stop_token_ids": [6], "image_token_index": 7, "text_config": {"pad_token_id": 8}}
    family = family_of({})
    kept = {number: number - 5 for _, number in family.named_ids(config)}
    assert family.renumbered(config, kept) == {"eos_token_id": 0, "stop_token_ids": [1], "image_token_index": 2}
    assert kept[8] == 3
