"""Identifying one stream or file, and scanning whatever can be peeled or decrypted from it."""

import string
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import as_array
from bitsleuth.core.limits import KIB
from bitsleuth.features.counts import byte_counts, entropy_bits
from bitsleuth.identify import Identification, identify
from bitsleuth.identify.attempts import decrypt
from bitsleuth.identify.result import plaintext_details
from bitsleuth.identify.reuse import HEAD_BYTES as COMPARED_BYTES
from bitsleuth.triage.result import Hit, Place, Subject
from bitsleuth.triage.settings import Settings

if TYPE_CHECKING:
    from bitsleuth.scan import Matches

MAX_CIPHERS = 4
CIPHER_FAMILIES = ("xor", "weak-stream", "classical")

_MAX_KEPT_CHARACTERS = 4 * KIB


def hits_of(names: list[str], parts: Iterable["Matches"], inside: list[str]) -> list[Hit]:
    """Return one hit for each signature among any number of matches."""
    hits: dict[int, Hit] = {}
    for matches in parts:
        distinct = np.unique(matches.rows["index"], return_index=True, return_counts=True)
        for index, first, count in zip(*(each.tolist() for each in distinct), strict=True):
            _, start, end, distance = matches[first]
            hit = hits.get(index) or Hit(names[index], 0, start, end, distance, inside)
            hits[index] = replace(hit, count=hit.count + count)
    return list(hits.values())


def _is_decrypted(found: Identification) -> bool:
    has_plaintext = "plaintext_bytes" in found.details
    return found.family in CIPHER_FAMILIES and has_plaintext


def _with_key_applied(found: Identification, whole: bytes) -> Identification:
    """Unlike a second search, this is not misled by gaps or by another kind of content."""
    key = as_array(bytes.fromhex(found.details["key_hex"]))
    operation = "add" if found.label == "repeating-add" else "xor"
    plaintext = decrypt(as_array(whole), key, operation).tobytes()
    details = {name: value for name, value in found.details.items() if "plaintext" not in name}
    note = (
        f"that key, found in the first {units.size(found.examined_bytes or 0)}, decrypted the rest"
    )
    return replace(
        found,
        content=plaintext,
        details=details | plaintext_details(plaintext),
        evidence=[*found.evidence, note],
    )


def _slimmed(found: Identification) -> Identification:
    """Keep only what a report shows, and what the search for reused keystreams compares."""
    details = found.details
    if len(details.get("plaintext", "")) > _MAX_KEPT_CHARACTERS:
        start = details["plaintext"][:_MAX_KEPT_CHARACTERS]
        details = details | {"plaintext": start, "plaintext_truncated": True}
    content = found.content[:COMPARED_BYTES] if found.family == "random" else b""
    return replace(found, details=details, content=content)


def examine_content(
    place: Place,
    head: bytes,
    read_whole: Callable[[], bytes],
    size_bytes: int,
    settings: Settings,
) -> Subject:
    """Identify `head` and, if that undoes anything, go on to all that was kept of the content."""

    def run(data: bytes) -> Identification:
        rate, most = settings.false_alarms, settings.max_bytes
        return identify(data, name=str(place), false_alarms=rate, max_bytes=most)

    found, shortfalls = run(head), []
    # A cut in the middle of a stream or a symbol can hide that there is a layer at all.
    if (found.is_recovered or found.family == "compressed") and size_bytes > len(head):
        whole = read_whole()
        is_key_alone = found.family == "xor" and not found.layers
        if len(whole) > len(head):
            found = _with_key_applied(found, whole) if is_key_alone else run(whole)
        if found.is_recovered and len(whole) < size_bytes:
            sizes = f"{units.size(len(whole))} of {units.size(size_bytes)}"
            shortfalls.append(f"only the first {sizes} was decoded")

    steps: list[str] = []
    hits: list[Hit] = []
    level, scanner = found, settings.scanner
    for depth in range(1, MAX_CIPHERS + 1):
        shortfalls += filter(None, [level.error])
        if not level.is_recovered:
            break
        steps = [*steps, *level.layers, *[level.label] * _is_decrypted(level)]
        if scanner:
            matches = scanner.stream().parts(level.content, is_last=True)
            hits += hits_of(scanner.names, matches, steps)
        if not _is_decrypted(level):
            break
        if depth == MAX_CIPHERS:
            shortfalls.append(f"what lies under {MAX_CIPHERS} ciphers was not peeled further")
        else:
            level = run(level.content)
    entropy = entropy_bits(byte_counts(as_array(head))) if head else 0.0
    return Subject(
        *(place, size_bytes, entropy, _slimmed(found), steps),
        is_decrypted=_is_decrypted(found),
        is_printable=not head.translate(None, string.printable.encode()),
        hits=hits,
        shortfall="; ".join(shortfalls) or None,
    )
