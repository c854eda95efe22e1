"""Show any text or token so that a person can read it, and no terminal or page acts on it."""

import math
import re
import unicodedata

from hubtok.secrets import redact, redact_row

# Control characters, line separators, direction overrides, and what no file can hold.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CONTROL_NAMES = {"\t": "TAB", "\n": "LINE FEED", "\r": "CARRIAGE RETURN", "\0": "NULL", "\x1b": "ESCAPE"}
_LONGEST_SECRET = 4000  # characters
_JOINERS = "\u200c\u200d"
_UNSAFE_IN_RAW_STRING = re.compile(r'["`]|<!|\\$')
_LITERAL_ESCAPES = {"\\": "\\\\", '"': '\\"', "`": "\\x60"}


def _escape(char: str) -> str:
    return ascii(char)[1:-1]


def inert(text: str) -> str:
    """`text` on one line, with control characters and direction overrides spelled out."""
    return _ACTIVE.sub(lambda found: _escape(found[0]), text)


def shortened(text: str, most: int = 60) -> str:
    """`text`, cut to `most` characters with an ellipsis if it is longer. No cut leaves a part of a secret."""
    start = redact(text[: most + _LONGEST_SECRET])
    return start if len(start) <= most else start[: most - 1] + "…"


def excerpt(row: str, most: int = 60) -> str:
    """The start of a row of a corpus, for a message, less anything that may be a key or a phone number."""
    return shortened(redact_row(row[: most + _LONGEST_SECRET]), most)


def token_text(token: bytes | str) -> str:
    r"""A token as text: `␣` for a space, `\xe0` for a part of a character, and a dotted circle under a lone mark."""
    text = token.decode("utf-8", "backslashreplace") if isinstance(token, bytes) else token
    # A joiner shapes the letters beside it. With none there, it would be invisible.
    has_visible_text = any(char.isprintable() and char != " " for char in text)
    unescaped = _JOINERS if has_visible_text else ""
    shown = "".join(char if char.isprintable() or char in unescaped else _escape(char) for char in text)
    if text and unicodedata.category(text[0]).startswith("M"):
        shown = "◌" + shown
    return shown.replace(" ", "␣")


def python_literal(text: str) -> str:
    """`text` as Python source that ends no Markdown fence and opens no HTML comment."""
    if "\\" in text and text.isprintable() and not _UNSAFE_IN_RAW_STRING.search(text):
        return f'r"{text}"'
    escaped = "".join(_LITERAL_ESCAPES.get(char, char) if char.isprintable() else _escape(char) for char in text)
    return '"' + escaped.replace("<!", "\\x3c!") + '"'


def character_name(char: str) -> str:
    """A character's code point and its name, such as `U+200D ZERO WIDTH JOINER`."""
    name = _CONTROL_NAMES.get(char) or unicodedata.name(char, "")
    return f"U+{ord(char):04X} {name}".rstrip()


def size_text(count: float) -> str:
    """A number of bytes, in decimal units."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return "1 byte" if count == 1 else f"{count:.0f} bytes"


def percent_text(value: float) -> str:
    """A percentage with three decimals, or as many as it takes to show that it is not zero."""
    decimals = -math.floor(math.log10(value)) if 0 < value < 0.001 else 3
    return f"{value:.{decimals}f}%"
