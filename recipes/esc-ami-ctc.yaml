# AMI as the ESC benchmark has it: mixed case, with punctuation.
kind: ctc-char

# This is read as esc/esc-datasets, config ami. That dataset is gated, and is a loading script, so hubtok reads the
# Hub's Parquet conversion of it. Where there is none, use ami-ctc.yaml.
dataset: esc-datasets/ami
heldout: {split: validation}

repo: wav2vec2-ctc-esc-ami-tokenizer

options:
  cutoff_percent: 0.01   # the original method, which drops rare letters too

card:
  language: en
  license: cc-by-4.0
  tags: [speech, ami]
