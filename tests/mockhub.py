"""An in-memory Hugging Face Hub on 127.0.0.1, which the tests reach with the real client.

`seed` stocks a repo, `fault` spoils chosen requests, and `files`, `history` and `log` tell what happened.
`env()` must be applied before huggingface_hub is imported. `python tests/mockhub.py` serves it by itself.

RW_TOKEN writes everywhere and RO_TOKEN only reads. A token from trusted publishing writes one existing repo.
It has no Xet, multipart uploads, pagination, git or .gitignore, and checks only a card's `license`. Its answers are
what huggingface_hub 2.8 parses; it has never been compared with the real Hub.
"""

import base64
import fnmatch
import hashlib
import json
import re
import socket
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

USER = "tester"
RW_TOKEN = "hf_mock_write"
RO_TOKEN = "hf_mock_read"
OIDC_PREFIX = "hf_jwt_mock:"
DATE = "2026-01-01T00:00:00.000Z"
LFS_PATTERNS = [
    "*.safetensors",
    "*.bin",
    "*.model",
    "*.npy",
    "*.npz",
    "*.pt",
    "*.onnx",
    "*.parquet",
    "*.arrow",
    "*.gz",
    "*.zip",
]
LFS_THRESHOLD = 10_000_000
LICENSES = {"apache-2.0", "mit", "cc0-1.0", "cc-by-4.0", "cc-by-sa-3.0", "cc-by-sa-4.0", "other"}  # the Hub has more


class Refusal(Exception):
    """An HTTP error in the Hub's format."""

    def __init__(self, status, message, code=None, headers=None, **extra):
        headers = {"X-Error-Message": message.encode("ascii", "replace").decode(), **(headers or {})}
        if code:
            headers["X-Error-Code"] = code
        self.response = status, {"error": message, **extra}, headers


class Blob:
    def __init__(self, data, lfs):
        self.data, self.lfs = data, lfs
        self.sha256 = hashlib.sha256(data).hexdigest()
        self.pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{self.sha256}\nsize {len(data)}\n"
        stored = self.pointer.encode() if lfs else data
        self.git_oid = hashlib.sha1(b"blob %d\0" % len(stored) + stored).hexdigest()
        self.etag = self.sha256 if lfs else self.git_oid


@dataclass
class Commit:
    sha: str
    parent: str | None
    title: str
    description: str
    tree: dict  # path -> Blob


@dataclass
class Repo:
    kind: str
    id: str
    private: bool = False
    gated: bool = False
    granted: set = field(default_factory=set)  # tokens that may download when gated
    refs: dict = field(default_factory=dict)  # "refs/heads/main" -> sha
    commits: dict = field(default_factory=dict)
    pull_requests: dict = field(default_factory=dict)  # number -> {"title", "status"}

    def find_ref(self, rev):
        return next((r for r in (rev, f"refs/heads/{rev}", f"refs/tags/{rev}") if r in self.refs), None)

    def at(self, rev):
        if ref := self.find_ref(rev):
            return self.commits[self.refs[ref]]
        for sha, commit in self.commits.items():
            if len(rev) >= 5 and sha.startswith(rev):
                return commit
        raise Refusal(404, f"Invalid rev id: {rev}", "RevisionNotFound")

    def commit(self, ref, parent, tree, title, description=""):
        entries = sorted((path, blob.git_oid) for path, blob in tree.items())
        sha = hashlib.sha1(repr((self.id, len(self.commits), parent, title, entries)).encode()).hexdigest()
        self.commits[sha] = Commit(sha, parent, title, description, tree)
        self.refs[ref] = sha
        return sha


