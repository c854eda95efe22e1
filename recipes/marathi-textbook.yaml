# Textbook BPE, merge for merge what a plain Python trainer gives. Put your text files in `train`, beside this recipe.
kind: marathi-bpe

dataset:
  path: ./train
  max_files: 50000             # the first so many, with 2.txt before 10.txt

repo: marathi-textbook-tokenizer

options:
  vocab_size: 5000
  span: any                    # the corpus is one stream of bytes
  special_tokens: {}
