"""The checks of any tokenizer. `hubtok verify` makes them of anyone's, and every build of its own files."""
