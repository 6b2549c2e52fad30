"""Two sets of ciphertexts against each other."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bitsleuth.audit.duels import Duel, Side, play_duel
from bitsleuth.audit.pairs import Layout, layout_of
from bitsleuth.audit.records import cut_alike
from bitsleuth.audit.result import Audit
from bitsleuth.audit.session import Terms
from bitsleuth.audit.streams import check_record_bytes
from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import InputError, UsageError
from bitsleuth.readers.ciphertexts import Ciphertexts, read_ciphertexts
from bitsleuth.readers.files import STANDARD_INPUT

Given = Path | str | Sequence[bytes] | Array


def _load(given: Given, title: str, record_bytes: int | None, format: str) -> Ciphertexts:
    if isinstance(given, Path | str):
        return read_ciphertexts(str(given), record_bytes, format)
    samples = given if isinstance(given, np.ndarray) else list(given)
    if len(samples) and all(isinstance(each, bytes | bytearray) for each in samples):
        return Ciphertexts(title, list(map(bytes, samples)))
    try:
        return Ciphertexts(title, np.asarray(samples))
    except ValueError as error:
        raise InputError(title, "holds arrays of different shapes") from error


def _common_layout(name: str, sets: Sequence[Ciphertexts]) -> Layout | None:
    arrays = [each.samples for each in sets if isinstance(each.samples, np.ndarray)]
    is_plain = all(each.dtype == np.uint8 and each.ndim == 2 for each in arrays)
    if len(arrays) == 2 and (not is_plain or arrays[0].shape[1:] == arrays[1].shape[1:]):
        return layout_of(name, *arrays)
    if not is_plain:
        raise InputError(
            name, "one set is an array of numbers and the other is bytes; save both alike"
        )
    return None


def audit_compare(
    first: Given,
    second: Given,
    *,
    record_bytes: int | None = None,
    format: str = "auto",
    **terms: Any,
) -> Audit:
    """Test whether two sets of ciphertexts can be told apart.

    Parameters
    ----------
    first, second
        Each a list of `bytes`, an array of whole numbers with one ciphertext for each index of its
        first axis, or a path: a .npy file, a folder of files, lines of hex, or raw records.
    record_bytes, format
        The length of a raw record, and 'raw', 'hex' or 'bits' if a file's is not to be found out.
    alpha, seed
        How often alike sets may be said to differ, and the seed of the order and the learners.

    Examples
    --------
    >>> first, second = np.random.default_rng(0).integers(2, size=(2, 100, 20, 20))
    >>> first[:, 3, 4], second[:, 3, 4] = 0, 1
    >>> audit_compare(first, second).findings[0].details
    {'positions': [[3, 4]], 'advantage': 1.0}
    """
    settings = Terms(**terms)
    check_record_bytes(record_bytes)
    if all(isinstance(each, str) and each == STANDARD_INPUT for each in (first, second)):
        raise UsageError(STANDARD_INPUT, "can be only one of the two sets")
    sets = [
        _load(*each, record_bytes, format) for each in ((first, "<first>"), (second, "<second>"))
    ]
    sets = cut_alike(sets)
    name = " and ".join(each.name for each in sets)
    if all(map(os.path.exists, (sets[0].name, sets[1].name))) and os.path.samefile(
        sets[0].name, sets[1].name
    ):
        raise UsageError(name, "are the same set; give two")
    n_pairs, n_most = sorted(len(each.samples) for each in sets)
    layout = _common_layout(name, sets) if n_pairs else None
    # Sorted sets would differ from each other in long runs, which pairs in order would show.
    rng = settings.rng("order")
    orders, n_drawn = [rng.permutation(len(each.samples)) for each in sets], 0

    def take(samples: Any, places: Array) -> Side:
        return layout.pack(samples[places]) if layout else [bytes(samples[at]) for at in places]

    def draw(count: int) -> tuple[Side, Side]:
        nonlocal n_drawn
        places = slice(n_drawn, n_drawn := n_drawn + count)
        return take(sets[0].samples, orders[0][places]), take(sets[1].samples, orders[1][places])

    notes = list(dict.fromkeys(note for each in sets for note in each.notes))
    if n_most > n_pairs:
        notes.append(
            f"{units.count(n_most - n_pairs, 'ciphertext')} of the larger set had no partner"
        )
    sides = ("the first set", "the second set")
    return play_duel(
        Duel(name, "compare", sides, draw, lambda: layout, n_pairs), settings, notes=notes
    )
