"""What is said of the things that reassembly counts."""

from collections import Counter

from bitsleuth.core import units

# For each event: what is counted, and a phrase to follow the input's name.
_FAULTS = {
    "cut": ("packet", "has {} cut short by the snapshot length; capture whole packets (-s 0)"),
    "resumed": (
        "TCP stream",
        "has too many connections open at once: {} went on after being forgotten, and a match "
        "across the break would be missed; split the capture by host",
    ),
    "reopened": (
        "TCP stream",
        "has {} going on after being closed; a body, or a signature with a gap, was not followed "
        "across the close",
    ),
    "late": (
        "TCP segment",
        "has {} so late that the stream had gone on without them; they were scanned apart from "
        "it, and not decoded",
    ),
    "crowded_patches": (
        "TCP stream",
        "has too many rewritten or late bytes: later ones in {} were not joined to them",
    ),
    "many_versions": ("place", "has {} rewritten too many times for every version to be scanned"),
    "crowded_fragments": (
        "datagram",
        "has too many IP fragments waiting at once: {} had to be scanned unfinished",
    ),
    "unknown_codings": (
        "HTTP message",
        "has {} compressed with something other than one gzip or deflate, and not unpacked",
    ),
    "corrupt_bodies": ("HTTP message", "has {} with damaged compression, unpacked only in part"),
    "bad_chunks": ("HTTP message", "has {} with a broken chunk line, decoded only that far"),
    "broken_bodies": ("HTTP message", "has {} that cannot be decoded past a gap"),
    "bombs": ("HTTP message", "has {} expanding past the limit, and unpacked only that far"),
    "crowded_bodies": (
        "HTTP message",
        "has too many encoded bodies open at once: {} were decoded only in part; split the "
        "capture by host",
    ),
}
_NOTES = {
    "pickups": ("TCP stream", "has {} already under way; offsets count from the first byte seen"),
    "gaps": ("gap", "has {} in TCP streams, where packets were not captured"),
    "unfinished": ("datagram", "has {} with fragments missing, scanned in pieces"),
    "uncompared": (
        "TCP segment",
        "has {} resent too late to be compared with the first copy; a match in one is repeated",
    ),
}


def faults(events: Counter[str]) -> list[str]:
    """Describe the events that left captured bytes unexamined."""
    return _describe(_FAULTS, events)


def notes(events: Counter[str]) -> list[str]:
    """Describe the events that ordinary captures have."""
    return _describe(_NOTES, events)


def _describe(phrases: dict[str, tuple[str, str]], events: Counter[str]) -> list[str]:
    return [
        phrase.format(units.count(events[name], noun))
        for name, (noun, phrase) in phrases.items()
        if events[name]
    ]
