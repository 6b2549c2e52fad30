import base64
import contextlib
import io
import py_compile
import sqlite3
import ssl
import sys
import tarfile
import wave
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bitsleuth.formats.filetypes import FILE_TYPES
from bitsleuth.formats.signatures import BINARY_FORMATS, TEXT_FORMATS, recognise
from bitsleuth.formats.text import as_text
from bitsleuth.identify import identify

ROOT = Path(__file__).parent.parent

# What each tool was asked for in examples/make_examples.sh.
CONTAINERS = {
    "backup.enc": ("openssl", {}),
    "message.asc": ("openpgp", {"cipher": "aes-256", "mode": "cfb-mdc"}),
    "camellia.gpg": ("openpgp", {"cipher": "camellia-128", "kdf": "s2k-iterated-sha512"}),
    "to-key.gpg": ("openpgp", {"mode": "cfb-mdc"}),
    "memo.age": ("age", {"cipher": "chacha20-poly1305", "recipients": ["X25519"]}),
    "armoured.age": ("age", {"recipients": ["X25519"]}),
    "archive.zip": ("encrypted-zip", {"cipher": "aes-256", "kdf": "pbkdf2-sha1"}),
    "zipcrypto.zip": ("encrypted-zip", {"cipher": "zipcrypto"}),
    "luks1.header": ("luks", {"cipher": "aes-xts-plain64", "kdf": "pbkdf2-sha256"}),
    "luks2.header": ("luks", {"cipher": "aes-xts-plain64", "kdf": "argon2id", "key_bits": 512}),
    "token.txt": ("fernet", {"cipher": "aes-128-cbc"}),
    "compact.jwe": ("jwe", {"cipher": "a256gcm", "kdf": "pbkdf2-sha256"}),
    "json.jwe": ("jwe", {"key_management": "pbes2-hs256+a128kw"}),
    "vault.yml": ("ansible-vault", {"cipher": "aes-256-ctr", "vault_id": "prod"}),
    "traditional.pem": ("encrypted-pem", {"cipher": "aes-128-cbc"}),
    "pkcs8.pem": ("encrypted-pem", {"cipher": "aes-256-cbc", "kdf": "pbkdf2-sha256"}),
    "pkcs8-3des.pem": ("encrypted-pem", {"cipher": "3des-cbc", "kdf": "pkcs12-sha1"}),
    "pkcs8-scrypt.der": ("encrypted-pkcs8", {"cipher": "aes-256-cbc", "kdf": "scrypt"}),
    "openssh.pem": ("encrypted-pem", {"cipher": "aes256-ctr", "kdf": "bcrypt"}),
    "client.tls": ("tls", {"server_name": "example.org"}),
    "server.tls": ("tls", {"cipher": "TLS_AES_256_GCM_SHA384", "version": "1.3"}),
}
UNENCRYPTED = {
    "plain.zip": "zip",
    "certificate.pem": "pem",
    "public-key.asc": "openpgp-key",
    "signed.asc": "openpgp-signed",
}


