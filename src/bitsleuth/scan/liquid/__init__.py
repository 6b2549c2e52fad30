"""Matching signatures with spiking liquids and a majority vote."""

from typing import TYPE_CHECKING

from bitsleuth.core.lazy import lazy_names

if TYPE_CHECKING:
    from bitsleuth.scan.liquid.engine import LiquidEngine
    from bitsleuth.scan.liquid.liquids import Liquids

__all__ = ["LiquidEngine", "Liquids"]

__getattr__ = lazy_names(__name__, engine=["LiquidEngine"], liquids=["Liquids"])
