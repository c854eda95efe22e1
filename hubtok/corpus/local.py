"""The files that a local source names, in natural order, and what was passed over."""

import glob
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath

from natsort import natsort_keygen, ns

from hubtok.corpus.files import LocalFile, Part, Reading, ReadStats, bare_name, named_format
from hubtok.corpus.formats.columns import NoColumnError
from hubtok.corpus.formats.detect import read_rows
from hubtok.errors import InputError, did_you_mean, listing, plural
from hubtok.recipe.schema import Source
from hubtok.version import MANIFEST

_AUDIO = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".sph", ".wma", ".webm", ".mp4", ".aiff", ".aif")
_NOTES = re.compile(r"(?:readme|licen[sc]e|copying)(?:\.txt|\.md|\.text)?")
_LIBRISPEECH_NOTES = ("books.txt", "chapters.txt", "speakers.txt")
_SIDE_FILE = re.compile(r"metadata\.\w+|dataset_(?:infos?|dict)\.json|state\.json|config\.json")
_KALDI_FILES = {"wav.scp", "utt2spk", "feats.scp"}
_COMMON_VOICE_FILES = {"validated.tsv", "invalidated.tsv", "clip_durations.tsv"}
_SPLITS = {"train": "train|training", "validation": "validation|valid|dev|val", "test": "test|testing|eval|evaluation"}
_natural = natsort_keygen(alg=ns.IGNORECASE)


def in_natural_order(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: ([(_natural(os.path.splitext(p)[0]), p) for p in PurePath(name).parts], name))


def _with_slashes(path: str) -> str:
    """A path in its shortest form, with `/` between its parts on every system."""
    return os.path.normpath(path).replace(os.sep, "/")


def is_audio(name: str) -> bool:
    return name.lower().endswith(_AUDIO)


def passed_over(passed: Counter[str]) -> str:
    return "passed over " + ", ".join(plural(count, what) for what, count in passed.items())


