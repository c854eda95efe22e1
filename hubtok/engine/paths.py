"""The kernels of `lattice.py`: cheapest paths through spans of text, and the cost of going round each of their tokens.

A live token that starts at a position is an *edge* from there to its end. The examples below use the text "abc", the
symbols a, b and c, and the candidates "ab", "bc" and "abc", each at a cost of 1.
"""

from typing import Any, NamedTuple

import numpy as np

from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.compiling import inlined, int64, kernel, prefetch
from hubtok.engine.matching import NO_TOKEN

EDGES_AT_ONCE = 4  # nine positions in ten have no more, besides their symbol's
_FAR = 1 << 44  # more than any path costs, with room to add to it and to put a length after it
_LENGTH_BITS = 16
_LONGEST = (1 << _LENGTH_BITS) - 1
_PREFETCH_AHEAD = 8  # positions, or spans

# The edges from a position, by the longest token there. The kernels follow a fixed number of them at once, since the
# processor cannot predict where a loop over just the real ones ends.
EDGES = np.dtype(
    [
        ("lengths", "i2", (EDGES_AT_ONCE,)),  # of the edges of several symbols, the longest first, padded with 0
        ("costs", "i2", (EDGES_AT_ONCE,)),
        ("symbol_cost", "i2"),  # of the edge of one symbol, which is that of its bytes if it is not alive
        ("more", "i4"),  # the token whose edges are those that did not fit, or NO_TOKEN
    ],
    align=True,
)
# Scratch space for one span, by position.
STEP = np.dtype(
    [
        ("length", "i8"),  # of the edge that begins a cheapest path from here
        ("ahead", "i8"),  # the least cost from here to the end
        ("behind", "i8"),  # the least cost from the beginning to here
    ]
)
# By position. It is valid only where a token of the cheapest path starts.
CHOICE = np.dtype(
    [
        ("token", "i4"),
        ("loss", "i4"),  # how much more the cheapest path that avoids it there costs
    ]
)
SPAN = np.dtype([("start", "i8"), ("end", "i8"), ("weight", "i8")])
# What a change of the live tokens means for a position, by the longest token there.
CHANGE = np.dtype(
    [
        ("reach", "i2"),  # the length of the longest edge, before or after
        ("matters", "?"),  # whether any token there has died or come alive
    ],
    align=True,
)


class Worth(NamedTuple):
    """For each token, on the cheapest paths: its weighted uses, and the cost that losing it alone would add."""

    uses: Array
    loss: Array


class Graph(NamedTuple):
    """A text's edges, for one choice of live tokens."""

    longest: Array  # by position: the longest token that starts there, live or not
    edges: Array  # by token
    prefixes: Array  # by token: its longest proper prefix, live or not
    lengths: Array  # by token: its symbols
    byte_costs: Array  # by token: the cost of its bytes


@inlined
def _rank(cost: int, length: int) -> int:
    """One number that is least for the cheapest path, and among those for the one with the longest first edge."""
    return cost << _LENGTH_BITS | _LONGEST - length


@inlined
def _walk_back(graph: Graph, start: int, size: int, steps: Array) -> None:
    """Fill in `ahead` and `length` for each position of one span, from its end, and reset `behind`.

    All later positions are final when one is reached. Among paths of equal cost the longest first token wins.

    With "abc" not alive: ahead [2, 1, 1, 0], length [2, 2, 1]
    """
    ahead = 0
    steps[size].ahead = ahead
    steps[size].behind = _FAR
    for at in range(size - 1, -1, -1):
        prefetch(graph.edges, graph.longest[np.uint64(max(start + at - _PREFETCH_AHEAD, 0))])
        step = steps[np.uint64(at)]
        step.ahead = _FAR  # so that the padding, which leads here, never wins
        token = graph.longest[np.uint64(start + at)]
        best = _rank(graph.edges[np.uint64(token)].symbol_cost + ahead, int64(1))
        while token != NO_TOKEN:
            edges = graph.edges[np.uint64(token)]
            for k in range(EDGES_AT_ONCE):
                length = int64(edges.lengths[k])
                best = min(best, _rank(edges.costs[k] + steps[np.uint64(at + length)].ahead, length))
            token = edges.more
        ahead = best >> _LENGTH_BITS
        step.ahead = ahead
        step.length = _LONGEST - (best & _LONGEST)
        step.behind = _FAR


@inlined
def _follow_edges(graph: Graph, start: int, at: int, steps: Array) -> Any:
    """Lower `behind` at the end of each edge from `at`, whose own must be final. Returns where the longest one ends.

    With "abc" not alive, from 0: behind [0, 1, 1, _FAR], and the longest edge ends at 2
    """
    behind = steps[np.uint64(at)].behind
    token = graph.longest[np.uint64(start + at)]
    edges = graph.edges[np.uint64(token)]
    reach = at + max(edges.lengths[0], 1)
    landing = steps[np.uint64(at + 1)]
    landing.behind = min(landing.behind, behind + edges.symbol_cost)
    while token != NO_TOKEN:
        edges = graph.edges[np.uint64(token)]
        for k in range(EDGES_AT_ONCE):
            landing = steps[np.uint64(at + edges.lengths[k])]
            landing.behind = min(landing.behind, behind + edges.costs[k])
        token = edges.more
    return reach


