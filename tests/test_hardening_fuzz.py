"""The fuzzing targets on their seeds, and the inputs that once broke them."""

import gc
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import traffic
from bitsleuth.core.errors import BitsleuthError, ModelError
from bitsleuth.flows import FlowModel, Reading
from bitsleuth.flows.conditions import usual_text
from bitsleuth.formats.signatures import recognise
from bitsleuth.models.file import ModelFile
from bitsleuth.models.fragments import FragmentModel
from bitsleuth.readers.files import Source
from bitsleuth.readers.logs import open_log
from bitsleuth.readers.logs.captures import FlowBuilder
from bitsleuth.readers.tables import Table
from bitsleuth.scan import Scanner
from bitsleuth.scan.files import scan_sources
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


def test_a_model_of_long_doubles_is_refused():
    if np.dtype(np.longdouble).itemsize == 8:
        pytest.skip("a long double is a double here")
    file = ModelFile.load(seeds.SAMPLES / "fragments-v1.npz", "fragments", 1)
    arrays = file.arrays | {"tail": file.arrays["tail"].astype(np.longdouble)}
    with pytest.raises(ModelError, match="malformed"):
        FragmentModel.from_file(replace(file, arrays=arrays))


def test_a_usual_range_that_ends_in_the_missing_cell_is_spelled():
    fields = FlowModel.load(seeds.SAMPLES / "flows-v1.npz").grid.fields
    number = next(field for field in fields if field.values is None)
    assert usual_text(number, np.array([1, 0], np.uint8)) == "missing"


@pytest.mark.parametrize("has_more", [False, True])
def test_an_empty_fragment_past_the_last_byte_hides_nothing(has_more):
    packets = [
        traffic.ip(b"", 17, fragment=(7, 800, has_more)),
        traffic.ip(traffic.udp(b"a needle"), 17, fragment=(7, 0, True)),
    ]
    source = Source("capture", content=traffic.pcap(packets))
    found = scan_sources(Scanner.from_patterns([b"needle"]), [source])
    assert sum(len(each.matches) for each in found) == 1


def test_a_separator_character_after_a_number_in_the_first_row():
    table = Table(Source("table", content=b"width,65\x1e\n" + b"1.5,2\n" * 20))
    assert table.names == ["width", "65"]


def test_a_later_header_that_is_not_utf_8():
    rows = b"1,2,a\n3,4,b\n"
    text = b"width,height,label\n" + rows + b"height,width,label,gr\xf6\xdfe\n" + b"5,6,a,7\n"
    batches = open_log(Source("log", content=text)).batches()
    assert [width for batch in batches for width in batch.numbers["width"]] == [1, 3, 6]
