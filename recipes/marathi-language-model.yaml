# A tokenizer for pretraining a Marathi language model, with the settings that made the best model in the benchmark.
kind: marathi-bpe

dataset:
  path: wikimedia/wikipedia
  config: 20231101.mr
heldout: 2%

repo: marathi-language-model-tokenizer

options:
  vocab_size: 5000             # `hubtok sweep` compares sizes; more text supports a larger one
  segmentation: unigram        # split each word into its likeliest tokens
  prefix_space: true           # a word has the same tokens at the start of a line as after a space
  add_eos: true

card:
  license: cc-by-sa-3.0        # that of the corpus
  baselines: [openai-community/gpt2]
