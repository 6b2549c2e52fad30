import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris, make_blobs, make_classification, make_moons
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from bitsleuth.core.errors import ModelError
from bitsleuth.estimators import GranularClassifier
from bitsleuth.estimators._conclusions import Trainer
from bitsleuth.estimators._granular import MAX_CLASSES, PREMISES
from bitsleuth.models.file import ModelFile
from bitsleuth.models.granules import Interval, RuleBase
from bitsleuth.reproduce.datasets import DataFolder
from bitsleuth.reproduce.tables import ECOLI

SAMPLE = Path(__file__).parent / "samples/granules-v1.npz"


@pytest.fixture(scope="module")
def table():
    rows, labels = make_blobs(7000, 4, centers=12, cluster_std=1.8, random_state=0)
    return rows[:3000], labels[:3000] % 4, rows[3000:], labels[3000:] % 4


@pytest.fixture(scope="module", params=PREMISES)
def model(request, table):
    return GranularClassifier(12, premises=request.param, random_state=0).fit(*table[:2])


def holds(condition, rows):
    if isinstance(condition, Interval):
        values = rows[:, condition.feature]
        return (condition.above < values) & (values <= condition.at_most)
    distances = np.linalg.norm(rows[:, None] - condition.prototypes, axis=2)
    return distances.argmin(axis=1) == condition.chosen


