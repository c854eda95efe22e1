# The fewest tokens for Marathi. That shortens sequences; it does not make the best language model.
kind: marathi-bpe

dataset:
  path: wikimedia/wikipedia
  config: 20231101.mr
heldout: 2%

repo: marathi-compact-tokenizer

options:
  vocab_size: 32000
  span: phrase                 # a token may cover up to four words of a sentence
  segmentation: shortest       # prune a larger vocabulary, and encode by the fewest tokens

card:
  license: cc-by-sa-3.0
  baselines: [openai-community/gpt2]
