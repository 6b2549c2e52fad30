import bz2
import gzip
import lzma
import zlib

import pytest
import zstandard

from bitsleuth.core.limits import MAX_LAYERS
from bitsleuth.formats.compression import COMPRESSORS, unpack
from bitsleuth.identify import identify

PACKERS = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": zstandard.ZstdCompressor(write_checksum=True).compress,
    "zlib": zlib.compress,
    "deflate": lambda data: zlib.compress(data, wbits=-15),
}
WITH_HEADERS = ["gzip", "bzip2", "xz", "zstd"]


def test_every_compressor_has_a_packer():
    assert {compressor.name for compressor in COMPRESSORS} == set(PACKERS)


@pytest.mark.parametrize("name", PACKERS)
@pytest.mark.parametrize("size", [12, 300, 200_000])
def test_round_trip(prose, name, size):
    result = identify(PACKERS[name](prose[:size]))
    assert (result.layers, result.content, result.error) == ([name], prose[:size], None)


@pytest.mark.parametrize("name", WITH_HEADERS)
def test_concatenated_streams_from_the_real_tool(tool, memo, name):
    result = identify(tool(f"{name} -c", memo) * 3 + bytes(100))
    assert (result.layers, result.content, result.error) == ([name], memo * 3, None)


@pytest.mark.parametrize("name", PACKERS)
def test_a_truncated_stream_gives_what_it_can(prose, name):
    packed = PACKERS[name](prose[:5000])
    result = identify(packed[: len(packed) // 2])
    assert "cut short" in result.evidence[0]
    if name in ("bzip2", "zstd"):
        assert (result.family, result.label) == ("compressed", name)
    else:
        assert len(result.content) > 1000
        assert prose.startswith(result.content)


@pytest.mark.parametrize("name", [*WITH_HEADERS, "zlib"])
def test_damage_is_reported(prose, name):
    packed = bytearray(PACKERS[name](prose[:50_000]))
    packed[len(packed) // 2] ^= 0x55
    assert f"{name} stream is damaged" in identify(packed).error


def test_bytes_after_a_stream_are_reported(memo):
    result = identify(PACKERS["gzip"](memo) + b"appended payload")
    assert result.content == memo
    assert "16 bytes after the gzip stream" in result.error


@pytest.mark.parametrize("name", PACKERS)
def test_a_bomb_stops_at_the_limit(name):
    result = identify(PACKERS[name](bytes(8 << 20)), max_bytes=1 << 20)
    assert (result.layers, len(result.content)) == ([name], 1 << 20)
    assert "more than 1 MiB" in result.error


def test_nested_streams_share_one_limit(rng):
    data = rng.randbytes(400_000)
    for _ in range(5):
        data = gzip.compress(data, 0)
    assert "more than 1 MiB" in identify(data, max_bytes=1 << 20).error


@pytest.mark.parametrize(
    "wrap", [zlib.compress, lambda data: data.replace(b"%", b"%25")], ids=["zlib", "percent"]
)
def test_a_thousand_layers_stop_at_the_limit(wrap):
    data = b"one%20word"
    for _ in range(1000):
        data = wrap(data)
    result = identify(data)
    assert len(result.layers) == MAX_LAYERS
    assert f"deeper than {MAX_LAYERS}" in result.error


def test_random_bytes_are_not_deflate(rng):
    assert not any(unpack(rng.randbytes(rng.randint(16, 64)), 1 << 20) for _ in range(20_000))


@pytest.mark.parametrize(("name", "from_end"), [("gzip", 6), ("zlib", 1)])
@pytest.mark.parametrize("size", [54, 40_000])
def test_a_wrong_checksum_loses_no_data(prose, name, from_end, size):
    packed = bytearray(PACKERS[name](prose[:size]))
    packed[-from_end] ^= 1
    result = identify(packed)
    assert result.content == prose[:size]
    assert "may itself be wrong" in result.error


@pytest.mark.parametrize(("name", "gap"), [("xz", bytes(4)), ("zstd", b"P*M\x18\2\0\0\0hi")])
def test_padding_and_skippable_frames(memo, name, gap):
    result = identify((PACKERS[name](memo) + gap) * 2)
    assert (result.content, result.error) == (memo * 2, None)
