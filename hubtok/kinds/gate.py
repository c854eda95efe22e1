"""The id gate: what putting an artifact on top of a commit would do to the models that depend on that commit."""

from typing import Any

from hubtok.artifact.consumer import Consumer, LoadError
from hubtok.artifact.folder import Artifact
from hubtok.artifact.published import is_current, published_manifest
from hubtok.artifact.store import LOADED_FILES, OVERRIDING_FILES, TOKENIZER_FILES, VOCABULARY_FILES, Store
from hubtok.errors import InputError, RefusedError, listing
from hubtok.hub.commit import Gate, Verdict
from hubtok.hub.snapshot import Snapshot
from hubtok.kinds import KINDS
from hubtok.kinds.base import Difference, Kind

_NO_MAX_LENGTH = 10**18  # transformers writes 1e30 for none


def _difference(kind: Kind, old: Store, new: Store, consumer: Consumer) -> Difference:
    """Files that cannot be loaded may still be what some model, on some other version, depends on."""
    try:
        return kind.stored.diff(old, new, consumer) or Difference()
    except LoadError as error:
        return Difference((f"what is published cannot be compared. {error}",))


def _stale(old: Store, new: Store, differs: bool) -> set[str]:
    """What an earlier publish wrote and nobody has changed since, and tokenizer files that contradict the new ones."""
    manifest = published_manifest(old)
    ours = {name for name in manifest.files if old.holds(name, manifest)} if manifest else set()
    if not new.has_tokenizer:
        return ours - new.names - {*TOKENIZER_FILES}
    return (ours | {*OVERRIDING_FILES, *(VOCABULARY_FILES if differs else ())}) & old.names - new.names


def _replaced_config(old: Store, new: Store) -> dict[str, Any]:
    try:
        return old.json("tokenizer_config.json") if "tokenizer_config.json" in new.names else {}
    except InputError:  # the comparison reports it
        return {}


def _lost_settings(config: dict[str, Any]) -> tuple[str, ...]:
    """They move no id, so they do not stop the publish."""
    length = config.get("model_max_length")
    lost = [f"model_max_length={length}"] if isinstance(length, int) and length < _NO_MAX_LENGTH else []
    lost += [f'{key}="left"' for key in ("padding_side", "truncation_side") if config.get(key) == "left"]
    return (f"The new tokenizer_config.json lacks {', '.join(lost)}. Pass that to from_pretrained.",) if lost else ()


def _chat_templates(config: dict[str, Any], old: Store) -> dict[str, bytes]:
    """They move out of the config that is about to be replaced, into files of their own that transformers reads."""
    given = config.get("chat_template")
    named = {item["name"]: item["template"] for item in given} if isinstance(given, list) else given
    files = {
        "chat_template.jinja" if name == "default" else f"additional_chat_templates/{name}.jinja": template.encode()
        for name, template in (named if isinstance(named, dict) else {"default": named}).items()
        if template
    }
    return {name: data for name, data in files.items() if name not in old.names}


def _check_result(kind: Kind, old: Store, new: Store, stale: set[str], consumer: Consumer) -> None:
    """Load the repo as it will be. Some values of `model_type` in a config.json make transformers swap the splitter."""
    staying = old.subset(name for name in LOADED_FILES if name not in stale | new.names) if new.has_tokenizer else {}
    if not staying:
        return
    try:
        result = Store.of(old.name, staying | new.subset(new.names))
        changes = list(sum(kind.stored.diff(new, result, consumer) or (), ()))
    except LoadError as error:
        changes = [str(error)]
    if changes:
        raise RefusedError(
            f"Beside the {listing(staying)} of {old.name}, the tokenizer would not load as it was built:"
            + "".join(f"\n  - {line}" for line in changes)
            + "\nPublish it to a repo of its own, or correct or remove that file."
        )


def _verdict(artifact: Artifact, old: Store, consumer: Consumer) -> Verdict:
    manifest, new, earlier = artifact.manifest, Store.of(str(artifact.folder), artifact.files), published_manifest(old)
    if earlier and earlier.files == manifest.files and is_current(old, manifest.fingerprint):
        return Verdict(current=True)
    kind = KINDS[manifest.kind]
    breaks, notices = _difference(kind, old, new, consumer)
    if earlier and (other := KINDS.get(earlier.kind)) and other.package != kind.package and not breaks:
        breaks = (f"the repo holds a {earlier.kind}, whose card and record this {manifest.kind} replaces",)
    stale, config = _stale(old, new, differs=bool(breaks or notices)), _replaced_config(old, new)
    _check_result(kind, old, new, stale, consumer)
    edits: dict[str, bytes | None] = {**dict.fromkeys(sorted(stale)), **_chat_templates(config, old)}
    return Verdict(False, breaks, notices + _lost_settings(config), tuple(edits.items()))


def id_gate(artifact: Artifact, consumer: Consumer) -> Gate:
    verdicts: dict[str, Verdict] = {}  # by commit, since each retry asks again

    def gate(snapshot: Snapshot) -> Verdict:
        if snapshot.commit not in verdicts:
            verdicts[snapshot.commit] = _verdict(artifact, Store.of_snapshot(snapshot), consumer)
        return verdicts[snapshot.commit]

    return gate
