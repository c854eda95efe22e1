"""Whether a tokenizer fits the model beside it: each id has a row, and is the token that the model's configs mean."""

import json
from collections.abc import Iterator

from hubtok.artifact.store import MODEL_CONFIG, TOKENIZER_CONFIG, Store
from hubtok.errors import HubtokError, listing, plural
from hubtok.families import family_of
from hubtok.tokenizer.checks.findings import Change, Finding, Proof, Unchecked, damage
from hubtok.tokenizer.checks.subject import Subject
from hubtok.tokenizer.checks.texts import SAMPLES
from hubtok.tokenizer.compare import token_content
from hubtok.tokenizer.consumer import PROBES
from hubtok.tokenizer.model_config import ADAPTER_CONFIG, GENERATION_CONFIG, listed_ids, place_of, stop_ids, text_config
from hubtok.tokenizer.spec import GROWN, is_grown_to
from hubtok.tokenizer.weights import Weights

_PLACEHOLDERS = ("image_token", "video_token", "audio_token")  # a processor fills their places, so they need no row
_PADDING = 1024, 0.1  # spare rows are padding unless they are over so many, and over this share
_ANOTHERS = "It is not this model's tokenizer."
_START = "decoder_start_token_id"
_FORCED = ("forced_bos_token_id", "forced_eos_token_id")


def _is_ctc(subject: Subject) -> bool:
    return subject.loaded.description.delimiter is not None or "ForCTC" in subject.architecture


def _needing_no_row(subject: Subject) -> set[str]:
    """The special tokens that a tokenizer's class brings, and that this model never meets."""
    description = subject.loaded.description
    roles = description.roles
    idle = ["bos", "eos"] if _is_ctc(subject) else [] if "MaskedLM" in subject.architecture else ["mask"]
    given = {number for row in subject.loaded.ids([*PROBES, *SAMPLES]) for number in row}
    idle += [] if subject.unknown_id in given else ["unk"]
    config = subject.store.json(TOKENIZER_CONFIG)
    named = [*(roles.get(role) for role in idle), *(token_content(config.get(key)) for key in _PLACEHOLDERS)]
    return {token for token in named if isinstance(token, str)} - {roles[role] for role in roles.keys() - set(idle)}


def _rows_against_tokens(subject: Subject, count: int, source: str) -> Iterator[Finding]:
    description = subject.loaded.description
    vocab = description.vocab
    size = max(vocab.values()) + 1
    if beyond := sorted((token for token, number in vocab.items() if number >= count), key=vocab.__getitem__):
        idle = _needing_no_row(subject)
        needed = [token for token in beyond if token not in idle]
        tokens = needed or beyond
        example = Proof(tokens[0], {"the tokenizer": [vocab[tokens[0]]], "the model's last row": [count - 1]})
        message = f"{source} gives the model {count:,} rows, so it has none for {listing(tokens, 3)}."
        repair = subject.delimiter_repair if description.delimiter in needed else ()
        if needed and not _is_ctc(subject) and len(_ordinary_named(subject)) < 2:
            message += f" If you added them, call `resize_token_embeddings({size})` and save the embeddings."
            message += " If not, it is another model's tokenizer."
        elif needed and not repair:
            message += f" {_ANOTHERS}"
        error = damage("rows", message, example, repair, tuple(tokens))
        yield error if needed else Finding("note", "rows", message, example)
    elif count - size > max(_PADDING[0], _PADDING[1] * count):
        cause = "part of the vocabulary is lost, or it is another's"
        yield damage("rows", f"The model has {count:,} rows for {size:,} tokens: {cause}.", about=("spare rows",))
    elif count > size:
        yield Finding("note", "rows", f"The model has {plural(count - size, 'spare row')}, which no token uses.")


