"""Keep access tokens and other secrets out of everything that hubtok prints or publishes."""

import os
import re

_VARIABLES = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HUBTOK_READ_TOKEN", "HF_OIDC_ID_TOKEN")
_SHAPE = re.compile(r"hf_(?:jwt_|oauth_)?[A-Za-z0-9]{30,}[\w.-]*")
_PRIVATE = re.compile(
    r"[^\s@]@\w"  # an e-mail address, or a password in a URL
    r"|[A-Za-z0-9]{20}"  # longer than nearly any word
    r"|(?=[\w+/=-]{0,19}\d)(?=[\w+/=-]{0,19}[A-Za-z])[A-Za-z0-9_+/=-]{20}"  # a key in groups
    r"|(?i:private key|\b(?:password|passwd|secret|token|key)\s*[:=])"
)
_SHORTEST = 8  # anything shorter is no token, and hiding it would garble messages
_used: set[str] = set()


def remember(token: str) -> None:
    """Note a token that is in use, so that it is hidden from now on."""
    _used.add(token)


def known_secrets() -> list[str]:
    """The tokens in use and in the environment, the longest first."""
    values = {*_used, *(os.environ.get(name, "").strip() for name in _VARIABLES)}
    return sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)


def redact(text: str) -> str:
    """`text` with stars in place of every known token, and of anything shaped like a Hub token."""
    for secret in known_secrets():
        text = text.replace(secret, "***")
    return _SHAPE.sub("***", text)


def looks_private(text: str) -> bool:
    """Whether the text holds something shaped like an access token, a key, a password or an e-mail address."""
    return bool(_PRIVATE.search(text))
