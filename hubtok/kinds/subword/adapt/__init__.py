"""`options.base`: add tokens to a pretrained BPE tokenizer, and keep every id that it has."""
