# 500 subwords for a transducer or CTC model of the AMI meeting corpus, laid out as icefall and sherpa-onnx take them.
kind: speech-bpe

dataset:
  path: edinburghcstr/ami   # about 22 GB of Parquet, of which only the text column is fetched
  config: ihm               # the headset microphones
heldout: {split: validation}

# With no owner, the repo is made under your own account.
repo: ami-speech-bpe-500

clean: {case: upper, punctuation: strip}

options:
  vocab_size: 500
  # toolkit: nemo           # or espnet, or speechbrain

publish:
  on_id_change: pull-request   # on a schedule, a change of ids waits for a person

card:
  language: en
  license: cc-by-4.0           # that of the corpus
  tags: [ami]
