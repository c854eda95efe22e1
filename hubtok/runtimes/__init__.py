"""What the runtimes outside Python can reproduce. `hubtok check` imports this package, so it imports nothing heavy."""
