"""The rules that clean a row of text. All but `batches` need no library but `regex`, since training code uses them."""
