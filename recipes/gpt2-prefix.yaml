# Each GPT-2 token's longest prefix that is also a token, for an auxiliary training loss.
kind: prefix-table

# With no owner, the repo is made under your own account.
repo: gpt2-prefix-table

options:
  tokenizer: openai-community/gpt2
  vocab_size: 50304            # GPT-2's 50,257 tokens, padded to a multiple of 128

publish:
  on_id_change: pull-request   # on a schedule, a changed table waits for a person

card:
  language: en
  license: mit                 # that of GPT-2
