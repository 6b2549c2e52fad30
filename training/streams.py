"""Compressed streams to cut fragments from, and data that is neither compressed nor random."""

import bz2
import math
import random
import zlib

import numpy as np
import zstandard

from bitsleuth.core.arrays import as_array
from training.sources import KINDS, Sources

_KIND_WEIGHTS = (8, 2, 1.2, 1.2, 0.8)
_FLAWS = (
    "biased",
    "biased",
    "sticky",
    "lane",
    "skewed",
    "range",
    "spike",
    "insert",
    "fill",
    "copy",
    "long-key",
    "table",
    "signal",
    "sound",
    "walk",
    "program",
    "patchwork",
)
# Far enough in to be past the stream's header and first code tables.
_HEADER_BYTES = 200


def log_uniform(rng: random.Random, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def compress(rng: random.Random, compressor: str, text: bytes) -> bytes:
    """Compress at a random level, most often the tool's default."""
    if compressor == "gzip":
        level = rng.choice((1, 3, 5, 6, 6, 6, 6, 9, 9, 9))
        packer = zlib.compressobj(level, memLevel=rng.choice((8, 9)))
        return packer.compress(text) + packer.flush()
    if compressor == "zstd":
        return zstandard.compress(text, rng.choice((1, 3, 3, 3, 3, 3, 6, 9, 15, 19)))
    return bz2.compress(text, rng.choice((1, 5, 9, 9)))


def compressed_body(rng: random.Random, sources: Sources, compressor: str) -> bytes:
    """Return a compressed stream of some plaintext, without its start."""
    (kind,) = rng.choices(KINDS, _KIND_WEIGHTS)
    text = sources.take(rng, kind, int(log_uniform(rng, 40_000, 600_000)))
    return compress(rng, compressor, text)[_HEADER_BYTES:]


def structured_noise(rng: random.Random, sources: Sources, size_bytes: int) -> bytes:
    """Return bytes with a flaw that a compressor does not cause."""
    draw = np.random.default_rng(rng.getrandbits(64))
    noise = draw.integers(0, 256, size_bytes, np.uint8)
    # Flaws start at about the strength that this many bytes can show.
    strength = min(log_uniform(rng, 2.5, 40) / math.sqrt(size_bytes), 0.45)
    text = as_array(sources.take(rng, rng.choice(KINDS), size_bytes))
    span = rng.randint(12, size_bytes // 3)
    at = rng.randrange(size_bytes - span)
    sign = rng.choice((-1, 1))
    match rng.choice(_FLAWS):
        case "biased":
            noise = np.packbits(draw.random(8 * size_bytes) < 0.5 + sign * strength / 2)
        case "sticky":
            flips = draw.random(8 * size_bytes) < 0.5 + sign * strength / 2
            noise = np.packbits(np.cumsum(flips) & 1, bitorder=rng.choice(("big", "little")))
        case "lane":
            noise[draw.random(size_bytes) < 4 * strength] |= 1 << rng.randrange(8)
            noise ^= rng.choice((0, 255))
        case "skewed":
            shares = draw.dirichlet(np.full(256, 0.08 / strength**2))
            noise = draw.choice(256, size_bytes, p=shares).astype(np.uint8)
        case "range":
            noise = (noise % rng.randint(128, 250) + rng.choice((0, 0, 1, 5))).astype(np.uint8)
        case "spike":
            noise[draw.random(size_bytes) < strength / 2] = rng.choice((0, 255, rng.randrange(256)))
        case "insert":
            noise[at : at + span] = text[:span]
        case "fill":
            noise[at : at + span] = rng.choice((0, 255))
        case "copy":
            noise = np.resize(noise[: rng.randint(40, size_bytes - 20)], size_bytes)
        case "long-key":
            noise = text ^ np.resize(noise[: rng.randint(20, size_bytes // 4)], size_bytes)
        case "table":
            noise = draw.permutation(256).astype(np.uint8)[text]
        case "sound":
            wave = np.convolve(
                draw.normal(0, 1, size_bytes), np.hanning(rng.randint(3, 24)), "same"
            )
            level = np.log1p(np.abs(wave) * log_uniform(rng, 0.1, 200))
            magnitude = (127 * level / level.max()).astype(np.uint8)
            noise = (magnitude | (wave < 0).astype(np.uint8) << 7) ^ np.uint8(
                rng.choice((0, 0x55, 255))
            )
        case "walk":
            noise = np.cumsum(
                noise % rng.randint(8, 230) + np.uint8(rng.randrange(256)), dtype=np.uint8
            )
        case "program":
            program = as_array(sources.take(rng, "executable", size_bytes))
            noise = np.where(draw.random(size_bytes) < rng.uniform(0.2, 0.6), noise, program)
        case "patchwork":
            is_text = np.repeat(draw.random(size_bytes) < rng.uniform(0.1, 0.6), rng.randint(1, 60))
            noise = np.where(is_text[:size_bytes], text, noise)
        case _:
            signal = draw.normal(0, log_uniform(rng, 50, 8000), size_bytes)
            signal = np.cumsum(signal) / 30 if sign > 0 else signal
            samples = (
                signal.astype(rng.choice(("<f4", "<f8", ">f4")))
                if at % 2
                else signal.astype(int).astype("<i2")
            )
            noise = samples.view(np.uint8)[:size_bytes]
    return noise.tobytes()
