# A tiny Marathi tokenizer. It needs no account: hubtok build recipes/examples/marathi.yaml
kind: marathi-bpe
dataset:
  path: ./model-written-marathi.txt
  format: text                         # a row a line, so that some can be held out
heldout: 15%
repo: example-marathi

options:
  vocab_size: 600

card:
  license: apache-2.0
  description: An example, built on model-written sentences. It is too small to train a real model with.
