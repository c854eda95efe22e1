"""How two tokenizers differ: in their ids, their rules, their settings, and what they do to text."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any, NamedTuple

from hubtok.artifact.cleaning import without_rules
from hubtok.artifact.store import CHAT_TEMPLATE, TOKENIZER_CONFIG, Store
from hubtok.display import shortened, token_text
from hubtok.engine import patterns
from hubtok.errors import listing, plural
from hubtok.records import JsonObject
from hubtok.tokenizer.consumer import PROBES, Consumer, Description, Loaded
from hubtok.tokenizer.spec import TokenizerSpec, Unigram
from hubtok.tokenizer.steps import ByteLevel, Split, Step, Steps, TemplateProcessing

_EXAMPLES = 4
_LONGEST_EXAMPLE = 24

TITLES = {
    "normalizer": "the normalisation",
    "pre_tokenizer": "the pattern that splits text",
    "post_processor": "the template for single texts and pairs",
    "decoder": "the decoder",
    "model": "the model's settings",
    "merges": "the order of the merges",
    "scores": "the tokens' scores",
    "added_tokens": "how special tokens are matched",
}
# These list the tokens, so they differ whenever the vocabulary does, and then tell nothing more.
PER_TOKEN_RULES = ("merges", "scores", "added_tokens")
# These decide the ids of a text that holds no special token.
TEXT_RULES = ("normalizer", "pre_tokenizer", "model", "merges", "scores")

# What transformers writes for a tokenizer that has no post-processor.
_PLAIN_TEMPLATE = TemplateProcessing.around([], [], {})
_CONTEXT = 12  # characters shown before the first that differs

# These make transformers load code or files that the comparison never sees.
OPAQUE_SETTINGS = ("auto_map", "fast_tokenizer_files")

# These say how and where the file was saved, and nothing of the tokenizer.
_BOOKKEEPING = {"backend", "is_local", "local_files_only", "name_or_path", "transformers_version"}
# These name the class and the tokens, in several spellings. What they come to is compared once it is loaded.
_COMPARED_ONCE_LOADED = {
    "tokenizer_class",
    "added_tokens_decoder",
    "additional_special_tokens",
    "extra_special_tokens",
    "model_specific_special_tokens",
}
_MOVING_NO_ID = {"model_max_length", "padding_side", "truncation_side"}
_SAME_CLASSES = {"PreTrainedTokenizerFast": "TokenizersBackend"}  # its names in transformers 4 and 5


class Difference(NamedTuple):
    """What a model trained on the old files meets in the new ones. With no breaks, the model survives."""

    breaks: tuple[str, ...] = ()  # why it does not survive
    notices: tuple[str, ...] = ()  # changes that move no id
    grew: bool = False  # every old id stands, and new ones follow them

    @classmethod
    def combined(cls, parts: Iterable["Difference"]) -> "Difference":
        """All that any of the parts found, each line once."""
        found = list(parts)
        breaks = dict.fromkeys(line for part in found for line in part.breaks)
        notices = dict.fromkeys(line for part in found for line in part.notices)
        return cls(tuple(breaks), tuple(notices), any(part.grew for part in found))


def readable_tokens(tokenizer: Loaded) -> dict[int, str]:
    """Each token as a person would write it, by id."""
    if not tokenizer.backend:
        return {number: token_text(token) for token, number in tokenizer.description.vocab.items()}
    vocabulary = tokenizer.backend
    return {number: token_text(vocabulary.bytes_of(number)) for number in vocabulary.tokens}


def _tokens_by_id(vocab: dict[str, int]) -> dict[int, list[str]]:
    """The tokens of each id. A vocab.json may give one id to several."""
    tokens: dict[int, list[str]] = {}
    for token in sorted(vocab):
        tokens.setdefault(vocab[token], []).append(token)
    return tokens


def vocab_changes(
    old: dict[str, int],
    new: dict[str, int],
    names: Callable[[], tuple[dict[int, str], dict[int, str]]] | None = None,
) -> Iterator[str]:
    """Describe the old ids that changed meaning, and those that are gone.

    `names` gives the old and the new tokens as they should be shown. It is called only if something changed.
    """
    before, after = _tokens_by_id(old), _tokens_by_id(new)
    moved = sorted(number for number in before if number in after and before[number] != after[number])
    gone = sorted(before.keys() - after.keys())
    if not moved and not gone:
        return
    old_names, new_names = names() if names else ({}, {})

    def shown(number: int, tokens: dict[int, list[str]], readable: dict[int, str]) -> str:
        plain = " or ".join(map(token_text, tokens[number]))
        name = readable.get(number, plain) if len(tokens[number]) == 1 else plain
        return shortened(name, _LONGEST_EXAMPLE)

    if moved:
        pairs = {n: (shown(n, before, old_names), shown(n, after, new_names)) for n in moved}
        # Two models may spell the same text in their own ways, which makes a poor example.
        clearest_first = sorted(pairs, key=lambda n: pairs[n][0] == pairs[n][1])
        examples = [f"{n} was {pairs[n][0]}, is {pairs[n][1]}" for n in clearest_first]
        yield f"{plural(len(moved), 'id')} changed meaning: {listing(examples, _EXAMPLES, '; ')}"
    if gone:
        examples = [f"{n} was {shown(n, before, old_names)}" for n in gone]
        yield f"{plural(len(gone), 'id')} went: {listing(examples, _EXAMPLES, '; ')}"


def id_changes(old: Loaded, new: Loaded) -> Iterator[str]:
    """Describe the ids of `old` that do not mean the same in `new`."""
    return vocab_changes(
        old.description.vocab, new.description.vocab, lambda: (readable_tokens(old), readable_tokens(new))
    )


def _role_text(tokenizer: Description, role: str) -> str:
    token = tokenizer.roles.get(role)
    return f"{token} (id {tokenizer.vocab.get(token)})" if token else "none"


def role_changes(old: Description, new: Description, allow_new_roles: bool = False) -> Iterator[str]:
    """Describe each role, such as pad or eos, whose token or id differs."""
    roles = set(old.roles) if allow_new_roles else old.roles.keys() | new.roles.keys()
    for role in sorted(roles):
        before, after = _role_text(old, role), _role_text(new, role)
        if before != after:
            yield f"the {role} token was {before}, and is {after}"


def _pre_tokenizer_steps(steps: Steps) -> Iterator[JsonObject]:
    for step in steps:
        if step in (Split(patterns.SENTENCE_END, "MergedWithPrevious"), Split(patterns.LAZY_SENTENCE)):
            yield Split(patterns.SENTENCE).to_json()
        elif not isinstance(step, ByteLevel):
            yield step.to_json()
        elif step.add_prefix_space:
            yield {"type": step.type, "add_prefix_space": True, "use_regex": step.use_regex}
        else:
            yield from [Split(patterns.GPT2).to_json()] * step.use_regex
            yield {"type": step.type}


def _does_nothing(post_processor: Step) -> bool:
    is_plain_byte_level = isinstance(post_processor, ByteLevel) and not post_processor.trim_offsets
    return is_plain_byte_level or post_processor == _PLAIN_TEMPLATE


def _rules(spec: TokenizerSpec) -> JsonObject:
    """Every part of a tokenizer but its vocabulary, in one spelling. A part that is not known here stays."""
    model = spec.model.to_json()
    ignored = ("vocab", "merges", "" if spec.model.unk_token else "fuse_unk")
    return spec.settings | {
        "added_tokens": [asdict(token) for token in spec.added_tokens],
        "normalizer": [step.to_json() for step in spec.normalizer],
        "pre_tokenizer": list(_pre_tokenizer_steps(spec.pre_tokenizer)),
        "post_processor": [step.to_json() for step in spec.post_processor if not _does_nothing(step)],
        # As a decoder, ByteLevel reads no setting.
        "decoder": [{"type": step.type} if isinstance(step, ByteLevel) else step.to_json() for step in spec.decoder],
        "model": {key: value for key, value in model.items() if key not in ignored and (value or key == "unk_id")},
        "merges": model.get("merges"),
        "scores": [score for _, score in spec.model.vocab] if isinstance(spec.model, Unigram) else None,
    }


def value_change(before: Any, after: Any) -> str:
    """`from A to B`, with both cut down to the place where they differ."""
    old_text = json.dumps(before, ensure_ascii=False)
    new_text = json.dumps(after, ensure_ascii=False)
    differing = (at for at, (old, new) in enumerate(zip(old_text, new_text, strict=False)) if old != new)
    start = max(next(differing, 0) - _CONTEXT, 0)
    lead = "…" if start else ""
    return f"from {lead}{shortened(old_text[start:], 48)} to {lead}{shortened(new_text[start:], 48)}"


def rule_changes(old: TokenizerSpec, new: TokenizerSpec, leaving_out: Iterable[str] = ()) -> dict[str, str]:
    before, after = _rules(old), _rules(new)
    return {
        key: f"{TITLES.get(key, f'the {key}')} changed, {value_change(before.get(key), after.get(key))}"
        for key in before | after
        if key not in leaving_out and before.get(key) != after.get(key)
    }


def _as_jinja_reads(template: Any) -> Any:
    """Jinja reads every line ending alike, and drops the last. A config may also hold a list of named templates."""
    if not isinstance(template, str):
        return template
    return template.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")


def _templates(store: Store) -> tuple[Any, Any]:
    """The template in its own file, and the one in the config. Where only one place has it, it stands for both.

    Current releases of transformers prefer the file, and older ones read only the config.
    """
    in_config = _as_jinja_reads(store.json(TOKENIZER_CONFIG).get("chat_template"))
    if CHAT_TEMPLATE not in store.names:
        return in_config, in_config
    in_file = _as_jinja_reads(store.read(CHAT_TEMPLATE).decode("utf-8", "replace"))
    return in_file, in_config or in_file


def _change(before: Any, after: Any) -> Difference:
    if before == after or not (before or after):
        return Difference()
    if not before:
        return Difference(notices=("The tokenizer now has a chat template. That moves no id.",))
    if not after:
        return Difference(("the chat template is gone",))
    return Difference((f"the chat template changed, {value_change(before, after)}",))


def chat_template_changes(old: Store, new: Store) -> Difference:
    """A first template is a notice. Replacing or dropping one is a break."""
    return Difference.combined(map(_change, _templates(old), _templates(new)))


def token_content(value: Any) -> Any:
    """A setting's value with each token as a string. A config may write a token as an object with its `content`."""
    if isinstance(value, list):
        return [token_content(item) for item in value]
    if isinstance(value, dict) and "content" in value:
        return value["content"]
    return value


