"""The id gate: what putting an artifact into a repo would do to the models that depend on that repo.

The gate fails closed. It finds no break only if the repo has no sign of a tokenizer or a model, or if the repo behaves
after the commit as it did before.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from hubtok.artifact import store as known
from hubtok.artifact.cleaning import without_rules
from hubtok.artifact.folder import Artifact
from hubtok.artifact.manifest import Manifest
from hubtok.artifact.store import Edits, Store
from hubtok.errors import RefusedError, UnreadableError, bullets, listing
from hubtok.kinds import KINDS
from hubtok.publishing.shared_files import Settings, additions, merged_files, written_settings
from hubtok.tokenizer.compare import OPAQUE_SETTINGS, Difference, token_content
from hubtok.tokenizer.compare_cleaning import StoredRules, cleaning_changes
from hubtok.tokenizer.consumer import Consumer
from hubtok.version import MANIFEST

# Pages, pictures, recordings and scripts. No library loads a tokenizer or a model from these.
_FOR_PEOPLE = {
    *(".md", ".rst", ".html", ".pdf", ".tex", ".bib", ".cff", ".log", ".ipynb", ".sh"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"),
    *(".wav", ".flac", ".mp3", ".ogg", ".mp4"),
}
_HOUSEKEEPING = re.compile(
    r"\.git(?:attributes|ignore|keep)|\.ds_store|(?:readme|licen[cs]e|notice|copying|authors)(?:\.txt)?"
    r"|makefile|dockerfile|events\.out\.tfevents\..*"
)
_REMOTE_CODE = re.compile(r"(?:tokenization|modeling|configuration|processing|feature_extraction)_.*\.py")
# Notes and data as often as vocabularies and configs, so the rest of the name decides.
_TEXT = {".txt", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".parquet"}
_TELLING_WORD = re.compile(
    r"token|vocab|merge|spm|piece|bpe|tekken|rank|alphabet|lexicon|dict|unit|phone|symbol|label|char|word|unigram"
    r"|encoder|decoder|config|param|model|adapter|checkpoint|weight"
)


def _is_sign(path: str) -> bool:
    name = PurePosixPath(path.lower())
    if path == MANIFEST or name.suffix in _FOR_PEOPLE or _HOUSEKEEPING.fullmatch(name.name):
        return False
    if name.suffix == ".py":
        return bool(_REMOTE_CODE.fullmatch(name.name))
    if name.suffix in _TEXT:
        return bool(_TELLING_WORD.search(str(name)))
    return True


def signs_of_a_model(paths: Iterable[str]) -> list[str]:
    """The files that are, or may be, part of a tokenizer or a model."""
    return sorted(filter(_is_sign, paths))


class Verdict(NamedTuple):
    """How to put the artifact's own files into a repo, and what that does to a model."""

    edits: Edits
    difference: Difference
    already_there: bool = False  # the repo behaves as the artifact does


def pass_gate(repo: Store, artifact: Artifact, consumer: Consumer) -> Verdict:
    """Work out the edits to a repo's tokenizer or table, and compare the repo before them with the repo after them.

    Raises `RefusedError` if the artifact would not load as it was built, whatever is edited.
    """
    verdict = _Gate(repo, artifact, consumer).verdict()
    records = _record_difference(repo, artifact, replacing=bool(verdict.difference.breaks))
    difference = Difference.combined([verdict.difference, records])
    return Verdict(verdict.edits, difference, verdict.already_there and not difference.breaks)


def _record_difference(repo: Store, artifact: Artifact, replacing: bool) -> Difference:
    """What is lost with the published records: the cleaning rules, or the hubtok.json of another kind."""
    rules = cleaning_changes(StoredRules.of(repo), StoredRules.built(artifact.manifest))
    earlier = repo.readable_manifest
    if earlier is None:
        if MANIFEST in repo.names:
            return Difference((f"the published {MANIFEST} is damaged, so its cleaning rules cannot be compared",))
        return rules
    kind = artifact.manifest.kind
    if earlier.kind in KINDS and KINDS[earlier.kind].stored() == KINDS[kind].stored():
        return rules
    if replacing:
        return Difference()
    return Difference((f"the repo holds a {earlier.kind}, whose card and record this {kind} replaces",))


