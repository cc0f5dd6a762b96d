"""A frozen grid: its figures against scikit-learn, scipy and pytorch-grad-cam, and its report."""

import itertools
import json

import numpy as np
import pytest
import torch
from browser import chromium_page
from PIL import Image
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from scipy.stats import rankdata, wilcoxon
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from studies import easy_set, rows_of, study, write_rows

from palette_audit.models.checkpoint import Checkpoint
from palette_audit.thermal.palettes import PAPER_PALETTES
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.train.fitting.heads import HeadFitter
from palette_audit.train.folds import make_folds
from palette_audit.train.tables import holm, signed_rank_p

ARCHS, PALETTES = ("test_resnet", "test_efficientnet"), ("white_hot", "ironbow", "jet", "mixed")
POSITIVE, SIZE = "=<b>inflamed</b>", 64

pytestmark = pytest.mark.usefixtures("short_calibration")


def marked(phantom):
    """Large enough to meet the attention of a network with random weights."""
    return (phantom.celsius > 28) & phantom.patch.any() & (np.arange(64) < 40)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """The phantoms, the run's folder and its study.json. One class has a name that must stay text."""
    data, run = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("run")
    made, rows = easy_set(data), rows_of(data / "labels.csv")
    for number, (phantom, row) in enumerate(zip(made, rows, strict=True)):
        Image.fromarray(marked(phantom)).save(data / f"mask{number}.png")
        row |= {"mask": f"mask{number}.png", "label": row["label"].replace("inflamed", POSITIVE)}
    write_rows(data / "labels.csv", rows)
    study(data, run, archs=ARCHS, palettes=PALETTES, frozen=True, folds=5, size=SIZE)
    return made, run, json.loads((run / "study.json").read_text())


def predictions(rows, arch, trained_on, tested_on):
    chosen = [
        r for r in rows if (r["arch"], r["trained_on"], r["tested_on"]) == (arch, trained_on, tested_on)
    ]
    columns = [(r["label"] != "healthy", float(r["probability"]), int(r["fold"])) for r in chosen]
    return [np.array(column) for column in zip(*columns, strict=True)]


def test_every_figure_follows_from_the_predictions_by_scikit_learn(grid):
    _, run, found = grid
    rows = rows_of(run / "predictions.csv")
    measures = {
        "auroc": metrics.roc_auc_score,
        "auprc": metrics.average_precision_score,
        "sensitivity": lambda y, p: metrics.recall_score(y, p >= 0.5),
        "specificity": lambda y, p: metrics.recall_score(~y, p < 0.5),
        "f1": lambda y, p: metrics.f1_score(y, p >= 0.5),
    }

    def by_fold(measure, truth, scores, folds):
        return [measures[measure](truth[folds == k], scores[folds == k]) for k in range(5)]

    assert found["format"] == 1
    assert [(c["arch"], c["palette"]) for c in found["cells"]] == list(itertools.product(ARCHS, PALETTES))
    for cell in found["cells"][2:6]:
        names = (rows, cell["arch"], cell["palette"])
        own = predictions(*names, cell["palette"].replace("mixed", "ironbow"))
        for measure in measures:
            values = by_fold(measure, *own)
            assert cell["by_fold"][measure] == pytest.approx(values)
            assert (cell[measure], cell[f"{measure}_sd"]) == pytest.approx(
                (np.mean(values), np.std(values, ddof=1))
            )
        assert list(cell["cross_palette"]) == [*PAPER_PALETTES, "jet"]
        for name in ("rainbow", "jet"):
            other = predictions(*names, name)
            assert cell["cross_palette"][name] == pytest.approx(np.mean(by_fold("auroc", *other)))
            assert cell["cross_palette_auprc"][name] == pytest.approx(np.mean(by_fold("auprc", *other)))
            assert cell["cross_palette_changed"][name] == np.mean((own[1] >= 0.5) != (other[1] >= 0.5))


def test_each_subject_is_tested_in_one_fold_under_every_model(grid):
    rows = rows_of(grid[1] / "predictions.csv")
    assert len({(row["subject"], row["fold"]) for row in rows}) == 20
    assert len(rows) == 40 * 8 * 6


def test_the_mixed_model_is_no_palette_in_averages_and_tests(grid):
    found = grid[2]
    singles, mixed = found["cells"][:3], found["cells"][3]
    assert found["averages"]["by_arch"][ARCHS[0]]["auroc"] == pytest.approx(
        np.mean([cell["auroc"] for cell in singles])
    )
    assert found["averages"]["by_palette"]["mixed"]["f1"] == (mixed["f1"] + found["cells"][7]["f1"]) / 2
    best = max(singles, key=lambda cell: cell["auroc"])
    others = [cell for cell in singles if cell is not best]
    ps = [signed_rank_p(best["by_fold"]["auroc"], cell["by_fold"]["auroc"]) for cell in others]
    assert [cell["against_best"]["auroc"] for cell in others] == [
        {"best": best["palette"], "p": p, "p_holm": corrected}
        for p, corrected in zip(ps, holm(ps), strict=True)
    ]
    assert "auroc" not in best["against_best"]
    assert mixed["against_best"] == {}


