import pytest

from benchmarks.samples import ecb, soundly_encrypted, with_key, zero_heavy
from bitsleuth.identify import identify

RECORDS = b"".join(b"%-7d|active |no remarks here %-16d" % (n, n * n) for n in range(50))


@pytest.mark.parametrize("block_bytes", [8, 16])
@pytest.mark.parametrize("offset", range(16))
def test_block_size_at_any_alignment(rng, block_bytes, offset):
    result = identify(rng.randbytes(offset) + ecb(rng, RECORDS * 2, block_bytes) + rng.randbytes(3))
    assert result.family == "ecb"
    assert result.details["block_bytes"] == block_bytes
    assert result.details["block_offset"] == offset % block_bytes


def test_a_readable_header_does_not_hide_it(rng):
    header = b"VAULT 2 owner=someone created=2026-12-24\n" + bytes(30)
    assert identify(header + ecb(rng, RECORDS * 2, 16)).details["block_bytes"] == 16


def test_one_repeat_is_enough(rng):
    block = rng.randbytes(16)
    assert identify(ecb(rng, block + rng.randbytes(4000) + block, 16)).family == "ecb"


def test_real_openssl(tool, prose):
    result = identify(
        tool(f"openssl enc -des-ede3 -K {'0123456789abcdef13' * 2}0f1e2d3c4b5a", prose[:20_000])
    )
    assert (result.family, result.details["block_bytes"]) == ("ecb", 8)


def test_other_modes_hide_the_repeats(rng):
    assert {identify(soundly_encrypted(rng, RECORDS * 2)).family for _ in range(9)} == {"random"}


@pytest.mark.parametrize("key_bytes", [8, 16, 32])
def test_a_key_of_block_length_is_not_ecb(rng, key_bytes):
    for _ in range(10):
        assert identify(with_key(zero_heavy(rng, 3000), rng.randbytes(key_bytes))).family == "xor"


def test_a_bare_pattern_is_reported_as_ambiguous(rng):
    result = identify(ecb(rng, bytes(640), 16))
    assert [each["label"] for each in result.candidates] == ["ecb", "repeating-xor"]
    assert result.confidence == 0.5


def test_one_copied_stretch_is_reported_as_ambiguous(rng):
    stretch = rng.randbytes(256)
    assert identify(stretch + rng.randbytes(1600) + stretch).confidence == 0.5
