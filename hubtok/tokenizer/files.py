"""The files that transformers loads a tokenizer from.

They are written by hand, since `save_pretrained` of transformers 5 writes files that version 4 refuses.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from hubtok.artifact.manifest import json_bytes
from hubtok.artifact.store import CHAT_TEMPLATE, TOKENIZER_CONFIG, TOKENIZER_JSON, Store
from hubtok.records import JsonObject
from hubtok.tokenizer.spec import AddedToken, Bpe, TokenizerSpec
from hubtok.tokenizer.steps import ByteLevel, TemplateProcessing, read_steps

# For a tokenizer that is trained from nothing. transformers would otherwise change what it decodes and returns.
PLAIN_SETTINGS = {"clean_up_tokenization_spaces": False, "model_input_names": ["input_ids", "attention_mask"]}


@dataclass(frozen=True)
class TokenizerConfig:
    """What tokenizer_config.json adds to a `TokenizerSpec`."""

    roles: Mapping[str, str]  # the token of each role, such as eos
    added_tokens: Sequence[AddedToken]
    extra_special_tokens: Sequence[str] = ()
    settings: Mapping[str, object] = field(default_factory=lambda: PLAIN_SETTINGS)  # any other keys
    class_name: str = "PreTrainedTokenizerFast"  # a model's own class puts its pre-tokenizer in place of the file's

    def to_json(self) -> JsonObject:
        config: JsonObject = {"tokenizer_class": self.class_name}
        config |= {f"{role}_token": token for role, token in self.roles.items()}
        if self.extra_special_tokens:
            config["additional_special_tokens"] = list(dict.fromkeys(self.extra_special_tokens))
        config["added_tokens_decoder"] = {
            str(token.id): {key: value for key, value in asdict(token).items() if key != "id"}
            for token in self.added_tokens
        }
        return config | {key: value for key, value in self.settings.items() if key not in config}


def write_tokenizer(spec: TokenizerSpec, config: TokenizerConfig) -> dict[str, bytes]:
    """tokenizer.json, its config, and the chat template if there is just one."""
    files = {TOKENIZER_JSON: json_bytes(spec.to_json(), indent=None), TOKENIZER_CONFIG: json_bytes(config.to_json())}
    template = config.settings.get("chat_template")
    return files | ({CHAT_TEMPLATE: template.encode()} if isinstance(template, str) else {})


def write_merges(spec: TokenizerSpec) -> dict[str, bytes]:
    """vocab.json and merges.txt, from which transformers 4 loads a model's own class of BPE tokenizer."""
    assert isinstance(spec.model, Bpe)
    lines = ["#version: 0.2", *map(" ".join, spec.model.merges), ""]
    return {"vocab.json": json_bytes(spec.model.vocab, indent=None), "merges.txt": "\n".join(lines).encode()}


def read_spec(store: Store) -> TokenizerSpec:
    return TokenizerSpec.from_json(store.json(TOKENIZER_JSON), store.name)


def _added_ids(post_processor: JsonObject | None) -> tuple[list[int], list[int]] | None:
    """What a post-processor that has one template adds to a text. None for any other, and for a damaged one."""
    try:
        (step,) = (step for step in read_steps(post_processor) if not isinstance(step, ByteLevel))
        return step.added_ids() if isinstance(step, TemplateProcessing) else None
    except (KeyError, TypeError, ValueError, AttributeError):
        return None


def persons_parts(edited: JsonObject, built: JsonObject, added_before: tuple[bool, bool]) -> JsonObject:
    """The parts of an edited tokenizer.json that a person has filled in, and that are to stay in the built one.

    `added_before` is whether the edited file was built to add a bos, and an eos. Where the build has a post-processor
    too, the person's stays if it gives a single text the same tokens: it may treat pairs in a way that no recipe can.
    """
    kept = {key: edited[key] for key in ("padding", "truncation") if edited.get(key) and not built.get(key)}
    theirs, ours = edited.get("post_processor"), built.get("post_processor")
    if not theirs or theirs == ours:
        return kept
    ids = _added_ids(theirs)
    if ours:
        stays = ids is not None and ids == _added_ids(ours)
    else:
        stays = not (ids and any(added_before) and added_before == (bool(ids[0]), bool(ids[1])))
    return {"post_processor": theirs, **kept} if stays else kept
