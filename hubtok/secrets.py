"""Recognise access tokens, keys and personal addresses, to keep them out of all that hubtok prints or publishes."""

import os
import re
from collections.abc import Iterator

_VARIABLES = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HUBTOK_READ_TOKEN", "HF_OIDC_ID_TOKEN")
_SHORTEST_TOKEN = 8  # hiding anything shorter would garble messages
_TELLING_PART = 16  # characters of a token that occur nowhere by chance
_HIDDEN = "***"
_used: set[str] = set()
_private_words: set[re.Pattern[str]] = set()

# Letters and marks beyond ASCII: of the scripts that have spaces between words, and of those that have none.
_SPACED = "\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u0588\u0591-\u05f2\u0620-\u06d3\u06d5-\u0963\u0966-\u0df3\u10a0-\u135f"
_SPACED += "\u13a0-\u166c\u1e00-\u1fff\u200c\u200d\uac00-\ud7a3"
_UNSPACED = "\u0e01-\u109f\u1780-\u17d3\u3041-\u30ff\u3400-\u9fff"
SPACED_LETTER = f"[A-Za-z0-9_{_SPACED}]"

# A pattern that begins with a run of characters starts only where that run does, so that a search takes linear time.
_ISSUED_KEY = re.compile(
    r"hf_(?:jwt_|oauth_)?[A-Za-z0-9]{30,}[\w.-]*"
    r"|(?<![A-Za-z0-9])(?:"
    r"(?:gh[pousr]|github_pat|npm|gsk|[sr]k_live|[sr]k_test)_\w{20,}"
    r"|(?:glpat|xox[abprs]|pypi|sk-ant|sk-proj)-[\w-]{20,}|sk-[A-Za-z0-9]{20,}|sk-(?=[\w-]{0,99}\d)[\w-]{20,}"
    r"|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{10,}\.[\w.-]{20,})",
    re.ASCII,
)
_URL_LOGIN = re.compile(r"(?<=://)[^\s/]{1,256}(?=@)")
_MAILBOX = rf"[\w.%+\-{_SPACED}]"
_E_MAIL = re.compile(
    rf"(?:(?<!{_MAILBOX}){_MAILBOX}+|[{_UNSPACED}]{{1,16}})@(?:[A-Za-z0-9\-{_SPACED}{_UNSPACED}]{{1,63}}\.){{1,8}}"
    rf"(?:[A-Za-z]{{2,}}|[{_SPACED}]{{2,}}|[{_UNSPACED}]{{2,4}})",
    re.ASCII,
)
_LONG_NUMBER = re.compile(r"\d{10,}|(?<!\d)\d{3,5}(?:-\d{3,7}){2,3}|\+\d[\d-]{9,}")  # in the digits of any script
_LONG_RUN = re.compile(r"[A-Za-z0-9_+/=-]{20,}")
_DIGIT_BESIDE_LETTER = re.compile(r"[0-9](?=[A-Za-z])|[A-Za-z](?=[0-9])")
_CAPITAL_IN_A_WORD = re.compile(r"[a-z][A-Z]")
_WORD = re.compile(r"[A-Z]?[a-z]{4,}")
_UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{8}|[B-DF-HJ-NP-TV-XZ]{8}")
_LABELLED = re.compile(r"[^\s@]@\w|(?i:private key|\b(?:password|passwd|secret|token|key)\s*[:=])")

SHORTEST_SECRET = 10  # characters, unless it has an @
FEWEST_DISTINCT = 6  # characters in a random key. A run of one letter has fewer, and so has DNA.
SECRET_CHARACTER = re.compile(r"[A-Za-z\d_.%+/=:@-]")  # an e-mail address may have others


def remember(token: str) -> None:
    """Note a token that is in use, so that it is hidden from now on."""
    _used.add(token)


def remember_private_words(words: re.Pattern[str]) -> None:
    """Note a recipe's `private_words`, so that they are hidden in rows from now on."""
    _private_words.add(words)


def _known_tokens() -> list[str]:
    """The tokens in use and in the environment, the longest first."""
    values = {*_used, *(os.environ.get(name, "").strip() for name in _VARIABLES)}
    return sorted((value for value in values if len(value) >= _SHORTEST_TOKEN), key=len, reverse=True)


def holds_known_token(data: bytes) -> bool:
    """Whether a file holds one of the run's own tokens, or a long part of one."""
    return any(
        token[start : start + _TELLING_PART].encode() in data
        for token in _known_tokens()
        for start in range(0, max(len(token) - _TELLING_PART, 0) + 1, 4)
    )


def _is_random(run: str) -> bool:
    """Whether a run of letters and digits was drawn at random, as a key is. A long word or a name in code is not."""
    if len(set(run)) < FEWEST_DISTINCT:
        return False
    if len(_DIGIT_BESIDE_LETTER.findall(run)) >= 5 or _UNSPEAKABLE.search(run):
        return True
    in_words = sum(map(len, _WORD.findall(run)))
    capitals = sum(map(str.isupper, run))
    return len(_CAPITAL_IN_A_WORD.findall(run)) >= 3 and capitals >= 0.3 * len(run) and in_words < 0.5 * len(run)


def secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each string that is shaped like a key, an e-mail address or a phone number.

    They come in no order and may overlap. Some are harmless, such as a hash, but none is a word.
    """
    patterns = [_ISSUED_KEY, _LONG_NUMBER, *([_URL_LOGIN, _E_MAIL] if "@" in text else [])]
    for pattern in patterns:
        yield from (found.span() for found in pattern.finditer(text))
    yield from (found.span() for found in _LONG_RUN.finditer(text) if _is_random(found[0]))


def without_login(url: str) -> str:
    """A URL less any user name and password."""
    return re.sub(f"{_URL_LOGIN.pattern}@", "", url)


def redact_tokens(text: str) -> str:
    """`text` with stars for each access token and each login in a URL."""
    for token in _known_tokens():
        text = text.replace(token, _HIDDEN)
    return _URL_LOGIN.sub(_HIDDEN, _ISSUED_KEY.sub(_HIDDEN, text))


def redact(message: str) -> str:
    """Like `redact_tokens`, with e-mail addresses hidden too. A commit's id stays.

    >>> redact("http://me:swordfish@example.org refused asha@example.org")
    'http://***@example.org refused ***'
    """
    message = redact_tokens(message)
    return _E_MAIL.sub(_HIDDEN, message) if "@" in message else message


def redact_row(row: str) -> str:
    """The filter that all shown text of a corpus passes. Any random string in it may be a key."""
    parts = []
    shown_from = 0
    words = [found.span() for pattern in _private_words for found in pattern.finditer(row)]
    for start, end in sorted([*secret_spans(row), *words]):
        if start >= shown_from:
            parts += [row[shown_from:start], _HIDDEN]
        shown_from = max(shown_from, end)
    return redact("".join(parts) + row[shown_from:])


def looks_private(text: str) -> bool:
    """Whether the text holds a secret, or words such as "password:" that may announce one."""
    return bool(_LABELLED.search(text)) or any(secret_spans(text))
