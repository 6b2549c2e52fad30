import base64
import bz2
import codecs
import gzip
import io
import pickle
import random
import zlib
from pathlib import Path

import pytest
from Crypto.Cipher import AES

from benchmarks import traffic
from benchmarks.traffic import Sender
from bitsleuth import flows
from bitsleuth.core.errors import UsageError
from bitsleuth.readers.captures.streams import ORIGIN, Builder
from bitsleuth.readers.files import Source
from bitsleuth.scan import Scanner, chaining
from bitsleuth.triage import Settings, combine, examine, shortlist, triage
from examples.make_capture import capture, exchange, keyed, ordinary, request

EXAMPLES = Path(__file__).parent.parent / "examples"
MARK = b"the needle in question"
KEY = b"\x9c\x41\xe7\x05\x3a"


@pytest.fixture(scope="module")
def scanner():
    return Scanner.from_patterns([MARK])


@pytest.fixture(scope="module")
def background(prose):
    return [packet for each in ordinary(random.Random(3), 150, prose[:900]) for packet in each]


def run(packets, **options):
    return triage(Source("capture", content=traffic.pcap(packets)), **options)


def serious(report):
    return [finding for finding in report.findings if finding.severity != "low"]


def datagram(payload, source="10.9.9.9", port=6000):
    return traffic.ip(traffic.udp(payload, 5000, port), 17, source)


def test_ordinary_traffic_has_no_finding(background, scanner):
    report = run(background, scanner=scanner)
    assert (report.verdict, report.faults) == ("nothing-found", [])
    assert {finding.kind for finding in report.findings} == {"novel-flow"}
    assert {"tls", "http", "dns", "text"} <= set(report.screened)
    assert sum(each["streams"] for each in report.screened.values()) == report.totals["streams"]


def test_real_captures_have_no_finding(public_data):
    report = triage(public_data / "scan/captures")
    assert (report.verdict, report.faults) == ("nothing-found", [])
    assert report.totals["captures"] >= 15


CARRIERS = {
    "tcp": lambda data: Sender("10.9.9.9", destination_port=443).whole(data),
    "tiny segments": lambda data: Sender("10.9.9.9").whole(data, 7),
    "body": lambda data: Sender("10.9.9.9").whole(request("POST /", data)),
    "packed body": lambda data: Sender("10.9.9.9").whole(
        traffic.response(gzip.compress(data), "Content-Encoding: gzip", chunk_bytes=500)
    ),
    "base64": lambda data: Sender("10.9.9.9").whole(base64.b64encode(data)),
    "wrapped base64": lambda data: Sender("10.9.9.9").whole(base64.encodebytes(data)),
    "hex": lambda data: Sender("10.9.9.9").whole(data.hex().encode()),
    "bzip2": lambda data: Sender("10.9.9.9").whole(bz2.compress(data)),
    "zlib": lambda data: Sender("10.9.9.9").whole(zlib.compress(data)),
    "dns port": lambda data: [datagram(data, port=53)],
    "fragments": lambda data: traffic.fragments(datagram(data), 1480),
}


@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_hidden_signature_ranks_first(carrier, background, scanner, prose):
    packets = CARRIERS[carrier](keyed(prose[:30_000] + MARK, KEY))
    report = run(traffic.interleaved(random.Random(1), [background, packets]), scanner=scanner)
    (finding,) = serious(report)
    assert (finding.rank, finding.kind, report.faults) == (1, "hidden-signature", [])
    assert "10.9.9.9" in finding.connection
    assert finding.identification.details["key_hex"] == KEY.hex()
    assert [(hit.start, hit.inside[-1]) for hit in finding.matches] == [(30_000, "repeating-xor")]


def test_a_key_is_carried_across_a_gap(scanner, prose):
    packets = Sender().whole(keyed(prose[:20_000] + MARK, KEY), 1001)
    del packets[4]
    assert [hit.start for hit in run(packets, scanner=scanner).findings[0].matches] == [20_000]


def test_layers_under_a_cipher_are_peeled(scanner, prose):
    content = keyed(base64.b64encode(gzip.compress(prose[:5000] + MARK)), KEY)
    (finding,) = triage(Source("file", content=content), scanner=scanner).findings
    assert finding.matches[0].inside == ["repeating-xor", "base64", "gzip"]


