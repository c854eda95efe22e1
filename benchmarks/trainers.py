"""Train one tokenizer in this process, and print its figures as JSON.

    python benchmarks/trainers.py NAME VOCAB_SIZE TEXT.jsonl HELDOUT.jsonl

The clock runs from the text being in memory, with the library imported, to the trained vocabulary. `peak_mb` is the
whole process's, text included, up to that moment. With - for HELDOUT it is a bare script that trains and saves.
"""

import gc
import io
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from hubtok.engine.patterns import MARATHI

CORES = len(os.sched_getaffinity(0))
Encode = Callable[[list[str]], Sequence[int]]  # the ids of some texts, end to end
Trainer = Callable[[list[str], int], Encode]


def joined(rows: Iterable[Iterable[int]]) -> list[int]:
    return [token for row in rows for token in row]


def sentencepiece(model_type: str = "bpe", add_dummy_prefix: bool = False, **settings: object) -> Trainer:
    import sentencepiece as spm

    def train(texts: list[str], size: int) -> Encode:
        model = io.BytesIO()
        spm.SentencePieceTrainer.train(
            sentence_iterator=(line for text in texts for line in text.split("\n")),
            model_writer=model,
            model_type=model_type,
            vocab_size=size,
            byte_fallback=True,  # these three make it lossless, like the others
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            add_dummy_prefix=add_dummy_prefix,
            allow_whitespace_only_pieces=True,
            max_sentence_length=1 << 20,
            num_threads=CORES,
            minloglevel=2,
            **settings,
        )
        with tempfile.TemporaryFile() as saved:
            saved.write(model.getvalue())
        processor = cache(lambda: spm.SentencePieceProcessor(model_proto=model.getvalue()))
        return lambda held: joined(map(processor().encode, held))

    return train


def tokenizers() -> Trainer:
    from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

    def train(texts: list[str], size: int) -> Encode:
        tokenizer = Tokenizer(models.BPE())
        to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(MARATHI), "isolated"), to_bytes])
        trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=to_bytes.alphabet(), show_progress=False)
        tokenizer.train_from_iterator(texts, trainer)
        return lambda held: joined(tokenizer.encode(text).ids for text in held)

    return train


def rustbpe() -> Trainer:
    import rustbpe

    def train(texts: list[str], size: int) -> Encode:
        tokenizer = rustbpe.Tokenizer()
        tokenizer.train_from_iterator(iter(texts), vocab_size=size, pattern=MARATHI)
        return lambda held: joined(map(tokenizer.encode, held))

    return train


def ffbpe() -> Trainer:
    import ffbpe

    def train(texts: list[str], size: int) -> Encode:
        counter = ffbpe.PreTokenizer([], pat_str=MARATHI).word_counter()
        trainer = ffbpe.BpeTrainer([], unit="unicode")
        counter.add_source(texts)
        trainer.add_word_counter(counter)
        trainer.train(size)
        model = trainer.validate_model()
        return lambda held: joined(map(model.encoder(pat_str=MARATHI).encode, held))

    return train


def gigabpe() -> Trainer:
    """It reads only files, so the time includes writing one. GPT-2's is the only lossless pattern that it has."""
    import gigabpe
    from tokenizers import Tokenizer

    def train(texts: list[str], size: int) -> Encode:
        with tempfile.TemporaryDirectory() as folder:
            text, output = Path(folder, "text.txt"), Path(folder, "tokenizer.json")
            with text.open("w", encoding="utf-8") as stream:
                stream.writelines(row + "\n" for row in texts)
            gigabpe.train_tokenizer([str(text)], vocab_size=size, output=str(output), pretokenizer="bytelevel")
            saved = output.read_text("utf-8")
        return lambda held: joined(encoding.ids for encoding in Tokenizer.from_str(saved).encode_batch(held))

    return train


def hubtok() -> Trainer:
    """The counting and merging of `span: word`, as a build does them. Whole builds are timed through the command."""

    from hubtok.engine import train as bpe
    from hubtok.engine.arrays import Ragged
    from hubtok.engine.counting import Counted, PieceCounter
    from hubtok.engine.patterns import MARATHI
    from hubtok.engine.splitters import splitter
    from hubtok.engine.vocabulary import MergeVocabulary
    from hubtok.parallel import ordered_map

    split = splitter((MARATHI,))

    def count_words(texts: list[str]) -> Counted:
        counter = PieceCounter()
        for start in range(0, len(texts), 500):
            counter.add(split(Ragged.of(text.encode() for text in texts[start : start + 500])))
        return counter.result()

    def count_on_all_cores(texts: list[str]) -> Counted:
        total = PieceCounter()
        for counted in ordered_map(count_words, [texts[core::CORES] for core in range(CORES)], CORES):
            total.add(*counted)
        return total.result()

    def train(texts: list[str], size: int) -> Encode:
        start = MergeVocabulary()
        count = size - len(start.tokens) - 2  # less two special tokens
        pairs = bpe.train_words(count_on_all_cores(texts), count, bpe.Runner(CORES))
        return lambda held: start.extended(pairs).encode(split(Ragged.of(text.encode() for text in held)), CORES)

    train(["Loading the compiled code is part of the import, for this library as for the others."], 270)
    return train


TRAINERS: dict[str, Callable[[], Trainer]] = {
    "hubtok": hubtok,
    "SentencePiece": sentencepiece,
    "SentencePiece Unigram": lambda: sentencepiece("unigram"),
    "ffbpe": ffbpe,
    "gigabpe": gigabpe,
    "rustbpe": rustbpe,
    "tokenizers": tokenizers,
    "SentencePiece, unsplit": lambda: sentencepiece(
        split_by_whitespace=False, split_by_unicode_script=False, split_by_number=False, max_sentencepiece_length=32
    ),
}


def read(path: str) -> list[str]:
    with open(path, encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines]


def peak_mb() -> float:
    """From Linux itself: `getrusage` would give the peak of the process that started this one, if that is higher."""
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def main(name: str, size: str, text: str, heldout: str) -> None:
    train = TRAINERS[name]()
    texts = read(text)
    gc.collect()  # or the collection that the imports have made due may fall inside the timing
    start = time.perf_counter()
    encode = train(texts, int(size))
    figures = {"seconds": time.perf_counter() - start, "peak_mb": peak_mb()}
    if heldout != "-":
        figures["bytes_per_token"] = sum(len(text.encode()) for text in read(heldout)) / len(encode(read(heldout)))
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
