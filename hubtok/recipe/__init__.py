"""The recipe format: its schema, and loading it with errors that give the file, the line and the fix."""
