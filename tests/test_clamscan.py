"""The same signatures and files through clamscan and through bitsleuth."""

import gzip
import re
import shutil
import struct
import subprocess

import pytest

from benchmarks import planting
from bitsleuth.scan import Scanner
from bitsleuth.scan.signatures import parse_line, read_signatures

pytestmark = pytest.mark.skipif(not shutil.which("clamscan"), reason="clamscan is not installed")

# Left to itself, clamscan searches only a normalised copy of what it takes for HTML.
CLAMSCAN = ["clamscan", "--allmatch", "--no-summary", "--disable-cache", "--normalize=no"]


@pytest.fixture
def compare(tmp_path):
    """Check that both find the same names in each file, and return them."""

    def run(lines, files):
        database, folder = tmp_path / "own.ndb", tmp_path / "files"
        database.write_text("\n".join(lines) + "\n")
        folder.mkdir()
        for number, data in enumerate(files):
            (folder / str(number)).write_bytes(data)
        command = [*CLAMSCAN, "-d", database, folder]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode in (0, 1), done.stderr
        theirs = [set() for _ in files]
        for number, name in re.findall(r"/(\d+): (.*)\.UNOFFICIAL FOUND", done.stdout):
            theirs[int(number)].add(name)
        scanner = Scanner.from_file(database)
        ours = [{scanner.names[match.index] for match in scanner.scan(data)} for data in files]
        differences = [
            (number, {"only ours": mine - peer, "only clamscan": peer - mine})
            for number, (mine, peer) in enumerate(zip(ours, theirs, strict=True))
            if mine != peer
        ]
        assert not differences
        return ours

    return run


def filled(template, rng):
    """Put fresh fixed bytes for each X, and a single one for each Y."""
    return re.sub("[XY]", lambda x: planting.filler(5 if x[0] == "X" else 1, rng).hex(), template)


def near_misses(data, start, end, rng):
    for place in rng.choices(range(start, end), k=3):
        yield data[:place] + bytes([data[place] ^ rng.choice([0x01, 0x10])]) + data[place + 1 :]
        yield data[:place] + b"\xee" + data[place:]
        yield data[:place] + data[place + 1 :]


# fmt: off
BODIES = [
    "X", "YYY", "X0000X", "0000000000X", "X??X", "??X??", "Xa?X", "X?aX", "a?X?5", "X*X", "X*X*X",
    "X{3}X", "X{127}X", "X{128}X", "X{300}X", "X{2}Y", "X{-4}X", "X{4-}X", "X{2-5}X", "X{3-3}X",
    "X{2-5}YY", "YY{1-3}X{-2}YY", "X{-20}X{-2}X", "X{1000-1002}X", "X[2-4]Y", "Y[1-3]X",
    "Y[0-2]X[3]Y", "X[1-2]?a", "X[1-4]Y{3-8}X", "X{3-8}Y[1-4]X", "X(Y|Y|Y)X", "X!(Y|Y)X",
    "X(YY|YY)X", "X!(YY|YY)X", "(Y|Y)X(YY|YY)", "X(Y|YYY)X", "(Y|YY)X", "X(Y??|a?Y{2}Y)X",
    "X(Y(Y|YY)|Y)X", "X(Y)X", "(B)X", "X(B)", "X(B)X", "(L)X", "X(L)", "X(L)X", "(W)X",
    "X(W)", "X(W)X", "X!(B)", "X!(L)", "X!(W)", "X!(B)X", "X!(L)X", "X!(W)X", "!(B)X", "!(L)X",
    "!(W)X", "X(B){2-9}(W)X",
]
# fmt: on


def test_every_construct_and_its_near_misses(compare, rng):
    lines = [f"S{number}:0:*:{filled(body, rng)}" for number, body in enumerate(BODIES)]
    files, owners = [], {}
    for signature in map(parse_line, lines):
        for _ in range(3):
            data, start, end = planting.planted(signature, rng)
            owners[len(files)] = signature.name
            data = data[start - 40 : end + 40]
            files += [data, *near_misses(data, 39, len(data) - 39, rng)]
    found = compare(lines, files)
    assert len({name for number, name in owners.items() if name in found[number]}) == len(BODIES)
    assert sum(not names for names in found) > len(files) / 3


def test_boundaries_beside_every_byte_and_at_the_ends(compare, rng):
    one, two = planting.filler(6, rng), planting.filler(6, rng)
    # clamscan 1.4.6 crashes on these files if a body begins with a negated marker.
    shapes = ["{m}{a}", "{a}{m}", "{a}!{m}", "{a}{m}{b}", "{a}!{m}{b}"]
    bodies = [
        s.format(m=m, a=one.hex(), b=two.hex()) for s in shapes for m in ("(B)", "(L)", "(W)")
    ]
    neighbours = [b"", b"\r\n", *(bytes([byte]) for byte in range(256))]
    files = [b"\xee" + near + one + near + two for near in neighbours]
    files += [b"\xee\0" + one, b"\xee\0" + one + b"\r", b"\xee\0" + one + b"\n", one + b"\0\0"]
    found = compare([f"S{number}:0:*:{body}" for number, body in enumerate(bodies)], files)
    assert len(set().union(*found)) == len(bodies)


PLAIN_OFFSETS = ["2000", "2000,7", "EOF-400", "EOF-400,7"]
HEADER_OFFSETS = ["EP+0", "EP+9,7", "EP-9", "EP-30,7", "S0+5", "S2+5,7", "SL+5", "SL+0,7"]


