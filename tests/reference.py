"""BPE, the prefix table and an n-gram model, plainly enough to check by eye. The fast code must agree with these."""

from collections import Counter, defaultdict
from itertools import pairwise


def merged(ids, pair, new):
    result, at = [], 0
    while at < len(ids):
        hit = tuple(ids[at : at + 2]) == pair
        result.append(new if hit else ids[at])
        at += 2 if hit else 1
    return result


def train_stream(data, count):
    """The textbook algorithm. `max` takes the first of equals, and a Counter keeps the order of first sight."""
    ids, merges = list(data), []
    while len(merges) < count and (pairs := Counter(pairwise(ids))):
        merges.append(max(pairs, key=pairs.get))
        ids = merged(ids, merges[-1], 255 + len(merges))
    return merges


def _whole(token):
    return token.decode("utf-8", "ignore").encode() == token


def _allowed(left, right, most_bytes, most_words):
    """Whole characters join each other, and bytes join inside one character."""
    if _whole(left) and _whole(right):
        return len(left + right) <= most_bytes and len((left + right).decode().split()) <= most_words
    return 0x80 <= right[0] < 0xC0


def train_pieces(counts, count, most_bytes=128, most_words=10**9, start=()):
    """Merges inside weighted pieces, after those in `start`. Ties go to the smallest pair."""
    tokens, merges = [bytes([byte]) for byte in range(256)], []
    pieces = [(list(piece.encode()), weight) for piece, weight in counts.items()]
    while len(merges) < count:
        pairs = Counter()
        for ids, weight in pieces:
            for left, right in pairwise(ids):
                pairs[left, right] += weight * _allowed(tokens[left], tokens[right], most_bytes, most_words)
        if len(merges) >= len(start) and not +pairs:
            break
        pair = start[len(merges)] if len(merges) < len(start) else min(pairs, key=lambda pair: (-pairs[pair], pair))
        pieces = [(merged(ids, pair, len(tokens)), weight) for ids, weight in pieces]
        merges.append(pair)
        tokens.append(tokens[pair[0]] + tokens[pair[1]])
    return merges


def fewest_tokens(text, tokens):
    """A character that is no token costs its bytes."""
    best = [0]
    for end in range(1, len(text) + 1):
        ways = [best[start] + 1 for start in range(end) if text[start:end] in tokens]
        best.append(min([*ways, best[-1] + len(text[end - 1].encode())]))
    return best[-1]


def apply_merges(ids, merges):
    """Make the earliest merge that applies, at its first place, until none does. `merges` maps pairs to results."""
    ids = list(ids)
    order = list(merges)
    while found := [(order.index(pair), at) for at, pair in enumerate(pairwise(ids)) if pair in merges]:
        rank, at = min(found)
        ids[at : at + 2] = [merges[order[rank]]]
    return ids


def shortest_path(text, costs, barred=None):
    """The least cost of `text` in the tokens of `costs`, and that path. Of equals, the longest first token wins.

    `barred` is a position and a token that may not start there.
    """
    best = {len(text): (0, [])}
    for at in reversed(range(len(text))):
        tokens = [token for token in costs if text.startswith(token, at) and (at, token) != barred]
        ways = []
        for token in sorted(tokens, key=len, reverse=True):
            cost, rest = best[at + len(token)]
            ways.append((costs[token] + cost, [token, *rest]))
        best[at] = min(ways, key=lambda way: way[0], default=(float("inf"), []))
    return best[0]


def worth(counts, costs):
    """Each token's weighted uses on the shortest paths, and what avoiding each of those uses alone would add."""
    uses = Counter()
    loss = Counter()
    for text, weight in counts.items():
        fewest, path = shortest_path(text, costs)
        at = 0
        for token in path:
            detour, _ = shortest_path(text, costs, barred=(at, token))
            if len(token) == 1:  # a character can fall back to its bytes
                detour = min(detour, fewest - costs[token] + len(token.encode()))
            uses[token] += weight
            loss[token] += weight * (detour - fewest)
            at += len(token)
    return uses, loss


def prefix_table(tokens, rows):
    lowest = {}
    for number, token in enumerate(tokens):
        if token:
            lowest.setdefault(token, number)
    prefixes = ([token[:size] for size in range(len(token or b"") - 1, 0, -1)] for token in tokens)
    table = [next((lowest[prefix] for prefix in longest_first if prefix in lowest), -1) for longest_first in prefixes]
    return table + [-1] * (rows - len(tokens))


def _ngrams(rows, order):
    """Each id and each row's end, with the symbols before it."""
    for row in rows:
        padded = ["start"] * (order - 1) + list(row) + ["end"]
        for end in range(order, len(padded) + 1):
            yield tuple(padded[end - order : end])


def kneser_ney_discounts(counts):
    """What is taken from a count of 1, of 2, and of 3 or more."""
    having = Counter(counts.values())
    if all(having[count] for count in (1, 2, 3, 4)):
        y = having[1] / (having[1] + 2 * having[2])
        discounts = {
            1: 1 - 2 * y * having[2] / having[1],
            2: 2 - 3 * y * having[3] / having[2],
            3: 3 - 4 * y * having[4] / having[3],
        }
        if min(discounts.values()) > 0:
            return discounts
    return {1: 0.5, 2: 1.0, 3: 1.5}


def kneser_ney(training, rows, vocab_size, order=4):
    """The probability of each id of the rows, and of each row's end, under interpolated modified Kneser-Ney."""
    counts = {order: Counter(_ngrams(training, order))}
    for length in range(order - 1, 0, -1):
        counts[length] = Counter(ngram[1:] for ngram in counts[length + 1])
    discounts = {length: kneser_ney_discounts(counts[length]) for length in counts}
    followers = defaultdict(dict)
    for level in counts.values():
        for ngram, count in level.items():
            followers[ngram[:-1]][ngram[-1]] = count

    def probability(ngram):
        if not ngram:
            return 1 / (vocab_size + 1)
        lower = probability(ngram[1:])
        seen = followers[ngram[:-1]]
        if not seen:
            return lower
        taken = {symbol: discounts[len(ngram)][min(count, 3)] for symbol, count in seen.items()}
        kept = seen.get(ngram[-1], 0) - taken.get(ngram[-1], 0)
        return (kept + sum(taken.values()) * lower) / sum(seen.values())

    return [probability(ngram) for ngram in _ngrams(rows, order)]
