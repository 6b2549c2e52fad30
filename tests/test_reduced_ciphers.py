from pathlib import Path

import numpy as np
import pytest
from Crypto.Cipher import AES
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from bitsleuth.ciphers.reduced import REDUCED_CIPHERS
from bitsleuth.core.errors import InputError, UsageError

# Key, plaintext and ciphertext from "The Simon and Speck Families of Lightweight Block Ciphers".
SIMON_AND_SPECK = {
    "speck": ("1918111009080100", "6574694c", "a86842f2"),
    "simon": ("1918111009080100", "65656877", "c69be9bb"),
    "speck128": (
        "0f0e0d0c0b0a09080706050403020100",
        "6c617669757165207469206564616d20",
        "a65d9851797832657860fedf5c570d18",
    ),
    "simon128": (
        "0f0e0d0c0b0a09080706050403020100",
        "63736564207372656c6c657661727420",
        "49681b1e1e54fe3f65aa832af84e0bbc",
    ),
}
# FIPS 197 (2001), appendix C.1: each round's state after ShiftRows, and its key.
AES_ROUNDS = [
    ("6353e08c0960e104cd70b751bacad0e7", "d6aa74fdd2af72fadaa678f1d6ab76fe"),
    ("a7be1a6997ad739bd8c9ca451f618b61", "b692cf0b643dbdf1be9bc5006830b3fe"),
    ("3bd92268fc74fb735767cbe0c0590e2d", "b6ff744ed2c2c9bf6c590cbf0469bf41"),
    ("2d6d7ef03f33e334093602dd5bfb12c7", "47f7f7bc95353e03f96c32bcfd058dfd"),
    ("36339d50f9b539269f2c092dc4406d23", "3caaa3e8a99f9deb50f3af57adf622aa"),
    ("e8dab6901477d4653ff7f5e2e747dd4f", "5e390f7df7a69296a7553dc10aa31f6b"),
    ("b458124c68b68a014b99f82e5f15554c", "14f9701ae35fe28c440adf4d4ea9c026"),
    ("3e1c22c0b6fcbf768da85067f6170495", "47438735a41c65b9e016baf4aebf7ad2"),
    ("54d990a16ba09ab596bbf40ea111702f", "549932d1f08557681093ed9cbe2c974e"),
    ("7ad5fda789ef4e272bca100b3d9ff59f", "13111d7fe3944a17f307a78b4d2b30c5"),
]
# The all-zero key and nonce, from Strömbergson's test vectors for ChaCha.
CHACHA = {
    8: "3e00ef2f895f40d67f5bb8e81f09a5a12c840ec3ce9a7f3b181be188ef711a1e"
    "984ce172b9216f419f445367456d5619314a42a3da86b001387bfdb80e0cfe42",
    12: "9bf49a6a0755f953811fce125f2683d50429c3bb49e074147e0089a52eae155f"
    "0564f879d27ae3c02ce82834acfa8c793a629f2ca0de6919610be82f411326be",
}


def row(text):
    return np.frombuffer(bytes.fromhex(text), np.uint8)[None]


def draw(cipher, count):
    rng = np.random.default_rng(0)
    sizes = (cipher.key_bytes, cipher.block_bytes)
    return [rng.integers(256, size=(count, size), dtype=np.uint8) for size in sizes]


def differences(name, rounds, count=20_000):
    cipher = REDUCED_CIPHERS[name]
    keys, blocks = draw(cipher, count)
    others = blocks ^ row(cipher.difference.hex())
    return cipher.encrypt(keys, blocks, rounds) ^ cipher.encrypt(keys, others, rounds)


@pytest.mark.parametrize("name", SIMON_AND_SPECK)
def test_simon_and_speck_match_their_designers_vectors(name):
    cipher = REDUCED_CIPHERS[name]
    key, plaintext, ciphertext = map(row, SIMON_AND_SPECK[name])
    assert np.array_equal(cipher.encrypt(key, plaintext, cipher.full_rounds), ciphertext)


@pytest.mark.parametrize("rounds", range(1, 11))
def test_every_round_of_aes_matches_fips_197(rounds):
    key, block = row(bytes(range(16)).hex()), row("00112233445566778899aabbccddeeff")
    shifted, round_key = map(row, AES_ROUNDS[rounds - 1])
    assert np.array_equal(REDUCED_CIPHERS["aes"].encrypt(key, block, rounds), shifted ^ round_key)