def sample(name):
    (path,) = (*ROOT.glob(f"examples/files/{name}"), *ROOT.glob(f"tests/samples/{name}"))
    return path.read_bytes()


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_from_real_tools(name):
    label, details = CONTAINERS[name]
    data = sample(name)
    variants = [data, base64.encodebytes(data), data.hex()]
    if text := as_text(data):
        variants += [f"\n{text}\n".replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")]
    for variant in variants:
        result = identify(variant)
        assert (result.family, result.label) == ("container", label)
        assert details.items() <= result.details.items()


@pytest.mark.parametrize("name", UNENCRYPTED)
def test_unencrypted_relatives_are_not_containers(name):
    result = identify(sample(name))
    assert (result.family, result.label) == ("file", UNENCRYPTED[name])


def test_every_container_module_has_a_sample():
    tested = {label for label, _ in CONTAINERS.values()}
    for entry in (*BINARY_FORMATS[:-1], *TEXT_FORMATS[:-1]):
        assert entry.labels[0] in tested


@pytest.mark.parametrize("name", [*CONTAINERS, *UNENCRYPTED])
def test_cut_or_damaged_samples_are_never_another_container(rng, name):
    data = sample(name)
    variants = [data[:end] for end in range(0, min(len(data), 700), 3)]
    variants += [b"\x01" + data, data + rng.randbytes(9)]
    for _ in range(300):
        at = rng.randrange(min(len(data), 400)) + 4096 * (name == "luks2.header")
        variants.append(data[:at] + rng.randbytes(1) + data[at + 1 :])
    allowed = {CONTAINERS.get(name, ["encrypted-zip"])[0]}
    for variant in variants:
        found = recognise(variant, as_text(variant))
        assert found is None or found.family != "container" or found.label in allowed


def test_a_zip_without_its_directory_is_still_encrypted():
    assert identify(sample("archive.zip")[:200]).details["cipher"] == "aes-256"


def test_openssl_in_ecb_mode_is_pointed_out(tool):
    result = identify(tool("openssl enc -aes-128-ecb -pbkdf2 -k example", b"sixteen bytes..." * 9))
    assert (result.label, result.details["block_bytes"]) == ("openssl", 16)


@pytest.mark.parametrize(
    "magic",
    [b"MZ", b"BM", b"PK\3\4", b"\x7fELF", b"\x1f\x8b", b"BZh", b"\x78\x9c", b"\x8c\x0d",
     b"\x85\x01", b"\x16\x03\x01", b"\x17\x03\x03", b"\x80", b"LUKS\xba\xbe", b"\xff\xd8\xff",
     b"RIFF", b"0\x82"],
)  # fmt: skip
def test_a_short_magic_number_alone_names_nothing(rng, magic):
    families = [identify(magic + rng.randbytes(200)).family for _ in range(40)]
    assert set(families) <= {"random", "unknown"}


@given(tail=st.binary(max_size=200))
def test_every_header_check_copes_with_any_tail(tail):
    for entry in FILE_TYPES:
        found = recognise(bytes(entry.magic_offset) + entry.magics[0] + tail, None)
        assert found is None or found.summary


@pytest.mark.parametrize("label", ["png", "jpeg", "gif", "bmp", "tiff", "ico", "webp", "pdf"])
def test_images_from_pillow(label):
    stream = io.BytesIO()
    Image.radial_gradient("L").convert("RGB").save(stream, label)
    assert identify(stream.getvalue()).label == label


def test_files_from_the_standard_library(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "sqlite")) as database:
        database.execute("create table notes (body)")
    with tarfile.open(tmp_path / "tar", "w") as archive:
        archive.add(__file__, "test.py")
    with zipfile.ZipFile(tmp_path / "docx", "w") as document:
        document.writestr("word/document.xml", "<w/>")
    with wave.open(str(tmp_path / "wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(100))
    with open(tmp_path / "npy", "wb") as stream:
        np.save(stream, np.arange(9))
    py_compile.compile(__file__, tmp_path / "pyc")
    (tmp_path / "x509").write_bytes(ssl.PEM_cert_to_DER_cert(sample("certificate.pem").decode()))
    for path in tmp_path.iterdir():
        assert identify(path.read_bytes()).label == path.name


def test_executables():
    assert identify(Path(sys.executable).read_bytes()).label in ("elf", "mach-o", "pe")
    launcher = Path(pytest.importorskip("pip").__file__).parent / "_vendor/distlib/t64.exe"
    if launcher.exists():
        assert identify(launcher.read_bytes()).label == "pe"


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ('{"name": "value", "items": [1, 2]}', "json"),
        ("<!DOCTYPE html><p>Hello", "html"),
        ('<?xml version="1.0"?><notes/>', "xml"),
        ("#!/bin/sh\necho hello\n", "script"),
        ("123e4567-e89b-12d3-a456-426614174000", "uuid"),
        ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJtZSJ9.c2lnbmF0dXJl", "jwt"),
        ("{" * 100_000, "text"),
        ("Привет! Как дела? Всё хорошо, спасибо.", "text"),
        ("今日は天気がとても良いので、散歩に行きましょう。", "text"),
    ],
    ids=lambda value: value[:12],
)
def test_kinds_of_text(text, label):
    for encoding in ("utf-8", "utf-16"):
        result = identify(text.encode(encoding))
        assert (result.layers, result.family, result.label) == ([], "plain", label)


def test_text_in_a_windows_code_page():
    text = "Le café de la gare était fermé, alors nous sommes restés sur le quai sous la pluie."
    assert identify(text.encode("cp1252")).family == "plain"


def test_an_encrypted_key_far_into_a_bundle(memo):
    bundle = sample("certificate.pem") + memo * 60 + sample("pkcs8.pem")
    assert identify(bundle).label == "encrypted-pem"
