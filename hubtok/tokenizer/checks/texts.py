"""The texts on which tokenizers are tried, and cutting down a text that shows a fault. All are model-written."""

from collections.abc import Callable, Iterable
from itertools import islice

import regex

from hubtok.secrets import redact_row
from hubtok.tokenizer.spec import TokenizerSpec

SAMPLES = [
    "The harbour was quiet that morning, and the ferry left twenty minutes late because of the fog.",
    "Before you sign the lease, ask who pays for repairs, and whether the rent can rise during the first year.",
    "Researchers measured the temperature of the lake every week for eleven years and found a steady increase.",
    "I wasn't sure she'd remember me, but she waved from across the street and shouted my name.",
    "Heat the oil in a wide pan, add the onions with a pinch of salt, and stir until they turn golden.",
    "The committee postponed its decision until March, citing the cost of the new railway bridge ($4.2 million).",
    "Patients who took the medicine twice a day reported fewer headaches than those in the control group.",
    "Q: How do I reset my password?\nA: Open Settings, choose Account, and follow the link that we send you.",
    "After a goalless first half, the visitors scored three times in twelve minutes and won the cup.",
    "If x + 2y = 7 and 3x - y = 0, then x = 1 and y = 3.",
    'def mean(values):\n    """Return the average."""\n    return sum(values) / len(values)\n',
    "for (let i = 0; i < items.length; i++) {\n  total += items[i].price * items[i].quantity;\n}",
    "SELECT name, COUNT(*) AS orders FROM customers JOIN purchases USING (id) GROUP BY name ORDER BY orders DESC;",
    '{"id": 1042, "tags": ["new", "sale"], "updated": "2024-05-17T09:30:00Z", "in_stock": true}',
    "## Install\n\n1. Download the archive.\n2. Run `make install`.\n\n> Note: this needs *administrator* rights.",
    "Le train de nuit arrive à six heures, et nous prendrons le petit déjeuner près de la gare.",
    "Die Bibliothek bleibt wegen Bauarbeiten bis nächsten Donnerstag geschlossen.",
    "Mañana vamos a visitar a mis abuelos, que viven en un pueblo pequeño junto al río.",
    "Kami berangkat pagi-pagi sekali supaya tidak terjebak macet di jalan.",
    "Вчера весь день шёл дождь, поэтому мы остались дома и читали.",
    "今天下午的会议改到了三点，请大家准时到场。",
    "駅の近くに新しい本屋ができたので、週末に行ってみます。",
    "ذهب الطلاب إلى المكتبة بعد انتهاء الدرس.",
    "आज बाज़ार में बहुत भीड़ थी, इसलिए हम जल्दी लौट आए।",
    "আজ বিকেলে বৃষ্টি হতে পারে।",
    "Steps:\n\n1. Boil 250 ml of water.\n2. Wait 3-4 minutes.\n\n2024 was warmer than 1998, by 0.65 degrees.",
    "THE NORTH GATE IS CLOSED UNTIL FRIDAY",
    "the north gate is closed until friday",
]
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_IDEOGRAPH = regex.compile("[一-龥]")
_WORDS_PER_TEXT = 8
_FEW_CAPITALS = 0.01  # of the words in a vocabulary
_SPACES = regex.compile(" {2,}")
_MOST_PARTS = 128


def tidied(text: str, keeps_line_breaks: bool) -> str:
    """A text less what is odd in it: white space at its ends, and runs of spaces."""
    return _SPACES.sub(" ", text.strip()) if keeps_line_breaks else " ".join(text.split())


def token_text_of(spec: TokenizerSpec, number: int) -> str:
    """The text that a token stands for, less its marks. Empty if it ends inside a character."""
    prefix, suffix = spec.word_marks
    try:
        return spec.bytes_of(number).decode().removeprefix(prefix).removesuffix(suffix)
    except UnicodeError:
        return ""


def own_words(spec: TokenizerSpec, ids: list[int], most: int = 2000) -> list[str]:
    """Texts of up to `most` words that are tokens, from all over these ids. So each script that they have is tried."""
    spelled = (token_text_of(spec, number).strip() for number in ids[:: len(ids) // most + 1])
    words = [word for word in spelled if _WORD.fullmatch(word)]
    return [" ".join(words[start : start + _WORDS_PER_TEXT]) for start in range(0, len(words), _WORDS_PER_TEXT)]


def own_ideographs(spec: TokenizerSpec) -> str:
    """A few Chinese characters that are tokens, with no spaces. A sample would have others too, which are unknown."""
    return "".join(islice(filter(_IDEOGRAPH.fullmatch, spec.tokens.values()), _WORDS_PER_TEXT))


def has_capitals(spec: TokenizerSpec) -> bool:
    """Whether the vocabulary was trained on text that kept its case."""
    words = " ".join(own_words(spec, sorted(spec.tokens.keys() - spec.added.keys()))).split()
    return sum(word != word.lower() for word in words) > _FEW_CAPITALS * len(words)


def _shorter(text: str, size: int) -> list[str]:
    """The text less each run of `size` characters, and each such run alone."""
    starts = range(0, len(text), size)
    return [part for start in starts for part in (text[:start] + text[start + size :], text[start : start + size])]


class FromASecret(str):
    """A text that was cut from a secret, and so must not be shown."""


def shortest(text: str, showing: Callable[[list[str]], Iterable[str]]) -> str:
    """Cut a text down until no character can go. `showing` picks those of some texts that still show the fault.

    >>> shortest("in 1984 or so", lambda texts: [text for text in texts if "9" in text and "r" in text])
    '9r'
    """
    if (public := redact_row(text)) != text:
        if list(showing([public])):
            return _cut_down(public, showing)
        text = _cut_down(text, showing)
        return FromASecret(text) if len(text) > 1 else text
    return _cut_down(text, showing)


def _cut_down(text: str, showing: Callable[[list[str]], Iterable[str]]) -> str:
    """Large parts are cut first, since there are few to try."""
    parts = 2
    while len(text) > 1:
        size = max(len(text) // parts, 1)
        tried = [part for part in dict.fromkeys(_shorter(text, size)) if 0 < len(part) < len(text)]
        if found := min(showing(tried), key=len, default=None):
            text, parts = found, 2
        elif size == 1 or parts >= _MOST_PARTS:
            break
        else:
            parts *= 2
    return text
