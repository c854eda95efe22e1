"""`hubtok init --dataset`: the recipe that an expert would write after reading the start of a source."""

import json
import os
import re
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import regex

from hubtok.corpus.account import OTHER_SPLIT
from hubtok.corpus.audit.findings import Order
from hubtok.corpus.cleaning.by_source import CleaningPlan
from hubtok.corpus.cleaning.numbers import NUMBER, spelling_language
from hubtok.corpus.cleaning.steps import EVENT
from hubtok.corpus.corpus import Corpus, Start
from hubtok.corpus.infer.language import source_language
from hubtok.corpus.source import Sources
from hubtok.errors import InputError
from hubtok.kinds import KINDS, recipe_models
from hubtok.kinds.speech.recipe import SpeechRecipe
from hubtok.kinds.speech.transcripts import looks_like_phonemes
from hubtok.progress import Reporter
from hubtok.publishing.target import Target
from hubtok.recipe.document import as_yaml
from hubtok.recipe.load import load_keys, source_value
from hubtok.recipe.schema import KEY_ORDER, Recipe, local_path
from hubtok.records import JsonObject
from hubtok.runner import open_context
from hubtok.tools.audit import audit_recipe, fixed_rules

_START_BYTES = 1 << 19
_MOST_TRIALS = 8
_SHARES = ((100e6, "1%"), (10e6, "2%"), (0, "5%"))  # by the size of the text
_FEW_LINES = 20  # of which a tenth is held out
_FEWEST_LINES = 8
_COMMENTS = {
    "dataset": "How the files are read. Correct any key that is wrong.",
    "heldout": "The text to measure on. It is not trained on.",
    "repo": "With no owner, the repo is made under your own account.",
    "secrets": "No token is learned from strings shaped like keys, addresses or phone numbers. Or: keep.",
    "clean": "What is done to each row. `hubtok audit` finds more.",
}


def _merged(keys: JsonObject, more: JsonObject) -> JsonObject:
    """Two sets of keys together, at any depth. Where both have a value, `more` wins."""
    both = {key: _merged(keys[key], more[key]) for key in more if isinstance(keys.get(key), dict)}
    return keys | more | both


def _load(keys: JsonObject) -> Recipe:
    return load_keys(keys, "init", recipe_models())


def _starts(keys: JsonObject, reporter: Reporter) -> tuple[Corpus, list[Start]]:
    """A recipe's corpus, and the start of each training source. That of any held-out source is read too."""
    recipe = _load(keys)
    corpus = Corpus(Sources(recipe, reporter, in_a_hurry=True), CleaningPlan(recipe), 1, None, reporter)
    for source in corpus.sources.heldout:
        if not corpus.has_first_row(source):
            raise InputError(f"There is no text in {source.heldout_name}. Check `heldout`.")
    return corpus, [corpus.start_of(source, _START_BYTES) for source in corpus.sources.train]


def _heldout(keys: JsonObject, corpus: Corpus, starts: list[Start]) -> object:
    """The source's own validation split, or else a share that suits its size. None if it is too small for one."""
    plans = [source.plan for source in corpus.sources.train]
    have_splits = (
        plan.has_splits or OTHER_SPLIT in start.totals.left_out for plan, start in zip(plans, starts, strict=True)
    )
    for split in ("validation", "dev") if all(have_splits) else ():
        with suppress(InputError):
            _starts(keys | {"heldout": {"split": split}}, Reporter())
            return {"split": split}
    lines = len({line for start in starts for row in start.rows for line in row.splitlines()})
    size = sum(part.size for plan in plans for part in plan.parts.values())
    if lines < _FEW_LINES:
        return "10%" if lines >= _FEWEST_LINES else None
    return next(share for least, share in _SHARES if size >= least)


def _speech_rules(rows: list[str], has_languages: bool) -> JsonObject:
    """One letter case and no punctuation, since a recording has neither. Without a language, a dotless i stays."""
    if looks_like_phonemes(rows):
        return {"case": "keep", "punctuation": "keep"}
    text = "".join(Counter("".join(rows)))
    is_cased = text not in (text.lower(), text.upper()) and (has_languages or "ı" not in text)
    return {"case": "lower" if is_cased else "keep", "punctuation": "strip" if regex.search(r"\p{P}", text) else "keep"}


def _number_rule(rows: list[str], languages: list[str | None]) -> JsonObject:
    """Nobody says a digit. Text in which most rows have one is of some other sort, and keeps them."""
    if looks_like_phonemes(rows) or not 0 < sum(bool(regex.search(NUMBER, row)) for row in rows) < len(rows) / 2:
        return {}
    with suppress(InputError):
        if all(code and spelling_language([code]) for code in languages):
            return {"numbers": "spell"}
    return {"numbers": "skip"}