def _class_name(config: JsonObject) -> str | None:
    name = config.get("tokenizer_class")
    return _SAME_CLASSES.get(str(name), name)


def setting_changes(old: Store, new: Store, old_loaded: Loaded, new_loaded: Loaded) -> Difference:
    """Compare the two configs key by key. A key that one lacks has the value that transformers then gives it.

    The cleaning rules are left to `cleaning_changes`.
    """
    old_config = without_rules(old.json(TOKENIZER_CONFIG))
    new_config = without_rules(new.json(TOKENIZER_CONFIG))
    keys = sorted((old_config.keys() | new_config.keys()) - _BOOKKEEPING - _COMPARED_ONCE_LOADED - {"chat_template"})
    before = old_loaded.attributes([key for key in keys if key not in old_config]) | old_config
    after = new_loaded.attributes([key for key in keys if key not in new_config]) | new_config

    breaks, notices = [], []
    for key in keys:
        was, now = token_content(before.get(key)), token_content(after.get(key))
        if was == now or (key == "processor_class" and was is None):
            continue
        if key in _MOVING_NO_ID:
            notices.append(f"The setting {key} changed, {value_change(was, now)}. That moves no id.")
        else:
            breaks.append(f"the setting {key} changed, {value_change(was, now)}")

    old_class, new_class = _class_name(old_config), _class_name(new_config)
    if old_class and old_class != new_class:
        breaks.append(f"the setting tokenizer_class changed, {value_change(old_class, new_class)}")
    for key in OPAQUE_SETTINGS:
        if old_config.get(key):
            breaks.append(f"the setting {key} points to code or files that hubtok cannot compare")
    return Difference.combined([Difference(tuple(breaks), tuple(notices)), chat_template_changes(old, new)])


