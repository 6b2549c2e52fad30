"""Reading files of signatures, and sizes that other scanners have stumbled on."""

import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.scan import Scanner, signatures
from bitsleuth.scan.signatures import parse_line, read_signatures

NDB = "Plain:0:*:4d5a9000\nWild:1:EP+0,4:60e8??{2-8}5d81:51:255\n"
LIST = 'magic = 4d 5a 90 00\ngreeting = "Hello" nocase\nwild = 60 e8 ?? 5d\n'


@pytest.fixture
def saved(tmp_path):
    def save(content, name="own.ndb"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def meanings(path):
    return [each._replace(line="") for each in read_signatures(path).signatures]


@pytest.mark.parametrize("text", [NDB, LIST])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "  \n\n\t"),
        lambda text: text.rstrip(),
        lambda text: "# Mine: a:b:c\n// 2027\n" + text,
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("4d", "4D").replace("e8", "E8").replace("EP", "ep"),
    ],
)
def test_files_mean_the_same_however_they_were_saved(text, resave, saved):
    assert meanings(saved(resave(text), "other")) == meanings(saved(text))


@pytest.mark.parametrize(
    "line",
    [
        "my rule = 61 62 23",
        "my rule:616223",
        "my rule,616223",
        "my rule;616223",
        "my rule\t61 62 23  # a comment: with two: colons",
        "my rule = 0x61, 0x62, 0x23",
        r"my rule = \x61\x62\x23",
        "my rule = { 61 62 23 }",
        "my rule = 61:62:23",
        'my rule = "ab#"',
        "my rule: 'ab#' # a comment",
        r'my rule = "a\x62#"',
    ],
)
def test_entries_as_people_type_them(line):
    signature = parse_line(line)
    assert (signature.name, signature.literal, signature.caseless) == ("my rule", b"ab#", False)


@pytest.mark.parametrize(
    ("line", "literal", "caseless"),
    [
        ("name 6162", b"ab", False),
        ('name "a b" NOCASE', b"a b", True),
        ("name = 6162 nocase", b"ab", True),
        ("name 10:20:30:40:50:60", b"\x10 0@P`", False),
        ('mac = " 10:20:30 "', b" 10:20:30 ", False),
        ('url = "http://a:80/"', b"http://a:80/", False),
        (r'name = "\"\\\n\0é"', b'"\\\n\0\xc3\xa9', False),
        (r"path = 'C:\new'", b"C:\\new", False),
        ('name = "6162"', b"6162", False),
    ],
)
def test_text_options_and_escapes(line, literal, caseless):
    signature = parse_line(line)
    assert (signature.literal, signature.caseless) == (literal, caseless)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Bad:0:*", "expected Name:Target"),
        ("Bad:0:*:616263:1:2:3", "expected Name:Target"),
        (":0:*:616263", "no name"),
        ("Bad:pe:*:616263", "target 'pe'"),
        ("Bad:0:soon:616263", "offset 'SOON'"),
        ("Bad:0:EP+0:616263", "needs target 1, 6 or 9"),
        ("Bad:0:*:616263:new", "functionality level"),
        ("Bad:0:*:", "two fixed bytes"),
        ("Bad:0:*:61626", "half a byte"),
        ("Bad:0:*:6162zz", "'zz' is not hex"),
        ("Bad:3:*:6162zz", "'zz' is not hex"),
        ("Bad:0:*:61??62", "two fixed bytes"),
        ("Bad:0:*:6162*", "each side of a gap"),
        ("Bad:0:*:6162{5-2}6364", "ends before it begins"),
        ("Bad:0:*:6162{a}6364", "not a gap"),
        ("Bad:0:*:6162{99999999999}6364", "over the limit"),
        ("Bad:0:*:6162[1-2]6364", "single byte"),
        ("Bad:0:*:6162[1-40]63", "past 32 bytes"),
        ("Bad:0:*:6162(63|64", "never closed"),
        ("Bad:0:*:6162|6364", "no '(' before it"),
        ("Bad:0:*:6162(63*|64)", "inside an alternative"),
        ("Bad:0:*:6162!(63|6465)", "one length"),
        ("Bad:0:*:6162" + "(" * 99 + "63" + ")" * 99, "nested over"),
        ("Bad:0:*:6162(" + "(61|62)" * 40 + ")", "over 4,096 alternatives"),
    ],
)
def test_a_malformed_signature_names_its_file_line_and_fault(line, cause, saved):
    with pytest.raises(InputError, match=rf"own\.ndb: line 4: .*{re.escape(cause)}"):
        read_signatures(saved(f"{NDB}\n{line}\n"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("4d 5a 90", "expected a name"),
        ('"unnamed"', "expected a name"),
        ('"name","6162"', "without quotes"),
        ("name =", "expected a name"),
        ("name = hello", "text"),
        ("name = 4d 5 a", "half a byte"),
        ('name = "open', "quotes do not pair"),
        ('name = ""', "empty"),
        ('name = "a" wide', "not an option"),
        (r'name = "C:\Windows"', "unknown escape"),
        ("name = 61 ?? 62 nocase", "cannot be caseless"),
    ],
)
def test_a_malformed_entry_names_its_file_line_and_fault(line, cause, saved):
    with pytest.raises(InputError, match=rf"list\.txt: line 4: .*{re.escape(cause)}"):
        read_signatures(saved(f"{LIST}{line}\n", "list.txt"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no signatures"),
        ("# only this\n", "no signatures"),
        ("rule Mine {\n  condition: true\n}\n", "YARA"),
        ("Mine;Engine:51-255,Target:0;0&1;616263;646566\n", ".ldb"),
        ("0123456789abcdef0123456789abcdef:68:Mine\n", ".hdb"),
        ("ClamAV-VDB:01 Jan 2027 00-00 +0000:1:2:3:x:y:z:4\n", "sigtool"),
        ('name = "caf\xe9"\n'.encode("latin-1"), "not UTF-8"),
        (bytes(range(14, 32)) + bytes(9) + b"\xff", "not text"),
        (gzip.compress(NDB.encode())[:-9], "truncated gzip"),
    ],
)
def test_other_files_are_named_for_what_they_are(content, cause, saved):
    with pytest.raises(InputError, match=rf"own\.ndb: .*{re.escape(cause)}"):
        read_signatures(saved(content))


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_LINE_CHARACTERS"])
def test_size_limits_apply_after_unpacking(limit, saved, monkeypatch):
    monkeypatch.setattr(signatures, limit, 1000)
    with pytest.raises(LimitError, match=r"own\.ndb"):
        read_signatures(saved(gzip.compress(b"Long:0:*:" + b"61" * 5000)))


