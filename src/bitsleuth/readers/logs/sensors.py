"""Zeek's conn.log, Suricata's flow events and Argus's records, in the connection schema."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.readers.logs.cells import Cells
from bitsleuth.readers.logs.connections import (
    FIN,
    ICMP,
    RST,
    SYN,
    Connections,
    connection_batch,
    connection_columns,
    protocol_of,
)
from bitsleuth.readers.logs.fields import Sensor
from bitsleuth.readers.logs.layouts import Labels, Layout, Request
from bitsleuth.readers.logs.log import CONNECTION_SCHEMA, MISSING, Batch, Column, Kind
from bitsleuth.readers.logs.records import Records
from bitsleuth.readers.logs.services import MAX_PORT, PORT_NAMES
from bitsleuth.readers.logs.times import read_times, time_texts
from bitsleuth.readers.logs.windows import Windows, hashed_texts
from bitsleuth.readers.tables import is_mostly_numbers

# Suricata and Argus count whole frames, and do not say of what link.
_ETHERNET_HEADER_BYTES = 14
# Ethernet pads a bare TCP header to this.
_LEAST_PADDED_BYTES = 46
_SHIFT = 8
# Flags that would give each state, as source_destination, for a log that has no others.
_ZEEK_STATES = dict(
    pair.split("=")
    for pair in """S0=S_ S1=S_S SF=SF_SF REJ=S_R S2=SF_S S3=S_SF RSTO=SR_S RSTR=S_SR RSTOS0=SR_
    RSTRH=_SR SH=SF_ SHR=_SF OTH=_""".split()  # noqa: SIM905
)
_ARGUS_STATES = {"REQ": "S_", "INT": "S_", "FIN": "SF_SF", "CLO": "SF_SF", "RST": "SR_S"}
_ARGUS_THREAT = re.compile("botnet|malware|malicious|attack")


@dataclass(frozen=True)
class _Measures:
    """The part of a connection that each sensor has its own way to say."""

    duration_seconds: Array
    icmp_types: Array
    # The source's, with the destination's shifted above them.
    flags: Array
    packets: tuple[Array, Array]
    ip_bytes: tuple[Array, Array]


def _each(cells: Cells, key: str, meaning: Callable[[str], int]) -> Array:
    found = cells.categories(key)
    meanings: Array = np.array([*map(meaning, found.values), 0], np.int32)[found.codes]
    return meanings


def _flags(text: str) -> int:
    """Read flags as Argus spells them: 'SRPA_FSPA'."""
    source, _, destination = text.upper().partition("_")
    return sum(
        bit * (letter in source) + (bit << _SHIFT) * (letter in destination)
        for letter, bit in (("F", FIN), ("S", SYN), ("R", RST))
    )


def _history_flags(history: str) -> int:
    """Zeek writes the source's packets in capitals: H is SYN with ACK, Q SYN with FIN or RST."""
    plain = history.translate(str.maketrans("HQhq", "SSss"))
    return _flags("_".join(re.sub(rest, "", plain) for rest in ("[^SFR]", "[^sfr]")))


def _hexadecimal_flags(text: str) -> int:
    return int(text, 16) if re.fullmatch("[0-9a-fA-F]{1,2}", text) else 0


def _without_frames(frame_bytes: Array, packets: Array) -> Array:
    ip_bytes: Array = np.maximum(frame_bytes - _ETHERNET_HEADER_BYTES * packets, 0)
    return ip_bytes


def _zeek(cells: Cells, _: Array) -> _Measures:
    flags = _each(cells, "history", _history_flags)
    typical = _each(cells, "conn_state", lambda state: _flags(_ZEEK_STATES.get(state.upper(), "")))
    # Lines of Zeek's other logs have the same addresses, and must not pass for connections.
    has_neither = cells.is_empty("conn_state") & cells.is_empty("history")
    cells.spoil("conn_state", has_neither, str)
    return _Measures(
        # Zeek leaves it unset for a single packet.
        np.nan_to_num(cells.numbers("duration")),
        cells.numbers("id_orig_p"),
        np.where(flags, flags, typical),
        (cells.numbers("orig_pkts"), cells.numbers("resp_pkts")),
        (cells.numbers("orig_ip_bytes"), cells.numbers("resp_ip_bytes")),
    )


def _suricata(cells: Cells, start_seconds: Array) -> _Measures:
    sides = ("toserver", "toclient")
    sent, received = (cells.numbers(f"flow_pkts_{side}") for side in sides)
    out, back = (cells.numbers(f"flow_bytes_{side}") for side in sides)
    source, destination = (
        _each(cells, f"tcp_tcp_flags_{side}", _hexadecimal_flags) for side in ("ts", "tc")
    )
    return _Measures(
        np.maximum(read_times(cells, "flow_end") - start_seconds, 0),
        cells.numbers("icmp_type"),
        source | destination << _SHIFT,
        (sent, received),
        (_without_frames(out, sent), _without_frames(back, received)),
    )


