"""Figures by the other columns of a labels file, and the warnings about them."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score

from palette_audit.audit.groups import confounders, group_figures, weak_groups
from palette_audit.audit.policy import Policy
from palette_audit.models.decision import Decision
from palette_audit.thermal.datasets.folders import Found
from palette_audit.thermal.datasets.sets import Entry

SICK = np.arange(60) % 2 == 1
SCORES = np.clip(0.3 + 0.4 * SICK + np.random.default_rng(0).normal(0, 0.2, 60), 0, 1)


def answers(scores):
    return Decision(("well", "sick"), ("sick",)).answers(np.column_stack([1 - scores, scores]))


def entries(**columns):
    return [
        Entry(
            Found(Path(), ""),
            "sick" if sick else "well",
            f"s{n}",
            None,
            {k: str(v[n]) for k, v in columns.items()},
        )
        for n, sick in enumerate(SICK)
    ]


def test_each_groups_figures_are_scikit_learns():
    sites = np.array(["North", "north ", "South"]).repeat(20)
    groups = group_figures(entries(site=sites), answers(SCORES), ["sick"])["site"]
    assert [(name.strip().lower(), group.images) for name, group in groups.items()] == [
        ("north", 40),
        ("south", 20),
    ]
    south, truth, scores = groups["South"], SICK[40:], SCORES[40:]
    assert south.auroc == pytest.approx(roc_auc_score(truth, scores))
    assert south.sensitivity == pytest.approx(recall_score(truth, scores >= 0.5))
    assert south.specificity == pytest.approx(recall_score(~truth, scores < 0.5))
    assert south.called_positive == pytest.approx(np.mean(scores >= 0.5))


def test_numbers_and_dates_are_cut_into_ranges_and_names_make_no_groups():
    days = [date(2020, 1, 1) + timedelta(10 * n) for n in range(60)]
    found = entries(
        age=[*range(8, 67), "#DIV/0!"],
        taken=[day.strftime("%d/%m/%Y 10:30") for day in days],
        unclear=[f"0{n % 9 + 1}/0{n % 7 + 1}/{2020 + n // 30}" for n in range(60)],
        name=[f"Person {n}" for n in range(60)],
        same=["x"] * 60,
    )
    groups = group_figures(found, answers(SCORES), ["sick"])
    assert list(groups) == ["age", "taken", "unclear"]
    assert list(groups["age"]) == ["8 to 22", "23 to 37", "38 to 51", "52 to 66", "(not given)"]
    assert next(iter(groups["taken"])) == "2020-01-01 to 2020-05-20"
    assert list(groups["unclear"]) == ["2020", "2021"]


@pytest.mark.parametrize(
    "values",
    [
        [date(2013, 1, 1) + timedelta(n + 400 * int(sick)) for n, sick in enumerate(SICK)],
        [date(2013, 1, 1) + timedelta(n % 12) for n in range(60)],
        np.where(SICK, "T420", "E60"),
        25 + 30 * SICK + np.arange(60) / 2,
    ],
    ids=["later dates", "days of one class", "camera", "age"],
)
def test_a_column_that_goes_with_the_label_gets_a_warning(values):
    (warning,) = confounders(entries(column=values), ["sick"])
    assert "column goes with the label" in warning


def test_unrelated_columns_seldom_get_one():
    rng = np.random.default_rng(1)
    columns = {f"{kind} {n}": rng.integers(kind, size=60) for kind in (2, 5, 70) for n in range(30)}
    assert len(list(confounders(entries(**columns), ["sick"]))) <= 3


def test_a_group_that_surely_misses_a_limit_gets_a_warning():
    groups = group_figures(
        entries(site=np.arange(60) // 20), answers(SCORES * (np.arange(60) < 40)), ["sick"]
    )
    assert "Warning: where site is 2 (20 subjects), sensitivity is only 0.00." in weak_groups(
        groups, Policy()
    )
    assert not any("site is 0" in warning for warning in weak_groups(groups, Policy()))
