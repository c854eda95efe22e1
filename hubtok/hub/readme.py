"""A README that hubtok shares with people: its section of the text, and its keys of the metadata."""

import io
import re
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from hubtok.errors import RefusedError
from hubtok.records import JsonObject

TASK = "tokenization"  # marks hubtok's results in `model-index`
_INDEX = "model-index"
_DEFAULTS = ("library_name",)  # no recipe sets these, so a person's value wins

Shared = dict[str, list[Any]]  # by key, the values that the recipe sets and that a person had set first

README = "README.md"
BEGIN = "<!-- hubtok:begin -->"
END = "<!-- hubtok:end -->"

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_REPO_LINE = re.compile(r'^repo = "[^"\n]*"$', re.MULTILINE)


def _merged_metadata(
    published: str, built: str, set_before: JsonObject | None, shared_before: Shared
) -> tuple[str, Shared, tuple[str, ...]]:
    """Put the `built` metadata into the `published`, and take out what hubtok `set_before` and sets no longer.

    Lists are joined. With no record of what hubtok set before, a value that it sets now is taken to be its own.
    """
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 1 << 30
    metadata = _parsed(yaml, published)
    ours = _parsed(yaml, built) or {}
    if metadata is None:
        return published + built, {}, ()

    own = _own_values(ours if set_before is None else set_before, shared_before)
    shared = _shared_values(metadata, ours, own)
    for key, values in own.items():
        _remove(metadata, key, [value for value in values if value not in _as_list(ours.get(key))])

    notices = []
    for key, value in ours.items():
        if key == _INDEX:
            metadata[key] = _joined_index(_as_list(metadata.get(key)), value)
        elif isinstance(value, list):
            items = _as_list(metadata.get(key))
            items.extend([DoubleQuotedScalarString(item) for item in value if item not in items])
            metadata[key] = items
        elif metadata.get(key) is None:
            metadata[key] = value
        elif metadata[key] != value and key not in _DEFAULTS:
            notices.append(f"The card's {key} was {metadata[key]}. The recipe replaces it with {value}.")
            metadata[key] = value

    if metadata == _parsed(yaml, published):
        return published, shared, ()
    stream = io.StringIO()
    yaml.dump(metadata, stream)
    return stream.getvalue(), shared, tuple(notices)


def _parsed(yaml: YAML, text: str) -> JsonObject | None:
    try:
        metadata = yaml.load(text)
    except (YAMLError, ValueError) as error:
        raise RefusedError(f"The metadata atop the README is not valid YAML. Fix it first:\n{error}") from None
    if metadata is not None and not isinstance(metadata, dict):
        raise RefusedError("The text between the --- lines atop the README is not metadata. Fix it first.")
    return metadata


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _own_values(set_before: JsonObject, shared_before: Shared) -> dict[str, list[Any]]:
    """The values that are there only because hubtok set them."""
    return {
        key: [item for item in _as_list(value) if item not in shared_before.get(key, [])]
        for key, value in set_before.items()
        if key != _INDEX
    }


def _shared_values(published: JsonObject, built: JsonObject, own: dict[str, list[Any]]) -> Shared:
    """The values that hubtok sets now, and that a person has set already."""
    shared = {}
    for key in sorted(built.keys() - {_INDEX}):
        theirs = [item for item in _as_list(published.get(key)) if item not in own.get(key, [])]
        both = [str(item) for item in _as_list(built[key]) if item in theirs]
        if both:
            shared[key] = both
    return shared


def _remove(metadata: JsonObject, key: str, values: list[Any]) -> None:
    """Take the values out of a key, and the key out if that leaves it with none."""
    items = _as_list(metadata.get(key))
    present = [value for value in values if value in items]
    for value in present:
        items.remove(value)
    if present and not items:
        del metadata[key]