@pytest.mark.parametrize("key", [b"\xff", KEY[:3], KEY[:4], b"8 bytes!"])
@pytest.mark.parametrize("wrapped", [bytes, base64.b64encode])
def test_gzip_under_a_key_is_found_by_its_header(key, wrapped, scanner, prose):
    content = wrapped(keyed(gzip.compress(prose[:30_000] + MARK, mtime=0), key))
    report = run(Sender().whole(content), scanner=scanner)
    (finding,) = serious(report)
    assert (finding.kind, report.faults) == ("hidden-signature", [])
    assert finding.identification.details["key_hex"] == key.hex()
    assert finding.matches[0].inside[-2:] == ["repeating-xor", "gzip"]


@pytest.mark.parametrize("key", [b" ", b"Z", b"\xff"])
def test_a_signature_confirms_a_key_of_one_byte(key, scanner, rng, prose):
    line = b'{"host": "WS-%d", "user": "alice", "cmd": "whoami", "pid": %d}\n'
    records = b"".join(line % (n, rng.randrange(1000, 9999)) for n in range(12)) + MARK
    binary = rng.randbytes(500) + MARK + bytes(600)
    for plaintext in (records, binary, base64.b64encode(prose[:900] + MARK)):
        (finding,) = triage(Source("file", content=keyed(plaintext, key)), scanner=scanner).findings
        assert finding.kind == "hidden-signature"
        assert finding.identification.details["key_hex"] == key.hex()


@pytest.mark.parametrize("wrapped", [bytes, gzip.compress])
def test_settings_above_prose_are_under_no_cipher(wrapped, memo, scanner):
    content = b"".join(b"#SYS_UID=%d\n" % (111 * n) for n in range(11)) + memo
    report = triage(Source("settings", content=wrapped(content)), scanner=scanner)
    assert (report.findings, report.faults, report.families) == ([], [], {"plain": 1})
    assert report.totals["decoded"] == (wrapped is gzip.compress)


def test_padding_confirms_no_key(rng):
    padded = Source("flash", content=rng.randbytes(500) + b"\xff" * 600)
    assert triage(padded, scanner=Scanner.from_patterns([bytes(12)])).findings == []


def test_later_content_does_not_undo_what_the_start_gave(scanner, prose, rng):
    content = base64.b64encode(keyed(MARK + prose[:9000], KEY)) + rng.randbytes(9000)
    report = run(Sender().whole(content), scanner=scanner)
    assert report.findings[0].kind == "hidden-signature"
    assert "only the first 8 KiB" in report.faults[0].error


def test_a_limit_of_the_scan_costs_no_other_finding(monkeypatch, tmp_path, prose):
    monkeypatch.setattr(chaining, "MAX_LINKS", 5)
    (tmp_path / "set.ndb").write_text(
        f"gap:0:*:61616161{{9000-9005}}62626262\nmark:0:*:{MARK.hex()}"
    )
    scanner, flood = Scanner.from_file(tmp_path / "set.ndb"), (b"aaaa" + prose[:200]) * 70_000
    packets = [*Sender().whole(b"GET " + flood, 60_000), datagram(MARK)]
    report = run([*packets, datagram(keyed(prose[:900], KEY))], scanner=scanner)
    assert [each.kind for each in report.findings] == ["obscured", "signature"]
    assert "partial matches" in report.faults[0].error
    assert not any("--near" in note for note in report.notes)
    files = [
        Source("plain", content=flood),
        Source("packed", content=gzip.compress(MARK + flood, 1)),
    ]
    report = triage(files, scanner=scanner)
    assert report.totals["identified"] == 2
    assert report.totals["bytes"] == sum(len(each.content) for each in files)
    assert ["partial matches" in each.error for each in report.faults] == [True, True]


def test_signatures_that_are_left_out_are_in_the_report(tmp_path):
    (tmp_path / "odd.ndb").write_text("odd:0:VI:61616161\n")
    (tmp_path / "mark.ndb").write_text(f"mark:0:*:{MARK.hex()}\n")
    source = Source("file", content=MARK)
    (note,) = triage(source, scanner=Scanner.from_file(tmp_path.glob("*.ndb"))).notes
    assert note.startswith("1 signature left out")
    with pytest.raises(UsageError, match="no signature"):
        triage(source, scanner=Scanner.from_file(tmp_path / "odd.ndb"))


def test_the_datagrams_of_a_connection_are_one_finding(scanner, prose):
    packets = [datagram(keyed(prose[at : at + 300] + MARK, KEY)) for at in range(0, 1500, 300)]
    packets += [datagram(b"plain " + MARK, "10.8.8.8")] * 3
    hidden, plain = run(packets, scanner=scanner).findings
    assert (hidden.count, hidden.matches[0].count) == (5, 5)
    assert (plain.kind, plain.matches[0].count) == ("signature", 3)


