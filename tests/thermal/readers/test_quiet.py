"""The readers leave the host's warning filters alone, and give the same results under any."""

import io
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from flir_files import scene
from PIL import Image

from palette_audit.thermal.readers import read, read_frames


def jpeg_with_cut_exif():
    file = io.BytesIO()
    cut = b"Exif\0\0II*\0\x08\0\0\0\x05\0\x12\x01"
    Image.fromarray(np.uint8(scene() * 7)).save(file, "JPEG", exif=cut)
    return file.getvalue()


ODD = jpeg_with_cut_exif()


def test_importing_changes_no_filter():
    script = (
        "import warnings, numpy; before = list(warnings.filters); "
        "import palette_audit.thermal.readers; assert warnings.filters == before"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("action", ["error", "always"])
def test_a_decoders_warning_is_neither_raised_nor_shown(action):
    with pytest.warns(UserWarning, match="EXIF"):
        Image.open(io.BytesIO(ODD)).getexif()
    with warnings.catch_warnings(record=True, action=action) as shown:
        assert read(ODD).shape == scene().shape
    assert shown == []


def test_the_filters_are_the_hosts_between_frames_and_after_threads():
    before = list(warnings.filters)
    for _ in read_frames(np.stack([scene(), scene()])):
        assert warnings.filters == before
    with ThreadPoolExecutor(4) as threads:
        assert len(list(threads.map(read, [ODD] * 200))) == 200
    assert warnings.filters == before
