"""`hubtok export --format model`: the base's model, grown or trimmed, in a folder that the stock classes load."""

import gc
import json
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open

from hubtok.artifact.card import CARD_FILES
from hubtok.artifact.folder import staged_directory
from hubtok.artifact.light import BASE_IDS
from hubtok.artifact.markup import code
from hubtok.artifact.store import EXTRACTOR_CONFIG, MODEL_CONFIG, PROCESSOR_CONFIG, Store
from hubtok.display import shortened
from hubtok.errors import InputError, UnreadableError, VerificationError, listing
from hubtok.families import family_of
from hubtok.hub.readme import README
from hubtok.progress import Reporter
from hubtok.stages.verify import check_written
from hubtok.tokenizer.chat import ChatTrial
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.exports import Exported
from hubtok.torch.extension import StoredExtension, read_extension
from hubtok.torch.grow import adapt_model

_MODULES = "modules.json"  # of sentence-transformers
_CARRIED = (
    *(_MODULES, "sentence_bert_config.json", "config_sentence_transformers.json"),
    *(EXTRACTOR_CONFIG, PROCESSOR_CONFIG, "video_preprocessor_config.json", "LICENSE", "NOTICE"),
)
_POINTWISE_MODULES = (
    "Transformer",
    "Pooling",
    "Dense",
    "Normalize",
    "LayerNorm",
    "Dropout",
)  # these have no row for a token
_SHARD = "2GB"  # a shard is copied as it is written
_TRIED_IDS = 8


def _base_place(tokenizer: Store) -> str:
    """The Hub id of the model that the tokenizer was built on, at the commit that was read."""
    assert tokenizer.manifest
    record = tokenizer.manifest.measurements.get("base") or {}
    name = str(record.get("name", ""))
    if "/" not in name:
        raise InputError(f"{tokenizer.name} does not name its base, which is not public. Give that model as --model.")
    return f"{name.partition('@')[0]}@{record['commit']}" if record.get("commit") else name


def _module_folders(source: Store) -> list[str]:
    try:
        modules = [(one["type"].rpartition(".")[2], one["path"]) for one in json.loads(source.get(_MODULES) or b"[]")]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnreadableError(f"The {_MODULES} of {source.name} is damaged. Get it again.") from None
    for sort, path in modules:
        is_beside = PurePosixPath(path).name == path != ".." and (sort == "Transformer") == (path == "")
        if sort not in _POINTWISE_MODULES or not is_beside:
            raise InputError(f"{source.name} has a {sort} module at {path!r}, which hubtok cannot adapt.")
    return [path for _, path in modules if path]


def _on_disk(source: Store) -> Path:
    """The model's folder. One from the Hub is downloaded into the client's cache, with one format of its weights."""
    if source.snapshot is None:
        assert source.folder
        return source.folder
    has_safetensors = any(name.startswith("model") and name.endswith(".safetensors") for name in source.names)
    weights = "model*.safetensors" if has_safetensors else "pytorch_model*.bin"
    patterns = [weights, "*.json", "LICENSE", "NOTICE", *(f"{name}/*" for name in _module_folders(source))]
    return source.snapshot.download_all(patterns)


def _weights(folder: Path) -> dict[str, Any]:
    """Each tensor of the folder's safetensors files, not yet read."""
    files: Iterator[Any] = (safe_open(path, "pt") for path in sorted(folder.glob("model*.safetensors")))
    return {name: file.get_slice(name) for file in files for name in file.keys()}  # noqa: SIM118  # it is no dict


def _load(folder: Path, name: str) -> tuple[Any, dict[str, Any]]:
    """The model, in the class and the dtype that it was saved with, and what transformers says of loading it."""
    config = Store.of_folder(name, folder).json(MODEL_CONFIG)
    architecture = str((config.get("architectures") or [""])[0])
    if "quantization_config" in config:
        raise InputError(f"{name} is quantized. Give --model the plain model, and quantize the result.")
    if not hasattr(transformers, architecture):
        raise InputError(f"{name} is not a model that transformers has a class for, and hubtok runs no remote code.")
    try:
        largest = max(_weights(folder).values(), key=lambda one: torch.Size(one.get_shape()).numel(), default=None)
        dtype = "auto" if largest is None else largest[:0].dtype  # config.json may name another
        loaded = getattr(transformers, architecture).from_pretrained(folder, dtype=dtype, output_loading_info=True)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise UnreadableError(f"transformers cannot load the model {name}: {shortened(str(error), 300)}") from None
    return loaded[0].eval(), loaded[1]


def _unused_weights(model: Any, folder: Path, names: set[str], source: str) -> dict[str, torch.Tensor]:
    """The tensors that the model's own class does not load and another may, such as BERT's pooler."""
    weights = _weights(folder)
    rows = model.config.get_text_config().vocab_size
    found = {}
    for name in sorted(names):
        stored = next((key for key in (name, name.partition(".")[2]) if key in weights), None)
        if stored is None or rows in weights[stored].get_shape():
            raise InputError(
                f"{source} has weights that its {type(model).__name__} does not load, such as {name}, and hubtok "
                "cannot carry them over. Save the model from the class that you need, and give that as --model."
            )
        found[name] = weights[stored][...]
    return found


