"""A corpus of about 0.7 MB in Marathi and English, put together from model-written word lists and templates.

Words are drawn with a long tail and take suffixes, and some sentences repeat, as in real text. That gives a trainer
many ties and close calls, so that two trainers that differ at all learn different tokens from it.
"""

# ruff: noqa: SIM905  # long word lists read best as plain text

import random

MARATHI_STEMS = """
घर गाव शहर देश राज्य पुस्तक शेत झाड फूल फळ रान वन नगर मंदिर बाजार दुकान शिक्षक लेखक गायक वाचक सेवक चालक मित्र पर्वत
समुद्र सरोवर आकाश वादळ ढग दिवस वर्ष शतक विचार प्रश्न उत्तर काम नाटक गीत चित्र शिल्प विज्ञान गणित इतिहास समाज सरकार
मंडळ विद्यालय वाचनालय रुग्णालय कार्यालय उद्यान मैदान स्थानक विमान जहाज यंत्र संगणक वृत्तपत्र पत्र शब्द वाक्य अक्षर व्याकरण
अन्न दूध धान्य पीक धरण कालव बंदर बेट जंगल वाघ सिंह हरिण मोर कोकिळ उत्सव लग्न नृत्य संगीत खेळ संघ पदक युद्ध साम्राज्य
प्रवास मार्ग पूल कुटुंब बालपण शिक्षण आरोग्य औषध उद्योग व्यापार कर्ज उत्पन्न हवामान तापमान पर्यावरण ज़हाज वार्‍य सूर्य चंद्र
""".split()
MARATHI_SUFFIXES = ["", *"ात ाचा ाची ाचे ाला ाने ांना ांनी ावर ासाठी ामध्ये ांच्या ातील ाकडे".split()]
MARATHI_PREFIXES = ["", "महा", "उप", "नव", "लोक", "जल", "राष्ट्र"]
MARATHI_VERBS = "आहे आहेत होते झाले केले जाते दिसते सांगितले लिहिले वाचले पाहिले मिळाले वाढते ठरले बांधले आले".split()
MARATHI_TEMPLATES = [
    "{} {} {verb}.",
    "हे {} {} एक मोठे {} {verb}.",
    "{} आणि {} यांच्या {} {} {verb}।",
    "इ.स. {year} मध्ये {} {} {verb}, पण {} नाही.",
    "'{}' या {}'चा अर्थ काय {verb}?",
    "{} ({}) {} सुमारे {number} {} {verb}.",
    "त्यामुळे {} {} {} {} खूप {verb}!",
]
ENGLISH_STEMS = """
work plan design test build print talk meet start open point look call need play turn paint report record project
market budget control button screen sound light colour form list order part count check mark load store shift frame
speak listen answer question travel farm plant water cook clean mend paint weigh measure quiz jump box fix view
""".split()
ENGLISH_SUFFIXES = ["", "s", "ed", "ing", "er", "ers", "able", "'s"]
ENGLISH_PREFIXES = ["", "re", "un", "pre", "over"]
ENGLISH_TEMPLATES = [
    "So I think we should {} the {}.",
    "Yeah, the {} is {} than the {}, isn't it?",
    "In {year} the {} of {} was {number} per {}.",
    "[laughter] Okay, {} and {}… well-{} {}.",
    "    if ({} > {number}):\n\t{}({})  # café ﬁle 😀",
]
FOOTER = "हे पान शेवटचे बदलले गेले. This page was last changed."


class Writer:
    """Draws only through `random()`, the one method whose sequence Python promises not to change."""

    def __init__(self, seed):
        self.random = random.Random(seed).random

    def pick(self, items, skew=2):
        """The earlier items are the likelier."""
        return items[int(len(items) * self.random() ** skew)]

    def word(self, prefixes, stems, suffixes):
        return self.pick(prefixes, 6) + self.pick(stems) + self.pick(suffixes)

    def sentence(self, marathi):
        if marathi:
            template = self.pick(MARATHI_TEMPLATES, 1)
            words = [self.word(MARATHI_PREFIXES, MARATHI_STEMS, MARATHI_SUFFIXES) for _ in range(4)]
        else:
            template = self.pick(ENGLISH_TEMPLATES, 1)
            words = [self.word(ENGLISH_PREFIXES, ENGLISH_STEMS, ENGLISH_SUFFIXES) for _ in range(4)]
        year = 1800 + int(225 * self.random())
        number = int(10 ** (5 * self.random()))
        return template.format(*words, verb=self.pick(MARATHI_VERBS), year=year, number=number)

    def row(self):
        marathi = self.random() < 0.7
        text = " ".join(self.sentence(marathi) for _ in range(1 + int(6 * self.random())))
        return f"{text}\n\n{FOOTER}" if self.random() < 0.1 else text


def rows(seed, count):
    writer = Writer(seed)
    return [writer.row() for _ in range(count)]
