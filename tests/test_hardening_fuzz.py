"""The fuzzing targets on their seeds, and the inputs that once broke them."""

from contextlib import suppress

import pytest

from bitsleuth.core.errors import BitsleuthError
from bitsleuth.formats.signatures import recognise
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", sorted(set(TARGETS) - {"identify", "repeats"}))
def test_a_targets_seeds_reach_past_its_first_checks(name):
    target, make_seeds = TARGETS[name]
    seeds, n_read = list(make_seeds())[:60], 0
    for seed in seeds:
        with suppress(BitsleuthError):
            target(seed)
            n_read += 1
    assert 3 * n_read >= len(seeds) > 0


def test_an_age_stanza_without_an_end_is_given_up_at_once():
    # Backtracking would take hours on this.
    assert recognise(b"age-encryption.org/v1\n-> " + b"a" * 2_000_000, None) is None
