"""Two sides of a game against each other, pair by pair."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bitsleuth.audit.learners import classifiers, summaries
from bitsleuth.audit.learners.contrasts import BitContrast, PairContrast
from bitsleuth.audit.pairs import Layout, Pairs
from bitsleuth.audit.result import Audit
from bitsleuth.audit.session import Session, Terms
from bitsleuth.core import units
from bitsleuth.core.arrays import Bytes
from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.core.limits import MAX_RECORD_BYTES, MIB

MIN_PAIRS = 16

# Tags and padding are at the end.
_TAIL_BYTES = 32
_MOST_BATCH_BYTES = 2 * MIB
_MOST_BATCH_PAIRS = 1 << 16

Side = Sequence[bytes] | Bytes


@dataclass(frozen=True)
class Duel:
    """A supply of pairs.

    Attributes
    ----------
    draw
        Returns the two sides of so many more pairs.
    layout
        Returns the layout of what has been drawn, or None for plain bytes.
    ciphertexts_per_pair
        How many ciphertexts it takes to make a pair.
    """

    name: str
    game: str
    sides: tuple[str, str]
    draw: Callable[[int], tuple[Side, Side]]
    layout: Callable[[], Layout | None]
    most_pairs: int
    ciphertexts_per_pair: int = 2


def _session(duel: Duel, layout: Layout, terms: Terms) -> Session[Pairs]:
    if not layout.n_bits:
        raise InputError(duel.name, "its first ciphertexts are all empty")
    if layout.n_bytes > MAX_RECORD_BYTES:
        limit = units.size(MAX_RECORD_BYTES)
        raise LimitError(
            duel.name, f"has ciphertexts over the limit of {limit}; try `audit stream`"
        )
    return Session(
        terms,
        BitContrast(layout, duel.sides),
        [
            PairContrast(layout, duel.sides),
            summaries.lengths(duel.sides),
            summaries.repeats(layout, duel.sides),
            summaries.weights(layout, duel.sides),
            classifiers.network(layout, terms.seed),
            *classifiers.topology(layout, terms.seed),
            *[classifiers.support_vectors(layout)] * (duel.game == "key-bit"),
        ],
    )


def play_duel(
    duel: Duel, terms: Terms, *, deadline: float = float("inf"), notes: Sequence[str] = ()
) -> Audit:
    """Draw pairs until a learner has proof, or the budget is spent."""
    n_drawn, notes = min(MIN_PAIRS, duel.most_pairs), list(notes)
    sides = duel.draw(n_drawn) if n_drawn else ([], [])
    lengths = {len(each) for side in sides for each in side}
    tail_bytes = _TAIL_BYTES * (len(lengths) > 1)
    layout = duel.layout() or Layout((max(lengths, default=1) + tail_bytes,), tail_bytes=tail_bytes)
    session, is_cut, has_varied = _session(duel, layout, terms), False, False
    head_bytes = layout.n_bytes - layout.tail_bytes
    most_batch = min(max(_MOST_BATCH_BYTES // layout.n_bytes, 2), _MOST_BATCH_PAIRS)
    most_pairs = duel.most_pairs
    while n_drawn >= MIN_PAIRS:
        batch, is_late = (
            Pairs.of(*sides, layout.n_bytes, layout.tail_bytes),
            time.monotonic() > deadline,
        )
        n_ciphertexts = len(batch) * duel.ciphertexts_per_pair
        n_bytes = int(batch.lengths.sum()) * duel.ciphertexts_per_pair // 2
        session.feed(batch, n_ciphertexts, n_bytes, is_last=is_late or n_drawn == most_pairs)
        is_cut |= bool((batch.lengths > np.minimum(batch.lengths.min(axis=0), head_bytes)).any())
        has_varied |= not np.array_equal(*batch.rows)
        if session.findings:
            # A leak that is proven but not placed is worth as many pairs again.
            most_pairs = min(most_pairs, n_drawn * (1 if session.is_located else 2))
        if is_late or n_drawn == most_pairs:
            notes += ["stopped at --max-seconds"] * (is_late and not session.findings)
            break
        # Looks come an eighth apart, so a run ends soon after there is proof.
        size = min(max(n_drawn // 8, 2), most_batch, most_pairs - n_drawn)
        sides, n_drawn = duel.draw(size), n_drawn + size
    if session.curve and not (has_varied or session.findings):
        raise InputError(duel.name, "gave the same ciphertext on both sides every time; check it")
    if is_cut:
        notes.append(
            "lengths vary, so a pair's bits were compared as far as its shorter ciphertext goes, "
            f"and up to byte {head_bytes:,}"
        )
    spent = units.count(n_drawn * duel.ciphertexts_per_pair, "ciphertext")
    return session.result(duel.name, duel.game, spent, notes)
