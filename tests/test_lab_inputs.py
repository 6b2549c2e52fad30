import gzip
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsleuth.core.errors import BitsleuthError
from bitsleuth.lab import compare, load_dataset
from bitsleuth.readers.numbers import NumberStyle

VALUES = (np.random.default_rng(0).normal(size=(40, 3)) * [1, 10, 1000]).round(2)
LABELS = ["aes", "des"] * 20
ROWS = [[*map(str, row), label] for row, label in zip(VALUES.tolist(), LABELS, strict=True)]


def table(separator=",", header=("a", "b", "c", "label"), rows=ROWS):
    return "".join(separator.join(row) + "\n" for row in (header, *rows) if row)


def with_cell(row, column, cell):
    rows = [list(each) for each in ROWS]
    rows[row][column] = cell
    return table(rows=rows)


@pytest.fixture
def load(tmp_path):
    def read(*contents, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(*paths, **options)

    return read


SPELLINGS = {
    "clean": table(),
    "semicolons and decimal commas": table(";").replace(".", ","),
    "quoted decimal commas": table(rows=[[f'"{cell}"' for cell in row] for row in ROWS]).replace(
        ".", ","
    ),
    "thousands": table(
        "\t", rows=[[*(f"{float(cell):,}" for cell in row[:3]), row[3]] for row in ROWS]
    ),
    "spaces": table(" "),
    "padded cells": table(" , "),
    "Excel's Unicode text": table("\t").replace("\n", "\r\n").encode("utf-16"),
    "a byte order mark": table().encode("utf-8-sig"),
    "old Mac lines": table().replace("\n", "\r"),
    "a title": "Features, 2 ciphers\n\n" + table(),
    "a title in a sheet": "Features,,,\n,,,\n" + table() + ",,,\n\n",
    "a separator hint": "sep=;\n" + table(";"),
    "empty columns": "".join(f",{line},,\n" for line in table().splitlines()),
    "capitals": table(header=("A", "B", "C", "LABEL")),
    "one label in capitals": with_cell(0, 3, "AES"),
    "numbers for names": table(header=("0", "1", "2", "class")),
    "no header": table(header=()),
    "no header, decimal commas": table(";", header=()).replace(".", ","),
    "pandas' index": table(
        header=("", "a", "b", "c", "label"),
        rows=[[str(7 * n % 40), *row] for n, row in enumerate(ROWS)],
    ),
    "file names": table(
        header=("file", "a", "b", "c", "label"),
        rows=[[f"{n}.bin", *row] for n, row in enumerate(ROWS)],
    ),
    "R's write.table": table(" ", rows=[[f'"{n + 1}"', *row] for n, row in enumerate(ROWS)]),
    "a clock and a second label": table(
        header=("when", "class_id", "a", "b", "c", "label"),
        rows=[[str(1.7e9 + n / 3), str(n % 2), *row] for n, row in enumerate(ROWS)],
    ),
    "y for the label": table(header=("1", "2", "4", "Y")),
    "two files joined": table(rows=ROWS[:9]) + table(rows=ROWS[9:]),
    "gzip": gzip.compress(table().encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(spelling, load):
    dataset = load(SPELLINGS[spelling])
    assert (dataset.values.tolist(), dataset.labels) == (VALUES.tolist(), LABELS)


def test_tables_match_by_the_names_of_their_columns(load):
    second = table(header=("Label", "C", "B", "A"), rows=[row[::-1] for row in ROWS[25:]])
    assert load(table(rows=ROWS[:25]), second).values.tolist() == VALUES.tolist()


@given(st.floats(-1e12, 1e12).map(lambda value: round(value, 2)))
def test_numbers_read_back_under_either_mark(value):
    english = f"{value:,.2f}"
    for text in (english, english.translate(str.maketrans(",.", ".,"))):
        assert NumberStyle.of([text]).read(text) == value


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ([table().replace("des", "aes")], "only one class, 'aes'"),
        ([with_cell(3, 3, "rc4")], "'rc4' has 1"),
        ([with_cell(3, 1, "")], "line 5, column 'b': the value is missing"),
        ([with_cell(0, 0, "NA")], "line 2, column 'a': the value is missing"),
        ([with_cell(3, 3, "")], "column 'label': the value is missing"),
        ([with_cell(3, 1, "inf")], "infinite"),
        ([with_cell(3, 1, "lots")], "'lots' is not a number"),
        ([with_cell(3, 1, "1,2")], "line 5 has 5, and the header has 4"),
        ([table() + "1,aes\n"], "line 42 has 2"),
        ([table(), table(header=("a", "b", "d", "label"))], "lacks c and also has d"),
        ([table(header=("a", "A", "c", "label"))], "two columns called"),
        (["n;label\n" + "1,234;a\n999;b\n" * 10], "ambiguous"),
        (["n;label\n" + "48.771;a\n900;b\n" * 10], "ambiguous"),
        ([table(header=(), rows=[["1", "", "", "aes"], *ROWS])], "line 1, column '2'"),
        ([table(header=("a", "b", "c"), rows=[row[:3] for row in ROWS])], "name one with --label"),
        ([table(header=("a", "b", "family", "kind"))], "several columns"),
        ([table(rows=[])], "no rows"),
        ([""], "not a table"),
        ([b"PK\3\4" + bytes(100)], "save it as CSV"),
        ([gzip.compress(table().encode())[:-30]], "cut short"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(contents, cause, load):
    with pytest.raises(BitsleuthError, match=r"\d\.csv") as caught:
        load(*contents)
    assert cause in caught.value.cause


def test_a_key_column_is_never_a_feature(load):
    text = table(
        header=("a", "b", "c", "label", "Key"),
        rows=[[*row, str(n // 4)] for n, row in enumerate(ROWS)],
    )
    named, unnamed = load(text, group="key"), load(text)
    assert named.columns == unnamed.columns == ["a", "b", "c"]
    assert (named.are_keys_known, len(set(named.keys)), unnamed.are_keys_known) == (True, 10, False)
    assert named.keys == unnamed.keys
    assert "--group" in unnamed.notes[-1]


def test_a_key_or_label_is_the_same_however_it_is_spelled(load):
    first, second = (
        table(
            header=("a", "k", "label"),
            rows=[[row[0], f"{n % 5}{end}", f"{n % 2}{end}"] for n, row in enumerate(ROWS)],
        )
        for end in ("", ".0")
    )
    dataset = load(first, second, group="k")
    assert (len(set(dataset.keys)), dataset.class_names) == (5, ["0", "1"])


def test_classes_of_a_generated_folder_keep_their_keys(modes):
    parts, whole = load_dataset(modes / "aes-ecb", modes / "aes-cbc"), load_dataset(modes)
    assert (parts.keys, parts.labels, parts.are_keys_known) == (whole.keys, whole.labels, True)


def test_a_table_whose_lengths_differ_by_class_is_confounded(load):
    rows = [[str(100 + 50 * (n % 2)), str(n % 2 + n / 1000), LABELS[n % 2]] for n in range(100)]
    result = compare(load(table(header=("Length", "count", "label"), rows=rows)))
    assert (result.verdict, [each.name for each in result.confounds]) == ("confounded", ["length"])


@pytest.mark.parametrize(
    ("name", "values", "is_kept"),
    [
        ("entropy", np.sort(VALUES[:, 0]), True),
        ("index", VALUES[:, 0], True),
        ("size", abs(VALUES[:, 0]), True),
        ("index", VALUES[:, 2].round(), False),
        ("t0", 1e6 - 3.5 * np.arange(40), False),
        ("ct_len", abs(VALUES[:, 2]).round(), False),
        ("file_size_kb", abs(VALUES[:, 0]), False),
        ("y", np.arange(40) % 2, False),
    ],
)
def test_a_column_is_judged_by_its_name_and_its_values(name, values, is_kept, load):
    rows = [[str(value), *row] for value, row in zip(values, ROWS, strict=True)]
    text = table(header=(name, "a", "b", "c", "label"), rows=rows)
    assert (name in load(text).columns) == is_kept
    assert name in load(text, keep=[name]).columns


def test_the_row_numbers_of_uci_glass_are_left_out(public_data, load):
    lines = gzip.decompress((public_data / "flows/uci/glass.data.txt.gz").read_bytes()).splitlines()
    dataset = load(b"\n".join(line for line in lines if not line.endswith(b",6")), label="11")
    assert (len(dataset.columns), dataset.confounds[0].name) == (9, "row-order")


@pytest.fixture
def folder(tmp_path, rng):
    for label in ("red", "blue"):
        for key in range(4):
            (tmp_path / "set" / label / f"key{key}").mkdir(parents=True)
            for number in range(3):
                (tmp_path / "set" / label / f"key{key}/{number}.bin").write_bytes(rng.randbytes(40))
    return tmp_path / "set"


@pytest.mark.parametrize("group", ["folder", r"KEY(\d)"])
def test_keys_come_from_subfolders_or_names(group, folder):
    for dataset in (
        load_dataset(folder, group=group),
        load_dataset(*folder.iterdir(), group=group),
    ):
        assert (set(dataset.labels), len(set(dataset.keys))) == ({"red", "blue"}, 4)
        assert dataset.are_keys_known


def test_folders_for_training_and_testing_are_pooled(folder, tmp_path):
    for side in ("train", "Test"):
        shutil.copytree(folder, tmp_path / "both" / side)
    dataset = load_dataset(tmp_path / "both")
    assert (dataset.class_names, len(dataset.labels)) == (["blue", "red"], 48)


def test_stray_files_are_left_out_aloud(folder):
    (folder / "README.txt").write_text("about these")
    (folder / "red/.DS_Store").write_bytes(bytes(100))
    dataset = load_dataset(folder)
    assert (len(dataset.labels), dataset.are_keys_known) == (24, False)
    assert "README.txt" in dataset.notes[0]
    assert ".DS_Store" in dataset.notes[0]


@pytest.mark.parametrize(
    ("damage", "options", "cause"),
    [
        (lambda folder: shutil.rmtree(folder / "red"), {}, "only one class"),
        (lambda folder: shutil.rmtree(folder / "red/key0"), {}, "'red' has 9"),
        (lambda folder: (folder / "green").mkdir(), {}, "no files"),
        (lambda folder: (folder / "red/empty").touch(), {}, "under 16 bytes"),
        (lambda folder: (folder / "red/link").symlink_to("absent"), {}, "cannot be read"),
        (lambda folder: None, {"group": "nonce"}, "has no key in its name"),
        (lambda folder: None, {"group": "("}, "not a regular expression"),
        (lambda folder: None, {"group": "key"}, "are under one key"),
        (lambda folder: (folder / "samples.jsonl").write_text("[]"), {}, "not a JSON object"),
        (
            lambda folder: (folder / "samples.jsonl").write_text(json.dumps({"file": __file__})),
            {},
            "missing",
        ),
    ],
)
def test_a_bad_folder_is_refused_with_its_cause(damage, options, cause, folder):
    damage(folder)
    with pytest.raises(BitsleuthError) as caught:
        compare(load_dataset(folder, **options))
    assert cause in caught.value.cause