@inlined
def _walk_forward(graph: Graph, start: int, size: int, steps: Array, choices: Array) -> None:
    """Write the path that `_walk_back` chose to `choices`, with the loss of each token, filling in `behind` on the way.

    Every path crosses a token's first symbol by exactly one edge, so the best detour takes the best other such edge.
    When the walk is at that symbol, those are just the edges that have lowered `behind` beyond it.

    With all alive the path is ["abc"]. Its best detour is ["ab", "c"], so its loss is 2 - 1
    """
    least = steps[0].ahead
    steps[0].behind = 0
    reach = 0  # the furthest end of an edge so far
    at = int64(0)
    while at < size:
        length = steps[at].length
        end = at + length
        token = graph.longest[start + at]
        while graph.lengths[token] > length:
            token = graph.prefixes[token]

        detour = steps[end].behind + steps[end].ahead  # read before the token's own edge lowers it
        if length == 1:  # a symbol can also fall back to its bytes
            detour = min(detour, least + graph.byte_costs[token] - graph.edges[token].symbol_cost)
        reach = max(reach, _follow_edges(graph, start, at, steps))
        for landing in range(at + 1, reach + 1):
            step = steps[np.uint64(landing)]
            handicap = _FAR if landing == end else 0
            detour = min(detour, step.behind + step.ahead + handicap)
        choices[start + at].token = token
        choices[start + at].loss = detour - least

        for inside in range(at + 1, end):
            reach = max(reach, _follow_edges(graph, start, inside, steps))
        at = end


@kernel
def choose_paths(graph: Graph, spans: Array, steps: Array, choices: Array) -> None:
    """Write the cheapest path of each span to `choices`. Nothing outside the spans is touched.

    With all alive: [("abc", a loss of 1), untouched, untouched]
    """
    for span in spans:
        _walk_back(graph, span.start, span.end - span.start, steps)
        _walk_forward(graph, span.start, span.end - span.start, steps, choices)


@kernel
def add_worth(choices: Array, lengths: Array, spans: Array, sign: int, worth: Worth) -> None:
    """Add the paths that `choices` holds for the spans to `worth`, or with a `sign` of -1 take them away.

    With the path ["abc"] and a weight of 10, "abc" gains 10 uses and a loss of 10 * 1
    """
    for n in range(len(spans)):
        prefetch(choices, spans[min(n + _PREFETCH_AHEAD, len(spans) - 1)].start)
        weight = sign * spans[n].weight
        at = spans[n].start
        while at < spans[n].end:
            choice = choices[at]
            worth.uses[choice.token] += weight
            worth.loss[choice.token] += weight * choice.loss
            at += lengths[choice.token]


@inlined
def _span_around(longest: Array, changes: Array, position: int, cut: int) -> tuple[int, int]:
    """Find the start and the end of the span that holds `position`, reading on from a `cut` that no token crosses.

    "abcab" at 4, from 0 -> (3, 5)
    """
    start = cut
    reach = cut
    at = cut
    while at <= position or at < reach:
        start = at if at == reach else start
        reach = max(reach, at + changes[np.uint64(longest[np.uint64(at)])].reach)
        at += 1
    return start, reach


@kernel
def find_changed_spans(longest: Array, changes: Array, sequences: Array, spans: Array) -> int:
    """List the spans that a change matters to, and return how many. No token crosses their ends, before or after it.

    `spans` must have room for one at each position.

    "abcab" when "bc" is dropped -> the span "abc", and not the span "ab"
    """
    count = 0
    for sequence in sequences:
        cut = sequence.start  # the last point that is known to have no token across it
        for at in range(sequence.start, sequence.end):
            if changes[np.uint64(longest[np.uint64(at)])].matters and at >= cut:
                start, cut = _span_around(longest, changes, at, cut)
                spans[count].start = start
                spans[count].end = cut
                spans[count].weight = sequence.weight
                count += 1
    return count


@kernel
def read_paths(choices: Array, lengths: Array, paths: Ragged, sequences: Array) -> None:
    """Write the path that `choices` holds for each sequence to `paths`, whose first offset must be 0.

    With "abc" not alive: data ["ab", "c"], offsets [0, 2]
    """
    written = 0
    for n in range(len(sequences)):
        at = sequences[n].start
        while at < sequences[n].end:
            token = choices[at].token
            paths.data[written] = token
            written += 1
            at += lengths[token]
        paths.offsets[n + 1] = written
