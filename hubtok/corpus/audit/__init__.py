"""Look through rows for what is odd in their spelling. `tools/audit.py` is the command."""