def test_five_wins_of_five():
    assert signed_rank_p([0.9, 0.8, 0.7, 0.95, 0.85], [0.89, 0.6, 0.65, 0.8, 0.82]) == 0.03125
    assert signed_rank_p([0.9] * 5, [0.8] * 5) == 0.03125
    assert signed_rank_p([1.0] * 5, [1.0] * 5) == 1
    assert signed_rank_p([1.0] * 5, [1, 1, 1, 1, 0.9]) == 0.5


@pytest.mark.parametrize("folds", [3, 5, 8])
def test_the_signed_rank_test_is_exact(folds):
    rng = np.random.default_rng(folds)
    for _ in range(3):
        a, b = rng.random((2, folds))
        assert signed_rank_p(a, b) == pytest.approx(
            wilcoxon(a, b, alternative="greater", method="exact").pvalue
        )
        # With ties scipy's table does not hold, so count every assignment of signs.
        steps = rng.choice([-1, 1, 1, 2], folds)
        ranks = rankdata(abs(steps))
        sums = np.array(list(itertools.product([0, 1], repeat=folds))) @ ranks
        assert signed_rank_p(a + steps / 10, a) == pytest.approx(np.mean(sums >= ranks[steps > 0].sum()))


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []


def with_a_penalised_bias(**options):
    """By another solver than ours. The polynomial of degree one adds a column of ones."""
    regression = LogisticRegression(solver="newton-cholesky", fit_intercept=False, tol=1e-8, **options)
    return make_pipeline(PolynomialFeatures(1), regression)


def test_the_head_is_a_logistic_regression_whose_bias_stays_small():
    rng = np.random.default_rng(0)
    features = rng.normal(8, rng.uniform(1, 4, 40), (80, 40))
    truth = features[:, 0] + rng.normal(size=80) > 8
    weights, bias = (each[1] - each[0] for each in HeadFitter(features[None], truth, np.arange(60)).fit(0.1))
    peer = make_pipeline(StandardScaler(with_mean=False), with_a_penalised_bias(alpha=10))
    expected = peer.fit(features[:60], truth[:60]).decision_function(features[60:])
    assert features[60:] @ weights + bias == pytest.approx(expected, abs=0.01)
    assert abs(bias) < 0.1


@pytest.mark.parametrize("signal", [0.0, 0.3, 1.0])
def test_the_penalty_is_that_of_a_grid_search_over_the_training_subjects(signal):
    truth = np.arange(100) % 2 == 0
    features = np.random.default_rng(0).normal(size=(100, 300)) + signal * np.outer(truth - 0.5, np.ones(300))
    fold = make_folds(truth, np.arange(100).astype(str), 5, seed=0)[0]
    search = GridSearchCV(
        with_a_penalised_bias(),
        {"logisticregression__alpha": [300 / prior for prior in (2, 6, 20, 60, 200)]},
        scoring="neg_log_loss",
        cv=[(np.setdiff1d(fold.training, held), held) for held in fold.validations],
    ).fit(features / features[fold.training].std(axis=0), truth)
    features[fold.test] = np.nan
    strength = HeadFitter(features[None], truth, fold.training).best_strength(fold.validations)
    assert 1 / strength == pytest.approx(search.best_params_["logisticregression__alpha"])


