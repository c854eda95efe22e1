"""The work of the commands that look at tokenizers and text, and build nothing."""
