import json
import subprocess

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from bitsleuth.ciphers.modern import MODERN_CIPHERS

OPENSSL_NAMES = {
    "aes": "aes-128",
    "des": "des",
    "3des": "des-ede3",
    "blowfish": "bf",
    "cast": "cast5",
    "camellia": "camellia-128",
    "sm4": "sm4",
}
BLOCK_CIPHERS = [label for label, cipher in MODERN_CIPHERS.items() if cipher.mode]


def keystream(label, n_bytes, key, iv):
    return MODERN_CIPHERS[label].encrypt(bytes(n_bytes), key, iv)


@pytest.fixture(scope="module")
def vectors(public_data):
    lines = (public_data / "identify/stream_vectors.jsonl").read_text().splitlines()
    return list(map(json.loads, lines))


def test_trivium_matches_the_estream_vectors(vectors):
    cases = [each for each in vectors if each["label"] == "trivium"]
    assert len(cases) > 80
    for case in cases:
        n_bytes = max(map(int, case["stream_at"])) + 64
        stream = keystream("trivium", n_bytes, *map(bytes.fromhex, (case["key"], case["iv"])))
        assert {at: stream[int(at) :][:64].hex() for at in case["stream_at"]} == case["stream_at"]


def test_a5_1_matches_the_reference_and_osmocom(vectors):
    cases = [each for each in vectors if each["label"] == "a5_1"]
    assert len(cases) == 2
    for case in cases:
        key, count = bytes.fromhex(case["key"]), case.get("count")
        if count is None:
            frame = case["gsm_frame_number"]
            key, count = key[::-1], frame // 1326 << 11 | frame % 51 << 5 | frame % 26
        bits = f"{int.from_bytes(keystream('a5-1', 29, key, count.to_bytes(3, 'little'))):0232b}"
        wanted = (f"{int(case[burst], 16):0120b}"[:114] for burst in ("hex", "hex_uplink"))
        assert bits[:228] == "".join(wanted)


@pytest.mark.parametrize("label", [each for each in BLOCK_CIPHERS if not each.endswith("ctr")])
def test_block_ciphers_agree_with_openssl(label, rng, tool):
    cipher = MODERN_CIPHERS[label]
    key, iv, plaintext = map(rng.randbytes, (cipher.key_bytes, cipher.iv_bytes, 160))
    command = (
        f"openssl enc -{OPENSSL_NAMES[cipher.cipher]}-{cipher.mode} -nopad -K {key.hex()} "
        f"-provider legacy -provider default {'-iv ' * bool(iv)}{iv.hex()}"
    )
    try:
        wanted = tool(command, plaintext)
    except subprocess.CalledProcessError:
        pytest.skip(f"this openssl lacks {label}")
    assert cipher.encrypt(plaintext, key, iv) == wanted


@pytest.mark.parametrize("label", [each for each in BLOCK_CIPHERS if each.endswith("ctr")])
def test_counter_mode_encrypts_a_whole_block_counter_that_wraps(label, rng):
    cipher, codebook = MODERN_CIPHERS[label], MODERN_CIPHERS[label.replace("ctr", "ecb")]
    key, size = rng.randbytes(cipher.key_bytes), cipher.iv_bytes
    counters = b"\xff" * size + bytes(size) + (1).to_bytes(size)
    assert keystream(label, 3 * size, key, b"\xff" * size) == codebook.encrypt(counters, key)


def test_chacha20_agrees_with_another_library(rng):
    key, nonce = rng.randbytes(32), rng.randbytes(12)
    peer = Cipher(algorithms.ChaCha20(key, bytes(4) + nonce), None).encryptor()
    assert keystream("chacha20", 200, key, nonce) == peer.update(bytes(200))


@pytest.mark.parametrize("label", ["rc4", "salsa20", "a5-1", "trivium"])
def test_a_stream_cipher_undoes_itself_at_any_length(label, rng):
    cipher = MODERN_CIPHERS[label]
    key, iv, plaintext = map(rng.randbytes, (cipher.key_bytes, cipher.iv_bytes, 77))
    ciphertext = cipher.encrypt(plaintext, key, iv)
    assert ciphertext != plaintext
    assert cipher.encrypt(ciphertext[:13], key, iv) == plaintext[:13]


def test_wrong_sizes_are_refused():
    with pytest.raises(ValueError, match="key of 10 bytes"):
        keystream("trivium", 8, bytes(9), bytes(10))
    with pytest.raises(ValueError, match="whole blocks"):
        keystream("aes-cbc", 17, bytes(16), bytes(16))