def _adapters_base(subject: Subject) -> Iterator[Finding | Unchecked]:
    """An adapter that saved no embeddings has those of its base."""
    name = str(subject.store.json(ADAPTER_CONFIG).get("base_model_name_or_path"))
    try:
        base = Store.open(name)
        count = text_config(base).get("vocab_size") or max(one.shape[0] for one in Weights(base).by_token.values())
    except (HubtokError, ValueError) as error:
        yield Unchecked("rows", f"The rows of the adapter's base, {name}, are not known. {error}")
        return
    yield from _rows_against_tokens(subject, count, "The adapter saves no embeddings, and its base")


def _grown_to(subject: Subject) -> Iterator[Finding]:
    """A model that hubtok grew records its tokens, since another tokenizer may have as many."""
    config = subject.store.json(MODEL_CONFIG)
    grown = config.get(f"{GROWN}_{subject.store.json(TOKENIZER_CONFIG).get('target_lang')}") or config.get(GROWN)
    tokens = {number: token for token, number in subject.loaded.description.vocab.items()}
    if isinstance(grown, dict) and isinstance(grown.get("size"), int) and not is_grown_to(grown, tokens):
        yield damage("rows", f"{MODEL_CONFIG} says that the model was grown to other tokens. {_ANOTHERS}")


def rows(subject: Subject) -> Iterator[Finding | Unchecked]:
    """Check that every id has a row, by the weights' shapes, or by config.json if there are no safetensors."""
    if subject.gguf and subject.gguf.rows:
        yield from _rows_against_tokens(subject, subject.gguf.rows, "The file")
        return
    yield from _grown_to(subject)
    stated = subject.model_config.get("vocab_size")
    found = {tensor.shape[0]: tensor.file for tensor in subject.weights.by_token.values()}
    if found and isinstance(stated, int) and stated not in found and ADAPTER_CONFIG not in subject.store.names:
        message = f"{MODEL_CONFIG} gives the model {stated:,} rows, and the weights have {max(found):,}"
        example = Proof("vocab_size", {MODEL_CONFIG: [stated], "the weights": sorted(found)})
        repair = (Change(MODEL_CONFIG, place_of(subject.store.json(MODEL_CONFIG), "vocab_size"), max(found)),)
        is_stale = stated in (subject.loaded.description.base_size, subject.loaded.description.size)  # else another's
        yield damage("rows", f"{message}, so it does not load.", example, repair if is_stale else ())
    if found:
        yield from _rows_against_tokens(subject, max(found), found[max(found)])
    elif isinstance(stated, int):
        yield from _rows_against_tokens(subject, stated, MODEL_CONFIG)
    elif ADAPTER_CONFIG in subject.store.names:
        yield from _adapters_base(subject)
    else:
        yield Unchecked("rows", f"Neither {MODEL_CONFIG} nor a safetensors header says how many rows the model has.")


def _ordinary_named(subject: Subject) -> dict[str, int]:
    """The keys by which the configs take an id for a special token, where it is none."""
    keys = ("bos_token_id", "eos_token_id", "pad_token_id", _START, *_FORCED)
    named = [(key, one) for config in subject.configs.values() for key in keys for one in listed_ids(config.get(key))]
    return {key: number for key, number in named if number not in subject.special_ids}


def _harms(subject: Subject, file: str, role: str, ids: list[int]) -> bool:
    """Whether the stock libraries use the id that a config has for a role, where it is not the tokenizer's."""
    config = subject.store.json(MODEL_CONFIG)
    is_causal = subject.generates and not subject.model_config.get("is_encoder_decoder")
    if role == "pad" and file == MODEL_CONFIG and not (is_causal or family_of(config).pad_is_idle):
        return True
    if role == "bos" or _is_ctc(subject) or not subject.generates or file != stop_ids(subject.store)[0]:
        return False
    is_turns = bool(subject.chat.turn_ends)  # whose ends `chat` checks
    return not subject.special_ids.issuperset(ids) or (role == "eos" and not is_turns)