class _Gate:
    """One artifact against one state of a repo."""

    def __init__(self, repo: Store, artifact: Artifact, consumer: Consumer) -> None:
        self.built = Store.of(str(artifact.folder), artifact.loaded_files)
        self.repo = repo.edited(_deleted_files(repo, artifact))
        self.stored = KINDS[artifact.manifest.kind].stored()
        self.consumer = consumer
        self.retired: Edits = dict.fromkeys(_retired_files(repo, artifact))

    def verdict(self) -> Verdict:
        built_files = self.built.subset(self.built.names)
        if not signs_of_a_model(self.repo.names) and self.repo.names.isdisjoint(self.built.names):
            return Verdict(self.retired | built_files, Difference())
        if not self.built.has_tokenizer:
            # It overwrites only its own files, and leaves any tokenizer or model as it is.
            edits = self.retired | built_files
            return Verdict(edits, self._difference(edits), already_there=self.stored.holds(self.repo))

        added = additions(self.repo, self.built, written_settings(self.repo))
        keeping_all = self.retired | merged_files(self.repo, self.built, added)
        if self.repo.has_tokenizer and not self._is_contradicted() and not self._differences(keeping_all):
            difference = self._difference(keeping_all)
            if not difference.breaks and not difference.grew:
                return Verdict(keeping_all, difference, already_there=True)
        return self._replacement(added)

    def _is_contradicted(self) -> bool:
        """Whether an overriding file gives a role or an id other than the built one. Some loaders heed such a file."""
        config = self.built.json(known.TOKENIZER_CONFIG)
        try:
            roles, ids = self.repo.json(known.SPECIAL_TOKENS_MAP), self.repo.json(known.ADDED_TOKENS)
        except UnreadableError:
            return True
        for key, token in roles.items():
            if key in config and token_content(token) != token_content(config[key]):
                return True
        vocab = self.consumer.load(self.built).description.vocab if ids else {}
        return any(vocab[token] != number for token, number in ids.items() if token in vocab)

    def _replacement(self, added: dict[str, Settings]) -> Verdict:
        """Replace the repo's tokenizer. Its other vocabulary files go, as do settings that would alter the new one."""
        doomed = sorted({*known.OVERRIDING_FILES, *known.VOCABULARY_FILES} & self.repo.names - self.built.names)
        deletions = self.retired | dict.fromkeys(doomed)
        self._check_loads_as_built(deletions | merged_files(self.repo, self.built, {}))
        kept = self._fitting_settings(added, deletions)
        edits = deletions | merged_files(self.repo, self.built, kept)

        difference = self._difference(edits)
        breaks = list(difference.breaks)
        others = self._other_signs()
        if not self.repo.has_tokenizer:
            signs = listing(signs_of_a_model(self.repo.names), 6)
            breaks.append(f"the repo may hold a tokenizer or a model that hubtok cannot compare: {signs}")
        elif others and (difference.grew or breaks):
            breaks.append(f"these files may depend on the old vocabulary: {listing(others, 6)}")
        for name, settings in added.items():
            lost = [key for key in settings if key not in kept.get(name, {})]
            if lost:
                breaks.append(f"these settings in {name} do not fit the new tokenizer, and go: {listing(lost)}")
        if doomed and (breaks or not difference.grew):
            breaks.append(f"these files do not fit the new tokenizer, and go: {listing(doomed)}")
        return Verdict(edits, difference._replace(breaks=tuple(breaks)))

    def _other_signs(self) -> list[str]:
        """The signs of a model that are no part of the tokenizer being replaced."""
        own_parts = {*self.built.names, *known.OVERRIDING_FILES, known.PROCESSOR_CONFIG}
        if known.CHAT_TEMPLATE in self.retired:
            own_parts.add(known.CHAT_TEMPLATE)
        return signs_of_a_model(self.repo.names - own_parts)

    def _fitting_settings(self, added: dict[str, Settings], deletions: Edits) -> dict[str, Settings]:
        """The added settings that leave the new tokenizer's vocabulary and ids as they were built."""

        def fits(settings: dict[str, Settings]) -> bool:
            edits = deletions | merged_files(self.repo, self.built, settings)
            return not self._differences(edits, exact_size=True)

        # A template or a padding rule in tokenizer.json holds ids of the old vocabulary.
        candidates = {
            name: {key: value for key, value in settings.items() if key not in OPAQUE_SETTINGS}
            for name, settings in added.items()
            if name != known.TOKENIZER_JSON
        }
        if fits(candidates):
            return candidates
        kept: dict[str, Settings] = {}
        for name, settings in candidates.items():
            for key, value in settings.items():
                trial = kept | {name: kept.get(name, {}) | {key: value}}
                if fits(trial):
                    kept = trial
        return kept

    def _check_loads_as_built(self, edits: Edits) -> None:
        """Some values of `model_type` in a config.json, for one, make transformers replace the pre-tokenizer."""
        if differences := self._differences(edits, exact_size=True):
            staying = [name for name in known.LOADED_FILES if name in self.repo.names and name not in edits]
            raise RefusedError(
                f"Beside the {listing(staying)} of {self.repo.name}, the tokenizer would not load as it was built:"
                f"{bullets(differences)}\nPublish it to a repo of its own, or correct or remove that file."
            )

    def _differences(self, edits: Edits, exact_size: bool = False) -> list[str]:
        """How the repo, after `edits`, would fail to behave as what was built."""
        after = self.repo.edited(edits)
        if after.subset(known.LOADED_FILES) == self.built.subset(known.LOADED_FILES):
            return []
        try:
            found = self.stored.differences(self.built, after, self.consumer)
            built_size = self.consumer.load(self.built).description.size
            size = self.consumer.load(after).description.size
        except UnreadableError as error:
            return [str(error)]
        if exact_size and size != built_size:
            found.append(f"it would have {size:,} tokens, not {built_size:,}")
        return found

    def _difference(self, edits: Edits) -> Difference:
        """Files that cannot be loaded may still be what some model, on some other version, depends on."""
        if not self.repo.changes(edits):
            return Difference()
        try:
            return self.stored.diff(self.repo, self.repo.edited(edits), self.consumer) or Difference()
        except UnreadableError as error:
            return Difference((f"what is published cannot be compared. {error}",))


