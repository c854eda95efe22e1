"""All guessing. It runs once for a source, before any counting, and gives a plan or stops.

A guess may choose how to read a file. It may leave text out only while the account stays within `MOST_GUESSED`.
"""
