import base64
import os
import random
import threading
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsleuth.core.errors import InputError, UsageError
from bitsleuth.readers import bitstreams
from bitsleuth.readers.bitstreams import BitStream
from bitsleuth.readers.files import Source

DATA = random.Random(1).randbytes(9000)
BITS = "".join(f"{byte:08b}" for byte in DATA)
WORDS = [int.from_bytes(DATA[start : start + 4]) for start in range(0, len(DATA), 4)]


def read_all(content, format="auto"):
    content = content.encode() if isinstance(content, str) else content
    with BitStream(Source("saved", content=content), format) as stream:
        return stream.format, stream.read(1 << 30), stream.spare_bits


def wrapped(text, width, end="\n"):
    return "".join(text[start : start + width] + end for start in range(0, len(text), width))


SPELLINGS = {
    "plain": ("hex", DATA.hex()),
    "upper case, CRLF": ("hex", wrapped(DATA.hex().upper(), 64, "\r\n")),
    "odd width": ("hex", wrapped(DATA.hex(), 75)),
    "colons": ("hex", DATA.hex(":")),
    "dashes": ("hex", DATA.hex("-")),
    "C array": ("hex", "{" + ", ".join(f"0x{byte:02X}" for byte in DATA) + "};\n"),
    "words": ("hex", "\n".join(f"0X{word:08x}" for word in WORDS)),
    "bits": ("bits", BITS),
    "indented bits": ("bits", wrapped(BITS, 25, "\r\n   ")),
    "list of bits": ("bits", str(list(map(int, BITS)))),
    "prefixed bits": ("bits", " ".join(f"{byte:#010b}" for byte in DATA)),
}


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_saved_text_reads_like_the_clean_file(spelling, encoding, monkeypatch):
    monkeypatch.setattr(bitstreams, "_CHUNK_BYTES", 1001)
    format, text = SPELLINGS[spelling]
    assert read_all(text.encode(encoding)) == (format, DATA, "")
    assert read_all(text.encode(encoding), format) == (format, DATA, "")


@pytest.mark.parametrize("command", ["xxd -p", "od -An -v -tx1", "basenc --base2msbf"])
def test_real_tools(tool, command):
    assert read_all(tool(command, DATA))[1] == DATA


@pytest.mark.parametrize("command", ["xxd", "od -tx1", "od -Ax -tx2", "hexdump -C"])
def test_offsets_are_not_taken_for_data(tool, command):
    with pytest.raises(InputError, match="column of offsets"):
        read_all(tool(command, DATA))


def test_poor_binary_data_is_raw():
    poor = [bytes([byte]) * 5000 for byte in range(256)]
    poor += [b"", bytes(byte & 0x7F for byte in DATA), bytes(byte & 1 for byte in DATA)]
    poor += [mark + DATA for mark in (b"", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")]
    for data in poor:
        assert read_all(data) == ("raw", data, "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (base64.encodebytes(DATA), "base64"),
        (base64.urlsafe_b64encode(DATA), "base64"),
        ("\n".join(map(str, WORDS)), "decimal"),
        ("\n".join(f"{word / 2**32:e}" for word in WORDS), "decimal"),
        ("It was a bright cold day, and the clocks were slow. " * 50, "is text"),
        (" ".join(map(hex, DATA)), "leading zeros"),
        ("\n".join(f"{word:x}" for word in WORDS), "leading zeros"),
        ("\n".join(f"{word:b}" for word in WORDS), "leading zeros"),
    ],
    ids=range(8),
)
def test_other_text_is_refused_unless_raw(content, cause):
    with pytest.raises(InputError, match=f"saved: .*{cause}.*--format raw"):
        read_all(content)
    assert len(read_all(content, "raw")[1]) == len(content)


@pytest.mark.parametrize("line", [2, 250])
@pytest.mark.parametrize(("digits", "stray"), [(DATA.hex(), "g"), (BITS, "a")], ids=["hex", "bits"])
def test_a_bad_character_is_located(digits, stray, line, monkeypatch):
    monkeypatch.setattr(bitstreams, "_CHUNK_BYTES", 7)
    text, place = wrapped(digits, 64), (line - 1) * 65 + 40
    with pytest.raises(InputError, match=f"line {line}, column 41 has '{stray}'"):
        read_all(text[:place] + stray + text[place:])


def test_half_a_hex_byte_is_spare():
    assert read_all("c0ffee5\n") == ("hex", b"\xc0\xff\xee", "0101")


@given(st.text("01", max_size=200), st.integers(1, 9))
def test_no_bit_is_lost_whatever_the_read_size(bits, n_bytes):
    with BitStream(Source("saved", content=bits.encode()), "bits") as stream:
        data = b"".join(iter(lambda: stream.read(n_bytes), b""))
        assert "".join(f"{byte:08b}" for byte in data) + stream.spare_bits == bits
        assert len(stream.spare_bits) < 8


def test_an_endless_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")

    def write():
        with suppress(BrokenPipeError), open(pipe, "w") as out:
            while True:
                out.write(DATA.hex())

    threading.Thread(target=write, daemon=True).start()
    with BitStream(Source(str(pipe))) as stream:
        assert [stream.read(len(DATA)) for _ in range(50)] == [DATA] * 50


def test_bad_names(tmp_path):
    with pytest.raises(UsageError, match="octal: is not a format"):
        BitStream(Source("saved"), "octal")
    with pytest.raises(InputError, match="no such file"), BitStream(Source(str(tmp_path / "no"))):
        pass
