"""Whether a chat template renders, has each marker read as its token, and ends a turn with one that stops the model."""

from collections.abc import Iterator

from hubtok.artifact.store import CHAT_TEMPLATE, TOKENIZER_CONFIG
from hubtok.errors import listing
from hubtok.tokenizer.checks.added import unnormalized
from hubtok.tokenizer.checks.findings import Change, Finding, Proof, Unchecked
from hubtok.tokenizer.checks.subject import Subject
from hubtok.tokenizer.llama_cpp import CONTROL_NAMES
from hubtok.tokenizer.model_config import GENERATION_CONFIG, listed_ids, stop_ids

_OWN = "Use the chat template that the model was trained with."
_BROKEN = ("TemplateSyntaxError", "TemplateAssertionError", "UndefinedError", "TimeoutError")
NOT_CONTROL = "In the GGUF, its token type is NORMAL and not CONTROL. Make the file with `hubtok export --converter`."


def _markers(subject: Subject) -> Iterator[Finding]:
    """Each marker that is a token must have its id as often as it is written. Without llama.cpp, its type tells."""
    description = subject.loaded.description
    lost: dict[str, Proof | None] = {}
    rows = subject.loaders[0].encode(subject.chat.texts) if subject.loaders else []
    for number, text in enumerate(subject.chat.texts):
        markers = subject.chat.markers(text)
        for marker in (marker for marker in dict.fromkeys(markers) if marker in description.vocab):
            own = description.vocab[marker]
            if rows and rows[number].count(own) < markers.count(marker):
                counts = {"written": [own] * markers.count(marker), "read": [own] * rows[number].count(own)}
                lost.setdefault(marker, Proof(marker, counts))
            elif not rows and subject.gguf and marker not in (*description.added, *CONTROL_NAMES):
                lost.setdefault(marker, None)
    if lost:
        message = f"The chat template writes {listing(lost, 3)}, which is a token, and is split up as text."
        repair = () if subject.gguf else unnormalized(subject, lost)
        message += f" {NOT_CONTROL}" if subject.gguf else "" if repair else " Add it as a special token."
        yield Finding("error", "chat", message, next(iter(lost.values())), repair, tuple(lost))


def _stopping(subject: Subject) -> Iterator[Finding]:
    """A base model may carry its chat model's template, and rightly stop on its own eos alone."""
    ends, token = subject.chat.turn_ends, subject.chat.end_of_turn
    description = subject.loaded.description
    vocab, eos = description.vocab, description.roles.get("eos")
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
        message = f"The chat template ends a turn with {ends[0]}, which is not a token, so nothing stops the model."
        yield Finding("error", "chat", f"{message} {_OWN}", Proof(ends[0], ids | {f"{source} stops on": stops}))
    elif subject.gguf or (subject.generates and (token == eos or vocab.get(eos or "") not in stops)):
        message = f"The chat template ends a turn with {token}, on which generation does not stop."
        example = Proof(token, {"the end of a turn": [vocab[token]], f"{source} stops on": stops})
        in_model = subject.model_config.get("eos_token_id")
        right = in_model if vocab[token] in listed_ids(in_model) else [*stops, vocab[token]]
        repair = () if subject.gguf else (Change(source, ("eos_token_id",), right),)
        message += " Make the file with `hubtok export --converter`." if subject.gguf else ""
        yield Finding("error", "chat", message, example, repair)
    elif token != eos:
        message = f"A turn ends with {token}, not the eos. A chat model needs {vocab[token]} among its `eos_token_id`."
        yield Finding("note", "chat", message)


def _copies(subject: Subject) -> Iterator[Finding]:
    store = subject.store
    copies = {name: store.json(name).get("chat_template") for name in (TOKENIZER_CONFIG, "chat_template.json")}
    used = (subject.chat.template or "").split()
    if others := [name for name, text in copies.items() if isinstance(text, str) and text.split() != used]:
        source = CHAT_TEMPLATE if CHAT_TEMPLATE in store.names else TOKENIZER_CONFIG
        yield Finding("note", "chat", f"{others[0]} has another chat template than {source}, and some loaders use it.")


def check(subject: Subject) -> Iterator[Finding | Unchecked]:
    """Say how grave each fault of the template is, and whether generation stops at the end of a turn."""
    for name, what, detail in subject.chat.faults():
        message = f"The chat template {what}."
        if (name == "fails" and detail.startswith(_BROKEN)) or (name, detail) == ("written twice", "bos"):
            yield Finding("error", "chat", f"{message} {_OWN}")
        else:
            yield Unchecked("chat", message) if name in ("fails", "drops") else Finding("note", "chat", message)
        if name in ("fails", "drops"):
            return
    if subject.gguf and subject.gguf.keys.get("add_bos_token") and subject.chat.starts_with_bos:
        message = "The chat template writes the bos, and the file adds one too. A client that tokenizes a rendered chat"
        yield Finding("note", "chat", f"{message} gets two, though llama.cpp's own server takes one off.")
    yield from _copies(subject)
    yield from _markers(subject)
    yield from _stopping(subject)