@given(st.sampled_from(["S:0:*:6162", "S:1:", "s = "]), st.text('016a?*{}[]()|!-BLW:,"\\ x'))
def test_any_line_is_read_or_refused_cleanly(head, tail):
    try:
        signature = parse_line(head + tail)
    except InputError:
        return
    assert parse_line(signature.line) == signature


def test_what_is_left_out_is_listed_with_its_reason(saved):
    lines = ["Page:3:*:616263", "Text:7:*:616263", "Version:1:VI:616263", "Odd:99:*:616263"]
    lines += ["Later:0:*:new syntax:999", "Earlier:0:*:616263:20:50"]
    found = read_signatures(saved(NDB + "\n".join(lines)))
    assert [each.name for each in found.signatures] == ["Plain", "Wild"]
    assert [each.name for each in found.left_out] == [line.split(":")[0] for line in lines]
    assert len({each.reason for each in found.left_out}) == len(lines)


def test_a_list_from_a_spreadsheet(saved):
    found = read_signatures(saved("Name;Hex\r\none;6162\r\n;\r\ntwo;63 64\r\n", "list.csv"))
    assert [each[:3:2] for each in found.signatures] == [("one", b"ab"), ("two", b"cd")]


def test_a_folder_may_mix_formats(saved, tmp_path):
    saved(NDB, "a.ndb"), saved(LIST, "b.txt")
    assert len(read_signatures(tmp_path).signatures) == 5


@pytest.mark.parametrize(("name", "n_kept", "n_left_out"), [("daily", 194, 64), ("rfxn", 2035, 0)])
def test_public_sets_are_read_whole(name, n_kept, n_left_out, public_data):
    found = read_signatures(public_data / f"scan/{name}.ndb.gz")
    assert (len(found.signatures), len(found.left_out)) == (n_kept, n_left_out)


def test_nul_inside_a_string(saved):
    scanner = Scanner.from_file(
        saved('hex = 61 00 62\ntext = "A\\0B" nocase\nwild = 61 00 ?? 00\n')
    )
    assert [match[:3] for match in scanner.scan(b"a\0c a\0b\0")] == [
        (0, 4, 7),
        (1, 4, 7),
        (2, 4, 8),
    ]


def test_overlapping_runs_of_zeros_all_match_with_no_cap(saved):
    bodies = ["00" * 4, "00" * 40, "0000??0000"]
    scanner = Scanner.from_file(saved("".join(f"Zeros:0:*:{body}\n" for body in bodies)))
    counts = np.bincount(scanner.scan(bytes(400_000)).rows["index"])
    assert counts.tolist() == [400_001 - len(body) // 2 for body in bodies]


def test_lines_far_over_8000_characters(saved, rng):
    data = rng.randbytes(100_000)
    lines = f"Plain:0:*:{data.hex()}\nWild:0:*:{data[:500].hex()}??{data[501:].hex()}\n"
    scanner = Scanner.from_file(saved(lines))
    matches = scanner.scan(data[:-1] + b"." + data)
    assert [match[:3] for match in matches] == [(0, 100_000, 200_000), (1, 100_000, 200_000)]


def test_half_a_million_four_byte_signatures(saved):
    generator = np.random.default_rng(1)
    words = generator.choice(1 << 32, 500_000, replace=False)
    path = saved("".join(f"S:0:*:{word:08x}\n" for word in words.tolist()))
    data = generator.bytes(100_000) + words[::1000].astype(">u4").tobytes()
    windows = np.ndarray(len(data) - 3, ">u4", data, strides=1)
    rows = Scanner.from_file(path).scan(data).rows
    assert rows["start"].tolist() == np.flatnonzero(np.isin(windows, words)).tolist()
    assert (words[rows["index"]] == windows[rows["start"]]).all()
