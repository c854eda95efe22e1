"""Language codes, in whichever of their spellings a recipe gives them."""

from functools import cache
from typing import NamedTuple

_DOTLESS_I = ("tr", "az")  # the languages whose case rules Unicode gives separately


class Language(NamedTuple):
    tag: str  # in its standard spelling: `tr` for `tur`, and `zh-TW` for `zh_tw`
    base: str  # with no script or region, and the macrolanguage for one of its members: `uz` for `uzn-Latn`
    codes: tuple[str, ...]  # the spellings by which it may be asked for

    @property
    def has_dotless_i(self) -> bool:
        """Whether I and ı are one letter, and İ and i another."""
        return self.base in _DOTLESS_I


@cache
def language_of(code: str) -> Language:
    """The language that a code names. A code that no standard lists stands for itself.

    >>> language_of("tur")
    Language(tag='tr', base='tr', codes=('tur', 'tr'))
    """
    import langcodes

    try:
        parsed = langcodes.Language.get(code)
        three_letters = parsed.to_alpha3()
    except (ValueError, LookupError):
        return Language(code, code.replace("_", "-").partition("-")[0], (code,))
    own = str(parsed.language)
    codes = dict.fromkeys([code, parsed.to_tag(), own, three_letters])
    return Language(parsed.to_tag(), str(parsed.prefer_macrolanguage().language), tuple(codes))
