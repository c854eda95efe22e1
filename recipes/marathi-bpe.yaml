# A small byte-level BPE tokenizer for Marathi, whose pattern keeps vowel signs with their consonants.
kind: marathi-bpe

dataset:
  path: wikimedia/wikipedia
  config: 20231101.mr
heldout: 2%                    # of the articles, to measure on

# With no owner, the repo is made under your own account.
repo: marathi-bpe-tokenizer

options:
  vocab_size: 5000

publish:
  on_id_change: pull-request   # on a schedule, a change of ids waits for a person

card:
  license: cc-by-sa-3.0        # that of the corpus
  baselines: [openai-community/gpt2]
