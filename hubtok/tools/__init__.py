"""The work of the commands that neither build nor publish: audit, compare, diff, sweep and text."""
