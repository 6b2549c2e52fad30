import base64
import gzip
import hashlib
import random
import re
import stat
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsleuth.core.results import Result
from bitsleuth.identify import identify
from bitsleuth.identify.result import verdict
from bitsleuth.render.document import Fields, Heading, Picture, Strip, Swatch, Table, Verbatim
from bitsleuth.render.html import Page, fragment
from bitsleuth.render.identify import layout
from bitsleuth.render.masking import masked

EXAMPLES = Path(__file__).parent.parent / "examples"
GREY = Swatch((9, 9, 9), "?")


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def everything(text):
    parts = [
        Heading(text, text, GREY, text),
        Fields([(text, [text, Verbatim(text)])]),
        Table([text], [[text]], 0),
        Strip(text, [(5, text)], {text: GREY}),
        Picture(text, b"<svg/>"),
    ]
    return fragment(parts, text)


@given(
    st.lists(st.sampled_from(["<b>", '"', "' x='", "&lt;", "</dd>", "\u202e", "\x1b"]) | st.text())
)
def test_text_stays_text(pieces):
    html = everything("x" + "".join(pieces))
    assert Parsed(html).tags == Parsed(everything("x")).tags
    assert html.replace("\n", "").isprintable()


def test_direction_marks_and_lone_surrogates_are_spelled_out():
    html = Page("x").add(Result(input="a\u202eb\udcff", error="is bad"), ()).to_html()
    assert r"a\u202eb\udcff" in html.encode().decode()


def test_the_policy_allows_the_pages_own_style_and_nothing_else():
    html = Page("x").to_html()
    style = re.search("<style>(.*)</style>", html, re.DOTALL)[1]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert f"default-src 'none'; img-src data:; style-src 'sha256-{digest}';" in html
    assert "url(" not in style


def test_a_classical_key_is_masked_in_the_evidence_too():
    result = identify((EXAMPLES / "cryptogram.txt").read_bytes())
    rival = next(each for each in result.evidence if "the key is " in each).split()[-1]
    secrets = [result.details["key"], rival, result.details["plaintext"][:20]]
    assert all(secret in fragment(layout(result)) for secret in secrets)
    assert not any(secret in fragment(layout(masked(result))) for secret in secrets)


@pytest.mark.parametrize(
    "data",
    [b"a secret of the house", bytes([0xFF]) * 99, random.Random(1).randbytes(900) + b"\xff" * 900],
    ids=["text", "fill", "commonest byte"],
)
def test_what_was_peeled_is_masked(data):
    result = identify(gzip.compress(data))
    assert re.search("secret|0xff", fragment(layout(result)))
    assert not re.search("secret|0xff", fragment(layout(masked(result))))


def test_a_title_above_a_cipher_is_masked():
    text = b"Orders for the night shift:\n" + (EXAMPLES / "cryptogram.txt").read_bytes()
    result = identify(gzip.compress(text))
    assert "Orders for" in fragment(layout(result))
    assert "Orders for" not in fragment(layout(masked(result)))


def test_a_ciphers_unlisted_details_are_masked():
    result = verdict("weak-stream", "lcg", ["found"], {"seed": 987654, "generator": "msvc"})
    html = fragment(layout(masked(result)))
    assert "987654" not in html
    assert "msvc" in html


COMMANDS = {
    "map": (["identify", "--map", EXAMPLES / "firmware.img"], "repeating-xor", 0),
    "oracle": (["audit", "oracle", "--target", "gsw-no-mod-q"], "leak", 2),
    "nist": (["audit", "nist", "--format", "raw", EXAMPLES / "firmware.img"], "frequency", 0),
    "too little": (["audit", "stream", "-"], "insufficient data", 0),
}


def check_page(path, words, n_plots):
    page = Parsed(path.read_text())
    assert words in page.text
    assert [each[:19] for each in page.addresses] == ["data:image/svg+xml;"] * n_plots
    assert "script" not in dict(page.tags)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("name", COMMANDS)
def test_commands_write_private_self_contained_pages(name, bitsleuth, tmp_path):
    arguments, words, n_plots = COMMANDS[name]
    bitsleuth(*arguments, "--html", "out.html", stdin=bytes(range(0, 256, 4)))
    check_page(tmp_path / "out.html", words, n_plots)


def test_lab_compare_writes_a_page(lab, modes, tmp_path):
    lab("compare", modes, "--features", "blocks", "--classifier", "lvq", "--html", "out.html")
    check_page(tmp_path / "out.html", "aes-ecb", 3)


def test_flows_evaluate_writes_a_page(bitsleuth, tmp_path):
    from bitsleuth import flows

    flows.train(EXAMPLES / "logs/monday.log.gz")[0].save(tmp_path / "model.npz")
    log = EXAMPLES / "logs/wednesday.log.gz"
    bitsleuth("flows", "evaluate", "model.npz", log, "--html", "out.html")
    check_page(tmp_path / "out.html", "exfiltration", 2)


def test_identify_masks_unless_asked_and_reports_errors(cli, tmp_path):
    cli("--text", "YSBzZWNyZXQgb2YgdGhlIGhvdXNl", "--html", "masked.html")
    cli("--text", "YSBzZWNyZXQgb2YgdGhlIGhvdXNl", "--html", "shown.html", "--reveal")
    assert "a secret" not in (tmp_path / "masked.html").read_text()
    assert "a secret" in (tmp_path / "shown.html").read_text()
    assert cli("missing", "--html", "out.html").returncode == 2
    check_page(tmp_path / "out.html", "cannot be read", 0)


@pytest.mark.parametrize(
    "options", [["--html", "in"], ["--html", "."], ["--map", "--plot", "a.svg", "--html", "a.svg"]]
)
def test_an_unsafe_name_is_refused(options, cli, tmp_path):
    (tmp_path / "in").write_bytes(b"kept")
    done = cli("in", *options)
    assert (done.returncode, len(done.errors), done.stdout) == (2, 1, b"")
    assert (tmp_path / "in").read_bytes() == b"kept"
