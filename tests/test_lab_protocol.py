"""The blind test finds what is there, and nothing in the flawed protocols that fool people."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.model_selection import cross_val_score

from bitsleuth.core.errors import InputError
from bitsleuth.lab import Dataset, compare, generate, load_dataset, make_pipeline
from bitsleuth.lab.lengths import matched_lengths
from bitsleuth.lab.significance import BlindTest
from bitsleuth.lab.splitting import Split, split_by_group

LABELS = np.arange(400) % 2


@pytest.fixture
def noise():
    return np.random.default_rng(0)


def confounds(result):
    return {each.name for each in result.confounds} - {"few-samples"}


def generated(folder, classes, **options):
    generate(classes.split(), folder / "set", seed=1, **options)
    return load_dataset(folder / "set")


def blind_test(truths, groups=None):
    groups = np.arange(len(truths)) if groups is None else groups
    return BlindTest(Split(truths, groups, np.ones(len(truths), bool)))


def test_strong_ciphers_under_fresh_keys_are_at_chance(tmp_path):
    result = compare(
        generated(tmp_path, "aes-ctr a5-1", count=300), features="kant,words,bits+bytes+blocks"
    )
    assert (result.verdict, result.key_separation, confounds(result)) == (
        "chance",
        "verified",
        set(),
    )
    assert all(
        each.accuracy_interval[0] < 0.5 < each.accuracy_interval[1] for each in result.pipelines
    )


def test_ecb_is_told_from_cbc(modes):
    result = compare(load_dataset(modes))
    assert result.verdict == "better-than-chance"
    assert result.pipelines[0].accuracy > 0.99


def test_classical_families_are_told_apart(tmp_path):
    dataset = generated(tmp_path, "monoalphabetic vigenere playfair transposition", count=250)
    assert compare(dataset).pipelines[0].accuracy > 0.99


def test_a_score_is_traced_to_the_classes_that_earn_it(tmp_path):
    result = compare(generated(tmp_path, "aes-ecb aes-cbc rc4", count=150, length=512))
    assert result.not_told_apart == [["aes-cbc", "rc4"]]


def test_a_score_is_traced_to_the_algorithms_that_earn_it(tmp_path):
    dataset = generated(tmp_path, "block=aes-ecb+aes-cbc rc4", count=200, length=512)
    assert "block is recognised only in aes-ecb" in compare(dataset).notes[0]


def test_keys_fool_the_test_only_when_they_are_not_named(noise):
    keys = np.arange(400) % 40
    rows = noise.normal(size=(40, 8))[keys] + noise.normal(size=(400, 8)) / 10
    fooled, sound = (compare(Dataset.from_features(rows, LABELS, each)) for each in (None, keys))
    assert (fooled.verdict, fooled.key_separation) == ("better-than-chance", "unverified")
    assert (sound.verdict, sound.key_separation) == ("chance", "verified")


def test_a_perfect_score_on_two_keys_proves_nothing(noise):
    rows = LABELS[:, None] + noise.normal(size=(400, 2)) / 10
    assert (
        compare(Dataset.from_features(rows, LABELS, np.arange(400) % 4)).verdict == "inconclusive"
    )


@pytest.mark.parametrize(
    "length_of",
    [
        lambda label, n: 100 + 300 * label + n,
        lambda label, n: (100 + n) // 16 * 16 + label * (n % 15 + 1),
    ],
    ids=["longer", "padded"],
)
def test_length_is_named_and_taken_out(length_of, noise):
    messages = [noise.bytes(length_of(label, noise.integers(200))) for label in LABELS]
    result = compare(Dataset.from_messages(messages, LABELS))
    assert (result.verdict, confounds(result)) == ("chance", {"length"})


def test_a_real_difference_survives_a_difference_in_length(noise):
    messages = [b"MAGIC" * label + noise.bytes(100 + 300 * label) for label in LABELS]
    result = compare(Dataset.from_messages(messages, LABELS))
    assert (result.verdict, confounds(result)) == ("confounded", {"length"})
    assert result.model.is_proven


def test_cutting_leaves_no_class_its_footer(noise):
    messages = [noise.bytes(200 + 100 * label) + bytes(32) for label in LABELS]
    assert compare(Dataset.from_messages(messages, LABELS)).verdict == "chance"


def test_a_class_of_short_tokens_does_not_cut_the_others_to_nothing(modes, noise):
    dataset = load_dataset(modes)
    messages = [each.read(1024) for each in dataset.messages] + [noise.bytes(32) for _ in range(40)]
    result = compare(Dataset.from_messages(messages, [*dataset.labels, *["token"] * 40]))
    assert (result.verdict, result.pipelines[0].accuracy) == ("confounded", 1)


def test_duplicates_are_found_though_they_are_cut_to_different_lengths(noise):
    copied = [noise.bytes(noise.integers(500, 900)) for _ in range(40)] * 5
    others = [noise.bytes(noise.integers(300, 900)) for _ in range(200)]
    result = compare(Dataset.from_messages(copied + others, ["a"] * 200 + ["b"] * 200))
    assert result.n_test_keys == 0.3 * (40 + 200)
    assert result.confounds[0].description.startswith("160 duplicates")


def test_rows_that_are_equal_by_coincidence_are_no_duplicates(noise):
    rows = np.column_stack([LABELS, noise.integers(3, size=400)])
    result = compare(Dataset.from_features(rows, LABELS))
    assert (result.verdict, confounds(result)) == ("better-than-chance", set())


def test_a_missing_key_is_not_taken_for_a_fresh_one(noise):
    with pytest.raises(InputError, match="its key is missing"):
        Dataset.from_features(noise.random((400, 2)), LABELS, np.full(400, np.nan))


def test_guessing_is_no_find_when_one_class_has_more_samples_a_key(noise):
    keys = np.r_[np.arange(10), 10 + np.arange(600) // 20]
    test = blind_test((keys >= 10).astype(int), keys)
    test.n_permutations = 199
    p_values = [test.p_values(noise.integers(2, size=(5, 610)), seed)[1] for seed in range(200)]
    assert np.mean(np.min(p_values, axis=1) <= 0.05) <= 0.06


def test_duplicates_are_named_and_kept_together(noise):
    messages = [noise.bytes(64) for _ in range(100)] * 4
    result = compare(Dataset.from_messages(messages, LABELS))
    assert (result.verdict, confounds(result), result.n_test_keys) == ("chance", {"duplicates"}, 30)


def test_selection_sees_no_test_sample(noise):
    rows, labels = noise.normal(size=(80, 5000)), LABELS[:80]
    result = compare(Dataset.from_features(rows, labels), select="anova", settings={"anova.k": 20})
    assert result.verdict == "chance"
    assert [each.name for each in result.confounds] == ["few-samples"]
    # The same data does fool a protocol that selects first.
    chosen = make_pipeline(select="anova", settings={"anova.k": 20})[:-1].fit_transform(
        rows, labels
    )
    assert cross_val_score(make_pipeline(classifier="fisher"), chosen, labels).mean() > 0.8


def test_always_naming_the_large_class_is_chance(noise):
    result = compare(
        Dataset.from_features(noise.normal(size=(400, 3)), np.arange(400) < 20), classifier="fisher"
    )
    assert (result.verdict, result.pipelines[0].balanced_accuracy) == ("chance", 0.5)
    assert result.pipelines[0].accuracy > 0.9


def test_a_seed_repeats_a_comparison(modes):
    first, second = (compare(load_dataset(modes), features="raw", seed=5) for _ in range(2))
    assert first.to_dict() == second.to_dict()


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30)), min_size=6), st.integers(0, 99))
def test_no_group_crosses_the_split(samples, seed):
    classes, groups = (np.unique(each, return_inverse=True)[1] for each in np.transpose(samples))
    try:
        split = split_by_group(classes, groups, list(map(str, set(classes))), 0.3, seed, "data")
    except InputError as error:
        assert "none can be held out" in error.cause
    else:
        assert not set(groups[split.is_test]) & set(groups[~split.is_test])
        assert set(classes[split.is_test]) == set(classes[~split.is_test]) == set(classes)


@given(st.lists(st.tuples(st.integers(16, 999), st.integers(16, 999)), min_size=1))
def test_matched_lengths_are_the_same_in_each_class(pairs):
    lengths = np.ravel(pairs)
    matched = matched_lengths(lengths, np.arange(len(lengths)) % 2)
    assert sorted(matched[::2]) == sorted(matched[1::2])
    assert (matched <= lengths).all()


def test_figures_agree_with_scipy_and_scikit_learn(noise):
    truths = (np.arange(300) < 100).astype(int)
    answers = np.where(noise.random(300) < 0.58, truths, 1 - truths)
    test, table = blind_test(truths), confusion_matrix(truths, answers)
    assert test.confusion(answers).tolist() == table.tolist()
    assert test.accuracy(answers, is_balanced=True) == pytest.approx(
        balanced_accuracy_score(truths, answers)
    )
    interval = test.interval(test.accuracy(answers, is_balanced=False), 1, is_balanced=False)
    assert interval == pytest.approx(stats.binomtest(table.trace(), 300).proportion_ci(), abs=1e-4)
    exact = stats.fisher_exact(table, alternative="greater").pvalue
    assert test.p_values(answers[None], 0)[1][0] == pytest.approx(
        exact, abs=4 * (exact / 9999) ** 0.5 + 1e-4
    )


def test_the_best_of_many_guessers_is_seldom_significant(noise):
    """Ten samples share each key, and each guesser answers alike for all ten."""
    keys = np.arange(300) // 10
    test = blind_test(keys % 2, keys)
    test.n_permutations = 199
    runs = np.array(
        [test.p_values(noise.integers(2, size=(20, 30))[:, keys], n) for n in range(300)]
    )
    alone, corrected = (runs.min(axis=2) <= 0.05).mean(axis=0)
    assert corrected <= 0.07
    assert alone > 0.3
