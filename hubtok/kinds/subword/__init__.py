"""`bpe` and `marathi-bpe`: a new subword tokenizer in `new/`, or in `adapt/` a base that is extended or trimmed."""
