"""One false-alarm budget, divided among the detectors."""

import math
from dataclasses import dataclass

DEFAULT_FALSE_ALARMS = 0.001
# Fewer bytes than this cannot be told from chance.
MIN_BYTES = 16

# The rest is for structure checks that random bytes pass by luck, and for error in the
# fragment model's measured tail.
SHARES = {
    "fragments": 0.35,
    "uniformity": 0.2,
    "reuse": 0.05,
    "ecb": 0.01,
    "xor": 0.01,
    "lcg": 0.01,
    "lfsr": 0.01,
}


@dataclass(frozen=True)
class Budget:
    """The share of random inputs that may be called anything else."""

    false_alarms: float = DEFAULT_FALSE_ALARMS

    def __post_init__(self) -> None:
        if not 0 < self.false_alarms < 1:
            raise ValueError(f"false_alarms must lie between 0 and 1, not {self.false_alarms}")

    def required_bits(self, detector: str) -> float:
        """Return the evidence that `detector` needs before it speaks."""
        return -math.log2(self.false_alarms) - math.log2(SHARES[detector])
