# A CTC vocabulary from a few lines of text. It needs no account: hubtok build recipes/examples/ctc.yaml
kind: ctc-char
dataset: ./model-written-meeting.txt   # a row a line
repo: example-ctc

clean:
  remove: ['\[[a-z]+\]']               # tags such as [laughter]
  case: lower
  punctuation: strip

card:
  language: en
  license: apache-2.0
  description: An example, built on model-written sentences. It is too small to train a real model with.
