"""Short texts on which tokenizers tend to go wrong, or to differ."""

PROBES = [
    "Hello, world! It's 3.14 o'clock.",
    "मराठी भाषा 'चांगला' वार्\u200dया राम'चा १२३।",
    "  two  spaces\tand a tab \n\nCRLF\r\nend ",
    "<0x41> <0xE0><0xA4> ▁ ▁a \x00 \x7f \ufeff\ufffd",
    "👩🏽\u200d💻 é e\u0301 ﬁ İ 中文。 \U0010ffff",
]