@pytest.mark.parametrize("rounds", CHACHA)
def test_reduced_chacha_matches_the_published_vectors(rounds):
    keystream = REDUCED_CIPHERS["chacha"].encrypt(row("00" * 32), row("00" * 16), rounds)
    assert keystream.tobytes().hex() == CHACHA[rounds]


def openssl_chacha(key, block):
    return Cipher(algorithms.ChaCha20(key, block), None).encryptor().update(bytes(64))


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("aes", lambda key, block: AES.new(key, AES.MODE_ECB).encrypt(block)),
        ("chacha", openssl_chacha),
    ],
)
def test_full_rounds_match_a_library(name, peer):
    cipher = REDUCED_CIPHERS[name]
    keys, blocks = draw(cipher, 500)
    ours = cipher.encrypt(keys, blocks, cipher.full_rounds)
    assert list(map(bytes, ours)) == list(map(peer, map(bytes, keys), map(bytes, blocks)))


def test_three_rounds_of_chacha_have_the_published_bias():
    """Aumasson and others, "New features of Latin dances": 0.026 in the low bit of word 11."""
    low_bits = differences("chacha", 3, 300_000)[:, 4 * 11] & 1
    assert 1 - 2 * low_bits.mean() == pytest.approx(0.026, abs=0.006)


def test_gohrs_difference_passes_a_round_of_speck_for_certain():
    assert (differences("speck", 1) == row("80008000")).all()


def test_three_rounds_of_aes_change_every_byte_and_four_need_not():
    assert differences("aes", 3).all()
    assert np.mean(differences("aes", 4) == 0) == pytest.approx(1 / 256, rel=0.15)


@pytest.mark.parametrize(
    ("name", "rounds"),
    [("aes", 2), ("speck", 6), ("speck128", 9), ("simon", 9), ("simon128", 17), ("chacha", 3)],
)
def test_the_difference_biases_a_bit_after_few_rounds_and_none_after_all(name, rounds):
    def largest_z(rounds):
        bits = np.unpackbits(differences(name, rounds), axis=1)
        return np.abs(1 - 2 * bits.mean(axis=0)).max() * np.sqrt(len(bits))

    assert largest_z(rounds) > 10
    assert largest_z(REDUCED_CIPHERS[name].full_rounds) < 5


@pytest.mark.parametrize("cipher", REDUCED_CIPHERS.values(), ids=REDUCED_CIPHERS)
def test_a_row_does_not_depend_on_the_others_or_on_the_layout(cipher):
    keys, blocks = draw(cipher, 70_001)
    keys.flags.writeable = blocks.flags.writeable = False
    together = cipher.encrypt(keys, blocks, 5)
    assert together.shape == (70_001, cipher.output_bytes)
    for rows in (slice(0), slice(1), slice(None, None, -999)):
        alone = cipher.encrypt(keys[rows], np.asfortranarray(blocks[rows]), 5)
        assert np.array_equal(alone, together[rows])
    one_key = np.broadcast_to(keys[2], (3, cipher.key_bytes))
    assert np.array_equal(cipher.encrypt(one_key, blocks[:3], 5)[2], together[2])


def test_bad_arguments_are_named():
    speck = REDUCED_CIPHERS["speck"]
    keys, blocks = draw(speck, 3)
    for rounds in (0, 23, 2.5):
        with pytest.raises(UsageError, match="from 1 to 22"):
            speck.encrypt(keys, blocks, rounds)
    with pytest.raises(InputError, match=r"keys: .* \(3, 8\)"):
        speck.encrypt(keys[:2], blocks, 1)
    with pytest.raises(InputError, match="blocks: must be an array of uint8"):
        speck.encrypt(keys, blocks.astype(int), 1)


def test_every_cipher_is_documented():
    page = (Path(__file__).parent.parent / "docs/targets.md").read_text()
    rows = (f"`{name}` | {cipher.summary} |" for name, cipher in REDUCED_CIPHERS.items())
    assert [each for each in rows if each not in page] == []