def _joined_index(theirs: list[Any], ours: list[Any]) -> list[Any]:
    """The Hub reads one model from `model-index`: keep its other results, and replace hubtok's."""
    if not theirs or not isinstance(theirs[0], dict):
        return theirs + ours
    results = _as_list(theirs[0].get("results"))
    kept = [result for result in results if not isinstance(result, dict) or result.get("task") != {"type": TASK}]
    joined = kept + ours[0]["results"]
    if joined != results:
        theirs[0]["results"] = joined
    return theirs


def _front_and_body(data: bytes) -> tuple[str, str]:
    text = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    front = _FRONT_MATTER.match(text)
    if not front:
        return "", text
    return front[1], text[front.end() :]


def _marker_lines(marker: str, body: str) -> list[re.Match[str]]:
    return list(re.finditer(rf"^[ \t]*{marker}[ \t]*$", body, re.MULTILINE))


def front_matter(data: bytes) -> str:
    """The YAML between the --- lines atop a README. Empty if it has none."""
    return _front_and_body(data)[0]


class Readme(NamedTuple):
    """A README, split at its metadata and at hubtok's markers."""

    front: str  # the metadata
    before: str
    section: str | None  # between the markers
    after: str

    @classmethod
    def parse(cls, data: bytes) -> "Readme":
        header, body = _front_and_body(data)
        begins, ends = _marker_lines(BEGIN, body), _marker_lines(END, body)
        if not begins and not ends:
            return cls(header, body, None, "")
        if len(begins) != 1 or len(ends) != 1 or begins[0].start() > ends[0].start():
            raise RefusedError(
                f"{README} must have one {BEGIN} line and then one {END} line, or neither. "
                "As it is, hubtok cannot tell its own text from yours: fix the markers."
            )
        (begin,) = begins
        (end,) = ends
        return cls(header, body[: begin.start()], body[begin.end() : end.start()], body[end.end() :])

    def hashed_part(self) -> bytes:
        """The section, less the repo id in its snippets, whose owner is not known until it is published."""
        return _REPO_LINE.sub("repo", self.section or "").encode("utf-8", "surrogateescape")

    def encode(self) -> bytes:
        front = f"---\n{self.front}---\n" if self.front else ""
        return f"{front}{self.before}{BEGIN}{self.section}{END}{self.after}".encode("utf-8", "surrogateescape")


class MergedReadme(NamedTuple):
    data: bytes
    shared_metadata: Shared
    notices: tuple[str, ...]


def merged_readme(
    published: bytes | None, built: bytes, repo: str, set_before: JsonObject | None, shared_before: Shared
) -> MergedReadme:
    """Put hubtok's section and metadata into the published README, and keep all else.

    `set_before` is the metadata that the previous publish set, or None if there is no record of one.
    """
    ours = Readme.parse(built)
    ours = ours._replace(section=_REPO_LINE.sub(f'repo = "{repo}"', ours.section or ""))
    if published is None:
        return MergedReadme(ours.encode(), {}, ())
    _check_is_utf8(published, repo)
    theirs = Readme.parse(published)
    merged = theirs._replace(section=ours.section)
    if theirs.section is None:
        gap = "\n" if theirs.before.endswith("\n") or not theirs.before else "\n\n"
        merged = merged._replace(before=theirs.before + gap, after="\n")
        set_before = set_before or {}  # hubtok has never written here, so all the metadata is a person's
    front, shared, notices = _merged_metadata(theirs.front, ours.front, set_before, shared_before)
    merged = merged._replace(front=front)
    return MergedReadme(published if merged == theirs else merged.encode(), shared, notices)


def _check_is_utf8(published: bytes, repo: str) -> None:
    """The Hub reads a card as UTF-8, and converting one would mean guessing its encoding."""
    try:
        published.decode()
    except UnicodeDecodeError as error:
        line = published.count(b"\n", 0, error.start) + 1
        raise RefusedError(
            f"Line {line} of the {README} of {repo} is not UTF-8, so hubtok cannot add to it without garbling it. "
            "Save it as UTF-8, and publish again."
        ) from None
