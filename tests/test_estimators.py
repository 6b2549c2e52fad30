import numpy as np
import pytest
from minisom import MiniSom
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.datasets import load_digits, load_iris, make_circles
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import NearestCentroid
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitsleuth import estimators
from bitsleuth.estimators import (
    ClusterClassifier,
    FunctionalApproximationClassifier,
    HMMClassifier,
    LVQClassifier,
    OneClassClassifier,
    PiecewiseLinearClassifier,
    RBFNetworkClassifier,
    RecurrentClassifier,
    RPropClassifier,
    SelfOrganizingMap,
    SignificanceSelector,
)
from bitsleuth.estimators._selection import TESTS
from bitsleuth.models.steps.series import BASES, series_terms
from bitsleuth.reproduce.datasets import DataFolder
from bitsleuth.reproduce.patterns import LETTER_PAIRS, accuracy_after
from bitsleuth.reproduce.tables import LETTERS

VARIANTS = [
    *(FunctionalApproximationClassifier(basis, joint=False) for basis in BASES),
    FunctionalApproximationClassifier(rule="reference"),
    *(SignificanceSelector(test, k=2) for test in TESTS if test != "anova"),
    ClusterClassifier(SelfOrganizingMap((4, 4))),
    RPropClassifier((9, 5), n_epochs=50),
]


@parametrize_with_checks([getattr(estimators, name)() for name in estimators.__all__] + VARIANTS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "model",
    [
        RPropClassifier(random_state=0),
        RecurrentClassifier(random_state=0),
        RBFNetworkClassifier(random_state=0),
        LVQClassifier(random_state=0),
        PiecewiseLinearClassifier(random_state=0),
        ClusterClassifier(SelfOrganizingMap(), random_state=0),
        *(FunctionalApproximationClassifier(basis) for basis in BASES),
    ],
    ids=repr,
)
def test_a_ring_is_told_from_its_centre(model):
    rows, labels = make_circles(1000, noise=0.08, factor=0.4, random_state=0)
    assert model.fit(rows[:600], labels[:600]).score(rows[600:], labels[600:]) > 0.96


@pytest.mark.parametrize("pair", LETTER_PAIRS)
def test_rprop_reaches_the_papers_figure_on_letter_pairs(pair, public_data):
    table = DataFolder(public_data).load(LETTERS)
    assert accuracy_after(RPropClassifier(random_state=0), table, pair, 500, 0) >= 0.972


def test_rprop_stops_at_its_tolerance():
    curve = RPropClassifier(tol=0.05, random_state=0).fit(*load_iris(return_X_y=True)).error_curve_
    assert curve[-1] <= 0.05 < min(curve[:-1])


@pytest.mark.parametrize("basis", BASES)
def test_bases_are_orthonormal(basis):
    low, high = {"hermite": (-12, 12), "legendre": (-1, 1), "laguerre": (0, 90), "bessel": (0, 1)}[
        basis
    ]
    points = np.linspace(low, high, 200_001)
    terms = BASES[basis](points, 8)
    products = np.trapezoid(terms[:, :, None] * terms[:, None], points, axis=0)
    assert_allclose(products, np.eye(8), atol=1e-5)


@pytest.mark.parametrize("basis", BASES)
def test_a_series_draws_a_known_density(basis):
    values = np.r_[0, 1, np.random.default_rng(0).beta(3, 3, 50_000)][:, None]
    model = FunctionalApproximationClassifier(basis, 12).fit(values, np.arange(len(values)) % 2)
    points = np.linspace(0.1, 0.9, 9)
    drawn = series_terms(points[:, None], basis, 12, False)[:, 0] @ model.coefficients_[0, 0]
    assert_allclose(drawn, 30 * points**2 * (1 - points) ** 2, atol=0.15)


def test_one_wild_value_does_not_flatten_a_series():
    labels = np.arange(400) % 2
    rows = np.random.default_rng(0).normal(4 * labels)[:, None]
    rows[0] = 1e4
    assert FunctionalApproximationClassifier().fit(rows, labels).score(rows, labels) > 0.95


def test_only_a_joint_series_sees_how_features_combine():
    rows = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    labels = rows.prod(axis=1) > 0
    joint, apart = (
        FunctionalApproximationClassifier(joint=each).fit(rows, labels).score(rows, labels)
        for each in (True, False)
    )
    assert joint > 0.93
    assert apart < 0.6


def test_the_reference_rule_is_the_papers():
    rows, labels = load_iris(return_X_y=True)
    rows = rows[:, :2]
    bayes = FunctionalApproximationClassifier().fit(rows, labels)
    means = [rows[labels == number].mean(axis=0) for number in range(3)]
    references = np.exp(bayes.decision_function(means)).diagonal()
    wanted = np.abs(np.exp(bayes.decision_function(rows)) - references).argmin(axis=1)
    model = FunctionalApproximationClassifier(rule="reference").fit(rows, labels)
    assert_array_equal(model.predict(rows), wanted)


