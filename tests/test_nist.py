"""`audit nist` as a whole: sequences, the verdict and the command."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from bitsleuth.audit.nist import audit_nist, suite, tally
from bitsleuth.audit.nist.battery import BATTERY
from bitsleuth.cli.nist import command
from bitsleuth.core.errors import UsageError

DOCS = Path(__file__).parent.parent / "docs"
SCHEMA = json.loads((DOCS / "schemas/nist.json").read_text())


def run(*arguments, stdin=None):
    done = CliRunner().invoke(
        command, list(map(str, arguments)), stdin, standalone_mode=False, catch_exceptions=False
    )
    if "--json" in arguments:
        done.record = json.loads(done.stdout)
        jsonschema.validate(done.record, SCHEMA)
    return done


def named(result, name):
    return next(test for test in result.tests if test.name == name)


def biased(n_bits, share):
    return np.packbits(np.random.default_rng(2).random(n_bits) < share).tobytes()


@pytest.mark.parametrize(
    ("sequence_bits", "n_sequences", "n_audits"),
    [(1000, 1, 1000), (21_000, 1, 500), (200, 50, 100)],
)
def test_good_data_rarely_fails(rng, sequence_bits, n_sequences, n_audits):
    n_bytes = sequence_bits * n_sequences // 8
    verdicts = [
        audit_nist(rng.randbytes(n_bytes), sequence_bits=sequence_bits, alpha=0.05).verdict
        for _ in range(n_audits)
    ]
    assert verdicts.count("no-leak-found") >= 0.95 * n_audits


def test_coarse_p_values_do_not_add_up_to_a_leak(rng):
    result = audit_nist(rng.randbytes(50_000), sequence_bits=100)
    assert named(result, "frequency").analyses[0].is_uniformity_flagged
    assert result.verdict == "no-leak-found"


def test_one_unbalanced_sequence_does_not_fail_the_runs_test_for_certain():
    bits = np.random.default_rng(3).permutation(np.arange(10_000) < 5205)
    result = audit_nist(np.packbits(bits).tobytes(), alpha=1e-4)
    assert (named(result, "runs").p_values, result.verdict) == ([0], "no-leak-found")


def test_a_shift_register_fails_the_linear_tests():
    bits = list(np.random.default_rng(4).integers(0, 2, 31))
    while len(bits) < 200_000:
        bits.append(bits[-31] ^ bits[-28])
    found = {finding.test for finding in audit_nist(np.packbits(bits).tobytes()).findings}
    assert {"rank", "linear-complexity"} <= found


def test_a_bias_too_small_for_one_sequence_shows_in_many():
    result = audit_nist(biased(5_000_000, 0.506), sequence_bits=10_000)
    finding = next(each for each in result.findings if each.test == "frequency")
    assert finding.check in ("proportion", "uniformity")


def test_a_repeated_sequence_is_not_uniform(rng):
    result = audit_nist(rng.randbytes(5000) * 30, sequence_bits=40_000)
    assert {each.test: each.check for each in result.findings}["frequency"] == "uniformity"


def test_the_analysis_follows_from_the_listed_p_values():
    result = audit_nist(biased(2_000_000, 0.505), sequence_bits=10_000)
    for test in (each for each in result.tests if each.n_sequences):
        columns = np.reshape(test.p_values, (200, -1)).T
        for p_values, analysis in zip(columns, test.analyses, strict=True):
            histogram = np.histogram(p_values, 10, (0, 1))[0]
            assert analysis.histogram == histogram.tolist()
            assert analysis.uniformity_p_value == pytest.approx(stats.chisquare(histogram).pvalue)
            assert analysis.n_passed == (p_values >= 0.01).sum()
            assert analysis.is_proportion_flagged == (analysis.n_passed < 194)
    assert named(result, "frequency").analyses[0].is_proportion_flagged


def test_sequences_need_not_end_on_a_byte(rng):
    text = f"{rng.getrandbits(3015):03015b}".encode()
    result = audit_nist(text, sequence_bits=1005)
    apart = [audit_nist(text[start : start + 1005]) for start in (0, 1005, 2010)]
    assert (result.n_sequences, result.leftover_bits) == (3, 0)
    assert named(result, "dft").p_values == [named(each, "dft").p_values[0] for each in apart]


def test_a_long_file_is_cut_up_and_its_last_bits_still_count(rng):
    data = rng.randbytes(250_000)
    assert audit_nist(data[:-1]).sequence_bits == 1_999_992
    result = audit_nist(data + bytes(100))
    assert (result.sequence_bits, result.n_sequences, result.leftover_bits) == (1_000_000, 2, 800)
    assert "bits 2,000,000 to 2,000,799" in result.findings[0].description
    assert "left over" in result.notes[0]


def test_the_list_of_p_values_says_where_it_stops(rng, monkeypatch):
    monkeypatch.setattr(tally, "MAX_LISTED_SEQUENCES", 3)
    monkeypatch.setattr(suite, "MAX_LISTED_SEQUENCES", 3)
    result = audit_nist(rng.randbytes(1250), sequence_bits=1000)
    test = named(result, "runs")
    assert (test.listed_sequences, len(test.p_values), test.n_sequences) == ([1, 2, 3], 3, 10)
    assert "first 3 sequences" in result.notes[0]


def test_a_test_that_does_not_apply_says_why_and_does_not_fail(rng):
    result = audit_nist(rng.randbytes(12_500))
    universal = named(result, "universal")
    assert (universal.p_values, result.verdict) == ([], "no-leak-found")
    assert universal.not_applicable == "needs a sequence of 387,840 bits"
    stuck = named(audit_nist(bytes(125_000)), "random-excursions")
    assert (stuck.p_values, stuck.not_applicable) == ([], "the walk has fewer than 500 cycles")


@pytest.mark.parametrize(
    ("n_bytes", "options"), [(0, ()), (1, ()), (124, ()), (5000, ("--sequence-bits", 1_000_000))]
)
def test_a_short_file_is_neither_rewound_nor_failed(n_bytes, options):
    done = run("-", "--json", *options, stdin=bytes(n_bytes))
    assert (done.return_value, done.record["verdict"]) == (2, "insufficient-data")
    assert (done.record["bits_used"], done.record["findings"]) == (8 * n_bytes, [])
    assert done.stderr.count("\n") == 1
    assert "insufficient-data" in run("-", *options, stdin=bytes(n_bytes)).stdout


def test_an_endless_source_stops_at_its_budget(monkeypatch):
    monkeypatch.setattr(suite, "PIPE_BUDGET_BYTES", 4096)
    record = run("/dev/zero", "--json").record
    assert (record["bits_used"], record["is_budget_spent"]) == (32_768, True)
    assert "stopped after 4 KiB" in record["notes"][0]


def test_a_file_is_read_whole_unless_a_budget_is_given(tmp_path, monkeypatch):
    monkeypatch.setattr(suite, "PIPE_BUDGET_BYTES", 1024)
    (path := tmp_path / "zeros").write_bytes(bytes(4096))
    results = [audit_nist(path, max_bytes=limit) for limit in (None, 4096, 4095)]
    assert [each.bits_used for each in results] == [32_768, 32_768, 32_760]
    assert [each.is_budget_spent for each in results] == [False, False, True]


@pytest.mark.parametrize("options", [(), ("--sequence-bits", 1000)])
def test_exit_codes_and_text(rng, options):
    for data, code, verdict in (
        (rng.randbytes(9000), 0, "no-leak-found"),
        (bytes(9000), 1, "leak"),
    ):
        text, record = run("-", *options, stdin=data), run("-", "--json", *options, stdin=data)
        assert (text.return_value, record.return_value) == (code, code)
        assert record.record["verdict"] == verdict
        assert text.stdout.startswith(f"-: {verdict} ")
        assert all(test.name in text.stdout for test in BATTERY)


def test_hex_gives_what_the_bytes_give(rng):
    data = rng.randbytes(9000)
    saved = run("-", "--json", stdin=data.hex("\n", 32).encode("utf-16")).record
    assert saved == run("-", "--json", stdin=data).record | {"format": "hex"}


def test_unreadable_input_is_one_line(tmp_path, memo):
    for done in (run(tmp_path, "--json"), run("-", "--json", stdin=memo)):
        assert (done.return_value, done.stderr.count("\n")) == (2, 1)
        assert "verdict" not in done.record


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0},
        {"alpha": float("nan")},
        {"max_bytes": 0},
        {"sequence_bits": 99},
        {"sequence_bits": 10**9},
        {"sequence_bits": 10_000_019},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(UsageError, match=next(iter(options)).replace("_", "-")):
        audit_nist(bytes(1000), **options)


def test_every_test_and_option_is_described():
    page = (DOCS / "nist.md").read_text()
    names = [name for parameter in command.params for name in parameter.opts if name[0] == "-"]
    names += [f"{test.name}` | {len(test.labels)} | {test.min_bits:,} |" for test in BATTERY]
    assert [name for name in names if f"`{name}" not in page] == []
