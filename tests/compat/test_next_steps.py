"""What people do with a tokenizer next: stop on a string, add tokens, mask a chat, and generate under a grammar."""

import json

import llguidance
import llguidance.hf
import llguidance.torch
import pytest
import torch
import xgrammar
from helpers import ENGLISH, MARATHI, load, recipe, write
from llama import tiny_model
from transformers import StopStringCriteria

import hubtok

MODES = {"default": {}, "unigram": {"segmentation": "unigram"}}
MODES["prefix-space"] = MODES["unigram"] | {"prefix_space": True}
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}<|im_end|>{% endgeneration %}{% else %}{{ m.content }}<|im_end|>{% endif %}"
    "{% endfor %}"
)
SCHEMA = {
    "type": "object",
    "properties": {"city": {"enum": ["पुणे शहर", "New York"]}, "open": {"type": "boolean"}},
    "required": ["city", "open"],
    "additionalProperties": False,
}


@pytest.fixture(params=MODES)
def tokenizer(request):
    options = {
        "vocab_size": 700,
        "special_tokens": {"eos": "<|im_end|>", "pad": "<pad>", "extra": ["<|im_start|>"]},
        "chat_template": str(write("chat.jinja", TEMPLATE)),
    }
    folder = hubtok.build(recipe("bpe", MARATHI + ENGLISH, options=options | MODES[request.param])).folder
    assert hubtok.verify(folder).status == "passed"
    return load(folder)


def test_stop_strings_fire_where_the_string_ends(tokenizer):
    for stop in ("\nUser:", "(the end", "मराठी भाषा"):
        criteria = StopStringCriteria(tokenizer, [stop])
        stops = [bool(criteria(torch.tensor([tokenizer.encode(text)]), None)) for text in (f"So {stop}", "So it is")]
        assert stops == [True, False]


def test_an_added_token_is_used_and_decodes(tokenizer):
    tokenizer.add_tokens(["zyzzyva"])
    for text in ("a zyzzyva flew", "(zyzzyva)", "a\nzyzzyva"):
        ids = tokenizer.encode(text)
        assert (len(tokenizer) - 1 in ids, tokenizer.decode(ids)) == (True, text)


def test_the_assistants_mask_covers_its_words_and_no_others(tokenizer):
    chat = [{"role": "user", "content": MARATHI[0]}, {"role": "assistant", "content": MARATHI[1]}] * 2
    encoded = tokenizer.apply_chat_template(chat, return_dict=True, return_assistant_tokens_mask=True)
    masked = [number for number, is_own in zip(encoded["input_ids"], encoded["assistant_masks"], strict=True) if is_own]
    assert tokenizer.decode(masked) == f"{MARATHI[1]}<|im_end|>" * 2


def xgrammar_steps(tokenizer):
    info = xgrammar.TokenizerInfo.from_huggingface(tokenizer, vocab_size=len(tokenizer))
    grammar = xgrammar.GrammarCompiler(info).compile_json_schema(json.dumps(SCHEMA), any_whitespace=False)
    matcher = xgrammar.GrammarMatcher(grammar)
    mask = xgrammar.allocate_token_bitmask(1, len(tokenizer))

    def restrict(logits):
        matcher.fill_next_token_bitmask(mask)
        xgrammar.apply_token_bitmask_inplace(logits, mask, backend="cpu")

    return restrict, matcher.accept_token


def llguidance_steps(tokenizer):
    grammar = llguidance.LLMatcher.grammar_from_json_schema(SCHEMA, defaults={"whitespace_pattern": " ?"})
    matcher = llguidance.LLMatcher(llguidance.hf.from_tokenizer(tokenizer), grammar)

    def restrict(logits):
        allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
        logits[0, allowed[: len(tokenizer)] == 0] = -torch.inf

    return restrict, matcher.consume_token


@pytest.mark.parametrize("steps", [xgrammar_steps, llguidance_steps])
def test_a_grammar_gives_valid_json_and_takes_the_tokenizers_own_ids(tokenizer, steps):
    network = tiny_model(len(tokenizer))
    prompt = tokenizer.encode("JSON:")
    for seed in range(5):
        torch.manual_seed(seed)
        restrict, accept = steps(tokenizer)
        ids = []
        while ids[-1:] != [tokenizer.eos_token_id]:
            with torch.no_grad():
                logits = network(torch.tensor([prompt + ids])).logits[:, -1].clone()
            restrict(logits)
            ids.append(int(torch.multinomial(logits.softmax(-1), 1)))
            assert accept(ids[-1])
        answer = json.loads(tokenizer.decode(ids, skip_special_tokens=True))
        assert (answer["city"] in SCHEMA["properties"]["city"]["enum"], type(answer["open"])) == (True, bool)

    _, accept = steps(tokenizer)
    turn = tokenizer.encode('<|im_start|>{"city": "पुणे शहर", "open": true}')
    assert all(map(accept, turn[1:]))