@dataclass
class Fault:
    """Applies to requests whose method matches ("*": any) and whose decoded path matches `pattern`."""

    method: str
    pattern: str
    status: int | None = None  # answer with this status ...
    headers: dict | None = None  # ... these headers ...
    message: str = "Injected fault"
    html: bool = False  # ... and an HTML body, as a proxy would
    drop: bool = False  # close the connection without an answer
    applied: bool = False  # carry the request out first, then fail
    delay: float = 0  # seconds to stall before answering
    call: object = None  # run this before the request is handled
    skip: int = 0  # let this many matching requests pass first
    times: int = 1


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object = field(repr=False)
    body: bytes = field(repr=False)
    token: str | None
    status: int | None = None  # stays None when the connection was dropped
    sent: int = 0  # response body bytes

    def json(self):
        return json.loads(self.body or b"{}")

    def flag(self, name):
        return self.query.get(name, [""])[0].lower() in ("1", "true")

    def __str__(self):
        span = f" [{self.headers['Range']}]" if self.headers["Range"] else ""
        return f"{self.method} {self.path}{span} -> {self.status or 'dropped'} in={len(self.body)} out={self.sent}"


API = r"/api/(?P<kind>model|dataset)s/(?P<repo>[^/]+/[^/]+)"
WEB = r"/(?:(?P<kind>dataset)s/)?(?P<repo>[^/]+/[^/]+)"
REV = r"(?P<rev>refs/convert/parquet|refs/pr/\d+|[^/]+)"
ROUTES = []


def route(methods, pattern, access="read"):
    """`access` is what the repo in the URL needs: "read", "download" (gate applies) or "write"."""

    def register(handler):
        ROUTES.append((methods.split(), re.compile(pattern), access, handler))
        return handler

    return register


def is_lfs(path, size, tree):
    lines = tree[".gitattributes"].data.decode().splitlines() if ".gitattributes" in tree else []
    patterns = [line.split()[0] for line in lines if "filter=lfs" in line]
    return size > LFS_THRESHOLD or any(fnmatch.fnmatch(path, p) for p in patterns)


def card_errors(text):
    front = re.match(r"\s*---\r?\n(.*?)\n---", text, re.S)
    found = front and re.search(r"^license: *['\"]?([^'\"\[\r\n]+)", front[1], re.M)
    value = found[1].strip() if found else ""
    return [{"message": f'"license" must be a known id, not "{value}"'}] if value and value not in LICENSES else []


def file_entry(path, blob):
    entry = {"type": "file", "path": path, "size": len(blob.data), "oid": blob.git_oid}
    if blob.lfs:
        entry["lfs"] = {"oid": blob.sha256, "size": len(blob.data), "pointerSize": len(blob.pointer)}
    return entry


def tree_entries(tree):
    folders = {path[:i] for path in tree for i, char in enumerate(path) if char == "/"}
    entries = {path: {"type": "directory", "path": path, "size": 0, "oid": "0" * 40} for path in sorted(folders)}
    return entries | {path: file_entry(path, tree[path]) for path in sorted(tree)}


def ranged(request, data, headers):
    headers = {"Accept-Ranges": "bytes", **headers}
    match = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers["Range"] or "")
    if not match:
        return 200, data, headers
    first, last = match.groups()
    start = int(first) if first else max(len(data) - int(last), 0)
    end = min(int(last) + 1, len(data)) if first and last else len(data)
    if start >= len(data):
        raise Refusal(416, "Range not satisfiable", headers={"Content-Range": f"bytes */{len(data)}"})
    return 206, data[start:end], {**headers, "Content-Range": f"bytes {start}-{end - 1}/{len(data)}"}


