"""Invented Zeek logs of a small office: python examples/make_connections.py examples/logs"""

import gzip
import random
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

FIELDS = [
    *("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "duration"),
    *("orig_bytes", "resp_bytes", "conn_state", "history"),
    *("orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"),
]
ATTACKS = ("scan", "guessing", "exfiltration")
START_SECONDS = 1_798_794_000
ROWS_PER_SECOND = 2

# Port, share, and the typical seconds, bytes sent and bytes received.
_SERVICES = (
    (443, 50, 2.0, 1500, 20_000),
    (53, 35, 0.02, 40, 120),
    (80, 8, 0.4, 500, 5000),
    (123, 3, 0.03, 48, 48),
    (445, 3, 8.0, 6000, 9000),
    (22, 1, 90.0, 9000, 30_000),
)
_HISTORIES = {"SF": "ShADadFf", "S0": "S", "REJ": "Sr"}

# Time, source, destination, port, state, seconds, bytes sent, bytes received and label.
Event = tuple[float, str, str, int, str, float, int, int, str]


def _ordinary(rng: random.Random, n_rows: int) -> Iterator[Event]:
    time = 0.0
    for port, _, *typical in rng.choices(_SERVICES, [each[1] for each in _SERVICES], k=n_rows):
        time += rng.expovariate(ROWS_PER_SECOND)
        seconds, sent, received = (size * rng.lognormvariate(0, 0.7) for size in typical)
        server = f"203.0.113.{rng.randint(1, 60)}" if port in (80, 443) else f"10.0.0.{port % 9}"
        state = "S0" if rng.random() < 0.01 else "SF"
        client = f"10.0.1.{rng.randint(10, 40)}"
        yield time, client, server, port, state, seconds, int(sent), int(received), "benign"


def _attack(rng: random.Random, name: str, time: float) -> Iterator[Event]:
    source = f"10.0.1.{rng.randint(50, 99)}"
    if name == "scan":
        for port in rng.sample(range(1, 1024), 40):
            time += rng.expovariate(20)
            yield time, source, "10.0.0.4", port, rng.choice(["S0", "REJ"]), 0.001, 0, 0, name
    elif name == "guessing":
        for _ in range(25):
            time += rng.expovariate(2)
            sizes = rng.randint(1100, 1300), rng.randint(1700, 1900)
            yield time, source, "10.0.0.4", 22, "SF", rng.uniform(1, 2), *sizes, name
    else:
        sizes = rng.randint(200_000_000, 900_000_000), rng.randint(4000, 9000)
        yield time, source, "198.51.100.7", 443, "SF", rng.uniform(300, 900), *sizes, name


def _cells(rng: random.Random, event: Event) -> list[object]:
    time, source, server, port, state, seconds, sent, received, label = event
    is_udp = port in (53, 123) and label == "benign"
    if state != "SF":
        seconds, sent, received = 0.001 * (state == "REJ"), 0, 0
    greeting, header = (1, 28) if is_udp else (5, 52)
    packets = [greeting + size // 1400 for size in (sent, received)]
    if state != "SF":
        packets = [1, int(state == "REJ")]
    return [
        *(f"{START_SECONDS + time:.6f}", f"C{rng.getrandbits(40):010x}"),
        *(source, rng.randint(32768, 60999), server, port, "udp" if is_udp else "tcp"),
        *(f"{seconds:.6f}", sent, received, state),
        ("Dd" if state == "SF" else "D") if is_udp else _HISTORIES[state],
        *(packets[0], sent + header * packets[0], packets[1], received + header * packets[1]),
        label,
    ]


def conn_log(seed: int, n_normal: int, attacks: Sequence[str] = (), labelled: bool = False) -> str:
    """Return a conn.log with one episode of each of `attacks` among the normal rows."""
    rng, fields = random.Random(seed), FIELDS + ["label"] * labelled
    events = list(_ordinary(rng, n_normal))
    for name in attacks:
        events += _attack(rng, name, rng.uniform(0, n_normal / ROWS_PER_SECOND))
    rows: list[list[object]] = [
        ["#fields", *fields],
        *(_cells(rng, each)[: len(fields)] for each in sorted(events)),
    ]
    head = "#separator \\x09\n#unset_field\t-\n#path\tconn\n"
    return head + "".join("\t".join(map(str, row)) + "\n" for row in rows)


def main(folder: Path) -> None:
    logs = {
        "monday": conn_log(1, 3000),
        "tuesday": conn_log(2, 1500, [*ATTACKS[:2]] * 3, labelled=True),
        "wednesday": conn_log(3, 1000, ATTACKS, labelled=True),
    }
    folder.mkdir(exist_ok=True)
    for name, text in logs.items():
        (folder / f"{name}.log.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
