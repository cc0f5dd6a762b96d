import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palette_audit.support.errors import PaletteAuditError
from palette_audit.train.folds import held_out, make_folds


def cohort(negative, positive, both, seed):
    """Subjects with 1 to 12 images each, in no order."""
    rng, rows = np.random.default_rng(seed), []
    for number, labels in enumerate([[False]] * negative + [[True]] * positive + [[False, True]] * both):
        rows += [(label, f"s{number}") for label in labels for _ in range(rng.integers(1, 13))]
    truth, subjects = zip(*(rows[n] for n in rng.permutation(len(rows))), strict=True)
    return np.array(truth), np.array(subjects)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, 12), st.integers(0, 12), st.integers(0, 12), st.integers(2, 5), st.integers(0, 2**32 - 1)
)
def test_no_subject_is_on_two_sides_of_any_split(negative, positive, both, count, seed):
    more = max(0, 7 - both - min(negative, positive))
    truth, subjects = cohort(negative + more, positive + more, both, seed)
    folds = make_folds(truth, subjects, count, seed)
    assert len(folds) == count
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(truth)))
    for fold in folds:
        assert sorted([*fold.fit, *fold.validation]) == list(fold.training)
        for held in fold.validations:
            parts = (np.setdiff1d(fold.training, held), held, fold.test)
            assert sum(map(len, parts)) == len(truth)
            assert sum(len(set(subjects[part])) for part in parts) == len(set(subjects))
            assert all(set(truth[part]) == {False, True} for part in parts)


def test_one_subject_with_most_of_the_images_does_not_starve_a_fold():
    subjects = np.repeat(np.arange(10), [40, 1, 1, 1, 1] * 2)
    for fold in make_folds(subjects < 5, subjects.astype(str), 2, seed=0):
        assert len(set(subjects[fold.test])) >= 4


def test_folds_are_stratified():
    truth, subjects = np.repeat(np.arange(150) < 50, 2), np.repeat(np.arange(150), 2).astype(str)
    for fold in make_folds(truth, subjects, 5, seed=1):
        assert (len(fold.test), truth[fold.test].sum()) == (60, 20)
        assert (len(fold.validation), truth[fold.validation].sum()) == (48, 16)


def test_the_seed_alone_sets_the_folds():
    truth, subjects = cohort(15, 15, 0, seed=0)
    first, again, other = ([f.test.tolist() for f in make_folds(truth, subjects, 5, s)] for s in (4, 4, 5))
    assert first == again != other


@pytest.mark.parametrize(("smaller", "count"), [(4, 5), (2, 2), (1, 2)])
def test_too_few_subjects_are_refused(smaller, count):
    with pytest.raises(PaletteAuditError, match=f"smallest class has {smaller} subjects?, too few"):
        make_folds(*cohort(smaller, 20, 0, seed=0), count, seed=0)


@pytest.mark.parametrize("both", [0, 10])
def test_whole_subjects_of_both_classes_are_held_out(both):
    truth, subjects = cohort(10, 30, both, seed=2)
    aside = held_out(truth, subjects, 0.3, seed=0)
    assert not set(subjects[aside]) & set(subjects[~aside])
    assert len(set(subjects[aside])) == pytest.approx(0.3 * (40 + both), abs=1)
    assert set(truth[aside]) == {False, True}
    assert not held_out(truth, subjects, 0.0, seed=0).any()
