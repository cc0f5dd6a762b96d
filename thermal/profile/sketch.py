"""Sketches: 256 bits that a frame shares with its copies, however they were rounded, drawn or compressed.

Each bit is the sign of a fixed random sum over the fine detail of the subject. A copy differs in few bits,
and another frame in about half. The outline and the broad pattern of warmth are taken out first.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..masks import Mask, shrunk
from ..recipe import Levels

BITS = 256
_SURELY_A_COPY = 20
"""In bits. Rounding a real frame to 0.1 K changes about 5, and even generated scenes differ by over 30."""
_FURTHEST_COPY = 64
"""In bits. A JPEG with overlays seldom changes more, and unrelated scenes differ by about 100."""
_NEARER = 0.65
"""Between those, a copy is within this share of the way from its original to the most alike other subject."""

Sketches = NDArray[np.uint8]
"""`[sketches, BITS / 8]`."""

_SIDE = 32
"""Cells a side. Finer detail does not survive JPEG, and coarser is too alike between subjects."""
_WORKING_SIDE = 4 * _SIDE
_REACH = 2.0
"""Standard deviations of the subject's pixels that the cells cover on each side of its centre."""
_NEIGHBOURHOOD = 1.5
"""In cells: the sigma of what a cell is compared with, and of where its contrast is measured."""
_FLAT = 1e-3
"""In squared levels: the least contrast that is divided by, so that a flat region stays flat."""


def sketches_of(levels: Levels, masked: bool) -> Sketches:
    """The frame's own sketch, and then those of its seven turned and mirrored forms."""
    detail = _detail(*_subject_on_grid(levels, masked))
    forms = [np.rot90(each, turns).ravel() for each in (detail, detail.T) for turns in range(4)]
    # One form at a time, since BLAS would start threads for all, which then spin beside the caller's own.
    return np.packbits([form @ _signs() > 0 for form in forms], axis=1)


def distances(forms: Sketches, known: Sketches) -> NDArray[np.integer]:
    """For each of `known`, the bits by which it differs from the nearest of a frame's `forms`."""
    differing = forms.view(np.uint64)[:, None] ^ known.view(np.uint64)
    return np.bitwise_count(differing).sum(axis=2, dtype=np.int32).min(axis=0)


def reaches(frames: Sequence[Sketches], subjects: Sequence[object]) -> NDArray[np.uint8]:
    """For each frame, the bits by which a copy may differ: fewer, the more alike other subjects are."""
    own, who = np.array([forms[0] for forms in frames]), np.array(subjects)
    nearest = [
        distances(forms, own)[who != one].min(initial=BITS) for forms, one in zip(frames, who, strict=True)
    ]
    return np.clip(_NEARER * np.array(nearest), _SURELY_A_COPY, _FURTHEST_COPY).astype(np.uint8)


def copies_among(frames: Sequence[Sketches]) -> list[list[int]]:
    """The numbers of the frames that are surely copies of one another, in a list for each original."""
    own, first = np.array([forms[0] for forms in frames]), np.arange(len(frames))
    copies = defaultdict(list)
    for number, forms in enumerate(frames):
        first[number] = first[np.argmax(distances(forms, own[: number + 1]) <= _SURELY_A_COPY)]
        copies[first[number]].append(number)
    return [same for same in copies.values() if len(same) > 1]


def _subject_on_grid(levels: Levels, masked: bool) -> tuple[NDArray[np.float32], Mask]:
    """Placed by its centre and spread, which margins and a scale bar hardly move, and where it lies."""
    working = _resized(levels.astype(np.float32), _WORKING_SIDE)
    if masked:
        cover = _resized((levels > 0).astype(np.float32), _WORKING_SIDE)
    else:
        # A room is the same behind every patient, so only what is warm tells frames apart.
        warm_from, _ = cv2.threshold(working.astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
        cover = (working >= warm_from).astype(np.float32)
    moments = cv2.moments(cover)
    area = moments["m00"] or 1.0
    placing = np.zeros((2, 3))
    for axis, (total, squares) in enumerate((("m10", "mu20"), ("m01", "mu02"))):
        step = 2 * _REACH * (moments[squares] / area) ** 0.5 / _WORKING_SIDE
        placing[axis, [axis, 2]] = step, moments[total] / area - step * (_WORKING_SIDE - 1) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    values, cover = (
        _resized(cv2.warpAffine(each, placing, each.shape, flags=flags), _SIDE) for each in (working, cover)
    )
    # The outline's cells are left out: they hold its shape, and resampling changes them most.
    inside = cover > 0.99
    inside = inside if masked else shrunk(inside, 1)
    return values, inside if inside.sum() >= BITS / 4 else np.ones_like(inside)


def _detail(values: NDArray[np.float32], inside: Mask) -> NDArray[np.float32]:
    """Each cell less its neighbours, over the contrast there, so that tone and span do not matter."""
    weight = inside.astype(np.float32)

    def around(cells: NDArray) -> NDArray:
        total, count = (cv2.GaussianBlur(each, (0, 0), _NEIGHBOURHOOD) for each in (cells * weight, weight))
        return total / np.maximum(count, np.float32(1e-6))

    def with_mirror_images(cells: NDArray) -> NDArray:
        return cells + cells[::-1] + cells[:, ::-1] + cells[::-1, ::-1]

    detail = (values - around(values)) * weight
    # What is symmetric, such as the cooling toward a body's edge, is common to all subjects.
    detail = (detail - with_mirror_images(detail) / np.maximum(with_mirror_images(weight), 2)) * weight
    contrast = around(detail**2)
    detail /= np.sqrt(contrast + np.median(contrast[inside]) / 2 + _FLAT)
    return (detail - detail[inside].mean()) * weight


def _resized(values: NDArray, side: int) -> NDArray[np.float32]:
    if min(values.shape) < side:  # OpenCV averages areas only when both sides shrink.
        larger = [max(length, 2 * side) for length in values.shape[::-1]]
        values = cv2.resize(values, larger, interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA), np.float32)


@cache
def _signs() -> NDArray[np.float32]:
    """The same in every version and model, so that many models reveal no more of a frame than one."""
    stream = hashlib.shake_128(b"palette-audit sketch").digest(_SIDE * _SIDE * BITS // 8)
    return np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(-1, BITS).astype(np.float32) * 2 - 1
