"""Every name that `lab` takes."""

from collections import defaultdict

from bitsleuth.lab.algorithms import ALGORITHMS
from bitsleuth.lab.result import Catalogue, Choice
from bitsleuth.lab.stages import STAGES


def catalogue() -> Catalogue:
    """Return the algorithms by family, and the stages by the option that chooses them."""
    families = defaultdict(list)
    for each in ALGORITHMS:
        families[each.family].append(each.algorithm)
    stages = [
        Choice(kind, name, stage.summary, list(stage.settings))
        for kind, choices in STAGES.items()
        for name, stage in choices.items()
    ]
    return Catalogue(input="lab", families=dict(families), stages=stages)
