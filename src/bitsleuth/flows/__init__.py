"""Learn what normal and hostile connections look like, and say which is which, and why."""

from typing import TYPE_CHECKING

from bitsleuth.core.lazy import lazy_names

if TYPE_CHECKING:
    from bitsleuth.flows.alerts import Alert, Worst
    from bitsleuth.flows.evaluation import calibrate, evaluate
    from bitsleuth.flows.model import FlowModel
    from bitsleuth.flows.reading import Reading, replay
    from bitsleuth.flows.rulebook import rules
    from bitsleuth.flows.scoring import Scores, score, score_batch
    from bitsleuth.flows.training import train

__all__ = [
    "Alert",
    "FlowModel",
    "Reading",
    "Scores",
    "Worst",
    "calibrate",
    "evaluate",
    "replay",
    "rules",
    "score",
    "score_batch",
    "train",
]

__getattr__ = lazy_names(
    __name__,
    alerts=["Alert", "Worst"],
    evaluation=["calibrate", "evaluate"],
    model=["FlowModel"],
    reading=["Reading", "replay"],
    rulebook=["rules"],
    scoring=["Scores", "score", "score_batch"],
    training=["train"],
)
