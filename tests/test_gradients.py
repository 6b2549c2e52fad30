"""Hand-written derivatives and updates, against brute force."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import log_softmax

from bitsleuth.core import parallel
from bitsleuth.estimators import RPropClassifier
from bitsleuth.estimators._pursuit import negated_index
from bitsleuth.estimators._recurrent import add_slope
from bitsleuth.estimators._resilient import descend, views_of
from bitsleuth.estimators._rprop import _Problem
from bitsleuth.kernels.products import add_correlation, add_product
from bitsleuth.models.steps import run
from bitsleuth.models.steps.linear import Dense
from bitsleuth.models.steps.sequences import Recurrence


@pytest.fixture
def normal():
    return np.random.default_rng(0).standard_normal


def cross_entropy(chain, rows, classes):
    return -log_softmax(run(chain, rows), axis=1)[np.arange(len(rows)), classes].sum()


def test_tiled_products_are_matrix_products(normal):
    weights, inputs, outputs = (normal(shape, np.float32) for shape in ((8, 12), (12, 70), (8, 70)))
    product, correlation = outputs.copy(), weights.copy()
    add_product(weights, inputs, product)
    add_correlation(outputs, inputs, correlation)
    assert_allclose(product, outputs + weights @ inputs, atol=1e-4)
    assert_allclose(correlation, weights + outputs @ inputs.T, atol=1e-4)


@pytest.mark.parametrize("sizes", [(3, 2), (5, 7, 3), (4, 6, 9, 5)])
def test_the_networks_gradient(sizes, normal):
    rows, classes = normal((700, sizes[0])), np.arange(700) % sizes[-1]
    problem = _Problem(sizes, rows, classes)
    network = problem.network(problem.weights)
    for array in (*network.weights, *network.biases):
        array[:] = normal(array.shape) / 2
    for part in problem.parts:
        part()
    wanted = approx_fprime(
        problem.weights.astype(float),
        lambda flat: cross_entropy([problem.network(flat)], rows, classes),
    )
    assert_allclose(problem.gradients.sum(axis=0), wanted, rtol=1e-3, atol=0.02)


def test_the_recurrent_networks_gradient(normal):
    shapes = [(2, 4), (4, 4), (4,), (8, 3), (3,)]
    flat, rows, classes = normal(55, np.float32) / 2, normal((30, 9), np.float32), np.arange(30) % 3

    def loss(values):
        weights = views_of(values, shapes)
        return cross_entropy(
            [Recurrence(*weights[:3]), Dense(weights[3:4], weights[4:])], rows, classes
        )

    gradient = np.zeros_like(flat)
    add_slope(views_of(flat, shapes), rows, classes, views_of(gradient, shapes))
    assert_allclose(gradient, approx_fprime(flat.astype(float), loss), atol=1e-3)


def test_the_pursuit_indexs_gradient(normal):
    gaps, classes, direction = normal((50, 4)), np.arange(50) % 3, normal(4)
    wanted = approx_fprime(direction, lambda each: negated_index(each, gaps, classes)[0])
    assert_allclose(negated_index(direction, gaps, classes)[1], wanted, atol=1e-5)


def test_rprop_grows_its_step_and_undoes_a_jump():
    weight, visited = np.zeros(1, np.float32), []

    def slope():
        visited.append(weight.item())
        return weight - np.float32(3), 1.0

    descend(weight, slope, n_epochs=7, first_step=1, tol=0)
    assert visited == pytest.approx([0, 1, 2.2, 3.64, 2.2, 2.92, 3.784])


def test_weights_do_not_depend_on_the_number_of_cores(normal, monkeypatch):
    rows, scores = normal((6000, 40)), []
    for n_cores in (1, 3):
        monkeypatch.setattr(parallel, "n_cores", lambda n=n_cores: n)
        model = RPropClassifier(n_epochs=10, random_state=0).fit(rows, rows[:, 0] > 0)
        scores.append(model.decision_function(rows).tolist())
    assert scores[0] == scores[1]
