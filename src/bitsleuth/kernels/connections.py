"""Gathering packets into connections, with the timeouts that Zeek has by default."""

from typing import Any

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.packets import ACK, ENDS, FIN, ICMP, ICMP6, RST, SYN, TCP
from bitsleuth.kernels.windows import scrambled

# The source is the end that began it. Of each pair, the first is the source's.
CONNECTION = np.dtype(
    [
        *ENDS,
        ("is_replaced", "u1"),
        ("flags", "u1", 2),
        *[(name, "i8") for name in ("start_ns", "end_ns")],
        *[(name, "i8", 2) for name in ("packets", "ip_bytes")],
        *[(name, "u8") for name in ("mark", "source_mark")],
    ],
    align=True,
)
STATE = np.dtype(
    [("salt", "u8")]
    + [(name, "i8") for name in ("n_open", "n_ended", "n_evicted", "mask", "swept_ns", "n_unswept")]
)
FRAGMENT = np.dtype([("mark", "u8"), ("source_port", "i4"), ("destination_port", "i4")])

_SECOND = 10**9
_TCP_IDLE_NS, _OTHER_IDLE_NS, _LINGER_NS = 300 * _SECOND, 60 * _SECOND, 5 * _SECOND
_SWEEP_NS = 5 * _SECOND
# However the clock jumps, sweeping may cost only this many connections a packet.
_SWEPT_A_PACKET = 256
_FIRST_UNPRIVILEGED_PORT = 1024
# The ICMP types of requests and of their replies. A reply is tracked as its request, reversed.
_REQUESTS = np.array([8, 13, 15, 17, 128, 135])
_REPLIES = np.array([0, 14, 16, 18, 129, 136])


@leaf_kernel
def _is_closed(own: Any) -> bool:
    return bool((own.flags[0] | own.flags[1]) & RST or own.flags[0] & own.flags[1] & FIN)


@leaf_kernel
def _has_expired(own: Any, time_ns: int) -> bool:
    idle_ns = _OTHER_IDLE_NS
    if own.protocol == TCP:
        is_attempt = own.flags[0] & SYN and not own.packets[1]
        idle_ns = _LINGER_NS if is_attempt or _is_closed(own) else _TCP_IDLE_NS
    return bool(time_ns - own.end_ns > idle_ns or own.start_ns - time_ns > idle_ns)


@leaf_kernel
def _place(index: Array, mask: int, tracked: Array, mark: Any) -> int:
    at = np.int64(mark & np.uint64(mask))
    while index[at] and tracked[index[at] - 1].mark != mark:
        at = (at + 1) & mask
    return int(at)


@leaf_kernel
def _sweep(state: Any, tracked: Array, index: Array, ended: Array, time_ns: int) -> None:
    """Move out what has expired and, if the table is full, its older half. Then index the rest."""
    n_forced = len(tracked) // 2 if state.n_open == len(tracked) else 0
    n_kept = 0
    for at in range(state.n_open):
        is_over = tracked[at].is_replaced or _has_expired(tracked[at], time_ns)
        if is_over or at < n_forced:
            ended[state.n_ended] = tracked[at]
            state.n_ended += 1
            state.n_evicted += not is_over
        else:
            tracked[n_kept] = tracked[at]
            n_kept += 1
    state.n_open = n_kept
    state.swept_ns, state.n_unswept = time_ns, 0
    size = min(64, len(index))
    while size < 4 * n_kept and size < len(index):
        size *= 2
    state.mask = size - 1
    for at in range(size):
        index[at] = 0
    for at in range(n_kept):
        index[_place(index, state.mask, tracked, tracked[at].mark)] = at + 1


@leaf_kernel
def _ports(packet: Any, fragments: Array, hosts: Any) -> tuple[int, int]:
    """Return a packet's ports, which a later fragment takes from the first."""
    source, destination = np.int64(packet.source_port), np.int64(packet.destination_port)
    if packet.fragment_offset or packet.more_fragments:
        mark = scrambled(hosts + np.uint64(packet.fragment_id))
        first = fragments[np.int64(mark % np.uint64(len(fragments)))]
        if not packet.fragment_offset:
            first.mark, first.source_port, first.destination_port = mark, source, destination
        elif first.mark == mark:
            source, destination = first.source_port, first.destination_port
    if packet.protocol in (ICMP, ICMP6):
        for at in range(len(_REQUESTS)):
            if source in (_REQUESTS[at], _REPLIES[at]):
                return int(source), int(_REQUESTS[at] + _REPLIES[at] - source)
    return int(source), int(destination)


@leaf_kernel
def _begin(own: Any, packet: Any, ports: tuple[int, int], is_reply: bool) -> None:
    own.source_high = packet.destination_high if is_reply else packet.source_high
    own.source_low = packet.destination_low if is_reply else packet.source_low
    own.destination_high = packet.source_high if is_reply else packet.destination_high
    own.destination_low = packet.source_low if is_reply else packet.destination_low
    own.source_port, own.destination_port = (ports[1], ports[0]) if is_reply else ports
    own.version, own.protocol, own.is_replaced = packet.version, packet.protocol, 0
    own.start_ns = own.end_ns = packet.time_ns
    for side in range(2):
        own.flags[side] = own.packets[side] = own.ip_bytes[side] = 0


@leaf_kernel
def track(
    packets: Array, states: Array, tracked: Array, index: Array, fragments: Array, ended: Array
) -> None:
    """Add packets to the open connections, and put those that end in `ended`.

    Connections are told apart by a salted 64-bit hash. `index` has twice the places of `tracked`,
    a power of two, and `ended` has room for all that are open and one for each packet.
    """
    state = states[0]
    for packet in packets:
        state.n_unswept += 1
        is_due = abs(packet.time_ns - state.swept_ns) >= _SWEEP_NS
        is_affordable = state.n_unswept * _SWEPT_A_PACKET >= state.n_open
        if (is_due and is_affordable) or 2 * state.n_open > state.mask:
            _sweep(state, tracked, index, ended, packet.time_ns)
        salt = state.salt + np.uint64(packet.protocol) * np.uint64(16) + np.uint64(packet.version)
        sender = scrambled(scrambled(salt ^ packet.source_high) ^ packet.source_low)
        receiver = scrambled(scrambled(salt ^ packet.destination_high) ^ packet.destination_low)
        ports = _ports(packet, fragments, sender + sender + receiver)
        sender = scrambled(sender + np.uint64(ports[0]))
        receiver = scrambled(receiver + np.uint64(ports[1]))
        at = _place(index, state.mask, tracked, sender + receiver)
        flags = packet.tcp_flags if packet.protocol == TCP else 0
        is_new = not index[at]
        if not is_new:
            own = tracked[index[at] - 1]
            is_reopened = flags & (SYN | ACK) == SYN and _is_closed(own)
            own.is_replaced = is_new = is_reopened or _has_expired(own, packet.time_ns)
        if is_new:
            # A capture that began late may show the server first.
            is_served = ports[0] < _FIRST_UNPRIVILEGED_PORT <= ports[1]
            is_reply = bool(flags & ACK) if flags & SYN else is_served
            own = tracked[state.n_open]
            _begin(own, packet, ports, is_reply)
            own.mark, own.source_mark = sender + receiver, receiver if is_reply else sender
            state.n_open += 1
            index[at] = state.n_open
        own = tracked[index[at] - 1]
        side = int(sender != own.source_mark)
        own.flags[side] |= flags
        own.packets[side] += 1
        own.ip_bytes[side] += packet.ip_bytes
        own.start_ns = min(own.start_ns, packet.time_ns)
        own.end_ns = max(own.end_ns, packet.time_ns)
