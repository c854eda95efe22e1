"""Seeded random patterns, and texts that are likely to tell two readings of a pattern apart."""

from tokenizers import Regex

CHARACTERS = [*"aaabbsStfkK  \n\r\t.,'-12", *"\x00\x01\x85\xa0²éßſﬁ\u212aकि२\u200d\u2028中😀𝐀\U000e0041"]
ATOMS = [
    *("a", "a", "b", "s", "t", " ", " ", "'", "é", "क", "😀", "1", "-", "."),
    *(r"\.", r"\ ", r"\n", r"\r", r"\x00", r"\x{915}", r"\u00e9", r"\s", r"\S", r"\w", r"\W", r"\d", r"\D", r"\h"),
    *(r"\p{L}", r"\P{L}", r"\p{Lu}", r"\p{^N}", r"\p{M}", r"\p{Han}", "[ab]", "[^a]", "[a-z]", "[^ ]", r"[\w]"),
    *(r"[^\s\w]", r"[\r\n]", r"[\s\S]", r"[\p{L}&&[^a-k]]", r"[a[12]]", "[[:alpha:]]", "[[:^punct:]-]", r"[(|)\]*]"),
    *("(?i:s)", "(?i:k)", "(?i:[sk])", "(?i:'s|'t|ab)"),
]
ANCHORS = ["^", "$", r"\A", r"\z", r"\b", r"\B"]
QUANTIFIERS = ["?", "*", "+", "+", "+", "??", "*?", "+?", "?+", "*+", "++", "{2}", "{1,3}", "{0,2}", "{2,}", "{1,2}?"]
ODD_QUANTIFIERS = ["{1,3}+", "{2}?", "{1}", "{0}", "{,2}", "{2,1}", "{2,2}?", "{1,}?", "+*", "?{2}", "+{2}", "++?"]
GROUPS = ["(?:", "(?:", "(", "(?<name>"]
LOOKAROUNDS = ["(?=", "(?!", "(?<=", "(?<!"]
ODD_GROUPS = ["(?>", "(?i:", "(?m:", "(?W:", "(?~", *LOOKAROUNDS]
ODD_ITEMS = [r"\1", r"\K", r"\G", r"\Z", r"\R", r"\X", "(?i)", "(?i:ss)", "(?#note)", "[]a]", "{", "]", r"\xc3\xa9"]


def _item(chance, depth):
    roll = chance.random()
    if roll < 0.06:
        return chance.choice(ANCHORS)
    if roll < 0.16:
        body = "|".join(chance.choices([*ATOMS, *ANCHORS], k=chance.choice([1, 1, 2])))
        return f"{chance.choice(LOOKAROUNDS)}{body})"
    if roll < 0.18:
        return chance.choice(ODD_ITEMS)
    item = chance.choice(ATOMS)
    if roll < 0.36 and depth < 2:
        item = f"{chance.choice(ODD_GROUPS if roll < 0.2 else GROUPS)}{_branches(chance, depth + 1)})"
    roll = chance.random()
    if roll < 0.5:
        item += chance.choice(ODD_QUANTIFIERS if roll < 0.03 else QUANTIFIERS)
    return item


def _branches(chance, depth):
    sizes = chance.choices([0, 1, 2, 3], [1, 15, 15, 6], k=chance.choice([1, 1, 2, 3]))
    return "|".join("".join(_item(chance, depth) for _ in range(size)) for size in sizes)


def random_pattern(chance):
    """A pattern that `tokenizers` accepts. Most use only syntax that is compiled."""
    while True:
        pattern = _branches(chance, depth=0)
        try:
            Regex(pattern)
        except Exception:
            continue
        return pattern


def random_rows(chance, count):
    """Short rows, each of a few distinct characters, so that they have runs and repeats."""
    rows = []
    for _ in range(count):
        alphabet = chance.sample(CHARACTERS, chance.randint(1, 8))
        rows.append("".join(chance.choices(alphabet, k=chance.randint(0, 12))))
    return rows
