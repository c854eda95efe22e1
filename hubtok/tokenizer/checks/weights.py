"""Whether the weights' files are all there, are whole, and are those of the model that config.json describes."""

from collections.abc import Iterator

from hubtok.artifact.store import MODEL_CONFIG
from hubtok.errors import listing
from hubtok.tokenizer.checks.findings import Finding, Unchecked, damage
from hubtok.tokenizer.checks.subject import Subject
from hubtok.tokenizer.weights import ADAPTER, INDEX, SHARD


def _error(message: str) -> Finding:
    return Finding("error", "weights", message)


def _shards(subject: Subject) -> Iterator[Finding]:
    weights = subject.weights
    if missing := sorted(set(weights.places.values()) - subject.store.names):
        yield _error(f"{INDEX} lists {listing(missing, 3)}, which is not there. Get it again.")
    elif not weights.places and any(map(SHARD.fullmatch, weights.files)):
        yield _error(f"The weights are in shards, and there is no {INDEX} to list them. Get it again.")
    elif weights.places and "metadata" not in subject.store.json(INDEX):
        yield _error(f'{INDEX} has no "metadata", so the model does not load. Get it again.')
    else:
        held = {name for header in weights.files.values() for name in header}
        if lost := [name for name, file in weights.places.items() if file in weights.files and name not in held]:
            # transformers goes by the index for the shards' names alone, so another model's index may serve.
            message = f"No shard holds {listing(lost, 3)}, which {INDEX} lists. Get the shards and the index again."
            yield Finding(
                "note" if held.isdisjoint(weights.places) and len(weights.files) > 1 else "error", "weights", message
            )


def _config(subject: Subject) -> Iterator[Finding]:
    """A model's width is the size of some tensor, whatever its architecture."""
    if ADAPTER in subject.weights.files:
        return
    if "model_type" not in subject.store.json(MODEL_CONFIG):
        yield _error(
            f"There are weights and no {MODEL_CONFIG} with a model_type, so the model does not load. Get it again."
        )
        return
    width = subject.model_config.get("hidden_size")
    sizes = {size for header in subject.weights.files.values() for one in header.values() for size in one.shape}
    is_whole = set(subject.weights.places.values()) <= subject.weights.files.keys()
    if isinstance(width, int) and is_whole and width not in sizes:
        yield damage("weights", f"{MODEL_CONFIG} describes a model of width {width:,}, and no tensor has that size.")


def _untrained(subject: Subject) -> Iterator[Finding]:
    """A row that was added and never trained is all zeros, or the same as the one before it."""
    token = subject.chat.end_of_turn or subject.loaded.description.roles.get("eos")
    number = subject.loaded.description.vocab.get(token or "")
    if number is None or not subject.generates:
        return
    for name, tensor in subject.weights.by_token.items():
        row = subject.weights.row(tensor, number)
        if row and (not any(row) or (number and row == subject.weights.row(tensor, number - 1))):
            message = f"The row of {token} in {name} was never trained, so the model may not stop until it is."
            yield Finding("note", "weights", message)
            return


def check(subject: Subject) -> Iterator[Finding | Unchecked]:
    yield from _shards(subject)
    for name, header in subject.weights.files.items():
        size = subject.store.size(name)
        end = max((tensor.end for tensor in header.values()), default=size)
        if not size:
            yield Unchecked("weights", f"The Hub does not give the size of {name}.")
        elif size != end:
            yield _error(f"{name} has {size:,} bytes, and its header says {end:,}. Get it again.")
    yield from _config(subject)
    yield from _untrained(subject)
