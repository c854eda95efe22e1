# A character vocabulary for fine-tuning wav2vec 2.0 on the AMI meeting corpus.
kind: ctc-char

dataset:
  path: edinburghcstr/ami   # about 22 GB of Parquet, of which only the text column is fetched
  config: ihm               # the headset microphones
heldout: {split: validation}

# With no owner, the repo is made under your own account.
repo: wav2vec2-ctc-ami-tokenizer

publish:
  on_id_change: pull-request   # on a schedule, a change of ids waits for a person

card:
  language: en
  license: cc-by-4.0           # that of the corpus
  tags: [speech, ami]
