import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import argrelmax
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KernelDensity

from bitsleuth.estimators import SimilarityClustering


def ring(n_blobs, n_rows=600):
    angles = 2 * np.pi * np.arange(n_blobs) / n_blobs
    centres = 10 * np.column_stack([np.cos(angles), np.sin(angles)])
    return make_blobs(n_rows, centers=centres, cluster_std=0.6, random_state=0)


@pytest.mark.parametrize("n_blobs", [2, 3, 5, 8])
@pytest.mark.parametrize("change", [np.array, lambda x: x + 1e9, lambda x: x * 1e-9])
def test_the_number_of_clusters_is_found(n_blobs, change):
    rows, labels = ring(n_blobs)
    assert adjusted_rand_score(labels, SimilarityClustering().fit_predict(change(rows))) == 1


def test_a_sample_stands_for_a_large_table():
    rows, labels = ring(4, 50_000)
    assert adjusted_rand_score(labels, SimilarityClustering(random_state=0).fit_predict(rows)) == 1


def test_centres_are_the_peaks_of_a_kernel_density():
    rows = np.random.default_rng(0).normal(np.repeat([0, 4, 11], [150, 100, 50]))[:, None]
    model, grid = SimilarityClustering(20).fit(rows), np.linspace(-3, 14, 3401)
    density = KernelDensity(bandwidth=np.sqrt(rows.var() / 40)).fit(rows)
    peaks = grid[argrelmax(density.score_samples(grid[:, None]))]
    assert_allclose(model.cluster_centers_[:, 0], peaks, atol=0.02)


@pytest.mark.parametrize("correlation", [0.9, 0.97, 0.995])
def test_gamma_is_the_first_whose_densities_match_the_next(correlation):
    rows = load_iris().data
    similarity = np.exp(-cdist(rows, rows, "sqeuclidean") / rows.var(axis=0).sum())
    matches = np.corrcoef([(similarity**gamma).sum(axis=1) for gamma in range(5, 101, 5)])
    wanted = 5 + 5 * np.argmax(matches.diagonal(1) >= correlation)
    assert SimilarityClustering(correlation=correlation).fit(rows).gamma_ == [wanted]


def test_contexts_divide_a_cluster_that_holds_two_classes():
    rows, blobs = ring(3)
    contexts = (blobs == 0) | ((blobs == 1) & (rows[:, 0] > -5))
    contexts[blobs == 2] = False
    model = SimilarityClustering().fit(rows, contexts=contexts)
    assert model.cluster_contexts_.tolist() == [0, 0, 1, 1]
    assert adjusted_rand_score(2 * blobs + contexts, model.labels_) == 1


def test_a_membership_counts_as_repeats_of_its_row():
    rows, repeats = ring(3, 90)[0], np.random.default_rng(0).integers(0, 4, 90)
    weighted = SimilarityClustering(10).fit(rows, contexts=repeats[:, None] / 3)
    repeated = SimilarityClustering(10).fit(np.repeat(rows, repeats, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-6)


def test_the_partition_matrix_shares_out_each_context():
    rows = ring(4)[0]
    first = np.random.default_rng(0).random(len(rows))
    contexts = np.column_stack([first, 1 - first])
    model = SimilarityClustering().fit(rows, contexts=contexts)
    shares = model.memberships(rows, contexts)
    assert_allclose(shares[:, model.cluster_contexts_ == 0].sum(axis=1), first)
    assert_allclose(shares.sum(axis=1), 1)
    plain = SimilarityClustering().fit(rows)
    assert_array_equal(plain.memberships(rows).argmax(axis=1), plain.predict(rows))


def test_identical_rows_are_one_cluster():
    assert SimilarityClustering().fit(np.full((9, 2), 0.1)).cluster_centers_.tolist() == [
        [0.1, 0.1]
    ]


@pytest.mark.parametrize("contexts", [[0, 1], [[1, 0]] * 3, [[-1, 1]] * 3], ids=str)
def test_bad_contexts_are_refused(contexts):
    with pytest.raises(ValueError, match=r"inconsistent|each context|Negative"):
        SimilarityClustering().fit([[0], [1], [2]], contexts=contexts)
