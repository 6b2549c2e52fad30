"""The workbench's guards and jobs, through a plain HTTP client."""

import io
import json
import signal
import socket
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from benchmarks.workbench import launched
from bitsleuth.ui import wire
from bitsleuth.ui.jobs import MAX_RUNNING_JOBS

EXAMPLES = Path(__file__).parent.parent / "examples"
# The sound scheme at this size takes far longer than any test waits.
LONG_AUDIT = {"target": "gsw", "dimension": "40", "seconds": "600"}


class Client:
    def __init__(self, url, process, temporary):
        self.url, self.process, self.temporary = url, process, temporary
        self.origin, self.token = url.rstrip("/").rsplit("/", 1)
        self.port = httpx.URL(url).port
        self.http = httpx.Client(
            base_url=url, headers={"Origin": self.origin}, trust_env=False, timeout=120
        )

    @staticmethod
    def body(fields=None, files=()):
        listed = [{"slot": slot, "name": name, "size": len(data)} for slot, name, data in files]
        head = json.dumps({"fields": fields or {}, "files": listed}).encode()
        return b"".join([head, b"\n", *(data for *_, data in files)])

    def run(self, path, fields=None, files=()):
        response = self.http.post(f"api/{path}", content=self.body(fields, files))
        stream, events = io.BytesIO(response.raise_for_status().content), []

        def message():
            return stream.read(*wire.LENGTH.unpack(stream.read(wire.LENGTH.size)))

        for text in iter(message, b""):
            events.append(json.loads(text))
            events[-1]["content"] = message() if events[-1].get("has_content") else b""
        return events

    def identify(self, data, name="input"):
        return self.run("identify/examine", files=[("bytes", name, data)])

    @contextmanager
    def auditing(self):
        """Yield the worker of a long audit, which holds an upload, and then hang up."""
        body = self.body(LONG_AUDIT, [("sample", "unused", b"private")])
        with self.http.stream("POST", "api/audit/target", content=body) as response:
            pieces = response.iter_raw()
            assert b"Auditing" in next(pieces)
            children = psutil.Process(self.process.pid).children()
            yield next(each for each in children if "audit" in each.cmdline()), pieces

    def uploads(self):
        return list(self.temporary.glob("*/*/upload-*"))


@contextmanager
def client_of(temporary, *options):
    with launched(*options, temporary=temporary) as (url, process):
        yield Client(url, process, temporary)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with client_of(tmp_path_factory.mktemp("private"), "--max-upload", "4M") as client:
        yield client


def of_kind(kind, events, key):
    return [event[key] for event in events if event["kind"] == kind]


def saved(events, name):
    return next(event["content"] for event in events if event.get("name") == name)


def soon(is_true):
    deadline = time.monotonic() + 30
    while not is_true() and time.monotonic() < deadline:
        time.sleep(0.05)
    return is_true()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_it_listens_on_loopback_alone(client):
    sockets = psutil.Process(client.process.pid).net_connections()
    listening = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", client.port)]


@pytest.mark.parametrize("path", ["", "app.js", "report.css", "api/about", "api/audit/targets"])
def test_everything_needs_the_token(client, path):
    method, body = ("POST", client.body()) if "audit" in path else ("GET", None)
    assert client.http.request(method, path, content=body).status_code == 200
    for prefix in ("", f"{client.token[:-1]}/", f"{client.token}x/", "é/", f"x/{client.token}/"):
        response = client.http.request(method, f"{client.origin}/{prefix}{path}", content=body)
        assert response.status_code == 403
        assert client.token not in response.text


def test_the_host_must_be_ours(client):
    def status(host):
        headers = {"Host": host, "Origin": f"http://{host}"}
        return client.http.get("", headers=headers).status_code

    assert status(f"localhost:{client.port}") == 200
    others = [f"other.test:{client.port}", f"127.0.0.1.other.test:{client.port}", "127.0.0.1"]
    assert set(map(status, others)) == {403}


@pytest.mark.parametrize("origin", [None, "null", "http://other.test", "http://127.0.0.1:1"])
def test_a_job_must_come_from_our_page(client, origin):
    headers = {"Origin": origin} if origin else {}
    with httpx.Client(base_url=client.url, headers=headers, trust_env=False) as other:
        assert other.post("api/audit/targets", content=client.body()).status_code == 403
        assert other.get("").status_code == (403 if origin else 200)