def _deleted_files(repo: Store, artifact: Artifact) -> Edits:
    """Files that the previous publish wrote, that are gone from the repo, and that this build would bring back."""
    earlier = repo.readable_manifest
    if earlier is None:
        return {}
    return {
        name: data
        for name, data in artifact.loaded_files.items()
        if name not in repo.names and _is_written_alike(name, earlier, artifact.manifest)
    }


def _is_written_alike(name: str, earlier: Manifest, built: Manifest) -> bool:
    """Whether two builds wrote the same file, but for the cleaning rules, which are compared apart."""
    if name == known.TOKENIZER_CONFIG and name in earlier.settings and name in built.settings:
        return without_rules(earlier.settings[name]) == without_rules(built.settings[name])
    return earlier.files.get(name) == built.files[name]


def _retired_files(repo: Store, artifact: Artifact) -> list[str]:
    """Files that the previous publish wrote, that nobody has changed since, and that this build does not have."""
    earlier = repo.readable_manifest
    if earlier is None:
        return []
    names = earlier.files.keys() - artifact.files.keys()
    if artifact.files.keys().isdisjoint(known.VOCABULARY_FILES):
        names -= set(known.TOKENIZER_FILES)  # a table is published beside a tokenizer, not in its place
    return sorted(name for name in names if repo.is_as_recorded(name))
