"""On a first run, compile the training kernels in a second process while the build compiles those that read text.

That process trains on a few words. The build finds its kernels in the cache, or waits for the one in hand.
"""

import os
import subprocess
import sys
import threading
from functools import cache

import numpy as np

from hubtok.engine import prune, train
from hubtok.engine.arrays import Ragged
from hubtok.engine.compiling import awaits_compiling
from hubtok.engine.counting import Counted
from hubtok.engine.merge import merge_down_to
from hubtok.engine.vocabulary import MergeVocabulary


@cache  # which also keeps the pipe open until this process ends
def _start() -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def precompile(workers: int) -> None:
    """Start the second process, if there is a core for it and merges have never been learned."""
    if workers > 1 and awaits_compiling(merge_down_to):
        _start()


def _end_with_the_build() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _train() -> None:
    """Pruning comes before encoding, which a build that does not prune will have reached by itself."""
    words = Counted(Ragged.of([b"abc", b"abd", b"bcd"]), np.array([3, 2, 1]))
    vocabulary = MergeVocabulary().extended(train.train_words(words, 4, train.Runner()))
    prune.choose_pieces(words, vocabulary.tokens, 2, train.WORD_RULES, train.Runner())
    vocabulary.encode(words.pieces, workers=1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_build, daemon=True).start()
    _train()
