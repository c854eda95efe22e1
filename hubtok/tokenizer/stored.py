"""How a kind recognises and compares its stored files, whoever made them."""

from collections.abc import Callable
from dataclasses import dataclass

from hubtok.artifact.store import Store
from hubtok.tokenizer.compare import Difference
from hubtok.tokenizer.consumer import Consumer


@dataclass(frozen=True)
class Stored:
    """What the id gate and `hubtok diff` need to know of a kind. Kinds that write the same files share one."""

    holds: Callable[[Store], bool]
    """Whether a folder or a repo has files of this kind."""
    diff: Callable[[Store, Store, Consumer], Difference | None]
    """Compare old files with new ones of this kind. None if the old have nothing that the new would replace."""
    differences: Callable[[Store, Store, Consumer], list[str]] = lambda built, among_others, consumer: []
    """How built files fail to behave as they were built, once they stand among a repo's other files."""

    @classmethod
    def byte_for_byte(cls, name: str) -> "Stored":
        """For a kind that writes one file, any change to which is a break."""

        def holds(store: Store) -> bool:
            return name in store.names

        def diff(old: Store, new: Store, consumer: Consumer) -> Difference | None:
            if not holds(old):
                return None
            return Difference() if old.read(name) == new.read(name) else Difference((f"{name} changed",))

        return cls(holds, diff)
