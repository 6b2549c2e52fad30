"""What a triage is to use, and its limits. docs/triage.md says what happens past each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bitsleuth.core.errors import UsageError
from bitsleuth.core.limits import MIB
from bitsleuth.identify.budget import DEFAULT_FALSE_ALARMS

if TYPE_CHECKING:
    from bitsleuth.flows import FlowModel
    from bitsleuth.scan import Scanner

MAX_SUSPECTS = 2000
MAX_CONTENT_BYTES = 64 * MIB

# It is given the stage, how much of it is done, and out of how much if that is known.
Progress = Callable[[str, int, int | None], object]


@dataclass(frozen=True)
class Settings:
    """The same for every input of one report. It can be pickled.

    Attributes
    ----------
    false_alarms
        The chance that any of one input's random streams is called obscured.
    max_suspects
        How many of a capture's keyed or encoded streams `identify` gets. It gets a quarter as many
        of the others.
    max_bytes
        How much of one stream or file to decrypt, and how much to unpack from it.
    """

    scanner: "Scanner | None" = None
    flows_model: "FlowModel | None" = None
    false_alarms: float = DEFAULT_FALSE_ALARMS
    max_suspects: int = MAX_SUSPECTS
    max_bytes: int = MAX_CONTENT_BYTES

    def __post_init__(self) -> None:
        if not 0 < self.false_alarms < 1:
            raise UsageError("--false-alarms", "must lie between 0 and 1")
        if self.max_suspects < 1 or self.max_bytes < 1:
            raise UsageError("--max-suspects and --max-bytes", "must be at least 1")
        if self.scanner and not self.scanner.signatures:
            raise UsageError("--signatures", "has no signature that can be searched for")
        if self.flows_model and (schema := self.flows_model.settings.schema) != "connection":
            remedy = "train one on captures, or on logs from Zeek, Suricata or Argus"
            raise UsageError("--flows-model", f"learnt from the {schema} schema; {remedy}")
