"""`hubtok export --format model`: the base's model, grown or trimmed, in a folder that the stock classes load."""

import json
import shutil
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import transformers

from hubtok.artifact import store as known
from hubtok.artifact.card import CARD_FILES
from hubtok.artifact.folder import staged_directory, write_files
from hubtok.artifact.light import BASE_IDS
from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.markup import markdown_templates
from hubtok.artifact.store import MODEL_CONFIG, SENTENCEPIECE_MODEL, Store
from hubtok.errors import InputError, VerificationError, listing, plural
from hubtok.families import family_of
from hubtok.hub.readme import README
from hubtok.progress import Reporter
from hubtok.records import JsonObject
from hubtok.stages.kind import read_template
from hubtok.stages.verify import check_written
from hubtok.tokenizer.chat import ChatTrial
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.ctc import language_vocabularies
from hubtok.tokenizer.exports import Exported
from hubtok.tokenizer.model_config import GENERATION_CONFIG, generates, place_of, stop_ids
from hubtok.tokenizer.runtimes import where_it_runs
from hubtok.tokenizer.sentencepiece_model import read_model
from hubtok.tools.models.files import model_files, on_disk, unloaded
from hubtok.tools.models.tensors import copy_weights
from hubtok.torch.extension import read_extension, read_tokens
from hubtok.torch.grow import plan_change
from hubtok.torch.rows import RowChange
from hubtok.version import MANIFEST

_BASE_README = "README_base.md"
_PROCESSORS_TEMPLATE = "chat_template.json"
_TRAINED_AS = {"CausalLM": "CAUSAL_LM", "MaskedLM": "MASKED_LM", "Seq2SeqLM": "SEQ_TO_SEQ_CAUSAL_LM"}


def _base_place(tokenizer: Store) -> str:
    """The Hub id of the model that the tokenizer was built on, at the commit that was read."""
    assert tokenizer.manifest
    record = tokenizer.manifest.measurements.get("base") or {}
    name = str(record.get("name", ""))
    if "/" not in name:
        raise InputError(f"{tokenizer.name} does not name its base, which is not public. Give that model as --model.")
    return f"{name.partition('@')[0]}@{record['commit']}" if record.get("commit") else name


def _differences(old: JsonObject, new: JsonObject) -> Iterator[tuple[tuple[str, ...], object]]:
    """The keys that lead to each setting which differs, with its new value."""
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            yield from (((key, *keys), inner) for keys, inner in _differences(old[key], value))
        elif old.get(key) != value and not str(key).startswith("_"):
            yield (key,), value


def _set(config: JsonObject, keys: tuple[str, ...], value: object) -> None:
    for key in keys[:-1]:
        config = config.setdefault(key, {})
    config[keys[-1]] = value


def _model_config(source: Store, change: RowChange, staging: Path) -> JsonObject:
    """The base's own config.json, edited, so that older libraries still read it. A default that changes is stated."""
    config = source.json(MODEL_CONFIG)
    change.edit(config)

    def unstated() -> list[tuple[tuple[str, ...], object]]:
        write_files(staging, {MODEL_CONFIG: json_bytes(config)})
        loaded = unloaded(staging, source.name).config.to_dict()
        wanted = _differences(change.before.config.to_dict(), change.after.config.to_dict())
        lacking = dict(_differences(loaded, change.after.config.to_dict()))
        return [(keys, value) for keys, value in wanted if keys in lacking]

    for keys, value in unstated():
        _set(config, keys, value)
    if wrong := unstated():
        raise VerificationError(f"the model's {'.'.join(wrong[0][0])} is not as it was written, once loaded")
    return config | change.record


def _name_special_ids(configs: dict[str, JsonObject], loaded: Loaded, base: Loaded | None) -> None:
    """Tell the model of a pad token that the recipe added, and of the token that ends a turn."""
    vocab = loaded.description.vocab
    store = Store.of("", {name: json_bytes(config) for name, config in configs.items()})
    if (pad := loaded.description.roles.get("pad")) and not (base and pad == base.description.roles.get("pad")):
        for name in configs.keys() & {MODEL_CONFIG, GENERATION_CONFIG}:
            _set(configs[name], place_of(configs[name], "pad_token_id"), vocab[pad])
    name, stops = stop_ids(store)
    if generates(store) and (end := ChatTrial(loaded).end_of_turn) and vocab[end] not in stops:
        configs[name]["eos_token_id"] = [*stops, vocab[end]]


def _added_tokens_file(tokenizer: Store, loaded: Loaded) -> dict[str, bytes]:
    """Beside a SentencePiece model, Ollama reads the tokens that follow its pieces from this file alone."""
    if SENTENCEPIECE_MODEL not in tokenizer.names:
        return {}
    size = len(read_model(tokenizer, SENTENCEPIECE_MODEL)[0].pieces)
    later = {token: number for token, number in loaded.description.vocab.items() if number >= size}
    return {known.ADDED_TOKENS: json_bytes(dict(sorted(later.items(), key=lambda item: item[1])))} if later else {}


