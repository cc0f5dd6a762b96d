"""Training on files that hold several frames."""

import numpy as np
import pytest
from studies import SHAPE, rows_of, small_set, study, write_rows

from palette_audit import Site, UnreadableError

pytestmark = pytest.mark.usefixtures("short_calibration")


def with_a_log(folder, frames):
    """The set, with its first file replaced by a log of these frames of that phantom."""
    warm = small_set(folder)[0].celsius
    np.save(folder / "log.npy", np.stack(frames(warm)).reshape(-1, warm.size))
    first, *others = rows_of(folder / "labels.csv")
    write_rows(folder / "labels.csv", [first | {"path": "log.npy"}, *others])
    return 1 + len(others)


def test_a_bad_frame_is_left_out_and_named(tmp_path):
    files, said = with_a_log(tmp_path / "data", lambda warm: [warm * 0, warm, warm[:, ::-1] + 1]), []
    done = study(tmp_path / "data", tmp_path / "run", {"site": Site(shape=SHAPE), "remark": said.append})
    assert said[0].startswith("Left out 1 frame that could not be read. The first is log.npy (frame 0)")
    assert said[0] in done.remarks
    assert sum(done.images.values()) == files + 1


def test_a_file_with_no_good_frame_is_an_error(tmp_path):
    with_a_log(tmp_path / "data", lambda warm: [warm * 0] * 2)
    with pytest.raises(UnreadableError, match=r"log\.npy \(frame 0\): every value is the same"):
        study(tmp_path / "data", tmp_path / "run", {"site": Site(shape=SHAPE)})
