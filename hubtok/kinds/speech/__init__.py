"""The kinds that give a speech model its labels: `ctc-char` in `ctc/`, and `speech-bpe` in `bpe/`."""