def _on_starts(keys: JsonObject, starts: list[Start], folder: str) -> JsonObject:
    """The keys of a recipe that is the same, but for reading only these rows."""
    dataset = []
    for number, (source, start) in enumerate(zip(keys["dataset"], starts, strict=True)):
        path = Path(folder, f"{number}.jsonl")
        path.write_text("".join(json.dumps({"text": row}) + "\n" for row in start.rows), "utf-8")
        kept = {key: source[key] for key in ("language", "weight", "clean") if key in source}
        dataset.append({"path": str(path), "name": source["path"], "column": "text", **kept})
    return {key: value for key, value in keys.items() if key != "heldout"} | {"dataset": dataset}


def _safe_rules(recipe: Recipe) -> JsonObject:
    """The audit's rules that name no word, and delete no tag but an event's. Those for letters need a `language`."""
    unsafe = {Order.TAG, Order.WORD} | (set() if all(one.language for one in recipe.dataset or []) else {Order.LETTER})
    findings = audit_recipe(recipe, 0, 1, Reporter()).findings
    fixes = {fix for one in findings for fix in one.fixes if fix.order not in unsafe or EVENT.fullmatch(fix.old)}
    return {key: rules for key, rules in fixed_rules(recipe.clean, fixes).items() if rules}


def _keys_that_build(keys: JsonObject, given: JsonObject) -> JsonObject:
    """Train on a recipe, and return the keys that settle each stop on the way. What the user has `given` stands."""
    fixes: JsonObject = {}
    for trial in range(_MOST_TRIALS):
        recipe = _load(_merged(keys, fixes))
        stages = KINDS[recipe.kind].stages(recipe)
        try:
            with open_context(Target(recipe, Reporter()), None) as context:
                pinned = stages.pin(recipe, context)
                stages.train(recipe, pinned, stages.count(recipe, pinned, context), context)
            break
        except InputError as error:
            overrules = any(name in given.get(key, {}) for key, section in error.fix.items() for name in section)
            if not error.fix or overrules or trial == _MOST_TRIALS - 1:
                raise
            fixes = _merged(fixes, error.fix)
    return fixes


def _beside(place: str, folder: Path) -> str:
    """A path that is relative to this folder, as a recipe in `folder` gives it."""
    if not local_path(place, Path()) or os.path.isabs(place) or place.startswith("~"):
        return place
    path = Path(os.path.relpath(place, folder)).as_posix()
    return path if path.startswith("../") else f"./{path}"


def _text(keys: JsonObject, file: Path | None) -> str:
    folder = file.parent if file else Path()
    blocks = [f"# Written from the start of the dataset. Build it with: hubtok build {file.name if file else 'RECIPE'}"]
    for key in (key for key in KEY_ORDER if keys.get(key)):
        value = _beside(keys[key], folder) if key == "private_words" else keys[key]
        if isinstance(value, list):
            value = [one | {"path": _beside(one["path"], folder)} if "path" in one else one for one in value]
            value = value[0] if len(value) == 1 else value
        block = as_yaml({key: value})
        if key == "dataset" and isinstance(value, dict) and "language" not in value:
            block += "\n  # language: CODE   # such as mr or zh-TW; nothing in the source tells it"
        above = f"\n# {_COMMENTS[key]}\n" if key in _COMMENTS else "\n" * (key != "kind")
        blocks.append(above + block)
    return "\n".join(re.sub(r"[\r\x85\u2028\u2029]", " ", block) for block in blocks) + "\n"


def draft_recipe(kind: str, dataset: str, overrides: list[str], file: Path | None, reporter: Reporter) -> str:
    """A recipe of a kind for a source, which is a path or YAML. Its time does not grow with the source."""
    if not KINDS[kind].recipe.needs_dataset({}):
        raise InputError(f"A {kind} is not made from text. Leave out --dataset.")
    start_keys = {"kind": kind, "dataset": source_value(dataset, "--dataset"), "repo": f"my-{kind}"}
    recipe = load_keys(start_keys, "--dataset", recipe_models(), overrides)
    given = recipe.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    corpus, starts = _starts(given, reporter)
    if not all(start.rows for start in starts):
        raise InputError("The dataset has no text, and needs a row or more. Check its files and `column`.")

    keys = given | corpus.plan_keys()
    for source, own, pinned, start in zip(keys["dataset"], given["dataset"], corpus.sources.train, starts, strict=True):
        found = source_language(pinned.source, pinned.plan, pinned.card, start.rows)
        if language := own.get("language") or found or (len(recipe.languages) == 1 and recipe.languages[0]):
            source["language"] = language
    if "heldout" not in keys and (heldout := _heldout(keys, corpus, starts)):
        keys["heldout"] = heldout
        _, starts = _starts(keys, reporter)
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(recipe, SpeechRecipe):
            rows = [row for start in starts for row in start.rows]
            has_languages = all("language" in source for source in keys["dataset"])
            numbers = _number_rule(rows, [source.get("language") for source in keys["dataset"]])
            keys = _merged({"clean": numbers | _speech_rules(rows, has_languages)}, keys)
            if len(starts) == 1:
                keys["clean"] |= _safe_rules(_load(_on_starts(keys, starts, folder)))
        keys = _merged(keys, _keys_that_build(_on_starts(keys, starts, folder), given))
    _load(keys)
    return _text(keys, file)
