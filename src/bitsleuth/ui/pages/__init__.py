"""One module for each page. A step is a function there that takes a Form and a Reply."""

from pathlib import Path

STATIC = Path(__file__).parent.parent / "static"

# Nothing else can be run from the browser.
STEPS = {
    "identify": ("examine",),
    "liquids": ("create", "train", "test"),
    "audit": ("targets", "target", "sample"),
    "flows": ("train", "rules", "score", "evaluate"),
    "triage": ("examine",),
}
