"""Print what this environment's libraries make of each built folder. It runs without hubtok."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path


def with_transformers(folder, texts):
    from transformers import AutoProcessor, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    facts = {
        "size": len(tokenizer),
        "specials": [tokenizer.pad_token_id, tokenizer.eos_token_id, tokenizer.bos_token_id],
    }
    options = {}
    if (folder / "vocab.json").exists():
        processor = AutoProcessor.from_pretrained(folder)
        facts["processor"] = [type(processor).__name__, processor.feature_extractor.sampling_rate]
        options = {"group_tokens": False}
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