def test_every_offset_at_and_past_its_limits(compare, rng):
    places = [(target, offset) for target in (0, 1, 6, 9, 10) for offset in PLAIN_OFFSETS]
    places += [(target, offset) for target in (1, 6, 9) for offset in HEADER_OFFSETS]
    lines, files, expected = [], [], []
    for target, offset in places:
        for body in ("X", "X??X{2-9}X", "Y[1-3]X"):
            lines.append(f"S{len(lines)}:{target}:{offset}:{filled(body, rng)}")
            signature = parse_line(lines[-1])
            for moved in {-1, 0, signature.offset.shift, signature.offset.shift + 1}:
                files.append(planting.planted(signature, rng, moved).data)
                expected.append({signature.name} if 0 <= moved <= signature.offset.shift else set())
    assert compare(lines, files) == expected


def test_whole_sections(compare, rng):
    lines = [
        f"S{t}.{n}:{t}:SE1{s}:{filled('X', rng)}"
        for t in (1, 6, 9)
        for n, s in enumerate(["", ",2"])
    ]
    size = 2 * planting.PAGE_BYTES
    moves = [-1, 0, 100, size - 1, size, size + 1, size + 3]
    files = [
        planting.planted(parse_line(line), rng, moved).data.ljust(6 * size, b"\xee")
        for line in lines
        for moved in moves
    ]
    assert 15 <= sum(map(bool, compare(lines, files))) < len(files)


def test_kinds_of_executable_whole_and_damaged(compare, rng):
    starts, entry = range(0x1000, 0x4000, 0x1000), 0x2011
    builds = [
        planting.pe(starts, entry),
        planting.pe(starts, entry, is_wide=True),
        planting.pe(starts, 0x9000),
        planting.pe(range(0x1010, 0x4010, 0x1000), entry),
        *(planting.elf(starts, entry, wide, order) for wide in (False, True) for order in "<>"),
        planting.elf(starts, 0x9000),
        planting.mach_o(starts, entry),
        planting.mach_o(starts, 0x9000),
        planting.mach_o(starts, entry, is_wide=True),
    ]
    body = planting.filler(0x4000, rng)
    files = [head + body[len(head) :] + tail for head, tail in builds]
    files += [data[:length] for data in files for length in (0x3800, 0x2800)]
    files += [data[:4] + body[4:] for data in files[: len(builds)]]
    probes = {"*": 0x1800, "6144": 0x1800, "EOF-4000,700": 0x3200, "S0+40": 0x1028}
    probes |= {"SL+40": 0x3028, "EP+0": entry, "EP+16": entry, "EP+5000": 5000, "S7+0": 0x1000}
    lines = [
        f"T{target}.{offset}:{target}:{offset}:{body[place : place + 8].hex()}"
        for target in planting.EXECUTABLES
        for offset, place in probes.items()
    ]
    assert len(set().union(*compare(lines, files))) >= 18


def test_every_target_in_every_type_of_file(compare, rng):
    mark = planting.filler(8, rng)
    heads = [*planting.HEADS.values(), b"MZ", b"\x7fELF", b"\xfe\xed\xfa\xce", b"\xcf\xfa\xed\xfe"]
    heads += [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff\xe0", b"BM", b"II*\0", b"MM\0*", b"CWS", b"ZWS"]
    heads += [struct.pack(">II", 0xCAFEBABE, 2), b"\0\0\0\x0cjP  \r\n\x87\n", b"%PDF", b"\0MZ"]
    heads += [b"\xee" * 200 + b"%PDF-1.7\n", b"\xee" * 2000 + b"%PDX-1.7\n", b"Received: by a\n"]
    heads += [b"From a\n", b"Subject: a\n", b"X-Odd: 1\nFrom: a\nContent-Type: text/plain\n\n"]
    targets = [0, 1, 2, 4, 5, 6, 8, 9, 10, 11, 12, 20]
    lines = [f"T{target}:{target}:*:{mark.hex()}" for target in targets]
    lines += [f"L{levels}:0:*:{mark.hex()}:{levels.replace('.', ':')}" for levels in LEVELS]
    files = [head + planting.filler(1500, rng) + mark + bytes(600) for head in heads]
    found = set().union(*compare(lines, files))
    assert found == {f"T{target}" for target in targets if target not in (8, 20)} | {
        "L51",
        "L51.999",
    }


LEVELS = ["51", "51.999", "999", "20.50"]


@pytest.mark.parametrize("name", ["daily", "rfxn"])
def test_public_sets_on_planted_bytes(name, compare, public_data, rng):
    path = public_data / f"scan/{name}.ndb.gz"
    signatures = read_signatures(path).signatures
    kept = {signature.name for signature in signatures}
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    files = []
    plain = [signature.literal for signature in signatures if signature.literal]
    for first in range(0, len(plain), 50):
        for cut in (None, -1):
            files.append(b"".join(b"\xee\0" + piece[:cut] for piece in plain[first : first + 50]))
    for signature in signatures:
        if not signature.literal:
            data, start, end = planting.planted(signature, rng)
            files += [data, next(near_misses(data, start, end, rng))]
    found = set().union(*compare([line for line in lines if line.split(":")[0] in kept], files))
    # These lie at the start of a macro, which only a scanner that unpacks documents sees.
    in_macros = {s.name for s in signatures if s.target == 2 and s.offset and not s.offset.distance}
    assert found == kept - in_macros
