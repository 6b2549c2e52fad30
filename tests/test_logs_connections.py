"""The connection schema: the same traffic must read alike from every source."""

import gzip
import io
import json
import os
import re
import struct
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from ipaddress import ip_address

import numpy as np
import pytest
from test_logs import read

from bitsleuth.core.errors import InputError
from bitsleuth.readers.captures import read_packets
from bitsleuth.readers.logs import captures, open_log, streams, windows

START = 1_700_000_000
CLIENT, SERVER = "10.0.0.1", "192.0.2.7"
FLAGS = {"F": 1, "S": 2, "R": 4, "P": 8, "A": 16}
# The protocol, port, packets (the server's in lower case), Zeek's state and history, our state.
TRAFFIC = [
    ("tcp", 80, "S sa A PA pa FA fa A", "SF", "ShADdFf", "closed"),
    ("tcp", 23, "S S", "S0", "S", "unanswered"),
    ("tcp", 81, "S ra", "REJ", "Sr", "rejected"),
    ("tcp", 22, "S sa R", "RSTO", "ShR", "reset"),
    ("tcp", 443, "S sa A PA", "S1", "ShAD", "open"),
    ("tcp", 4444, "PA a", "OTH", "Da", "partial"),
    ("udp", 53, "P p", "SF", "Dd", "answered"),
    ("udp", 123, "P", "S0", "D", "unanswered"),
    ("icmp", 0, "P p", "OTH", "-", "answered"),
]
ZEEK_FIELDS = """ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto duration conn_state history
    orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes"""


def ip_packet(protocol, ports, step, hosts=(CLIENT, SERVER), fragment=0):
    is_reply, payload = step.islower(), bytes(100 * ("P" in step.upper()))
    hosts, ports = (own[:: -1 if is_reply else 1] for own in (hosts, ports))
    flags = sum(FLAGS[letter] for letter in step.upper())
    number, header = {
        "tcp": (6, struct.pack(">HH8xBB6x", *ports, 0x50, flags)),
        "udp": (17, struct.pack(">HHH2x", *ports, 8 + len(payload))),
        "icmp": (1, struct.pack(">B7x", 0 if is_reply else 8)),
    }[protocol]
    size = 20 + len(header) + len(payload)
    addresses = b"".join(ip_address(host).packed for host in hosts)
    return struct.pack(">BxH2xHxB2x", 0x45, size, fragment, number) + addresses + header + payload


def pcap(timed_packets):
    records = [
        struct.pack("<4I", *divmod(round((START + time) * 1e6), 10**6), len(own), len(own)) + own
        for time, own in sorted(timed_packets, key=lambda pair: pair[0])
    ]
    return struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 101) + b"".join(records)


def connections():
    for at, (protocol, port, script, state, history, _) in enumerate(TRAFFIC):
        ports, steps = (8 if protocol == "icmp" else 50_000 + at, port), script.split()
        packets = [ip_packet(protocol, ports, step) for step in steps]
        sides = [[n for n, step in enumerate(steps) if step.islower() == own] for own in (0, 1)]
        yield {
            "start": at / 2,
            "duration": (len(steps) - 1) / 64,
            "protocol": protocol,
            "ports": ports,
            "zeek": (state, history),
            "timed": [(at / 2 + n / 64, own) for n, own in enumerate(packets)],
            "packets": [len(side) for side in sides],
            "bytes": [sum(len(packets[n]) for n in side) for side in sides],
            "frames": [sum(len(packets[n]) + 14 for n in side) for side in sides],
            "flags": ["".join({*"".join(steps[n].upper() for n in side)}) for side in sides],
        }


def moment(seconds, zone=UTC):
    return datetime.fromtimestamp(START + seconds, zone)


def zeek_rows():
    for own in connections():
        ends = [CLIENT, own["ports"][0], SERVER, own["ports"][1], own["protocol"]]
        sizes = [own[name][side] for side in (0, 1) for name in ("packets", "bytes")]
        yield [START + own["start"], "C#1", *ends, own["duration"] or "-", *own["zeek"], *sizes]


