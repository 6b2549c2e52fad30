"""What the fragment model sees of a window of bytes."""

import math

import numpy as np

from bitsleuth.core.arrays import Array, Bytes
from bitsleuth.features.counts import byte_counts, chi_square_sigmas, count_repeated_words
from bitsleuth.features.spectrum import energy_by_span, parity_spectrum

# Statistics grow without limit on structured data; past this many sigmas they are squashed.
_LINEAR_RANGE = 4.0
# The first, the share of ones, is nearly all that zstd's sequence sections give away.
_N_SHORT_PARITIES = 4


def squashed(sigmas: Array) -> Array:
    """Leave ordinary z-scores nearly as they are, and take about the log of large ones."""
    values: Array = np.arcsinh(sigmas / _LINEAR_RANGE) * _LINEAR_RANGE
    return values


def fragment_features(window: Bytes, basis: Array) -> Array:
    """Return the spectrum projected on `basis`, then statistics that need no training.

    Parameters
    ----------
    window
        Shape (bytes,).
    basis
        Shape (components, N_PARITIES): the directions in which compressors bend the spectrum.
    """
    spectrum = parity_spectrum(window)
    counts = byte_counts(window)
    expected = len(window) / 256
    # Byte-aligned statistics expose data that is structured without being a bit code.
    aligned = [
        chi_square_sigmas(counts),
        chi_square_sigmas(byte_counts(window[1:] - window[:-1])),
        (counts.max() - expected) / math.sqrt(expected) - 3,
        (counts.min() - expected) / math.sqrt(expected) + 2,
        (counts[0] - expected) / math.sqrt(expected),
        count_repeated_words(window, 4),
        count_repeated_words(window, 8),
        math.log2(len(window) / 2048),
    ]
    parts = (basis @ spectrum, spectrum[:_N_SHORT_PARITIES], energy_by_span(spectrum), aligned)
    return squashed(np.concatenate(parts, dtype=np.float32))
