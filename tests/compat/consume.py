"""Print what this environment's libraries make of each built folder. It runs without hubtok."""

import json
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path


def settings_of(tokenizer, texts):
    """What the tokenizer does with pairs, long texts, batches, reserved tokens and conversations."""
    reserved = sorted(token for token in tokenizer.get_vocab() if token.startswith("<|reserved_"))
    reserved_ids = tokenizer("".join(reserved), add_special_tokens=False)["input_ids"]
    facts = {
        "pairs": dict(tokenizer(texts[:5], texts[5:10], return_token_type_ids=True)),
        "truncated": tokenizer(" ".join(texts[:20]), truncation=True)["input_ids"],
        "reserved": [reserved_ids, tokenizer.decode(reserved_ids, skip_special_tokens=True)],
    }
    if tokenizer.pad_token:
        facts["padded"] = dict(tokenizer(["a", texts[0]], padding=True))
    facts["chat"] = None
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": texts[0]}, {"role": "assistant", "content": texts[1]}]
        facts["chat"] = [
            tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True),
            tokenizer.apply_chat_template(messages, tokenize=True, return_dict=False),
        ]
    return facts


def rules_after_saving(loader, folder):
    """The cleaning rules in a checkpoint that was saved from another one, which must be those that were built."""
    with tempfile.TemporaryDirectory() as work:
        loader.from_pretrained(folder).save_pretrained(Path(work, "first"))
        loader.from_pretrained(Path(work, "first")).save_pretrained(Path(work, "second"))
        rules = json.loads(Path(work, "second", "tokenizer_config.json").read_text("utf-8")).get("hubtok_cleaning")
    assert rules == json.loads((folder / "hubtok.json").read_text("utf-8"))["cleaning"], folder.name
    return rules


def languages_of(folder, texts):
    """Each language's ids, when it is chosen on loading and when it is chosen later."""
    from transformers import AutoProcessor, AutoTokenizer

    switched = AutoTokenizer.from_pretrained(folder)
    facts = {}
    for language in switched.vocab:
        loaded = AutoProcessor.from_pretrained(folder, target_lang=language).tokenizer
        switched.set_target_lang(language)
        facts[language] = [[len(tokenizer), tokenizer(texts)["input_ids"]] for tokenizer in (loaded, switched)]
    return facts


def with_transformers(folder, texts):
    from transformers import AutoProcessor, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    facts = {
        "size": len(tokenizer),
        "specials": [tokenizer.pad_token_id, tokenizer.eos_token_id, tokenizer.bos_token_id],
    }
    if len(tokenizer) < 10_000:  # a real model's tokenizer takes seconds to save and load
        facts["rules"] = rules_after_saving(AutoTokenizer, folder)
    options = {}
    if (folder / "vocab.json").exists():
        processor = AutoProcessor.from_pretrained(folder)
        facts["processor"] = [type(processor).__name__, processor.feature_extractor.sampling_rate]
        facts["rules saved by the processor"] = rules_after_saving(AutoProcessor, folder)
        facts["classes"] = [type(processor.feature_extractor).__name__, type(processor.tokenizer).__name__]
        if getattr(tokenizer, "target_lang", None):
            facts["languages"] = languages_of(folder, texts)
        options = {"group_tokens": False}
    else:
        facts |= settings_of(tokenizer, texts)
    return facts | {"rows": [[ids, tokenizer.decode(ids, **options)] for ids in tokenizer(texts)["input_ids"]]}


def with_tokenizers(folder, texts):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    encoded = (list(map(int, tokenizer.encode(text).ids)) for text in texts)
    return {"rows": [[ids, tokenizer.decode(ids, skip_special_tokens=False)] for ids in encoded]}


def main(built):
    library = "transformers" if find_spec("transformers") else "tokenizers"
    sys.modules["torch"] = None
    texts = json.loads((built / "texts.json").read_text())
    use, needed = (
        (with_transformers, "hubtok.json") if library == "transformers" else (with_tokenizers, "tokenizer.json")
    )
    results = {path.parent.name: use(path.parent, texts) for path in sorted(built.glob(f"*/{needed}"))}
    print(json.dumps({"version": f"{library} {__import__(library).__version__}", "results": results}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
