"""Say what made a blob of bytes."""

from bitsleuth.identify.peeling import identify, identify_many
from bitsleuth.identify.regions import map_regions
from bitsleuth.identify.result import Identification, Region
from bitsleuth.models.fragments import FragmentModel

__all__ = ["FragmentModel", "Identification", "Region", "identify", "identify_many", "map_regions"]
