"""Joining the fragments of IPv4 and IPv6 datagrams.

Datagrams whose fragments all lie in one set of packets, and fit exactly, are joined in bulk. The
others go through `holding.py`.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from bitsleuth.core.arrays import Array, Bytes, as_array
from bitsleuth.kernels.copying import gather
from bitsleuth.kernels.frames import FRAME
from bitsleuth.kernels.packets import PACKET, RAW_LINK
from bitsleuth.readers.captures.holding import Holder, Joined
from bitsleuth.readers.captures.packets import Packets, dissect

# In `more_fragments`, it marks a row that is all there will be of its datagram.
_ORPHAN = 2
_HEADER_BYTES = 40
_MOST_NESTING = 4
_ADDRESS = ("source_high", "source_low", "destination_high", "destination_low")


class Defragmenter:
    """Turns fragments into whole packets, each at the place and time of its last fragment.

    What cannot be completed comes out later: a datagram's beginning as a short packet, and any
    other stretch as a row that is still a fragment, with all its bytes as payload.
    """

    def __init__(self, events: Counter[str]) -> None:
        self.holder = Holder(events)

    def push(self, packets: Packets, expired_ns: int | None = None) -> Packets:
        """Return `packets` without fragments. Stop waiting for those last seen by `expired_ns`."""
        data, rows = packets.data, packets.rows
        for _ in range(_MOST_NESTING):  # A tunnel's packets may be fragments too.
            more = rows["more_fragments"]
            places = np.flatnonzero((more == 1) | ((more == 0) & (rows["fragment_offset"] > 0)))
            if len(places) or (expired_ns is not None and self.holder.keys()):
                data, rows = self._join(data, rows, places, expired_ns)
            else:
                break
        return replace(packets, data=data, rows=rows)

    def _join(
        self, data: Bytes, rows: Array, places: Array, expired_ns: int | None
    ) -> tuple[Bytes, Array]:
        fragments = rows.take(places)
        # IPv6 leaves the protocol out of a datagram's identity.
        tag = np.where(fragments["version"] == 4, fragments["protocol"].astype(np.uint64), 256)
        columns = [tag << 32 | fragments["fragment_id"], *(fragments[name] for name in _ADDRESS)]
        order = np.lexsort([fragments["fragment_offset"], *columns])
        fragments, places = fragments.take(order), places[order]
        keys = np.stack(columns, axis=1)[order].view("V40")[:, 0]
        starts = fragments["ip_payload_start"].astype(np.int64)
        sizes = fragments["payload_end"] - starts
        is_first = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
        is_tidy = self._are_tidy(fragments, keys, sizes, is_first)

        untidy = np.flatnonzero(~is_tidy)
        untidy = untidy[np.argsort(places[untidy])]
        held = self.holder.take(data, fragments.take(untidy), keys[untidy].tolist(), places[untidy])
        held += self.holder.expire(expired_ns, len(rows))

        tidy = np.flatnonzero(is_tidy)
        firsts = np.flatnonzero(is_first[tidy])
        last_places = np.maximum.reduceat(places[tidy], firsts)
        heads = fragments.take(tidy[firsts])
        heads["time_ns"] = rows["time_ns"][last_places]
        data, joined = _rebuild(data, heads, starts[tidy], sizes[tidy], firsts, held)
        ends = joined["payload_end"][: len(firsts)].tolist()
        begins = joined["payload_start"][: len(firsts)].tolist()
        self.holder.remember(keys[tidy[firsts]].tolist(), data, begins, ends)
        _read_headers(data, joined)

        others = np.delete(np.arange(len(rows)), places)
        turns = np.concatenate([others, last_places, [each.place for each in held]])
        plain = f"V{PACKET.itemsize}"
        merged = np.concatenate([rows.view(plain)[others], joined.view(plain)])
        return data, merged[np.argsort(turns, kind="stable")].view(PACKET)

    def _are_tidy(self, fragments: Array, keys: Array, sizes: Array, is_first: Array) -> Array:
        """Return whether each fragment, in sorted order, is of a datagram that needs no holding."""
        offsets, is_last = fragments["fragment_offset"], np.roll(is_first, -1)
        fits = offsets == np.where(is_first, 0, np.roll(offsets + sizes, 1))
        fits &= (fragments["more_fragments"] == 0) == is_last
        firsts = np.flatnonzero(is_first)
        is_tidy = np.logical_and.reduceat(fits, firsts)
        if waiting := self.holder.keys():
            is_tidy &= ~np.fromiter(map(waiting.__contains__, keys[firsts].tolist()), bool)
        return np.asarray(is_tidy[np.cumsum(is_first) - 1])


def _rebuild(
    data: Bytes, heads: Array, starts: Array, sizes: Array, firsts: Array, held: list[Joined]
) -> tuple[Bytes, Array]:
    """Return `data` with each payload after it, behind room for a header, and a row for each.

    `firsts` are the places in `starts` and `sizes` at which the datagrams of `heads` begin.
    """
    blank = bytes(_HEADER_BYTES)
    extra = as_array(b"".join(blank + each.payload for each in held) + blank)
    totals = np.add.reduceat(sizes, firsts)
    held_end = len(data) + len(extra)
    whole = np.empty(held_end + totals.sum() + _HEADER_BYTES * len(firsts), np.uint8)
    whole[: len(data)], whole[len(data) : held_end] = data, extra
    starts = np.insert(starts, firsts, held_end - _HEADER_BYTES)
    gather(whole, starts, np.insert(sizes, firsts, _HEADER_BYTES), whole[held_end:])

    held_sizes = np.array([len(each.payload) for each in held], np.int64)
    rows = as_array(heads.tobytes() + b"".join(each.row for each in held)).view(PACKET).copy()
    rows["payload_end"][: len(heads)] = held_end + np.cumsum(totals + _HEADER_BYTES)
    rows["payload_end"][len(heads) :] = len(data) + np.cumsum(held_sizes + _HEADER_BYTES)
    rows["payload_start"] = rows["payload_end"] - np.concatenate([totals, held_sizes])
    rows["time_ns"][len(heads) :] = [each.time_ns for each in held]
    rows["fragment_offset"][len(heads) :] = [each.offset for each in held]
    rows["ip_payload_start"], rows["more_fragments"] = rows["payload_start"], _ORPHAN
    return whole, rows


def _read_headers(data: Bytes, rows: Array) -> None:
    """Write an IP header before each payload that begins a datagram, and read the packet anew."""
    places = np.flatnonzero(rows["fragment_offset"] == 0)
    heads = rows.take(places)
    # A length of 0 means all that follows.
    words = np.zeros((len(heads), _HEADER_BYTES // 8), ">u8")
    protocols, is_4 = heads["protocol"].astype(np.uint64), heads["version"] == 4
    sources, destinations = heads["source_low"], heads["destination_low"]
    words[:, 0] = np.where(is_4, np.uint64(0x4A << 56), 0x60 << 56 | protocols << 8)
    words[:, 1] = np.where(is_4, protocols << 48 | sources, heads["source_high"])
    words[:, 2] = np.where(is_4, destinations << 32, sources)
    words[:, 3], words[:, 4] = heads["destination_high"], destinations
    frames = np.zeros(len(heads), FRAME)
    frames["start"], frames["end"] = heads["payload_start"] - _HEADER_BYTES, heads["payload_end"]
    frames["link"], frames["time_ns"] = RAW_LINK, heads["time_ns"]
    headers = np.ndarray(len(data) - _HEADER_BYTES + 1, f"V{_HEADER_BYTES}", data, strides=(1,))
    headers[frames["start"]] = words.view(headers.dtype)[:, 0]
    read, _ = dissect(data, frames)
    plain = f"V{PACKET.itemsize}"
    rows.view(plain)[places[read["frame"]]] = read.view(plain)
