"""Split text by a regular expression that has no hand-written scanner, exactly as `tokenizers` splits it.

`syntax.py` parses the pattern, `program.py` lays it out as instructions, `automaton.py` turns those into a table, and
`scan.py` runs the table over text. What one of them cannot do is left to `tokenizers` itself, in `oniguruma.py`.
"""
