"""A README that people and hubtok share. hubtok owns the marked section and the metadata keys that it sets."""

import io
import re
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from hubtok.errors import RefusedError

README = "README.md"
BEGIN, END = "<!-- hubtok:begin -->", "<!-- hubtok:end -->"
TASK = "tokenization"  # marks hubtok's results in `model-index`

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_REPO_LINE = re.compile(r'^repo = "[^"\n]*"$', re.MULTILINE)


def _front_and_body(data: bytes) -> tuple[str, str]:
    text = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
    front = _FRONT_MATTER.match(text)
    return (front[1], text[front.end() :]) if front else ("", text)


def front_matter(data: bytes) -> str:
    return _front_and_body(data)[0]


class Readme(NamedTuple):
    front: str
    before: str
    section: str | None  # between the markers
    after: str

    @classmethod
    def parse(cls, data: bytes) -> "Readme":
        header, body = _front_and_body(data)
        begins, ends = (list(re.finditer(rf"^[ \t]*{marker}[ \t]*$", body, re.MULTILINE)) for marker in (BEGIN, END))
        if not begins and not ends:
            return cls(header, body, None, "")
        if len(begins) != 1 or len(ends) != 1 or begins[0].start() > ends[0].start():
            raise RefusedError(
                f"{README} must have one {BEGIN} line and then one {END} line, or neither. "
                "As it is, hubtok cannot tell its own text from yours: mend the markers."
            )
        return cls(header, body[: begins[0].start()], body[begins[0].end() : ends[0].start()], body[ends[0].end() :])

    def hashed_part(self) -> bytes:
        """The section, less the repo id in its snippets, whose owner is not known until it is published."""
        return _REPO_LINE.sub("repo", self.section or "").encode("utf-8", "surrogateescape")

    def encode(self) -> bytes:
        front = f"---\n{self.front}---\n" if self.front else ""
        return f"{front}{self.before}{BEGIN}{self.section}{END}{self.after}".encode("utf-8", "surrogateescape")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _joined_index(theirs: list[Any], ours: list[Any]) -> list[Any]:
    """The Hub reads one model from `model-index`: keep its other results, and replace hubtok's."""
    if not theirs or not isinstance(theirs[0], dict):
        return theirs + ours
    results = _as_list(theirs[0].get("results"))
    kept = [result for result in results if not isinstance(result, dict) or result.get("task") != {"type": TASK}]
    if (joined := kept + ours[0]["results"]) != results:
        theirs[0]["results"] = joined
    return theirs


def _joined_front(theirs: str, ours: str) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 30
    try:
        metadata, new, before = yaml.load(theirs), yaml.load(ours) or {}, yaml.load(theirs)
    except (YAMLError, ValueError) as error:
        raise RefusedError(
            f"The metadata atop the published {README} is not valid YAML. Mend it first:\n{error}"
        ) from None
    if metadata is None:
        return theirs + ours
    if not isinstance(metadata, dict):
        raise RefusedError(
            f"The text between the --- lines atop the published {README} is not metadata. Mend it first."
        )
    for key, value in new.items():
        old = _as_list(metadata.get(key))
        if key == "model-index":
            metadata[key] = _joined_index(old, value)
        elif isinstance(value, list):
            old.extend([DoubleQuotedScalarString(item) for item in value if item not in old])
            metadata[key] = old
        else:
            metadata[key] = value
    stream = io.StringIO()
    yaml.dump(metadata, stream)
    return theirs if metadata == before else stream.getvalue()


def merged_readme(published: bytes | None, built: bytes, repo: str) -> bytes:
    ours = Readme.parse(built)
    ours = ours._replace(section=_REPO_LINE.sub(f'repo = "{repo}"', ours.section or ""))
    if published is None:
        return ours.encode()
    theirs = Readme.parse(published)
    if theirs.section is None:
        gap = "\n" if theirs.before.endswith("\n") or not theirs.before else "\n\n"
        theirs = theirs._replace(before=theirs.before + gap, after="\n")
    merged = theirs._replace(front=_joined_front(theirs.front, ours.front), section=ours.section)
    return published if merged == Readme.parse(published) else merged.encode()