class MockHub:
    def __init__(self, port=0, verbose=False):
        self.repos = {}  # (kind, id) -> Repo
        self.lfs = {}  # sha256 -> bytes
        self.faults = []
        self.log = []
        self.verbose = verbose
        self.lock = threading.RLock()
        self.server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.server.hub = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    # ---- for tests

    def env(self, home, token=RW_TOKEN):
        return {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": token,
            "HF_HOME": str(home),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_UPDATE_CHECK": "1",
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }

    def reset(self):
        with self.lock:
            self.repos, self.lfs, self.faults, self.log = {}, {}, [], []

    def seed(self, repo_id, files, kind="model", ref="refs/heads/main", title="seed", **settings):
        """Commit {path: bytes | str | None (delete)}, creating the repo if need be. Returns the sha.

        A new `ref` starts empty, like refs/convert/parquet. `settings`: private, gated, granted.
        """
        with self.lock:
            repo = self.repos.get((kind, repo_id)) or self._create(kind, repo_id)
            vars(repo).update(settings)
            tree = dict(repo.at(ref).tree) if ref in repo.refs else {}
            for path, data in files.items():
                if data is None:
                    del tree[path]
                else:
                    data = data.encode() if isinstance(data, str) else data
                    tree[path] = blob = Blob(data, is_lfs(path, len(data), repo.at("main").tree))
                    if blob.lfs:
                        self.lfs[blob.sha256] = data
            return repo.commit(ref, repo.refs.get(ref), tree, title)

    def fault(self, method, pattern, **options):
        """Queue a `Fault`. The first live one that matches a request applies to it."""
        self.faults.append(Fault(method, pattern, **options))

    def rate_limit(self, method, pattern, seconds=1, **options):
        """Queue a 429 with the Hub's RateLimit headers."""
        headers = {"RateLimit": f'"api";r=0;t={seconds}', "RateLimit-Policy": '"fixed window";"api";q=1000;w=300'}
        self.fault(method, pattern, status=429, headers=headers, **options)

    def files(self, repo_id, rev="main", kind="model"):
        return {path: blob.data for path, blob in sorted(self.repos[kind, repo_id].at(rev).tree.items())}

    def history(self, repo_id, rev="main", kind="model"):
        """Commits, newest first; the last one is the initial commit."""
        repo = self.repos[kind, repo_id]
        commits = [repo.at(rev)]
        while commits[-1].parent:
            commits.append(repo.commits[commits[-1].parent])
        return commits

    def bytes_sent(self, pattern=""):
        return sum(request.sent for request in self.log if re.search(pattern, request.path))

    # ---- dispatch

    def take_fault(self, request):
        with self.lock:
            for fault in self.faults:
                if fault.times and fault.method in ("*", request.method) and re.search(fault.pattern, request.path):
                    if fault.skip:
                        fault.skip -= 1
                        continue
                    fault.times -= 1
                    return fault
        return Fault("*", "")

    def dispatch(self, request, raw_path):
        """Returns (status, body, headers). A handler returns that, or only a body."""
        for methods, pattern, access, handler in ROUTES:
            if request.method in methods and (match := pattern.fullmatch(raw_path)):
                args = {name: unquote(value) for name, value in match.groupdict().items() if value}
                try:
                    with self.lock:
                        if "repo" in args:
                            args["repo"] = self._open(request, args.pop("kind", "model"), args["repo"], access)
                        result = handler(self, request, **args)
                    return result if isinstance(result, tuple) else (200, result, {})
                except Refusal as refusal:
                    return refusal.response
        return Refusal(404, f"mockhub has no route for {request.method} {raw_path}").response

    def _create(self, kind, repo_id):
        repo = self.repos[kind, repo_id] = Repo(kind, repo_id)
        attributes = "".join(f"{p} filter=lfs diff=lfs merge=lfs -text\n" for p in LFS_PATTERNS).encode()
        repo.commit("refs/heads/main", None, {".gitattributes": Blob(attributes, False)}, "initial commit")
        return repo

    def _open(self, request, kind, repo_id, access):
        token, repo = request.token, self.repos.get((kind, repo_id))
        known = token in (RW_TOKEN, RO_TOKEN) or (token or "").startswith(OIDC_PREFIX)
        if token and not known:
            raise Refusal(401, "Invalid credentials in Authorization header")
        writer = token in (RW_TOKEN, f"{OIDC_PREFIX}{kind}:{repo_id}")
        if repo is None or (repo.private and not (writer or token == RO_TOKEN)):
            raise Refusal(404 if token else 401, "Repository not found", "RepoNotFound")
        if access == "download" and repo.gated and token not in repo.granted:
            raise Refusal(403 if token else 401, f"Access to {kind} {repo_id} is restricted.", "GatedRepo")
        if access == "write" and not writer:
            raise Refusal(403 if token else 401, "Forbidden: you must use a write token to upload to a repository.")
        return repo

    def _repo_url(self, kind, repo_id):
        return f"{self.url}/{'datasets/' if kind == 'dataset' else ''}{repo_id}"

    # ---- account

    @route("GET", "/api/whoami-v2")
    def _whoami(self, request):
        if request.token not in (RW_TOKEN, RO_TOKEN):
            raise Refusal(401, "Invalid credentials in Authorization header")
        token = {"displayName": "mock", "role": "write" if request.token == RW_TOKEN else "read"}
        return {"type": "user", "name": USER, "orgs": [], "auth": {"type": "access_token", "accessToken": token}}

    @route("POST", "/oauth/token")
    def _exchange(self, request):
        resource = request.json().get("resource", "")
        kind, repo_id = "dataset" if resource.startswith("datasets/") else "model", resource.removeprefix("datasets/")
        if (kind, repo_id) not in self.repos:
            raise Refusal(400, "invalid_grant", error_description="Repository not found")
        return {"access_token": f"{OIDC_PREFIX}{kind}:{repo_id}", "token_type": "bearer", "expires_in": 3600}

    @route("GET", API + "/auth-check", "download")
    @route("GET", API + "/auth-check/write", "write")
    def _auth_check(self, request, repo):
        return b"OK"

    # ---- writing

    @route("POST", "/api/repos/create")
    def _create_repo(self, request):
        if request.token != RW_TOKEN:
            raise Refusal(403 if request.token == RO_TOKEN else 401, "You don't have the rights to create a repo")
        spec = request.json()
        kind, repo_id = spec.get("type") or "model", f"{spec.get('organization') or USER}/{spec['name']}"
        url = self._repo_url(kind, repo_id)
        if (kind, repo_id) in self.repos:
            raise Refusal(409, f"You already created this {kind} repo", url=url)
        self._create(kind, repo_id).private = spec.get("visibility") == "private" or bool(spec.get("private"))
        return {"url": url, "name": repo_id}

    @route("POST", "/api/validate-yaml")
    def _validate_yaml(self, request):
        errors = card_errors(request.json()["content"])
        return 400 if errors else 200, {"errors": errors, "warnings": []}, {}

    @route("POST", API + f"/preupload/{REV}", "write")
    def _preupload(self, request, repo, rev):
        tree = repo.at(rev).tree
        files = []
        for item in request.json()["files"]:
            path = item["path"]
            mode = "lfs" if is_lfs(path, item["size"], tree) or b"\0" in base64.b64decode(item["sample"]) else "regular"
            known = {"oid": tree[path].etag} if path in tree else {}
            files.append({"path": path, "uploadMode": mode, "shouldIgnore": False, **known})
        return {"files": files}

    @route("POST", WEB + r"\.git/info/lfs/objects/batch", "write")
    def _lfs_batch(self, request, repo):
        objects = request.json()["objects"]
        for item in objects:
            if item["oid"] not in self.lfs:
                item["actions"] = {"upload": {"href": f"{self.url}/_lfs/{item['oid']}"}}
        return {"transfer": "basic", "objects": objects}

    @route("PUT", "/_lfs/(?P<oid>[0-9a-f]{64})")
    def _lfs_put(self, request, oid):
        if hashlib.sha256(request.body).hexdigest() != oid:
            raise Refusal(400, "Content does not match its oid")
        self.lfs[oid] = request.body
        return b""

    @route("POST", API + f"/commit/{REV}", "write")
    def _commit(self, request, repo, rev):
        header, *operations = (json.loads(line) for line in request.body.splitlines() if line)
        header, ref, head = header["value"], repo.find_ref(rev), repo.at(rev)
        if ref is None or ref.startswith("refs/tags/"):
            raise Refusal(404, f"{rev} is not a branch", "RevisionNotFound")
        parent, pr_url = header.get("parentCommit"), None
        if request.flag("create_pr"):
            head = repo.at(parent) if parent else head
            number = 1 + sum(name.startswith("refs/pr/") for name in repo.refs)
            ref, pr_url = f"refs/pr/{number}", f"{self._repo_url(repo.kind, repo.id)}/discussions/{number}"
            repo.pull_requests[number] = {"title": header["summary"], "status": "open"}
        elif parent and not head.sha.startswith(parent):
            raise Refusal(412, "A commit has happened since. Please refresh and try again.")
        tree = dict(head.tree)
        for operation in operations:
            self._apply(tree, operation["key"], operation["value"])
        sha = repo.commit(ref, head.sha, tree, header["summary"], header.get("description", ""))
        commit_url = f"{self._repo_url(repo.kind, repo.id)}/commit/{sha}"
        return {"success": True, "commitOid": sha, "commitUrl": commit_url, "pullRequestUrl": pr_url}

    def _apply(self, tree, key, value):
        path = value["path"]
        if key == "file":
            tree[path] = Blob(base64.b64decode(value["content"]), False)
            if path == "README.md" and (errors := card_errors(tree[path].data.decode())):
                raise Refusal(400, errors[0]["message"])
        elif key == "lfsFile":
            if value["oid"] not in self.lfs:
                raise Refusal(400, f"LFS pointer for {path} points to a file that does not exist")
            tree[path] = Blob(self.lfs[value["oid"]], True)
        elif key in ("deletedFile", "deletedFolder"):
            prefix = path.rstrip("/") + "/"
            doomed = [p for p in tree if (p == path if key == "deletedFile" else p.startswith(prefix))]
            if not doomed:
                raise Refusal(404, "A file with this name doesn't exist", "EntryNotFound")
            for name in doomed:
                del tree[name]
        else:
            raise Refusal(400, f"Unknown operation {key}")

    @route("POST", API + f"/tag/{REV}", "write")
    def _create_tag(self, request, repo, rev):
        return self._create_ref(repo, f"refs/tags/{request.json()['tag']}", rev)

    @route("POST", API + "/branch/(?P<name>[^/]+)", "write")
    def _create_branch(self, request, repo, name):
        return self._create_ref(repo, f"refs/heads/{name}", request.json().get("startingPoint", "main"))

    def _create_ref(self, repo, ref, rev):
        if ref in repo.refs:
            raise Refusal(409, "Reference already exists")
        repo.refs[ref] = repo.at(rev).sha
        return {}

    @route("DELETE", API + "/(?P<what>tag|branch)/(?P<name>[^/]+)", "write")
    def _delete_ref(self, request, repo, what, name):
        if not repo.refs.pop(f"refs/{'tags' if what == 'tag' else 'heads'}/{name}", None):
            raise Refusal(404, f"Invalid rev id: {name}", "RevisionNotFound")
        return {}

    # ---- reading

    @route("GET", API + f"(?:/revision/{REV})?")
    def _info(self, request, repo, rev="main"):
        commit, siblings = repo.at(rev), []
        for path, blob in sorted(commit.tree.items()):
            siblings.append({"rfilename": path})
            if request.flag("blobs"):
                siblings[-1].update(size=len(blob.data), blobId=blob.git_oid)
                if blob.lfs:
                    siblings[-1]["lfs"] = {**file_entry(path, blob)["lfs"], "sha256": blob.sha256}
        facts = {"private": repo.private, "gated": repo.gated and "manual", "lastModified": DATE, "tags": []}
        return {"id": repo.id, "author": repo.id.split("/")[0], "sha": commit.sha, "siblings": siblings, **facts}

    @route("GET", API + "/refs")
    def _refs(self, request, repo):
        groups = {"branches": "heads", "tags": "tags", "converts": "convert", "pullRequests": "pr"}
        refs = [{"name": ref.split("/", 2)[2], "ref": ref, "targetCommit": sha} for ref, sha in repo.refs.items()]
        for entry in refs:  # the Hub can list an annotated tag's own object id here, not its commit
            if entry["ref"].startswith("refs/tags/"):
                entry["targetCommit"] = hashlib.sha1(repr(entry).encode()).hexdigest()
        return {key: [r for r in refs if r["ref"].split("/")[1] == group] for key, group in groups.items()}

    @route("GET", API + "/discussions")
    def _discussions(self, request, repo):
        wanted = request.query.get("status", ["all"])[0]
        shared = {"author": {"name": USER}, "createdAt": DATE, "repo": {"name": repo.id, "type": repo.kind}}
        found = [
            {"num": number, "isPullRequest": True, **shared, **facts}
            for number, facts in repo.pull_requests.items()
            if wanted in ("all", facts["status"])
        ]
        return {"count": len(found), "start": 0, "discussions": found}

    @route("GET", API + f"/commits/{REV}")
    def _commits(self, request, repo, rev):
        return [
            {"id": c.sha, "title": c.title, "message": c.description, "date": DATE, "authors": [{"user": USER}]}
            for c in self.history(repo.id, rev, repo.kind)
        ]

    @route("GET", API + f"/tree/{REV}(?:/(?P<folder>.*))?")
    def _tree(self, request, repo, rev, folder=""):
        prefix = folder.strip("/") + "/" if folder else ""
        below = [e for path, e in tree_entries(repo.at(rev).tree).items() if path.startswith(prefix)]
        if folder and not below:
            raise Refusal(404, f"{folder} does not exist on {rev}", "EntryNotFound")
        return [e for e in below if request.flag("recursive") or "/" not in e["path"][len(prefix) :]]

    @route("POST", API + f"/paths-info/{REV}")
    def _paths_info(self, request, repo, rev):
        form = request.json() if request.body.startswith(b"{") else parse_qs(request.body.decode())
        entries = tree_entries(repo.at(rev).tree)
        return [entries[path] for path in form.get("paths", []) if path in entries]

    @route("GET HEAD", WEB + f"/resolve/{REV}/(?P<path>.+)", "download")
    def _resolve(self, request, repo, rev, path):
        """LFS files are served in place, where the real Hub redirects to a CDN."""
        commit = repo.at(rev)
        headers = {"X-Repo-Commit": commit.sha}
        if path not in commit.tree:
            raise Refusal(404, "Entry not found", "EntryNotFound", headers)
        blob = commit.tree[path]
        headers["ETag"] = f'"{blob.etag}"'
        if blob.lfs:
            headers.update({"X-Linked-Etag": f'"{blob.sha256}"', "X-Linked-Size": str(len(blob.data))})
        return ranged(request, blob.data, headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def serve(self):
        hub, url = self.server.hub, urlsplit(self.path)
        token = (self.headers["Authorization"] or "").removeprefix("Bearer ") or None
        request = Request(self.command, unquote(url.path), parse_qs(url.query), self.headers, self.read_body(), token)
        hub.log.append(request)
        fault = hub.take_fault(request)
        if fault.call:
            fault.call()
        if fault.applied or not (fault.status or fault.drop):
            response = hub.dispatch(request, url.path)
        if fault.status and fault.html:
            response = (
                fault.status,
                b"<html>Gateway error</html>",
                {"Content-Type": "text/html"} | (fault.headers or {}),
            )
        elif fault.status:
            response = Refusal(fault.status, fault.message, headers=fault.headers).response
        time.sleep(fault.delay)
        try:
            if fault.drop:
                self.close_connection = True
                self.connection.shutdown(socket.SHUT_RDWR)
            else:
                self.answer(request, *response)
        except OSError:  # the client went away
            self.close_connection = True
        if hub.verbose:
            print(request, flush=True)

    def answer(self, request, status, body, headers):
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
        request.status, request.sent = status, 0 if request.method == "HEAD" else len(body)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if request.sent:
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve


if __name__ == "__main__":
    with MockHub(int(sys.argv[1]) if len(sys.argv) > 1 else 0, verbose=True) as mock:
        print("export", *(f"{name}={value}" for name, value in mock.env("$(mktemp -d)").items()), flush=True)
        threading.Event().wait()
