"""The file formats, which `registry` lists. A reader turns a part of a file into batches of raw rows.

A null row is given as an empty one.
"""
