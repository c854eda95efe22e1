"""Write an extended tokenizer: the base's own files, with the new tokens and merges after the old."""

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import CHAT_TEMPLATE, TOKENIZER_CONFIG, TOKENIZER_JSON
from hubtok.kinds.bpe.extension.base import DEFAULT_TEMPLATE, Base
from hubtok.kinds.bpe.extension.learn import Extension
from hubtok.kinds.bpe.extension.results import TrainedExtension
from hubtok.kinds.bpe.settings import config_settings
from hubtok.records import JsonObject

# The settings that a base's class has defaults for. The result has another class, so they are written out.
CLASS_SETTINGS = ["model_input_names", "padding_side", "truncation_side", "clean_up_tokenization_spaces"]
# These describe the base's files, classes or size, and would be false of the result.
_NOT_CARRIED = {"auto_map", "backend", "from_slow", "is_local", "local_files_only", "processor_class", "vocab_size"}
_PATH_KEYS = ("_file", "_path", "_dir")  # these endings name places on the disk of whoever saved the base


def _tokenizer_json(extension: Extension) -> JsonObject:
    """The base's tokenizer.json, extended.

    The model's vocabulary lists the added tokens too. `tokenizers` would otherwise number them after the new tokens.
    """
    base = extension.base
    tokens = extension.tokens
    pairs = [(tokens[left], tokens[right]) for left, right, _ in [*base.parsed.merges(), *extension.merges]]
    has_blanks = any(" " in token for pair in pairs for token in pair)
    model = base.parsed.model | {
        "vocab": {token: number for number, token in enumerate(tokens)},
        "merges": pairs if has_blanks else [" ".join(pair) for pair in pairs],  # tokenizers 0.19 reads only the latter
    }
    return base.file | {"pre_tokenizer": extension.plan.pre_tokenizer, "model": model}


def _chat_template(base: Base) -> object:
    """The base's chat template, or its list of named ones. Templates in files win over those in the config."""
    templates = base.pinned.templates
    if not templates:
        return base.config.get("chat_template")
    if list(templates) == [DEFAULT_TEMPLATE]:
        return templates[DEFAULT_TEMPLATE]
    return [{"name": name, "template": template} for name, template in templates.items()]


def _tokenizer_config(trained: TrainedExtension) -> JsonObject:
    base = trained.model.base
    config = {
        key: value for key, value in base.config.items() if key not in _NOT_CARRIED and not key.endswith(_PATH_KEYS)
    }
    # With the base's own class, transformers 5 would put that class's splitter in place of the file's.
    config["tokenizer_class"] = "PreTrainedTokenizerFast"
    config |= {f"{role}_token": token for role, token in base.loaded.description.roles.items()}
    config |= base.loaded.attributes(CLASS_SETTINGS)
    if isinstance(config.get("extra_special_tokens"), list):  # transformers 4 takes only a mapping under this name
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    config["added_tokens_decoder"] = {
        str(token["id"]): {key: value for key, value in token.items() if key != "id"}
        for token in base.file["added_tokens"]
    }
    pre_tokenizer = trained.model.plan.pre_tokenizer or {}
    if "add_prefix_space" in pre_tokenizer:  # transformers lets the config override the file
        config["add_prefix_space"] = pre_tokenizer["add_prefix_space"]
    elif base.parsed.byte_level:
        config.pop("add_prefix_space", None)
    if trained.recipe.options.add_bos is False:
        config.pop("add_bos_token", None)
    template = _chat_template(base)
    if template:
        config["chat_template"] = template
    return config | config_settings(trained.recipe.options, trained.pinned.chat_template)


def write(trained: TrainedExtension) -> dict[str, bytes]:
    """tokenizer.json, its config, and the chat template if there is just one."""
    config = _tokenizer_config(trained)
    files = {
        TOKENIZER_JSON: json_bytes(_tokenizer_json(trained.model), indent=None),
        TOKENIZER_CONFIG: json_bytes(config),
    }
    if isinstance(config.get("chat_template"), str):
        files[CHAT_TEMPLATE] = config["chat_template"].encode()
    return files
