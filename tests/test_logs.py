"""Tables and the published data sets, however they are saved."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.readers.files import Source
from bitsleuth.readers.logs import Kind, open_log, streams
from bitsleuth.readers.logs.datasets import KDD

KDD_ROW = "0,tcp,http,SF,181,5450" + ",0" * 16 + ",8,8" + ",0.25" * 17
TABLE = "Bytes,Rate,Proto,Label\n10,1.5,tcp,normal\n2000,0.25,udp,bad\n30,,tcp,normal\n"
CIC = "Flow Duration, Total Fwd Packets,Flow Bytes/s, Flow IAT Mean, Fwd Header Length, "


def read(content, **options):
    """Return a whole log, with a list for each column and None for NaN."""
    content = content.encode() if isinstance(content, str) else content
    source = Source("log", content=content) if isinstance(content, bytes) else content
    log = open_log(source, **options)
    found = SimpleNamespace(log=log, rows=[], bad=[], values={}, labels=[], attacks=[], shown={})
    for batch in log.batches():
        found.rows += batch.rows.tolist()
        found.bad += [(bad.row, bad.line, bad.cause) for bad in batch.bad_rows]
        for name, own in batch.numbers.items():
            found.values.setdefault(name, []).extend(np.where(np.isnan(own), None, own).tolist())
        for name, own in batch.categories.items():
            found.values.setdefault(name, []).extend(own.text())
        for name, own in batch.identifiers.items():
            found.shown.setdefault(name, []).extend(own(np.arange(len(batch))))
        if batch.labels is not None:
            found.labels += list(batch.labels.text())
            found.attacks += list(batch.attacks.text())
    found.kinds = {column.name: column.kind for column in log.columns}
    return found


def as_parquet(table):
    stream = io.BytesIO()
    pq.write_table(table, stream, row_group_size=2)
    return stream.getvalue()


def rewritten(text, **options):
    stream = io.StringIO()
    csv.writer(stream, **options).writerows(csv.reader(io.StringIO(text)))
    return stream.getvalue()


RECORDS = [
    {"Bytes": 10, "Rate": 1.5, "Proto": "tcp", "Label": "normal"},
    {"Bytes": 2000, "Rate": 0.25, "Proto": "udp", "Label": "bad"},
    {"Label": "normal", "Bytes": 30, "Proto": "tcp"},
]
SPELLINGS = {
    "plain": TABLE,
    "semicolons": TABLE.replace(",", ";").replace(".", ","),
    "tabs": TABLE.replace(",", "\t"),
    "spaces": TABLE.replace(",,", ",?,").replace(",", "   "),
    "padded": TABLE.replace(",", ", "),
    "quoted": rewritten(TABLE, quoting=csv.QUOTE_ALL),
    "padded quotes": TABLE.replace(",tcp", ', "tcp"'),
    "thousands": TABLE.replace("2000", '"2,000"'),
    "returns": TABLE.replace("\n", "\r"),
    "mark": TABLE.encode("utf-8-sig"),
    "utf-16": TABLE.replace("\n", "\r\n").encode("utf-16"),
    "title": "Exported flows\n\n" + TABLE,
    "empty rows": TABLE.replace("bad\n", "bad\n\n,,,\n") + " \n",
    "empty columns": TABLE.replace("\n", ",,\n"),
    "unended": TABLE.rstrip(),
    "header case": TABLE.replace("Bytes,Rate", " BYTES,rate"),
    "header again": TABLE.replace("bad\n", "bad\n\ufeffBytes,Rate,Proto,Label\n"),
    "order": "".join(",".join(own.split(",")[::-1]) + "\n" for own in TABLE.split()),
    "order changes": TABLE.replace("30,,tcp,normal", "label,proto,rate,bytes\nnormal,tcp,,30"),
    "gzip": gzip.compress(TABLE[:30].encode()) + gzip.compress(TABLE[30:].encode()),
    "bzip2": bz2.compress(TABLE.encode(), 1),
    "xz": lzma.compress(TABLE.encode()),
    "zstd": zstandard.compress(TABLE[:30].encode()) + zstandard.compress(TABLE[30:].encode()),
    "json": "\n".join(map(json.dumps, RECORDS)),
    "json strings": "\n".join(map(json.dumps, RECORDS)).replace("2000", '"2000"'),
    "parquet": as_parquet(pa.Table.from_pylist(RECORDS)),
    "packed parquet": gzip.compress(as_parquet(pa.Table.from_pylist(RECORDS))),
}


@pytest.mark.parametrize("chunk_bytes", [7, 1 << 20])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_table_reads_alike_however_it_is_saved(name, chunk_bytes, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk_bytes)
    found = read(SPELLINGS[name])
    assert (found.log.layout, found.rows, found.bad) == ("table", [1, 2, 3], [])
    assert found.labels == ["normal", "bad", "normal"]
    assert found.values == {
        "bytes": [10, 2000, 30],
        "rate": [1.5, 0.25, None],
        "proto": ["tcp", "udp", "tcp"],
    }


def test_bad_rows_keep_their_numbers_and_the_rest_go_on():
    lines = ["1,2", "x,1,tcp,bad", "", '5,1,"tcp,bad', "6,1,a#b,bad", "7,1,tcp,bad,more"]
    found = read(TABLE + "\n".join(lines))
    assert found.rows == [1, 2, 3, 7]
    assert found.values["proto"][-1] == "a#b"
    assert found.bad == [
        (4, 5, "it has 2 cells, where 4 were expected"),
        (5, 6, "column 'Bytes': 'x' is not a number"),
        (6, 8, "a quote is not closed, or a cell is over 128 KiB"),
        (8, 10, "it has 5 cells, where 4 were expected"),
    ]


CELLS = st.text('ab,;" \n#', max_size=5).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(st.integers(-9, 9) | st.just("oops"), CELLS)), st.integers(5, 200))
def test_rows_come_back_as_the_csv_module_wrote_them(rows, chunk_bytes):
    stream = io.StringIO()
    csv.writer(stream).writerows([("size", "note"), *[(0, "first")] * 30, *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "CHUNK_BYTES", chunk_bytes)
        found = read(stream.getvalue(), kinds={"size": "number", "note": "category"})
    good = [row for row in rows if row[0] != "oops"]
    assert list(zip(*found.values.values(), strict=True))[30:] == good
    assert sorted(found.rows + [bad[0] for bad in found.bad]) == list(range(1, len(rows) + 31))


@given(st.sampled_from(sorted(SPELLINGS)), st.integers(0, 999), st.binary(max_size=3))
def test_damage_gives_rows_or_a_message(name, place, noise):
    content = SPELLINGS[name]
    content = content.encode() if isinstance(content, str) else content
    place %= len(content)
    try:
        found = read(content[:place] + noise + content[place + 1 :])
    except InputError as error:
        assert "\n" not in str(error)
    else:
        numbers = sorted(found.rows + [bad[0] for bad in found.bad])
        assert numbers == list(range(1, len(numbers) + 1))


def test_a_model_fixes_the_kinds_and_other_columns_cannot_spoil_a_row():
    text = "Code,Size,Extra,Class\n1,2,3,a\n2.0,3,4,b\nx,4,oops,a\n"
    found = read(
        text, kinds={"code": "category", "size": "number", "class": "label", "z": "number"}
    )
    assert found.values == {"size": [2, 3, 4], "code": ["1", "2", "x"]}
    assert (found.labels, found.bad, found.kinds["extra"]) == (["a", "b", "a"], [], "identifier")


def test_late_values_are_not_forced_into_the_type_of_the_first():
    found = read("size,note,label\n" + "1,,a\n" * 1000 + "0.4,hello,b\n")
    assert (found.values["size"][-1], found.values["note"][-2:]) == (0.4, ["-", "hello"])


def test_an_ambiguous_number_is_named():
    found = read("size;label\n1;a\n1.234;b\n")
    assert "'1.234' is ambiguous" in found.bad[0][2]


def test_identifiers_are_known_by_name_or_by_never_repeating(rng):
    rows = [f"{at + 7},10.0.0.1,n{at},{rng.random()},{at % 2}.0" for at in range(40)]
    found = read("\n".join(["No,Src IP,Name,Size,Target", *rows]))
    assert [*found.kinds.values()] == ["identifier"] * 3 + ["number", "label"]
    assert (found.shown["name"][1], found.labels[:2]) == ("n1", ["0", "1"])


def test_the_label_can_be_named_and_must_exist():
    assert read(TABLE, label="PROTO").labels == ["tcp", "udp", "tcp"]
    assert read("1,2,3\n4,5,6\n7,8,9\n", label="3").labels == ["3", "6", "9"]
    with pytest.raises(InputError, match="no column 'kind' for the labels; it has Bytes, Rate"):
        read(TABLE, label="kind")


@pytest.mark.parametrize(
    "header",
    [
        "",
        "A title\n",
        ",".join(KDD.bare_names).upper() + "\n",
        ",".join(map(str, range(43))) + "\n",
        "".join(f"@attribute '{name}' real\n" for name in KDD.bare_names) + "@data\n",
    ],
)
def test_kdd_attacks_fall_into_their_categories(header):
    attacks = ["normal", "smurf", "satan", "phf", "perl", "new"]
    found = read(header + "".join(f"{KDD_ROW},{attack}.,21\n" for attack in attacks))
    assert (found.log.layout, found.attacks) == ("kdd", attacks)
    assert found.labels == ["normal", "dos", "probe", "r2l", "u2r", "new"]
    assert (len(found.values), found.values["dst_bytes"][0]) == (41, 5450)
    assert [own.name for own in found.log.columns if own.gives_away_label] == ["difficulty"]


def test_one_kdd_row_without_a_label_is_a_log():
    found = read(KDD_ROW)
    assert (found.log.layout, found.log.label, found.rows) == ("kdd", None, [1])


def test_cicflowmeter_with_its_known_faults():
    header = f"{CIC}Fwd Header Length,Init_Win_bytes_forward, Label\n".encode()
    rows = b"1,2,Infinity,4,5,5,-1,Web Attack \x96 XSS\n", b"1,2,NaN,4,5,5,9,BENIGN\n"
    found = read(header + rows[0] + header + rows[1])
    assert (found.log.layout, found.rows, found.bad) == ("cicflowmeter", [1, 2], [])
    assert found.labels == ["Web Attack - XSS", "BENIGN"]
    assert found.values["flow_bytes_per_s"] == [None, None]
    assert found.values["init_fwd_win_bytes"] == [-1, 9]
    assert "1 infinite value in Flow Bytes/s counted as missing" in found.log.notes
    later = "Flow Duration,Tot Fwd Pkts,Flow Byts/s,Flow IAT Mean,Fwd Header Len,Init Fwd Win Byts"
    assert read(later + "\n1,2,3,4,5,6\n").values.keys() == found.values.keys()


def test_parquet_types():
    table = pa.table(
        {
            "wait": [timedelta(milliseconds=1500), None],
            "ok": [True, False],
            "kind": pa.array(["a", None]).dictionary_encode(),
            "tags": [[1], []],
            "label": [0.0, 1.0],
        }
    )
    found = read(as_parquet(table))
    assert found.values == {"wait": [1.5, None], "ok": [1, 0], "kind": ["a", "-"]}
    assert (found.labels, found.kinds["tags"]) == (["0", "1"], Kind.IDENTIFIER)


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, zstandard.compress])
def test_a_cut_stream_gives_its_rows_and_then_an_error(pack, rng):
    text = "size,label\n" + "".join(f"{rng.random()},a\n" for _ in range(20_000))
    log = open_log(Source("log", content=pack(text.encode())[:-2000]))
    sizes = []
    with pytest.raises(InputError, match="cut short"):
        sizes.extend(map(len, log.batches()))
    assert sum(sizes) > 10_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (bytes(range(256)) * 4, "is not a flow log"),
        (b"word\n", "is not a table"),
        (b"size,label\n", "has no rows"),
        (json.dumps(RECORDS, indent=1).encode(), "one JSON object on each line"),
        (json.dumps(RECORDS).encode(), "one JSON object on each line"),
        (SPELLINGS["parquet"][:-20], "Parquet file that is damaged"),
    ],
)
def test_what_is_no_log_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(streams, "MAX_LINE_BYTES", 1000)
    with pytest.raises(LimitError, match="line of over"):
        read(TABLE + "1" * 2000)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (KDD_ROW + "\n", KDD_ROW + "\n"),
        ("size,label\n1000,normal_traffic\n", "2,b\n"),
        ('{"size":1,"label":"normal"}\n', '{"size":2}\n'),
    ],
)
def test_a_slow_pipe_gives_each_row_as_it_arrives(first, second):
    reading, writing = os.pipe()
    os.write(writing, first.encode() + second[:2].encode())
    batches = open_log(f"/dev/fd/{reading}", kinds={"size": "number"}).batches()
    assert next(batches).rows.tolist() == [1]
    os.write(writing, second[2:].encode())
    assert next(batches).rows.tolist() == [2]
    os.close(writing)
    assert list(batches) == []
    os.close(reading)


def test_a_table_from_standard_input_needs_neither_numba_nor_pandas():
    program = (
        "import sys; from bitsleuth.readers.logs import open_log; "
        "print(sum(map(len, open_log('-').batches())), {'numba', 'pandas'} & set(sys.modules))"
    )
    content = gzip.compress((TABLE + "x,1,tcp,bad\n").encode())
    assert subprocess.check_output([sys.executable, "-c", program], input=content) == b"3 set()\n"


@pytest.mark.parametrize(
    ("path", "layout", "n_rows"),
    [
        ("kdd99/kddcup.data_10_percent", "kdd", 494_021),
        ("nsl-kdd/KDDTrain+.txt", "kdd", 125_973),
        ("nsl-kdd/KDDTest+.txt", "kdd", 22_544),
        ("unsw-nb15/UNSW_NB15_training-set.csv", "unsw-nb15", 82_332),
        ("cicids2017/CICIDS2017_sample.csv", "cicflowmeter", 4363),
        ("cicids2017/th1.csv", "cicflowmeter", 1006),
        ("argus/test5.tabs.binetflow", "argus", 6725),
        ("suricata/eve-flow-a.json", "suricata", 1469),
        ("suricata/eve-flow-b.json", "suricata", 84),
        ("zeek/iot23-conn.log.labeled", "zeek", 23_145),
        ("zeek/netflowlabeler-conn.json.log", "zeek", 1000),
        ("zeek/netflowlabeler-conn.tab.log", "zeek", 92),
        ("zeek/zat-conn.json.log", "zeek", 50),
        ("zeek/zat-conn.log", "zeek", 360),
        ("zeek/zat-conn_date_issue.log", "zeek", 3),
        ("uci/ecoli.data.txt", "table", 336),
        ("uci/glass.data.txt", "table", 214),
        ("uci/ionosphere.dat", "table", 351),
        ("uci/letter-recognition.data", "table", 20_000),
    ],
)
def test_public_samples_have_all_their_rows(public_data, path, layout, n_rows):
    log = open_log(public_data / "flows" / f"{path}.gz")
    sizes = [(len(batch), len(batch.bad_rows)) for batch in log.batches()]
    assert (log.layout, *np.sum(sizes, axis=0)) == (layout, n_rows, 0)


@pytest.mark.parametrize("path", ["unsw-nb15/UNSW_NB15_training-set", "cicids2017/th2"])
def test_public_numbers_are_those_that_pandas_reads(public_data, path):
    pandas = pytest.importorskip("pandas")
    path = public_data / "flows" / f"{path}.csv.gz"
    theirs = pandas.read_csv(path, skipinitialspace=True).replace(np.inf, np.nan)
    log = open_log(path)
    batches = list(log.batches())
    for column in log.columns:
        if column.kind is Kind.NUMBER:
            ours = np.concatenate([batch.numbers[column.name] for batch in batches])
            np.testing.assert_allclose(ours, theirs[column.spelling], rtol=1e-12)
    leaks = {column.name for column in log.columns if column.gives_away_label}
    assert leaks == ({"id", "attack_cat"} if log.layout == "unsw-nb15" else set())


@pytest.mark.parametrize("flags", ['"SYN|ACK"', "SYN|ACK", '"SYN;ACK"', "SYN;ACK"])
def test_another_separator_in_every_row_stays_in_its_cell(flags):
    rows = f"10,{flags},normal\n20,{flags},bad\n" * 3
    assert read(f"bytes,flags,label\n{rows}").values["flags"] == [flags.strip('"')] * 6
    if '"' in flags:
        assert read(rows).values["1"] == [10, 20] * 3
