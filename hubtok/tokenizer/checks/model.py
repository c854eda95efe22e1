"""Whether a tokenizer fits the model beside it: a row for each id, and the same special ids. No weights are read."""

import json
import re
from collections.abc import Iterator

from hubtok.artifact.store import MODEL_CONFIG, TOKENIZER_CONFIG, Store
from hubtok.errors import UnreadableError, listing, plural
from hubtok.families import family_of
from hubtok.records import JsonObject
from hubtok.tokenizer.checks.findings import Finding, Proof, Unchecked
from hubtok.tokenizer.checks.subject import GENERATION_CONFIG, Subject
from hubtok.tokenizer.compare import token_content

_WEIGHTS = "model.safetensors"
_INDEX = f"{_WEIGHTS}.index.json"
_BY_TOKEN = re.compile(
    r"(?:.*\.)?(?:word_embeddings?|embed_tokens|tok_embeddings|token_embedding|embed_in|wte|shared|lm_head)\.weight"
)
_LARGEST_HEADER = 100_000_000  # as the format has it
_LFS_POINTER = b"version "
_PLACEHOLDERS = ("image_token", "video_token", "audio_token")  # a processor fills their places, so they need no row
_GENERATING = re.compile("CausalLM|LMHead|ConditionalGeneration|EncoderDecoder")


def text_config(store: Store) -> JsonObject:
    """config.json, with the settings of the part that reads and writes text brought to the top."""
    config = store.json(MODEL_CONFIG)
    parts = [part for key in ("text_config", "decoder") if isinstance(part := config.get(key), dict)]
    inner = parts[0] if parts else {}
    stated = {key: value for key, value in config.items() if value is not None}
    return inner | stated | {key: inner[key] for key in ("vocab_size",) if key in inner}


def _shapes(store: Store, name: str) -> dict[str, list[int]]:
    """The shape of each tensor in a safetensors file. Empty for git's pointer to a file that was not fetched."""
    start = store.read_start(name, 8)
    if start == _LFS_POINTER:
        return {}
    size = int.from_bytes(start, "little")
    try:
        header = json.loads(store.read_start(name, 8 + size)[8:] if size <= _LARGEST_HEADER else b"")
        return {tensor: list(entry["shape"]) for tensor, entry in header.items() if tensor != "__metadata__"}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnreadableError(f"The {name} of {store.name} is not a safetensors file. Get it again.") from None


def _rows_in_weights(store: Store) -> set[int]:
    """How many rows the embeddings and the output layer have."""
    places = store.json(_INDEX).get("weight_map")
    files = {file for name, file in places.items() if _BY_TOKEN.fullmatch(name)} if isinstance(places, dict) else set()
    shapes = [item for file in sorted(store.names & {_WEIGHTS, *files}) for item in _shapes(store, file).items()]
    return {shape[0] for name, shape in shapes if _BY_TOKEN.fullmatch(name) and len(shape) == 2}


def _architecture(store: Store) -> str:
    return str(store.json(MODEL_CONFIG).get("architectures") or "")


def generates(store: Store) -> bool:
    """Whether the model is one that `generate` runs."""
    return GENERATION_CONFIG in store.names or bool(_GENERATING.search(_architecture(store)))


def _is_ctc(subject: Subject) -> bool:
    return subject.loaded.description.delimiter is not None or "ForCTC" in _architecture(subject.store)


def _needing_no_row(subject: Subject) -> set[str]:
    """The special tokens that a tokenizer's class brings, and that this model never meets."""
    roles = subject.loaded.description.roles
    idle = ["bos", "eos"] if _is_ctc(subject) else [] if "MaskedLM" in _architecture(subject.store) else ["mask"]
    config = subject.store.json(TOKENIZER_CONFIG)
    named = [*(roles.get(role) for role in idle), *(token_content(config.get(key)) for key in _PLACEHOLDERS)]
    return {token for token in named if isinstance(token, str)} - {roles[role] for role in roles.keys() - set(idle)}


