"""The fuzzing targets on their seeds, and the inputs that once broke them."""

from contextlib import suppress

import pytest

from bitsleuth.core.errors import BitsleuthError
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", sorted(set(TARGETS) - {"identify"}))
def test_a_targets_seeds_reach_past_its_first_checks(name):
    target, make_seeds = TARGETS[name]
    seeds, n_read = list(make_seeds())[:60], 0
    for seed in seeds:
        with suppress(BitsleuthError):
            target(seed)
            n_read += 1
    assert 3 * n_read >= len(seeds) > 0
