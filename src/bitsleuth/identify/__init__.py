"""Say what made a blob of bytes."""

from bitsleuth.identify.custom import load_model
from bitsleuth.identify.peeling import identify, identify_many
from bitsleuth.identify.regions import map_regions
from bitsleuth.identify.result import Identification, Region
from bitsleuth.models.fragments import FragmentModel
from bitsleuth.models.trained import TrainedModel

__all__ = [
    "FragmentModel",
    "Identification",
    "Region",
    "TrainedModel",
    "identify",
    "identify_many",
    "load_model",
    "map_regions",
]
