"""Find what is odd in a corpus, and the cleaning rules that would mend it."""