def _rows_against_tokens(subject: Subject, count: int, source: str) -> Iterator[Finding]:
    vocab = subject.loaded.description.vocab
    beyond = sorted((token for token, number in vocab.items() if number >= count), key=vocab.__getitem__)
    needed = [token for token in beyond if token not in _needing_no_row(subject)] if beyond else []
    if beyond:
        tokens = needed or beyond
        example = Proof(tokens[0], {"the tokenizer": [vocab[tokens[0]]], "the model's last row": [count - 1]})
        message = f"{source} gives the model {count:,} rows, so it has none for {listing(tokens, 3)}."
        if needed:
            size = max(vocab.values()) + 1
            message += f" Call `resize_token_embeddings({size})` and save it again, or restore its own tokenizer files."
        yield Finding("error" if needed else "note", "rows", message, example)
    elif spare := count - max(vocab.values()) - 1:
        yield Finding("note", "rows", f"The model has {plural(spare, 'spare row')}, which no token uses.")


def rows(subject: Subject) -> Iterator[Finding | Unchecked]:
    """Check that every id has a row, by the weights' shapes, or by config.json if there are no safetensors."""
    if subject.gguf and subject.gguf.rows:
        yield from _rows_against_tokens(subject, subject.gguf.rows, "The file")
        return
    stated = text_config(subject.store).get("vocab_size")
    found = _rows_in_weights(subject.store)
    if found and isinstance(stated, int) and stated not in found:
        yield Finding(
            "error",
            "rows",
            f'{MODEL_CONFIG} has "vocab_size": {stated}, and the weights have {max(found):,} rows, so the model does '
            f"not load. Correct {MODEL_CONFIG}.",
            Proof("vocab_size", {MODEL_CONFIG: [stated], _WEIGHTS: sorted(found)}),
        )
    if found:
        yield from _rows_against_tokens(subject, max(found), _WEIGHTS)
    elif isinstance(stated, int):
        yield from _rows_against_tokens(subject, stated, MODEL_CONFIG)
    elif MODEL_CONFIG in subject.store.names:
        yield Unchecked("rows", f"Neither {MODEL_CONFIG} nor a safetensors header says how many rows the model has.")


def _listed(value: object) -> list[int]:
    return [number for number in (value if isinstance(value, list) else [value]) if isinstance(number, int)]


def stop_ids(store: Store) -> tuple[str, list[int]]:
    """The file from which `generate` takes the ids that stop it, and those ids."""
    if GENERATION_CONFIG in store.names:
        return GENERATION_CONFIG, _listed(store.json(GENERATION_CONFIG).get("eos_token_id"))
    return MODEL_CONFIG, _listed(text_config(store).get("eos_token_id"))


def _harms(subject: Subject, file: str, role: str, ids: list[int]) -> bool:
    """Whether it matters that a config names these ids for a role, and not the tokenizer's."""
    store = subject.store
    description = subject.loaded.description
    special_ids = {description.vocab[token] for token in description.specials}
    if _is_ctc(subject) or (role != "pad" and not generates(store)):
        return role == "pad"
    if not special_ids.issuperset(ids) and min(ids) >= 0:
        return True
    if role == "pad":
        is_causal = generates(store) and not store.json(MODEL_CONFIG).get("is_encoder_decoder")
        return not (is_causal or family_of(store.json(MODEL_CONFIG)).pad_is_idle)
    return role == "eos" and file == stop_ids(store)[0] and not subject.chat.turn_ends  # which `chat` checks


def special_ids(subject: Subject) -> Iterator[Finding]:
    """Check the bos, eos and pad ids in the model's configs against the tokenizer's."""
    description = subject.loaded.description
    configs = {MODEL_CONFIG: text_config(subject.store), GENERATION_CONFIG: subject.store.json(GENERATION_CONFIG)}
    for role in ("eos", "pad", "bos"):
        token = description.roles.get(role)
        for file, config in configs.items() if token else ():
            assert token
            ids = _listed(config.get(f"{role}_token_id"))
            number = description.vocab[token]
            harms = bool(ids) and number not in ids and _harms(subject, file, role, ids)
            if ids and number not in ids and (harms or not _is_ctc(subject)):
                message = f'{file} has "{role}_token_id": {listing(ids)}, and the {role} token, {token}, is {number}.'
                example = Proof(token, {file: ids, "the tokenizer": [number]})
                advice = f" Set it to {number}, unless {TOKENIZER_CONFIG} names the wrong token." if harms else ""
                yield Finding("error" if harms else "note", "special-ids", message + advice, example)
    pad = description.roles.get("pad")
    if pad and pad == description.roles.get("eos") and generates(subject.store):
        message = f"{pad} is both pad and eos, so a collator that hides padding from the loss hides the eos too."
        yield Finding("note", "special-ids", message)