def zeek(rows=None, fields=ZEEK_FIELDS):
    lines = [["#separator \\x09"], ["#fields", *fields.split()], *(rows or zeek_rows()), ["#close"]]
    return "".join("\t".join(map(str, line)) + "\n" for line in lines)


def zeek_json(fields=ZEEK_FIELDS, time=float):
    rows = ([time(row[0]), *row[1:]] for row in zeek_rows())
    pairs = (zip(fields.split(), row, strict=True) for row in rows)
    return "\n".join(json.dumps({key: cell for key, cell in own if cell != "-"}) for own in pairs)


def suricata():
    events, zone = [{"event_type": "stats", "stats": {}}], timezone(timedelta(hours=1))
    for own in connections():
        times = (moment(own["start"] + lag, zone) for lag in (0, own["duration"]))
        flow = dict(zip(["start", "end"], (f"{own:%FT%T.%f%z}" for own in times), strict=True))
        event = {"event_type": "flow", "src_ip": CLIENT, "dest_ip": SERVER, "flow": flow, "tcp": {}}
        for side, (long, short) in enumerate([("toserver", "ts"), ("toclient", "tc")]):
            flow |= {f"pkts_{long}": own["packets"][side], f"bytes_{long}": own["frames"][side]}
            event["tcp"][f"tcp_flags_{short}"] = f"{sum(map(FLAGS.get, own['flags'][side])):02x}"
        names = (
            ["icmp_type", "icmp_code"] if own["protocol"] == "icmp" else ["src_port", "dest_port"]
        )
        event |= {"proto": own["protocol"].upper(), **dict(zip(names, own["ports"], strict=True))}
        events += [event, event | {"event_type": "alert"}]
    return "\n".join(map(json.dumps, events))


def argus(time="%Y/%m/%d %T.%f"):
    lines = [
        "StartTime,Dur,Proto,SrcAddr,Sport,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes,SrcPkts"
    ]
    for own in connections():
        source, destination = own["ports"]
        source = "0x0008" if own["protocol"] == "icmp" else source
        destination = {0: "0x0303", 53: "domain"}.get(destination, destination)
        state = "_".join(own["flags"]) if own["protocol"] == "tcp" else "CON"
        cells = [moment(own["start"]).strftime(time), own["duration"], own["protocol"]]
        cells += [CLIENT, source, SERVER, destination, state, sum(own["packets"])]
        cells += [sum(own["frames"]), own["frames"][0], own["packets"][0]]
        lines.append(",".join(map(str, cells)))
    return "\n".join(lines)


CAPTURE = pcap([pair for own in connections() for pair in own["timed"]])
SOURCES = {
    "pcap": CAPTURE,
    "pcap packed": gzip.compress(CAPTURE),
    "zeek": zeek(),
    "zeek without history": zeek(fields=ZEEK_FIELDS.replace("history", "other")),
    "zeek reordered": zeek([*zeek_rows()][:4])
    + zeek([row[::-1] for row in zeek_rows()][4:], " ".join(ZEEK_FIELDS.split()[::-1])),
    "zeek spreadsheet": "\n".join(zeek().split("\n")[1:-2])[8:]
    .replace("\t", ";")
    .replace("ts;", "TS;"),
    "zeek json": zeek_json(),
    "zeek underscores": zeek_json(ZEEK_FIELDS.replace(".", "_")),
    "zeek iso": zeek_json(time=lambda time: f"{moment(time - START):%FT%T.%fZ}"),
    "zeek milliseconds": zeek_json(time=lambda time: int(time * 1000)),
    "suricata": suricata(),
    "argus": argus(),
    "argus day first": argus("%d.%m.%Y %T.%f"),
    "argus month first": argus("%m/%d/%y %I:%M:%S.%f %p"),
    "argus clock": argus("%T.%f"),
}


