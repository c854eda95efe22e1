"""Tell what an exception from a Hub request means: a transient error, a refusal, or a fault that is not the Hub's."""

import re
from json import JSONDecodeError
from traceback import walk_tb

import httpx2
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

from hubtok.errors import OutsideError

_XET_STATUS = re.compile(r"HTTP status client error \((4\d\d) ([^)]*)\)")


class Transient(Exception):
    """A failure that may pass. `wait` is how many seconds the server asked for."""

    def __init__(self, message: str, wait: float = 0, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.rate_limited = rate_limited


def _server_reason(error: HfHubHTTPError) -> str:
    return (error.server_message or error.response.reason_phrase).strip().rstrip(".")


def refusal(error: HfHubHTTPError, doing: str) -> OutsideError:
    """The error for an answer that no caller has a better explanation for."""
    status = error.response.status_code
    message = f"The Hub refused to {doing} (HTTP {status}): {_server_reason(error)}."
    if status in (401, 403):
        message += " Check the token with `hf auth whoami`; `hf auth login` stores a new one."
    return OutsideError(message)


def _refused_transfer(status: int, reason: str) -> OutsideError:
    message = f"The Hub refused to transfer a large file (HTTP {status}): {reason}."
    if status in (401, 403):
        message += " Check the storage quota of the repo's owner, and what the token may do."
    return OutsideError(message)


def _libraries_behind(error: Exception) -> set[str]:
    """The packages on the way from hubtok's last call to where the error was raised."""
    packages: set[str] = set()
    for frame, _ in walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package == "hubtok":
            packages.clear()
        else:
            packages.add(package)
    return packages


def _failed_transfer(error: Exception) -> Exception | None:
    """Read the client's report of a large file that failed: LFS chains the cause, and hf_xet gives only text."""
    cause = error.__cause__
    if isinstance(cause, Transient):
        return Transient(str(cause), cause.wait, cause.rate_limited)
    if isinstance(cause, HfHubHTTPError):
        return _refused_transfer(cause.response.status_code, _server_reason(cause))
    if isinstance(cause, Exception):
        return translated(cause)
    found = _XET_STATUS.search(str(error))
    status = int(found[1]) if found else None
    if found and status not in (408, 429):
        return _refused_transfer(int(found[1]), found[2])
    return Transient(f"{type(error).__name__}: {error}", rate_limited=status == 429)


def translated(error: Exception) -> Exception | None:
    """A `Transient` for what the network did, an `OutsideError` for a refusal, and None for any other error.

    The client reports network failures with Python's own exceptions, which hubtok's code may raise too. So these count
    only if they came out of the client.
    """
    if isinstance(error, OfflineModeIsEnabled):
        return OutsideError("This needs the Hub, but HF_HUB_OFFLINE is set. Unset it.")
    if isinstance(error, httpx2.TransportError | httpx2.DecodingError):  # in the middle of a body
        return Transient(f"{type(error).__name__}: {error}")
    libraries = _libraries_behind(error)
    if "httpx2" in libraries and isinstance(error, JSONDecodeError | UnicodeDecodeError):
        return Transient("an answer that is not JSON")
    if "huggingface_hub" not in libraries:
        return None
    if type(error) is RuntimeError or isinstance(error, ConnectionError | TimeoutError):
        return _failed_transfer(error)
    if isinstance(error, ValueError) and str(error).startswith("LFS batch API returned errors"):
        return OutsideError(f"The Hub refused to take a large file. {error}")
    return None
