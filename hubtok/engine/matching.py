"""Find the longest token that starts at each position of a text, with an Aho-Corasick automaton.

Such an automaton finds the tokens that end where it stands. This one reads backwards, so it finds those that start
there. Its states are the strings that some token ends with. At each position it is in the longest state that the text
from there on begins with.

Tokens are numbered: first the alphabet's symbols, then the candidates. The examples below use the symbols a, b and c,
and the candidates "ab" and "abc". The states are then "a", "b", "c", "ab", "bc" and "abc".
"""

from typing import Any, NamedTuple

import numpy as np

from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.compiling import inlined, kernel, prefetch
from hubtok.engine.hashing import NO_KEY, empty_keys, find_slot, home_slot, pack

NO_TOKEN = -1
_EMPTY = -1  # the state of the empty string
_LANES = 16  # sequences that are read by turns, so that their cache misses overlap

_STATE = np.dtype(
    [
        ("key", "i8"),  # `pack(the state without its first symbol, that symbol)`
        ("fallback", "i4"),  # its longest proper prefix that is a state
        ("token", "i4"),  # its longest prefix that is a token
    ]
)
_LANE = np.dtype(
    [
        ("start", "i8"),  # of its sequence
        ("at", "i8"),  # the position that it read last; `start` when it has finished
        ("state", "i8"),
    ]
)


class AhoCorasick(NamedTuple):
    """The states. Those below `alphabet` are single symbols; any other is `alphabet` plus its slot in `keys`."""

    states: Array
    keys: Array  # a view of the longer states' keys, for `find_slot`
    alphabet: int  # the number of symbols
    prefixes: Array  # by token: its longest proper prefix among the tokens, or `NO_TOKEN` for a symbol


@inlined
def _prepend(automaton: AhoCorasick, symbol: int, state: int) -> Any:
    """Find the longest state that begins `symbol` followed by `state`: b and "c" -> "bc", but c and "ab" -> "c"."""
    while state != _EMPTY:
        slot = find_slot(automaton.keys, pack(state, symbol))
        if automaton.keys[slot] != NO_KEY:
            return automaton.alphabet + slot
        state = automaton.states[np.uint64(state)].fallback
    return np.int64(symbol)


@kernel
def _add_endings(automaton: AhoCorasick, candidates: Ragged, chosen: Array, length: int, endings: Array) -> None:
    """Make a state of the last `length` symbols of each chosen candidate. All shorter states must be there already.

    `endings` holds each candidate's state of one symbol less, and is moved on to the new one.

    "ab" and "abc" with a length of 2 -> "ab", which is a token, and "bc", which falls back to "b" and has its token
    """
    for candidate in chosen:
        at = candidates.offsets[candidate + 1] - length
        symbol = candidates.data[at]
        rest = endings[candidate]
        key = pack(rest, symbol)
        endings[candidate] = automaton.alphabet + find_slot(automaton.keys, key)
        state = automaton.states[endings[candidate]]
        if state.key == NO_KEY:
            state.fallback = _prepend(automaton, symbol, automaton.states[rest].fallback)
            state.token = automaton.states[state.fallback].token
            state.key = key
        if at == candidates.offsets[candidate]:
            state.token = automaton.alphabet + candidate
            automaton.prefixes[state.token] = automaton.states[state.fallback].token


@inlined
def _prefetch_step(automaton: AhoCorasick, symbol: int, state: int) -> None:
    """Start to load what `_prepend` will read in its first two tries, which are nearly always enough."""
    fallback = automaton.states[np.uint64(state)].fallback
    prefetch(automaton.states, automaton.alphabet + home_slot(automaton.keys, pack(state, symbol)))
    prefetch(automaton.states, automaton.alphabet + home_slot(automaton.keys, pack(fallback, symbol)))
    prefetch(automaton.states, fallback)


@kernel
def _match(automaton: AhoCorasick, text: Ragged, first: int, last: int, lanes: Array, longest: Array) -> None:
    """Read the sequences from `first` up to `last`, a symbol of each lane in turn. `lanes` must be all zeros.

    "abc" -> the states ["abc", "bc", "c"], and so the tokens ["abc", "b", "c"]
    """
    unread = text.offsets[last] - text.offsets[first]
    upcoming = first
    while unread > 0:
        for lane in lanes:
            if lane.at > lane.start:
                lane.at -= 1
                lane.state = _prepend(automaton, text.data[np.uint64(lane.at)], lane.state)
                longest[np.uint64(lane.at)] = automaton.states[np.uint64(lane.state)].token
                unread -= 1
                _prefetch_step(automaton, text.data[np.uint64(max(lane.at - 1, 0))], lane.state)
            elif upcoming < last:
                lane.start = text.offsets[upcoming]
                lane.at = text.offsets[upcoming + 1]
                lane.state = _EMPTY
                upcoming += 1


def match(automaton: AhoCorasick, text: Ragged, first: int, last: int, longest: Array) -> None:
    """Find the `longest` token at each position of the sequences from `first` up to `last`, inside its sequence."""
    _match(automaton, text.frozen(), first, last, np.zeros(_LANES, _LANE), longest)


def build_automaton(candidates: Ragged, alphabet: int) -> AhoCorasick:
    """Make the automaton of the candidates, which have two symbols or more, over an alphabet of so many symbols.

    >>> automaton = build_automaton(Ragged(np.array([0, 1, 0, 1, 2], np.int32), np.array([0, 2, 5])), alphabet=3)
    >>> automaton.prefixes.tolist()
    [-1, -1, -1, 0, 3]
    >>> longest = np.zeros(3, np.int32)
    >>> match(automaton, Ragged(np.array([0, 1, 2], np.int32), np.array([0, 3])), 0, 1, longest)
    >>> longest.tolist()
    [4, 1, 2]
    """
    slots = len(empty_keys(len(candidates.data) // 2 + 1))  # more than the candidates have symbols, so never full
    states = np.empty(alphabet + slots, _STATE)
    states["key"] = NO_KEY
    states["fallback"][:alphabet] = _EMPTY
    states["token"][:alphabet] = np.arange(alphabet)
    prefixes = np.full(alphabet + candidates.size, NO_TOKEN, np.int32)
    automaton = AhoCorasick(states, states["key"][alphabet:], alphabet, prefixes)

    lengths = np.diff(candidates.offsets)
    endings = candidates.data[candidates.offsets[1:] - 1].astype(np.int64)
    for length in range(2, lengths.max(initial=0) + 1):
        _add_endings(automaton, candidates.frozen(), np.flatnonzero(lengths >= length), length, endings)
    return automaton
