"""The table of docs/serving.md, worked out from `RUNTIMES`. Run this file to print it."""

from hubtok.kinds.subword.layout import choose_layout, runtimes_problem
from hubtok.kinds.subword.options import BpeOptions
from hubtok.tokenizer.runtimes import RUNTIMES, Traits

SAME = "same"
IF_NAMED = "if named"
DIFFERS = "no"

_CUSTOM = r" ?[\p{L}\p{M}]+| ?\d+"
MODES = {  # each one's options, and its normal form
    "The default, `word` + `merges`": ({}, "none"),
    "The default, `digits: triple`": ({"digits": "triple"}, "none"),
    "`pattern: unicode` or `marathi`": ({"pattern": "unicode"}, "none"),
    "`pattern: viking`": ({"pattern": "viking"}, "none"),
    "`pattern: poro-chat`": ({"pattern": "poro-chat"}, "none"),
    "`word` + `shortest`": ({"segmentation": "shortest"}, "none"),
    "`word` + `unigram`": ({"segmentation": "unigram"}, "none"),
    "`phrase` + `merges`": ({"span": "phrase"}, "none"),
    "`phrase` + `merges`, `digits: single`": ({"span": "phrase", "digits": "single"}, "none"),
    "`phrase` + `merges`, `digits: triple`": ({"span": "phrase", "digits": "triple"}, "none"),
    "`phrase` + `shortest`": ({"span": "phrase", "segmentation": "shortest"}, "none"),
    "`any`": ({"span": "any"}, "none"),
    "Your own `pattern`": ({"pattern": _CUSTOM}, "none"),
    "Your own `pattern`, `digits: single`": ({"pattern": _CUSTOM, "digits": "single"}, "none"),
    "Your own `pattern`, `digits: triple`": ({"pattern": _CUSTOM, "digits": "triple"}, "none"),
    "The default, `clean.unicode: NFC`": ({}, "NFC"),
    "The default, `clean.unicode: NFKC`": ({}, "NFKC"),
}


def options_of(mode, runtimes=()):
    return {"segmentation": "merges", "runtimes": list(runtimes)} | MODES[mode][0]


def cell(mode, runtime):
    normal_form = MODES[mode][1]
    layout = choose_layout(BpeOptions(**options_of(mode)))
    if not RUNTIMES[runtime].obstacles(Traits(layout.model, layout.splits, normal_form)):
        return SAME
    return DIFFERS if runtimes_problem(BpeOptions(**options_of(mode, [runtime])), normal_form) else IF_NAMED


def table():
    rows = [["Mode", *(f"{name} {runtime.tried}" for name, runtime in RUNTIMES.items())], ["---"] * (len(RUNTIMES) + 1)]
    rows += [[mode, *(cell(mode, runtime) for runtime in RUNTIMES)] for mode in MODES]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    print(table(), end="")
