"""`options.toolkit`: the files themselves. `make toolkits` runs them in the toolkits."""

import pytest
import sentencepiece
from helpers import ENGLISH, files_of, recipe, write

import hubtok

OWN_FILES = {
    "nemo": ["tokenizer.vocab", "vocab.txt"],
    "espnet": ["token_list.txt"],
    "speechbrain": ["80_unigram.model"],
}


def for_toolkit(toolkit, **options):
    return recipe("speech-bpe", ENGLISH, options={"vocab_size": 80, "toolkit": toolkit} | options)


def pieces_of(files):
    model = sentencepiece.SentencePieceProcessor(model_proto=files["tokenizer.model"])
    return model.id_to_piece(list(range(len(model))))


def test_each_toolkit_gets_its_files_and_its_first_ids():
    icefall, nemo, espnet, speechbrain = (
        files_of(hubtok.build(for_toolkit(name)).folder) for name in ["icefall", *OWN_FILES]
    )
    for name, files in zip(OWN_FILES, (nemo, espnet, speechbrain), strict=True):
        assert sorted(files.keys() - icefall.keys()) == OWN_FILES[name]
    assert [line.split("\t")[0] for line in nemo["tokenizer.vocab"].decode().splitlines()] == pieces_of(nemo)
    assert (pieces_of(nemo)[0], len(nemo["vocab.txt"].splitlines())) == ("<unk>", 79)
    assert espnet["token_list.txt"].decode().splitlines() == ["<blank>", "<unk>", *pieces_of(espnet)[2:], "<sos/eos>"]
    model = sentencepiece.SentencePieceProcessor(model_proto=speechbrain["80_unigram.model"])
    assert (model.pad_id(), model.bos_id(), model.eos_id(), model.unk_id()) == (0, 1, 2, 3)


def spoiled(name, data):
    if name.endswith(".model"):
        return files_of(hubtok.build(for_toolkit("nemo"), "other").folder)["tokenizer.model"]
    *lines, one, other, last = data.splitlines()
    if name == "tokens.txt":
        one, other = (line.split()[0] + b" " + partner.split()[1] for line, partner in ((one, other), (other, one)))
    return b"\n".join([*lines, other, one, last])


@pytest.mark.parametrize(
    ("toolkit", "name"),
    [("icefall", "tokens.txt"), *((toolkit, name) for toolkit, names in OWN_FILES.items() for name in names)],
)
def test_verify_and_the_gate_see_a_change_to_a_toolkits_file(cli, hub, toolkit, name):
    folder = hubtok.run(for_toolkit(toolkit)).folder
    data = spoiled(name, files_of(folder)[name])
    hub.seed("tester/tok", {name: data})
    assert name in cli("verify", "tester/tok", code=3).out
    assert f"{name} changed" in cli("run", for_toolkit(toolkit), code=3).err
    write(folder / name, data)
    assert name in cli("verify", folder, code=3).out


def test_naming_the_toolkit_of_a_published_tokenizer_passes_the_gate_and_dropping_it_does_not(cli):
    plain = for_toolkit(None, reserved=["<unk>"]).rename("plain.yaml")
    hubtok.run(plain)
    assert hubtok.run(for_toolkit("nemo")).status == "published"
    assert "is gone" in cli("run", plain, code=3).err


def test_reserved_cannot_contradict_the_toolkit(cli):
    assert "is set by `toolkit: nemo`" in cli("check", for_toolkit("nemo", reserved=["<blk>", "<unk>"]), code=2).err
    assert "must be icefall, nemo" in cli("check", for_toolkit("nemmo"), code=2).err
