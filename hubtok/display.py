"""Show any text or token so that a person can read it, and no terminal or page acts on it."""

import math
import re
import unicodedata

_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CONTROL_NAMES = {"\t": "TAB", "\n": "LINE FEED", "\r": "CARRIAGE RETURN", "\0": "NULL", "\x1b": "ESCAPE"}


def _escape(char: str) -> str:
    return ascii(char)[1:-1]


def inert(text: str) -> str:
    """`text` on one line, with control characters and direction overrides spelled out."""
    return _ACTIVE.sub(lambda found: _escape(found[0]), text)


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def token_text(token: bytes | str) -> str:
    r"""A token as text: `␣` for a space, `\xe0` for a part of a character, and a dotted circle under a lone mark."""
    text = token.decode("utf-8", "backslashreplace") if isinstance(token, bytes) else token
    seen = any(char.isprintable() and char != " " for char in text)
    shown = "".join(char if char.isprintable() or (seen and char in "\u200c\u200d") else _escape(char) for char in text)
    carrier = "◌" if text and unicodedata.category(text[0]).startswith("M") else ""
    return carrier + shown.replace(" ", "␣")


def python_literal(text: str) -> str:
    """`text` as Python source that ends no Markdown fence and opens no HTML comment."""
    if "\\" in text and text.isprintable() and not re.search(r'["`]|<!|\\$', text):
        return f'r"{text}"'
    special = {"\\": "\\\\", '"': '\\"', "`": "\\x60"}
    escaped = "".join(special.get(char) or (char if char.isprintable() else _escape(char)) for char in text)
    return '"' + escaped.replace("<!", "\\x3c!") + '"'


def character_name(char: str) -> str:
    return f"U+{ord(char):04X} {_CONTROL_NAMES.get(char) or unicodedata.name(char, '')}".rstrip()


def size_text(count: float) -> str:
    """A number of bytes, in decimal units."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count:.0f} bytes"


def percent_text(value: float) -> str:
    """Three decimals, or as many as it takes to show that it is not zero."""
    return f"{value:.3f}%" if value >= 0.001 or not value else f"{value:.{-math.floor(math.log10(value))}f}%"
