"""From `hubtok text` and the `flashlight` export alone, the real pyctcdecode and flashlight decode real speech."""

import json
import math
import subprocess
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import programs
import pytest
import soundfile
from flashlight.lib.text import decoder as flashlight
from flashlight.lib.text.decoder.kenlm import KenLM
from flashlight.lib.text.dictionary import Dictionary, create_word_dict, load_words
from helpers import recipe, write

import hubtok

DISCOUNT = 0.5


def bigram_arpa(lines):
    """A bigram model with absolute discounting, as an ARPA file. The kenlm package has no program to train one."""
    sentences = [["<s>", *line.split(), "</s>"] for line in lines]
    words = Counter(word for sentence in sentences for word in sentence) + Counter(["<unk>"])
    pairs = Counter(pair for sentence in sentences for pair in pairwise(sentence))
    followers = Counter(first for first, _ in pairs)
    total = words.total()
    backoff = {word: DISCOUNT * followers[word] / count or 1 for word, count in words.items()}

    entries = ["\\data\\", f"ngram 1={len(words)}", f"ngram 2={len(pairs)}", "", "\\1-grams:"]
    for word, count in words.items():
        entries.append(f"{math.log10(count / total):.5f}\t{word}\t{math.log10(backoff[word]):.5f}")
    entries += ["", "\\2-grams:"]
    for (first, second), count in pairs.items():
        probability = (count - DISCOUNT) / words[first] + backoff[first] * words[second] / total
        entries.append(f"{math.log10(probability):.5f}\t{first} {second}")
    return "\n".join([*entries, "", "\\end\\", ""])


def log_probabilities(folder, clips):
    import torch
    from transformers import AutoFeatureExtractor, AutoModelForCTC

    extractor = AutoFeatureExtractor.from_pretrained(folder)
    network = AutoModelForCTC.from_pretrained(folder)
    for clip in clips:
        samples, rate = soundfile.read(clip, dtype="float32")
        with torch.no_grad():
            logits = network(**extractor(samples, sampling_rate=rate, return_tensors="pt")).logits[0]
        yield logits.log_softmax(-1).numpy()


def misheard(emissions, heard, instead):
    """The emissions, with the id `instead` a little ahead wherever `heard` was the best."""
    changed = emissions.copy()
    frames = emissions.argmax(-1) == heard
    changed[frames, heard] = math.log(0.4)
    changed[frames, instead] = math.log(0.6)
    return changed


def with_pyctcdecode(emissions):
    np.savez("logits.npz", *emissions)
    script = Path(__file__).with_name("beam_search.py")
    command = [programs.pyctcdecode(), "-I", script, "tokens.txt", "model.arpa", "logits.npz"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def with_flashlight(emissions, exported):
    tokens = Dictionary("tokens.txt")
    blank = tokens.get_index(exported["blank_token"])
    silence = tokens.get_index(exported["sil_token"])
    lexicon = load_words("lexicon.txt")
    words = create_word_dict(lexicon)
    language_model = KenLM("model.arpa", words)

    trie = flashlight.Trie(tokens.index_size(), silence)
    start = language_model.start(False)
    for word, spellings in lexicon.items():
        _, score = language_model.score(start, words.get_index(word))
        for spelling in spellings:
            trie.insert(tokens.map_entries_to_indices(spelling), words.get_index(word), score)
    trie.smear(flashlight.SmearingMode.MAX)

    options = flashlight.LexiconDecoderOptions(
        beam_size=50,
        beam_size_token=tokens.index_size(),
        beam_threshold=25,
        lm_weight=1,
        word_score=0,
        unk_score=-np.inf,
        sil_score=0,
        log_add=False,
        criterion_type=flashlight.CriterionType.CTC,
    )
    unknown = words.get_index("<unk>")
    decoder = flashlight.LexiconDecoder(options, trie, language_model, silence, blank, unknown, [], False)
    for clip in emissions:
        best = decoder.decode(clip.ctypes.data, *clip.shape)[0]
        yield " ".join(words.get_entry(number) for number in best.words if number >= 0)


@pytest.mark.slow
def test_both_decoders_transcribe_the_clips_and_the_text_fixes_misheard_letters(cli, model, data):
    folder = model("facebook/wav2vec2-base-960h", weights=True)
    (transcripts,) = (data / "audio").glob("*.trans.txt")
    said = dict(line.split(" ", 1) for line in transcripts.read_text("utf-8").splitlines())

    # A lexicon decoder finds only the words that it is given, so the clips' own lines are among the meetings'.
    write("said.txt", "\n".join(said.values()).lower())
    sources = [str(data / "ami/train.jsonl.gz"), "./said.txt"]
    clean = {"case": "upper", "punctuation": "strip"}
    path = recipe(dataset=sources, clean=clean, options={"base": folder})
    cli("text", path, "--out", "text.txt")
    cli("text", path, "--format", "lexicon", "--out", "lexicon.txt")
    built = hubtok.build(path).folder
    exported = cli("export", built, "--format", "flashlight", "--out", "tokens.txt", "--json").json
    write("model.arpa", bigram_arpa(Path("text.txt").read_text("utf-8").splitlines()))

    tokens = Path("tokens.txt").read_text("utf-8").splitlines()
    heard = list(log_probabilities(folder, [data / "audio" / f"{name}.flac" for name in said]))
    blurred = [misheard(clip, tokens.index("O"), tokens.index("U")) for clip in heard]
    expected = list(said.values())

    found = with_pyctcdecode(heard + blurred)
    assert found["alone"][: len(heard)] == expected
    assert all("LUNGER" in line for line in found["alone"][len(heard) :])
    assert found["with the model"] == expected + expected
    assert list(with_flashlight(heard + blurred, exported)) == expected + expected
