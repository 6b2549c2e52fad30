import gzip
import hashlib
import io
import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.samples import KEYSTREAMS, ecb, with_key, xor
from bitsleuth.core.errors import LimitError
from bitsleuth.identify import map_regions, regions


@pytest.mark.parametrize(("size", "tolerance"), [(70_000, 8192), (2_500_000, 65_536)])
def test_families_and_borders(rng, prose, size, tolerance):
    text = (prose * 20)[:size]
    parts = [
        ("plain", text),
        ("random", rng.randbytes(size + 1)),
        ("file", bytes(size + 2)),
        ("compressed", gzip.compress(prose * (1 + size // 60_000))[100:size]),
        ("xor", with_key(text, rng.randbytes(9))),
        ("ecb", ecb(rng, b"".join(b"%16d no remarks here" % n for n in range(size // 32)), 16)),
        ("plain", text),
    ]
    found = map_regions(io.BytesIO(b"".join(data for _, data in parts))).regions
    # The prose differs between Pythons, and a tile or two of some gzip streams gets no name.
    assert sum(each.end - each.start for each in found if each.family == "unknown") < 16_384
    found = [region for region in found if region.family != "unknown"]
    assert [region.family for region in found] == [family for family, _ in parts]
    ends = list(itertools.accumulate(len(data) for _, data in parts))
    assert [region.end for region in found] == pytest.approx(ends, abs=tolerance)
    assert found[0].end == pytest.approx(ends[0], abs=16)


def test_a_weak_stream_among_random_bytes(rng, prose):
    weak = xor(prose[:200_000], KEYSTREAMS["MSVC rand()"](rng))
    found = map_regions(io.BytesIO(rng.randbytes(300_000) + weak + rng.randbytes(300_000))).regions
    assert [region.label for region in found] == ["random", "lcg", "random"]


def test_a_long_random_stream_is_one_region(rng):
    result = map_regions(io.BytesIO(rng.randbytes(40 << 20)))
    assert (result.family, len(result.regions)) == ("random", 1)


@given(st.lists(st.tuples(st.sampled_from("rzft"), st.integers(8, 9000)), min_size=2, max_size=7))
def test_regions_cover_the_input_exactly(layout):
    noise = random.Random(1).randbytes
    makers = {
        "r": noise,
        "z": bytes,
        "f": lambda n: b"\xff" * n,
        "t": lambda n: (b"a word " * n)[:n],
    }
    data = b"".join(makers[kind](size) for kind, size in layout)
    result = map_regions(io.BytesIO(data))
    assert [region.start for region in result.regions] == [0, *(r.end for r in result.regions[:-1])]
    assert all(region.start < region.end for region in result.regions)
    assert (result.regions[-1].end, result.sha256) == (len(data), hashlib.sha256(data).hexdigest())


def test_too_many_regions_are_refused(rng, monkeypatch):
    monkeypatch.setattr(regions, "MAX_MAP_REGIONS", 3)
    with pytest.raises(LimitError, match="--tile-bytes"):
        map_regions(io.BytesIO((bytes(4096) + rng.randbytes(4096)) * 3))
