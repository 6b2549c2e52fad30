"""Make labelled ciphertexts, compare learners on unseen keys, and train a model of one's own."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bitsleuth.lab.comparison import compare, train
    from bitsleuth.lab.dataset import Dataset
    from bitsleuth.lab.generation import generate
    from bitsleuth.lab.loading import load_dataset
    from bitsleuth.lab.recipes import make_pipeline
    from bitsleuth.lab.result import Comparison

# Learners take over a second to import, and generating or predicting needs none of them.
_HOMES = {
    "Comparison": "result",
    "Dataset": "dataset",
    "compare": "comparison",
    "generate": "generation",
    "load_dataset": "loading",
    "make_pipeline": "recipes",
    "train": "comparison",
}

__all__ = ["Comparison", "Dataset", "compare", "generate", "load_dataset", "make_pipeline", "train"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