def record_changes(what: str, before: JsonObject, after: JsonObject) -> list[str]:
    """Describe each key of two records whose value differs, or that only one of them has."""
    keys = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
    return [f"{what} {key} was {before.get(key)}, and is {after.get(key)}" for key in keys]


def _class_change(old: Loaded, new: Loaded) -> str:
    return f"the tokenizer was a {old.description.class_name}, and is a {new.description.class_name}"


def _special_token_changes(old: Loaded, new: Loaded) -> Iterator[str]:
    before, after = old.description, new.description
    yield from role_changes(before, after)
    if before.specials != after.specials:
        yield f"the special tokens were {listing(before.specials, 6)}, and are {listing(after.specials, 6)}"
    shared = sorted(before.added.keys() & after.added.keys())
    rematched = [token for token in shared if before.added[token] != after.added[token]]
    if rematched:
        yield f"these tokens are matched in text by other rules: {listing(rematched, 6)}"


def _backend_changes(old: Loaded, new: Loaded, same_tokens: bool) -> list[str]:
    """Compare the rules as transformers loads them, and as they stand in the file, which other libraries read."""
    leaving_out = () if same_tokens else PER_TOKEN_RULES
    changes: dict[str, str] = {}
    if old.backend_in_file and new.backend_in_file:
        changes |= rule_changes(old.backend_in_file, new.backend_in_file, leaving_out)
    changes |= rule_changes(old.spec, new.spec, leaving_out)
    return list(changes.values())


