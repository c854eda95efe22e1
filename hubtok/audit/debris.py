"""What is no part of any spelling: tags, mojibake, invisible characters, and marks with nothing to sit on."""

import regex

from hubtok.audit.findings import Hit, Mend, Order, Problem

TAG = regex.compile(
    r"\x1b\[[0-9;]*[A-Za-z]"  # a colour code
    r"|</?\p{L}[\w:-]{0,30}(?: [\w-]{1,20}(?:=[^<>\n]{1,80})?){0,2} ?/?>"
    r"|\[\p{L}[\w/:-]{1,30}(?: [\w-]{1,20}){0,2}\]"
    r"|\{\{\p{L}[^{}\n]{1,40}\}\}"  # a wiki's template
    r"|(?<![\^_{}]|\\[a-z]+)\{\p{L}[\p{L}\p{M}_:-]{1,30}(?: [\w-]{1,20}){0,2}\}"  # but no argument in a formula
)
# Joiners, selectors and the tags of flags are part of the spelling of some scripts, and of emoji.
INVISIBLE = regex.compile(
    r"(?![\u200c\u200d\u180e\p{Variation_Selector}\U000e0020-\U000e007f\s\x1c-\x1f])"
    r"[\p{Default_Ignorable_Code_Point}\p{Cc}]"
)
_NEVER_JOINED = r"\s\p{Latin}\p{Cyrillic}\p{Greek}\p{Han}\p{P}\p{N}"
_IDLE_JOINER = regex.compile(rf"(?<![^{_NEVER_JOINED}])[\u200c\u200d]+(?![^{_NEVER_JOINED}])")
_LONE_MARK = regex.compile(r"(?<![\p{L}\p{M}\p{N}\p{S}\u200c\u200d\u05f3])(?!\p{Variation_Selector})\p{M}+")

_MAY_BE_MOJIBAKE = regex.compile(r"[\x80-\xff\u0102\u0420\u0421\u221a\u251c][^\x00-\x7f]")
_BEYOND_REPAIR = regex.compile("\ufffd|â€")  # the second is left of a quote or a dash that has lost its last byte
_WESTERN_ENCODINGS = ("sloppy-windows-1252", "latin-1")  # importing ftfy registers the first


def tag_hit(tag: str) -> Hit:
    """The hit for a match of `TAG`. Brackets round a name or a phrase may be an editor's, so those get no mend."""
    if tag.startswith("\x1b"):
        return Hit(Problem.TAGS, (tag,), (Mend(Order.TAG, tag),))
    is_markup = tag.startswith("{{") or (tag.startswith("<") and ("=" in tag or "/" in tag))
    is_label = (tag.isupper() or " " not in tag) and not tag.istitle()
    if is_markup or is_label:
        return Hit(Problem.TAGS, (tag,), (Mend(Order.TAG, tag, " "),))
    return Hit(Problem.TAGS, (tag,), subject="perhaps speech")


def _mojibake_mends(word: str, repaired: str) -> tuple[Mend, ...]:
    """A mend for each garbled character, if those repair the word. Otherwise, one for the whole word."""
    mends = []
    result = word
    for char in dict.fromkeys(repaired):
        for encoding in _WESTERN_ENCODINGS:
            garbled = char.encode(errors="replace").decode(encoding)
            if len(garbled) > 1 and garbled in result:
                mends.append(Mend(Order.MOJIBAKE, garbled, char))
                result = result.replace(garbled, char)
    if result == repaired:
        return tuple(mends)
    return (Mend(Order.MOJIBAKE, word, repaired),)


def without_mojibake(word: str, hits: list[Hit]) -> str:
    """The word as it was before it was decoded wrongly. Adds what is found to `hits`."""
    if _MAY_BE_MOJIBAKE.search(word):
        import ftfy

        repaired = ftfy.fix_encoding(word, fix_c1_controls=False, restore_byte_a0=False, replace_lossy_sequences=False)
        if repaired != word:
            mends = _mojibake_mends(word, repaired)
            hits.append(Hit(Problem.MOJIBAKE, tuple(mend.old for mend in mends), mends))
            word = repaired
    lost = _BEYOND_REPAIR.findall(word)
    if lost:
        hits.append(Hit(Problem.MOJIBAKE, tuple(lost), subject="beyond repair"))
    return word


def without_invisibles(word: str, allowed: str, hits: list[Hit]) -> str:
    """The word without invisible characters and lone marks. Adds those that are not `allowed` to `hits`."""
    for char in INVISIBLE.findall(word):
        if char not in allowed:
            hits.append(Hit(Problem.INVISIBLE, (char,), (Mend(Order.INVISIBLE, char),)))
            word = word.replace(char, "")
    for problem, order, pattern in (
        (Problem.INVISIBLE, Order.JOINER_PATTERN, _IDLE_JOINER),
        (Problem.LONE_MARKS, Order.MARK_PATTERN, _LONE_MARK),
    ):
        found = [char for char in "".join(pattern.findall(word)) if char not in allowed]
        if found:
            hits.append(Hit(problem, tuple(found), (Mend(order, pattern.pattern),)))
    return word