def test_a_flood_does_not_crowd_out_a_lone_stream_and_is_reported(prose):
    flood = [datagram(base64.b64encode(prose[at : at + 90]), "10.8.8.8") for at in range(300)]
    report = run([*flood, datagram(keyed(prose[:200], KEY))], max_suspects=8)
    assert [finding.kind for finding in serious(report)] == ["obscured"]
    assert "293 suspect streams" in report.faults[0].error


def test_a_sweep_does_not_crowd_out_a_lone_stream(prose):
    ping = b"\x08" + bytes(7) + bytes(range(8, 56))
    sweep = [traffic.ip(ping, 1, "10.8.8.8", f"10.0.{n // 250}.{n % 250}") for n in range(3000)]
    report = run([*sweep, datagram(keyed(prose[:200], KEY))], max_suspects=20)
    assert ([finding.kind for finding in serious(report)], report.faults) == (["obscured"], [])
    assert any("2,981 suspect streams not identified" in note for note in report.notes)


def test_barren_suspects_clear_the_rest_of_their_group(rng):
    # Seven-bit noise shows a period in its top bits, and is under no key.
    flood = [datagram(bytes(rng.choices(range(128), k=300))) for _ in range(60)]
    report = run(flood, max_suspects=20)
    assert (report.verdict, report.faults) == ("nothing-found", [])
    assert any("40 suspect streams not identified" in note for note in report.notes)


def test_random_datagrams_raise_nothing_and_the_unidentified_are_counted(rng):
    packets = [datagram(rng.randbytes(rng.randint(16, 400))) for _ in range(20_000)]
    report = run(packets, max_suspects=40)
    assert (report.verdict, report.faults) == ("nothing-found", [])
    assert report.screened["random"]["streams"] > 19_990
    assert any("left unidentified" in note for note in report.notes)


def test_a_cut_at_the_limit_is_a_fault(scanner, prose):
    report = run(
        Sender().whole(keyed(prose[:30_000] + MARK, KEY)), scanner=scanner, max_bytes=16_384
    )
    assert report.findings[0].kind == "obscured"
    assert "only the first 16 KiB of 29.3 KiB" in report.faults[0].error


@pytest.mark.parametrize("is_crowded", [False, True])
def test_a_stream_is_put_together_across_batches(is_crowded, monkeypatch, prose):
    if is_crowded:
        monkeypatch.setattr(shortlist, "MAX_WAITING_BYTES", 0)
    chooser, content = shortlist.Shortlist(io.BytesIO(), 4, 1 << 20), keyed(prose[:3000], KEY)
    builder, tail = Builder(), b""
    for offset in range(0, 3000, 300):
        builder.begin(7, bytes(ORIGIN.itemsize), offset, tail)
        builder.add(content[offset : offset + 300], 0)
        tail = builder.end(offset == 2700, 20)
        chooser.add(builder.take())
    (stream,) = chooser.chosen()
    assert (stream.look.label, chooser.n_hurried) == ("keyed", is_crowded)
    assert chooser.read(stream, 9999, fills_gaps=False) == content


def test_repetitive_protocols_are_no_more_than_low(rng):
    def metrics():
        numbers = [(rng.randrange(9), rng.randrange(100, 999)) for _ in range(rng.randint(4, 8))]
        return b"".join(b"app.web.req_%d:%d|ms\n" % each for each in numbers)

    silence = (bytes(rng.choices(b"\xd5\x55\xd4\x54", (6, 5, 1, 1), k=160)) for _ in range(60))
    packets = [datagram(metrics(), port=8125) for _ in range(60)]
    packets += (datagram(each, "10.8.8.8") for each in silence)
    report = run(packets, max_suspects=50)
    assert (report.verdict, report.faults) == ("nothing-found", [])
    assert {finding.kind for finding in report.findings} == {"maybe-obscured"}


def test_a_conflict_is_a_finding():
    sender = Sender()
    packets = [
        sender.syn(),
        sender.send(5, b"first"),
        sender.send(5, b"other"),
        sender.send(0, b"start"),
    ]
    assert [finding.kind for finding in run(packets).findings] == ["conflict"]


