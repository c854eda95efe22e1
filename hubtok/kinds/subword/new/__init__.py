"""`bpe` and `marathi-bpe`: a subword tokenizer in which any string round-trips."""
