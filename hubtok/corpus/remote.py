"""A Hub dataset at one commit. Pinning it costs only its listing; its files are worked out only when they are read."""

import re
from collections import Counter
from functools import cached_property

from hubtok.corpus.files import HubFile, Part, Reading, bare_name, named_format
from hubtok.corpus.local import in_natural_order, is_audio
from hubtok.errors import HubtokError, InputError, OutsideError, listing
from hubtok.hub.snapshot import NoRepoError, NoRevisionError, Snapshot, input_snapshot, snapshot
from hubtok.progress import Reporter
from hubtok.recipe.schema import Source

CONVERSION = "refs/convert/parquet"
_ESC_ALIAS = "esc-datasets/"
_ESC = "esc/esc-datasets"
_ESC_ADVICE = "AMI is also at edinburghcstr/ami, as Parquet: use `dataset: {path: edinburghcstr/ami, config: ihm}`."

Pins = dict[tuple[str, str | None], Snapshot]  # so that a dataset and its held-out split share a commit


def _is_data(name: str) -> bool:
    return named_format(name) is not None and not re.fullmatch(
        r"readme.*|licen[sc]e.*|requirements.txt", bare_name(name)
    )


class HubDataset:
    def __init__(self, source: Source, reading: Reading, pins: Pins, reporter: Reporter) -> None:
        self.source = source
        self._reading = reading
        self._pins = pins
        self._reporter = reporter
        self.passed = Counter[str]()
        try:
            self.files = self._pin()
        except NoRepoError:
            if not source.path.startswith(_ESC_ALIAS):
                raise
            self.source = source.model_copy(update={"path": _ESC, "config": source.path.removeprefix(_ESC_ALIAS)})
            try:
                self.files = self._pin()
            except HubtokError as failure:
                raise type(failure)(
                    f"There is no dataset {source.path}, so {_ESC} was tried. {failure}\n{_ESC_ADVICE}"
                ) from None
            reporter.warn(f"There is no dataset {source.path}, so it is read as {_ESC}, config {self.source.config}.")
        except HubtokError as error:
            if source.path.startswith((_ESC_ALIAS, _ESC)):
                raise type(error)(f"{error}\n{_ESC_ADVICE}") from None
            raise

    def _pin(self) -> Snapshot:
        source = self.source
        if (source.path, source.revision) not in self._pins:
            self._pins[source.path, source.revision] = input_snapshot(source.path, source.revision, "dataset")
        found = self._pins[source.path, source.revision]
        script = f"{source.path.rpartition('/')[2]}.py" in found.files
        self.converted = source.revision == CONVERSION
        if self.converted or source.data_files or source.format or (not script and any(map(_is_data, found.files))):
            return found
        cause = (
            "is a loading script, which hubtok never runs" if script else "holds no files of a format that hubtok reads"
        )
        advice = "Set `data_files` to its text files if it has any, or download the text and name a local path."
        if source.revision not in (None, "main"):
            raise InputError(f"{source.path} {cause}, and its Parquet conversion cannot follow `revision`. {advice}")
        try:
            if (source.path, CONVERSION) not in self._pins:
                self._pins[source.path, CONVERSION] = snapshot(source.path, CONVERSION, "dataset")
        except NoRevisionError:
            raise InputError(f"{source.path} {cause}, and the Hub has no Parquet conversion of it. {advice}") from None
        self.converted = True
        return self._pins[source.path, CONVERSION]

    def _converted_names(self) -> list[str]:
        """The conversion is laid out as CONFIG/SPLIT/N.parquet, with `partial-` before a split that was cut short."""
        source = self.source
        paths = [name.split("/") for name in self.files.files if name.endswith(".parquet") and name.count("/") >= 2]
        configs = sorted({path[0] for path in paths})
        config = source.config or source.data_dir or (configs[0] if len(configs) == 1 else "default")
        if config not in configs:
            cause = f"has no config {config}" if config != "default" else "has several configs"
            advice = f"\n{_ESC_ADVICE}" if source.path == _ESC else ""
            raise InputError(
                f"{source.path} {cause} in Parquet. Set `config` to one of: {listing(configs, 20)}.{advice}"
            )
        splits: dict[str, list[str]] = {}
        for path in paths:
            if path[0] == config:
                splits.setdefault(re.sub(r"^partial-|-part\d+$", "", path[1]), []).append("/".join(path))
        wanted = [split.strip() for split in (source.split or "train").split("+")]
        if missing := [split for split in wanted if split not in splits]:
            raise InputError(f"{source.path} has no split {missing[0]}. Set `split` to one of: {listing(splits, 20)}.")
        names = [name for split in wanted for name in splits[split]]
        if any("/partial-" in name for name in names):
            self._reporter.warn(f"The Parquet conversion of {source.path} is partial: it holds only the first 5 GB.")
        return names

    def _plain_names(self) -> list[str]:
        from hubtok.corpus.splits import split_files

        readme = self.files.read("README.md") if "README.md" in self.files.files else b""
        names = split_files([name for name in self.files.files if not is_audio(name)], readme, self.source)
        formats = Counter(named_format(name) for name in names if _is_data(name))
        if self.source.data_files or (self.source.format and not formats):
            return names
        chosen = (
            self.source.format if self.source.format in formats else max(formats, key=formats.__getitem__, default="")
        )
        alike = ("json", "jsonl") if chosen in ("json", "jsonl") else (chosen,)
        # One format only, as in `datasets`.
        kept = [name for name in names if _is_data(name) and named_format(name) in alike]
        self.passed += {"file of another type": len(names) - len(kept)}
        return kept

    @cached_property
    def parts(self) -> list[Part]:
        by_layout = self.converted and not self.source.data_files
        names = in_natural_order(self._converted_names() if by_layout else self._plain_names())
        if not names:
            raise InputError(f"{self.source.path} has no text files for this config and split. Set `data_files`.")
        address = self.files.address
        entries = self.files.files
        if not any(entry.size for entry in entries.values()):
            raise OutsideError(
                f"This Hub lists no file sizes for {self.source.path}. Set HF_ENDPOINT to one that does."
            )
        files = [HubFile(f"{address.repo}/{name}", name, address, entries[name]) for name in names]
        return [Part(file, self._reading) for file in files]
