import copy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from bitsleuth.ciphers.gsw import FLAWS, GSW
from bitsleuth.core.errors import InputError, LimitError, UsageError


def make(n=6, flaw=None, seed=0):
    return GSW(n, flaw=flaw, rng=np.random.default_rng(seed))


def bit_decomp(numbers, n):
    bits = numbers[..., None] >> np.arange(n + 1).astype(object) & 1
    return bits.reshape(len(numbers), -1).astype(np.int64)


def recompose(bits, n):
    powers = np.array([1 << bit for bit in range(n + 1)], object)
    return bits.reshape(len(bits), n + 1, n + 1).astype(object) @ powers


def flatten(matrix, n):
    return bit_decomp(recompose(matrix, n) % 2**n, n)


def samples(flaw, count=400):
    scheme, bits = make(6, flaw), np.arange(count) % 2
    return np.stack([scheme.encrypt(bit) for bit in bits]), bits


@pytest.mark.parametrize(
    ("n", "flaw"),
    [(6, None), (6, "no-mod-q"), (31, None), (32, None), (33, "no-mod-q"), (65, None)],
)
def test_rows_match_the_definition_in_python_integers(n, flaw):
    scheme = make(n, flaw)
    n_rows = min(scheme.side, 128)
    r = copy.deepcopy(scheme)._draw_r(n_rows).astype(bool)
    public_key = scheme._to_integers(scheme._public_key.astype(np.int64))
    rows = sorted({0, n - 2, n - 1, n, n_rows - 1})
    product = np.stack([public_key[r[row]].sum(axis=0) % 2**n for row in rows])
    unflattened = np.eye(n_rows, scheme.side, dtype=int)[rows] + bit_decomp(product, n)
    wanted = bit_decomp(recompose(unflattened, n), n) if flaw else flatten(unflattened, n)
    assert np.array_equal(scheme.encrypt(1)[rows], wanted)


@pytest.mark.parametrize("flaw", [None, *FLAWS])
@pytest.mark.parametrize(("n", "n_keys"), [(6, 200), (11, 5), (30, 1), (33, 1)])
def test_decryption_undoes_encryption(n, n_keys, flaw):
    for seed in range(n_keys):
        scheme = make(n, flaw, seed)
        for bit in (0, 1):
            ciphertext = scheme.encrypt(bit)
            assert ciphertext.shape == ((n + 1) ** 2,) * 2 == (scheme.side,) * 2
            assert (ciphertext.dtype, ciphertext.max()) == (np.uint8, 1)
            assert scheme.decrypt(ciphertext) == bit


def test_another_key_decrypts_at_chance():
    scheme = make()
    right = [make(seed=i).decrypt(scheme.encrypt(i % 2)) == i % 2 for i in range(1, 401)]
    assert 0.4 < np.mean(right) < 0.6


@pytest.mark.parametrize(("left", "right"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_ciphertexts_multiply_into_a_nand_gate(left, right):
    for seed in range(4):
        scheme = make(16, seed=seed)
        product = scheme.encrypt(left).astype(int) @ scheme.encrypt(right)
        nand = flatten(np.eye(scheme.side, dtype=int) - product, 16)
        assert scheme.decrypt(nand) == 1 - left * right


def test_the_missing_reduction_writes_the_plaintext_into_the_top_bits():
    ciphertexts, bits = samples("no-mod-q")
    copies = (ciphertexts == bits[:, None, None]).all(axis=0)
    assert np.argwhere(copies).tolist() == [[place, place] for place in range(6, 49, 7)]


@pytest.mark.parametrize("flaw", ["no-flatten", "one-sample", "sparse-r"])
def test_other_flaws_show_on_the_diagonal(flaw):
    ciphertexts, bits = samples(flaw)
    ones = ciphertexts.trace(axis1=1, axis2=2)
    assert np.mean((ones > ones.mean()) == bits) > 0.95


@pytest.mark.parametrize("flaw", [None, "zero-error"])
def test_no_single_bit_tells_the_plaintexts_apart(flaw):
    ciphertexts, bits = samples(flaw, 2000)
    assert not ciphertexts[:, :, 6::7].any()
    agreement = (ciphertexts == bits[:, None, None]).mean(axis=0)
    assert np.abs(agreement - 0.5).max() < 5 * 0.5 / np.sqrt(2000)


@pytest.mark.parametrize(("flaw", "deviation"), [(None, 1.04), ("zero-error", 0)])
def test_the_public_key_is_noisy_unless_told_otherwise(flaw, deviation):
    scheme = make(20, flaw)
    secret = scheme._secret_key[::21] * 2**20
    errors = (scheme._public_key[..., 0] @ secret + 2**19) % 2**20 - 2**19
    assert errors.std() == pytest.approx(deviation, rel=0.1)


def test_a_seed_fixes_the_ciphertexts_and_each_is_fresh():
    scheme = make()
    first = scheme.encrypt(1)
    assert np.array_equal(first, make().encrypt(1))
    assert not np.array_equal(first, scheme.encrypt(1))


def test_memory_stays_within_a_few_ciphertexts():
    make().encrypt(0)
    tracemalloc.start()
    scheme = make(48)
    scheme.decrypt(scheme.encrypt(1))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4 * scheme.side**2


@pytest.mark.parametrize("n", [129, 10**6, np.int64(10**6), pytest.param(10**100, id="googol")])
def test_a_size_that_cannot_fit_is_refused(n):
    with pytest.raises(LimitError, match="the limit is n = 128"):
        make(n)


def test_bad_arguments_are_named():
    for n in (5, -1, 6.5):
        with pytest.raises(UsageError, match="from 6 to 128"):
            make(n)
    with pytest.raises(UsageError, match=r"typo: no such flaw.*zero-error"):
        make(flaw="typo")
    with pytest.raises(InputError, match="pass 0 or 1"):
        make().encrypt(2)
    with pytest.raises(InputError, match=r"not \(49, 49\)"):
        make().decrypt(make(7).encrypt(0))


def test_every_flaw_is_documented():
    page = (Path(__file__).parent.parent / "docs/targets.md").read_text()
    assert [name for name, text in FLAWS.items() if f"`{name}` | {text} |" not in page] == []
