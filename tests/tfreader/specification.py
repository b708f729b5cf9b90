"""The order of rows, in plain NumPy. Runs resume by it, so it must never change.

It shares no code with the reader, and holds whole epochs where the engines stream. Rows are
numbered from 0 across the datasets that are read together, and -1 is filler.
"""

import hashlib
import itertools
import math
from dataclasses import dataclass

import numpy as np

WORD = 2**32


@dataclass(frozen=True)
class Stored:
    """A dataset's split. Rows `start` to `stop` of it are read."""

    shards: list[list[int]]  # the rows in each block of each
    size: int  # of all blocks in bytes, before any gzip of a whole shard
    start: int
    stop: int
    gzip: bool = False  # whole shards are compressed
    remote: bool = False  # for shards under 1 GiB, as here: larger ones are cut into equal runs


def philox(counter, key):
    """Philox-4x32-10 (Salmon and others, 2011): four words from four words and a key of two."""
    (a, b, c, d), (first, second) = counter, key
    for _ in range(10):
        (a_high, a_low), (c_high, c_low) = (
            divmod(a * 0xD2511F53, WORD),
            divmod(c * 0xCD9E8D57, WORD),
        )
        a, b, c, d = c_high ^ b ^ first, c_low, a_high ^ d ^ second, a_low
        first, second = (first + 0x9E3779B9) % WORD, (second + 0xBB67AE85) % WORD
    return a, b, c, d


def shuffled(items, seed, place):
    """Fisher and Yates's shuffle, with the words that TensorFlow 2.22's stateless one draws."""
    seeds = seed % WORD, seed // WORD, place % WORD, place // WORD
    mixed, items = philox(seeds, (0x3EC8F720, 0x02461E29)), list(items)
    words = (word for n in itertools.count() for word in philox((n, 0, *mixed[2:]), mixed[:2]))
    for here, word in zip(range(len(items) - 1), words, strict=False):
        there = here + word % (len(items) - here)
        items[here], items[there] = items[there], items[here]
    return items


def key(purpose, seed):
    return int.from_bytes(hashlib.sha256(f"{purpose} {seed}".encode()).digest()[:8], "little") >> 2


def runs_of(datasets):
    """For each dataset, its runs of rows: blocks, or whole shards where seeking is slow."""
    streamed, origin = any(each.gzip or each.remote for each in datasets), 0
    for each in datasets:
        sizes = [sum(shard) for shard in each.shards] if streamed else np.concatenate(each.shards)
        runs = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        runs = [run[(each.start <= run) & (run < each.stop)] for run in runs]
        yield [origin + run for run in runs if len(run)]
        origin += sum(sizes)


def dealt(runs, number, seed):
    draws = np.random.PCG64(key(f"deal {number}", seed)).random_raw(len(runs))
    order = np.argsort(draws << np.uint64(len(runs).bit_length()), kind="stable")
    return [runs[place] for place in order]


def cut_into_lanes(runs, lanes, gzip):
    """Each lane's spans. Of a gzip run that lanes share, the smaller end is served by its head."""
    total, origin = sum(map(len, runs)), 0
    cuts, spans = np.arange(lanes + 1) * total // lanes, [[] for _ in range(lanes)]
    for run in runs:
        edges = np.clip(cuts - origin, 0, len(run))
        inside = edges[(edges > 0) & (edges < len(run))]
        mirrored = gzip and len(inside) and inside[0] > len(run) - inside[-1]
        for lane, (low, high) in enumerate(itertools.pairwise(edges)):
            if high > low:
                low, high = (len(run) - high, len(run) - low) if mirrored else (low, high)
                spans[lane].append(run[low:high])
        origin += len(run)
    return spans


def window_steps(datasets, lane_batch, shuffle):
    """A lane mixes 8 blocks, or 16 MiB if that is less, in whole steps."""
    blocks = [rows for each in datasets for shard in each.shards for rows in shard]
    by_size = 2**24 * sum(blocks) // sum(each.size for each in datasets)
    rows = min(8 * math.ceil(sum(blocks) / len(blocks)), by_size)
    return max(math.ceil(rows / lane_batch), 2 if shuffle else 1)


def epoch_order(datasets, epoch, *, batch_size, lanes, shuffle, seed, weights=None):
    """A row for each global batch, with the last one padded. Worker w has the w-th equal part."""
    supplies = list(runs_of(datasets))
    supplies = supplies if weights else [[run for runs in supplies for run in runs]]
    weights = weights or [1.0]
    if shuffle:
        supplies = [dealt(runs, number, seed) for number, runs in enumerate(supplies)]
    gzip = any(each.gzip for each in datasets)
    spans = [cut_into_lanes(runs, lanes, gzip) for runs in supplies]

    def supplied(number, lane, low, high):
        """Of the endless passes over a lane's spans, each in an order of its own."""
        own, found = spans[number][lane], []
        rows = sum(map(len, own))
        for turn in range(low // rows, -(-high // rows)) if high > low else ():
            order = shuffled(own, key(f"spans {number}", seed) + turn, lane) if shuffle else own
            found += np.concatenate(order)[max(low - turn * rows, 0) : high - turn * rows].tolist()
        return found

    total, lane_batch = sum(each.stop - each.start for each in datasets), batch_size // lanes
    steps, in_window = math.ceil(total / batch_size), window_steps(datasets, lane_batch, shuffle)
    windows = max(total // batch_size // in_window, 1)  # the last takes what is left over
    order = np.full((lanes, steps * lane_batch), -1)
    for lane in range(lanes):
        rows = total * (lane + 1) // lanes - total * lane // lanes
        bounds = np.append(np.arange(windows) * in_window * lane_batch, rows)
        for window, (low, high) in enumerate(itertools.pairwise(bounds)):
            left, found = epoch * rows + np.array([low, high]), []
            for number, weight in enumerate(weights):
                taken = (left * (weight / sum(weights[number:]))).astype(np.int64)
                found += supplied(number, lane, *taken.tolist())
                left -= taken
            if shuffle:
                found = shuffled(found, key("rows", seed) + epoch, window * lanes + lane)
            order[lane, low:high] = found
    return order.reshape(lanes, steps, lane_batch).transpose(1, 0, 2).reshape(steps, batch_size)
