"""Cut text by a regular expression that has no hand-written scanner."""
