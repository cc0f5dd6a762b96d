"""A site's tone and framing, made with SciPy and none of the product's code.

Each takes temperatures, with NaN on a masked background, and gives what such a site would send.
"""

import numpy as np
from scenes import draw, saved
from scipy.ndimage import rotate
from scipy.stats import rankdata


def toned(celsius, curve):
    """An Ironbow PNG. `curve` takes the subject's values, from 0 to 1."""
    known, shares = np.isfinite(celsius), np.full(celsius.shape, np.nan)
    shares[known] = curve((celsius[known] - celsius[known].min()) / np.ptp(celsius[known]))
    return saved(draw(shares, "ironbow"))


def partly_equalised(celsius, share):
    return toned(celsius, lambda values: (1 - share) * values + share * rankdata(values) / values.size)


def around(celsius):
    """What lies beyond the frame: a masked background, or more of the room."""
    return {"mode": "constant", "constant_values": np.nan} if np.isnan(celsius).any() else {"mode": "edge"}


def further(celsius, margin):
    return np.pad(celsius, [[round(margin * side)] * 2 for side in celsius.shape], **around(celsius))


def tilted(celsius, degrees):
    mode = "constant" if np.isnan(celsius).any() else "nearest"
    return rotate(celsius, degrees, reshape=False, order=0, mode=mode, cval=np.nan)


HABITS = {
    "Half equalised": lambda c, rng: partly_equalised(c, 0.5),
    "A quarter equalised": lambda c, rng: partly_equalised(c, 0.25),
    "Gamma of 0.5": lambda c, rng: toned(c, np.sqrt),
    "Gamma of 2": lambda c, rng: toned(c, np.square),
    "Margins of 8%": lambda c, rng: further(c, 0.08),
    "Tilted by 8°": lambda c, rng: tilted(c, -8),
    "The lowest 12% cut off": lambda c, rng: c[: round(0.88 * len(c))],
}
