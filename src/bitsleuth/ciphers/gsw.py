"""The GSW13 encryption scheme, sound or with one planted flaw. It is a target, and keeps no secret.

Gentry, Sahai and Waters, "Homomorphic encryption from learning with errors", CRYPTO 2013.
"""

from collections.abc import Iterator

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.core.errors import InputError, LimitError, UsageError
from bitsleuth.core.parallel import single_threaded_algebra
from bitsleuth.core.units import listed, size

FLAWS = {
    "no-mod-q": "Flatten omits its reduction modulo q.",
    "no-flatten": "The plaintext is added to the diagonal and never flattened.",
    "one-sample": "The public key has one LWE sample (m = 1).",
    "sparse-r": "A row of R has one bit set on average, where half should be.",
    "zero-error": "The public key has no error, so it gives the secret key away.",
}
# Below this the noise nears the modulus, and decryption starts to fail.
MIN_N = 6
MAX_N = 128

# Numbers are cut into limbs, so that a sum of m of them is exact in a float64.
_LIMB_BITS = 32
_BATCH_ROWS = 128


class GSW:
    """One key pair. A ciphertext is Flatten(bit * I + BitDecomp(R A)), low bits first.

    The modulus is q = 2**n and a number takes l = n + 1 bits, so every l-th column of a sound
    ciphertext is zero. The public key A has m = 2 * side samples, each with a rounded Gaussian
    error of deviation 1, and R is uniform and binary.

    Parameters
    ----------
    n
        The dimension of the lattice, from 6 to 128.
    flaw
        A name in FLAWS, or None for the sound scheme. Under "no-flatten" the diagonal would hold
        twos. They are stored as ones, as by a cast to bool.
    rng
        Draws the keys, and then the R of every encryption.

    Attributes
    ----------
    side
        The rows, and the columns, of a ciphertext: (n + 1)**2.

    Examples
    --------
    >>> scheme = GSW(6, rng=np.random.default_rng(0))
    >>> ciphertext = scheme.encrypt(1)
    >>> ciphertext.shape, scheme.decrypt(ciphertext)
    ((49, 49), 1)
    """

    def __init__(self, n: int = 6, *, flaw: str | None = None, rng: np.random.Generator) -> None:
        self.n = n = _checked_dimension(n)
        if flaw is not None and flaw not in FLAWS:
            raise UsageError(flaw, f"no such flaw of GSW; choose from {listed(list(FLAWS))}")
        self.flaw = flaw
        self.side = (n + 1) ** 2
        self._rng = rng
        self._n_limbs = n // _LIMB_BITS + 1
        self._n_samples = 1 if flaw == "one-sample" else 2 * self.side
        self._density = 1 / self._n_samples if flaw == "sparse-r" else 0.5
        q = 1 << n
        self._below_q = self._to_limbs(np.array(q - 1, object))

        errors = np.rint(rng.normal(size=self._n_samples)).astype(int) * (flaw != "zero-error")
        t = self._to_integers(self._uniform(n))
        self._public_key = np.empty((self._n_samples, n + 1, self._n_limbs))
        for rows in _batches(self._n_samples):
            b = self._uniform(len(rows), n)
            self._public_key[rows, 0] = self._to_limbs(
                (self._to_integers(b) @ t + errors[rows]) % q
            )
            self._public_key[rows, 1:] = b
        # Powersof2(s) for s = (1, -t), and the mean of R e, as fractions of q.
        self._secret_key = np.array([(s << bit) % q / q for s in (1, *-t) for bit in range(n + 1)])
        self._mean_noise = self._density * int(errors.sum()) / q

    def encrypt(self, bit: int) -> Bytes:
        """Return a fresh ciphertext of zeros and ones, in shape (side, side)."""
        if bit not in (0, 1):
            raise InputError(repr(bit), "GSW encrypts one bit; pass 0 or 1")
        ciphertext = np.empty((self.side, self.side), np.uint8)
        public_key = self._public_key.reshape(self._n_samples, -1)
        for rows in _batches(self.side):
            with single_threaded_algebra():  # On busy cores, threads cost 20 times the product.
                sums = (self._draw_r(len(rows)) @ public_key).astype(np.int64)
            limbs = _carry(sums.reshape(len(rows), self.n + 1, -1)) & self._below_q
            if bit and self.flaw != "no-flatten":
                # BitDecomp^-1 turns row i of the identity into 2**(i % l) in column i // l.
                columns, powers = np.divmod(rows, self.n + 1)
                limbs[rows - rows[0], columns, powers // _LIMB_BITS] += 1 << powers % _LIMB_BITS
                _carry(limbs)
                if self.flaw != "no-mod-q":
                    limbs &= self._below_q
            packed = limbs.astype("<u4").view(np.uint8)
            bits = np.unpackbits(packed, axis=2, count=self.n + 1, bitorder="little")
            ciphertext[rows] = bits.reshape(len(rows), -1)
        if bit and self.flaw == "no-flatten":
            np.fill_diagonal(ciphertext, 1)
        return ciphertext

    def decrypt(self, ciphertext: Bytes) -> int:
        """Return the bit that `ciphertext` holds.

        GSW13 rounds one row of C v = bit * v + R e, which the noise at n = 6 often defeats. This
        takes the bit that fits all the rows better.
        """
        ciphertext = np.asarray(ciphertext)
        if ciphertext.shape != (self.side, self.side):
            raise InputError(
                "ciphertext", f"has shape {ciphertext.shape}, not ({self.side}, {self.side})"
            )
        if self.flaw == "no-flatten":  # Storing twos as ones broke the equation above.
            return int(ciphertext.diagonal().all())
        turns = np.einsum("ij,j", ciphertext, self._secret_key)  # Casts without a whole copy.
        noises = turns - self._mean_noise - np.outer((0, 1), self._secret_key)
        return int(np.cos(2 * np.pi * noises).sum(axis=1).argmax())

    def _draw_r(self, n_rows: int) -> Array:
        shape = (n_rows, self._n_samples)
        if self.flaw == "sparse-r":
            return (self._rng.random(shape) < self._density).astype(float)
        n_bits = n_rows * self._n_samples
        words = self._rng.integers(1 << 64, size=-(-n_bits // 64), dtype=np.uint64)
        return np.unpackbits(words.view(np.uint8), count=n_bits).reshape(shape).astype(float)

    def _uniform(self, *shape: int) -> Array:
        """Draw numbers modulo q, with their limbs along a further axis."""
        limbs: Array = self._rng.integers(1 << _LIMB_BITS, size=(*shape, self._n_limbs))
        return limbs & self._below_q

    def _to_limbs(self, integers: Array) -> Array:
        shifts = _LIMB_BITS * np.arange(self._n_limbs).astype(object)
        return np.asarray((integers[..., None] >> shifts) % (1 << _LIMB_BITS), np.int64)

    def _to_integers(self, limbs: Array) -> Array:
        weights = np.array([1 << _LIMB_BITS * limb for limb in range(self._n_limbs)], object)
        return np.asarray(limbs.astype(object) @ weights)


def _checked_dimension(n: int) -> int:
    source = f"GSW with n = {n}"
    if not isinstance(n, int | np.integer) or n < MIN_N:
        raise UsageError(source, f"n must be a whole number from {MIN_N} to {MAX_N}")
    if n > MAX_N:
        most = size((MAX_N + 1) ** 4)
        raise LimitError(source, f"the limit is n = {MAX_N}, where one ciphertext takes {most}")
    return int(n)


def _batches(n_rows: int) -> Iterator[Array]:
    for start in range(0, n_rows, _BATCH_ROWS):
        yield np.arange(start, min(start + _BATCH_ROWS, n_rows))


def _carry(limbs: Array) -> Array:
    """Add each limb's overflow to the next, in place. The caller drops the overflow itself."""
    for limb in range(1, limbs.shape[-1]):
        limbs[..., limb] += limbs[..., limb - 1] >> _LIMB_BITS
    return limbs
