"""The BPE engine: split, count, merge, prune. Arrays in, arrays out; it knows no recipes, files or Hub."""

BYTE_VALUES = 256
MAX_VOCAB_SIZE = 1_000_000
