"""The default tokenizer beside its peers: bytes per token in eight languages, and how fast it encodes."""

import gzip
import io
import timeit
from pathlib import Path

import sentencepiece
from harness import DATA, REPEATS, Rows, build, once, saved
from tokenizers import ByteLevelBPETokenizer, Tokenizer

from hubtok.engine.patterns import GPT2

VOCAB_SIZE = 4000
LANGUAGES = {
    "bod": "Tibetan",
    "eng": "English",
    "fas": "Persian",
    "kat": "Georgian",
    "kor": "Korean",
    "sin": "Sinhala",
    "tam": "Tamil",
    "tha": "Thai",
}


def news(code: str) -> tuple[list[str], list[str]]:
    """The first nine tenths of a language's lines, and the last tenth."""
    lines = gzip.decompress((DATA / "news" / f"{code}.txt.gz").read_bytes()).decode().splitlines()
    return lines[: len(lines) * 9 // 10], lines[len(lines) * 9 // 10 :]


def ours(name: str, rows: list[str], size: int = VOCAB_SIZE, **options: object) -> Tokenizer:
    folder = once(build("bpe", saved(name, rows), vocab_size=size, **options)).output["folder"]
    return Tokenizer.from_file(str(Path(folder, "tokenizer.json")))


def _sentencepiece_tokens(training: list[str], held: list[str], model_type: str) -> int:
    """With its defaults, and byte fallback so that it loses no character."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(training),
        model_writer=model,
        model_type=model_type,
        vocab_size=VOCAB_SIZE,
        byte_fallback=True,
        minloglevel=2,
    )
    return sum(map(len, sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(held)))


def compression_rows() -> Rows:
    peers = ["tokenizers", "SentencePiece BPE", "SentencePiece Unigram"]
    yield ["Bytes per token, 4,000", "The default", *peers, "Against the best peer", "`qwen35`", "`viking`"]
    for code, language in LANGUAGES.items():
        training, held = news(code)
        stock = ByteLevelBPETokenizer()
        stock.train_from_iterator(training, vocab_size=VOCAB_SIZE, min_frequency=0, show_progress=False)
        counts = [sum(map(len, tokenizer.encode_batch(held))) for tokenizer in (ours(code, training), stock)]
        counts += [_sentencepiece_tokens(training, held, model_type) for model_type in ("bpe", "unigram")]
        size = sum(len(line.encode()) for line in held)
        named = [ours(code, training, pattern=pattern).encode_batch(held) for pattern in ("qwen35", "viking")]
        row: list[object] = [language, *(size / count for count in counts), f"{min(counts[1:]) / counts[0] - 1:+.1%}"]
        yield [*row, *(size / sum(map(len, encodings)) for encodings in named)]


def speed_rows() -> Rows:
    yield ["Encoding, MB a second", "The default", "GPT-2's pattern", "Ratio"]
    training = [line for code in LANGUAGES for line in news(code)[0]]
    both = [ours("news", training, 16000), ours("news", training, 16000, pattern=GPT2)]
    for title, codes in {"English": ["eng"] * 8, "All eight languages": LANGUAGES}.items():
        texts = [line for code in codes for part in news(code) for line in part]
        megabytes = sum(len(text.encode()) for text in texts) / 1e6

        def speed(tokenizer: Tokenizer, texts: list[str] = texts, megabytes: float = megabytes) -> float:
            return megabytes / min(timeit.repeat(lambda: tokenizer.encode_batch_fast(texts), number=1, repeat=REPEATS))

        default, gpt2 = map(speed, both)
        yield [title, default, gpt2, default / gpt2]
