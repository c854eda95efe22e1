"""`hubtok diff`: compare stored files of any kind."""

from hubtok.artifact.consumer import Consumer
from hubtok.artifact.store import Store
from hubtok.comparison.cleaning import StoredRules, cleaning_changes
from hubtok.comparison.difference import Difference
from hubtok.comparison.stored import Stored
from hubtok.errors import InputError
from hubtok.kinds import KINDS


def _artifacts_in(store: Store) -> list[Stored]:
    """The kinds of stored files that a folder or a repo holds. It may hold both a tokenizer and a table."""
    known = dict.fromkeys(kind.stored() for kind in KINDS.values())
    found = [stored for stored in known if stored.holds(store)]
    if not found:
        raise InputError(f"{store.name} holds no tokenizer and no prefix table. Name the folder that has the files.")
    return found


def difference(old: Store, new: Store, consumer: Consumer) -> Difference:
    """What a model that was trained on `old` meets in `new`."""
    old_artifacts = _artifacts_in(old)
    compared = [stored.diff(old, new, consumer) for stored in _artifacts_in(new)]
    found = [part for part in compared if part is not None]
    if len(found) < len(old_artifacts):
        found.append(Difference((f"{old.name} holds a kind of artifact that {new.name} does not",)))
    return Difference.combined([*found, cleaning_changes(StoredRules.of(old), StoredRules.of(new))])
