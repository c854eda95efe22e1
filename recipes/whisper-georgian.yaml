# Add Georgian tokens to Whisper, which spells the language in bytes. Then write the model:
#   hubtok export dist/whisper-georgian --format model --out whisper-georgian-model
kind: bpe

dataset:
  path: wikimedia/wikipedia
  config: 20231101.ka
  language: ka
  max_bytes: 100MB
heldout: 2%

repo: whisper-georgian

options:
  base: openai/whisper-tiny    # all sizes up to large-v2 share this tokenizer: export takes another with --model
  new_tokens: 2000
