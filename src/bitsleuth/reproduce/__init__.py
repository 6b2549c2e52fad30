"""The four papers' experiments, run soundly, with each paper's figure beside ours."""

from bitsleuth.reproduce.papers import PAPERS, reproduce
from bitsleuth.reproduce.result import Claim, Figure, Reproduction

__all__ = ["PAPERS", "Claim", "Figure", "Reproduction", "reproduce"]
