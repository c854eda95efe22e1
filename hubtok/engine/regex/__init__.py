"""Split text by a regular expression, exactly as `tokenizers` splits it.

`syntax.py` parses the pattern, `automaton.py` turns it into a table, and `scan.py` runs the table over text. What they
cannot do is left to `tokenizers` itself, in `oniguruma.py`.
"""
