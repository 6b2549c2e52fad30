"""Searching for many strings by looking at one gram in every stride.

Each tier has its own stride and gram length. A gram's hash picks a word of the filter, and its
first byte a bit there. If that is set it is tried in its bucket's head, whose upper half is a
second filter and whose lower half is where the bucket's entries start. An entry is a word of the
signature to check, and its number and two offsets.
"""

from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.words import count_ones, load_word, prefetch, signed

# The columns of the table of tiers.
STRIDE, GRAM_BYTES, CHECK_BYTES, FILTER_AT, FILTER_SHIFT, HEADS_AT, HEADS_SHIFT = range(7)
FULL = -1
BLOCK_BYTES = 16384
HANDOVER_BYTES = 16 * BLOCK_BYTES
MAX_STRIDE = 32
_GROUP = 16
_PREFETCH_BYTES = 8192
# How far past a block its probes may read.
OVERRUN_BYTES = _GROUP * MAX_STRIDE + 16

# Work is counted in entries looked at, which take a nanosecond or two each.
_WORK_PER_BYTE = 4
_WORK_PER_HIT = 6
_MOST_CREDIT = 1 << 20
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_LOW_SEVENS = np.uint64(0x7F7F7F7F7F7F7F7F)
_ONE = np.uint64(1)


@leaf_kernel
def byte_mask(n_bytes: int) -> Any:
    """Return what keeps the first `n_bytes` of a word."""
    return ~np.uint64(0) >> np.uint64(64 - 8 * min(n_bytes, 8))


@leaf_kernel
def gram_reader(gram_bytes: int) -> tuple[Any, int]:
    """Return the arguments of `hash_gram` for grams of this length."""
    # Multiplying by a number that ends in zeros pushes out the bytes beyond the gram.
    spare = np.uint64(64 - 8 * min(gram_bytes, 8))
    return (_MIXERS[0] >> spare | _ONE) << spare, max(gram_bytes - 8, 0)


@leaf_kernel
def hash_gram(data: Bytes, place: int, multiplier: Any, reach: int) -> Any:
    """Hash a gram into the upper bits of a word. `reach` is how far it goes beyond 8 bytes."""
    key = load_word(data, place) * multiplier
    return key + load_word(data, place + reach) * _MIXERS[1] if reach else key


@leaf_kernel
def find_head(key: Any, shift: Any) -> tuple[Any, Any]:
    """Return a gram's bucket, and the two bits that it sets in the bucket's head."""
    mixed = (key ^ key >> np.uint64(32)) * _MIXERS[1]
    upper, last = np.uint64(1 << 32), np.uint64(31)
    bits = upper << (mixed >> np.uint64(32) & last) | upper << (mixed >> np.uint64(27) & last)
    return mixed >> shift, bits


@leaf_kernel
def _probe(data: Bytes, place: int, end: int, tier: Array, filters: Array, hits: Array) -> int:
    """List the places whose gram passes the filter, some of them past `end`."""
    stride, shift = tier[STRIDE], np.uint64(tier[FILTER_SHIFT])
    multiplier, reach = gram_reader(tier[GRAM_BYTES])
    n_hits, coming, last = np.uint64(0), place, np.uint64(63)
    while place < end:
        # The processor's own guesses come too late for a loop that skips through memory.
        while coming < place + _GROUP * stride:
            prefetch(data, coming + _PREFETCH_BYTES)
            coming += 64
        # Writing every place, and counting only those that pass, leaves no branch to mispredict.
        if reach:
            for _ in range(_GROUP):
                bits = filters[hash_gram(data, place, multiplier, reach) >> shift]
                hits[n_hits], place, word = place, place + stride, load_word(data, place)
                n_hits += bits >> (word & last) & _ONE
        else:
            for _ in range(_GROUP):
                bits = filters[hash_gram(data, place, multiplier, 0) >> shift]
                hits[n_hits], place, word = place, place + stride, load_word(data, place)
                n_hits += bits >> (word & last) & _ONE
    return signed(n_hits)


@leaf_kernel
def measure_distance(
    data: Bytes, start: int, text: Bytes, begin: int, size: int, tolerance: int
) -> tuple[int, int]:
    """Return how many bytes differ, or some number over `tolerance`, and how many were read."""
    distance = done = 0
    while done + 8 <= size and distance <= tolerance:
        changes = load_word(data, start + done) ^ load_word(text, begin + done)
        distance += count_ones((((changes & _LOW_SEVENS) + _LOW_SEVENS) | changes) & ~_LOW_SEVENS)
        done += 8
    while done < size and distance <= tolerance:
        distance += data[start + done] != text[begin + done]
        done += 1
    return distance, done


@leaf_kernel
def _flat_stretch(data: Bytes, place: int, margin: int) -> tuple[int, int]:
    """Return how far the byte at `place` fills whole words either way, within a block or so."""
    word = np.uint64(data[place]) * np.uint64(0x0101010101010101)
    low = high = place
    while (
        high + 8 <= min(len(data), place + BLOCK_BYTES + margin) and load_word(data, high) == word
    ):
        high += 8
    while high > place and low >= max(8, place - margin) and load_word(data, low - 8) == word:
        low -= 8
    return low, high


