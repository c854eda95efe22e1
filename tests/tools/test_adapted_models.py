"""Real models, extended or trimmed for real news, through `export --format model` to the user's next step."""

import gzip
import json

import pytest
import sentencepiece
import soundfile
import torch
import transformers
from helpers import built, load, write

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NEW_TOKENS = 4000

pytestmark = pytest.mark.slow


def news(data, code):
    """The first nine tenths of a language's lines, and the last tenth."""
    lines = gzip.decompress((data / "news" / f"{code}.txt.gz").read_bytes()).decode().splitlines()
    return lines[: len(lines) * 9 // 10], lines[len(lines) * 9 // 10 :]


def exported(cli, rows, base, **options):
    folder = built("bpe", rows, options={"base": base} | options).folder
    cli("export", folder, "--format", "model", "--model", base, "--out", "model")
    return folder


def ids_of(tokenizer, rows):
    return [number for ids in tokenizer(rows, add_special_tokens=False).input_ids for number in ids]


def assert_serves_as_well_as_a_new_tokenizer(folder, training, held):
    tokenizer = load(folder)
    ids = ids_of(tokenizer, held)
    fresh = load(built("bpe", training, options={"vocab_size": NEW_TOKENS}, out="fresh").folder)
    unknown, ratio = ids.count(tokenizer.unk_token_id) / len(ids), len(ids) / len(ids_of(fresh, held))
    print(f"{unknown:.3%} unknown, {ratio:.3f} of a new tokenizer's tokens")
    assert (unknown < 0.005, ratio <= 1.1) == (True, True)


@torch.no_grad()
def hidden_states(folder, rows):
    model = transformers.AutoModel.from_pretrained(folder)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    output = encoder(**load(folder)(rows, padding=True, return_tensors="pt"))
    return {key: output[key] for key in ("last_hidden_state", "pooler_output") if key in output}


@pytest.mark.parametrize(
    ("repo", "code"),
    [
        ("FacebookAI/xlm-roberta-base", "bod"),
        ("google-t5/t5-small", "tam"),
        ("google-bert/bert-base-multilingual-cased", "sin"),
    ],
)
def test_a_model_gains_a_language_and_keeps_its_english(cli, model, data, repo, code):
    base = model(repo, weights=True)
    training, held = news(data, code)
    folder = exported(cli, training, base, new_tokens=NEW_TOKENS)
    assert_serves_as_well_as_a_new_tokenizer(folder, training, held)
    english = news(data, "eng")[0]
    assert ids_of(load("model"), english) == ids_of(load(base), english)
    torch.testing.assert_close(hidden_states("model", english[:4]), hidden_states(base, english[:4]))
    for file in folder.glob("*.model"):
        shift = "xlm" in repo
        theirs = sentencepiece.SentencePieceProcessor(model_file=str(file)).encode(held)
        known = [(row, ids) for row, ids in zip(held, theirs, strict=True) if 2 * (not shift) not in ids]
        assert [number + shift for _, ids in known for number in ids] == ids_of(load(folder), [row for row, _ in known])


@pytest.mark.parametrize(("name", "code"), [("mistral03.model", "bod"), ("xlnet_base_cased.model", "kat")])
def test_a_sentencepiece_model_gains_a_language(data, name, code):
    base = data / "tokenizers" / name
    training, held = news(data, code)
    folder = built("bpe", training, options={"base": base, "new_tokens": NEW_TOKENS}).folder
    assert_serves_as_well_as_a_new_tokenizer(folder, training, held)
    old, new = (
        sentencepiece.SentencePieceProcessor(model_file=str(file)) for file in (base, folder / "tokenizer.model")
    )
    english = news(data, "eng")[0]
    assert old.encode(english) == new.encode(english) == load(folder)(english).input_ids
    assert new.encode(held) == load(folder)(held).input_ids


def test_whisper_transcribes_as_before_and_trains_on_new_tokens(cli, model, data):
    base = model("openai/whisper-tiny", weights=True)
    training, held = news(data, "kat")
    folder = exported(cli, training, base, new_tokens=2000)
    assert "The two go together" in (folder / "README.md").read_text("utf-8")
    clips = [soundfile.read(path, dtype="float32")[0] for path in sorted((data / "audio").glob("*.flac"))]
    heard = []
    for place in (base, "model"):
        pipeline = transformers.pipeline("automatic-speech-recognition", str(place))
        heard.append([pipeline(clip, return_timestamps=times) for clip in clips for times in (True, "word")])
    assert (heard[0] == heard[1], "longer" in heard[1][0]["text"]) == (True, True)

    processor = transformers.AutoProcessor.from_pretrained("model", language="georgian", task="transcribe")
    batch = processor(clips[0], sampling_rate=16000, text=held[0], return_tensors="pt")
    labels = batch["labels"][0].tolist()
    assert processor.decode(labels).startswith("<|startoftranscript|><|ka|><|transcribe|><|notimestamps|>")
    assert processor.decode(labels, skip_special_tokens=True) == held[0]
    network = pipeline.model.train()
    network(input_features=batch["input_features"], labels=batch["labels"][:, 1:]).loss.backward()
    new = [number for number in labels if 50257 <= number < 52257]
    assert network.proj_out.weight.grad[new].abs().sum(1).min() > 0


def test_a_trimmed_sentence_encoder_is_small_and_gives_the_same_embeddings(cli, model, data):
    from sentence_transformers import SentenceTransformer

    base = model(MINILM, weights=True)
    training, _ = news(data, "tam")
    exported(cli, training, base, trim="used")
    old, new = (SentenceTransformer(str(place), device="cpu") for place in (base, "model"))
    share = new[0].auto_model.num_parameters() / old[0].auto_model.num_parameters()
    print(f"{share:.1%} of the weights")
    assert share < 0.3
    torch.testing.assert_close(new.encode(training[::40]), old.encode(training[::40]))


@torch.no_grad()
def test_a_trimmed_smollm2_gives_the_same_logits_and_chats(cli, model, data):
    base = model("HuggingFaceTB/SmolLM2-135M-Instruct", weights=True)
    training, _ = news(data, "eng")
    kept = json.loads((exported(cli, training, base, trim=True) / "base_ids.json").read_bytes())
    chat = [{"role": "user", "content": training[0]}]
    logits = []
    for place in (base, "model"):
        network = transformers.AutoModelForCausalLM.from_pretrained(place, dtype=torch.float32)
        logits.append(network(**load(place).apply_chat_template(chat, return_tensors="pt")).logits)
    torch.testing.assert_close(logits[1], logits[0][..., kept], atol=1e-4, rtol=1e-4)
    assert transformers.AutoConfig.from_pretrained("model").dtype == torch.bfloat16


def test_flan_t5_answers_as_before_in_english(cli, model, data):
    base = model("google/flan-t5-small", weights=True)
    exported(cli, news(data, "tam")[0], base, new_tokens=1000)
    questions = [
        "Translate to German: The ferry is late.",
        "What colour is grass?",
        f"Summarize: {news(data, 'eng')[0][1]}",
    ]
    answers = []
    for place in (base, "model"):
        network, tokenizer = transformers.AutoModelForSeq2SeqLM.from_pretrained(place), load(place)
        ids = network.generate(**tokenizer(questions, padding=True, return_tensors="pt"), max_new_tokens=20)
        answers.append(tokenizer.batch_decode(ids, skip_special_tokens=True))
    assert (answers[0] == answers[1], "green" in answers[1][1]) == (True, True)


def test_a_ctc_model_gains_letters_and_transcribes_as_before(cli, model, data):
    base = model("facebook/wav2vec2-base-960h", weights=True)
    folder = built(dataset=write("text.txt", "ÇA ÉTÉ\n"), options={"base": base}).folder
    cli("export", folder, "--format", "model", "--model", base, "--out", "model")
    pipeline = transformers.pipeline("automatic-speech-recognition", "model")
    assert pipeline.model.lm_head.out_features == len(pipeline.tokenizer) == 34
    assert (
        pipeline(soundfile.read(data / "audio/1089-134691-0000.flac", dtype="float32")[0])["text"]
        == "HE COULD WAIT NO LONGER"
    )
