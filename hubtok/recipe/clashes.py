"""Find the shared keys that are valid alone but cannot work together."""

from collections.abc import Iterator

from hubtok.languages import language_of
from hubtok.recipe.schema import Clash, PartialSource, Recipe


def _weight_clashes(recipe: Recipe) -> Iterator[Clash]:
    sources = recipe.dataset or []
    if any(source.weight for source in sources):
        for number, source in enumerate(sources):
            if source.weight is None:
                yield Clash(("dataset", number), "has no `weight`, and others do. Give every source one, or none.")
    for number, given in enumerate(recipe.heldout if isinstance(recipe.heldout, list) else []):
        if given.weight:
            yield Clash(("heldout", number, "weight"), "has no use, since that text is not trained on. Remove it.")


def _has_dotless_i(code: str | None) -> bool:
    return code is not None and language_of(code).has_dotless_i


def _case_clashes(recipe: Recipe) -> Iterator[Clash]:
    """A source with no language follows `card.language`, which must then settle whose case rules apply."""
    if recipe.clean.case == "keep" or all(source.language for source in recipe.dataset or []):
        return
    turkic = [code for code in recipe.card.language if _has_dotless_i(code)]
    if turkic and len(turkic) < len(recipe.card.language):
        yield Clash(
            ("clean", "case"),
            f"cannot tell which text is in {turkic[0]}, where I and i are different letters, since card.language "
            "lists other languages too. Give each source its `language`.",
        )


def _has_own_rules(recipe: Recipe, source: PartialSource) -> bool:
    return source.clean is not None or (recipe.clean.case != "keep" and _has_dotless_i(source.language))


def _language_clashes(recipe: Recipe) -> Iterator[Clash]:
    needs_language = "needs a `language` beside it, by which `load_cleaner` finds the rules. Add one."
    sources = recipe.dataset or []
    for number, source in enumerate(sources):
        if source.clean and not source.language:
            yield Clash(("dataset", number, "clean"), needs_language)
    for source in recipe.heldout_sources:
        if not source.language and (source.clean or any(_has_own_rules(recipe, one) for one in sources)):
            yield Clash(("heldout",), f"needs a `language` for {source.label}, to tell which rules clean it. Add one.")


def _punctuation_clashes(recipe: Recipe) -> Iterator[Clash]:
    unused = "has no use without `punctuation: strip`. Set that, or remove it."
    sections = [recipe.clean_section(source) for source in [None, *(recipe.dataset or [])]]
    if recipe.clean.keep_punctuation and all(section.punctuation == "keep" for section in sections):
        yield Clash(("clean", "keep_punctuation"), unused)
    for number, source in enumerate(recipe.dataset or []):
        if source.clean and source.clean.keep_punctuation and recipe.clean_section(source).punctuation == "keep":
            yield Clash(("dataset", number, "clean", "keep_punctuation"), unused)


def find_clashes(recipe: Recipe) -> Iterator[Clash]:
    """Every clash of the shared keys, and then the kind's own."""
    yield from _weight_clashes(recipe)
    yield from _case_clashes(recipe)
    yield from _language_clashes(recipe)
    yield from _punctuation_clashes(recipe)
    yield from recipe.clashes()
