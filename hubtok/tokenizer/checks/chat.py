"""Whether a chat template renders, ends a turn with a token that stops the model, and starts with one bos."""

from collections.abc import Iterator

from hubtok.artifact.store import CHAT_TEMPLATE, TOKENIZER_CONFIG, TOKENIZER_JSON
from hubtok.display import shortened
from hubtok.errors import listing
from hubtok.tokenizer.checks.findings import Finding, Proof, Unchecked
from hubtok.tokenizer.checks.model import generates, stop_ids
from hubtok.tokenizer.checks.subject import GENERATION_CONFIG, Subject


def _template_file(subject: Subject) -> str:
    if subject.gguf:
        return "tokenizer.chat_template"
    return CHAT_TEMPLATE if CHAT_TEMPLATE in subject.store.names else TOKENIZER_CONFIG


def _stopping(subject: Subject) -> Iterator[Finding]:
    ends = subject.chat.turn_ends
    token = subject.chat.end_of_turn
    description = subject.loaded.description
    vocab = description.vocab
    if subject.gguf:
        source, stops = "llama.cpp", [vocab[name] for name in subject.gguf.stop_tokens if name in vocab]
    else:
        source, stops = stop_ids(subject.store)
    if any(vocab.get(end) in stops for end in ends) or subject.store.json(GENERATION_CONFIG).get("stop_strings"):
        return
    if not ends:
        yield Finding("note", "chat", "The chat template ends the assistant's turn with no token to stop on.")
    elif token is None:
        ids = {subject.loaders[0].name: subject.loaders[0].encode(ends[:1])[0]} if subject.loaders else {}
        message = f"The chat template ends a turn with {ends[0]}, which is not a token, so nothing stops the model. "
        advice = f"Use the model's own token in {_template_file(subject)}, or add this one to {TOKENIZER_JSON}."
        yield Finding("error", "chat", message + advice, Proof(ends[0], ids | {f"{source} stops on": stops}))
    elif subject.gguf or generates(subject.store):
        advice = f'In {GENERATION_CONFIG}, set "eos_token_id": {[*stops, vocab[token]]}.'
        if subject.gguf:
            advice = f"Set tokenizer.ggml.eot_token_id to {vocab[token]}, as `hubtok export --converter` does."
        message = f"The chat template ends a turn with {token}, on which generation does not stop. {advice}"
        example = Proof(token, {"the end of a turn": [vocab[token]], f"{source} stops on": stops})
        yield Finding("error", "chat", message, example)
    elif token != description.roles.get("eos"):
        message = f"A turn ends with {token}, not the eos. A model needs {vocab[token]} among its `eos_token_id`."
        yield Finding("note", "chat", message)


def _doubled_bos(subject: Subject) -> Iterator[Finding]:
    trial = subject.chat
    if not trial.gets_twice("bos"):  # llama.cpp takes the template's off, where it adds its own
        return
    bos = subject.loaded.description.roles["bos"]
    number = subject.loaded.description.vocab[bos]
    if trial.writes_twice("bos"):
        message = f"The chat template writes {bos} twice. Correct {_template_file(subject)}."
        yield Finding("error", "chat", message, Proof(bos * 2, {"the template": [number] * 2, "meant": [number]}))
        return
    yield Finding(
        "error",
        "chat",
        f"The chat template writes {bos}, and the tokenizer adds it too, so a chat that is written out and then "
        f"tokenized starts with two. Take it out of the post_processor of {TOKENIZER_JSON}, or always tokenize chats "
        "with `add_special_tokens=False`.",
        Proof(bos, {"tokenizer(text)": [number] * 2, "apply_chat_template": [number]}),
    )


def check(subject: Subject) -> Iterator[Finding | Unchecked]:
    """Try the template on short conversations."""
    trial = subject.chat
    if trial.failure:
        cause = shortened(trial.failure, 160)
        if trial.failure.startswith(("TemplateSyntaxError", "TemplateAssertionError", "UndefinedError")):
            yield Finding("error", "chat", f"The chat template fails: {cause}. Correct {_template_file(subject)}.")
        else:
            yield Unchecked("chat", f"The chat template refuses a plain conversation: {cause}")
        return
    if trial.drops_questions:
        yield Unchecked("chat", "The chat template leaves out a message's `content` when that is plain text.")
        return
    yield from _stopping(subject)
    yield from _doubled_bos(subject)
    if split := [marker for marker in trial.split_markers if marker not in trial.turn_ends]:
        yield Finding("note", "chat", f"The chat template writes {listing(split, 4)} as plain text, in several tokens.")
