"""The regular expressions that mean the same in `tokenizers`, in JavaScript and in tiktoken.

Each has a regex engine of its own. Only syntax that is known to agree is accepted, so a new feature is never trusted.
"""

import re

_ESCAPE = r"\\[pP]\{\w+\}|\\[sSdDrntf]|\\[!-/:-;=?-@\[-`{-~]|\\x[0-7][0-9A-Fa-f]|\\u[0-9A-Fa-f]{4}"
_CLASS = rf"\[\^?(?:{_ESCAPE}|(?!&&|--|~~)[^\\\[\]])+\]"
_REPEAT = r"(?:[*+?]|\{\d+(?:,\d*)?\})"
_SHARED = [
    _ESCAPE,
    _CLASS,
    r"\(\?i:[ -#%-'a-zA-Z|]+\)",  # JavaScript folds the case of ASCII letters only
    r"\((?:\?(?:[:=!]|<[=!]))?(?!\?)",
    rf"{_REPEAT}\??(?![*+?{{])",
    r"[^\\\[\](){}^$*+?]|\)",
]
_JAVASCRIPT = re.compile("|".join([*_SHARED, r"[$^]|\\[AzwWbB]"]))
_TIKTOKEN = re.compile("|".join([*_SHARED, r"\\[Az]|\(\?>|[*+?]\+"]))


def _first_unshared(pattern: str, shared: re.Pattern[str]) -> str | None:
    at = 0
    while at < len(pattern):
        match = shared.match(pattern, at)
        if match is None:
            unit = re.match(r"\[.*?\]|\(\?\w*.|\\.|[*+?]+|\{.*?\}.?|.", pattern[at:], re.DOTALL)
            assert unit
            return unit[0]
        at = match.end()
    return None


def unshared_with_javascript(pattern: str) -> str | None:
    r"""The first piece of syntax that transformers.js may read otherwise, if there is one.

    >>> unshared_with_javascript(r" ?\p{L}++|\s+"), unshared_with_javascript(r" ?\w+")
    ('++', None)
    """
    return _first_unshared(pattern, _JAVASCRIPT)


def unshared_with_tiktoken(pattern: str) -> str | None:
    r"""The first piece of syntax that tiktoken may read otherwise, if there is one.

    >>> unshared_with_tiktoken(r" ?\p{L}++|\s+"), unshared_with_tiktoken(r"\S+$")
    (None, '$')
    """
    return _first_unshared(pattern, _TIKTOKEN)
