import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.feature_selection import f_classif
from sklearn.model_selection import cross_val_score

from bitsleuth.estimators import (
    KantTransform,
    MessageStatistics,
    ProjectionPursuit,
    SignificanceSelector,
    SignificantWords,
)
from bitsleuth.estimators._selection import TESTS
from bitsleuth.features.messages import Measure, word_names
from bitsleuth.lab import load_dataset, make_pipeline
from bitsleuth.lab.stages import FEATURES

MEASURES = [stage.make().measure() for stage in FEATURES.values()]


@given(st.binary(max_size=300) | st.text("ABJ019# \né", max_size=60).map(str.encode))
def test_any_message_gives_finite_features_of_one_width(message):
    for measure in MEASURES:
        values = measure(message)
        assert values.shape == (measure.width,)
        assert np.isfinite(values).all()


def test_kants_transform_follows_the_papers_steps(rng):
    message = rng.randbytes(12_800)
    sums = np.frombuffer(message, np.uint8).reshape(20, 20, 32).sum(axis=1, dtype=float)
    series = np.exp(-np.diff(sums) / np.sqrt(40 * np.var(np.arange(256))))
    wanted = [stats.pearsonr(series[:, at], series[:, at + 1]).statistic for at in range(30)]
    others = [rng.randbytes(12_800) for _ in range(30)]
    features = KantTransform().fit(others).transform([message])
    assert features.shape == (1, 46)
    assert_allclose(features[0, :30], wanted, atol=1e-6)


def test_words_are_counted_at_every_bit(rng):
    message = rng.randbytes(100)
    bits = "".join(f"{byte:08b}"[::-1] for byte in message)
    wanted = [
        np.mean([bits.startswith(word, at) for at in range(8 * 97)]) * 2 ** len(word)
        for word in word_names(5)
    ]
    assert_allclose(Measure("words", 5)(message), wanted)


def test_a_planted_word_is_the_significant_one():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    bits = rng.integers(2, size=(200, 100, 41), dtype=np.uint8)
    bits[labels == 1, :, :8] = [1, 1, 0, 1, 0, 0, 0, 1]
    messages = np.packbits(bits.reshape(200, -1), axis=1, bitorder="little")
    assert SignificantWords(1).fit(messages, labels).words_ == ["11010001"]


def test_bytes_text_and_matrices_are_the_same_messages():
    texts = ["the quick brown fox!", "jumps over a lazy do"]
    forms = texts, [each.encode() for each in texts], [list(each.encode()) for each in texts]
    first, *others = (MessageStatistics().fit_transform(each) for each in forms)
    for other in others:
        assert_array_equal(first, other)


@pytest.mark.parametrize("messages", [[[0.5, 1]], [[256, 1]], np.array([b"ab\0"])])
def test_what_is_no_message_is_refused(messages):
    with pytest.raises(ValueError, match=r"0 to 255|drops the zeros"):
        MessageStatistics().fit(messages)


def test_a_named_pipeline_works_in_scikit_learn(modes):
    dataset = load_dataset(modes)
    messages = [source.read(1024) for source in dataset.messages]
    pipeline = make_pipeline(
        "blocks+words+kant", transform="sqrt", select="sign", classifier="lvq", seed=0
    )
    assert cross_val_score(pipeline, messages, dataset.labels, cv=3).min() > 0.97


def test_statistics_are_scipys():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    rows = rng.integers(20, size=(90, 5)) + labels[:, None] * np.arange(5.0)
    own, rest, median = rows[labels == 0], rows[labels != 0], np.median(rows, axis=0)
    above, below = (own > median).sum(axis=0), (own < median).sum(axis=0)
    wanted = {
        "anova": f_classif(rows, labels)[0],
        "one-sample-t": stats.ttest_1samp(own, rows.mean(axis=0, keepdims=True)).statistic,
        "two-sample-t": stats.ttest_ind(own, rest).statistic,
        "sign": np.sqrt(stats.chisquare([above, below]).statistic),
        "wilcoxon": stats.norm.isf(stats.wilcoxon(own - median, method="asymptotic").pvalue / 2),
        "mann-whitney": stats.norm.isf(
            stats.mannwhitneyu(own, rest, use_continuity=False).pvalue / 2
        ),
    }
    for test in TESTS:
        ours = SignificanceSelector(test).fit(rows, labels).statistics_[0]
        assert_allclose(ours, np.abs(wanted[test]), atol=1e-9, err_msg=test)


@pytest.mark.parametrize("test", TESTS)
def test_selection_finds_the_informative_features(test):
    rows, labels = np.random.default_rng(0).normal(size=(300, 30)), np.arange(300) % 2
    rows[:, 0], rows[:, 7] = 0.1, labels
    rows[:, 20] += 2 * labels
    selector = SignificanceSelector(test, k=2).fit(rows, labels)
    assert selector.get_support(indices=True).tolist() == [7, 20]


def test_pursuit_finds_a_shift_and_a_spread_among_mixed_features():
    rng, labels = np.random.default_rng(0), np.arange(2000) % 2
    sources = rng.normal(size=(2000, 10))
    sources[:, 0] += 4 * labels
    sources[:, 1] *= 1 + 3 * labels
    found = ProjectionPursuit(2).fit_transform(sources @ rng.normal(size=(10, 10)), labels)
    assert np.abs(np.corrcoef(found.T, sources[:, :2].T)[:2, 2:].diagonal()).min() > 0.98
    assert_allclose(np.cov(found.T), np.eye(2), atol=0.01)
