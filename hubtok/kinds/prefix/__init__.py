"""`prefix-table`: for each token, its longest proper prefix that is also a token."""
