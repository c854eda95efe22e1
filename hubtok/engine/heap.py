"""A binary heap in an array. Numba has `heapq` too, but takes seconds to compile it."""

from typing import Any

import numpy as np

from hubtok.engine.arrays import Array
from hubtok.engine.compiling import helper, inlined

ENTRY = np.dtype([("key", "i8"), ("tie", "i8"), ("item", "i8")])  # the least `key` is on top, and then the least `tie`


@inlined
def _precedes(one: Any, other: Any) -> Any:
    return (one.key < other.key) | ((one.key == other.key) & (one.tie < other.tie))


@helper
def push(heap: Array, size: int, key: int, tie: int, item: int) -> int:
    """Add an entry to a heap of `size` entries, and return its new size. The array must have room for two more."""
    new = heap[size + 1]
    new.key = key
    new.tie = tie
    new.item = item
    at = size
    while at > 0 and _precedes(new, heap[(at - 1) >> 1]):
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = new
    return size + 1


@helper
def pop(heap: Array, size: int) -> int:
    """Move the top entry to just past the heap's end, and return the new size, which is that entry's index.

    >>> heap = np.zeros(4, ENTRY)
    >>> size = push(heap, push(heap, 0, 7, 0, 1), 5, 0, 2)
    >>> heap[pop(heap, size)].tolist()
    (5, 0, 2)
    """
    heap[size] = heap[size - 1]
    last = heap[size]
    size -= 1
    heap[size] = heap[0]
    at = 0
    child = 1
    while child < size:
        child += (child + 1 < size) & _precedes(heap[np.uint64(child + 1)], heap[np.uint64(child)])
        if not _precedes(heap[np.uint64(child)], last):
            break
        heap[np.uint64(at)] = heap[np.uint64(child)]
        at = child
        child = 2 * at + 1
    heap[at] = last
    return size
