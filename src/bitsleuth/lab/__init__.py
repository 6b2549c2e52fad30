"""Make labelled ciphertexts, compare learners on unseen keys, and train a model of one's own."""

from typing import TYPE_CHECKING

from bitsleuth.core.lazy import lazy_names

if TYPE_CHECKING:
    from bitsleuth.lab.comparison import compare, train
    from bitsleuth.lab.dataset import Dataset
    from bitsleuth.lab.generation import generate
    from bitsleuth.lab.loading import load_dataset
    from bitsleuth.lab.recipes import make_pipeline
    from bitsleuth.lab.result import Comparison

__all__ = ["Comparison", "Dataset", "compare", "generate", "load_dataset", "make_pipeline", "train"]

# Learners take over a second to import, and generating or predicting needs none of them.
__getattr__ = lazy_names(
    __name__,
    comparison=["compare", "train"],
    dataset=["Dataset"],
    generation=["generate"],
    loading=["load_dataset"],
    recipes=["make_pipeline"],
    result=["Comparison"],
)
