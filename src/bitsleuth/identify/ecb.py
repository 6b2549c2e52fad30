"""ECB mode: whole blocks repeat, and nothing else does."""

import math

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes, sliding_words
from bitsleuth.core.limits import MIB
from bitsleuth.features.counts import count_duplicates, count_repeated_words
from bitsleuth.features.uniformity import find_flaws
from bitsleuth.formats.text import as_text
from bitsleuth.identify.budget import Budget
from bitsleuth.identify.fragments import score_fragment
from bitsleuth.identify.result import Identification, verdict
from bitsleuth.models.fragments import shipped_model

_CIPHERS = {16: "AES, Camellia or SM4", 8: "DES, 3DES, Blowfish or CAST"}
_SAMPLE_BYTES = 1 * MIB
# A header or trailer of up to this size may stand around the ciphertext.
_MAX_FRAME_BYTES = 512
# Real ECB is lost to this test less than once in 2**this.
_REJECTION_BITS = 12
_FEW_KINDS = 4
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _block_hashes(data: Bytes, block_bytes: int) -> Array:
    """Return one number for the block that starts at each offset."""
    words = sliding_words(data, 8)
    return words if block_bytes == 8 else words[:-8] * _ODD_MULTIPLIER + words[8:]


def _looks_enciphered(block: Bytes) -> bool:
    return len(set(block.tolist())) >= 0.7 * len(block) and as_text(block.tobytes()) is None


def _try_block_size(data: Bytes, block_bytes: int, required_bits: float) -> Identification | None:
    hashes = _block_hashes(data, block_bytes)
    # Among equally good alignments, ciphertext most often runs to the end of the input.
    offsets = [(len(data) + step) % block_bytes for step in range(block_bytes)]
    n_repeats, offset = max(
        ((count_duplicates(hashes[offset::block_bytes]), offset) for offset in offsets),
        key=lambda pair: pair[0],
    )
    bits = 8 * block_bytes - math.log2(len(data) ** 2 / block_bytes)
    if not n_repeats or bits < required_bits:
        return None
    _, firsts, kinds, counts = np.unique(
        hashes[offset::block_bytes], return_index=True, return_inverse=True, return_counts=True
    )
    n_blocks, n_repeated_kinds = len(kinds), int(np.count_nonzero(counts > 1))
    # A few 8-byte blocks can repeat in pairs, and then the length is the better guide.
    is_half_block_over = (len(data) - offset) % block_bytes == 8
    if is_half_block_over and (offset == 8 or n_repeated_kinds <= _FEW_KINDS):
        return None

    blocks = data[offset : offset + n_blocks * block_bytes].reshape(n_blocks, block_bytes)
    repeats = np.flatnonzero(counts[kinds] > 1)
    frame = min(_MAX_FRAME_BYTES, len(data) // 4) // block_bytes
    start, end = min(repeats[0], frame), max(repeats[-1] + 1, n_blocks - frame)
    distinct = blocks[np.sort(firsts[(start <= firsts) & (firsts < end)])]
    if not _looks_enciphered(blocks[firsts[counts.argmax()]]):
        return None
    if any(find_flaws(distinct.ravel(), _REJECTION_BITS)):
        return None
    # Compressed data repeats 8 bytes now and then, and can pass the simpler tests.
    score = score_fragment(distinct.ravel(), shipped_model()) if block_bytes == 8 else None
    if score and score.bits >= _REJECTION_BITS:
        return None

    evidence = [
        f"{n_repeats:,} of {n_blocks:,} blocks of {block_bytes} bytes repeat an earlier one, "
        f"counting from offset {offset}; random bytes do so {units.odds(bits)}",
        "the distinct blocks look random, unlike those of a repeating XOR key",
        f"that is the block size of {_CIPHERS[block_bytes]}; the bytes cannot say which",
    ]
    if block_bytes == 16 and n_repeated_kinds <= _FEW_KINDS:
        evidence.append(
            "so few different blocks repeat that pairs of 8-byte blocks are possible too"
        )
    details = {"block_bytes": block_bytes, "block_offset": offset, "repeated_blocks": n_repeats}
    cycled = kinds[repeats[0] : repeats[-1] + 1]
    is_cycle = np.array_equal(cycled[n_repeated_kinds:], cycled[:-n_repeated_kinds])
    if is_cycle and len(cycled) > max(2 * n_repeated_kinds, 0.9 * n_blocks):
        evidence[1] = "it is one pattern over and over, which a repeating key over zeros also gives"
        return verdict("ecb", {"ecb": 0.5, "repeating-xor": 0.5}, evidence, details)
    is_one_copy = n_repeats == n_repeated_kinds > _FEW_KINDS and (np.diff(repeats) > 1).sum() <= 1
    if is_one_copy:
        evidence[1] = "one stretch occurs twice, as it also would if random data had been copied"
        return verdict("ecb", {"ecb": 0.5, "copied-data": 0.5}, evidence, details)
    return verdict("ecb", "ecb", evidence, details)


def detect_ecb(data: Bytes, budget: Budget) -> Identification | None:
    """Find the largest block size that accounts for every repeat."""
    sample = data[:_SAMPLE_BYTES]
    if count_repeated_words(sample, 8):
        for block_bytes in _CIPHERS:
            if found := _try_block_size(sample, block_bytes, budget.required_bits("ecb")):
                return found
    return None
