"""The types of what a build records: its inputs and its measurements.

They are typed dictionaries, since `hubtok.json`, `--json` and `Result.measurements` hold them as plain JSON.
"""

from typing import Any, NotRequired, TypedDict

JsonObject = dict[str, Any]  # a document whose shape another program decides, such as a tokenizer.json


class SourceRecord(TypedDict, total=False):
    """What was read from one source: a public Hub dataset at a commit, or only a hash of anything else."""

    label: str  # only if the source has a name, or the recipe has several sources

    dataset: str
    config: str
    split: str
    commit: str
    converted: bool  # the commit is that of the Hub's Parquet conversion

    files: int  # only for local files
    sha256: str


class TokenizerRecord(TypedDict):
    name: str
    commit: NotRequired[str]
    sha256: str


class Inputs(TypedDict, total=False):
    """The commits or hashes of all that a build reads."""

    dataset: list[SourceRecord]
    heldout: list[SourceRecord]
    tokenizer: TokenizerRecord
    base: str
    feature_extractor: str
    merges: str
    chat_template: str
    baselines: dict[str, str]


class TextRecord(TypedDict):
    name: str
    heldout: bool
    whole: bool  # False if it is a sample
    rows: int
    bytes: int


class TrainingRecord(TypedDict):
    """The text that was trained on, after cleaning and without its secrets."""

    rows: int
    bytes: int
    bounds: NotRequired[list[str]]  # the limits of size that applied
    share_percent: NotRequired[float]  # of one source or language: its share of training, by weight or else by size


class AccountRecord(TypedDict):
    """What became of one source's text. An amount has `bytes`, and the `rows` or `files` that are in it whole."""

    source: str
    bytes: int  # the sum of the amounts below
    whole: bool  # False if `max_rows` or `max_bytes` ended the reading
    trained: dict[str, int]
    heldout: dict[str, int]
    left_out: dict[str, dict[str, int]]  # by the reason


class Measurements(TypedDict):
    """The figures that kinds share. Each kind extends this with its own."""

    vocab_size: int
    text: NotRequired[TextRecord]
    training: NotRequired[TrainingRecord]
    accounts: NotRequired[list[AccountRecord]]  # of the sources of `dataset`, and then of `heldout`
    bytes_per_token: NotRequired[float]
    unknown_percent: NotRequired[float]
    baselines: NotRequired[dict[str, JsonObject]]  # other tokenizers' figures on the same text
    sources: NotRequired[dict[str, "Measurements"]]  # the same figures for each label, if there are several sources
    languages: NotRequired[dict[str, "Measurements"]]  # and for each language that the sources name
