"""Write an extended tokenizer: the base's own files, with the new tokens and merges after the old."""

from hubtok.kinds.extension.base import DEFAULT_TEMPLATE, Base
from hubtok.kinds.extension.learn import TrainedExtension
from hubtok.stages.subwords import config_settings
from hubtok.tokenizer.files import TokenizerConfig, write_tokenizer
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


def write(trained: TrainedExtension) -> dict[str, bytes]:
    """The extended tokenizer, with the base's settings but for those that the recipe replaces."""
    base = trained.model.base
    spec = trained.model.spec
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
    if trained.recipe.options.add_bos is False:
        settings.pop("add_bos_token", None)
    if template := _chat_template(base):
        settings["chat_template"] = template
    settings |= config_settings(trained.recipe.options, trained.pinned.chat_template)
    return write_tokenizer(spec, TokenizerConfig(base.loaded.description.roles, spec.added_tokens, settings=settings))