def test_a_folder_is_ranked(tmp_path, scanner, prose, rng):
    stream = rng.randbytes(600)
    files = {
        "a-text": prose[:2000],
        "b-random": rng.randbytes(2000),
        "c-ecb": AES.new(bytes(16), AES.MODE_ECB).encrypt(
            (prose[:48] + bytes(48)) * 9 + prose[:800]
        ),
        "d-packed": gzip.compress(prose[:900] + MARK),
        "e-rot13": codecs.encode(prose[:700].decode(), "rot13").encode(),
        "f-hidden": keyed(MARK + prose[:700], KEY),
        "g-reused": keyed(prose[:600], stream),
        "h-reused": keyed(prose[600:1200], stream),
        "i-empty": b"",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    report = triage([tmp_path, tmp_path / "missing"], scanner=scanner)
    assert [(Path(each.input).name, each.kind) for each in report.findings] == [
        *[("f-hidden", "hidden-signature"), ("e-rot13", "obscured"), ("d-packed", "signature")],
        *[(name, "weak-cipher") for name in ("c-ecb", "g-reused", "h-reused")],
    ]
    assert [Path(fault.input).name for fault in report.faults] == ["missing"]


def test_a_key_that_gives_only_zeros_is_low(rng):
    records = b"".join(
        rng.randbytes(rng.randint(1, 6)) + bytes(rng.randint(5, 30)) for _ in range(99)
    )
    report = triage(Source("table", content=keyed(records, KEY)))
    assert [each.kind for each in report.findings] == ["maybe-obscured"]
    assert report.verdict == "nothing-found"


def port_scan():
    return [Sender("10.6.6.6", "10.0.0.4", 50_000, port).syn() for port in range(1, 60)]


def test_a_model_scores_the_connections(background):
    model, _ = flows.train(Source("normal", content=traffic.pcap(background)))
    report = run(background + port_scan(), flows_model=model)
    assert report.findings[0].kind == "flow-alert"
    assert report.findings[0].connection.startswith("tcp 10.6.6.6:50000 > 10.0.0.4:")
    assert report.findings[0].count == 59
    assert report.totals["scored_connections"] == report.totals["connections"] == 209


def test_novelty_puts_the_odd_connection_first(background, rng):
    upload = exchange(
        Sender("10.6.6.6", "198.51.100.1", 1234, 4444), b"\x17\3\3" + bytes(900_000), b""
    )
    report = run(background + upload)
    assert report.verdict == "nothing-found"
    assert "10.6.6.6" in report.findings[0].connection


def test_a_model_of_another_schema_is_refused(rng):
    table = "a,b\n" + "".join(f"{rng.random()},{rng.random()}\n" for _ in range(99))
    model, _ = flows.train(Source("table.csv", content=table.encode()))
    with pytest.raises(UsageError, match="table schema"):
        triage(EXAMPLES / "office.pcap", flows_model=model)


def test_a_truncated_capture_keeps_its_findings(prose):
    content = traffic.pcap([*Sender().whole(keyed(prose[:900], KEY)), datagram(bytes(99))])[:-9]
    report = triage(Source("cut", content=content))
    assert report.findings[0].kind == "obscured"
    assert "truncated" in report.faults[0].error


def test_an_open_upload_is_read_and_left_open():
    upload = io.BytesIO(gzip.compress((EXAMPLES / "office.pcap").read_bytes()))
    assert len(serious(triage(upload))) == 2
    assert not upload.closed


@pytest.mark.parametrize("last_stage", ["Reading", "Scoring connections", "Identifying streams"])
def test_progress_can_cancel(last_stage, scanner):
    def on_progress(stage, done, total):
        if stage == last_stage and (done or stage != "Reading"):
            raise KeyError(stage)

    with pytest.raises(KeyError, match=last_stage):
        triage(EXAMPLES / "office.pcap", scanner=scanner, on_progress=on_progress)


def test_the_work_survives_pickling(background):
    model, _ = flows.train(Source("normal", content=traffic.pcap(background)))
    settings = Settings(scanner=Scanner.from_file(EXAMPLES / "signatures.ndb"), flows_model=model)
    for path in ("office.pcap", "files/obfuscated.bin"):
        task = (Source(str(EXAMPLES / path)), settings)
        elsewhere = pickle.loads(pickle.dumps(examine(*pickle.loads(pickle.dumps(task)))))
        assert combine([elsewhere], settings) == combine([examine(*task)], settings)


def test_the_example_is_what_its_generator_makes(memo):
    made, kept = capture(memo), (EXAMPLES / "office.pcap").read_bytes()
    # Versions of zlib may pack the same bytes differently.
    summaries = ([f.summary for f in serious(triage(io.BytesIO(each)))] for each in (made, kept))
    assert next(summaries) == next(summaries) != []
