"""The scikit-learn protocol, bad input, and the paper's classifier."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitsleuth.topology import (
    Amplitude,
    BettiCurve,
    Binarizer,
    CubicalPersistence,
    HeatKernel,
    HeightFiltration,
    ImageTopology,
    PersistenceEntropy,
    RadialFiltration,
    TopologyClassifier,
    VietorisRipsPersistence,
)

IMAGES = np.random.default_rng(0).integers(0, 2, (12, 9, 11))
LABELS = np.arange(12) % 2
DIAGRAMS = CubicalPersistence().fit_transform(HeightFiltration().fit_transform(IMAGES))
INPUTS = {
    **dict.fromkeys([Binarizer, HeightFiltration, RadialFiltration, ImageTopology], IMAGES),
    **dict.fromkeys([CubicalPersistence, VietorisRipsPersistence], IMAGES.astype(float)),
    **dict.fromkeys([PersistenceEntropy, BettiCurve, HeatKernel, Amplitude], DIAGRAMS),
    TopologyClassifier: IMAGES,
}
# scikit-learn offers estimators of 3-D arrays only its cloning check, but these need no data.
DATALESS_CHECKS = [
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_estimator_repr",
    "check_get_params_invariance",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_set_params",
    "check_valid_tag_types",
]

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Can't test estimator")

    @parametrize_with_checks([kind() for kind in INPUTS])
    def test_scikit_learn_checks(estimator, check):
        check(estimator)


@pytest.mark.parametrize("kind", INPUTS)
def test_scikit_learn_checks_that_need_no_data(kind):
    for name in DATALESS_CHECKS:
        getattr(estimator_checks, name)(kind.__name__, kind())


@pytest.mark.parametrize("kind", INPUTS)
def test_fitting_pickling_and_pipelines(kind):
    samples, model, method = INPUTS[kind].copy(), kind(), "transform"
    samples.flags.writeable = False
    if kind is TopologyClassifier:
        model, method = kind(directions=[(1, 1)], centers=[(3, 3)], random_state=0), "predict_proba"
    with pytest.raises(NotFittedError):
        getattr(model, method)(samples)
    parameters = model.get_params()
    expected = getattr(model.fit(samples, LABELS), method)(samples)
    assert model.get_params() == parameters
    assert len(expected) == len(samples)
    for twin in pickle.loads(pickle.dumps(model)), make_pipeline(clone(model)).fit(samples, LABELS):
        assert_array_equal(getattr(twin, method)(samples), expected)
    assert_array_equal(getattr(model, method)(samples[::-1]), expected[::-1])


@pytest.mark.parametrize("kind", INPUTS)
def test_missing_values_and_no_samples_are_refused(kind):
    spoiled = INPUTS[kind].astype(float)
    spoiled[3, 0, 1] = np.nan
    for samples in (spoiled, spoiled[:0], spoiled[0, 0]):
        with pytest.raises(ValueError):
            kind().fit(samples, LABELS)


@pytest.mark.parametrize(
    ("model", "samples", "cause"),
    [
        (ImageTopology(), IMAGES[0], r"must be \(images, rows, columns\)"),
        (ImageTopology((-1, 1)), IMAGES, "directions must be a list of"),
        (ImageTopology([], []), IMAGES, "both empty"),
        (ImageTopology(n_jobs=0), IMAGES, "n_jobs"),
        (HeightFiltration((0, 0)), IMAGES, "must not be zero"),
        (HeightFiltration((1, 1, 1)), IMAGES, "must be 2 numbers"),
        (RadialFiltration((np.nan, 1)), IMAGES, "center is"),
        (RadialFiltration((-5, 0), radius=2), IMAGES, "no pixel is within"),
        (Binarizer(128), IMAGES, r"threshold is 128, and must be in \[0, 1\]"),
        (CubicalPersistence(coeff=4), IMAGES, "prime"),
        (CubicalPersistence(1), IMAGES, "must be a list"),
        (CubicalPersistence(periodic_dimensions=[True]), IMAGES, "one for each axis"),
        (VietorisRipsPersistence("precomputed"), [[[0, 1], [2, 0]]], "symmetric"),
        (VietorisRipsPersistence(), np.zeros((1, 20_001, 1)), "set max_edge_length"),
        (PersistenceEntropy(), [[[0, np.inf, 0]]], "never dies"),
        (PersistenceEntropy(), [[[2, 1, 0]]], "before its death"),
        (BettiCurve(), [[[0, 1, 0.5]]], "whole number"),
        (HeatKernel(sigma=0), DIAGRAMS, "sigma"),
        (Amplitude("silhouette"), DIAGRAMS, "must be one of"),
        (Amplitude("bottleneck", {"p": 1}), DIAGRAMS, "no parameter 'p'"),
        (TopologyClassifier("bush"), IMAGES, "'forest' or 'tree'"),
        (TopologyClassifier(cv=7), IMAGES, "at least cv=7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(model, samples, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(samples, LABELS).transform(samples)


def test_input_unlike_what_fit_saw_is_refused():
    with pytest.raises(ValueError, match=r"shape \(11, 9\), but fit saw \(9, 11\)"):
        ImageTopology().fit(IMAGES).transform(IMAGES.swapaxes(1, 2))
    with pytest.raises(ValueError, match="besides"):
        BettiCurve().fit(DIAGRAMS).transform([[[0, 1, 2]]])


def test_columns_are_named_in_order():
    model = ImageTopology(np.array([[0, 1]]), [(2, 3)]).set_output(transform="pandas")
    names = ["height (0, 1) H0", "height (0, 1) H1", "radial (2, 3) H0", "radial (2, 3) H1"]
    assert list(model.fit_transform(IMAGES).columns) == names


def test_a_searched_pipeline_tells_noughts_from_ones():
    rows, labels = load_digits(n_class=2, return_X_y=True)
    summaries = make_union(PersistenceEntropy(), Amplitude("wasserstein"))
    steps = Binarizer(0.4), HeightFiltration(), CubicalPersistence(), summaries
    pipeline = make_pipeline(*steps, DecisionTreeClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"heightfiltration__direction": [(0, 1), (1, 0)]}, cv=2)
    images = rows.reshape(-1, 8, 8)
    assert search.fit(images[:200], labels[:200]).score(images[200:], labels[200:]) > 0.9


@pytest.mark.parametrize("classifier", ["forest", "tree"])
def test_the_search_finds_the_one_filtration_that_sees_the_difference(classifier):
    # Two dots start bars of equal length from the left, wherever they are in their column.
    rng, names = np.random.default_rng(0), np.array(["near", "far"] * 40)
    images = np.zeros((80, 30, 30), bool)
    images[:, 0, 0] = True
    for image, name in zip(images, names, strict=True):
        rows = rng.choice(np.arange(2, 30, 2), 2, replace=False)
        image[rows, [20, 21 if name == "near" else 22]] = True
    model = TopologyClassifier(classifier, [(0, 1), (1, 0)], [(0, 900)], random_state=0)
    assert model.fit(images[:56], names[:56]).score(images[56:], names[56:]) == 1
    assert (model.best_direction_, model.search_scores_.shape) == ((1, 0), (2, 1))
    best = model.topology_.get_feature_names_out()[model.feature_importances_.argmax()]
    assert best == "height (1, 0) H0"


def test_the_search_gains_nothing_on_noise():
    images, labels = np.random.default_rng(1).integers(0, 2, (2070, 20, 20)), np.arange(2070) % 2
    model = TopologyClassifier("tree", random_state=0).fit(images[:70], labels[:70])
    assert model.search_scores_.shape == (8, 9)
    assert model.search_scores_.max() > 0.55
    assert model.score(images[70:], labels[70:]) == pytest.approx(0.5, abs=0.04)
