"""Packet captures, and the byte streams inside them. Only `is_capture` works without Numba."""

from typing import TYPE_CHECKING

from bitsleuth.core.lazy import lazy_names
from bitsleuth.readers.captures.magic import is_capture

if TYPE_CHECKING:
    from bitsleuth.readers.captures.packets import Packets, address_text, read_packets

__all__ = ["Packets", "address_text", "is_capture", "read_packets"]
__getattr__ = lazy_names(__name__, packets=["Packets", "address_text", "read_packets"])