@pytest.mark.parametrize("name", SOURCES)
def test_the_same_traffic_reads_alike_from_every_source(name):
    found = read(SOURCES[name])
    assert (found.log.layout, found.log.schema, found.bad) == (name.split()[0], "connection", [])
    assert found.values == read(CAPTURE).values
    assert found.values["state"] == [own[-1] for own in TRAFFIC]
    assert found.values["service"][:3] + found.values["service"][-1:] == [
        *["http", "telnet", "other-low", "icmp-echo"]
    ]
    assert found.values["src_ip_bytes"] == [own["bytes"][0] for own in connections()]
    assert found.values["dst_count_2s"] == [1, 2, 3, 4, 3, 4, 3, 4, 3]
    assert found.shown["dst_addr"] == [SERVER] * len(TRAFFIC)
    shown = {own.name for own in found.log.columns if own.kind == "identifier"}
    assert shown == set(found.shown)


def random_rows(rng, n_rows):
    for _ in range(n_rows):
        ends = [f"10.0.0.{rng.randrange(4)}", 1, f"fe80::{rng.randrange(4)}", rng.randrange(3)]
        outcome = rng.choice([["S0", "S", 1, 40, 0, 0], ["REJ", "Sr", 1, 40, 1, 40]])
        yield [round(START + 200 * rng.random(), 6), "C", *ends, "tcp", 0, *outcome]


