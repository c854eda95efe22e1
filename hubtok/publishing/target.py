"""The repo being published: who owns it, whether it may be written, and its branch and tag."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeVar

from huggingface_hub import HfApi, constants, get_session
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from hubtok.errors import InputError, OutsideError, RefusedError
from hubtok.hub.client import NoRepoError, NoRevisionError, api, call, write_token
from hubtok.hub.guard import refusal
from hubtok.hub.snapshot import Snapshot, snapshot
from hubtok.installed import hf
from hubtok.progress import Reporter
from hubtok.recipe.schema import Destination
from hubtok.records import JsonObject
from hubtok.secrets import without_login

T = TypeVar("T")
NO_CREDENTIAL = (
    "Publishing needs a Hugging Face token, and none was found.\n"
    f"Either log in with `{hf('auth', 'login')}` (or set HF_TOKEN), "
    "or build without publishing: `hubtok build RECIPE`."
)


class Head(NamedTuple):
    """What a commit would go on top of: the branch, or main while the branch is yet to be made."""

    files: Snapshot | None
    on_branch: bool


class Target:
    """The repo that a recipe publishes to. Making one sends no request."""

    def __init__(self, destination: Destination, reporter: Reporter, allow_id_change: bool = False) -> None:
        self.destination = destination
        self.settings = destination.publish
        self.reporter = reporter
        self.on_id_change = "allow" if allow_id_change else self.settings.on_id_change

    def request(self, action: Callable[[HfApi], T]) -> T:
        """Run `action` with the token that writes, again while the network fails."""
        return call(lambda: action(api(write_token())))

    def ask(self, doing: str, action: Callable[[HfApi], T], tolerated: tuple[int, ...] = ()) -> T | None:
        """Like `request`. A `tolerated` HTTP status gives None, and any other refusal is explained."""
        try:
            return self.request(action)
        except HfHubHTTPError as error:
            if error.response.status_code in tolerated:
                return None
            raise refusal(error, doing) from None

    @cached_property
    def _account(self) -> JsonObject | None:
        """The answer to `whoami`. None with no token, and under trusted publishing, whose token may fail it."""
        if os.environ.get("HF_OIDC_RESOURCE") or not write_token():
            return None
        return self.ask("accept the token", lambda hub: hub.whoami())

    @property
    def user(self) -> str | None:
        return self._account["name"] if self._account else None

    @cached_property
    def repo(self) -> str:
        """The id with its owner; the bare name if there is no credential to take one from."""
        if "/" in self.destination.repo:
            return self.destination.repo
        resource = os.environ.get("HF_OIDC_RESOURCE", "")  # OWNER/NAME, with `datasets/` or the like before it
        owner = resource.split("/")[-2:][0] if resource else self.user
        return f"{owner}/{self.destination.repo}" if owner else self.destination.repo

    def is_named(self, repo: str) -> bool:
        """Whether `repo` is this one. The owner is looked up only if the names agree."""
        if repo == self.destination.repo:
            return True
        return repo.rpartition("/")[2] == self.destination.name and repo == self.repo

    @property
    def page(self) -> str:
        return without_login(f"{constants.ENDPOINT}/{self.repo}")

    @property
    def url(self) -> str:
        branch = "" if self.settings.branch == "main" else f"/tree/{self.settings.branch}"
        return f"{self.page}{branch}"

    def at(self, revision: str) -> Snapshot | None:
        """The repo at a branch, a tag or a commit. None if there is no such repo or revision."""
        if "/" not in self.repo:
            return None
        try:
            return snapshot(self.repo, revision, own=True)
        except (NoRepoError, NoRevisionError):
            return None

    def head(self) -> Head:
        """What a commit would go on top of. Refuses a repo whose visibility is not what the recipe says."""
        on_branch = self.at(self.settings.branch)
        if on_branch or self.settings.branch == "main":
            head = Head(on_branch, on_branch is not None)
        else:
            head = Head(self.at("main"), False)
        if head.files and self.settings.private not in (None, head.files.private):
            actual = "private" if head.files.private else "public"
            asked = str(self.settings.private).lower()
            raise RefusedError(
                f"{self.repo} is {actual}, but the recipe says `publish.private: {asked}`. "
                "Change the repo's visibility in its settings on the Hub, or change the recipe."
            )
        return head

    def preflight(self, front_matter: str, writing: bool = True) -> Head:
        """Find what would stop the publish, before any work is done. This changes nothing."""
        if writing and not write_token():
            raise OutsideError(NO_CREDENTIAL)
        if "/" not in self.repo:
            self.reporter.warn(f"With no token, the owner of {self.repo} is unknown, so nothing published is compared.")
            return Head(None, False)
        head = self.head()
        if not writing:
            self._check_metadata(front_matter, tolerated=(401, 403, 404, 405))  # a dry run may be on a mirror
            return head
        # The Hub does not answer every route for a token from trusted publishing. The commit checks all this again.
        tolerated = (401,) if self._account is None else ()
        self._check_metadata(front_matter, tolerated)
        if head.files:
            doing = f"let this token write to {self.repo}"
            self.ask(doing, lambda hub: hub.auth_check(self.repo, write=True), tolerated)
        elif self._account is None:
            raise OutsideError(
                f"Trusted publishing writes only the existing repo in HF_OIDC_RESOURCE, not {self.repo}. "
                "Create that repo on the Hub, and name it there."
            )
        elif self._role == "read":
            raise OutsideError(f"The token is read-only, so it cannot create {self.repo}. Log in with a write token.")
        return head

    @property
    def _role(self) -> str | None:
        """The token's role: read, write or fineGrained. One from the browser login has none."""
        role = (self._account or {}).get("auth", {}).get("accessToken", {}).get("role")
        return str(role) if role else None

    def may_create(self) -> bool:
        """Whether the token's own description shows that it may create the repo. Otherwise only trying tells."""
        account = self._account or {}
        owners = [org["name"] for org in account.get("orgs", []) if org.get("roleInOrg") in ("write", "admin")]
        return self._role in ("write", None) and self.repo.partition("/")[0] in (self.user, *owners)

    def _check_metadata(self, front_matter: str, tolerated: tuple[int, ...]) -> None:
        """Ask the Hub whether it will accept the card's metadata."""

        def validate(hub: HfApi) -> list[dict[str, str]]:
            content = {"content": f"---\n{front_matter}---\n", "repoType": "model"}
            headers = build_hf_headers(token=hub.token)
            response = get_session().post(f"{hub.endpoint}/api/validate-yaml", json=content, headers=headers)
            if response.status_code != 400:
                hf_raise_for_status(response)
            return list(response.json().get("errors", []))

        if errors := self.ask("check the card's metadata", validate, tolerated):
            causes = "; ".join(error.get("message", "") for error in errors)
            raise InputError(f"The Hub refuses the card's metadata: {causes}. Correct `card` in the recipe.")

    def create(self) -> None:
        """Create the repo, private unless the recipe says otherwise. Refuses one that someone has just made public."""
        private = self.settings.private is not False
        self.ask(f"create {self.repo}", lambda hub: hub.create_repo(self.repo, private=private), tolerated=(409,))
        created = self.head().files
        if created and private and not created.private:
            raise RefusedError(
                f"{self.repo} was to be a new, private repo, but the Hub has it as public: someone else may have "
                "created it meanwhile. Make it private on the Hub, or set `publish.private: false`."
            )
        if self.settings.private is None:
            self.reporter.warn(
                f"{self.repo} is new, so it is private. To make it public, change its visibility at "
                f"{self.page}/settings. `publish.private: false` makes new repos public."
            )

    def create_branch(self, start: str) -> None:
        branch = self.settings.branch
        self.ask(f"create {branch}", lambda hub: hub.create_branch(self.repo, branch=branch, revision=start), (409,))

    def tagged(self) -> Snapshot | None:
        """The repo at the recipe's tag, if the recipe has one and it exists."""
        tag = self.settings.tag
        if tag == self.settings.branch:
            raise InputError(f"publish.tag and publish.branch are both {tag}. Give the tag another name.")
        return self.at(tag) if tag else None

    def tag_clash(self, tagged: Snapshot) -> RefusedError:
        return RefusedError(
            f"The tag {self.settings.tag} of {self.repo} already points to other files (commit {tagged.commit[:7]}). "
            "Tags never move: set a new `publish.tag`."
        )

    def create_tag(self, commit: str) -> None:
        tag = self.settings.tag
        if not tag:
            return
        self.ask(f"create the tag {tag}", lambda hub: hub.create_tag(self.repo, tag=tag, revision=commit), (409,))
        tagged = self.tagged()  # a 409 follows a lost answer to this same request, or a rival's tag
        if tagged and tagged.commit != commit:
            raise RefusedError(f"Commit {commit[:7]} is published, but meanwhile the tag {tag} was put elsewhere.")