def _role(subject: Subject, file: str, role: str) -> Finding | None:
    """An id is repaired if it is no special token's, or if the other config is on the tokenizer's side."""
    token = subject.loaded.description.roles[role]
    key, number = f"{role}_token_id", subject.loaded.description.vocab[token]
    stated = {name: listed_ids(config.get(key)) for name, config in subject.configs.items()}
    ids = stated[file]
    is_needed = role == "eos" and file == GENERATION_CONFIG and file in subject.store.names
    if number in ids or not (ids or is_needed):
        return None
    message = f'{file} has "{key}": {listing(ids)}, and the {role} token, {token}, is {number}.'
    example = Proof(token, {file: ids, "the tokenizer": [number]})
    if not _harms(subject, file, role, ids):
        return None if _is_ctc(subject) else Finding("note", "special-ids", message, example)
    is_settled = subject.special_ids.isdisjoint(ids) or any(number in other for other in stated.values())
    repair = _set_id(subject, file, key, number) if is_settled and len(ids) < 2 else ()
    return damage("special-ids", message, example, repair, (f"{file} {key}",))


def _set_id(subject: Subject, file: str, key: str, number: int) -> tuple[Change, ...]:
    """A config that names no id at all may be some other file, and is not filled in."""
    names_ids = any(name.endswith("_token_id") for name in subject.configs[file])
    return (Change(file, place_of(subject.store.json(file), key), number),) if names_ids else ()


def _generation(subject: Subject) -> Iterator[Finding]:
    """Training starts the decoder by config.json. `generate` goes by its own config, and by its bos if need be."""
    file = stop_ids(subject.store)[0]
    settings = subject.configs[file]
    trained, start = subject.model_config.get(_START), settings.get(_START)
    is_started = subject.model_config.get("is_encoder_decoder") and isinstance(trained, int)
    if is_started and trained != (settings.get("bos_token_id") if start is None else start):
        message = f'The "{_START}" is {trained} and {json.dumps(start)} in the two configs.'
        repair = _set_id(subject, file, _START, trained) if start is None else ()  # type: ignore[arg-type]
        yield damage("special-ids", message, None, repair, (_START,))
        return
    for key in (_START, *_FORCED):
        if wrong := set(listed_ids(settings.get(key))) - subject.special_ids:
            message = f'{file} has "{key}": {min(wrong)}, which is no special token.'
            yield damage("special-ids", message, about=(key,))


def _meant(subject: Subject) -> Iterator[Finding]:
    """The ids that stand for tokens which the model's family knows by name."""
    vocab = subject.loaded.description.vocab
    family = family_of(subject.store.json(MODEL_CONFIG), vocab)
    for file in (MODEL_CONFIG, GENERATION_CONFIG):
        meant = family.meant_tokens(subject.store.json(file))
        if wrong := [(path, token, number) for path, token, number in meant if vocab.get(token) != number]:
            path, token, number = wrong[0]
            message = f'{file} has "{".".join(path)}": {number}, which is not the id of {token}.'
            repair = tuple(Change(file, path, vocab[token]) for path, token, _ in wrong if token in vocab)
            about = tuple(f"{file} {token}" for _, token, _ in wrong)
            yield damage("special-ids", message, None, repair, about)
    if subject.generates and (lacking := family.lacking_keys(subject.configs[GENERATION_CONFIG])):
        message = f"`generate` needs {listing(lacking, between=' and ')} in a {GENERATION_CONFIG}."
        yield damage("special-ids", message, about=tuple(lacking))


def special_ids(subject: Subject) -> Iterator[Finding]:
    """Check the ids that the model's configs name against the tokenizer's."""
    roles = subject.loaded.description.roles
    of_roles = (
        _role(subject, file, role) for role in roles if role in ("eos", "pad", "bos") for file in subject.configs
    )
    found = [*filter(None, of_roles), *_generation(subject), *_meant(subject)]
    strays = _ordinary_named(subject)
    if len(strays) > 1 and any(finding.severity == "error" for finding in found):
        message = f"The model's {listing(strays, between=' and ')} are no special tokens here. {_ANOTHERS}"
        found = [damage("special-ids", message, about=("another's",))]
    yield from found
    if (pad := roles.get("pad")) and pad == roles.get("eos") and subject.generates:
        message = f"{pad} is both pad and eos, so a collator that hides padding from the loss hides the eos too."
        yield Finding("note", "special-ids", message)
