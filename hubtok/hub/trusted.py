"""Trusted publishing: a token for one repo, which some of the Hub's routes answer with 401."""

import os
from collections.abc import Callable
from pathlib import Path

import httpx2
from huggingface_hub import constants

from hubtok.errors import OutsideError
from hubtok.secrets import remember

issued: set[str] = set()  # the tokens that trusted publishing has given this process


def resource() -> str:
    """What the token is for: `owner/name`, `datasets/owner/name` or an account. Empty without trusted publishing."""
    return os.environ.get("HF_OIDC_RESOURCE", "")


def is_for_a_repo() -> bool:
    return "/" in resource()


def is_for(repo: str, kind: str) -> bool:
    name = repo if kind == "model" else f"{kind}s/{repo}"
    return is_for_a_repo() and resource().lower() == name.lower()


def usable(token: str | None) -> str | None:
    """Check a token, and keep it out of all output from now on. An empty one is None."""
    if not token:
        return None
    remember(token)
    if not (token.isascii() and token.isprintable()):
        raise OutsideError("The Hub token holds characters that no token has. Copy it again.")
    return token


def token_for_reading() -> str | None:
    return usable(os.environ.get("HUBTOK_READ_TOKEN", "").strip())


def plain_token() -> str | None:
    """The token in HF_TOKEN or stored by a login, which `get_token` passes over under trusted publishing."""
    token = os.environ.get("HF_TOKEN") or os.environ.get("HUGGING_FACE_HUB_TOKEN") or ""
    stored = Path(constants.HF_TOKEN_PATH)
    if not token.strip() and stored.is_file():
        token = stored.read_text("utf-8")
    return usable(token.strip())


def _with_token(request: httpx2.Request, token: str | None) -> httpx2.Request:
    headers = httpx2.Headers(request.headers)
    del headers["Authorization"]
    if token:
        headers["Authorization"] = f"Bearer {token}"
    return httpx2.Request(
        request.method, request.url, headers=headers, content=request.read(), extensions=request.extensions
    )


def send_with_fallback(request: httpx2.Request, send: Callable[[httpx2.Request], httpx2.Response]) -> httpx2.Response:
    """Send a request. If it only reads, and trusted publishing's token gets a 401, repeat it without that token.

    The repeat is anonymous, and then with the token that reads inputs. If those are denied too, the first 401 is the
    answer: what a stranger is told about a private repo must not pass for the repo being absent.
    """
    response = send(request)
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if response.status_code != 401 or token not in issued:
        return response
    path = request.url.path
    validates_card = path.endswith("/api/validate-yaml")
    asks_about_token = path.endswith(("/whoami-v2", "/auth-check/write"))
    if asks_about_token or not (validates_card or request.method in ("GET", "HEAD")):
        return response

    response.read()  # which frees its connection
    substitutes: list[str | None] = [None]
    if other_token := token_for_reading() or plain_token():
        substitutes.append(other_token)
    for substitute in substitutes:
        repeated = send(_with_token(request, substitute))
        if repeated.status_code != 401 and repeated.headers.get("X-Error-Code") != "RepoNotFound":
            return repeated
        repeated.close()
    if validates_card:  # `create_commit` would stop here, though the commit itself checks the card again
        return httpx2.Response(200, json={}, request=request)
    return response
