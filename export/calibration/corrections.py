"""Regressions on a calibration's copies: how far an image's logits were moved, and how sure that is.

Each condition has weights of its own, and an image takes them as it is likely to be in that condition.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...models.calibration import RELATIVE_SIZES, leading
from .linear import Indices, Matrix, kernel_ridge
from .recognition import Table
from .runs import Run, subjects_of

_OWN, _ALIKE, _SHARED = 0.3, 3.0, 0.5
"""Prior variances: of a condition's own weights, of those it shares with like conditions, and with all."""
_REACH = 0.3
"""How far the cosine between two conditions' moves of the features may fall, while they count as alike."""
_MEASURES, _LOGITS, _FEATURES, _CONSTANT = 0.3, 0.5, 1.0, 0.5
"""The share of that variance that each block of a row gets, and its columns divide."""
_SEVERITY = 0.03
"""The prior variance of what the measures add to a size, as a share of its condition's usual one."""


@dataclass(frozen=True, eq=False)
class Regressions:
    table: Table
    copies: Sequence[Run]
    kinds: Indices
    chances: Matrix
    """Each copy's probability of each condition, with its subject left out."""
    clean_row: Matrix
    """The mean row of the clean images that they are copies of."""

    def shifts(self) -> tuple[Matrix, Matrix]:
        """The weights of each logit's shift, and each copy's errors with its subject left out."""
        shifts = np.array([run.clean_logits - run.logits for run in self.copies], np.float32)
        # A mild condition must not take on the large corrections of the harsh ones.
        scales = np.sqrt(self.means(((shifts - self.means(shifts)[self.kinds]) ** 2).sum(axis=1))) + 1e-6
        scales /= scales.mean()
        measures, logits = self.table.measures, self.table.logits
        blocks = np.array([measures, logits, self._rows.shape[1] - measures - logits - 1, 1])
        priors = np.repeat([_MEASURES, _LOGITS, _FEATURES, _CONSTANT] / blocks, blocks)
        kinship = self._kinship * np.outer(scales, scales)
        return self._fit(self._rows, priors, kinship, shifts, self.chances @ scales**2)

    def sizes(self, sizes: Matrix) -> tuple[Matrix, Matrix]:
        """The weights of each column of `sizes` on the measures, and each copy's with its subject left out.

        They give a size as a multiple of its condition's mean, so that the harsh end of one is not taken
        for its middle.
        """
        rows, usual = leading(self._rows, self.table.measures), self.chances @ self.means(sizes) + 1e-9
        priors, excess = np.full(rows.shape[1], _SEVERITY / rows.shape[1]), sizes / usual - 1
        weights, errors = self._fit(rows, priors, self._kinship, excess, np.ones(len(rows)))
        return weights, usual * (1 + excess - errors).clip(*RELATIVE_SIZES)

    def means(self, values: Matrix) -> Matrix:
        """For each condition. A copy counts toward its own, and toward those that it would be taken for."""
        members = np.eye(self.chances.shape[1], dtype=np.float32)[self.kinds] + self.chances
        return (members / members.sum(axis=0)).T @ values

    @cached_property
    def _rows(self) -> Matrix:
        return self.table.rows(self.copies)

    @cached_property
    def _kinship(self) -> Matrix:
        """The prior covariance of the conditions' weights. Noise has little to learn from defocus."""
        moves = (self.means(self._rows) - self.clean_row)[:, self.table.measures + self.table.logits : -1]
        moves /= np.linalg.norm(moves, axis=1, keepdims=True) + 1e-9
        return _OWN * np.eye(len(moves)) + _ALIKE * np.exp((moves @ moves.T - 1) / _REACH) + _SHARED

    def _fit(
        self, rows: Matrix, priors: Matrix, kinship: Matrix, targets: Matrix, noise: Matrix
    ) -> tuple[Matrix, Matrix]:
        """Weights, `[targets, columns, conditions]`, and residuals."""
        weighted, related = rows * priors.astype(np.float32), self.chances @ kinship.astype(np.float32)
        kernel = (weighted @ rows.T) * (related @ self.chances.T)
        dual, errors = kernel_ridge(kernel, targets.astype(np.float32), noise, subjects_of(self.copies))
        return np.array([weighted.T @ (each[:, None] * related) for each in dual.T]), errors