@leaf_kernel
def sift(
    data: Bytes,
    text: Bytes,
    places: Array,
    tolerances: Array,
    margins: Array,
    tiers: Array,
    filters: Array,
    heads: Array,
    entries: Array,
    spare: Bytes,
    hits: Array,
    handovers: Array,
    found: Array,
) -> tuple[int, int]:
    """Write rows of (end, signature, distance) to `found`, in no order and perhaps repeated.

    Where the work outgrows the bytes, and `handovers` has room, the next `HANDOVER_BYTES` are
    skipped and their start is noted. Returns the numbers of rows, or `FULL`, and of handovers.
    No match lies further than `margins[byte]` inside a run of that byte.
    `spare` is scratch space for a block and two overruns, and `hits` for a block and one.
    """
    size = len(data)
    n_found = n_handovers = block = 0
    credit = min(size + 4096, _MOST_CREDIT) if len(handovers) else 1 << 62
    while block < size:
        length = min(BLOCK_BYTES, size - block)
        window = data[block:]
        if length + OVERRUN_BYTES > len(window):
            for place in range(len(window)):
                spare[place] = window[place]
            window = spare
        for number in range(len(tiers)):
            tier = tiers[number]
            multiplier, reach = gram_reader(tier[GRAM_BYTES])
            check_mask, shift = byte_mask(tier[CHECK_BYTES]), np.uint64(tier[HEADS_SHIFT])
            own_heads, first = heads[tier[HEADS_AT] :], -block % tier[STRIDE]
            n_hits = _probe(window, first, length, tier, filters[tier[FILTER_AT] :], hits[0])
            # A loop of its own lets the processor wait for many heads at once.
            n_kept = 0
            for hit in range(n_hits):
                place = hits[0, np.uint64(hit)]
                bucket, wanted = find_head(hash_gram(window, place, multiplier, reach), shift)
                hits[0, np.uint64(n_kept)], hits[1, np.uint64(n_kept)] = place, bucket
                n_kept += (own_heads[bucket] & wanted == wanted) & (place < length)
            for hit in range(n_kept):
                prefetch(entries, 2 * signed(np.uint32(own_heads[np.uint64(hits[1, hit])])))
            flat_start = flat_end = 0
            for hit in range(n_kept):
                place, bucket = block + hits[0, hit], np.uint64(hits[1, hit])
                margin = margins[data[place]]
                if place >= flat_end and margin < BLOCK_BYTES:
                    flat_start, flat_end = _flat_stretch(data, place, margin)
                if flat_start + margin <= place < flat_end - margin:
                    continue
                low, high = np.uint32(own_heads[bucket]), np.uint32(own_heads[bucket + _ONE])
                credit -= _WORK_PER_HIT + signed(high - low)
                for entry in range(low, high):
                    fields = signed(entries[entry, 1])
                    start = place - (fields >> 16 & 0xFFFF)
                    check = start + (fields & 0xFFFF)
                    if 0 <= check <= size - 8 and (
                        load_word(data, check) & check_mask != entries[entry, 0]
                    ):
                        continue
                    owner = fields >> 32
                    begin, tolerance = places[owner], tolerances[owner]
                    end = start + places[owner + 1] - begin
                    if start < 0 or end > size:
                        continue
                    distance, done = measure_distance(
                        data, start, text, begin, end - start, tolerance
                    )
                    credit -= _WORK_PER_HIT + (done >> 3)
                    if distance <= tolerance:
                        if n_found == len(found):
                            return FULL, 0
                        found[n_found, 0], found[n_found, 1] = end, owner
                        found[n_found, 2] = distance
                        n_found += 1
                if credit < 0:
                    break
        if credit < 0:
            handovers[n_handovers] = block
            n_handovers += 1
            length, credit = HANDOVER_BYTES, BLOCK_BYTES
        elif credit < _MOST_CREDIT:
            credit += _WORK_PER_BYTE * BLOCK_BYTES
        block += length
    return n_found, n_handovers


@leaf_kernel
def measure_distances(
    data: Bytes, text: Bytes, places: Array, tolerance: int, found: Array
) -> None:
    """Fill in each row's distance, which is over `tolerance` for any that is not a copy."""
    for row in range(len(found)):
        end, owner = found[row, 0], found[row, 1]
        size = places[owner + 1] - places[owner]
        found[row, 2] = tolerance + 1
        if size <= end <= len(data):
            found[row, 2] = measure_distance(
                data, end - size, text, places[owner], size, tolerance
            )[0]


@leaf_kernel
def fold_case(data: Bytes, folded: Bytes) -> None:
    """Copy `data` with its ASCII capitals made small."""
    for place in range(len(data)):
        folded[place] = data[place] | (np.uint8(data[place] - 65) < 26) << 5
