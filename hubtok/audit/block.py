"""Write the recipe's present cleaning, with the mends added, as YAML to paste."""

import json

from hubtok.audit.findings import Finding, Mend
from hubtok.audit.passes import Group
from hubtok.corpus.corpus import Corpus
from hubtok.recipe.schema import Clean, Section
from hubtok.records import JsonObject


def _given(section: Section) -> JsonObject:
    """The keys that the recipe sets in a section, with paths as they were written."""
    keys = {}
    for key, value in section:
        if key in section.model_fields_set and value is not None:
            keys[key] = _given(value) if isinstance(value, Section) else value
    return keys


def _mended(clean: Clean, findings: list[Finding]) -> JsonObject:
    """`replace` and `remove` with the mends after the present rules, and the longer of two strings first."""
    mends: set[Mend] = {mend for finding in findings for mend in finding.mends}
    replace = dict(clean.replace)
    remove = list(clean.remove)
    for mend in sorted(mends, key=lambda mend: (mend.order, -len(mend.old), mend)):
        if not mend.is_pattern:
            replace.setdefault(mend.old, mend.new)
        elif mend.old not in remove:
            remove.append(mend.old)
    return {"replace": replace, "remove": remove}


def _changed(rules: JsonObject, clean: Clean) -> JsonObject:
    """Those of the rules that differ from a section's."""
    return {key: value for key, value in rules.items() if value != getattr(clean, key)}


def mended_keys(corpus: Corpus, findings: dict[Group, list[Finding]]) -> JsonObject:
    """The recipe's `clean` with the mends. If languages need rules of their own, its `dataset` too.

    A mend for one language may damage another: Romanian's ș is wrong in Turkish. So each stays with its sources.
    """
    recipe = corpus.cleaning.recipe
    sources = recipe.dataset or []
    groups = [Group.of(source, corpus) for source in sources]
    shares_rules = len(set(groups)) == 1 and not any(source.clean for source in sources)
    shared_group = groups[0] if shares_rules else Group(None, corpus.cleaning.of())
    shared = _mended(recipe.clean, findings.get(shared_group, []))
    keys: JsonObject = {"clean": _given(recipe.clean) | _changed(shared, recipe.clean)}
    if shares_rules:
        return keys

    inherited = recipe.clean.model_copy(update=shared)
    dataset = []
    for source, group in zip(sources, groups, strict=True):
        entry = _given(source)
        if source.language:
            own = entry.get("clean", {})
            rules = _mended(recipe.clean_section(source), findings[group])
            own = own | {key: rules[key] for key in rules if key in own} | _changed(rules, inherited)
            if own:
                entry["clean"] = own
        dataset.append(entry)
    if dataset != [_given(source) for source in sources]:
        return {"dataset": dataset} | keys
    return keys


def _quoted(text: str) -> str:
    """A YAML string in which whatever cannot be seen is spelled out."""
    if text.isprintable() and "\\" in text:
        return "'" + text.replace("'", "''") + "'"
    written = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in written)


def _lines(value: object, quotes_keys: bool = False) -> list[str]:
    """A value as lines of YAML. Anything but a filled mapping or list is one line."""
    lines = []
    if isinstance(value, dict) and value:
        for key, item in value.items():
            name = _quoted(key) if quotes_keys else key
            inner = _lines(item, quotes_keys=key in ("replace", "data_files"))
            if isinstance(item, dict | list) and item:
                lines += [f"{name}:", *(f"  {line}" for line in inner)]
            else:
                lines.append(f"{name}: {inner[0]}")
    elif isinstance(value, list) and value:
        for item in value:
            first, *rest = _lines(item)
            lines += [f"- {first}", *(f"  {line}" for line in rest)]
    else:
        lines.append(_quoted(value) if isinstance(value, str) else json.dumps(value))
    return lines


def as_yaml(keys: JsonObject) -> str:
    """Recipe keys as YAML. A library's writer would leave invisible characters and joiners as they are."""
    return "\n".join(_lines(keys))
