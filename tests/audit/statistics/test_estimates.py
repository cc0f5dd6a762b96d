import numpy as np
import pytest
from scipy import stats
from simulated_sites import coverage
from sklearn import metrics as sk

from palette_audit.audit.statistics.estimates import METRICS, Sample, gives_label_away


def by_scikit_learn(truth, scores, threshold=0.5):
    called = scores >= threshold
    return {
        "auroc": sk.roc_auc_score(truth, scores),
        "auprc": sk.average_precision_score(truth, scores),
        "sensitivity": sk.recall_score(truth, called),
        "specificity": sk.recall_score(~truth, ~called),
        "f1": sk.f1_score(truth, called),
    }


def study(seed, subjects=12, views=3, digits=6):
    rng = np.random.default_rng(seed)
    who = np.arange(subjects).repeat(views)
    truth = who % 3 > 0
    return truth, (0.3 * truth + 0.7 * rng.random(len(who))).round(digits), who.astype(str)


@pytest.mark.parametrize("digits", [1, 6], ids=["ties", "no ties"])
@pytest.mark.parametrize("threshold", [0.3, 0.5])
def test_each_metric_and_its_replicates_agree_with_scikit_learn(digits, threshold):
    truth, scores, who = study(digits, digits=digits)
    ours = Sample(len(who), who.tolist()).metrics(truth, scores, scores >= threshold)
    for row, left_out in enumerate(["nobody", *np.unique(who)]):
        kept = who != left_out
        expected = by_scikit_learn(truth[kept], scores[kept], threshold)
        assert {name: ours[name].replicates[row] for name in METRICS} == pytest.approx(expected)


def test_the_interval_of_a_difference_of_means_is_scipys_paired_t_interval():
    before, after = np.random.default_rng(0).random((2, 20))
    sample = Sample(20, list("abcdefghijklmnopqrst"))
    low, high = stats.ttest_rel(before, after).confidence_interval()
    half = np.hypot((high - low) / 2, 0.5 / 20)
    middle = (low + high) / 2
    assert (sample.mean(before) - sample.mean(after)).interval == pytest.approx(
        (middle - half, middle + half)
    )


def test_a_rate_of_zero_has_wilsons_interval_by_subject():
    interval = Sample(30, list("abcdefghij") * 3).mean(np.zeros(30)).interval
    assert interval == pytest.approx(stats.binomtest(0, 10).proportion_ci(method="wilson"), abs=1e-4)


def test_more_copies_of_an_image_do_not_narrow_an_interval():
    truth, scores, who = study(0)
    once = Sample(len(who), who.tolist()).metrics(truth, scores)
    often = Sample(5 * len(who), who.repeat(5).tolist()).metrics(truth.repeat(5), scores.repeat(5))
    for name in METRICS:
        assert often[name].interval == pytest.approx(once[name].interval)


def test_many_subjects_are_left_out_in_groups_with_the_same_width():
    values = np.random.default_rng(0).random(3000)
    estimate = Sample(3000, [str(n) for n in range(3000)]).mean(values)
    assert len(estimate.replicates) <= 201
    assert np.ptp(estimate.interval) == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.15)


@pytest.mark.parametrize("size", [(9, 24), (45, 122)])
def test_intervals_cover_the_truth(size):
    # 500 runs tell the coverage to about 2 points; the benchmark makes more.
    shares, _ = coverage(*size, separation=1.2, runs=500)
    assert 0.93 <= np.mean(list(shares.values())) <= 0.97
    assert all(0.91 <= share <= 0.99 for share in shares.values()), shares


def test_a_withheld_image_ranks_as_a_half_and_is_wrong():
    truth = np.array([True, True, False, False])
    found = Sample(4).metrics(truth, [0.9, np.nan, 0.6, np.nan])
    assert found["auroc"].value == sk.roc_auc_score(truth, [0.9, 0.5, 0.6, 0.5])
    assert (found["sensitivity"].value, found["specificity"].value) == (0.5, 0)


def test_what_cannot_be_computed_is_none():
    one_class = Sample(6, list("aabbcc")).metrics([True] * 6, np.linspace(0, 1, 6))
    assert [name for name in METRICS if one_class[name].value is None] == ["auroc", "auprc", "specificity"]
    assert one_class["auroc"].interval is None
    for subjects in (["a"] * 4, None, ["a", "b", None, "c"]):
        auroc = Sample(4, subjects).metrics([0, 1, 0, 1], [0.5] * 4)["auroc"]
        assert (auroc.value, auroc.interval) == (0.5, None)
    assert Sample(0).metrics([], [])["auroc"].value is None


def test_a_palette_that_goes_with_the_label_is_noticed():
    truth, who = [True, False] * 20, [str(n) for n in range(40)]
    assert gives_label_away(["jet" if sick else "ironbow" for sick in truth], truth, who)
    assert not gives_label_away(["jet"] * 20 + ["ironbow"] * 20, truth, who)
    assert not gives_label_away(["jet" if sick else "ironbow" for sick in truth], truth, ["a", "b"] * 20)
