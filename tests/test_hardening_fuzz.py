"""The fuzzing targets on their seeds, and the inputs that once broke them."""

import gc
from contextlib import suppress

import pytest

from bitsleuth.core.errors import BitsleuthError
from bitsleuth.flows import Reading
from bitsleuth.formats.signatures import recognise
from bitsleuth.readers.files import Source
from bitsleuth.readers.logs.captures import FlowBuilder
from fuzz import seeds
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", sorted(set(TARGETS) - {"identify", "repeats"}))
def test_a_targets_seeds_reach_past_its_first_checks(name):
    target, make_seeds = TARGETS[name]
    first, n_read = list(make_seeds())[:60], 0
    for seed in first:
        with suppress(BitsleuthError):
            target(seed)
            n_read += 1
    assert 3 * n_read >= len(first) > 0


def test_an_age_stanza_without_an_end_is_given_up_at_once():
    # Backtracking would take hours on this.
    assert recognise(b"age-encryption.org/v1\n-> " + b"a" * 2_000_000, None) is None


def test_damaged_captures_do_not_pile_up_in_memory():
    def n_builders():
        gc.collect()
        return sum(type(each) is FlowBuilder for each in gc.get_objects())

    n_before, cut = n_builders(), Source("cut", content=next(seeds.captures())[:-5])
    reading = Reading([cut] * 3, on_fault=lambda _: None)
    assert sum(len(batch) for _, batch in reading.batches(lambda _: None)) == 3
    assert (len(reading.input_faults), n_builders()) == (3, n_before)
