# A tokenizer for pretraining a Marathi language model. It gives the same ids in transformers, llama.cpp,
# transformers.js and tiktoken.
kind: bpe

dataset:
  path: wikimedia/wikipedia
  config: 20231101.mr
  language: mr
heldout: 2%

repo: marathi-language-model-tokenizer

options:
  vocab_size: 5000             # `hubtok sweep` compares sizes; more text supports a larger one

card:
  license: cc-by-sa-3.0        # that of the corpus
  baselines: [openai-community/gpt2]
