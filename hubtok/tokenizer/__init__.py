"""A tokenizer, whoever made it: its description and files, loading, measuring and comparing it, and its runtimes."""
