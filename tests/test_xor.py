import base64
import struct
from pathlib import Path

import numpy as np
import pytest

from benchmarks.samples import with_key, zero_heavy
from bitsleuth.identify import identify


@pytest.mark.parametrize("operation", ["xor", "add"])
@pytest.mark.parametrize("key_bytes", range(1, 65))
def test_every_key_length_over_text(rng, prose, operation, key_bytes):
    key = rng.randbytes(key_bytes)
    text = prose[1000 * key_bytes :][:2000]
    result = identify(with_key(text, key, operation))
    assert (result.family, result.label) == ("xor", f"repeating-{operation}")
    assert (result.details["key_hex"], result.details["period"]) == (key.hex(), key_bytes)
    assert result.details["plaintext"] == text.decode()


def test_every_single_byte_key(memo):
    for key in range(1, 256):
        assert identify(with_key(memo[:120], bytes([key]))).content == memo[:120], key


@pytest.mark.parametrize("operation", ["xor", "add"])
@pytest.mark.parametrize(
    "key", [b"\x5a", b"pass", b"\x00\x00\x13\x37", bytes(range(90, 114)), bytes(range(64))]
)
def test_keys_over_a_real_executable(key, operation):
    program = Path("/bin/sh").read_bytes()[:300_000]
    result = identify(with_key(program, key, operation))
    assert result.content == program
    assert result.details["plaintext_type"] == identify(program).label


@pytest.mark.parametrize("key", [b"A", b"secret", bytes(range(200, 237))])
def test_keys_over_zero_heavy_data(rng, key):
    for _ in range(10):
        data = zero_heavy(rng, 4000)
        result = identify(with_key(data, key))
        assert result.content == data
        assert result.confidence <= 0.5, "nothing tells XOR from add here"


@pytest.mark.parametrize(
    "spell",
    [bytes.upper, base64.b64encode, lambda text: text.decode().encode("utf-16-le")],
    ids=["capitals", "base64", "utf-16"],
)
def test_other_kinds_of_plaintext(rng, prose, spell):
    text = spell(prose[:1500])
    assert identify(with_key(text, rng.randbytes(6))).content == text


def test_the_shortest_key_is_reported(memo):
    assert identify(with_key(memo, b"abcabcabcabc")).details["key"] == "abc"


def test_ten_bytes_under_six_cannot_be_decided():
    assert identify(with_key(b"attack now", b"\x91\x07\xe3\x5c\x18\xaa")).family == "too-short"


@pytest.mark.parametrize(
    "data",
    [
        b"".join(struct.pack("<IHH", n, 7, 0x1234) for n in range(500)),
        np.linspace(1, 2, 700, dtype="<f4").tobytes(),
        b"\xc8" * 300,
        b"\xff" * 3000 + bytes(range(200)),
        np.random.default_rng(1).integers(0, 26, 2000, np.uint8).tobytes(),
    ],
    ids=["table", "floats", "fill", "flash", "narrow"],
)
def test_structure_without_a_key_gets_none(data):
    assert identify(data).family in ("unknown", "file", "plain")


def listings(rng):
    addresses = (f"10.{rng.randrange(256)}.0.{n}:{rng.randrange(65536)}\n" for n in range(200))
    accounts = (
        f"{n}:x:{rng.randrange(99)}:7:{n}:/var/{n}:/bin/sh\n" for n in ("lp", "mail", "irc") * 9
    )
    settings = (
        b"http://update.example/check",
        b"Agent/5.0 (Desktop)",
        b"admin",
        b"C:\\Temp\\log.txt",
    )
    return [
        "".join(addresses).encode(),
        "".join(accounts).encode(),
        "".join(f"{n}\n" for n in range(2000)).encode(),
        "".join(f"{rng.randbytes(32).hex()}  file{n}.txt\n" for n in range(30)).encode(),
        b"".join(setting.ljust(64, b"\0") for setting in settings * 4),
    ]


@pytest.mark.parametrize("key", [b"Z", b"\xaa", b"secret", b"\x91\xa2\xb3\xc4"])
def test_listings_and_padded_strings(rng, memo, key):
    for data in [*listings(rng), memo + bytes(1500)]:
        assert identify(data).family in ("plain", "file")
        assert identify(with_key(data, key)).content == data


def test_dates_and_other_scripts_hide_no_key(rng, memo):
    dates = "".join(f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}\n" for _ in range(200))
    strings = "\0".join(
        rng.choices(["файл", "не", "найден", "ошибка", "чтения", "нет", "доступа"], k=300)
    ).encode()
    for data in (dates, strings, memo.decode().encode("utf-32")):
        assert not identify(data).is_recovered


@pytest.mark.parametrize(
    "key", [b"\x9d", b"key", b"\x13\x88\xe1\x5b\x70", b"winter!", b"0123456\xf7"]
)
def test_a_plaintext_that_repeats(memo, key):
    for phrase in (b"The quick brown fox jumps over the lazy dog. ", memo[:58], memo[:100], memo):
        assert identify(with_key(phrase * 20, key)).content == phrase * 20, phrase


def test_a_key_that_nearly_repeats(prose):
    key = b"password1password2"
    assert identify(with_key(prose[:1500], key)).details["key"] == key.decode()


def test_a_shifted_alphabet_is_not_taken_for_an_added_key():
    assert identify("Khoor Zruog, wklv lv d Fdhvdu flskhu zlwk lwv vsdfhv nhsw").label == "caesar"


def test_lines_that_nearly_repeat_are_not_respelled_by_a_key(rng):
    for _ in range(40):
        lines = (f"app.web.req_{rng.randrange(10)}:{rng.randrange(1000)}|ms\n" for _ in range(6))
        assert identify("".join(lines).encode()).family == "plain"