def _readme(tokenizer: Store, source: Store, change: RowChange, where: str) -> bytes:
    """Rows are new if they are made, or are those of tokens that have a new name."""
    assert tokenizer.manifest
    extension, own = change.extension, read_tokens(source, None)
    is_new = [
        isinstance(origin, list) or own.get(origin, token) != token
        for origin, token in zip(change.origins, map(extension.tokens.get, range(extension.size)), strict=False)
    ]
    runs = [[number for number, _ in run] for new, run in groupby(enumerate(is_new), lambda item: item[1]) if new]
    class_name = type(change.model).__name__
    tasks = [
        task
        for task, table in _TRAINED_AS.items()
        if class_name in getattr(transformers.models.auto.modeling_auto, f"MODEL_FOR_{table}_MAPPING_NAMES").values()
    ]
    facts = {
        "base": (source.public_name or "").partition("@")[0],
        "name": tokenizer.manifest.recipe["repo"].rpartition("/")[2],
        "where_it_runs": where,
        "class_name": class_name,
        "task": tasks[0] if tasks else None,
        "is_ctc": extension.blank is not None,
        "is_trimmed": extension.is_trimmed,
        "new_rows": [(run[0], run[-1] + 1) for run in runs],
        "m": tokenizer.manifest.measurements,
        "base_readme": _BASE_README if README in source.names else None,
    }
    facts["base_json"] = json.dumps(facts["base"])
    return markdown_templates().from_string(read_template(__package__, "README.md.j2")).render(facts).encode()


def export_model(
    tokenizer: Store, place: str | None, out: Path, force: bool, consumer: Consumer, reporter: Reporter
) -> Exported:
    """Write the folder, whole or not at all. It has each file and tensor of the base's, or says which it leaves."""
    if language_vocabularies(tokenizer):
        raise InputError(f"{tokenizer.name} has a vocabulary for each language. Grow each adapter with `grow_model`.")
    extension = read_extension(tokenizer)
    assert tokenizer.manifest
    source = Store.open(place or _base_place(tokenizer))
    files = model_files(source)
    if source.folder and source.folder.resolve() in (out.resolve(), *out.resolve().parents):
        raise InputError(f"{out} is the model that is read, or lies in it. Choose another --out.")
    consumer.start()
    own = tokenizer.subset(tokenizer.manifest.files.keys() - {*CARD_FILES, BASE_IDS})
    stale = {*known.VOCABULARY_FILES, *known.OVERRIDING_FILES, known.CHAT_TEMPLATE, BASE_IDS, MANIFEST}
    stale |= set(CARD_FILES) - {README}
    stale |= {known.PROCESSOR_CONFIG} if known.EXTRACTOR_CONFIG in own else set()  # it would override that
    stale |= {_PROCESSORS_TEMPLATE} if tokenizer.manifest.recipe.get("options", {}).get("chat_template") else set()
    carried = [name for name in files.others if name not in stale and name not in own]

    with staged_directory(out, force) as staging:
        model = unloaded(on_disk(source, [MODEL_CONFIG]), source.name)
        change = plan_change(model, extension, lambda: read_tokens(source, None))
        change.check()
        configs = {name: source.json(name) for name in carried if name.endswith("_config.json") and "/" not in name}
        change.edit(*configs.values())
        configs[MODEL_CONFIG] = _model_config(source, change, staging)
        loaded = consumer.load(tokenizer)
        where = where_it_runs(family_of(source.json(MODEL_CONFIG)), loaded.backend_in_file)
        own |= _added_tokens_file(tokenizer, loaded)
        _name_special_ids(configs, loaded, consumer.load(source) if source.has_tokenizer else None)

        folder = on_disk(source, [*files.weights, *carried])
        count = copy_weights(folder, files, change, staging, reporter)
        for name in carried:
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, staging / (_BASE_README if name == README else name))
        edited = {name: json_bytes(config) for name, config in configs.items() if config != source.json(name)}
        write_files(staging, own | edited | {README: _readme(tokenizer, source, change, where)})
        check_written(Store.of_folder(str(out), staging), source, consumer)
    reporter.done("Verified", f"{plural(count, 'tensor')}, with a row for each of {extension.size:,} tokens")
    if extension.blank is None:
        reporter.note(where)
    if left := sorted({*files.other_weights, *stale.intersection(files.others)} - own.keys()):
        reporter.note(f"left behind, since they hold the old vocabulary: {listing(left)}")
    return Exported(b"")
