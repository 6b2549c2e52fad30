"""Filtrations and persistence, against gudhi and against figures that giotto-tda 0.6.2 printed."""

import gudhi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import entropy
from sklearn.pipeline import make_pipeline

from bitsleuth.topology import (
    Binarizer,
    CubicalPersistence,
    HeightFiltration,
    ImageTopology,
    PersistenceEntropy,
    RadialFiltration,
    VietorisRipsPersistence,
    _planar,
    bars_by_dimension,
)

DIRECTIONS = [(-1, 1), (1, 1), (1, -1), (-1, -1), (0, 1), (-1, 0), (0.3, -2), (1, -1e-9)]
CENTERS = [(0, 0), (13, 13), (2.5, 3.5), (-7, 4), (500, -300), (9e14, 9e14)]
FILTRATIONS = [*map(HeightFiltration, DIRECTIONS), *map(RadialFiltration, CENTERS)]
SHAPES = [(1, 1), (1, 9), (9, 1), (2, 7), (7, 2), (3, 3), (8, 21), (30, 5), (49, 49)]


def finite_bars(complex_, dimension):
    pairs = complex_.persistence_intervals_in_dimension(dimension).reshape(-1, 2)
    return sorted(pairs[np.isfinite(pairs[:, 1])].tolist())


def by_gudhi(image):
    """gudhi's general algorithm, which shares no method with ours."""
    cubes = gudhi.CubicalComplex(top_dimensional_cells=image)
    cubes.compute_persistence()
    return [finite_bars(cubes, dimension) for dimension in range(max(image.ndim, 2))]


def listed(diagram):
    return [sorted(pairs.tolist()) for pairs in bars_by_dimension(diagram).values()]


def entropies(bars):
    return [entropy(np.diff(pairs).ravel(), base=2) if pairs else -1 for pairs in bars]


def binary_images(shape):
    """From blank to full, then a chessboard, which has the most holes, and stripes."""
    densities = np.array([0, 0.15, 0.4, 0.5, 0.7, 0.95, 1])[:, None, None]
    rows, columns = np.indices(shape)
    patterns = [(rows + columns) % 2 == 0, (rows % 2 == 0) & (columns % 2 == 0), rows % 2 == 0]
    return np.concatenate([np.random.default_rng(0).random((7, *shape)) < densities, patterns])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_diagrams_and_fused_entropies_equal_gudhis(shape):
    images, columns = binary_images(shape), []
    for filtration in FILTRATIONS:
        grey = filtration.fit_transform(images)
        expected = list(map(by_gudhi, grey))
        assert list(map(listed, CubicalPersistence().fit_transform(grey))) == expected
        columns.append(list(map(entropies, expected)))
    fused = ImageTopology(DIRECTIONS, CENTERS).fit_transform(images)
    assert_allclose(fused, np.hstack(columns), atol=1e-12)


def test_filtered_images_never_reach_gudhi(monkeypatch):
    monkeypatch.delattr(_planar, "_by_gudhi")
    images = binary_images((40, 31))
    fused = ImageTopology(DIRECTIONS, CENTERS[:-1]).fit_transform(images)
    chains = [
        make_pipeline(f, CubicalPersistence(), PersistenceEntropy()) for f in FILTRATIONS[:-1]
    ]
    assert_allclose(np.hstack([chain.fit_transform(images) for chain in chains]), fused)


@given(
    st.tuples(array_shapes(min_dims=2, max_dims=2, max_side=7), st.integers(1, 6)).flatmap(
        lambda drawn: arrays(
            int, (4, *drawn[0]), elements=st.integers(0, drawn[1]), fill=st.nothing()
        )
    )
)
def test_grey_images_with_ties_equal_gudhis_whichever_path_takes_them(images):
    diagrams = CubicalPersistence().fit_transform(images)
    assert list(map(listed, diagrams)) == [by_gudhi(image) for image in images]


@pytest.mark.parametrize("stretch", [np.exp, lambda x: 1e300 * (x - 100), lambda x: 5e-324 * x])
def test_values_that_crowd_into_few_buckets_are_still_sorted(stretch):
    grey = stretch(RadialFiltration((20, 30)).fit_transform(binary_images((120, 120))[3:4]))
    assert listed(CubicalPersistence().fit_transform(grey)[0]) == by_gudhi(grey[0])


def test_threads_and_batches_change_nothing():
    images = np.random.default_rng(1).random((13, 300, 310)) < 0.5
    grey = HeightFiltration((-1, 1)).fit_transform(images)
    diagrams = CubicalPersistence().fit_transform(grey)
    assert listed(diagrams[-1]) == by_gudhi(grey[-1])
    assert_array_equal(CubicalPersistence(n_jobs=1).fit_transform(grey), diagrams)
    model = ImageTopology(n_jobs=3).fit(images)
    assert_array_equal(model.transform(images), [model.transform([each])[0] for each in images])


