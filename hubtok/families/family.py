"""What hubtok takes a pretrained model to be, unless its family says otherwise."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from hubtok.errors import InputError
from hubtok.records import JsonObject

PLAIN_CLASS = "PreTrainedTokenizerFast"
# A class with one of these does more than its tokenizer.json says: it switches languages as NLLB's does, fills in the
# middle, takes boxes or entities, or decodes in its own way. A plain tokenizer would lose that.
CLASS_BEHAVIOUR = {"__call__", "_encode_plus", "_decode", "_switch_to_target_mode", "post_process_generation"}


def _numbers_in(config: JsonObject) -> Iterator[tuple[str, int]]:
    """Each whole number in a config and in those inside it, with its key."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _numbers_in(value)
        yield from ((key, one) for one in (value if isinstance(value, list) else [value]) if isinstance(one, int))


class Family:
    """A model whose config.json and tokenizer say all that there is to know, as those of Llama and T5 do."""

    model_types: tuple[str, ...] = ()  # as config.json gives them
    marker = ""  # a token that only its tokenizers have
    tokenizer_class = PLAIN_CLASS  # of an adapted tokenizer. Any other brings its own pattern, which cannot be widened.
    processor_class = ""
    processor_files: tuple[str, ...] = ()  # which go with its tokenizer
    first_special = ""  # if every id below this token is taken for text, so that new tokens must go before it
    id_keys: tuple[str, ...] = ("token_id", "token_ids", "token_index", "words_ids")  # how keys that hold ids end
    card = ""  # the template of a card's "Use it", if a language model's does not suit
    runs_in = ""  # where an adapted model runs, if not where a language model with its tokenizer would
    loaders_tokens: tuple[str, ...] = ()  # ordinary tokens that some runtime looks for, so that trimming keeps them
    pad_is_idle = False  # its pad id only keeps one row from being trained, and marks no position, label or blank

    def __init__(self, config: JsonObject) -> None:
        self.config = config

    def named_ids(self, config: JsonObject) -> Iterator[tuple[str, int]]:
        """The ids that one of its configs cannot do without, each with its key."""
        return ((key, number) for key, number in _numbers_in(config) if str(key).endswith(self.id_keys))

    def meant_tokens(self, config: JsonObject) -> Iterator[tuple[tuple[str, ...], str, int]]:
        """Each id in one of its configs whose token is known by name: its keys, that token, and the id."""
        return iter(())

    def lacking_keys(self, generation: JsonObject) -> list[str]:
        """The keys that `generate` needs, and that this generation config lacks."""
        return []

    def languages(self, ids: Mapping[str, int]) -> range | None:
        """The ids of the tokens that tell the model a text's language, if it has such. A new one goes after them."""
        return None

    def language_token(self, codes: Sequence[str], ids: Mapping[str, int]) -> str:
        """The token of a language that has these codes: the model's own, or else a new one."""
        return next((token for code in codes if (token := f"<|{code}|>") in ids), f"<|{codes[0]}|>")

    def completed(self, settings: Mapping[str, Any], ids: Mapping[str, int]) -> JsonObject:
        """Those of a config's settings that must name new tokens, as they are then."""
        return {}

    def renumbered(self, settings: Mapping[str, Any], new_ids: Mapping[int, int]) -> JsonObject:
        """Those of a config's settings that name ids, with the new ones. A token that is gone need not be suppressed.

        >>> Family({}).renumbered({"eos_token_id": [5, 7], "suppress_tokens": [5, 6], "top_k": 5}, {5: 0, 7: 1})
        {'eos_token_id': [0, 1], 'suppress_tokens': [0]}
        """

        def moved(key: str, value: Any) -> Any:
            if isinstance(value, dict):
                return {name: moved(key, number) for name, number in value.items()}
            if isinstance(value, list | tuple):
                return [moved(key, item) for item in value]
            if not isinstance(value, int) or isinstance(value, bool) or value < 0:
                return value
            if value not in new_ids:
                raise InputError(f"The model's `{key}` has the id {value:,}, which the tokenizer no longer has.")
            return new_ids[value]

        changed: JsonObject = {}
        stated = {key: value for key, value in settings.items() if isinstance(key, str) and value is not None}
        for key, value in stated.items():
            if key.endswith("suppress_tokens"):
                changed[key] = [new_ids[number] for number in value if number in new_ids]
            elif key == "bad_words_ids":
                changed[key] = [moved(key, word) for word in value if new_ids.keys() >= set(word)] or None
            elif key == "forced_decoder_ids":
                changed[key] = [[place, moved(key, number)] for place, number in value]
            elif key == "sequence_bias":
                changed[key] = [[moved(key, word), bias] for word, bias in value]
            elif key.endswith(self.id_keys):
                changed[key] = moved(key, value)
        return changed

    def why_not_adapted(self, class_name: str, own_methods: Collection[str], spare_rows: range) -> str | None:
        """Why the model could not use a tokenizer that is made from its own, which has this class. None if it could."""
        if self.tokenizer_class == PLAIN_CLASS and not CLASS_BEHAVIOUR.isdisjoint(own_methods):
            return f"its model needs what a {class_name} does, and the result would be a plain tokenizer"
        for key, number in _numbers_in(self.config):
            if key == "vocab_offset":
                return f"its model reads every id from {number:,} up as a part of an image or a sound"
            if key.endswith(self.id_keys) and number in spare_rows:
                return f"its config.json has id {number:,} as `{key}`, and a new token would take that id"
        return None

    @property
    def auto_class(self) -> str:
        """The class of transformers with which a card loads the whole model."""
        if self.config.get("vision_config") or self.config.get("model_type") == "vision-encoder-decoder":
            return "AutoModelForImageTextToText"
        if self.config.get("is_encoder_decoder"):
            return "AutoModelForSeq2SeqLM"
        is_masked = any(name.endswith("ForMaskedLM") for name in self.config.get("architectures") or [])
        return "AutoModelForMaskedLM" if is_masked else "AutoModelForCausalLM"
