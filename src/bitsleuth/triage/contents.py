"""Identifying one stream or file, and scanning whatever can be peeled or decrypted from it."""

import string
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import as_array
from bitsleuth.core.errors import LimitError
from bitsleuth.core.limits import KIB
from bitsleuth.features.counts import byte_counts, entropy_bits
from bitsleuth.identify import Identification, identify
from bitsleuth.identify.attempts import decrypt
from bitsleuth.identify.result import plaintext_details
from bitsleuth.identify.reuse import HEAD_BYTES as COMPARED_BYTES
from bitsleuth.triage.guessing import likeliest_byte_key, under_key, with_gzip_key, xored
from bitsleuth.triage.result import Hit, Place, Subject
from bitsleuth.triage.settings import Settings

if TYPE_CHECKING:
    from bitsleuth.scan import Matches

MAX_CIPHERS = 4
CIPHER_FAMILIES = ("xor", "weak-stream", "classical")

_MAX_KEPT_CHARACTERS = 4 * KIB
# A match with fewer distinct bytes could be made by a guessed key out of padding or a table.
_MIN_TELLING_VALUES = 6


def unscanned(error: LimitError) -> str:
    """Return the fault of an input whose scan met a limit."""
    return f"was not scanned in full: {error}"


def hits_of(
    names: list[str], parts: Iterable["Matches"], inside: list[str], faults: list[str]
) -> list[Hit]:
    """Return one hit for each signature among any number of matches. A limit goes in `faults`."""
    hits: dict[int, Hit] = {}
    try:
        for matches in parts:
            distinct = np.unique(matches.rows["index"], return_index=True, return_counts=True)
            for index, first, count in zip(*(each.tolist() for each in distinct), strict=True):
                _, start, end, distance = matches[first]
                hit = hits.get(index) or Hit(names[index], 0, start, end, distance, inside)
                hits[index] = replace(hit, count=hit.count + count)
    except LimitError as error:
        faults.append(unscanned(error))
    return list(hits.values())


def _is_decrypted(found: Identification) -> bool:
    has_plaintext = "plaintext_bytes" in found.details
    return found.family in CIPHER_FAMILIES and has_plaintext


def _depth(found: Identification) -> int:
    """Count what was undone. A cipher outweighs any layers."""
    return bool(found.layers) + 2 * _is_decrypted(found)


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


def _identify(data: bytes, place: Place, settings: Settings) -> Identification:
    rate, most = settings.false_alarms, settings.max_bytes
    found = identify(data, name=str(place), false_alarms=rate, max_bytes=most)
    return with_gzip_key(found)


@dataclass
class _Inside:
    """What lies under the layers and ciphers of one answer."""

    steps: list[str] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)
    shortfalls: list[str] = field(default_factory=list)
    has_telling_hit: bool = False


def _look_inside(level: Identification, place: Place, settings: Settings) -> _Inside:
    inside, scanner = _Inside(), settings.scanner
    for depth in range(1, MAX_CIPHERS + 1):
        inside.shortfalls += filter(None, [level.error])
        if not level.is_recovered:
            break
        inside.steps = [*inside.steps, *level.layers, *[level.label] * _is_decrypted(level)]
        if scanner:
            matches = scanner.stream().parts(level.content, is_last=True)
            hits = hits_of(scanner.names, matches, inside.steps, inside.shortfalls)
            inside.hits += hits
            inside.has_telling_hit |= any(
                len(set(level.content[hit.start : hit.end])) - hit.distance >= _MIN_TELLING_VALUES
                for hit in hits
            )
        if not _is_decrypted(level):
            break
        if depth == MAX_CIPHERS:
            cause = f"what lies under {MAX_CIPHERS} ciphers was not peeled further"
            inside.shortfalls.append(cause)
        else:
            level = _identify(level.content, place, settings)
    return inside


def _with_byte_key(found: Identification, read_whole: Callable[[], bytes]) -> Identification | None:
    """Return a second guess at the key, which stands only if a signature shows under it."""
    if not (key := likeliest_byte_key(found)):
        return None
    if not found.layers:
        ciphertext = read_whole()
    elif found.family == "xor":
        ciphertext = xored(found.content, bytes.fromhex(found.details["key_hex"]))
    else:
        ciphertext = found.content
    return under_key(found, ciphertext, key, "was guessed, and a signature matches under it")


def examine_content(
    place: Place,
    head: bytes,
    read_whole: Callable[[], bytes],
    size_bytes: int,
    settings: Settings,
) -> Subject:
    """Identify `head` and, if that undoes anything, go on to all that was kept of the content."""
    found, reached_bytes, read_whole = (
        _identify(head, place, settings),
        len(head),
        cache(read_whole),
    )
    # A cut in the middle of a stream or a symbol can hide that there is a layer at all.
    is_promising = found.is_recovered or found.family == "compressed"
    if is_promising and size_bytes > len(head) and len(whole := read_whole()) > len(head):
        is_key_alone = found.family == "xor" and not found.layers
        full = (
            _with_key_applied(found, whole) if is_key_alone else _identify(whole, place, settings)
        )
        # Other content further on must not undo what the start gave.
        if _depth(full) >= _depth(found):
            found, reached_bytes = full, len(whole)

    inside = _look_inside(found, place, settings)
    if settings.scanner and not inside.hits and (guess := _with_byte_key(found, read_whole)):
        under_guess = _look_inside(guess, place, settings)
        if under_guess.has_telling_hit:
            found, inside = guess, under_guess
            reached_bytes = reached_bytes if found.layers else len(read_whole())
    if found.is_recovered and reached_bytes < size_bytes:
        sizes = f"{units.size(reached_bytes)} of {units.size(size_bytes)}"
        inside.shortfalls.insert(0, f"only the first {sizes} was decoded")
    entropy = entropy_bits(byte_counts(as_array(head))) if head else 0.0
    return Subject(
        *(place, size_bytes, entropy, _slimmed(found), inside.steps),
        is_decrypted=_is_decrypted(found),
        is_printable=not head.translate(None, string.printable.encode()),
        hits=inside.hits,
        shortfall="; ".join(inside.shortfalls) or None,
    )
