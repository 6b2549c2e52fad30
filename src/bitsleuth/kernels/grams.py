"""Choosing the pieces of each signature that the sieve looks for, and filing them.

Signatures lie end to end in `text`, number i from `places[i]`, with 8 spare bytes at the end.
"""

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import kernel
from bitsleuth.kernels.sieve import (
    CHECK_BYTES,
    FILTER_AT,
    FILTER_SHIFT,
    GRAM_BYTES,
    HEADS_AT,
    HEADS_SHIFT,
    byte_mask,
    find_head,
    gram_reader,
    hash_gram,
)
from bitsleuth.kernels.words import load_word

STEPS_PER_BIT = 8
_REPEAT_BYTES = 6
# A longer signature has choice enough in its start.
_CHOICE_BYTES = 2048


@kernel
def add_up_surprise(text: Bytes, pairs: Array, discounts: Array, seen: Array, sums: Array) -> None:
    """Set `sums[i]` to the surprise of the bytes before place i, modulo 2**32.

    A byte's surprise is `pairs[previous, byte]`, times `discounts[n]` / 256 where the bytes
    around it occur n times in the set. `seen` is zeros, of a length that is a power of two.
    """
    multiplier, last = gram_reader(_REPEAT_BYTES)[0], np.uint64(len(seen) - 1)
    size = len(text) - 8
    for place in range(size):
        cell = hash_gram(text, place, multiplier, 0) >> np.uint64(41) & last
        seen[cell] += seen[cell] < 255
    total = 0
    for place in range(1, size):
        cell = (
            hash_gram(text, max(place - _REPEAT_BYTES // 2, 0), multiplier, 0) >> np.uint64(41)
            & last
        )
        total += pairs[text[place - 1], text[place]] * discounts[seen[cell]] >> 8
        sums[place + 1] = total


@kernel
def choose_grams(
    text: Bytes,
    places: Array,
    tolerances: Array,
    firsts: Array,
    sums: Array,
    members: Array,
    stride: int,
    gram_bytes: int,
    offsets: Array,
    chances: Array,
) -> None:
    """Write each member's rarest grams to `offsets`, and the sum of their chances to `chances`.

    For each remainder modulo `stride` it takes one gram more than the tolerance, none
    overlapping, so that one survives the changes. Every member must be long enough for that,
    or have no tolerance and be one byte short: its last gram then overhangs its end.
    """
    n_chosen = 0
    for row in range(len(members)):
        member = members[row]
        begin, tolerance = places[member], tolerances[member]
        step = (gram_bytes + stride - 1) // stride * stride if tolerance else stride
        size = min(places[member + 1] - begin, _CHOICE_BYTES + tolerance * step)
        chance = 0.0
        for remainder in range(stride):
            ceiling = 1 << 62
            for _ in range(tolerance + 1):
                best, offset = -1, remainder
                while offset <= size - gram_bytes:
                    place = np.uint64(begin + offset)
                    rest = np.uint32(
                        sums[place + np.uint64(gram_bytes)] - sums[place + np.uint64(1)]
                    )
                    rank = (np.int64(rest) + firsts[text[place]]) << 32 | offset
                    best = max(best, rank if rank < ceiling else -1)
                    offset += step
                if best < 0:
                    place = np.uint64(begin + remainder)
                    rest = np.uint32(sums[begin + size] - sums[place + np.uint64(1)])
                    best = (np.int64(rest) + firsts[text[place]]) << 32 | remainder
                ceiling = best
                offsets[n_chosen] = best & 0xFFFFFFFF
                n_chosen += 1
                if best >> 32 < 40 * STEPS_PER_BIT:
                    chance += np.exp2(-(best >> 32) / STEPS_PER_BIT)
        chances[row] = chance


@kernel
def file_grams(
    text: Bytes,
    places: Array,
    tolerances: Array,
    checks: Array,
    tier: Array,
    owners: Array,
    offsets: Array,
    spellings: Bytes,
    sources: Array,
    first_entry: int,
    filters: Array,
    heads: Array,
    entries: Array,
) -> None:
    """Put one tier's grams into the sieve's tables, whose parts for it are still zeros.

    Each gram is at `offsets` in one of `owners`, and is spelled at `sources` in `spellings`.
    """
    multiplier, reach = gram_reader(tier[GRAM_BYTES])
    shift = np.uint64(tier[HEADS_SHIFT])
    heads = heads[tier[HEADS_AT] :]
    for row in range(len(owners)):
        key = hash_gram(spellings, sources[row], multiplier, reach)
        word = tier[FILTER_AT] + np.int64(key >> np.uint64(tier[FILTER_SHIFT]))
        filters[word] |= np.uint64(1) << np.uint64(spellings[sources[row]] & 63)
        bucket, bits = find_head(key, shift)
        heads[bucket] = (heads[bucket] | bits) + np.uint64(1)
    # Each head first counts its entries, then marks their end, and is stepped back to their start.
    end = np.uint64(first_entry)
    for head in range((1 << (64 - tier[HEADS_SHIFT])) + 1):
        n_entries = heads[head] & np.uint64(0xFFFFFFFF)
        heads[head] += end
        end += n_entries
    for row in range(len(owners)):
        owner, offset = owners[row], offsets[row]
        bucket = find_head(hash_gram(spellings, sources[row], multiplier, reach), shift)[0]
        heads[bucket] -= np.uint64(1)
        entry = entries[heads[bucket] & np.uint64(0xFFFFFFFF)]
        # In a copy with changes, only the gram itself is sure to be whole.
        check = offset if tolerances[owner] else checks[owner]
        entry[0] = load_word(text, places[owner] + check) & byte_mask(tier[CHECK_BYTES])
        entry[1] = owner << 32 | offset << 16 | check
