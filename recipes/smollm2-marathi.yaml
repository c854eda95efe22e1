# Add Marathi to SmolLM2's tokenizer. Every id of the model stays, and text with no Devanagari is split as before.
# docs/extending.md goes on from here to a model that trains.
kind: bpe

dataset:
  path: wikimedia/wikipedia
  config: 20231101.mr
  language: mr
heldout: 2%                    # the card compares the base and the result on these rows

# With no owner, the repo is made under your own account.
repo: smollm2-marathi

options:
  base: HuggingFaceTB/SmolLM2-135M-Instruct   # add @COMMIT before you train a model on the result
  new_tokens: 8000             # each is a row of the model's embeddings

card:
  license: cc-by-sa-3.0        # that of Wikipedia; the base is Apache-2.0
