"""Print pyctcdecode's transcripts of some logits, with and without an n-gram model. It runs without hubtok."""

import json
import sys
from pathlib import Path

import numpy as np
from pyctcdecode import build_ctcdecoder


def main(tokens, arpa, logits):
    labels = Path(tokens).read_text("utf-8").splitlines()
    clips = list(np.load(logits).values())
    decoders = {"alone": build_ctcdecoder(labels), "with the model": build_ctcdecoder(labels, arpa)}
    print(json.dumps({name: [decoder.decode(clip) for clip in clips] for name, decoder in decoders.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
