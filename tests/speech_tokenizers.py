"""Small speech tokenizers in the layouts of other toolkits."""

import json
from pathlib import Path

from helpers import ENGLISH, MARATHI, write
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

ICEFALL = ["<blk>", "<sos/eos>", "<unk>"]
NEMO = ["<unk>"]


def sentencepiece_style(specials, pieces=None):
    """The folder of a Unigram model with a Metaspace step. By default it spells the English and Marathi samples."""
    if pieces is None:
        words = " ".join(ENGLISH + MARATHI).split()
        pieces = sorted({"▁", *"".join(words), *(f"▁{word}" for word in words[::5])})
    vocab = [(piece, -1.0) for piece in specials + pieces]
    tokenizer = Tokenizer(models.Unigram(vocab, unk_id=specials.index("<unk>")))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(specials)
    write("pieces/tokenizer.json", tokenizer.to_str())
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "unk_token": "<unk>"}
    write("pieces/tokenizer_config.json", json.dumps(config))
    return Path("pieces")


def ctc_vocabulary(tokens, **config):
    """The folder of a CTC tokenizer with these tokens, as a list in id order or a mapping to ids."""
    vocab = tokens if isinstance(tokens, dict) else {token: number for number, token in enumerate(tokens)}
    write("letters/vocab.json", json.dumps(vocab))
    write("letters/tokenizer_config.json", json.dumps({"tokenizer_class": "Wav2Vec2CTCTokenizer", **config}))
    return Path("letters")


# The two clips of the real corpora's audio folder, in ARPAbet. Model-written.
PHONEMES = [
    "HH IY1 K UH1 D W EY1 T N OW1 L AO1 NG G ER0",
    "F AO1 R AH0 F UH1 L AW1 ER0 HH IY1 HH AE1 D P EY1 S T AH1 P AH0 N D D AW1 N W EY1 T IH0 NG "
    "B AH1 T HH IY1 K UH1 D W EY1 T N OW1 L AO1 NG G ER0",
]


def w2v_bert_extractor(folder="w2v-bert"):
    """A folder with the feature extractor's settings that w2v-BERT 2.0 has, and no tokenizer."""
    settings = {
        "feature_extractor_type": "SeamlessM4TFeatureExtractor",
        "processor_class": "Wav2Vec2BertProcessor",
        "feature_size": 80,
        "num_mel_bins": 80,
        "padding_value": 1,
        "return_attention_mask": True,
        "sampling_rate": 16000,
        "stride": 2,
    }
    return write(f"{folder}/preprocessor_config.json", json.dumps(settings)).parent.absolute()
