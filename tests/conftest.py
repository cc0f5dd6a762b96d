import os
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Each core already has a worker of pytest, beside which the idle threads of BLAS and torch would spin.
os.environ["OMP_NUM_THREADS"] = "1"

from palette_audit.models.model import DEMO_MODEL, Model
from palette_audit.thermal.phantoms import phantoms, write_labelled_set


def pytest_collection_modifyitems(items):
    """The many quick files go last, so that no worker waits for another's slow one."""
    items.sort(key=lambda item: item.nodeid.startswith("tests/thermal/"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("PALETTE_AUDIT_TEST_DATA")
    if not folder:
        pytest.skip("PALETTE_AUDIT_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="module")
def short_calibration():
    """For modules that write many model files, and ask nothing of their margins, habits or greys."""
    with pytest.MonkeyPatch.context() as patch:
        for name, count in {
            "_MOST_ORIGINALS": 48,
            "_COPIES": 2,
            "_HABIT_FRAMES": 6,
            "_BENT_FRAMES": 6,
        }.items():
            patch.setattr(f"palette_audit.export.calibration.runs.{name}", count)
        patch.setattr("palette_audit.thermal.profile.greyed._MOST_FORMS", 20)
        yield


@pytest.fixture(scope="session")
def demo_model():
    """An Ironbow model of the phantoms, which have no masked background."""
    return Model.load(DEMO_MODEL)


@pytest.fixture(scope="session")
def unseen():
    """Phantoms of 30 subjects that the demo model was not trained on."""
    return phantoms(30, seed=7)


@pytest.fixture(scope="session")
def unseen_set(tmp_path_factory, unseen):
    """Their folder, which holds labels.csv. Tests must not change it."""
    folder = tmp_path_factory.mktemp("unseen")
    write_labelled_set(folder, unseen)
    return folder
