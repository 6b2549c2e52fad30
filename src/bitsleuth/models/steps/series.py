"""Densities as sums of orthonormal functions (Kant, section 4.1)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.polynomial import hermite, laguerre, legendre

from bitsleuth.core.arrays import Array
from bitsleuth.models.steps.step import Step


def _hermite(points: Array, n_terms: int) -> Array:
    squared_norms = [2.0**j * math.factorial(j) * math.sqrt(math.pi) for j in range(n_terms)]
    weight = np.exp(-(points[..., None] ** 2) / 2)
    terms: Array = hermite.hermvander(points, n_terms - 1) * weight / np.sqrt(squared_norms)
    return terms


def _legendre(points: Array, n_terms: int) -> Array:
    terms: Array = legendre.legvander(points, n_terms - 1) * np.sqrt(np.arange(n_terms) + 0.5)
    return terms


def _laguerre(points: Array, n_terms: int) -> Array:
    terms: Array = laguerre.lagvander(points, n_terms - 1) * np.exp(-points[..., None] / 2)
    return terms


def _bessel(points: Array, n_terms: int) -> Array:
    # No other step needs SciPy, which is slow to import.
    from scipy.special import j0, j1, jn_zeros

    zeros, points = jn_zeros(0, n_terms), points[..., None]
    terms: Array = np.sqrt(2 * points) * j0(zeros * points) / np.abs(j1(zeros))
    return terms


# The first functions of each family at each point, along a new last axis.
BASES: dict[str, Callable[[Array, int], Array]] = {
    "hermite": _hermite,
    "legendre": _legendre,
    "laguerre": _laguerre,
    "bessel": _bessel,
}
MAX_TERMS = 64
MAX_JOINT_TERMS = 16384


def span_of(basis: str, n_terms: int) -> tuple[float, float]:
    """Return the interval in which so many functions of a basis can draw a shape."""
    turning_point = math.sqrt(2 * n_terms - 1)
    return {
        "hermite": (-turning_point, turning_point),
        "legendre": (-1, 1),
        "laguerre": (0, 2 * n_terms),
        # These functions all vanish at 0 and at 1.
        "bessel": (0.1, 0.9),
    }[basis]


def series_terms(rows: Array, basis: str, n_terms: int, is_joint: bool) -> Array:
    """Return the basis functions of values from 0 to 1, in shape (samples, factors, terms).

    Each feature is a factor of the density. If `is_joint` there is one factor, whose terms are
    all the products of one function of each feature. Terms are orthonormal in the rows' units.
    """
    if n_terms > MAX_TERMS or (is_joint and n_terms ** rows.shape[1] > MAX_JOINT_TERMS):
        raise ValueError(
            f"a series has at most {MAX_TERMS} terms a feature, and {MAX_JOINT_TERMS:,} when joint"
        )
    low, high = span_of(basis, n_terms)
    terms = BASES[basis](low + np.clip(rows, 0, 1) * (high - low), n_terms) * math.sqrt(high - low)
    if not is_joint:
        return terms
    products = reduce(
        lambda left, right: (left[:, :, None] * right[:, None]).reshape(len(rows), -1),
        terms.swapaxes(0, 1),
    )
    return np.asarray(products)[:, None]


@dataclass(frozen=True, eq=False)
class Series(Step):
    """The log of each class's prior and density, from coefficients (classes, factors, terms).

    A cut-off series dips below zero, so each factor is kept above `floor`.
    """

    basis: str
    n_terms: int
    is_joint: bool
    coefficients: Array
    log_priors: Array
    floor: float

    def __call__(self, rows: Array) -> Array:
        terms = series_terms(rows, self.basis, self.n_terms, self.is_joint)
        densities = terms.swapaxes(0, 1) @ self.coefficients.transpose(1, 2, 0)
        scores: Array = np.log(np.maximum(densities, 0) + self.floor).sum(axis=0) + self.log_priors
        return scores


@dataclass(frozen=True, eq=False)
class References(Step):
    """Score each class by how near its value is to its reference, given the logs of both."""

    log_references: Array

    def __call__(self, rows: Array) -> Array:
        shares = -np.expm1(-np.abs(rows - self.log_references))
        log_distances = np.maximum(rows, self.log_references) + np.log(shares + 1e-300)
        scores: Array = -log_distances
        return scores
