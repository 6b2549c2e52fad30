"""How fast each layout of flow log is read, and in how much memory. Run it on an idle machine."""

import gzip
import json
import random
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.speed import peak_megabytes
from benchmarks.tables import print_table
from bitsleuth.readers.logs import open_log

_ROWS = 400_000
_READ = (
    "import sys; from bitsleuth.readers.logs import open_log; "
    "sum(map(len, open_log(sys.argv[1]).batches()))"
)
_ZEEK_FIELDS = """ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes
    resp_bytes conn_state missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes"""


def _repeated(path: Path, has_header: bool) -> bytes:
    lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    rows = lines[has_header:]
    return b"".join(lines[:has_header] + (rows * (_ROWS // len(rows) + 1))[:_ROWS])


def _traffic(rng: random.Random) -> Iterator[tuple[float, str, int, str, int, float, int]]:
    """Yield 500 connections a second among thousands of hosts, the hard case for windows."""
    for row in range(_ROWS):
        source, destination = (
            f"{net}.0.{rng.randrange(20)}.{rng.randrange(256)}" for net in (10, 198)
        )
        port = rng.choice([53, 80, 443, rng.randrange(1, 65536)])
        start, duration = 1.7e9 + row / 500 - rng.random(), rng.random()
        yield start, source, rng.randrange(1024, 65536), destination, port, duration, row % 90 + 1


def _zeek_rows(rng: random.Random) -> Iterator[list[object]]:
    for start, source, own_port, destination, port, duration, n in _traffic(rng):
        ends = [f"C{rng.getrandbits(64):x}", source, own_port, destination, port, "tcp", "http"]
        sizes = [n * 99, n * 999, "SF", 0, "ShADadFf", n, n * 139, n, n * 1039]
        yield [round(start, 6), *ends, round(duration, 6), *sizes]


def _zeek(rng: random.Random) -> bytes:
    rows: list[Sequence[object]] = [["#fields", *_ZEEK_FIELDS.split()], *_zeek_rows(rng)]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


def _json_lines(records: Iterator[dict[str, object]]) -> bytes:
    return "".join(json.dumps(own, separators=(",", ":")) + "\n" for own in records).encode()


def _zeek_json(rng: random.Random) -> bytes:
    names = _ZEEK_FIELDS.split()
    return _json_lines(dict(zip(names, row, strict=True)) for row in _zeek_rows(rng))


def _moment(seconds: float) -> str:
    return str(np.datetime64(int(seconds * 1e6), "us"))


def _suricata(rng: random.Random) -> bytes:
    def events() -> Iterator[dict[str, object]]:
        for start, source, own_port, destination, port, duration, n in _traffic(rng):
            first, last = (f"{_moment(start + own)}+0000" for own in (0, duration))
            flow: dict[str, object] = {"start": first, "end": last, "state": "closed"}
            for side in ("toserver", "toclient"):
                flow |= {f"pkts_{side}": n, f"bytes_{side}": 153 * n}
            yield {
                "timestamp": last,
                "flow_id": rng.getrandbits(50),
                "event_type": "flow",
                "src_ip": source,
                "src_port": own_port,
                "dest_ip": destination,
                "dest_port": port,
                "proto": "TCP",
                "app_proto": "tls",
                "flow": flow,
                "tcp": dict.fromkeys(["tcp_flags", "tcp_flags_ts", "tcp_flags_tc"], "1b"),
            }

    return _json_lines(events())


def _argus(rng: random.Random) -> bytes:
    lines = ["StartTime,Dur,Proto,SrcAddr,Sport,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes\n"]
    for start, source, own_port, destination, port, duration, n in _traffic(rng):
        moment = _moment(start).replace("-", "/").replace("T", " ")
        ends = f"{source},{own_port},{destination},{port}"
        lines.append(f"{moment},{duration:.6f},tcp,{ends},FSPA_FSPA,{2 * n},{999 * n},{99 * n}\n")
    return "".join(lines).encode()


def _capture(rng: random.Random) -> bytes:
    """Each connection is a SYN and the RST that answers it."""
    records = [struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 101)]
    for row, (_, source, own_port, destination, port, _, _) in enumerate(_traffic(rng)):
        client, server = (bytes(map(int, own.split("."))) for own in (source, destination))
        for ends in ((client, server, own_port, port, 2), (server, client, port, own_port, 20)):
            records.append(struct.pack("<4I", 1_700_000_000 + row // 500, row % 500, 40, 40))
            records.append(
                struct.pack(">BxH5xB2x4s4sHH8xBB6x", 0x45, 40, 6, *ends[:4], 80, ends[4])
            )
    return b"".join(records)


def _rate(read: Callable[[Path], object], path: Path) -> str:
    """Return the best of three, by the clock and by the time of all cores together."""
    times = []
    for _ in range(3):
        start = time.perf_counter(), time.process_time()
        read(path)
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    elapsed, busy = np.min(times, axis=0)
    return f"{_ROWS / elapsed / 1000:,.0f}k/s ({_ROWS / busy / 1000:,.0f}k a CPU second)"


def _ours(path: Path) -> None:
    if sum(map(len, open_log(path).batches())) < 0.999 * _ROWS:
        raise AssertionError(f"{path.name} lost rows")


def _pandas(path: Path) -> None:
    import pandas  # type: ignore[import-untyped,unused-ignore]

    if path.suffix == ".json":
        chunks = pandas.read_json(path, lines=True, chunksize=_ROWS // 10)
    else:
        chunks = pandas.read_csv(path, sep="\t" if path.suffix == ".log" else ",", chunksize=50_000)
    sum(map(len, chunks))


def log_speed(rng: random.Random, data: Path, _: int) -> None:
    """Read each layout beside pandas, which only parses: it makes no states or window counts."""
    flows = data / "flows"
    makers: dict[str, Callable[[], bytes]] = {
        "kdd.csv": lambda: _repeated(flows / "kdd99/kddcup.data_10_percent.gz", False),
        "kdd.csv.gz": lambda: gzip.compress(makers["kdd.csv"](), 6),
        "unsw.csv": lambda: _repeated(flows / "unsw-nb15/UNSW_NB15_training-set.csv.gz", True),
        "cicflowmeter.csv": lambda: _repeated(flows / "cicids2017/f1.csv.gz", True),
        "zeek.log": lambda: _zeek(rng),
        "zeek.json": lambda: _zeek_json(rng),
        "suricata.json": lambda: _suricata(rng),
        "argus.csv": lambda: _argus(rng),
        "capture.pcap": lambda: _capture(rng),
    }

    def rows(folder: Path) -> Iterator[Sequence[str]]:
        for name, make in makers.items():
            path = folder / name
            path.write_bytes(make())
            has_peer = find_spec("pandas") and path.suffix != ".pcap"
            memory = peak_megabytes([sys.executable, "-c", _READ, path])
            peer = _rate(_pandas, path) if has_peer else "-"
            yield name, _rate(_ours, path), peer, f"{memory:.0f} MB"
            path.unlink()

    with tempfile.TemporaryDirectory() as folder:
        print_table((f"{_ROWS:,} rows of", "bitsleuth", "pandas", "Memory"), rows(Path(folder)))
