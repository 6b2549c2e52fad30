"""The public tables that the papers use, as arrays."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import MIB
from bitsleuth.readers.files import Source
from bitsleuth.readers.tables import Table
from bitsleuth.reproduce.datasets import PublicData

Labelled = tuple[Array, Array]

KDD_CLASSES = ("normal", "dos", "probe", "r2l", "u2r")

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"


def _read_uci(
    features: slice, label: int, n_rows: int, widths: Collection[int], classes: str, path: Path
) -> Labelled:
    table = Table(Source(str(path)))
    blocks = list(table.blocks())
    found = sum(len(block.lines) for block in blocks), len(table.names)
    if found[0] != n_rows or found[1] not in widths:
        cause = f"has {found[0]:,} rows of {found[1]} columns"
        raise InputError(str(path), f"{cause}, and the published set {n_rows:,} of {max(widths)}")
    rows = np.vstack([table.numbers(block, range(found[1])[features]) for block in blocks])
    cells = (cell.strip().upper() for block in blocks for cell in block.columns[label])
    labels = np.array([re.sub(r"[.,]0+$", "", cell) for cell in cells])
    if set(labels) != set(classes.split()):
        named = units.listed(sorted(set(labels)))
        raise InputError(str(path), f"its classes, {named}, are not those of the published set")
    return rows, labels


def _uci(title: str, stem: str, other_name: str, read: partial[Labelled]) -> PublicData[Labelled]:
    url = f"{_UCI}/{stem}/{stem}.data"
    return PublicData(f"UCI {title}", url, "flows/uci", [other_name], read, 4 * MIB)


# The first column of Ecoli is a name, and that of Glass a row number that gives the class away.
ECOLI = _uci(
    "Ecoli",
    "ecoli",
    "ecoli.data.txt",
    partial(_read_uci, slice(1, -1), -1, 336, [9], "CP IM IML IMS IMU OM OML PP"),
)
GLASS = _uci(
    "Glass",
    "glass",
    "glass.data.txt",
    partial(_read_uci, slice(1, -1), -1, 214, [11], "1 2 3 5 6 7"),
)
# KEEL's copy leaves out a column that is always 0.
IONOSPHERE = _uci(
    "Ionosphere",
    "ionosphere",
    "ionosphere.dat",
    partial(_read_uci, slice(-1), -1, 351, [34, 35], "B G"),
)
LETTERS = _uci(
    "Letter Recognition",
    "letter-recognition",
    "letter-recognition.csv",
    partial(_read_uci, slice(1, None), 0, 20_000, [17], " ".join("ABCDEFGHIJKLMNOPQRSTUVWXYZ")),
)


def distinct_connections(path: Path) -> Labelled:
    """Return a labelled log's distinct rows, by log1p and one-hot, with their classes."""
    # PyArrow is slow to load, and no other table needs it.
    from bitsleuth.readers.logs import Categories, open_log

    def texts(columns: Sequence[Categories | None]) -> Array:
        return np.concatenate([np.array(each.values)[each.codes] for each in columns if each])

    def coded(columns: Sequence[Categories | None]) -> Array:
        return np.unique(texts(columns), return_inverse=True)[1]

    batches = list(open_log(path).batches())
    for bad in (row for batch in batches for row in batch.bad_rows):
        raise InputError(str(path), f"line {bad.line}: {bad.cause}")
    if not batches or not batches[0].labels or not batches[0].numbers:
        raise InputError(str(path), "has no labelled connections")
    numbers = np.vstack([np.column_stack(list(batch.numbers.values())) for batch in batches])
    if not (numbers >= 0).all():
        raise InputError(str(path), "has missing or negative values")
    codes = [coded([each.categories[name] for each in batches]) for name in batches[0].categories]
    whole = np.column_stack([numbers, *codes, coded([batch.attacks for batch in batches])])
    kept = np.sort(np.unique(whole.view(f"V{whole[0].nbytes}"), return_index=True)[1])
    one_hot = [each[kept, None] == np.arange(each.max() + 1) for each in codes]
    labels = texts([batch.labels for batch in batches])
    return np.hstack([np.log1p(numbers[kept]), *one_hot]), labels[kept]


def _read_kdd(path: Path) -> Labelled:
    rows, labels = distinct_connections(path)
    names, sizes = np.unique(labels, return_counts=True)
    if set(names) != set(KDD_CLASSES) or sizes.min() < 2:
        cause = f"needs two rows or more of each of {units.listed(KDD_CLASSES)}, and no other class"
        raise InputError(str(path), cause)
    return rows, labels


KDD = PublicData(
    "KDD Cup 99, 10%",
    f"{_UCI}/kddcup99-mld/kddcup.data_10_percent.gz",
    "flows/kdd99",
    ["kddcup.data_10_percent", "kddcup.data_10_percent_corrected"],
    _read_kdd,
    4 * MIB,
    "8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
)
