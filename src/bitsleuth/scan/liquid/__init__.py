"""Matching signatures with spiking liquids and a majority vote."""

from typing import TYPE_CHECKING

from bitsleuth.core.lazy import lazy_names

if TYPE_CHECKING:
    from bitsleuth.scan.liquid.engine import LiquidEngine
    from bitsleuth.scan.liquid.liquids import Liquids
    from bitsleuth.scan.liquid.streams import compose, parse_items
    from bitsleuth.scan.liquid.trial import Trial, poll

__all__ = ["LiquidEngine", "Liquids", "Trial", "compose", "parse_items", "poll"]

__getattr__ = lazy_names(
    __name__,
    engine=["LiquidEngine"],
    liquids=["Liquids"],
    streams=["compose", "parse_items"],
    trial=["Trial", "poll"],
)
