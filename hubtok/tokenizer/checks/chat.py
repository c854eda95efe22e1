"""Whether a chat template renders, ends a turn with a token that stops the model, and starts with one bos."""

from collections.abc import Iterator

from hubtok.artifact.store import CHAT_TEMPLATE, TOKENIZER_CONFIG, TOKENIZER_JSON
from hubtok.tokenizer.checks.findings import Finding, Proof, Unchecked
from hubtok.tokenizer.checks.model import generates, stop_ids
from hubtok.tokenizer.checks.subject import GENERATION_CONFIG, Subject

_ADDED_TWICE = f"Take it out of the post_processor of {TOKENIZER_JSON}, or pass `add_special_tokens=False` for chats."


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


def check(subject: Subject) -> Iterator[Finding | Unchecked]:
    """Say how grave each fault of the template is, and whether generation stops at the end of a turn."""
    correct = f"Correct {_template_file(subject)}."
    for name, what, detail in subject.chat.faults():
        message = f"The chat template {what}."
        if name == "fails" and detail.startswith(("TemplateSyntaxError", "TemplateAssertionError", "UndefinedError")):
            yield Finding("error", "chat", f"{message} {correct}")
            return
        if name in ("fails", "drops"):
            yield Unchecked("chat", message)
            return
        if name.endswith("twice") and detail == "bos":  # llama.cpp takes the template's off, where it adds its own
            bos = subject.loaded.description.roles["bos"]
            number = subject.loaded.description.vocab[bos]
            advice = correct if name == "written twice" else _ADDED_TWICE
            yield Finding(
                "error", "chat", f"{message} {advice}", Proof(bos, {"a chat": [number] * 2, "meant": [number]})
            )
        elif name == "markers":
            yield Finding("note", "chat", message)
    yield from _stopping(subject)