@pytest.mark.parametrize("path", ["", "missing", "/"])
def test_every_answer_forbids_outside_content_and_referrers(client, path):
    headers = client.http.get(client.origin if path == "/" else path).headers
    policy = headers["content-security-policy"]
    sources = {word for rule in policy.split(";") for word in rule.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert sources == {"'none'", "'self'", "data:"}
    assert (headers["referrer-policy"], headers["cache-control"]) == ("no-referrer", "no-store")
    assert "set-cookie" not in headers


def test_only_static_files_and_listed_steps_are_served(client):
    for path in (
        "%2e%2e/server.py",
        "examples/..%2f..%2fserver.py",
        "examples/",
        "a%00",
        "a" * 999,
    ):
        assert client.http.get(path).status_code == 404
    assert (
        client.http.get("examples/office.pcap").content == (EXAMPLES / "office.pcap").read_bytes()
    )
    for path in ("identify/warm_up", "ballots/picture", "audit/audit_oracle"):
        assert client.http.post(f"api/{path}", content=client.body()).status_code == 404


def test_a_name_is_never_a_path(client, tmp_path):
    mine = tmp_path / "mine.txt"
    mine.write_text("what the file holds")
    for name in (str(mine), "../../mine.txt", "-"):
        record = json.loads(
            saved(client.identify(bytes(100), name), "identify.json").splitlines()[0]
        )
        assert (record["input"], record["label"]) == (name, "fill")
    files = [{"slot": "bytes", "name": "x", "size": 0, "path": str(mine)}]
    body = json.dumps({"fields": {}, "files": files, "folder": str(tmp_path)}) + "\n"
    assert b"too-short" in client.http.post("api/identify/examine", content=body).content
    assert mine.read_text() == "what the file holds"
    assert not client.uploads()


def test_audit_runs_only_built_in_targets(client, tmp_path):
    marker = tmp_path / "ran"
    fields = {"function": "zlib:compress", "command": f"touch {marker}"}
    for target, cause in (("", "nothing was given"), ("zlib:compress", "not a built-in target")):
        (error,) = of_kind("error", client.run("audit/target", fields | {"target": target}), "text")
        assert cause in error
    assert not marker.exists()


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize(
    ("body", "status"),
    [
        (Client.body(files=[("bytes", "big", bytes((4 << 20) + 1))]), 413),
        (Client.body(files=[("bytes", "many", b"")] * 1001), 413),
        (Client.body({"long": "x" * (1 << 20)}), 413),
        (Client.body(files=[("bytes", "short", b"1234")])[:-1], 400),
        (Client.body(files=[("bytes", "long", b"1234")]) + b"5", 400),
        (Client.body({"seed": 1}), 400),
        (b'{"fields": {}, "files": [{"slot": "a", "name": "b", "size": -1}]}\n', 400),
        (b"[" * 100_000 + b"\n", 400),
        (b"\xff\n", 400),
        (b"", 400),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_bad_uploads_are_refused_and_removed(client, body, status, is_chunked):
    response = client.http.post(
        "api/identify/examine", content=iter([body]) if is_chunked else body
    )
    assert response.status_code == status
    assert not client.uploads()


def test_identify_answers_as_the_command_does(client, cli, memo):
    path = EXAMPLES / "files/obfuscated.bin"
    events = client.identify(path.read_bytes(), str(path))
    records = list(map(json.loads, saved(events, "identify.json").splitlines()))
    assert records == [*cli("--json", path).records, *cli("--json", "--map", path).records]
    assert saved(events, "recovered.bin") == memo


@pytest.mark.parametrize(
    ("path", "fields", "slot", "cause"),
    [
        ("identify/examine", {"false alarms": "nan"}, "bytes", "false alarms: must be a number"),
        ("liquids/create", {"count": "2.5"}, "", "count: must be a whole number"),
        ("liquids/train", {}, "signatures", "mine.txt: line 1"),
        ("liquids/test", {}, "", "trained set: nothing was given"),
        ("audit/target", {"target": "speck", "rounds": "99"}, "", "rounds: must be from 1 to 22"),
        ("flows/rules", {}, "model", "mine.txt: "),
    ],
)
def test_bad_input_gets_one_line(client, path, fields, slot, cause):
    (error,) = of_kind("error", client.run(path, fields, [(slot, "mine.txt", b"???")]), "text")
    assert error.startswith(cause)


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("fields", "samples"),
    [
        ({"target": "speck", "rounds": "2", "game": "random"}, []),
        ({"target": "aes", "rounds": "1", "game": "key-bit", "seconds": "0.5"}, []),
        ({"target": "randu"}, []),
        ({}, [npy(np.full((99, 9, 7), bit)) for bit in (0, 1)]),
        ({}, [b"00ff\n" * 99, b"ff00\n" * 99]),
        ({"record bytes": "8"}, [bytes(999), b"\xff" * 999]),
    ],
    ids=["random", "key-bit", "generator", "arrays", "lines", "records"],
)
def test_every_kind_of_audit_has_two_diagrams(client, fields, samples):
    files = [
        (slot, slot, data) for slot, data in zip(("sample", "second sample"), samples, strict=False)
    ]
    events = client.run("audit/sample" if files else "audit/target", fields, files)
    assert of_kind("error", events, "text") == []
    assert of_kind("part", events, "html")[-1].count('alt="Persistence diagram') == 2


def test_liquids_answer_as_the_command_does(client, bitsleuth, rng, tmp_path):
    lines = ["wild = 01 ?? 03", *(f"s{n} = {rng.randbytes(60).hex()}" for n in range(6))]
    files = [("signatures", "list", "\n".join(lines).encode())]
    trained = saved(client.run("liquids/train", {"near": "3"}, files), "trained-set.npz")
    (tmp_path / "set").write_bytes(trained)
    files, fields = [("trained set", "set", trained)], {"stream": "0 2-7*5 0", "changed": "6"}
    events = client.run("liquids/test", fields, files)
    options = [word for name, value in fields.items() for word in (f"--{name}", value)]
    (record,) = bitsleuth("liquid", "test", "set", *options, "--json").records
    assert json.loads(saved(events, "liquid-test.json")) == record
    votes, n_misses = of_kind("part", events, "html")[2], record["vote"]["misses"]
    assert 0 < n_misses < 30
    assert (votes.count(">miss<"), votes.count(">hit<")) == (n_misses, 30 - n_misses)
    assert votes.count(">2  s0<") == 5
    (error,) = of_kind("error", client.run("liquids/test", {"stream": "1"}, files), "text")
    assert "wild, is no plain string" in error


def test_hanging_up_ends_the_work_and_identify_never_waits(client, memo):
    with client.auditing() as (worker, _):
        (upload,) = client.uploads()
        modes = [stat.S_IMODE(each.stat().st_mode) for each in (upload, *upload.parents[:2])]
        assert modes == [0o600, 0o700, 0o700]
        assert "plain" in of_kind("part", client.identify(memo), "html")[0]
        assert not has_ended(worker)
    assert soon(lambda: has_ended(worker) and not client.uploads())
    assert of_kind("targets", client.run("audit/targets"), "targets")


def test_a_worker_that_dies_is_reported(client):
    with client.auditing() as (worker, pieces):
        worker.kill()
        assert b"The work stopped short" in b"".join(pieces)


def test_jobs_are_limited_and_broken_uploads_removed(client):
    body = client.body(files=[("bytes", "unfinished", b"12")])
    head = (
        f"POST /{client.token}/api/identify/examine HTTP/1.1\r\nOrigin: {client.origin}\r\n"
        f"Host: 127.0.0.1:{client.port}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    callers = [
        socket.create_connection(("127.0.0.1", client.port)) for _ in range(MAX_RUNNING_JOBS)
    ]
    for caller in callers:
        caller.sendall(head.encode() + body[:-1])
    assert soon(lambda: len(client.uploads()) == MAX_RUNNING_JOBS)
    assert client.http.post("api/identify/examine", content=body).status_code == 429
    for caller in callers:
        caller.close()
    assert soon(lambda: not client.uploads())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_or_logged_however_it_ends(client, tmp_path, capfd, ending):
    with client_of(tmp_path) as own, own.auditing():
        assert own.token != client.token
        workers = psutil.Process(own.process.pid).children()
        assert not any(own.token in word for each in workers for word in each.cmdline())
        own.process.send_signal(ending)
        assert own.process.wait(30) == (0 if ending == signal.SIGINT else -ending)
        assert own.process.stdout.read() == b""
    assert soon(lambda: all(map(has_ended, workers)) and not any(tmp_path.iterdir()))
    assert capfd.readouterr().err == ""


def test_opening_a_browser_keeps_the_token_off_its_command_line(tmp_path, monkeypatch):
    browser, told = tmp_path / "browser", tmp_path / "told"
    browser.write_text(f'#!/bin/sh\necho "$1" > {told}.part && mv {told}.part {told}\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    with client_of(tmp_path, "--open") as own:
        assert soon(told.exists)
        assert own.token not in told.read_text()
        assert own.url in Path(told.read_text().strip().removeprefix("file://")).read_text()


def test_a_port_in_use_gets_one_line(client, bitsleuth):
    done = bitsleuth("ui", "--port", client.port)
    cause = "address already in use; choose another with --port"
    assert (done.returncode, done.errors) == (2, [f"bitsleuth: port {client.port}: {cause}"])


def test_without_the_extra_it_says_how_to_install_it():
    script = "import sys; sys.modules['starlette'] = None; from bitsleuth.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "ui"], capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert line.endswith("pip install '.[ui]'")
