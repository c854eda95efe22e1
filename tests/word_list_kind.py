"""A kind from outside the package, in one module: the commonest words of a corpus, a word a line."""

from typing import Literal

from hubtok.artifact.card import CardParts
from hubtok.engine.arrays import Ragged
from hubtok.errors import VerificationError
from hubtok.recipe.schema import Recipe, Section, Sources
from hubtok.stages.kind import Kind, Pinned, Stages
from hubtok.stages.text import open_corpus
from hubtok.tokenizer.stored import Stored

FILE = "list.txt"
CARD = """{% extends "base.md.j2" %}
{% block summary %}The {{ m.vocab_size }} commonest words, from {{ first | code }} down.{% endblock %}
"""


class Options(Section):
    size: int = 100


class WordListRecipe(Recipe):
    kind: Literal["word-list"]
    dataset: Sources
    options: Options = Options()


class CountWords:
    def __call__(self, rows, counter):
        counter.add(Ragged.of(word for row in rows.strings() for word in row.split()))

    def __repr__(self):
        return "words between white space"  # part of the cache's key


def pin(recipe, context):
    corpus = open_corpus(recipe, context)
    return Pinned(corpus.inputs, corpus)


def count(recipe, pinned, context):
    return pinned.corpus.count(CountWords(), 1000, 1000)


def train(recipe, pinned, stats, context):
    words, counts = stats.counted
    ranked = sorted(zip(-counts, words.strings(), strict=True))
    return [word for _, word in ranked[: recipe.options.size]]


def write(trained):
    return {FILE: b"\n".join(trained.model)}


def verify(trained, folder, context):
    if (folder / FILE).read_bytes().split() != trained.model:
        raise VerificationError("the list does not read back")
    return {"vocab_size": len(trained.model), "text": trained.counts.sample.record()}


def card(trained, measurements, folder, context):
    return CardParts(CARD, {"first": trained.model[0].decode()}, {"vocab_size": "Words"})


STAGES = Stages(pin, count, train, write, verify, card)
STORED = Stored.byte_for_byte(FILE)
EXAMPLE = "kind: word-list\ndataset: ./corpus\nrepo: my-words"
WORD_LIST = Kind("word-list", WordListRecipe, lambda recipe: STAGES, lambda: STORED, EXAMPLE, library="hubtok")
