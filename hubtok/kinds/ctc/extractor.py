"""The feature extractor that goes with a CTC vocabulary, and the processor and model classes that go with that."""

from typing import NamedTuple

from hubtok.artifact.store import EXTRACTOR_CONFIG, PROCESSOR_CONFIG, Store
from hubtok.errors import InputError, UnreadableError
from hubtok.kinds.ctc.recipe import CtcOptions
from hubtok.records import JsonObject

_TYPE = "feature_extractor_type"
_WAV2VEC2 = "Wav2Vec2FeatureExtractor"
_NOT_CARRIED = ("processor_class", "name_or_path", "_name_or_path")  # the last two may hold a local path
_DEFAULTS = {
    _TYPE: _WAV2VEC2,
    "feature_size": 1,
    "sampling_rate": 16000,
    "padding_value": 0.0,
    "padding_side": "right",
    "do_normalize": True,
    "return_attention_mask": False,  # the class's default; a fresh vocabulary turns it on
}


class Family(NamedTuple):
    """The models that take one kind of audio features."""

    name: str
    prefix: str  # of its processor, config and model classes
    checkpoint: str  # a pretrained model to start from


_FAMILIES = {
    _WAV2VEC2: Family("wav2vec 2.0", "Wav2Vec2", "facebook/wav2vec2-xls-r-300m"),
    "SeamlessM4TFeatureExtractor": Family("w2v-BERT", "Wav2Vec2Bert", "facebook/w2v-bert-2.0"),
}


def family_of(settings: JsonObject) -> Family:
    """The models that a feature extractor is for."""
    return _FAMILIES.get(str(settings.get(_TYPE)), _FAMILIES[_WAV2VEC2])


def extractor_settings(store: Store) -> JsonObject | None:
    """A store's feature extractor, with the defaults filled in. Newer repos nest it in the processor's file."""
    given = store.json(PROCESSOR_CONFIG).get("feature_extractor") or store.json(EXTRACTOR_CONFIG)
    if not isinstance(given, dict):
        raise UnreadableError(f"The feature_extractor in the {PROCESSOR_CONFIG} of {store.name} is not a JSON object.")
    if not given:
        return None
    settings = {key: value for key, value in given.items() if key not in _NOT_CARRIED}
    usual = settings.get(_TYPE, _WAV2VEC2) == _WAV2VEC2
    return _DEFAULTS | settings if usual else settings


def fresh_extractor(options: CtcOptions) -> JsonObject:
    """wav2vec 2.0's feature extractor, at the recipe's sampling rate."""
    return _DEFAULTS | {"sampling_rate": options.sampling_rate, "return_attention_mask": True}


def check_sampling_rate(options: CtcOptions, settings: JsonObject, owner: str) -> None:
    """Refuse a `sampling_rate` that is not that of `owner`'s feature extractor."""
    rate = settings.get("sampling_rate")
    if "sampling_rate" in options.model_fields_set and options.sampling_rate != rate:
        raise InputError(
            f"options.sampling_rate is {options.sampling_rate!r}, but {owner} has {rate!r}. Remove the option."
        )


def named_extractor(store: Store, options: CtcOptions) -> JsonObject:
    """The settings of `options.feature_extractor`. One that no CTC processor takes is refused."""
    advice = "Set `options.feature_extractor` to a model such as facebook/w2v-bert-2.0, or remove it."
    settings = extractor_settings(store)
    if settings is None or "image_processor_type" in settings:
        raise InputError(f"{store.name} has no {EXTRACTOR_CONFIG} for audio. {advice}")
    if str(settings[_TYPE]) not in _FAMILIES:
        raise InputError(
            f"{store.name} has a {settings[_TYPE]}, and a CTC processor takes a {' or a '.join(_FAMILIES)}. {advice}"
        )
    if "auto_map" in settings:
        raise InputError(f"The feature extractor of {store.name} needs that repo's own code. {advice}")
    settings.setdefault("sampling_rate", _DEFAULTS["sampling_rate"])
    check_sampling_rate(options, settings, store.name)
    return settings