def _behaviour_changes(old: Loaded, new: Loaded) -> Iterator[str]:
    """Try both on awkward texts, on their special tokens and on pairs: a net under the comparison of their files."""
    texts = [*PROBES, " a ".join(old.description.specials[:50])]
    before = old.encode(texts, add_special_tokens=True)
    after = new.encode(texts, add_special_tokens=True)
    if before.ids != after.ids:
        yield "the same text gets other ids"
    elif before.changed != after.changed:
        yield "the same ids decode to other text"
    elif old.encode_pairs(list(pairwise(texts))) != new.encode_pairs(list(pairwise(texts))):
        yield "the same pair of texts gets other ids"


def tokenizer_difference(old: Store, new: Store, consumer: Consumer) -> Difference:
    """Compare ids, special tokens, rules and settings. Whether added tokens are a break is for the caller to say."""
    old_loaded, new_loaded = consumer.load(old), consumer.load(new)
    is_same_class = old_loaded.description.class_name == new_loaded.description.class_name
    if bool(old_loaded.backend) != bool(new_loaded.backend) or not (old_loaded.backend or is_same_class):
        return Difference((_class_change(old_loaded, new_loaded),))
    breaks = list(id_changes(old_loaded, new_loaded))
    grew = bool(new_loaded.description.vocab.keys() - old_loaded.description.vocab.keys())
    same_tokens = not breaks and not grew
    breaks += _special_token_changes(old_loaded, new_loaded)
    if old_loaded.backend:
        breaks += _backend_changes(old_loaded, new_loaded, same_tokens)
    settings = setting_changes(old, new, old_loaded, new_loaded)
    breaks += settings.breaks
    if same_tokens and not breaks:
        breaks += _behaviour_changes(old_loaded, new_loaded)
    return Difference(tuple(breaks), settings.notices, grew)


def differences(built: Loaded, loaded: Loaded) -> list[str]:
    """How `loaded` fails to give plain text the ids that `built` gives it.

    `loaded` is the built tokenizer among a repo's other files and settings. They may add to it, with a template, a
    role or a token at the end, but not change it.
    """
    if bool(built.backend) != bool(loaded.backend):
        return [_class_change(built, loaded)]
    found = [*id_changes(built, loaded), *role_changes(built.description, loaded.description, allow_new_roles=True)]
    if built.backend:
        changes = rule_changes(built.spec, loaded.spec)
        found += [changes[key] for key in TEXT_RULES if key in changes]
    if not found and built.encode(PROBES).ids != loaded.encode(PROBES).ids:
        found.append("the same text gets other ids")
    return found
