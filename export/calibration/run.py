"""Calibrate a model's graph on its own frames."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
import onnx

from ...models.calibration import Calibration
from ...models.model import Model
from ...models.sample import TrainingSample
from ...support.parallel import Progress
from ...thermal.profile.condition import Resolution
from .colours import ColourTest
from .familiarity import Familiarity
from .fit import fit_calibration
from .outputs import with_checks, with_features
from .population import fit_population
from .runs import UPSIDE_DOWN, Runner, Runs, subjects_of
from .top import fit_top


def calibrated(
    graph: onnx.ModelProto,
    load: Callable[[onnx.ModelProto], Model],
    sample: TrainingSample,
    max_changed: float,
    executor: Executor,
    progress: Progress,
) -> tuple[onnx.ModelProto, Calibration]:
    """The graph with the outputs of format 2, and its calibration. `load` opens a graph with its metadata."""
    graph, textures = with_features(graph)
    model, resolution = load(graph), Resolution.of(sample.frames)
    runs = Runner(model, sample, resolution).run_all(executor, progress)
    # Fine-tuning leaves the last layer little but the classes, so the earlier ones also judge by themselves.
    familiarity, early = (executor.submit(_familiarity, runs, width) for width in (None, textures))
    colours = executor.submit(ColourTest.fit, model.metadata, sample)
    calibration = fit_calibration(runs, resolution, textures, max_changed)
    population = fit_population(runs, textures)
    top = fit_top(sample) if familiarity.result().sees(UPSIDE_DOWN) else None
    calibration = calibration.model_copy(update={"population": population, "top": top})
    tests = familiarity.result(), early.result().distance_among(len(runs.frames[0].features))
    return with_checks(graph, tests, colours.result()), calibration


def _familiarity(runs: Runs, width: int | None) -> Familiarity:
    """Of the first `width` features, or of all."""
    return Familiarity.fit(
        sound=np.array([run.features[:width] for run in runs.sound]),
        clean=np.arange(len(runs.frames) + len(runs.jpegs)),
        subjects=subjects_of(runs.sound),
        faulty=np.array([[run.features[:width] for run in each] for each in runs.faulty]),
        of_subjects=np.array([each[0].subject for each in runs.faulty]),
    )