@torch.no_grad()
def _output(model: Any, ids: list[int], columns: list[int]) -> torch.Tensor | None:
    """What the model makes of some ids: its hidden states, or these `columns` of its logits. None if it reads none."""
    config = model.config
    inputs = {"input_ids": torch.tensor([ids])}
    if shapes := family_of(config.to_dict()).encoder_inputs():
        inputs = {name: torch.zeros(shape, dtype=model.dtype) for name, shape in shapes.items()}
    elif model.main_input_name != "input_ids" or hasattr(config, "ctc_loss_reduction"):
        return None
    if config.is_encoder_decoder and model.can_generate():
        inputs["decoder_input_ids"] = torch.tensor([ids])
    elif config.is_encoder_decoder:
        model = model.get_encoder()
    output: torch.Tensor = model(**inputs)[0].float()
    return output[..., columns] if output.shape[-1] == config.get_text_config().vocab_size else output


def _tried_ids(extension: StoredExtension, config: Any) -> tuple[list[int], list[int]]:
    """Some tokens from all over the vocabulary, by their old ids and by their new ones. BART needs an eos last."""
    kept = [old for old in extension.new_ids if old < config.vocab_size]
    eos: Any = getattr(config, "eos_token_id", None)
    old_ids = [old for old in kept[:: -max(len(kept) // _TRIED_IDS, 1)] if old != eos] + [eos] * (eos in kept)
    return old_ids, [extension.new_ids[old] for old in old_ids]


def _name_special_ids(model: Any, loaded: Loaded, base_pad: str | None) -> None:
    """Tell the model of a pad token that the recipe added, and of the token that ends a turn."""
    vocab = loaded.description.vocab
    generation = model.generation_config if model.can_generate() else None
    if (pad := loaded.description.roles.get("pad")) and pad != base_pad:
        for config in filter(None, (model.config.get_text_config(), generation)):
            config.pad_token_id = vocab[pad]
    if generation and (end := ChatTrial(loaded).end_of_turn):
        stops = generation.eos_token_id
        stops = stops if isinstance(stops, list) else [] if stops is None else [stops]
        if vocab[end] not in stops:
            generation.eos_token_id = [*stops, vocab[end]]


def _other_files(tokenizer: Store, source: Store, folder: Path) -> dict[str, bytes]:
    """The tokenizer's files, the model's that name no id, and a card."""
    assert tokenizer.manifest
    own = tokenizer.subset(tokenizer.manifest.files.keys() - {*CARD_FILES, BASE_IDS})
    paths = [folder / name for name in _CARRIED if name != PROCESSOR_CONFIG or EXTRACTOR_CONFIG not in own]
    paths += [path for name in _module_folders(source) for path in (folder / name).rglob("*")]
    carried = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}
    name = tokenizer.manifest.recipe["repo"].rpartition("/")[2]
    base = (source.public_name or "").partition("@")[0]
    card = f"---\nbase_model: {json.dumps(base)}\n---\n\n" if base else ""
    card += (
        f"This is {code(base) if base else 'a model'} with the tokenizer {code(name)}. "
        "hubtok gave it a row for each of that tokenizer's ids, and trained nothing. The base's licence applies.\n"
    )
    return carried | own | {README: card.encode()}


def export_model(
    tokenizer: Store, place: str | None, out: Path, force: bool, consumer: Consumer, reporter: Reporter
) -> Exported:
    """Write the folder, whole or not at all. It is kept only if it loads, and gives what the base's model gave."""
    if tokenizer.json("vocab.json") and isinstance(next(iter(tokenizer.json("vocab.json").values())), dict):
        raise InputError(f"{tokenizer.name} has a vocabulary for each language. Grow each adapter with `grow_model`.")
    extension = read_extension(tokenizer)
    source = Store.open(place or _base_place(tokenizer))
    if MODEL_CONFIG not in source.names:
        raise InputError(f"{source.name} has no {MODEL_CONFIG}. Give --model a model that has this tokenizer's base.")
    if source.folder and out.resolve() == source.folder.resolve():
        raise InputError(f"{out} is the model that is read. Choose another --out, so that it is not lost.")
    transformers.logging.disable_progress_bar()
    consumer.start()

    with staged_directory(out, force) as staging:
        folder = _on_disk(source)
        files = _other_files(tokenizer, source, folder)
        model, loading = _load(folder, source.name)
        unused = _unused_weights(model, folder, loading["unexpected_keys"], source.name)
        old_ids, new_ids = _tried_ids(extension, model.config.get_text_config())
        before = _output(model, old_ids, old_ids)
        adapt_model(model, extension)
        base_pad = consumer.load(source).description.roles.get("pad") if source.has_tokenizer else None
        _name_special_ids(model, consumer.load(tokenizer), base_pad)
        weights = {name: one for name, one in model.state_dict().items() if name not in loading["missing_keys"]}
        model.save_pretrained(staging, state_dict=weights | unused, max_shard_size=_SHARD)
        class_name = type(model).__name__
        del model, weights, unused
        gc.collect()

        for name, data in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_bytes(data)
        for path in staging.glob("*.safetensors"):  # safetensors lets only the owner read its files
            shutil.copymode(staging / README, path)
        check_written(Store.of_folder(str(out), staging), source, consumer)
        model, reloading = _load(staging, str(out))
        if lost := sorted(reloading["missing_keys"] - loading["missing_keys"]):
            raise VerificationError(f"the saved model lacks {listing(lost)}")
        after = _output(model, new_ids, new_ids)
        if before is not None and after is not None and not torch.allclose(before, after, rtol=0.02, atol=0.02):
            raise VerificationError("the model gives other results for the tokens that it had before")
    reporter.done("Verified", f"{class_name} loads it, with a row for each of {extension.size:,} tokens")
    return Exported(b"")
