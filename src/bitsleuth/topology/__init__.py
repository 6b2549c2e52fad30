"""Persistent homology as scikit-learn transformers. docs/topology.md has the conventions."""

from bitsleuth.topology._amplitude import Amplitude
from bitsleuth.topology._bars import bars_by_dimension
from bitsleuth.topology._classifier import TopologyClassifier
from bitsleuth.topology._filtrations import Binarizer, HeightFiltration, RadialFiltration
from bitsleuth.topology._fused import ImageTopology
from bitsleuth.topology._persistence import CubicalPersistence, VietorisRipsPersistence
from bitsleuth.topology._summaries import BettiCurve, HeatKernel, PersistenceEntropy

__all__ = [
    "Amplitude",
    "BettiCurve",
    "Binarizer",
    "CubicalPersistence",
    "HeatKernel",
    "HeightFiltration",
    "ImageTopology",
    "PersistenceEntropy",
    "RadialFiltration",
    "TopologyClassifier",
    "VietorisRipsPersistence",
    "bars_by_dimension",
]
