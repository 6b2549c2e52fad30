"""Packet captures, and the byte streams inside them. Only `is_capture` works without Numba."""

from typing import TYPE_CHECKING

from bitsleuth.core.lazy import lazy_names
from bitsleuth.readers.captures.magic import is_capture

if TYPE_CHECKING:
    from bitsleuth.readers.captures.packets import Packets, address_text, read_packets
    from bitsleuth.readers.captures.reassembly import Reassembler
    from bitsleuth.readers.captures.streams import Conflict, Connection, Part, StreamBatch

__all__ = [
    "Conflict",
    "Connection",
    "Packets",
    "Part",
    "Reassembler",
    "StreamBatch",
    "address_text",
    "is_capture",
    "read_packets",
]
__getattr__ = lazy_names(
    __name__,
    packets=["Packets", "address_text", "read_packets"],
    reassembly=["Reassembler"],
    streams=["Conflict", "Connection", "Part", "StreamBatch"],
)
