"""An in-memory Hugging Face Hub on 127.0.0.1, which the tests reach with the real client.

`seed` stocks a repo, `merge` merges a pull request, and `files`, `history` and `log` tell what happened. `fault`,
`rate_limit` and `refuse_trusted_token` spoil chosen requests. The settings in `MockHub.reset` make it another kind of
server: one with no pull requests, no hashes, or short listings.
`env()` must be applied before huggingface_hub is imported. `python tests/mockhub.py` serves it by itself.

RW_TOKEN, BROWSER_TOKEN and FINE_TOKEN write everywhere, and differ in the role that `whoami` gives. RO_TOKEN only
reads. A token from trusted publishing writes one existing repo.

It has no Xet, multipart uploads, git or .gitignore, pages only the tree listing, and checks only a card's `license`.
Its answers are what huggingface_hub 2.8 parses; it has never been compared with the real Hub.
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
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

USER = "tester"
RW_TOKEN = "hf_mock_write"
RO_TOKEN = "hf_mock_read"
BROWSER_TOKEN = "hf_mock_browser"
FINE_TOKEN = "hf_mock_fine"
WRITE_TOKENS = (RW_TOKEN, BROWSER_TOKEN, FINE_TOKEN)
ROLES = {RW_TOKEN: "write", RO_TOKEN: "read", FINE_TOKEN: "fineGrained", BROWSER_TOKEN: None}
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
    def __init__(self, data, lfs, git_hash=hashlib.sha1):
        self.data, self.lfs = data, lfs
        self.sha256 = hashlib.sha256(data).hexdigest()
        self.pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{self.sha256}\nsize {len(data)}\n"
        stored = self.pointer.encode() if lfs else data
        self.git_oid = git_hash(b"blob %d\0" % len(stored) + stored).hexdigest()
        self.etag = self.sha256 if lfs else self.git_oid


@dataclass
class Commit:
    sha: str
    parent: str | None
    title: str
    description: str
    tree: dict  # path -> Blob
    merged: str | None = None  # the second parent of a merge


@dataclass
class Repo:
    kind: str
    id: str
    private: bool = False
    gated: bool = False
    sha256: bool = False  # git's ids are SHA-256, not SHA-1
    discussions: bool = True  # False: the owner has turned them off, and pull requests with them
    granted: set = field(default_factory=set)  # tokens that may download when gated
    refs: dict = field(default_factory=dict)  # "refs/heads/main" -> sha
    commits: dict = field(default_factory=dict)
    # number -> {"title", "status", "description" (the first comment), "comments" (later ones), "author", "target"}
    pull_requests: dict = field(default_factory=dict)

    @property
    def git_hash(self):
        return hashlib.sha256 if self.sha256 else hashlib.sha1

    def blob(self, data, lfs=False):
        return Blob(data, lfs, self.git_hash)

    def ancestors(self, sha):
        """The ids of a commit and of all that it descends from."""
        found = set()
        pending = [sha]
        while pending:
            commit = self.commits[pending.pop()]
            found.add(commit.sha)
            pending += [parent for parent in (commit.parent, commit.merged) if parent and parent not in found]
        return found

    def merge_base(self, ours, theirs):
        common = self.ancestors(ours) & self.ancestors(theirs)
        return next(commit for commit in reversed(self.commits.values()) if commit.sha in common)

    def three_way_merge(self, number):
        """The tree that merging a pull request gives, and the files that both sides changed differently."""
        ours = self.at(self.pull_requests[number]["target"])
        theirs = self.at(f"refs/pr/{number}")
        base = self.merge_base(ours.sha, theirs.sha)
        tree = dict(ours.tree)
        conflicts = []
        for path in sorted(base.tree.keys() | theirs.tree.keys()):
            old = base.tree[path].data if path in base.tree else None
            current = ours.tree[path].data if path in ours.tree else None
            proposed = theirs.tree[path].data if path in theirs.tree else None
            if proposed in (old, current):
                continue
            if current != old:
                conflicts.append(path)
            elif proposed is None:
                del tree[path]
            else:
                tree[path] = theirs.tree[path]
        return tree, conflicts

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
        sha = self.git_hash(repr((self.id, len(self.commits), parent, title, entries)).encode()).hexdigest()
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
    html: bool = False  # ... and an HTML body, as a proxy would; with status=200, as a login portal would
    body: bytes | None = None  # ... or this body
    spoil: object = None  # change the real answer's body with this function, and keep its status and headers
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
DISCUSSION = API + r"/discussions/(?P<number>\d+)"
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


def event(number, index, kind, data, author=USER):
    """An event of a discussion. Its id ends with `index`, which for a comment is its place among the comments."""
    return {
        "id": f"{number:012x}{index:012x}",
        "type": kind,
        "createdAt": DATE,
        "author": {"name": author},
        "data": data,
    }


def comment_event(number, index, text, author=USER):
    return event(number, index, "comment", {"edited": False, "hidden": False, "latest": {"raw": text}}, author)


def discussion_summary(repo, number):
    facts = repo.pull_requests[number]
    return {
        "num": number,
        "title": facts["title"],
        "status": facts["status"],
        "isPullRequest": True,
        "author": {"name": facts["author"]},
        "createdAt": DATE,
        "repo": {"name": repo.id, "type": repo.kind},
    }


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
        self.verbose = verbose
        self.lock = threading.RLock()
        self.reset()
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
        """Forget everything, and put back the settings, which a test may assign to."""
        with self.lock:
            self.repos = {}  # (kind, id) -> Repo
            self.lfs = {}  # sha256 -> bytes
            self.faults = []
            self.renamed = {}  # an old repo id -> the new one, to which requests are redirected
            self.log = []
            self.trusted_token_refusals = []  # patterns of paths
            self.has_pull_requests = True  # False: no discussion routes, no refs/pr/N, and create_pr is ignored
            self.has_discussion_routes = True  # False: those routes answer 404, but refs/pr/N work
            self.lists_hashes = True  # False: listings give sizes only, as some mirrors' do
            self.max_siblings = 100_000  # a repo's info names no more files than this
            self.tree_page_size = 1000

    def seed(self, repo_id, files, kind="model", ref="refs/heads/main", title="seed", **settings):
        """Commit {path: bytes | str | None (delete)}, creating the repo if need be. Returns the sha.

        A new `ref` starts empty, like refs/convert/parquet. `settings`: private, gated, granted, discussions, and
        for a new repo sha256.
        """
        with self.lock:
            repo = self.repos.get((kind, repo_id)) or self._create(kind, repo_id, settings.get("sha256", False))
            assert settings.get("sha256", repo.sha256) == repo.sha256, "a repo's kind of id is set when it is made"
            vars(repo).update(settings)
            tree = dict(repo.at(ref).tree) if ref in repo.refs else {}
            for path, data in files.items():
                if data is None:
                    del tree[path]
                else:
                    data = data.encode() if isinstance(data, str) else data
                    tree[path] = blob = repo.blob(data, is_lfs(path, len(data), repo.at("main").tree))
                    if blob.lfs:
                        self.lfs[blob.sha256] = data
            return repo.commit(ref, repo.refs.get(ref), tree, title)

    def merge(self, repo_id, number):
        """Merge a pull request into its target, file by file. Returns the sha; a conflict is an AssertionError."""
        with self.lock:
            repo = self.repos["model", repo_id]
            facts = repo.pull_requests[number]
            assert facts["status"] == "open", f"pull request {number} is {facts['status']}"
            tree, conflicts = repo.three_way_merge(number)
            assert not conflicts, f"pull request {number} conflicts in {', '.join(conflicts)}"
            sha = repo.commit(facts["target"], repo.refs[facts["target"]], tree, f"{facts['title']} (#{number})")
            repo.commits[sha].merged = repo.refs[f"refs/pr/{number}"]
            facts["status"] = "merged"
            return sha

    def refuse_trusted_token(self, pattern):
        """From now on, paths that match answer a token from trusted publishing with 401, and all others as usual."""
        self.trusted_token_refusals.append(pattern)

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
        trusted = (request.token or "").startswith(OIDC_PREFIX)
        if trusted and any(re.search(pattern, request.path) for pattern in self.trusted_token_refusals):
            return Refusal(401, "Invalid username or password.").response
        for methods, pattern, access, handler in ROUTES:
            if request.method in methods and (match := pattern.fullmatch(raw_path)):
                args = {name: unquote(value) for name, value in match.groupdict().items() if value}
                if args.get("repo") in self.renamed:
                    query = urlencode(request.query, doseq=True)
                    moved = raw_path.replace(args["repo"], self.renamed[args["repo"]], 1)
                    return 307, b"", {"Location": f"{moved}?{query}" if query else moved}
                try:
                    with self.lock:
                        if "repo" in args:
                            args["repo"] = self._open(request, args.pop("kind", "model"), args["repo"], access)
                        result = handler(self, request, **args)
                    return result if isinstance(result, tuple) else (200, result, {})
                except Refusal as refusal:
                    return refusal.response
        return Refusal(404, f"mockhub has no route for {request.method} {raw_path}").response

    def _create(self, kind, repo_id, sha256=False):
        repo = self.repos[kind, repo_id] = Repo(kind, repo_id, sha256=sha256)
        attributes = "".join(f"{p} filter=lfs diff=lfs merge=lfs -text\n" for p in LFS_PATTERNS).encode()
        repo.commit("refs/heads/main", None, {".gitattributes": repo.blob(attributes)}, "initial commit")
        return repo

    def _open(self, request, kind, repo_id, access):
        token, repo = request.token, self.repos.get((kind, repo_id))
        known = token in ROLES or (token or "").startswith(OIDC_PREFIX)
        if token and not known:
            raise Refusal(401, "Invalid credentials in Authorization header")
        writer = token in (*WRITE_TOKENS, f"{OIDC_PREFIX}{kind}:{repo_id}")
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
        if request.token not in ROLES:
            raise Refusal(401, "Invalid credentials in Authorization header")
        if role := ROLES[request.token]:
            auth = {"type": "access_token", "accessToken": {"displayName": "mock", "role": role}}
        else:
            auth = {"type": "oauth", "expiresAt": DATE}
        return {"type": "user", "name": USER, "orgs": [], "auth": auth}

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
        if request.token not in WRITE_TOKENS:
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
        proposal = None
        if request.flag("create_pr") and self.has_pull_requests:
            if not repo.discussions:
                raise Refusal(403, "Discussions are disabled for this repo")
            head = repo.at(parent) if parent else head
            number = 1 + sum(name.startswith("refs/pr/") for name in repo.refs)
            proposal = {
                "title": header["summary"],
                "status": "open",
                "description": header.get("description", ""),
                "comments": [],
                "author": USER,
                "target": ref,
            }
            ref, pr_url = f"refs/pr/{number}", f"{self._repo_url(repo.kind, repo.id)}/discussions/{number}"
        elif parent and not head.sha.startswith(parent):
            raise Refusal(412, "A commit has happened since. Please refresh and try again.")
        tree = dict(head.tree)
        for operation in operations:
            self._apply(repo, tree, operation["key"], operation["value"])
        if proposal:
            repo.pull_requests[number] = proposal
        sha = repo.commit(ref, head.sha, tree, header["summary"], header.get("description", ""))
        commit_url = f"{self._repo_url(repo.kind, repo.id)}/commit/{sha}"
        return {"success": True, "commitOid": sha, "commitUrl": commit_url, "pullRequestUrl": pr_url}

    def _apply(self, repo, tree, key, value):
        path = value["path"]
        if key == "file":
            tree[path] = repo.blob(base64.b64decode(value["content"]))
            if path == "README.md" and (errors := card_errors(tree[path].data.decode())):
                raise Refusal(400, errors[0]["message"])
        elif key == "lfsFile":
            if value["oid"] not in self.lfs:
                raise Refusal(400, f"LFS pointer for {path} points to a file that does not exist")
            tree[path] = repo.blob(self.lfs[value["oid"]], lfs=True)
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
        for path, blob in sorted(commit.tree.items())[: self.max_siblings]:
            siblings.append({"rfilename": path})
            if request.flag("blobs"):
                siblings[-1]["size"] = len(blob.data)
            if request.flag("blobs") and self.lists_hashes:
                siblings[-1]["blobId"] = blob.git_oid
                if blob.lfs:
                    siblings[-1]["lfs"] = {**file_entry(path, blob)["lfs"], "sha256": blob.sha256}
        facts = {"private": repo.private, "gated": repo.gated and "manual", "lastModified": DATE, "tags": []}
        return {"id": repo.id, "author": repo.id.split("/")[0], "sha": commit.sha, "siblings": siblings, **facts}

    @route("GET", API + "/refs")
    def _refs(self, request, repo):
        groups = {"branches": "heads", "tags": "tags", "converts": "convert", "pullRequests": "pr"}
        if not self.has_pull_requests:
            del groups["pullRequests"]
        refs = [{"name": ref.split("/", 2)[2], "ref": ref, "targetCommit": sha} for ref, sha in repo.refs.items()]
        for entry in refs:  # the Hub can list an annotated tag's own object id here, not its commit
            if entry["ref"].startswith("refs/tags/"):
                entry["targetCommit"] = repo.git_hash(repr(entry).encode()).hexdigest()
        return {key: [r for r in refs if r["ref"].split("/")[1] == group] for key, group in groups.items()}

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
        entries = [e for e in below if request.flag("recursive") or "/" not in e["path"][len(prefix) :]]
        if not self.lists_hashes:
            entries = [{key: entry[key] for key in ("type", "path", "size")} for entry in entries]
        start = int(request.query.get("cursor", ["0"])[0])
        end = start + self.tree_page_size
        headers = {}
        if end < len(entries):
            query = urlencode({**request.query, "cursor": end}, doseq=True)
            path = f"/api/{repo.kind}s/{repo.id}/tree/{quote(rev, safe='')}/{quote(folder)}".rstrip("/")
            headers["Link"] = f'<{self.url}{path}?{query}>; rel="next"'
        return 200, entries[start:end], headers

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

    # ---- discussions

    def _check_discussions(self, repo):
        if not (self.has_pull_requests and self.has_discussion_routes):
            raise Refusal(404, "This server has no discussions")
        if not repo.discussions:
            raise Refusal(403, "Discussions are disabled for this repo")

    def _pull_request(self, repo, number):
        self._check_discussions(repo)
        if int(number) not in repo.pull_requests:
            raise Refusal(404, f"No discussion found matching num #{number}")
        return repo.pull_requests[int(number)]

    @route("GET", API + "/discussions")
    def _discussions(self, request, repo):
        self._check_discussions(repo)
        found = []
        for number, facts in repo.pull_requests.items():
            status = "open" if facts["status"] == "open" else "closed"
            if request.query.get("status", ["all"])[0] not in ("all", status):
                continue
            if request.query.get("author", [facts["author"]])[0] == facts["author"]:
                found.append(discussion_summary(repo, number))
        return {"count": len(found), "start": 0, "discussions": found}

    @route("GET", DISCUSSION)
    def _discussion(self, request, repo, number):
        facts = self._pull_request(repo, number)
        number = int(number)
        events = [comment_event(number, 0, facts["description"], facts["author"])]
        events += [comment_event(number, index, text) for index, text in enumerate(facts["comments"], start=1)]
        _, conflicts = repo.three_way_merge(number)
        details = {"events": events, "changes": {"base": facts["target"]}, "filesWithConflicts": conflicts}
        return discussion_summary(repo, number) | details

    @route("POST", DISCUSSION + "/comment", "write")
    def _comment(self, request, repo, number):
        comments = self._pull_request(repo, number)["comments"]
        comments.append(request.json()["comment"])
        return {"newMessage": comment_event(int(number), len(comments), comments[-1])}

    @route("POST", DISCUSSION + "/comment/(?P<comment>[0-9a-f]{24})/edit", "write")
    def _edit_comment(self, request, repo, number, comment):
        facts = self._pull_request(repo, number)
        index = int(comment[12:], 16)
        text = request.json()["content"]
        if int(comment[:12], 16) != int(number) or index > len(facts["comments"]):
            raise Refusal(404, "Comment not found")
        if index == 0:
            facts["description"] = text
        else:
            facts["comments"][index - 1] = text
        return {"updatedComment": comment_event(int(number), index, text)}

    @route("POST", DISCUSSION + "/status", "write")
    def _change_status(self, request, repo, number):
        facts = self._pull_request(repo, number)
        if facts["status"] == "merged":
            raise Refusal(400, "A merged pull request cannot change its status")
        change = request.json()
        facts["status"] = change["status"]
        if "comment" in change:
            facts["comments"].append(change["comment"])
        return {"newStatus": event(int(number), 1 << 32, "status-change", {"status": facts["status"]})}

    @route("POST", DISCUSSION + "/title", "write")
    def _rename(self, request, repo, number):
        facts = self._pull_request(repo, number)
        change = {"from": facts["title"], "to": request.json()["title"]}
        facts["title"] = change["to"]
        return {"newTitle": event(int(number), 1 << 33, "title-change", change)}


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
        elif fault.status and fault.body is not None:
            response = fault.status, fault.body, fault.headers or {}
        elif fault.status:
            response = Refusal(fault.status, fault.message, headers=fault.headers).response
        elif fault.spoil:
            status, body, headers = response
            response = status, fault.spoil(body), headers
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