class Selection:
    """`names` are relative to `root`, with `/` on every system. `passed` counts the other files, by the reason."""

    def __init__(self, source: Source, path: Path, folder: Path, reading: Reading) -> None:
        self.source, self.reading, self.passed = source, reading, Counter[str]()
        self._kaldi: set[str] = set()
        if source.revision:
            raise InputError(f"{source.path} is local, and only a Hub dataset has a `revision`. Remove that key.")
        if path.is_dir():
            self.root, self._shown = path, source.path
            self.names = self._in_folder()
        elif os.path.exists(path):
            self.root, self._shown, self.names = path.parent, os.path.dirname(source.path), [path.name]
            self._refuse_folder_keys("config", "data_dir", "data_files")
            self._kaldi |= set(filter(self._is_kaldi, self.names))
            self._keep_split(whole=False)
        else:
            self.root, self._shown = folder, ""
            self._refuse_folder_keys("config", "data_dir", "data_files")
            self.names = self._matches(os.path.expanduser(source.path))
            self._keep_split(whole=False)
        if not self.names:
            passed = f" ({passed_over(self.passed)})" if self.passed else ""
            raise InputError(
                f"{source.path} holds no corpus files{passed}. Add text, "
                "JSON Lines, JSON, CSV, TSV or Parquet files; for other names use a glob such as ./data/*.md."
            )
        self.names = in_natural_order(self.names)

    def part(self, name: str) -> Part:
        path = self.root / name
        shown = posixpath.join(self._shown, name)
        if not os.path.isfile(path):
            raise InputError(f"{shown} is a broken link, a pipe or a device. A corpus is read twice: use a real file.")
        status = os.stat(path)
        kaldi = name in self._kaldi and not self.reading.format
        reading = self.reading._replace(format="kaldi") if kaldi else self.reading
        return Part(LocalFile(shown, status.st_size, os.path.abspath(path), status.st_mtime_ns), reading)

    def _refuse_folder_keys(self, *keys: str) -> None:
        if given := [key for key in keys if getattr(self.source, key)]:
            raise InputError(f"{self.source.path} is not a folder or a Hub dataset, so it takes no `{given[0]}`.")

    def _drop(self, names: list[str], reason: str, unwanted: Callable[[str], object]) -> list[str]:
        kept = [name for name in names if not unwanted(name)]
        self.passed += {reason: len(names) - len(kept)}
        return kept

    def _in_folder(self) -> list[str]:
        source = self.source
        if source.config and (self.root / "README.md").is_file() and not source.data_files:
            from hubtok.corpus.splits import split_files

            names, readme = list(self._walk("")), (self.root / "README.md").read_bytes()
            return self._corpus_files(split_files(names, readme, source))
        for key, inner in (("config", source.config), ("data_dir", source.data_dir)):
            if inner and not (self.root / inner).is_dir():
                folders = sorted(entry.name for entry in os.scandir(self.root) if entry.is_dir())
                raise InputError(f"{source.path} has no folder {inner} for `{key}`. It has: {listing(folders)}.")
            self.root, self._shown = self.root / (inner or ""), posixpath.join(self._shown, inner or "")
        if patterns := source.data_files:
            split = source.split or "train"
            if split not in (by_split := patterns if isinstance(patterns, dict) else {split: patterns}):
                raise InputError(f"`data_files` of {source.path} has no split {split}. It has: {listing(by_split)}.")
            return list(dict.fromkeys(name for pattern in by_split[split] for name in self._matches(pattern)))
        self.names = self._corpus_files(list(self._walk("")))
        self._keep_split(whole=True)
        return self.names

    def _matches(self, pattern: str) -> list[str]:
        exact = os.path.exists(self.root / pattern)
        found = [pattern] if exact else sorted(glob.glob(pattern, root_dir=self.root, recursive=True))
        if not found:
            path = self.root / pattern
            near = os.listdir(path.parent) if os.path.isdir(path.parent) else []
            advice = did_you_mean(path.name, near) or "Put the text there, or correct the path."
            raise InputError(f"No file or folder matches {pattern} in {os.path.normpath(self.root)}. {advice}")
        files = [_with_slashes(name) for name in found if not os.path.isdir(self.root / name)]
        files = self._drop(files, "audio file", is_audio)
        built = {name for name in set(map(os.path.dirname, files)) if os.path.exists(self.root / name / MANIFEST)}
        files = self._drop(files, "file of hubtok's own", lambda name: os.path.dirname(name) in built)
        if "**" not in pattern:  # which has been through the folders already
            folders = [_with_slashes(name) for name in found if os.path.isdir(self.root / name)]
            files += self._corpus_files([name for folder in folders for name in self._walk(folder)])
        self._kaldi |= {name for name in files if self._is_kaldi(name)}
        return files

    def _is_kaldi(self, name: str) -> bool:
        return bare_name(name) == "text" and not _KALDI_FILES.isdisjoint(os.listdir((self.root / name).parent))

    def _walk(self, folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
        try:
            entries = sorted(os.scandir(self.root / folder), key=lambda entry: entry.name)
        except OSError as error:
            raise InputError(f"{posixpath.join(self._shown, folder)}: cannot list it: {error.strerror}.") from None
        names, above = {entry.name.lower() for entry in entries}, (*above, os.path.realpath(self.root / folder))
        if MANIFEST in names:
            self.passed["folder of hubtok's own"] += 1
            return
        for entry in entries:
            if entry.name.startswith((".", "__MACOSX")):
                self.passed["hidden item"] += 1
            elif not entry.is_dir():
                yield posixpath.join(folder, entry.name)
            elif os.path.realpath(entry) not in above and not ("text" in names and names & _KALDI_FILES):
                yield from self._walk(posixpath.join(folder, entry.name), above)
            else:  # Kaldi keeps copies of `text` below it
                self.passed["repeated folder"] += 1

    def _corpus_files(self, names: list[str]) -> list[str]:
        names = self._drop(names, "audio file", is_audio)
        bare = {name: bare_name(name) for name in names}
        notes = _LIBRISPEECH_NOTES if any(name.endswith(".trans.txt") for name in bare.values()) else ()
        names = self._drop(names, "notes file", lambda name: _NOTES.fullmatch(bare[name]) or bare[name] in notes)
        self._kaldi |= {name for name in names if bare[name] == "text" and self._is_kaldi(name)}
        kaldi = set(map(os.path.dirname, self._kaldi))
        names = self._drop(names, "Kaldi side file", lambda n: os.path.dirname(n) in kaldi and n not in self._kaldi)
        known = {name: named_format(name) or ("text" if bare[name] == "text" else None) for name in names}
        family = {"documents": ["text"], "kaldi": ["kaldi", "text"], "ljspeech": ["csv", "text"]}
        given = self.reading.format
        found = {*known.values()} - {None}
        wanted = (found & {*family.get(given, [given])} if given else None) or found
        if found or not given:  # with a `format` and no file that is named for it, all are read
            names = self._drop(names, "file of another type", lambda name: known[name] not in wanted)
        if len(names) > 1:
            names = self._drop(
                names, "metadata file", lambda n: _SIDE_FILE.fullmatch(bare[n]) and not self._has_text(n)
            )
        return self._without_common_voice_overlap(names, bare)

    def _has_text(self, name: str) -> bool:
        """Only a file that has no text column is taken for metadata; any other fault in it is reported later."""
        try:
            next(read_rows(self.part(name), ReadStats()), None)
        except InputError as error:
            return not isinstance(error, NoColumnError)
        return True

    def _without_common_voice_overlap(self, names: list[str], bare: dict[str, str]) -> list[str]:
        """A release lists its clips several times over; read the split's own list, or else all that are validated."""
        split = _SPLITS.get(_split_name(self.source.split or "train"), re.escape(self.source.split or ""))
        chosen = {os.path.dirname(n): n for n in names if bare[n] == "validated.tsv" and not self.source.split}
        releases = {os.path.dirname(name) for name in names if bare[name] in _COMMON_VOICE_FILES}
        chosen |= {os.path.dirname(n): n for n in names if re.fullmatch(rf"(?:{split})\.tsv", bare[n])}
        releases &= chosen.keys()
        return self._drop(
            names, "other Common Voice list", lambda n: (d := os.path.dirname(n)) in releases and chosen[d] != n
        )

    def _keep_split(self, whole: bool) -> None:
        """Where most files carry a split in their path, or `split` is set, pass over those of other splits."""
        if not (given := self.source.split) and not whole:
            return
        wanted = _split_name(given or "train")
        keywords = _SPLITS | {wanted: _SPLITS.get(wanted, re.escape(wanted))}
        marks = {split: re.compile(rf"(?<![^\W\d_])(?:{words})(?![^\W\d_])", re.I) for split, words in keywords.items()}
        splits = {name: {split for split, mark in marks.items() if mark.search(name)} for name in self.names}
        found = set().union(*splits.values())
        if given and wanted != "train":
            if wanted not in found:
                raise InputError(
                    f"{self.source.path} has no split {given}. Its files' names give: {listing(sorted(found))}."
                )
            self.names = self._drop(self.names, "file of another split", lambda name: wanted not in splits[name])
        elif wanted in found and (given or 2 * sum(map(bool, splits.values())) >= len(splits)):
            self.names = self._drop(
                self.names, "file of another split", lambda n: splits[n] and wanted not in splits[n]
            )


def _split_name(given: str) -> str:
    return next((split for split, words in _SPLITS.items() if re.fullmatch(words, given, re.IGNORECASE)), given)
