"""A source's language, where a column, a config, a card, a file's name or the text's script tells it."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from hubtok.corpus.files import bare_name
from hubtok.corpus.infer.names import is_language
from hubtok.corpus.plan import Plan
from hubtok.corpus.select import split_label
from hubtok.recipe.schema import Source
from hubtok.records import JsonObject

_COLUMNS = ("locale", "language", "lang", "language_code", "lang_id")
_SCRIPTED = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")  # as in mar_Deva
# Nearly all text in one of these scripts is in one language.
_OF_ONE_LANGUAGE = "Armn Geor Grek Gujr Guru Hang Hira Khmr Knda Laoo Mlym Orya Sinh Taml Telu Thaa Thai"
_WRITTEN_WITH = {"Hans": ["Hani"], "Hant": ["Hani"], "Jpan": ["Hani", "Hira", "Kana"], "Kore": ["Hang", "Hani"]}
_MOST_LETTERS = 0.8


def _is_code(code: str) -> bool:
    from langcodes import tag_is_valid

    return bool(re.match("[a-z]{2,3}(?![a-z])", code) and tag_is_valid(code))


def language_column(first: Mapping[str, Iterable[str]]) -> tuple[str, str] | None:
    """A column such as `locale` whose first values are all one language's code, and that code."""
    for column in (column for column in first if column.casefold() in _COLUMNS):
        values = set(map(split_label, first[column])) - {""}
        code = re.sub("^[A-Z][A-Za-z]*", lambda found: found[0].lower(), max(values, default=""))
        if len({value.lower() for value in values}) == 1 and _is_code(code):
            return column, code
    return None


def _stated(plan: Plan, card: JsonObject) -> Iterator[str]:
    """The codes that are given as the language of all the text."""
    yield from plan.language[1:] if plan.language else ()
    languages = card.get("language")
    if isinstance(languages, str) or (isinstance(languages, list) and len(languages) == 1):
        yield "".join(map(str, languages))


def _named(source: Source, plan: Plan) -> Iterator[str]:
    """The codes in the source's config, in the names of all its files, and in the name of its folder."""
    in_files = set.intersection(
        *({*re.split("[./]", posixpath.dirname(name)), *bare_name(name).split(".")} for name in plan.parts)
    )
    config = (source.config or source.data_dir or "").rpartition(".")[2]
    for word in (config, *sorted(in_files), posixpath.basename(source.path.rstrip("/")).partition(".")[0]):
        if _SCRIPTED.fullmatch(word) or is_language(word.lower()):
            yield word


def source_language(source: Source, plan: Plan, card: JsonObject, rows: list[str]) -> str | None:
    """The language of a source that starts with these rows. `card` is its metadata on the Hub.

    A name may be a language's code by chance, so it counts only if the text is in that language's script.
    """
    from fontTools.unicodedata import script
    from langcodes import Language, tag_is_valid

    letters = Counter[str]()
    for char, count in Counter("".join(rows)).items():
        letters[script(char)] += count * char.isalpha()

    def is_written_in(code: str) -> bool:
        own = Language.get(code).maximize().script or ""
        return sum(letters[one] for one in _WRITTEN_WITH.get(own, [own])) > _MOST_LETTERS * letters.total()

    telling = [name for name in _OF_ONE_LANGUAGE.split() if letters[name] > letters.total() / 10]
    by_script = [str(Language.make(script=name).maximize().language) for name in telling]
    codes = list(filter(_is_code, _stated(plan, card)))
    codes += [code for code in [*_named(source, plan), *by_script] if tag_is_valid(code) and is_written_in(code)]
    return Language.get(codes[0]).simplify_script().to_tag() if codes else None
