"""Signatures and digits as spreadsheets save them."""

import csv
import random

import pytest

from bitsleuth import flows
from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.readers.bitstreams import BitStream
from bitsleuth.readers.ciphertexts import read_ciphertexts
from bitsleuth.readers.files import Source
from bitsleuth.readers.tables import MAX_TABLE_COLUMNS, Table
from bitsleuth.render.flows_rows import csv_lines
from bitsleuth.scan import Scanner
from bitsleuth.scan.signatures import read_signatures

CLEAN = 'magic = 4d 5a\ngreeting = "Hi, you" nocase\nwild = 60 e8 ?? 5d\n'
ROWS = 'magic,4d 5a\ngreeting,"""Hi, you"" nocase"\nwild,60 e8 ?? 5d\n'
QUOTED = '"magic";"4d 5a"\n"greeting";"""Hi, you"" nocase"\n"wild";"60 e8 ?? 5d"\n'
SHEETS = {
    "no header": ROWS,
    "titles": f"sep=,\nOur signatures,\n,\nNAME,Hex\n{ROWS}",
    "all quoted": f'"Ours";""\n"";""\n"Name";"Signature"\n{QUOTED}',
    "all quoted, no header": QUOTED,
    "empty columns": "name,hex,,\n" + ROWS.replace("\n", ",,\n"),
    "joined": f"name,hex\n{ROWS}".replace("wild", "name,hex\nwild"),
    "one column": 'magic = 4d 5a;;\n"greeting = ""Hi, you"" nocase";;\nwild = 60 e8 ?? 5d;;\n',
    "other columns": "\tHex\tText\tName\tNocase\tRemarks\n\t4d 5a\t\tmagic\tFALSE\tchecked\n"
    "\t\tHi, you\tgreeting\tyes\n\t60 e8 ?? 5d\t\twild\n",
    "commas in hex": f"name,hex\n{ROWS}".replace("4d 5a", "0x4d, 0x5a"),
}
RECORDS = [random.Random(seed).randbytes(16) for seed in range(300)]
COLUMNS = {
    "header": ("ciphertext\n", "{}\n"),
    "titles": ("Run of 2 March,,\n,,\nData,,\n", "{},,\n,,\n"),
    "all quoted": ('"hex"\n', '"{}"\n'),
}


@pytest.fixture(params=["utf-8", "utf-8-sig", "utf-16"])
def saved(tmp_path, request):
    def save(text):
        (tmp_path / "saved.csv").write_text(text, request.param, newline="\r\n")
        return str(tmp_path / "saved.csv")

    return save


def meanings(path):
    found = read_signatures(path)
    return [each._replace(line="") for each in found.signatures], found.left_out


@pytest.mark.parametrize("sheet", SHEETS)
def test_a_sheet_of_signatures_reads_as_the_clean_list(sheet, saved):
    assert meanings(saved(SHEETS[sheet])) == meanings(saved(CLEAN))


def test_a_line_above_the_header_is_not_searched_for_nor_dropped_in_silence(saved):
    signatures, left_out = meanings(saved(f"Exported 2027\nname,hex\n{ROWS}"))
    assert (len(signatures), [each.name for each in left_out]) == (3, ["Exported"])


def test_a_string_that_looks_like_a_header_is_a_string(saved):
    signatures, _ = meanings(saved('one = "a,name,hex,b"\nname,"text"\n'))
    assert [each.literal for each in signatures] == [b"a,name,hex,b", b"text"]


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        (f"Our signatures\n{ROWS}", "line 1: .*a title needs #"),
        ("name,hex,text\na,6162,ab\n", "line 2: both hex and text"),
        ("name,offset,hex\na,4,6162\n", "line 2: a list has no offset"),
        ("name,hex\na,\n", "line 2: the row needs both"),
        ("hex,name\n0x61, 0x62,a\n", "line 2: it has 3 cells"),
        ('name,text\na,"two\nlines"\n', "line 2: a cell is not closed"),
    ],
)
def test_an_ambiguous_sheet_is_refused_with_its_cause(sheet, cause, saved):
    with pytest.raises(InputError, match=cause):
        read_signatures(saved(sheet))


def test_a_saved_set_keeps_a_name_that_only_a_cell_can_hold(tmp_path):
    (tmp_path / "sheet").write_text('name,hex\n"Tool:a=1, b",6162??63\n')
    Scanner.from_file(tmp_path / "sheet").save(tmp_path / "set")
    assert Scanner.from_file(tmp_path / "set").names == ["Tool:a=1, b"]


@pytest.mark.parametrize("column", COLUMNS)
def test_a_column_of_hex_reads_as_the_clean_lines(column, saved):
    titles, row = COLUMNS[column]
    path = saved(titles + "".join(row.format(each.hex()) for each in RECORDS))
    found = read_ciphertexts(path, None)
    assert found.samples == RECORDS
    assert "taken for a title" in found.notes[0]
    with BitStream(Source(path)) as stream:
        assert stream.read(10_000) == b"".join(RECORDS)


@pytest.mark.parametrize("first", ["plaintext,ciphertext", f"{RECORDS[0].hex()}g"])
def test_two_columns_or_a_typing_slip_is_no_title(first, saved):
    path = saved(f"{first}\n" + "".join(f"{each.hex()},{each.hex()}\n" for each in RECORDS))
    with pytest.raises(InputError, match="line 1, column"):
        read_ciphertexts(path, None)


def test_a_table_with_too_many_columns_is_refused():
    with pytest.raises(LimitError, match="columns"):
        Table(Source("wide", content=b"1," * MAX_TABLE_COLUMNS + b"1"))


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_of_csv_output_is_a_formula(separator):
    rng = random.Random(0)

    def table(*rows):
        return Source("=1;=2", content="\n".join(["=a,@b,c;=d,id,label", *rows]).encode())

    usual = [f"{rng.random()},{rng.random()},tcp,u{n},normal" for n in range(400)]
    hostile = [f"{9 + rng.random()},{-9 - n},x;=1,;+{n},-2+3" for n in range(100)]
    model, _ = flows.train(table(*usual, *hostile), classifier="granular", keep=["c;=d"])
    log = table(*hostile, "=5,1,a,b,normal", '99,1,"y;""=1",=1,normal')
    batches = flows.score(model, flows.Reading(log, on_fault=lambda _: None))
    lines = b"".join(map(csv_lines, batches)).decode().splitlines()
    assert all(text in "".join(lines) for text in ("-2+3", "=1", "+7"))
    cells = [cell.strip('" ') for row in csv.reader(lines, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