def test_attention_overlaps_agree_with_pytorch_grad_cam(grid):
    made, run, found = grid
    truth = np.array([phantom.label == "inflamed" for phantom in made])
    folds = make_folds(truth, np.array([phantom.subject for phantom in made]), 5, seed=0)

    def attended(cell):
        """By each fold's model, fitted again in torch."""
        checkpoint = Checkpoint.load(run / f"checkpoints/{cell['palette']}_test_resnet.pt")
        core, recipe = checkpoint.network.core, checkpoint.metadata.recipe
        tensors = np.stack([recipe.tensor(recipe.scaling.levels(phantom.celsius)) for phantom in made])
        images, regions = (
            checkpoint.network.normalised(torch.tensor(tensors)),
            np.zeros((40, SIZE, SIZE), bool),
        )
        features = core.forward_features(images).mean((2, 3)).detach().numpy()
        for fold, strength in zip(folds, cell["chosen"], strict=True):
            core.fc.weight.data[1] = torch.tensor(
                HeadFitter(features[None], truth, fold.training).fit(strength).weights[1]
            )
            with GradCAM(core, [core.layer4]) as cam:
                regions[fold.test] = (
                    cam(images[fold.test], [ClassifierOutputTarget(1)] * len(fold.test)) >= 0.5
                )
        return regions

    def mean_iou(first, second):
        both, either = (first & second).sum((1, 2)), (first | second).sum((1, 2))
        return pytest.approx((both[either > 0] / either[either > 0]).mean(), abs=0.01)

    white_hot, ironbow = found["cells"][:2]
    baseline, ours = attended(white_hot), attended(ironbow)
    masks = np.array(
        [Image.fromarray(marked(p)).resize((SIZE, SIZE), Image.Resampling.NEAREST) for p in made]
    )
    assert ironbow["iou_with_white_hot_model"]["all"]["mean"] == mean_iou(ours, baseline)
    assert ironbow["iou_with_white_hot_model"][POSITIVE]["mean"] == mean_iou(ours[truth], baseline[truth])
    assert ironbow["iou_with_masks"][POSITIVE]["mean"] == mean_iou(ours[truth], masks[truth])
    assert ironbow["iou_with_masks"][POSITIVE]["mean"] > 0.02
    assert white_hot["iou_with_white_hot_model"] == {}
    probabilities = predictions(rows_of(run / "predictions.csv"), ARCHS[0], "ironbow", "ironbow")[1]
    assert ours[probabilities > 0.6].any(axis=(1, 2)).all()


def test_a_mixed_checkpoint_accepts_the_five_and_paints_in_ironbow(grid):
    _, run, found = grid
    metadata = Checkpoint.load(run / "checkpoints/mixed_test_resnet.pt").metadata
    assert set(metadata.accepted_palettes) == set(PAPER_PALETTES)
    assert metadata.recipe.palette == get_palette("ironbow")
    assert metadata.cross_validation.auroc == found["cells"][3]["auroc"]
    assert b"P3-00" not in (run / "checkpoints/mixed_test_resnet.pt").read_bytes()


def test_the_tables_hold_the_figures_of_study_json(grid):
    _, run, found = grid
    tables, cell = {path.stem: rows_of(path) for path in (run / "tables").iterdir()}, found["cells"][1]
    assert {name: len(rows) for name, rows in tables.items() if name != "attention"} == {
        "performance": 8 + 4 + 2,
        "wilcoxon": 2 * 2 * 2,
        "cross_palette": 8 * 6,
        "groups": 0,
    }
    assert float(tables["performance"][1]["auprc_sd"]) == cell["auprc_sd"]
    assert float(tables["performance"][-1]["f1"]) == found["averages"]["by_arch"][ARCHS[1]]["f1"]
    assert float(tables["cross_palette"][6]["auroc"]) == cell["cross_palette"]["white_hot"]
    assert {row["class"] for row in tables["attention"]} == {"all", "healthy", f"'{POSITIVE}"}
    assert not (run / "work").exists()


def test_the_report_in_a_browser(grid):
    _, run, found = grid
    with chromium_page(width=390) as (page, errors, requests):
        page.goto((run / "report.html").as_uri())
        text = page.inner_text("body")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [(run / "report.html").as_uri()]
    # The scene in each palette, each model's attention, and three panels for each model of the best network.
    assert len(widths) == 6 + 8 + 3 * 4
    assert all(widths)
    assert f"{POSITIVE} against healthy" in text
    assert "smallest possible p is 0.03125, and 0.06250 after correction" in text
    assert all(f"± {cell['auroc_sd']:.3f}" in text for cell in found["cells"])
    assert "P3-00" not in text


def test_labels_shuffled_by_subject_give_chance(tmp_path):
    """Each subject's frames are near copies, so any leak between folds would show as a high AUROC."""
    made, rows = easy_set(tmp_path, 60), rows_of(tmp_path / "labels.csv")
    for first, row in zip(made[::2], rows[1::2], strict=True):
        np.savetxt(tmp_path / row["path"], first.celsius + np.eye(*first.celsius.shape) / 10, "%.2f", ",")
    assert study(tmp_path, tmp_path / "true", frozen=True, folds=3).cells[0].auroc > 0.9
    shuffled = np.random.default_rng(0).permutation([row["label"] for row in rows[::2]]).repeat(2)
    write_rows(
        tmp_path / "labels.csv", [r | {"label": label} for r, label in zip(rows, shuffled, strict=True)]
    )
    assert study(tmp_path, tmp_path / "shuffled", frozen=True, folds=3).cells[0].auroc < 0.65
