"""Small tokenizers in the layouts of pretrained models, trained on model-written English, for tests to extend."""

import json
import math
from collections import Counter
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

_ENGLISH = Path(__file__).parents[1] / "recipes/examples/model-written-meeting.txt"
TEXT = _ENGLISH.read_text("utf-8").lower().splitlines()
TEMPLATE = "{% for message in messages %}[{{ message.role }}] {{ message.content }}{{ eos_token }}{% endfor %}"
_SHARED = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_PATTERN = _SHARED.replace("DIGITS", r"\p{N}{1,3}")
QWEN_PATTERN = _SHARED.replace("DIGITS", r"\p{N}")


def _byte_level(pre_tokenizer, specials, **model):
    """The special tokens follow the vocabulary, and are not in it."""
    tokenizer = Tokenizer(models.BPE(**model))
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        TEXT, trainers.BpeTrainer(vocab_size=400, initial_alphabet=alphabet, show_progress=False)
    )
    tokenizer.add_special_tokens(specials)
    return tokenizer


def _split_then_bytes(pattern, **keys):
    split = pre_tokenizers.Split(Regex(pattern), **keys or {"behavior": "isolated"})
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def _sentencepiece(normalizer, pre_tokenizer, strips):
    """The special tokens and the bytes come first, and a character that is no token falls back on the bytes."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    learner.train_from_iterator(TEXT, trainers.BpeTrainer(vocab_size=150, show_progress=False))
    learned = json.loads(learner.to_str())["model"]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *learned["vocab"]]
    vocab = {token: number for number, token in enumerate(tokens)}
    merges = [tuple(pair) for pair in learned["merges"]]
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps + [decoders.Strip(" ", 1, 0)] * strips)
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    return tokenizer


def _with_bos(tokenizer):
    bos = [("<s>", tokenizer.token_to_id("<s>"))]
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", bos)
    return tokenizer


def _qwen():
    tokenizer = _byte_level(_split_then_bytes(QWEN_PATTERN), ["<s>", "</s>"])
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_tokens([AddedToken("<tool_call>", normalized=False)])
    return tokenizer


def _llama2():
    normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    return _with_bos(_sentencepiece(normalizer, None, strips=True))


LAYOUTS = {  # each one's tokenizer, and the model type in its config.json
    "llama3": (
        lambda: _with_bos(_byte_level(_split_then_bytes(LLAMA3_PATTERN), ["<s>", "</s>"], ignore_merges=True)),
        "llama",
    ),
    "qwen": (_qwen, "qwen3"),
    "inverted": (
        lambda: _byte_level(_split_then_bytes(LLAMA3_PATTERN, behavior="removed", invert=True), ["<s>", "</s>"]),
        "phi3",
    ),
    "prefixed": (lambda: _byte_level(pre_tokenizers.ByteLevel(add_prefix_space=True), ["<s>", "</s>"]), "gpt2"),
    "llama2": (_llama2, "llama"),
    "mistral": (
        lambda: _with_bos(_sentencepiece(None, pre_tokenizers.Metaspace(prepend_scheme="first", split=False), True)),
        "mistral",
    ),
    "gemma": (
        lambda: _with_bos(
            _sentencepiece(normalizers.Replace(" ", "▁"), pre_tokenizers.Split(" ", "merged_with_previous"), False)
        ),
        "gemma3_text",
    ),
}


def _unigram():
    """As T5's: no bytes, and sentinels after the pieces."""
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.decoder = decoders.Metaspace()
    words = Counter(f"▁{word}" for row in TEXT for word in row.split()) + Counter("▁".join(TEXT) + "жя")
    pieces = [(piece, math.log(count / words.total())) for piece, count in words.most_common() if piece != " "]
    tokenizer.model = models.Unigram([("<s>", 0), ("</s>", 0), ("<unk>", 0), *pieces], 2)
    tokenizer.add_special_tokens(["<s>", "</s>", "<unk>", "<extra_id_0>"])
    return _with_bos(tokenizer)


def _word_piece():
    """As BERT's, with special tokens after some that no text uses."""
    letters = sorted(set("".join(TEXT) + "жя") - {" "})
    words = sorted({word for row in TEXT for word in row.split() if word.isalpha()} - set(letters))
    tokens = ["[unused0]", "<unk>", "<s>", "</s>", *letters, *(f"##{letter}" for letter in letters), *words]
    tokenizer = Tokenizer(models.WordPiece({token: number for number, token in enumerate(tokens)}, unk_token="<unk>"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.post_processor = processors.BertProcessing(("</s>", 3), ("<s>", 2))
    return tokenizer


WITH_UNKNOWNS = {"unigram": (_unigram, "t5"), "word-piece": (_word_piece, "bert")}


def base(layout, folder="base", model_type=None, **settings):
    """Write a model's tokenizer files and its config.json, and return the folder."""
    make, own_type = (LAYOUTS | WITH_UNKNOWNS)[layout]
    tokenizer = make()
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "model_max_length": 4096,
        "padding_side": "left",
        "chat_template": TEMPLATE,
    }
    if layout in WITH_UNKNOWNS:
        config["unk_token"] = "<unk>"
    model_config = {"model_type": model_type or own_type, "vocab_size": tokenizer.get_vocab_size()}
    folder = Path(folder).resolve()
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(tokenizer.to_str(), "utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(config | settings))
    (folder / "config.json").write_text(json.dumps(model_config))
    return folder
