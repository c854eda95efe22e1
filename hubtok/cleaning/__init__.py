"""The rules that clean a row of text. `corpus/batches.py` applies them in bulk."""
