"""A README that people and hubtok share. hubtok owns the marked section and the metadata keys that it sets."""

import re
from typing import NamedTuple

from hubtok.errors import RefusedError
from hubtok.hub.metadata import Shared, merged_metadata
from hubtok.records import JsonObject

README = "README.md"
BEGIN = "<!-- hubtok:begin -->"
END = "<!-- hubtok:end -->"

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_REPO_LINE = re.compile(r'^repo = "[^"\n]*"$', re.MULTILINE)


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
    """A README, cut at its metadata and at hubtok's markers."""

    front: str  # the metadata
    before: str
    section: str | None  # between the markers
    after: str

    @classmethod
    def parse(cls, data: bytes) -> "Readme":
        header, body = _front_and_body(data)
        begins = _marker_lines(BEGIN, body)
        ends = _marker_lines(END, body)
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
        """The README as a file."""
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
    metadata = merged_metadata(theirs.front, ours.front, set_before, shared_before)
    merged = merged._replace(front=metadata.text)
    return MergedReadme(published if merged == theirs else merged.encode(), metadata.shared, metadata.notices)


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
