"""Aho and Corasick's automaton, in ten bytes a state.

States are numbered as each signature's new bytes are added, so most steps go to the next number.
`labels[state]` has the byte that does so, or `_NO_BYTE`, and two flags. Every other step is in
`forks`, an open hash table of (state * 256 + byte + 1, next state).
"""

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.sieve import FULL
from bitsleuth.kernels.words import load_word, signed

_NO_BYTE, _BYTE_BITS, _HAS_FORKS, _HAS_MATCHES = 256, 511, 512, 1024


@leaf_kernel
def _slot(forks: Array, state: int, byte: int) -> int:
    """Return the row that has this step, or the empty one where it belongs."""
    key, last = state * 256 + byte + 1, len(forks) - 1
    slot = key * 0x2545F4914F6CDD1D >> 36 & last
    while forks[slot, 0] != key and forks[slot, 0] != 0:
        slot = slot + 1 & last
    return slot


@leaf_kernel
def _child(labels: Array, forks: Array, state: int, byte: int) -> int:
    """Return the state that extends this one by `byte`, or 0."""
    label = labels[np.uint64(state)]
    if label & _BYTE_BITS == byte:
        return state + 1
    return forks[_slot(forks, state, byte), 1] if label & _HAS_FORKS else 0


@leaf_kernel
def _step(labels: Array, forks: Array, fallbacks: Array, state: int, byte: int) -> int:
    while True:
        child = _child(labels, forks, state, byte)
        if child or not state:
            return child
        state = signed(fallbacks[np.uint64(state)])


@leaf_kernel
def build(
    text: Bytes,
    places: Array,
    longest_first: Array,
    labels: Array,
    forks: Array,
    fallbacks: Array,
    first_matches: Array,
    next_matches: Array,
    reached: Array,
) -> None:
    """Fill the tables, which come as zeros. Signatures are listed by number + 1, and 0 ends a list.

    `reached` is scratch space, a state for each signature.
    """
    n_states, labels[0] = 1, _NO_BYTE
    for owner in longest_first:
        state = signed(0)
        for place in range(places[owner], places[owner + 1]):
            byte = signed(text[place])
            child = _child(labels, forks, state, byte)
            if not child:
                child, labels[n_states] = n_states, _NO_BYTE
                n_states += 1
                if child == state + 1:
                    labels[state] = byte
                else:
                    slot = _slot(forks, state, byte)
                    forks[slot, 0], forks[slot, 1] = state * 256 + byte + 1, child
                    labels[state] |= _HAS_FORKS
            state = child
        next_matches[owner + 1], first_matches[state] = first_matches[state], owner + 1
    # A state's fallback is shallower than it, so they are set a depth at a time.
    newest = 0
    for depth in range(places[longest_first[0] + 1] - places[longest_first[0]]):
        for row in range(len(longest_first)):
            place = places[longest_first[row]] + depth
            if place >= places[longest_first[row] + 1]:
                break
            parent, byte = reached[row], signed(text[place])
            state = reached[row] = _child(labels, forks, parent, byte)
            # The first signature to reach a state made it, so a repeat has a lower number.
            if row and state <= newest:
                continue
            newest = state
            if parent:
                fallbacks[state] = _step(labels, forks, fallbacks, signed(fallbacks[parent]), byte)
            last = first_matches[state]
            while last and next_matches[last]:
                last = next_matches[last]
            if last:
                next_matches[last] = first_matches[fallbacks[state]]
            else:
                first_matches[state] = first_matches[fallbacks[state]]
            if first_matches[state]:
                labels[state] |= _HAS_MATCHES


@leaf_kernel
def run(
    data: Bytes,
    spans: Array,
    labels: Array,
    forks: Array,
    fallbacks: Array,
    first_matches: Array,
    next_matches: Array,
    found: Array,
) -> int:
    """Write the matches within each of `spans` as `sift` does, and return how many, or `FULL`."""
    n_found = 0
    for span in range(len(spans)):
        place, end, state = spans[span, 0], spans[span, 1], signed(0)
        while place < end:
            byte, previous = signed(data[np.uint64(place)]), state
            state = _step(labels, forks, fallbacks, state, byte)
            place += 1
            if labels[np.uint64(state)] & _HAS_MATCHES:
                match = first_matches[state]
                while match:
                    if n_found == len(found):
                        return FULL
                    found[n_found, 0], found[n_found, 1], found[n_found, 2] = place, match - 1, 0
                    n_found += 1
                    match = next_matches[match]
            elif state == previous:
                # More of the same byte would change nothing.
                repeated = np.uint64(byte) * np.uint64(0x0101010101010101)
                while place + 8 <= end and load_word(data, place) == repeated:
                    place += 8
    return n_found