def test_one_prototype_a_class_is_minimum_distance():
    rows, labels = load_iris(return_X_y=True)
    ours = PiecewiseLinearClassifier(1).fit(rows, labels).predict(rows)
    assert_array_equal(ours, NearestCentroid().fit(rows, labels).predict(rows))


def test_a_map_is_as_good_as_minisoms():
    rows = load_digits().data
    peer = MiniSom(8, 8, 64, random_seed=0)
    peer.random_weights_init(rows)
    peer.train(rows, 3 * len(rows), random_order=True)
    som = SelfOrganizingMap((8, 8), 3, random_state=0).fit(rows)
    assert som.quantization_error(rows) <= peer.quantization_error(rows)
    assert som.topographic_error(rows) <= peer.topographic_error(rows)
    peer._weights = som.weights_
    assert som.quantization_error(rows) == pytest.approx(peer.quantization_error(rows))
    assert som.topographic_error(rows) == pytest.approx(peer.topographic_error(rows))


def test_a_map_keeps_its_precision_far_from_the_origin():
    rows = np.random.default_rng(0).random((300, 2))
    near, far = (SelfOrganizingMap((3, 5), random_state=0).fit(rows + at) for at in (0, 1e9))
    assert far.quantization_error(rows + 1e9) == pytest.approx(
        near.quantization_error(rows), rel=0.05
    )


def test_lvq_improves_on_its_map():
    train, test, labels, truths = train_test_split(*load_digits(return_X_y=True), random_state=0)
    som = ClusterClassifier(SelfOrganizingMap((5, 5), 3), random_state=0).fit(train, labels)
    lvq = LVQClassifier((5, 5), random_state=0).fit(train, labels)
    assert lvq.score(test, truths) > som.score(test, truths) + 0.01


def test_lvq_gives_a_prototype_to_a_class_that_wins_no_unit():
    rows, labels = np.r_[np.linspace(0, 1, 100), 2, 2][:, None], ["many"] * 100 + ["few"] * 2
    assert LVQClassifier((1, 1), random_state=0).fit(rows, labels).predict([[2]]) == "few"


@pytest.mark.parametrize("clusterer", [AgglomerativeClustering(6), DBSCAN(0.45)], ids=repr)
def test_any_clusterer_can_classify(clusterer):
    rows, labels = load_iris(return_X_y=True)
    assert ClusterClassifier(clusterer).fit(rows, labels > 0).score(rows, labels > 0) > 0.98


def test_the_forward_algorithm_agrees_with_hmmlearn():
    rows = np.random.default_rng(0).normal(size=(60, 25)).cumsum(axis=1)
    model = HMMClassifier(3).fit(rows, np.arange(60) % 3)
    scaled = (rows - rows.mean()) / rows.std()
    wanted = [[each.score(row[:, None]) for each in model.models_] for row in scaled]
    assert_allclose(model.decision_function(rows), np.array(wanted) + np.log(1 / 3))


@pytest.mark.parametrize("model", [HMMClassifier(2), RecurrentClassifier(random_state=0)], ids=repr)
def test_sequence_models_see_order_alone(model):
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    flips = rng.random((600, 30)) < np.where(labels, 0.8, 0.2)[:, None]
    flips[:, 0] = rng.random(600) < 0.5
    rows = flips.cumsum(axis=1) % 2
    assert model.fit(rows[:400], labels[:400]).score(rows[400:], labels[400:]) > 0.95


def test_one_class_borders_are_scikit_learns():
    rows, labels = load_iris(return_X_y=True)
    scaled, probes = (rows - rows.mean(axis=0)) / rows.std(axis=0), rows + 0.2
    inside = [
        OneClassSVM(gamma=1 / 4, nu=0.1)
        .fit(scaled[labels == n])
        .predict(scaled + 0.2 / rows.std(axis=0))
        for n in range(3)
    ]
    assert_array_equal(
        OneClassClassifier().fit(rows, labels).recognises(probes), np.max(inside, axis=0) > 0
    )


def test_a_grid_search_finds_that_more_prototypes_help():
    search = GridSearchCV(PiecewiseLinearClassifier(random_state=0), {"n_prototypes": [1, 8]})
    assert search.fit(*make_circles(300, factor=0.3, random_state=0)).best_params_ == {
        "n_prototypes": 8
    }


@pytest.mark.parametrize(
    "model",
    [
        RPropClassifier((0,)),
        RPropClassifier(alpha=-1),
        SelfOrganizingMap((3,)),
        SelfOrganizingMap(learning_rate=2),
        LVQClassifier(n_epochs=0),
        FunctionalApproximationClassifier("fourier"),
        FunctionalApproximationClassifier(n_terms=20, joint=True),
        SignificanceSelector("z"),
    ],
    ids=repr,
)
def test_bad_parameters_are_refused(model):
    with pytest.raises(ValueError, match=r"must|at most"):
        model.fit(*load_iris(return_X_y=True))
