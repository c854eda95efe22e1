"""The built-in splitting patterns, as they are published. `split.py` holds their compiled twins."""

JOINERS = "\u200c\u200d"
LETTER = rf"\p{{L}}\p{{M}}{JOINERS}"
MARATHI_SUFFIXES = ("चा", "ची", "चे", "ला", "ले", "नी")

UNICODE = rf" ?[{LETTER}]+| ?\p{{N}}+| ?[^\s\p{{L}}\p{{M}}\p{{N}}{JOINERS}]+|\s*[\r\n]+|\s+(?!\S)|\s+"
MARATHI = f"['’](?:{'|'.join(MARATHI_SUFFIXES)})(?![{LETTER}])|{UNICODE}"
BUILT_IN = {"unicode": UNICODE, "marathi": MARATHI}

# A dot ends a sentence only before white space (3.14 is one number); a stop ends one before a letter too.
DOTS = ".!?…"
STOPS = "।॥。！？؟۔።։။។"
CLOSERS = "\"'”’)»」』）"
SENTENCE_END = rf"[\r\n]+|[{DOTS}{STOPS}][{CLOSERS}]?(?=[^\S\r\n])|[{STOPS}][{CLOSERS}]?(?=[{LETTER}\p{{N}}])"
SENTENCE = rf"[\s\S]*?(?:{SENTENCE_END})|[\s\S]+"  # its matches are the pieces that cutting after each end makes

# The pattern that the ByteLevel pre-tokenizer of `tokenizers` applies when `use_regex` is on.
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
