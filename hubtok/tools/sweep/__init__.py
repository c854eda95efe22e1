"""`hubtok sweep`: train a tokenizer for each combination of some settings, and rank them by an n-gram model."""
