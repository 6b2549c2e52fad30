"""One keystream used for several inputs: where their bytes differ, their top bits still agree."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Bytes, as_array
from bitsleuth.core.limits import KIB
from bitsleuth.core.results import Result
from bitsleuth.identify.budget import Budget
from bitsleuth.identify.custom import MODEL_NOTE
from bitsleuth.identify.keysearch import HYPOTHESES, Columns, best_key, column_costs
from bitsleuth.identify.keystream import top_bit_evidence
from bitsleuth.identify.result import Identification, plaintext_details, verdict
from bitsleuth.models.plaintext import LANGUAGES, bits_per_byte

HEAD_BYTES = 2 * KIB
MIN_MESSAGES_TO_SOLVE = 6

# Inputs are compared only if the top bits of one of their first segments are equal.
_SEGMENT_BYTES = 16
_N_SEGMENTS = 8
_COMPARISONS_PER_SEGMENT = 8
_MAX_NAMED_PARTNERS = 5

AnyResult = TypeVar("AnyResult", bound=Result)


def _shared_keystream_bits(first: Bytes, second: Bytes) -> float:
    length = min(len(first), len(second))
    # Equal bytes would make a copy, or a common header, look like reuse.
    differs = first[:length] != second[:length]
    first, top_bits = first[:length][differs], second[:length][differs] >> 7
    is_keystream = len(top_bits) > 0 and 0.1 < top_bits.mean() < 0.9
    return top_bit_evidence(first, top_bits) if is_keystream else 0.0


def _groups(heads: list[Bytes], required_bits: float) -> Iterator[dict[int, float]]:
    """Yield the members of each group, with the evidence that ties each to it."""
    recent: defaultdict[tuple[int, bytes], deque[int]] = defaultdict(
        lambda: deque(maxlen=_COMPARISONS_PER_SEGMENT)
    )
    group_of: dict[int, dict[int, float]] = {}
    for index, head in enumerate(heads):
        n_segments = min(len(head) // _SEGMENT_BYTES, _N_SEGMENTS)
        segments = np.packbits(head[: n_segments * _SEGMENT_BYTES] >> 7).reshape(n_segments, -1)
        buckets = [recent[number, bits.tobytes()] for number, bits in enumerate(segments)]
        for other in sorted({other for bucket in buckets for other in bucket}):
            if index in group_of and group_of[index] is group_of.get(other):
                continue
            bits = _shared_keystream_bits(head, heads[other]) - math.log2(len(heads) - 1)
            if bits >= required_bits:
                pair = (group_of.get(member, {member: bits}) for member in (index, other))
                smaller, larger = sorted(pair, key=len)
                larger |= smaller
                group_of |= dict.fromkeys([*smaller, index, other], larger)
        for bucket in buckets:
            bucket.append(index)
    yield from {id(group): group for group in group_of.values()}.values()


def _estimate_keystream(heads: list[Bytes]) -> Bytes | None:
    """Solve each position that enough messages reach."""
    distinct = list({head.tobytes(): head for head in heads}.values())
    if len(distinct) < MIN_MESSAGES_TO_SOLVE:
        return None
    length = sorted(map(len, distinct))[-MIN_MESSAGES_TO_SOLVE]
    columns = Columns.of_rows([head[:length] for head in distinct])
    costs = column_costs(columns, [HYPOTHESES.index((model, "xor")) for model in LANGUAGES])
    keys = [best_key(columns, each, index, is_cyclic=False) for index, each in costs.items()]
    return min(
        keys, key=lambda key: bits_per_byte((columns.cells ^ key)[columns.is_present].tobytes())
    )


def _revise(
    result: Identification, bits: float, group: list[Identification], keystream: Bytes | None
) -> Identification:
    nearest = group[: _MAX_NAMED_PARTNERS + 1]
    partners = [other.location for other in nearest if other is not result][:_MAX_NAMED_PARTNERS]
    evidence = [
        f"its top bits match those of {units.count(len(group) - 1, 'other input')}, as text under "
        f"one keystream does; unrelated inputs match so well {units.odds(bits)}"
    ]
    details = {"group_size": len(group), "shares_keystream_with": partners}
    if keystream is None:
        evidence.append(f"with {MIN_MESSAGES_TO_SOLVE} such inputs the plaintext can be estimated")
    else:
        head = as_array(result.content[: len(keystream)])
        details |= plaintext_details((head ^ keystream[: len(head)]).tobytes())
        evidence.append(
            f"the plaintext is an estimate of the first {units.count(len(head), 'byte')}, "
            "is least sure where few inputs reach, and is never extracted"
        )
    if result.extracted_to:
        evidence.append("the file that was written holds the ciphertext, without its layers")
    # Each layer left one note.
    evidence[:0] = result.evidence[: len(result.layers)]
    found = verdict("weak-stream", "keystream-reuse", evidence, details)
    fields = ("family", "label", "confidence", "candidates", "details", "evidence")
    if "built_in_label" in result.details:
        # A trained model has named the input, and its label stands.
        details = result.details | details | {"built_in_label": found.label}
        evidence += [note for note in result.evidence if note.startswith(MODEL_NOTE)]
        return replace(result, family=found.family, details=details, evidence=evidence)
    return replace(result, **{name: getattr(found, name) for name in fields})


def link_reused_keystreams(
    results: Iterable[AnyResult | Identification], budget: Budget
) -> Iterator[AnyResult | Identification]:
    """Yield `results` in order, renaming the random ones that share a keystream.

    Everything from the first random result on is held back until the last has been seen.
    """
    held: list[AnyResult | Identification] = []
    suspects: list[tuple[int, Identification]] = []
    for result in results:
        if isinstance(result, Identification) and result.family == "random":
            suspects.append((len(held), result))
        if suspects:
            held.append(result)
        else:
            yield result
    heads = [as_array(result.content[:HEAD_BYTES]) for _, result in suspects]
    for group in _groups(heads, budget.required_bits("reuse")):
        members = sorted(group)
        keystream = _estimate_keystream([heads[member] for member in members])
        originals = [suspects[member][1] for member in members]
        for member, original in zip(members, originals, strict=True):
            held[suspects[member][0]] = _revise(original, group[member], originals, keystream)
    yield from held
