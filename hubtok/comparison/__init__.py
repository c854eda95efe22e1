"""How two tokenizers differ: in their ids, their rules, their settings, and what they do to text."""
