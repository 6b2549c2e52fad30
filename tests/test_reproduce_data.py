import gzip
import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from numpy.testing import assert_array_equal

from bitsleuth.core.errors import BitsleuthError, InputError, UsageError
from bitsleuth.reproduce import downloading
from bitsleuth.reproduce.datasets import DataFolder
from bitsleuth.reproduce.liquids import CLAMAV
from bitsleuth.reproduce.tables import ECOLI, GLASS, IONOSPHERE, KDD, LETTERS

# Made-up values, in the shape of the published set.
GLASS_TEXT = "".join(
    f"{n + 1}," + f"1.{n:04}," * 9 + "123567"[n % 6] + "\n" for n in range(214)
).encode()


@pytest.fixture
def publisher(monkeypatch):
    """Serve one file on loopback. `serve` returns Glass, with that server's address."""
    monkeypatch.setenv("no_proxy", "*")
    reply, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(reply["status"])
            self.send_header("Content-Length", str(len(reply["body"]) + reply["missing"]))
            self.end_headers()
            self.wfile.write(reply["body"])

        def log_message(self, *_):
            pass

    def serve(body=GLASS_TEXT, status=200, missing=0, **changes):
        reply.update(body=body, status=status, missing=missing)
        return replace(GLASS, url=f"http://127.0.0.1:{server.server_port}/glass.data", **changes)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        serve.asked = asked
        yield serve
        server.shutdown()


def test_data_is_downloaded_once_and_only_when_asked(publisher, tmp_path):
    wanted = publisher(sha256=hashlib.sha256(GLASS_TEXT).hexdigest())
    for folder in (DataFolder(), DataFolder(tmp_path)):
        with pytest.raises(InputError, match=r"UCI Glass: .*glass\.data.*--download"):
            folder.load(wanted)
    assert publisher.asked == []
    for _ in range(2):
        assert DataFolder(tmp_path / "new", may_download=True).load(wanted)[0].shape == (214, 9)
    assert publisher.asked == ["/glass.data"]
    assert [path.read_bytes() for path in (tmp_path / "new").iterdir()] == [GLASS_TEXT]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"status": 404}, "cannot be downloaded: Not Found"),
        ({"missing": 5}, "cut short"),
        ({"max_bytes": 1024}, "is over 1 KiB"),
        ({"sha256": "0" * 64}, "SHA-256"),
        ({"body": b"<html>Please sign in</html>"}, "was not saved"),
        ({"body": GLASS_TEXT.replace(b",7\n", b",8\n")}, "not those of the published set"),
        ({"body": GLASS_TEXT.partition(b"\n")[2]}, "has 213 rows"),
    ],
)
def test_a_bad_download_is_named_and_not_kept(publisher, tmp_path, reply, message):
    with pytest.raises(InputError, match=f"glass.data: .*{message}"):
        DataFolder(tmp_path, may_download=True).load(publisher(**reply))
    assert list(tmp_path.iterdir()) == []


def test_a_slow_download_is_given_up(publisher, tmp_path, monkeypatch):
    monkeypatch.setattr(downloading, "MAX_DOWNLOAD_SECONDS", -1)
    with pytest.raises(InputError, match="took over"):
        DataFolder(tmp_path, may_download=True).load(publisher())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("flows/uci/glass.data.txt.gz", gzip.compress(GLASS_TEXT)),
        ("glass+identification/glass.data", GLASS_TEXT.replace(b"\n", b".0\n")),
        (
            "glass.data",
            b"\xef\xbb\xbfGlass\r\n\r\n"
            + GLASS_TEXT.translate(bytes.maketrans(b",.", b";,")).replace(b"\n", b"\r\n"),
        ),
    ],
    ids=["mirror", "unzipped", "spreadsheet"],
)
def test_a_table_is_found_and_read_however_it_was_saved(tmp_path, name, content):
    (tmp_path / "clean").write_bytes(GLASS_TEXT)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(content)
    found, clean = DataFolder(tmp_path).load(GLASS), GLASS.read(tmp_path / "clean")
    assert_array_equal(found[0], clean[0])
    assert_array_equal(found[1], clean[1])


@pytest.mark.parametrize("wanted", [ECOLI, GLASS, IONOSPHERE, LETTERS, KDD, CLAMAV])
@pytest.mark.parametrize("content", [b"", b"\x1f\x8b\x08 cut", b"a,b,label\n1,2,x\n3,4,y\n"])
def test_another_file_under_the_name_is_refused(tmp_path, wanted, content):
    (tmp_path / wanted.name).write_bytes(content)
    with pytest.raises(BitsleuthError, match=wanted.name):
        DataFolder(tmp_path).load(wanted)


def test_the_folder_must_be_one(tmp_path):
    with pytest.raises(UsageError, match="needs --data"):
        DataFolder(None, may_download=True)
    with pytest.raises(InputError, match="is not a folder"):
        DataFolder(tmp_path / "absent")


def test_clamav_strings_are_plain_distinct_and_longest_first(tmp_path):
    lines = ["A:0:*:61626364", "B:0:*:616263??6465", "C:0:*:6162636465", "D:0:*:61626364"]
    (tmp_path / "main.ndb").write_text("\n".join(lines))
    assert DataFolder(tmp_path).load(CLAMAV) == [b"abcde", b"abcd"]


def test_the_public_tables_have_their_published_shapes(public_data):
    shapes = [DataFolder(public_data).load(each)[0].shape for each in (ECOLI, GLASS, IONOSPHERE)]
    assert shapes == [(336, 7), (214, 9), (351, 33)]