def test_any_type_and_layout_of_image_gives_the_same_features():
    images = binary_images((12, 17))
    wide = images.astype(np.uint8) * 255
    forms = [wide, wide.view(bool), wide.astype(">i4") << 8, images.astype(np.float32)]
    forms += [images.tolist(), np.asfortranarray(images), np.repeat(images, 2, axis=2)[..., ::2]]
    for form in forms:
        assert_array_equal(
            ImageTopology().fit_transform(form), ImageTopology().fit_transform(images)
        )


def test_rounding_makes_no_bars_along_a_diagonal():
    diagonal = np.eye(60, k=5, dtype=bool)[None]
    assert ImageTopology([(-1, 1)]).fit_transform(diagonal).tolist() == [[-1, -1]]


@pytest.mark.parametrize(
    ("filtration", "middle_row"),
    [
        (HeightFiltration((-1, 2)), [2.2361, 4.1305, 1.3416, 0.8944]),
        (RadialFiltration((3, 1)), [3, 4.1623, 1, 0]),
        (RadialFiltration((3, 1), radius=1.9), [2.4142, 2.4142, 1, 0]),
        (RadialFiltration((7, -1)), [7.2801, 8.6158, 5.3852, 4.4721]),
    ],
    ids=repr,
)
def test_filtrations_follow_giottos_conventions(filtration, middle_row):
    image = [[1, 1, 1, 1], [1, 0, 1, 1], [1, 1, 1, 1]]
    assert_allclose(filtration.fit_transform([image])[0, 1], middle_row, atol=1e-4)


def test_volumes_take_column_row_and_depth():
    grey = RadialFiltration((2, 1, 3), metric="manhattan").fit_transform(np.ones((1, 2, 3, 4)))[0]
    assert (grey[1, 2, 3], grey[0, 0, 0]) == (0, 6)


def test_binarizer_keeps_the_fitted_scale():
    assert Binarizer().fit([[[0, 8]]]).transform([[[4, 5, 80]]]).tolist() == [[[False, True, True]]]
    assert not Binarizer().fit_transform(np.zeros((1, 2, 2))).any()


def test_padding_and_the_endless_bar_follow_giottos_conventions():
    images = [[[0, 5, 1], [5, 9, 5], [2, 5, 5]], [[3, 3, 3]] * 3]
    reduced = CubicalPersistence().fit_transform(images)
    assert listed(reduced[0]) == [[[1, 5], [2, 5]], [[5, 9]]]
    assert reduced[1].tolist() == [[1, 1, 0], [1, 1, 0], [5, 5, 1]]
    whole = CubicalPersistence((2, 0), reduced_homology=False).fit_transform(images)
    assert whole[1].tolist() == [[3, 9, 0], [0, 0, 0], [0, 0, 0], [0, 0, 2]]


@pytest.mark.parametrize("shape", [(30,), (6, 7, 5)])
def test_signals_and_volumes_equal_gudhis(shape):
    images = np.random.default_rng(2).random((2, *shape))
    diagrams = CubicalPersistence(range(max(len(shape), 2))).fit_transform(images)
    assert list(map(listed, diagrams)) == list(map(by_gudhi, images))


def test_a_wrapped_axis_makes_a_loop():
    ramp = np.arange(4.0)[None, :, None].repeat(3, axis=2)
    for periodic, birth in [((True, False), 3), ((False, True), 0)]:
        model = CubicalPersistence([1], periodic_dimensions=periodic, infinity_values=7)
        assert model.fit_transform(ramp).tolist() == [[[birth, 7, 1]]]


@pytest.mark.parametrize("collapse", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "precomputed"])
def test_rips_equals_gudhis_simplex_tree(metric, collapse):
    clouds = [np.random.default_rng(n).normal(size=(n, 3)) for n in (1, 2, 3, 4, 25)]
    tables = [cdist(c, c, metric.replace("precomputed", "chebyshev")) for c in clouds]
    model = VietorisRipsPersistence(metric, None, (0, 1, 2), collapse)
    diagrams = model.fit_transform(tables if metric == "precomputed" else clouds)
    for diagram, table in zip(diagrams, tables, strict=True):
        tree = gudhi.RipsComplex(distance_matrix=table).create_simplex_tree(3)
        tree.compute_persistence()
        for dimension, bars in enumerate(listed(diagram)):
            assert_allclose(bars, finite_bars(tree, dimension), rtol=1e-6)


def test_rips_ends_surviving_bars_at_the_longest_edge():
    cloud = [(0, 0), (1, 0), (0, 1), (1, 1), (5, 5)]
    diagram = VietorisRipsPersistence(max_edge_length=1.2).fit_transform([cloud])[0]
    assert listed(diagram) == [[[0, 1], [0, 1], [0, 1], [0, 1.2]], [[1, 1.2]]]


def test_the_fused_path_hands_on_an_image_whose_hole_closes_early():
    peaked = np.array([[0, 1, 0], [1, 5, 1], [1, 1, 1]])
    images = np.array([peaked < 5, peaked < 6, peaked < 1])
    holes = _planar.FilteredPlane(peaked, 6.0).bars(images)[1]
    assert [pairs.tolist() for pairs in holes.split()] == [[[1, 6]], [[1, 5]], []]
