# Trim a multilingual sentence encoder to Tamil. Then write the model:
#   hubtok export dist/minilm-tamil --format model --out minilm-tamil-model
kind: bpe

dataset:
  path: wikimedia/wikipedia
  config: 20231101.ta
  language: ta
  max_bytes: 100MB
heldout: 2%

repo: minilm-tamil

options:
  base: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  trim: true
  vocab_size: 20000            # the most used tokens; without it, every token that the text uses
