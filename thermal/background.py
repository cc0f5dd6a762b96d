"""Masked backgrounds: one placeholder value, such as 0, wherever the frame does not show the subject."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..support.errors import PaletteAuditError

# Wide enough for a placeholder that went to kelvin and back in float32.
_TOLERANCE = 0.002
_MIN_BORDER_SHARE = 0.1
# A real room blurs into the body; a placeholder stands this many degrees clear of every other value.
_MIN_GAP = 3.0


def find_background(celsius: NDArray[np.floating]) -> float | None:
    """The value that masks this frame's background (NaN if it is left empty), or None."""
    border = np.concatenate([celsius[0], celsius[-1], celsius[:, 0], celsius[:, -1]])
    values, counts = np.unique(border, return_counts=True)
    value = float(values[counts.argmax()])
    if counts.max() < _MIN_BORDER_SHARE * border.size:
        return None
    if math.isnan(value):
        return value
    others = celsius[np.abs(celsius - value) > _TOLERANCE]
    if not others.size:
        return None
    # Resampling a masked frame leaves a thin rim of in-between values, so the extremes cannot decide.
    low, high = np.percentile(others, [0.5, 99.5])
    clear = value <= min(low - _MIN_GAP, others.min()) or value >= max(high + _MIN_GAP, others.max())
    return round(value, 3) + 0.0 if clear else None


def common_background(found: Sequence[float | None]) -> float | None:
    """The background of a data set, given what `find_background` said of each frame."""
    counts = Counter(str(value) for value in found if value is not None)  # As text, since NaN != NaN.
    masked, unmasked = counts.total(), len(found) - counts.total()
    if not masked:
        return None
    value = counts.most_common(1)[0][0]
    if min(masked, unmasked) > 0.1 * (masked + unmasked):
        raise PaletteAuditError(
            f"{masked} frames have a masked background ({value}) and {unmasked} have none. "
            f"Mask all or none of them, or decide with --background {value} or --background none."
        )
    return float(value) if masked > unmasked else None


def background_mask(celsius: NDArray[np.floating], value: float) -> NDArray[np.bool_]:
    """Where a frame is background. A site may mask with another value than the training data did."""
    mask = np.isnan(celsius) | _is_near(celsius, value)
    if np.count_nonzero(mask) < 0.01 * mask.size and (own := find_background(celsius)) is not None:
        mask |= _is_near(celsius, own)
    return mask


def _is_near(celsius: NDArray[np.floating], value: float) -> NDArray[np.bool_]:
    return (celsius >= value - _TOLERANCE) & (celsius <= value + _TOLERANCE)