def _argus(cells: Cells, _: Array) -> _Measures:
    out = cells.numbers("srcbytes")
    back = cells.numbers("dstbytes") if "dstbytes" in cells else cells.numbers("totbytes") - out
    total = cells.numbers("totpkts")
    if "srcpkts" in cells:
        sent = cells.numbers("srcpkts")
    elif "dstpkts" in cells:
        sent = total - cells.numbers("dstpkts")
    else:
        sent = np.where(back == 0, total, np.where(out == 0, 0, np.ceil(total / 2)))
    received = cells.numbers("dstpkts") if "dstpkts" in cells else total - sent
    ip_bytes = _without_frames(out, sent), _without_frames(back, received)
    flags = _each(
        cells,
        "state",
        lambda state: _flags(state if "_" in state else _ARGUS_STATES.get(state.upper(), "S_S")),
    )
    # The word RST does not say whether it came in place of the handshake.
    is_refusal = (sent == received) & (ip_bytes[1] <= _LEAST_PADDED_BYTES * received)
    is_refusal &= _each(cells, "state", lambda state: state.upper() == "RST") > 0
    return _Measures(
        cells.numbers("dur"),
        # The code is in the high byte.
        cells.numbers("sport", PORT_NAMES, is_strict=False) % 256,
        np.where(is_refusal, _flags("S_R"), flags),
        (sent, received),
        ip_bytes,
    )


_MEASURES = {"zeek": _zeek, "suricata": _suricata, "argus": _argus}


def _connections(sensor: Sensor, keys: Mapping[str, str], cells: Cells) -> Connections:
    start_seconds = read_times(cells, keys["start"])
    for name in ("src_addr", "dst_addr", "protocol"):
        cells.spoil(keys[name], cells.is_empty(keys[name]), str)
    own = _MEASURES[sensor.layout](cells, start_seconds)
    protocols = _each(cells, keys["protocol"], protocol_of)
    # Argus may name a port that has no name here, which then counts as none.
    ports = cells.numbers(keys["dst_port"], PORT_NAMES, is_strict=sensor.layout != "argus")
    ports = np.where(protocols == ICMP, own.icmp_types, ports)
    texts = {name: cells.texts(keys[name]) for name in sensor.identifiers if name in keys}
    if cells.array(keys["start"]).type == "double":
        texts["start"] = time_texts(start_seconds)
    return Connections(
        start_seconds,
        own.duration_seconds,
        protocols,
        hashed_texts(cells.array(keys["src_addr"])),
        hashed_texts(cells.array(keys["dst_addr"])),
        np.where((ports >= 0) & (ports <= MAX_PORT), ports, -1).astype(np.int64),
        (own.flags & 0xFF, own.flags >> _SHIFT),
        own.packets,
        own.ip_bytes,
        texts,
    )


def _argus_class(label: str) -> str:
    """Stratosphere's labels are long, such as 'flow=From-Botnet-V42-UDP-DNS'."""
    if not label.lower().startswith("flow="):
        return label
    words = label.lower().removeprefix("flow=")
    threat = not words.startswith("background") and _ARGUS_THREAT.search(words)
    return threat[0] if threat else "normal" if words else MISSING


def sensor_layout(sensor: Sensor, records: Records, request: Request) -> Layout:
    """Return the layout of a log that has every field which `sensor` needs."""
    keys = {name: key for name, key in sensor.keys.items() if name != "id" or key in records.names}
    wanted = {key: kind for key, kind in sensor.kinds.items() if key != sensor.keys["id"]}
    wanted |= dict.fromkeys([keys["id"]] if "id" in keys else [], Kind.IDENTIFIER)
    if (starts := records.samples.get(keys["start"])) and is_mostly_numbers(starts):
        wanted[keys["start"]] = Kind.NUMBER
    if not records.is_sparse:
        wanted = {key: kind for key, kind in wanted.items() if key in records.names}
    if sensor.layout == "argus" and not {"srcpkts", "dstpkts"} & set(records.names):
        request.notes.append(
            "it has no SrcPkts, so the packets of a two-way flow were split evenly"
        )
    spellings = {name: records.names[key] for name, key in keys.items() if key in records.names}
    columns, labels = connection_columns(spellings), None
    if label := request.label_key(records, "label" if "label" in records.names else None):
        columns = [column for column in columns if column.name != label]
        columns.append(Column(label, records.names[label], Kind.LABEL))
        finer = next((key for key in sensor.attack_keys if key in records.names), None)
        labels = Labels(label, _argus_class, finer)
        if any(own.lower().startswith("flow=") for own in records.samples[label]):
            request.notes.append("labels that name no botnet, malware or attack count as normal")
    windows = Windows()

    def batch(cells: Cells) -> Batch:
        connections = cells.read(partial(_connections, sensor, keys))
        return connection_batch(cells.rows, connections, windows)

    parts = (columns, records.names, wanted, batch, labels)
    return Layout(sensor.layout, CONNECTION_SCHEMA, *parts, lambda: windows.notes)
