"""`speech-bpe`: subwords for speech models, as a SentencePiece model, a tokens.txt and a tokenizer.json."""
