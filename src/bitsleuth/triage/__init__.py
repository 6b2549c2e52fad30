"""One ranked report on captures and files: what is known, what is hidden and what is unusual."""

from bitsleuth.triage.inputs import Upload, examine, triage
from bitsleuth.triage.ranking import combine
from bitsleuth.triage.result import Examination, Finding, Hit, Triage
from bitsleuth.triage.settings import Settings

__all__ = [
    "Examination",
    "Finding",
    "Hit",
    "Settings",
    "Triage",
    "Upload",
    "combine",
    "examine",
    "triage",
]
