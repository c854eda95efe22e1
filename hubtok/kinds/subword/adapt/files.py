"""Write an extended or a trimmed tokenizer: the base's own files with other tokens, and where each id comes from."""

from hubtok.artifact.light import BASE_IDS
from hubtok.artifact.manifest import json_bytes
from hubtok.families.family import PLAIN_CLASS
from hubtok.kinds.subword.adapt.adapted import Adapted
from hubtok.kinds.subword.adapt.base import DEFAULT_TEMPLATE, Base
from hubtok.kinds.subword.options import BpeOptions
from hubtok.kinds.subword.shared import config_settings
from hubtok.records import JsonObject
from hubtok.tokenizer.exports.sentencepiece import without_paths
from hubtok.tokenizer.files import TokenizerConfig, write_merges, write_tokenizer
from hubtok.tokenizer.sentencepiece_model import model_in_step, read_model
from hubtok.tokenizer.steps import ByteLevel

# The settings that a base's class has defaults for. The result has another class, so they are written out.
CLASS_SETTINGS = ["model_input_names", "padding_side", "truncation_side", "clean_up_tokenization_spaces"]
# These describe the base's files, classes or size, and would be false of the result.
_NOT_CARRIED = {"auto_map", "backend", "from_slow", "is_local", "local_files_only", "processor_class", "vocab_size"}
_PATH_KEYS = ("_file", "_path", "_dir")  # these endings name places on the disk of whoever saved the base


def _chat_template(base: Base) -> object:
    """The base's chat template, or its list of named ones. Templates in files win over those in the config."""
    templates = base.pinned.templates
    if not templates:
        return base.config.get("chat_template")
    if list(templates) == [DEFAULT_TEMPLATE]:
        return templates[DEFAULT_TEMPLATE]
    return [{"name": name, "template": template} for name, template in templates.items()]


def _settings(adapted: Adapted, options: BpeOptions, chat_template: str | None) -> JsonObject:
    """The base's settings, but for those that the recipe replaces."""
    base, spec = adapted.base, adapted.spec
    settings = {
        key: value for key, value in base.config.items() if key not in _NOT_CARRIED and not key.endswith(_PATH_KEYS)
    }
    settings |= base.loaded.attributes(CLASS_SETTINGS)
    if isinstance(settings.get("extra_special_tokens"), list):  # transformers 4 takes only a mapping under this name
        settings["additional_special_tokens"] = settings.pop("extra_special_tokens")
    if len(spec.pre_tokenizer) == 1 and isinstance(spec.pre_tokenizer[0], ByteLevel):
        settings["add_prefix_space"] = spec.pre_tokenizer[0].add_prefix_space  # transformers lets it override the file
    elif spec.is_byte_level:
        settings.pop("add_prefix_space", None)
    if options.add_bos is False:
        settings.pop("add_bos_token", None)
    if template := _chat_template(base):
        settings["chat_template"] = template
    own = {*adapted.roles.values(), *adapted.base.loaded.description.specials}
    if extra := [token for token in adapted.named if token not in own and token not in options.add_tokens]:
        settings["additional_special_tokens"] = [*settings.get("additional_special_tokens", []), *extra]
    if adapted.languages:  # transformers takes the last of these to stand before the timestamps
        specials = {*settings.get("additional_special_tokens", []), *adapted.languages}
        settings["additional_special_tokens"] = sorted(specials, key=adapted.ids.__getitem__)
    if base.family.processor_class:
        settings["processor_class"] = base.family.processor_class
    return settings | config_settings(options, chat_template)


def adapted_files(adapted: Adapted, options: BpeOptions, chat_template: str | None) -> dict[str, bytes]:
    """The tokenizer's files, any SentencePiece model, and the map to the base's ids that a model is adapted by."""
    base, spec = adapted.base, adapted.spec
    settings = _settings(adapted, options, chat_template)
    config = TokenizerConfig(adapted.roles, spec.added_tokens, (), settings, base.family.tokenizer_class)
    files = base.pinned.store.subset(base.family.processor_files)
    files[BASE_IDS] = json_bytes(adapted.base_ids(), indent=None)
    if config.class_name != PLAIN_CLASS:
        files |= write_merges(spec)
    if base.model_file:
        model, _ = read_model(base.store, base.model_file)
        files[base.model_file] = without_paths(model_in_step(model, base.spec, spec))
    return files | write_tokenizer(spec, config)
