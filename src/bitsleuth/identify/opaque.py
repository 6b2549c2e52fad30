"""Bytes with no header that are not text: try each detector, then the tests of uniformity."""

from collections.abc import Callable

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.limits import KIB
from bitsleuth.features.counts import byte_counts, entropy_bits
from bitsleuth.features.uniformity import N_TESTS, Flaw, find_flaws
from bitsleuth.identify.budget import MIN_BYTES, Budget
from bitsleuth.identify.ecb import detect_ecb
from bitsleuth.identify.fragments import FragmentScore, detect_fragment, score_fragment
from bitsleuth.identify.lcg import detect_lcg
from bitsleuth.identify.lfsr import detect_lfsr
from bitsleuth.identify.result import Identification, verdict
from bitsleuth.identify.xor import detect_repeating_key
from bitsleuth.models.fragments import FragmentModel
from bitsleuth.models.plaintext import bits_per_byte

Detector = Callable[[Bytes, Budget], Identification | None]

# ECB over zeros also looks like a repeating key, and an LCG's low byte is also linear.
DETECTORS: tuple[Detector, ...] = (detect_ecb, detect_repeating_key, detect_lcg, detect_lfsr)

_MAX_EXECUTABLE_BITS = 6.6
_MIN_ZERO_SHARE = 0.04
_MIN_BYTES_FOR_MAP = 64 * KIB
_RELIABLE_FRAGMENT_BYTES = 8 * KIB
_FAMILIAR_SIZES = {
    16: "an MD5 digest, a 128-bit key or one AES block",
    20: "a SHA-1 digest",
    28: "a SHA-224 digest",
    32: "a SHA-256 digest or a 256-bit key",
    48: "a SHA-384 digest",
    64: "a SHA-512 digest or an Ed25519 signature",
    **{bits // 8: f"an RSA-{bits} ciphertext or signature" for bits in (1024, 2048, 3072, 4096)},
}


def too_short(n_bytes: int) -> Identification:
    """Return the answer for an input on which no test has any power."""
    reason = f"{units.count(n_bytes, 'byte')} cannot be told from chance; {MIN_BYTES} are needed"
    return verdict("too-short", "too-short", [reason if n_bytes else "the input is empty"])


def _length_hint(n_bytes: int) -> str:
    if n_bytes % 16 == 0:
        hint = "a block cipher such as AES in CBC mode, or any stream mode"
    elif n_bytes % 8 == 0:
        hint = "an 8-byte block cipher such as 3DES, or any stream mode"
    else:
        hint = "a stream mode such as CTR, GCM or ChaCha20, but no whole number of blocks"
    familiar = _FAMILIAR_SIZES.get(n_bytes)
    return f"a length of {n_bytes:,} bytes fits " + (
        f"{familiar}; also {hint}" if familiar else hint
    )


def _random(n_bytes: int, score: FragmentScore | None, budget: Budget) -> Identification:
    possible = "any sound cipher, hash or random generator, and xz, which cannot be told apart"
    if n_bytes < _RELIABLE_FRAGMENT_BYTES:
        possible += "; at this length, other compressors and weak ciphers can pass too"
    evidence = [
        f"passes all {N_TESTS} tests of uniformity, and no detector finds a pattern",
        f"still possible: {possible}",
        _length_hint(n_bytes),
    ]
    required_bits = budget.required_bits("fragments")
    if score is None or not 0 < score.bits < required_bits:
        return verdict("random", "random", evidence)
    evidence.append(
        "the fragment model leans towards compression, by less than the error budget asks"
    )
    return verdict("random", score.probabilities(required_bits), evidence)


def is_binary_data(data: Bytes, counts: Array) -> bool:
    """Say whether bytes with this histogram resemble machine code or binary records."""
    if counts[0] < _MIN_ZERO_SHARE * len(data) or entropy_bits(counts) >= _MAX_EXECUTABLE_BITS:
        return False
    samples = (data[at:][: 4 * KIB].tobytes() for at in (0, len(data) // 2))
    return all(bits_per_byte(each, ["executable"]) < _MAX_EXECUTABLE_BITS for each in samples)


def _structured(data: Bytes, flaws: list[Flaw]) -> Identification:
    counts = byte_counts(data)
    if counts.max() == len(data):
        return verdict("file", "fill", [f"every byte is 0x{data[0]:02x}"])
    entropy = entropy_bits(counts)
    evidence = [f"not random: {flaw.description}" for flaw in flaws]
    evidence.append(f"entropy is {entropy:.2f} bits a byte")
    if len(data) >= _MIN_BYTES_FOR_MAP:
        evidence.append("if the input has parts of different kinds, --map separates them")
    if is_binary_data(data, counts):
        summary = f"{counts[0] / len(data):.0%} zeros, like machine code or records; no header"
        return verdict("file", "binary-data", [summary, *evidence[len(flaws) :]])
    return verdict("unknown", "unknown", evidence)


def examine_opaque(data: Bytes, model: FragmentModel, budget: Budget) -> Identification:
    """Return the first detector's answer, or else what the tests of uniformity say."""
    if len(data) < MIN_BYTES:
        return too_short(len(data))
    for detect in DETECTORS:
        if found := detect(data, budget):
            return found
    score = score_fragment(data, model)
    if score and (found := detect_fragment(score, budget.required_bits("fragments"))):
        return found
    flaws = list(find_flaws(data, budget.required_bits("uniformity")))
    return _structured(data, flaws) if flaws else _random(len(data), score, budget)
