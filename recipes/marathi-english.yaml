# One tokenizer for two languages, mixed by weight and not by size: Marathi Wikipedia, and spoken English.
kind: bpe

dataset:
  - path: wikimedia/wikipedia
    config: 20231101.mr
    language: mr
    weight: 2                  # two thirds of training
  # For written English, use {path: wikimedia/wikipedia, config: 20231101.en, max_bytes: 500MB} and no `clean`.
  - path: edinburghcstr/ami
    config: ihm
    language: en
    weight: 1                  # one third, though it is far smaller
    clean: {case: lower}       # these transcripts are in capitals
heldout: 2%                    # of each source's rows; the card gives the figures for each

# With no owner, the repo is made under your own account.
repo: marathi-english-tokenizer

options:
  vocab_size: 16000

card:
  license: cc-by-sa-3.0        # that of Wikipedia; AMI is CC BY 4.0
  baselines: [openai-community/gpt2]
