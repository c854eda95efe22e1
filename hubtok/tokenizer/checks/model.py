"""Whether a tokenizer fits the model beside it: each id has a row, and is the token that the model's configs mean."""

from collections.abc import Iterator
from typing import Any

from hubtok.artifact.store import MODEL_CONFIG, TOKENIZER_CONFIG, Store
from hubtok.errors import HubtokError, listing, plural
from hubtok.families import family_of
from hubtok.tokenizer.checks.findings import RESTORE, Change, Finding, Proof, Unchecked
from hubtok.tokenizer.checks.subject import Subject
from hubtok.tokenizer.checks.texts import SAMPLES
from hubtok.tokenizer.compare import token_content
from hubtok.tokenizer.consumer import PROBES
from hubtok.tokenizer.ctc import delimiter_setting
from hubtok.tokenizer.model_config import ADAPTER_CONFIG, GENERATION_CONFIG, listed_ids, stop_ids, text_config
from hubtok.tokenizer.spec import GROWN, tokens_hash
from hubtok.tokenizer.weights import Weights

_PLACEHOLDERS = ("image_token", "video_token", "audio_token")  # a processor fills their places, so they need no row
_PADDING = 1024, 0.1  # spare rows are padding unless they are over so many, and over this share
_ANOTHERS = f"It is not this model's tokenizer. {RESTORE}"
_STARTS = ("decoder_start_token_id", "forced_bos_token_id", "forced_eos_token_id")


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
        repair: tuple[Change, ...] = ()
        if description.delimiter in needed and " " in vocab:
            repair = (Change(TOKENIZER_CONFIG, ("word_delimiter_token",), delimiter_setting(" ")),)
        elif needed and not _is_ctc(subject) and len(_ordinary_named(subject)) < 2:
            message += f" If you added them, call `resize_token_embeddings({size})` and save the embeddings."
            message += f" If not, {RESTORE.lower()}"
        elif needed:
            message += f" {_ANOTHERS}"
        yield Finding("error" if needed else "note", "rows", message, example, repair, tuple(tokens))
    elif count - size > max(_PADDING[0], _PADDING[1] * count):
        message = f"The model has {count:,} rows for {size:,} tokens, so part of the vocabulary is lost, or"
        yield Finding("error", "rows", f"{message} {_ANOTHERS[0].lower()}{_ANOTHERS[1:]}", about=("spare rows",))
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
    size = grown.get("size") if isinstance(grown, dict) else None
    if not (grown and isinstance(size, int)):
        return
    tokens = {number: token for token, number in subject.loaded.description.vocab.items()}
    if size > max(tokens) + 1 or grown.get("sha256") not in (None, tokens_hash(tokens, size)):
        yield Finding("error", "rows", f"{MODEL_CONFIG} says that the model was grown to other tokens. {_ANOTHERS}")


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
        repair = (Change(MODEL_CONFIG, _place_of(subject, MODEL_CONFIG, "vocab_size"), max(found)),)
        yield Finding("error", "rows", f"{message}, so it does not load.", example, repair)
    if found:
        yield from _rows_against_tokens(subject, max(found), found[max(found)])
    elif isinstance(stated, int):
        yield from _rows_against_tokens(subject, stated, MODEL_CONFIG)
    elif ADAPTER_CONFIG in subject.store.names:
        yield from _adapters_base(subject)
    else:
        yield Unchecked("rows", f"Neither {MODEL_CONFIG} nor a safetensors header says how many rows the model has.")


def _place_of(subject: Subject, file: str, key: str) -> tuple[str, ...]:
    """Where a config has a key: at its top, or in the part that reads and writes text."""
    config = subject.store.json(file)
    parts = [part for part in ("text_config", "decoder") if isinstance(config.get(part), dict) and key in config[part]]
    return (parts[0], key) if parts and (key == "vocab_size" or config.get(key) is None) else (key,)


def _configs(subject: Subject) -> dict[str, dict[str, Any]]:
    return {MODEL_CONFIG: subject.model_config, GENERATION_CONFIG: subject.store.json(GENERATION_CONFIG)}


def _special_ids(subject: Subject) -> set[int]:
    description = subject.loaded.description
    return {description.vocab[token] for token in (*description.added, *description.roles.values())}


