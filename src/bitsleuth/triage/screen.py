"""A glance at the start of every stream, which decides those worth the time of `identify`."""

from enum import IntEnum
from functools import cache

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.limits import KIB
from bitsleuth.formats.compression import unpack
from bitsleuth.formats.filetypes import FILE_TYPES
from bitsleuth.identify.budget import MIN_BYTES
from bitsleuth.kernels.screening import N_LANES, measure_heads
from bitsleuth.models.plaintext import ALPHABETS, BINARIES, NAMES, STEPS_PER_BIT, plaintext_models
from bitsleuth.readers.captures.streams import Part

SCREENED_BYTES = 1 * KIB

_PREFIX_BYTES = 12
_MIN_PERIOD_BITS = 20
_MAX_TEXT_BITS = 5.4
_MAX_ENCODED_BITS = 6.5
_MAX_BINARY_BITS = 6.0
# The evidence a byte when about half of all bytes are one value other than zero.
_RUN_BITS = 1.5
_DNS_PORTS = (53, 137, 5353, 5355)
_HTTP_OPENINGS = (
    *(b"HTTP/1.", b"GET ", b"POST ", b"HEAD ", b"PUT ", b"DELETE ", b"OPTIONS ", b"PATCH "),
    *(b"CONNECT ", b"PRI * HT", b"M-SEARCH", b"NOTIFY *"),
)
_PACKED_OPENINGS = (
    *(b"\x1f\x8b\x08", b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd"),
    *(b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"),
)
_UNPACKED_BYTES = 256
_FILE_OPENINGS = (
    b"PK\3\4",
    *(magic[:8] for each in FILE_TYPES for magic in each.magics if not each.magic_offset),
)


class Look(IntEnum):
    """What a stream's start looks like."""

    # These are suspects.
    KEYED = 0
    ENCODED = 1
    PACKED = 2
    # These go to `identify` while there is room.
    RANDOM = 3
    BINARY = 4
    TEXT = 5
    FILE = 6
    # These never do.
    TLS = 7
    HTTP = 8
    SSH = 9
    DNS = 10
    TOO_SHORT = 11

    @property
    def label(self) -> str:
        """Its name in reports."""
        return self.name.lower().replace("_", "-")


@cache
def _pair_costs() -> Array:
    costs = np.zeros((1 << 16, N_LANES), np.uint8)
    for lane, model in enumerate(plaintext_models().values()):
        costs[:, lane] = np.rint(model.pairs.ravel() * STEPS_PER_BIT)
    return costs


def _opens_with(words: Array, openings: tuple[bytes, ...]) -> Array:
    is_found = np.zeros(len(words), bool)
    for size in {len(each) for each in openings}:
        values = [int.from_bytes(each, "little") for each in openings if len(each) == size]
        is_found |= np.isin(words & np.uint64((1 << 8 * size) - 1), np.array(values, np.uint64))
    return is_found


def _by_opening(prefixes: Array, origins: Array) -> Array:
    """Return what each stream's first bytes declare, or -1. A port alone excuses nothing."""
    words = np.ascontiguousarray(prefixes[:, :8]).view("<u8")[:, 0]
    content_type, major, minor = prefixes[:, :3].T
    is_record = (content_type >= 20) & (content_type <= 23)
    is_tcp = origins["part"] == Part.TCP
    is_udp = origins["part"] == Part.UDP
    on_dns_port = np.isin(origins["source_port"], _DNS_PORTS)
    on_dns_port |= np.isin(origins["destination_port"], _DNS_PORTS)
    # Two bytes, or fewer, would excuse too many keyed streams.
    file_openings = tuple(each for each in _FILE_OPENINGS if len(each) > 2)
    tests = {
        Look.TLS: is_tcp & is_record & (major == 3) & (minor <= 4),
        Look.HTTP: (is_tcp | is_udp) & _opens_with(words, _HTTP_OPENINGS),
        Look.SSH: is_tcp & _opens_with(words, (b"SSH-",)),
        # The high bytes of a DNS header's four counts.
        Look.DNS: is_udp & on_dns_port & ~prefixes[:, 4::2].any(axis=1),
        Look.PACKED: _opens_with(words, _PACKED_OPENINGS),
        Look.FILE: _opens_with(words, file_openings),
    }
    return np.select(list(tests.values()), [int(look) for look in tests], -1)


def _by_content(data: Bytes, starts: Array, ends: Array) -> tuple[Array, Array]:
    costs = np.empty((len(starts), N_LANES), np.float32)
    period_bits = np.empty(len(starts))
    measure_heads(data, starts, ends, _pair_costs(), costs, period_bits)

    def cheapest(names: list[str]) -> Array:
        least: Array = np.minimum.reduce([costs[:, NAMES.index(name)] for name in names])
        return least / STEPS_PER_BIT

    text = cheapest([name for name in NAMES if name not in (*ALPHABETS, *BINARIES)])
    encoded, binary = cheapest([*ALPHABETS]), cheapest([*BINARIES])
    tests = {
        Look.ENCODED: (encoded < _MAX_ENCODED_BITS) & (encoded < text),
        Look.TEXT: text < _MAX_TEXT_BITS,
        # Zeros under a key of one byte are runs, which the models of records allow.
        Look.BINARY: (binary < _MAX_BINARY_BITS) & (period_bits < _RUN_BITS * (ends - starts)),
        Look.KEYED: period_bits >= _MIN_PERIOD_BITS,
    }
    looks = np.select(list(tests.values()), [int(look) for look in tests], int(Look.RANDOM))
    # Of the streams that are no suspects, random ones are likeliest to hide a weak cipher.
    return looks, (period_bits / (period_bits + ends - starts) + (looks == Look.RANDOM)) / 2


def screen(data: Bytes, starts: Array, ends: Array, origins: Array) -> tuple[Array, Array]:
    """Return the `Look` of each stream that begins with `data[start:end]`, and a rank within it.

    The rank runs from 0 to 1, and is higher the more strongly a period shows.
    """
    looks, ranks = np.full(len(starts), int(Look.TOO_SHORT)), np.zeros(len(starts))
    places = np.flatnonzero(ends - starts >= MIN_BYTES)
    prefixes = data[starts[places, None] + np.arange(_PREFIX_BYTES)]
    looks[places] = _by_opening(prefixes, origins.take(places))
    # One random stream in 16,384 opens as zlib does.
    for place in np.flatnonzero(looks == Look.PACKED).tolist():
        if not unpack(data[starts[place] : ends[place]].tobytes(), _UNPACKED_BYTES):
            looks[place] = -1
    places = np.flatnonzero(looks < 0)
    if len(places):
        heads = starts[places], np.minimum(ends[places], starts[places] + SCREENED_BYTES)
        looks[places], ranks[places] = _by_content(data, *heads)
    return looks, ranks