@parametrize_with_checks([GranularClassifier(1), GranularClassifier(4, premises="thresholds", C=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize("settings", [{"C": 100}, {"C": 0.5, "gamma": 0.3}], ids=str)
def test_one_rule_is_a_plain_svc(n_classes, settings):
    rng = np.random.default_rng(n_classes)
    # Random labels give many rows whose wins go round in a circle.
    rows, labels = rng.normal(size=(2300, 3)), rng.integers(n_classes, size=300)
    ours = GranularClassifier(1, **settings).fit(rows[:300], labels)
    peer = SVC(**settings).fit(rows[:300], labels)
    assert_array_equal(ours.predict(rows), peer.predict(rows))
    if n_classes == 2:
        assert_allclose(ours.decision_function(rows), peer.decision_function(rows), atol=1e-8)
    else:
        assert_array_equal(ours.decision_function(rows).argmax(axis=1), peer.predict(rows))


def test_solving_for_support_vectors_alone_gives_the_whole_svm():
    rows, labels = make_moons(6000, noise=0.15, random_state=0)
    found = Trainer(rows, labels, 10, 1).conclude(np.arange(6000), np.arange(0), 1500, 10)
    wanted = SVC(C=10, gamma=1).fit(rows, labels).decision_function(rows)
    assert not found.is_sampled
    assert_allclose(found.machine.margins(rows)[1, 0], wanted, atol=0.1)


def test_rules_are_about_as_accurate_as_one_svm(model, table):
    peer = SVC(C=model.C_).fit(*table[:2])
    assert 1 < model.n_rules_ <= 12
    assert model.score(*table[2:]) > peer.score(*table[2:]) - 0.01


def test_premises_are_exactly_what_routes(model, table):
    rows = np.vstack([table[2], np.random.default_rng(0).normal(0, 30, (2000, 4))])
    rules = model.rule_base_.rules
    met = np.array([np.all([holds(c, rows) for c in rule.premise], axis=0) for rule in rules])
    assert_array_equal(met.sum(axis=0), 1)
    assert_array_equal(met.argmax(axis=0), model.apply(rows))


def test_a_value_on_a_threshold_goes_below_it():
    rows = np.arange(400.0)[:, None]
    model = GranularClassifier(2, premises="thresholds", random_state=0).fit(rows, rows[:, 0] > 99)
    threshold = model.rule_base_.rules[0].premise[0].at_most
    assert model.apply([[threshold], [np.nextafter(threshold, 400)]]).tolist() == [0, 1]


def test_support_and_precision_are_those_of_the_training_rows(model, table):
    numbers, answers, _ = model.rule_base_.decide(table[0])
    for number, rule in enumerate(model.rule_base_.rules):
        truths, given = table[1][numbers == number], answers[numbers == number]
        assert_array_equal(rule.class_counts, np.bincount(truths, minlength=4))
        assert rule.precision == pytest.approx((truths == given).mean())
        assert set(given) <= set(rule.classes)


def test_only_the_answer_scores_above_zero(model, table):
    _, answers, scores = model.rule_base_.decide(table[2])
    assert_array_equal(scores > 0, answers[:, None] == np.arange(4))
    assert_array_equal(answers, model.predict(table[2]))


def test_a_row_gets_the_same_answer_in_any_batch(model, table):
    whole = model.rule_base_.decide(np.tile(table[2], (10, 1)))
    for size in (0, 1, 50):
        for got, wanted in zip(model.rule_base_.decide(table[2][:size]), whole, strict=True):
            assert_allclose(got, wanted[36_000 : 36_000 + size], atol=1e-9)


def test_each_stage_of_growth_can_predict(model, table):
    base = model.rule_base_
    assert (base.history[0][0], base.history[-1][0]) == (1, model.n_rules_)
    for n_rules, accuracy in base.history:
        stage = base.pruned(n_rules)
        assert len(stage.rules) == n_rules
        assert sum(rule.support for rule in stage.rules) == 3000
        assert (stage.classify(table[2]) == table[3]).mean() == pytest.approx(accuracy, abs=0.03)


@pytest.mark.parametrize("max_rules", [2, 3, 5])
def test_the_limit_on_rules_holds(max_rules, table):
    assert GranularClassifier(max_rules, random_state=0).fit(*table[:2]).n_rules_ == max_rules


@pytest.mark.parametrize("premises", PREMISES)
@pytest.mark.parametrize("change", [lambda x: x + 1e9, lambda x: x * 1e-9, np.float32])
def test_origin_unit_and_precision_do_not_matter(premises, change):
    rows, labels = make_moons(1200, noise=0.1, random_state=0)
    rows = change(rows)
    model = GranularClassifier(4, premises=premises, random_state=0).fit(rows[:600], labels[:600])
    assert model.score(rows[600:], labels[600:]) > 0.98


@pytest.mark.parametrize("premises", PREMISES)
def test_identical_rows_get_their_commonest_label(premises):
    model = GranularClassifier(premises=premises).fit(np.ones((90, 3)), ["a", "b", "b"] * 30)
    assert (model.n_rules_, model.predict(np.ones((1, 3))).item()) == (1, "b")


def test_a_rare_class_survives_sampling():
    rows = np.random.default_rng(0).normal(size=(60_000, 3))
    labels = np.where(rows[:, 0] > 0, "high", "low").astype("U4")
    rows[:4], labels[:4] = 0.1 * rows[:4] + 7, "rare"
    model = GranularClassifier(4, random_state=0).fit(rows, labels)
    assert model.predict([[7, 7, 7]]).item() == "rare"


def test_noise_is_learned_from_a_fair_sample_and_says_so():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20_000, 2))
    clean = rows[:, 0] > 0
    model = GranularClassifier(3, max_support_vectors=600, random_state=0)
    model.fit(rows, clean ^ (rng.random(20_000) < 0.2))
    assert len(model.sampled_rules_) > 0
    assert max(rule.n_support_vectors for rule in model.rule_base_.rules) < 2 * 600
    assert model.score(rows, clean) > 0.95


def test_the_penalty_follows_the_noise():
    noisy = make_classification(3000, 20, n_informative=5, flip_y=0.3, random_state=0)
    clean = make_moons(3000, noise=0.1, random_state=0)
    chosen = [GranularClassifier(1, random_state=0).fit(*each).C_ for each in (noisy, clean)]
    assert chosen == [1, 100]


def test_overlap_keeps_small_data_accurate():
    train, test, labels, truths = train_test_split(*load_digits(return_X_y=True), random_state=0)
    assert GranularClassifier(random_state=0).fit(train, labels).score(test, truths) > 0.98


def test_ecoli(public_data):
    scores, table = [], DataFolder(public_data).load(ECOLI)
    for seed in range(30):
        train, test, labels, truths = train_test_split(*table, random_state=seed)
        scores.append(GranularClassifier(random_state=seed).fit(train, labels).score(test, truths))
    assert np.mean(scores) > 0.85


def test_a_saved_rule_base_decides_the_same(model, table, tmp_path):
    ModelFile("test", 1, model.rule_base_.to_arrays("rules.")).save(tmp_path / "model.npz")
    loaded = RuleBase.from_arrays(ModelFile.load(tmp_path / "model.npz", "test", 1), "rules.")
    assert loaded.history == model.rule_base_.history
    for got, wanted in zip(loaded.decide(table[2]), model.rule_base_.decide(table[2]), strict=True):
        assert_array_equal(got, wanted)


@pytest.mark.parametrize("premises", PREMISES)
def test_the_first_layout_still_opens(premises):
    saved = ModelFile.load(SAMPLE, "granules", 1)
    decided = RuleBase.from_arrays(saved, f"{premises}.").decide(saved.arrays["rows"])
    assert_allclose(np.column_stack(decided), saved.arrays[f"{premises}-answers"], atol=1e-9)


@pytest.mark.parametrize("premises", PREMISES)
def test_a_damaged_rule_base_is_refused_or_still_runs(premises):
    saved = ModelFile.load(SAMPLE, "granules", 1)
    changes = [np.ravel, np.negative, lambda a: a[1:], lambda a: a + 99, lambda a: a * np.nan]
    for name in (name for name in saved.arrays if name.startswith(f"{premises}.")):
        others = {key: array for key, array in saved.arrays.items() if key != name}
        with pytest.raises(ModelError):
            RuleBase.from_arrays(replace(saved, arrays=others), f"{premises}.")
        for change in changes:
            damaged = replace(saved, arrays={**others, name: change(saved.arrays[name])})
            try:
                base = RuleBase.from_arrays(damaged, f"{premises}.")
            except ModelError:
                continue
            numbers, classes, _ = base.decide(saved.arrays["rows"])
            assert numbers.max() < len(base.rules)
            assert classes.max() < base.n_classes


def test_inference_needs_only_numpy():
    code = "import sys, bitsleuth.models.granules; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy", "numba"} & set(loaded)


@pytest.mark.parametrize(
    "settings",
    [{"max_rules": 0}, {"premises": "boxes"}, {"C": 0}, {"C": "high"}, {"gamma": np.inf}],
    ids=str,
)
def test_bad_parameters_are_refused(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        GranularClassifier(**settings).fit(*load_iris(return_X_y=True))


def test_too_many_classes_are_refused():
    labels = np.arange(1000) % (MAX_CLASSES + 1)
    with pytest.raises(ValueError, match=f"at most {MAX_CLASSES}"):
        GranularClassifier().fit(labels[:, None], labels)