def _ordinary_named(subject: Subject) -> dict[str, int]:
    """The keys by which the configs take an id for a special token, where it is none."""
    keys = ("bos_token_id", "eos_token_id", "pad_token_id", *_STARTS)
    named = [(key, one) for config in _configs(subject).values() for key in keys for one in listed_ids(config.get(key))]
    special = _special_ids(subject)
    return {key: number for key, number in named if number not in special}


def _harms(subject: Subject, file: str, role: str, ids: list[int]) -> bool:
    """Whether the stock libraries use the id that a config has for a role, where it is not the tokenizer's."""
    config = subject.store.json(MODEL_CONFIG)
    is_causal = subject.generates and not subject.model_config.get("is_encoder_decoder")
    if role == "pad" and file == MODEL_CONFIG and not (is_causal or family_of(config).pad_is_idle):
        return True
    if role == "bos" or _is_ctc(subject) or not subject.generates or file != stop_ids(subject.store)[0]:
        return False
    is_turns = bool(subject.chat.turn_ends)  # whose ends `chat` checks
    return not _special_ids(subject).issuperset(ids) or (role == "eos" and not is_turns)


def _roles(subject: Subject) -> Iterator[Finding]:
    """An id is repaired if it is no special token's, or if the other config is on the tokenizer's side."""
    description = subject.loaded.description
    configs = _configs(subject)
    for role, token in ((role, token) for role, token in description.roles.items() if role in ("eos", "pad", "bos")):
        key, number = f"{role}_token_id", description.vocab[token]
        stated = {file: listed_ids(config.get(key)) for file, config in configs.items()}
        for file, ids in stated.items():
            is_unstopped = role == "eos" and file == GENERATION_CONFIG and file in subject.store.names
            if number in ids or not (ids or (is_unstopped and subject.generates)):
                continue
            harms = _harms(subject, file, role, ids)
            message = f'{file} has "{key}": {listing(ids)}, and the {role} token, {token}, is {number}.'
            example = Proof(token, {file: ids, "the tokenizer": [number]})
            is_settled = _special_ids(subject).isdisjoint(ids) or any(number in other for other in stated.values())
            names_ids = any(name.endswith("_token_id") for name in configs[file])  # else it may be some other file
            if harms and is_settled and names_ids and len(ids) < 2:
                repair = (Change(file, _place_of(subject, file, key), number),)
                yield Finding("error", "special-ids", message, example, repair, (f"{file} {key}",))
            elif harms:
                yield Finding("error", "special-ids", f"{message} {RESTORE}", example, about=(f"{file} {key}",))
            elif not _is_ctc(subject):
                yield Finding("note", "special-ids", message, example)


def _starts(subject: Subject) -> Iterator[Finding]:
    """Training starts the decoder by config.json, and `generate` by its own config."""
    stated = {file: config.get(_STARTS[0]) for file, config in _configs(subject).items()}
    if all(isinstance(number, int) for number in stated.values()) and len(set(stated.values())) > 1:
        message = f'The "{_STARTS[0]}" is {listing(stated.values(), between=" and ")} in the two configs. {RESTORE}'
        yield Finding("error", "special-ids", message, about=_STARTS[:1])
        return
    file = stop_ids(subject.store)[0]
    for key in _STARTS:
        if wrong := set(listed_ids(_configs(subject)[file].get(key))) - _special_ids(subject):
            message = f'{file} has "{key}": {min(wrong)}, which is no special token. {RESTORE}'
            yield Finding("error", "special-ids", message, about=(key,))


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
            yield Finding("error", "special-ids", message if repair else f"{message} {RESTORE}", None, repair, about)


def special_ids(subject: Subject) -> Iterator[Finding]:
    """Check the ids that the model's configs name against the tokenizer's."""
    found = [*_roles(subject), *_starts(subject), *_meant(subject)]
    strays = _ordinary_named(subject)
    if len(strays) > 1 and any(finding.severity == "error" for finding in found):
        message = f"The model's {listing(strays, between=' and ')} are no special tokens here. {_ANOTHERS}"
        found = [Finding("error", "special-ids", message, about=("another's",))]
    yield from found
    roles = subject.loaded.description.roles
    if (pad := roles.get("pad")) and pad == roles.get("eos") and subject.generates:
        message = f"{pad} is both pad and eos, so a collator that hides padding from the loss hides the eos too."
        yield Finding("note", "special-ids", message)
