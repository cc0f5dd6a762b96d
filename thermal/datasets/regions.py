"""The masks that a labels file names: where a clinician marked the finding."""

from pathlib import Path

import numpy as np
from PIL import Image

from ...support.errors import PaletteAuditError, brief
from ..masks import Mask
from ..readers.frame import check_size


def read_region(path: Path, size: tuple[int, int]) -> Mask:
    """The marked pixels of a picture or a .npy file, at `size` (rows, columns). Zero is unmarked."""
    try:
        if path.suffix.lower() == ".npy":
            values = np.load(path, mmap_mode="r")
        else:
            with Image.open(path) as image:
                check_size(image.height, image.width)
                values = np.asarray(image if len(image.getbands()) == 1 else image.convert("L"))
        # A JPEG rings around its edges, so faint pixels beside bright ones are not marked.
        marked = values > (values.max() / 4 if path.suffix.lower() in (".jpg", ".jpeg") else 0)
        return np.asarray(Image.fromarray(marked).resize((size[1], size[0]), Image.Resampling.NEAREST))
    except Exception as error:  # As for images, the decoders' errors share no base class.
        raise PaletteAuditError(
            f"The mask {path} cannot be read ({brief(error)}). Save it as a PNG."
        ) from error
