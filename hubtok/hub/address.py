"""Requests to a Hub repo at one commit: its files, parts of them, and its paged listing. Each answer is checked."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import httpx2
from huggingface_hub import constants, get_session, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from hubtok.hub.access import explained
from hubtok.hub.client import Transient, call, read_token, write_token
from hubtok.hub.hashes import Entry

T = TypeVar("T")
LISTING_TIMEOUT_FACTOR = 5  # the Hub can be slow to list a large repo


@dataclass(frozen=True)
class Address:
    """Enough to read a file, on this machine or another. It holds no token."""

    repo: str
    kind: str  # "model" or "dataset"
    commit: str
    own: bool = False  # the repo being published, read with the token that writes it

    def token(self) -> str | None:
        return write_token() if self.own else read_token(self.repo, self.kind)

    def ask(self, request: Callable[[], T], timeout_factor: float = 1) -> T:
        """Make a request about this repo with retries, and explain a refusal."""
        try:
            return call(request, timeout_factor=timeout_factor)
        except HfHubHTTPError as error:
            raise explained(error, self.repo, self.kind, self.commit) from None

    def read(self, name: str, entry: Entry) -> bytes:
        """Download a whole file, again if it is not the one that is listed."""

        def download() -> bytes:
            response = self._get(self._file_url(name))
            _check_whole(response, name, entry)
            return response.content

        return self.ask(download)

    def read_range(self, name: str, entry: Entry, start: int, end: int) -> bytes:
        """Download the bytes from `start` up to `end`. No hash is listed for those, so the headers are checked."""

        def download() -> bytes:
            headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
            response = self._get(self._file_url(name), headers)
            if response.status_code != 206:  # a server may ignore the range, and send all
                _check_whole(response, name, entry)
                return response.content[start:end]
            given = response.headers.get("Content-Range", "")
            if given not in (f"bytes {start}-{end - 1}/{entry.size}", f"bytes {start}-{end - 1}/*"):
                raise Transient(f"other bytes of {name} than were asked for")
            if len(response.content) != end - start:
                raise Transient(f"{len(response.content):,} of {end - start:,} bytes of {name}")
            return response.content

        return self.ask(download)

    def list_tree(self) -> dict[str, Entry]:
        """List all files, page by page. A page that fails is asked for again by itself."""
        files: dict[str, Entry] = {}
        query: bytes | None = b"recursive=true"
        while query is not None:
            page, query = self.ask(partial(self._tree_page, query), LISTING_TIMEOUT_FACTOR)
            files.update(page)
        return files

    def _tree_page(self, query: bytes) -> tuple[dict[str, Entry], bytes | None]:
        """The files on one page, and the query for the next. A link's host is not followed: it would get the token."""
        url = f"{constants.ENDPOINT}/api/{self.kind}s/{self.repo}/tree/{self.commit}?{query.decode()}"
        response = self._get(url)
        items = response.json()
        if not isinstance(items, list):
            raise Transient("an answer that is not a listing")
        files = {}
        for item in items:
            if item["type"] != "file":
                continue
            lfs = item.get("lfs")
            listed_hash = lfs.get("oid") if lfs else item.get("oid")
            files[item["path"]] = Entry(item.get("size") or 0, listed_hash, bool(lfs))
        next_page = response.links.get("next", {}).get("url")
        return files, httpx2.URL(next_page).query if next_page else None

    def _file_url(self, name: str) -> str:
        return hf_hub_url(self.repo, name, repo_type=self.kind, revision=self.commit)

    def _get(self, url: str, headers: dict[str, str] | None = None) -> httpx2.Response:
        response = get_session().get(url, headers=build_hf_headers(token=self.token() or False, headers=headers))
        hf_raise_for_status(response)
        return response


def _check_whole(response: httpx2.Response, name: str, entry: Entry) -> None:
    """Raise `Transient` unless the answer is the listed file. Where no hash can tell, a web page is not."""
    if response.status_code != 200:
        raise Transient(f"HTTP {response.status_code} in place of {name}")
    if not entry.matches(response.content):
        raise Transient(f"a download of {name} that does not match the listed {'hash' if entry.has_hash else 'size'}")
    is_web_page = response.headers.get("Content-Type", "").startswith("text/html")
    if is_web_page and not entry.has_hash and not name.lower().endswith((".html", ".htm")):
        raise Transient(f"a web page in place of {name}")