@pytest.mark.parametrize("chunk_bytes", [300, 1 << 20])
def test_window_counts_are_those_of_a_plain_search(rng, chunk_bytes, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk_bytes)
    rows = list(random_rows(rng, 400))
    found = read(zeek(rows)).values
    for at, row in enumerate(rows):
        short, long = (
            [own for own in rows[: at + 1] if abs(own[0] // slot - row[0] // slot) <= 1]
            for slot in (1, 30)
        )
        host = [own for own in short if own[4] == row[4]]
        source = [own for own in long if own[2] == row[2]]
        expected = {
            "dst_count_2s": len(host),
            "dst_rejected_rate_2s": np.mean([own[8] == "REJ" for own in host]),
            "dst_same_service_rate_2s": np.mean([own[5] == row[5] for own in host]),
            "service_count_2s": sum(own[5] == row[5] for own in short),
            "dst_count_60s": sum(own[4] == row[4] for own in long),
            "src_count_60s": len(source),
            "src_unanswered_rate_60s": np.mean([own[8] == "S0" for own in source]),
            "src_same_dst_rate_60s": np.mean([own[4] == row[4] for own in source]),
            "src_same_service_rate_60s": np.mean([own[5] == row[5] for own in source]),
        }
        assert {name: found[name][at] for name in expected} == pytest.approx(expected)


def test_the_order_of_a_log_leaves_the_mean_counts_alone(rng):
    rows = list(random_rows(rng, 500))
    shuffled, ordered = (read(zeek(own)).values for own in (rows, sorted(rows)))
    for name in ("dst_count_2s", "service_count_2s", "src_count_60s"):
        assert sum(shuffled[name]) == sum(ordered[name]) > len(rows)


def test_forgetting_does_not_depend_on_batches(rng, monkeypatch):
    rows = list(random_rows(rng, 1000))
    text, ordered = zeek(rows), zeek(sorted(rows))
    unlimited = read(text).values, read(ordered).values
    monkeypatch.setattr(windows, "REMEMBERED_ROWS", 256)
    whole = read(text).values
    assert (whole != unlimited[0], read(ordered).values == unlimited[1]) == (True, True)
    monkeypatch.setattr(streams, "CHUNK_BYTES", 777)
    assert read(text).values == whole


def test_forgetting_is_noted_only_when_it_can_matter(rng, monkeypatch):
    rows = [[START + 3 * at, *row[1:]] for at, row in enumerate(random_rows(rng, 1000))]
    monkeypatch.setattr(windows, "REMEMBERED_ROWS", 256)
    assert read(zeek(rows)).log.notes == []
    (note,) = read(zeek([*rows, rows[0], rows[5]])).log.notes
    assert note.startswith("2 rows came over 256 rows after") and "low window counts" in note


def test_a_sensors_header_may_be_spaced_otherwise():
    header, rows = argus().split("\n", 1)
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", header)
    assert "Src Addr" in spaced and read(f"{spaced}\n{rows}").values == read(argus()).values
    joined = ZEEK_FIELDS.title().replace("_", "").replace(".", "")
    assert read(zeek(fields=joined)).values == read(zeek_json(joined)).values == read(zeek()).values


def test_iot23_labels():
    rows = [[*row[:-1], f"{row[-1]}   Benign   -"] for row in zeek_rows()]
    rows[1][-1] = "0   Malicious   C&C"
    found = read(zeek(rows).replace("resp_ip_bytes", "resp_ip_bytes   label   detailed-label"))
    assert (found.labels[:2], found.attacks[:2]) == (["Benign", "Malicious"], ["Benign", "C&C"])


def test_argus_with_few_fields_and_plain_states():
    rows = [("REQ", 2, 120, 120), ("RST", 2, 134, 74), ("RST", 3, 190, 130), ("FIN", 9, 900, 500)]
    labels = ["From-Botnet-V42-TCP", "Background-TCP", "From-Normal-V42", "From-Botnet"]
    text = "StartTime,Dur,Proto,SrcAddr,Sport,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes,Label\n"
    for row, label in zip(rows, labels, strict=True):
        text += f"2011/08/10 09:46:59.6,1,tcp,a,1,b,odd,{','.join(map(str, row))},flow={label}\n"
    found = read(text)
    assert found.values["state"] == ["unanswered", "rejected", "reset", "closed"]
    assert found.values["src_packets"] == [2, 1, 2, 5]
    assert found.labels == ["botnet", "normal", "normal", "botnet"]
    assert len(found.log.notes) == 2


def test_unreadable_connections_are_named_and_stay_out_of_the_counts():
    lines = zeek_json().split("\n")
    bad = ["null", lines[0][:40], lines[0].replace(str(START), '"soon"').replace('".0', '"')]
    bad += [lines[0].replace("id.orig_h", "other"), '{"a":' * 5000 + "1" + "}" * 5000]
    found = read("\n".join([lines[0], *bad, *lines[1:]]))
    assert found.values == read(CAPTURE).values
    assert [row for row, _, _ in found.bad] == [2, 3, 4, 5, 6]
    assert "column 'ts': 'soon' is not a time" in found.bad[2][2]
    assert found.bad[3][2] == "column 'id.orig_h': the value is missing"
    query = {key: own for key, own in json.loads(lines[0]).items() if "id" in key or key == "ts"}
    assert (
        "'conn_state': the value is missing"
        in read(f"{lines[0]}\n{json.dumps(query | {'proto': 'udp'})}").bad[0][2]
    )
    assert "the day or the month first" in read(argus("01/02/2024 %T")).bad[0][2]


def test_a_missing_field_is_named():
    text = zeek(fields=ZEEK_FIELDS.replace("orig_pkts", "other"))
    with pytest.raises(InputError, match="has no column 'orig_pkts'"):
        read(text, kinds=read(CAPTURE).kinds)
    found = read(text)
    assert (found.log.layout, "'orig_pkts'" in found.log.notes[0]) == ("table", True)
    with pytest.raises(InputError, match="has no flow events"):
        read(suricata().replace('"event_type": "flow"', '"event_type": "dns"'))


def test_ports_are_reused_fragments_belong_and_late_captures_face_the_server():
    scripts = [(0, "S sa FA fa"), (1, "S ra"), (100, "pa A"), (200, "A"), (600, "sa")]
    timed = [
        (start + at / 100, ip_packet("tcp", (40_000, 80), step))
        for start, script in scripts
        for at, step in enumerate(script.split())
    ]
    timed += [(700, ip_packet("udp", (9999, 53), "P", fragment=0x2000))]
    timed += [(700.1, ip_packet("udp", (1, 2), "P", fragment=16))]
    found = read(pcap(timed))
    assert found.values["state"] == ["closed", "rejected", "partial", "partial", "unanswered"]
    assert found.values["src_packets"] == [2, 1, 2, 0, 2]
    assert found.shown["src_addr"] == [CLIENT] * 5


def busy_capture(rng, n_packets=3000):
    def packet():
        hosts, ports = (f"10.0.0.{rng.randrange(30)}", SERVER), (5000 + rng.randrange(9), 80)
        step = rng.choice(["S", "sa", "A", "pa", "FA", "fa", "R"])
        return ip_packet(rng.choice(["tcp", "udp", "icmp"]), ports, step, hosts)

    return pcap([(1000 * rng.random(), packet()) for _ in range(n_packets)])


def built(content, size):
    builder, flows = captures.FlowBuilder(), []
    for packets in read_packets(io.BytesIO(content), "capture"):
        for start in range(0, len(packets.rows), size):
            flows += builder.add(replace(packets, rows=packets.rows[start : start + size]))
    flows += builder.finish()
    counts = np.concatenate([own.batch.numbers["src_count_60s"] for own in flows])
    return np.concatenate([own.connections for own in flows]), counts, builder.notes


def test_flows_do_not_depend_on_how_packets_are_split(rng):
    content = busy_capture(rng)
    (whole, counts, notes), (split, split_counts, _) = (built(content, size) for size in (9999, 17))
    for field in ("start_ns", "end_ns", "source_low", "packets", "flags"):
        assert np.array_equal(whole[field], split[field])
    assert (whole["packets"].sum(), notes) == (3000, [])
    assert np.array_equal(counts, split_counts)


def test_a_full_table_ends_connections_early_and_says_so(rng, monkeypatch):
    monkeypatch.setattr(captures, "MAX_OPEN_CONNECTIONS", 16)
    ended, _, notes = built(busy_capture(rng), 100)
    assert (ended["packets"].sum(), "ended early" in notes[0]) == (3000, True)


def test_a_cut_capture_gives_its_connections_and_then_an_error(tmp_path):
    (tmp_path / "cut").write_bytes(CAPTURE[:-5])
    sizes = []
    with pytest.raises(InputError, match="truncated"):
        sizes.extend(map(len, open_log(tmp_path / "cut").batches()))
    assert sum(sizes) == len(TRAFFIC)


@pytest.mark.parametrize("name", ["zeek", "suricata", "pcap"])
def test_a_pipe_is_followed(name):
    later = pcap([(400, ip_packet("udp", (1, 2), "P"))])[24:]
    content = CAPTURE + later if name == "pcap" else (SOURCES[name] + "\n").encode()
    reading, writing = os.pipe()
    os.write(writing, content)
    with open_log(f"/dev/fd/{reading}") as log:
        batches, n_rows = log.batches(), 0
        while n_rows < len(TRAFFIC):
            n_rows += len(next(batches))
    assert n_rows == len(TRAFFIC)
    os.close(writing)
    os.close(reading)


@pytest.mark.parametrize(
    "name", ["packets_ssl2_certs", "packets_ether", "ipv6_http", "packets_ssl"]
)
def test_conversations_are_those_of_tshark(public_data, tool, name):
    content = (public_data / "scan/captures" / f"{name}.pcap").read_bytes()
    fields = "ip.src ipv6.src tcp.srcport ip.len ipv6.plen"
    command = "tshark -n -r - -Y tcp&&!icmp -T fields -e " + " -e ".join(fields.split())
    theirs, ours = Counter(), Counter()
    for line in tool(command, content).decode().splitlines():
        old, new, port, size, new_size = line.split("\t")
        theirs.update({(old or new, port, "packets"): 1})
        theirs.update({(old or new, port, "ip_bytes"): int(size or 40 + int(new_size))})
    found = read(content)
    for at in np.flatnonzero(np.array(found.values["protocol"]) == "tcp"):
        for end in ("src", "dst"):
            for measure in ("packets", "ip_bytes"):
                key = found.shown[f"{end}_addr"][at], found.shown[f"{end}_port"][at], measure
                ours[key] += found.values[f"{end}_{measure}"][at]
    assert +ours == theirs != {}
