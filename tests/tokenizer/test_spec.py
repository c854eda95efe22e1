"""The description of a tokenizer holds all that a tokenizer.json does, whoever made it."""

import json

import pytest
from helpers import GPT2, ROOT
from tokenizers import Tokenizer

from hubtok.errors import UnreadableError
from hubtok.tokenizer.consumer import PROBES
from hubtok.tokenizer.spec import Bpe, TokenizerSpec, Unigram, WordPiece
from hubtok.tokenizer.steps import Digits, NamedStep, read_steps, write_steps

MODELS = {
    GPT2: Bpe,
    "HuggingFaceTB/SmolLM2-135M-Instruct": Bpe,
    "FacebookAI/roberta-base": Bpe,
    "google-t5/t5-small": Unigram,
    "google-bert/bert-base-uncased": WordPiece,
}


@pytest.mark.parametrize("repo", MODELS)
def test_a_real_tokenizer_is_read_and_written_without_loss(model, repo):
    original = Tokenizer.from_file(str(model(repo) / "tokenizer.json"))
    spec = TokenizerSpec.from_json(json.loads(original.to_str()))
    assert isinstance(spec.model, MODELS[repo])
    assert {token: number for number, token in spec.tokens.items()} == original.get_vocab()
    assert json.loads(spec.compile().to_str()) == json.loads(original.to_str().replace('fix":""', 'fix":null'))
    as_published = TokenizerSpec.from_json(json.loads((model(repo) / "tokenizer.json").read_bytes()))
    assert [as_published.bytes_of(number) for number in spec.tokens] == list(map(spec.bytes_of, spec.tokens))
    compiled = as_published.compile()
    assert [compiled.encode(text).ids for text in PROBES] == [original.encode(text).ids for text in PROBES]


@pytest.mark.parametrize("path", sorted((ROOT / "tests/stored").glob("*/*/tokenizer.json")), ids=str)
def test_a_stored_tokenizer_is_written_as_it_was_read(path):
    spec = TokenizerSpec.from_json(json.loads(path.read_bytes()))
    assert spec.compile().to_str() == Tokenizer.from_file(str(path)).to_str()


def test_an_unknown_step_and_an_unknown_key_are_kept():
    steps = [{"type": "Novel", "depth": 2}, {"type": "Digits", "individual_digits": True, "script": "Deva"}]
    nested = {"type": "Sequence", "pretokenizers": [steps[0], {"type": "Sequence", "pretokenizers": steps[1:]}]}
    read = read_steps(nested)
    assert read == (NamedStep("Novel", settings={"depth": 2}), Digits(True, settings={"script": "Deva"}))
    assert read[1] != Digits(True)
    assert write_steps("pre_tokenizer", read) == {"type": "Sequence", "pretokenizers": steps}


@pytest.mark.parametrize(
    "data",
    [
        {},
        {"model": []},
        {"model": {"vocab": 3}},
        {"model": {"vocab": {"a": "0"}}},
        {"model": {"type": "Novel", "vocab": {}}},
        {"model": {"vocab": {}, "merges": ["a b c"]}},
        {"model": {"vocab": {}}, "normalizer": {"type": "Replace"}},
    ],
    ids=json.dumps,
)
def test_what_is_no_tokenizer_is_refused_by_name(data):
    with pytest.raises(UnreadableError, match=r"tokenizer.json of me/mine does not describe a tokenizer"):
        TokenizerSpec.from_json(data, "me/mine")
