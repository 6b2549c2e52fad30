"""Keys that no model of plaintext finds, but that a gzip stream or a signature can confirm."""

from collections import Counter
from dataclasses import replace

from bitsleuth.core import units
from bitsleuth.core.arrays import as_array
from bitsleuth.core.limits import KIB
from bitsleuth.features.counts import byte_counts
from bitsleuth.formats.compression import Ending, unpack
from bitsleuth.identify import Identification
from bitsleuth.identify.attempts import decrypt
from bitsleuth.identify.result import verdict

# With no flags and no time, as libraries write it, and with a file name, as the gzip command does.
_GZIP_OPENINGS = (b"\x1f\x8b\x08\0\0\0\0\0", b"\x1f\x8b\x08\x08")
_TRIED_BYTES = 4 * KIB
_UNPACKED_BYTES = 256 * KIB
# Under a wrong key, a deflate stream breaks within a few dozen bytes.
_MIN_UNBROKEN_BYTES = 256
_MIN_ZEROS_SHARE = 0.1


def xored(data: bytes, key: bytes) -> bytes:
    """Return `data` under a repeating XOR key."""
    return decrypt(as_array(data), as_array(key), "xor").tobytes()


def under_key(found: Identification, ciphertext: bytes, key: bytes, why: str) -> Identification:
    """Return the answer that `ciphertext`, inside the layers of `found`, is under `key`."""
    # Each layer left one note.
    evidence = [
        *found.evidence[: len(found.layers)],
        f"a key of {units.count(len(key), 'byte')} {why}",
    ]
    details = {"key_hex": key.hex(), "period": len(key)}
    if key.isascii() and key.decode().isprintable():
        details["key"] = key.decode()
    new = verdict("xor", "repeating-xor", evidence, details, xored(ciphertext, key))
    kept = ("input", "error", "layers", "examined_bytes", "sha256", "model_version")
    return replace(new, **{name: getattr(found, name) for name in kept})


def _is_gzip(data: bytes) -> bool:
    unpacked = unpack(data, _UNPACKED_BYTES)
    if not unpacked or unpacked.name != "gzip" or unpacked.ending is Ending.CORRUPT:
        return False
    is_long = bool(unpacked.data) and unpacked.used_bytes >= _MIN_UNBROKEN_BYTES
    return is_long or unpacked.ending is Ending.COMPLETE


def with_gzip_key(found: Identification) -> Identification:
    """Return `found`, or the shortest key that turns its unexplained bytes into a gzip stream."""
    if found.family not in ("random", "unknown", "compressed"):
        return found
    start = found.content[:_TRIED_BYTES]
    streams = [xored(start[: len(opening)], opening) for opening in _GZIP_OPENINGS]
    keys = {stream[:period] for stream in streams for period in range(1, len(stream) + 1)}
    for key in sorted(keys, key=lambda key: (len(key), key)):
        if any(key) and _is_gzip(xored(start, key)):
            why = "gives a gzip header, and a stream that unpacks with no error"
            return under_key(found, found.content, key, why)
    return found


def likeliest_byte_key(found: Identification) -> bytes | None:
    """Return a key of one byte that is worth a scan, where `identify` gave none or a longer one."""
    if found.label == "repeating-xor":
        # A plaintext that repeats draws some bytes of a longer key away from the true one.
        key = bytes.fromhex(found.details["key_hex"])
        ((value, count),) = Counter(key).most_common(1)
        is_likely = count > 1 and 3 * count >= len(key)
    elif found.family in ("unknown", "ecb") or found.label == "binary-data":
        # The zeros of a binary show the key, but `identify` cannot tell them from padding.
        counts = byte_counts(as_array(found.content))
        value = int(counts.argmax())
        is_likely = counts[value] >= _MIN_ZEROS_SHARE * len(found.content)
    else:
        return None
    return bytes([value]) if value and is_likely else None
