# Add Tibetan to XLM-R, which writes it as <unk>. Then write the model:
#   hubtok export dist/xlm-roberta-tibetan --format model --out xlm-roberta-tibetan-model
kind: bpe

dataset:
  path: wikimedia/wikipedia
  config: 20231101.bo
  language: bo
  max_bytes: 100MB
heldout: 2%

repo: xlm-roberta-tibetan

options:
  base: FacebookAI/xlm-roberta-base
  new_tokens: 8000
