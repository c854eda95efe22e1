"""Runs in a toolkit's own environment: load a tokenizer by its card's config, and take one step of a tiny CTC model.

Its arguments are the toolkit, the config's file, and a JSON file with `texts`, `clips` and their `transcripts`.
It prints the ids and the decoded texts, the blank, and the losses before and after the step.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch


def padded(rows, dtype):
    tensors = [torch.tensor(row, dtype=dtype) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True), torch.tensor([len(row) for row in rows])


def nemo(config):
    from nemo.collections.asr.models import EncDecCTCModelBPE
    from omegaconf import OmegaConf

    modules = "nemo.collections.asr.modules"
    settings = {
        "sample_rate": 16000,
        "preprocessor": {"_target_": f"{modules}.AudioToMelSpectrogramPreprocessor", "features": 32, "dither": 0},
        "encoder": {"_target_": f"{modules}.ConformerEncoder", "feat_in": 32, "n_layers": 1, "d_model": 32},
        "decoder": {"_target_": f"{modules}.ConvASRDecoder", "feat_in": 32, "num_classes": -1, "vocabulary": []},
    }
    model = EncDecCTCModelBPE(OmegaConf.merge(OmegaConf.create(settings), OmegaConf.load(config).model))

    def loss(audio, sizes, labels, lengths):
        scores, frames, _ = model(input_signal=audio, input_signal_length=sizes)
        return model.loss(log_probs=scores, targets=labels, input_lengths=frames, target_lengths=lengths)

    return model, model.tokenizer.text_to_ids, model.tokenizer.ids_to_text, loss, model.loss.blank


def espnet(config):
    from espnet2.tasks.asr import ASRTask

    flags = ["--config", config, "--encoder", "transformer", "--model_conf", "ctc_weight=1.0", "--normalize", "none"]
    flags += ["--encoder_conf", "output_size=32", "--encoder_conf", "linear_units=32", "--encoder_conf", "num_blocks=1"]
    arguments = ASRTask.get_parser().parse_args(flags)
    model = ASRTask.build_model(arguments)
    text = ASRTask.build_preprocess_fn(arguments, train=False)
    assert model.sos == model.eos == text.token_id_converter.tokens2ids(["<sos/eos>"])[0]

    def encode(row):
        return text("id", {"text": row})["text"].tolist()

    def decode(ids):
        return text.tokenizer.tokens2text(text.token_id_converter.ids2tokens(ids))

    return model, encode, decode, lambda *batch: model(*batch)[0], model.blank_id


def speechbrain(config):
    from hyperpyyaml import load_hyperpyyaml
    from speechbrain.lobes.features import Fbank
    from speechbrain.lobes.models.VanillaNN import VanillaNN
    from speechbrain.nnet.losses import ctc_loss

    settings = load_hyperpyyaml(Path(config).read_text("utf-8"))
    tokenizer = settings["tokenizer"]
    own = (tokenizer.sp.unk_id(), tokenizer.sp.bos_id(), tokenizer.sp.eos_id())
    assert own == (int(tokenizer.unk_id), settings["bos_index"], settings["eos_index"])
    body = VanillaNN([None, None, 32], dnn_blocks=1, dnn_neurons=32)
    model = torch.nn.Sequential(Fbank(n_mels=32), body, torch.nn.Linear(32, settings["output_neurons"]))

    def loss(audio, sizes, labels, lengths):
        shares = (sizes / sizes.max(), lengths / lengths.max())
        return ctc_loss(model(audio).log_softmax(-1), labels, *shares, settings["blank_index"])

    def decode(ids):
        return " ".join(tokenizer([ids], task="decode_from_list")[0])

    return model, tokenizer.sp.encode_as_ids, decode, loss, settings["blank_index"]


def main(toolkit, config, job):
    torch.manual_seed(0)
    job = json.loads(Path(job).read_text("utf-8"))
    model, encode, decode, loss, blank = {one.__name__: one for one in (nemo, espnet, speechbrain)}[toolkit](config)
    ids = [encode(text) for text in job["texts"]]
    audio = padded([np.load(clip) for clip in job["clips"]], torch.float32)
    batch = (*audio, *padded([encode(text) for text in job["transcripts"]], torch.long))
    before = loss(*batch)
    before.backward()
    torch.optim.Adam(model.parameters(), 1e-3).step()
    losses = [before.item(), loss(*batch).item()]
    print(json.dumps({"ids": ids, "decoded": list(map(decode, ids)), "blank": blank, "losses": losses}))


if __name__ == "__main__":
    main(*sys.argv[1:])
