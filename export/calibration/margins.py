"""From the size of an answer's error to the margin that keeps to the budget.

Few copies of any one condition cross the threshold, so counting them would be a lottery. Instead each image
gives only the size of its error, all copies together the shape of errors, and the variants where answers lie.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...models.calibration import Effect
from ...models.decision.contests import crossings, leads, winners
from .linear import Matrix
from .runs import Run

_NEW_SUBJECTS = 0.83
"""A ratio of errors. A training frame's copy also loses what the network had memorised of it."""
_NEAR_THE_THRESHOLD = 0.3
"""The share of logits that are added again, moved toward the threshold. New subjects do lie there."""
_DRAWS = 3
"""How often each is so moved. With fewer, a margin depends on the draw."""
_IN_PROPORTION = 0.85
"""Of the widest margin for its error: the least that any error gets.

A small error could use the whole budget with no margin, and pass it at the first surprise. A narrow margin
takes most of that risk away for few answers.
"""
_WIDEST = 1.5
"""The most that margins are widened for the copies' own sake. A few stray copies must not decide more."""
_SIZES = np.linspace(0, 1, 24) ** 2
"""As shares of the largest: the errors that are given a margin. Those between them are interpolated."""
_REPAINTING_AIM = 0.7
"""Of the budget. The rest is for the condition that a repainted image is in as well."""
_PAINTERS = 2**0.5
"""A ratio of errors. A site's picture was painted by its camera and then by us, and ours only by us."""


@dataclass(frozen=True, eq=False)
class Harm:
    """What errors do near the threshold, or between the likeliest class and each of its rivals."""

    variants: Sequence[Run]

    def changed(self, moves: Matrix) -> Matrix:
        """For each move of the logits, the share of clean images whose class it would change."""
        return crossings(self._logits, moves) / len(self._logits)

    def of_copies(self, before: Matrix, after: Matrix) -> Matrix:
        """The same, but together no less than they changed themselves.

        A fine-tuned network moves most where it is least sure, which no other image's move shows.
        """
        shares = self.changed(after - before)
        return shares * max(1, np.mean(winners(before) != winners(after)) / (shares.mean() + 1e-9))

    def margins(
        self, clean: Matrix, corrected: Matrix, expected: Matrix, largest: float, budget: float
    ) -> Matrix:
        """A row of sizes of error up to `largest`, and one of the margins that keep them to the budget.

        For each copy it takes the clean logits, the corrected ones, and the size of error that was expected.
        """
        shape = np.abs(leads(clean - corrected, ranked_by=corrected)) / expected[:, None]
        answers, sizes = leads(self._logits), largest * _SIZES
        margins = np.array([_margin(answers, _NEW_SUBJECTS * size * shape, budget) for size in sizes])
        margins = np.maximum(margins, _IN_PROPORTION * (margins / (sizes + 1e-9)).max() * sizes)
        wrong = winners(corrected) != winners(clean)
        own = np.interp(expected[wrong], sizes, margins)
        return np.array([sizes, margins * widening(leads(corrected[wrong])[:, 0], own, budget * len(clean))])

    def answered(self, margin: float) -> float:
        return float(np.mean(leads(self._logits)[:, 0] >= margin))

    def of_repainting(self, painted: Sequence[Run], budget: float) -> Effect:
        """It gets no correction: which way it moves a logit depends on who painted the site's picture."""
        errors = _PAINTERS * errors_of(painted)
        answers = np.array([leads(run.logits) for run in self.variants])
        margin = _margin(answers, errors, _REPAINTING_AIM * budget)
        return Effect(
            name="repainted",
            differences=("look",),
            changed=round(float(_risks(answers, errors).sum()), 4),
            error=float(errors[:, 0].mean()),
            margin=round(margin, 3),
            answered=round(self.answered(margin), 3),
        )

    @cached_property
    def _logits(self) -> Matrix:
        """A network is sure of all its own frames, which would make any condition look harmless."""
        logits = np.array([run.logits for run in self.variants])
        nearer = logits * np.random.default_rng(0).random((_DRAWS, len(logits), 1))
        return np.concatenate([*[logits] * round(_DRAWS / _NEAR_THE_THRESHOLD), *nearer])


def errors_of(copies: Sequence[Run]) -> Matrix:
    """How far each one's lead is from that of its original, with a column for each rival."""
    return np.abs([leads(run.logits - run.clean_logits, ranked_by=run.logits) for run in copies])


def widening(wrong_leads: Matrix, margins: Matrix, allowed: float) -> float:
    """The factor on some wrong answers' margins that leaves no more than `allowed` of them standing.

    Errors are taken to be alike near the threshold and far from it. A fine-tuned network's are not.
    """
    ratios = np.sort(wrong_leads / (margins + 1e-9))[::-1]
    return float(ratios[int(allowed)].clip(1, _WIDEST)) if allowed < len(ratios) else 1.0


def _risks(answers: Matrix, errors: Matrix) -> Matrix:
    """Each answer's part in the share that change. Both are sizes of leads, with a column for each rival."""
    smaller = (np.sort(sizes).searchsorted(lead) for lead, sizes in zip(answers.T, errors.T, strict=True))
    # Half of the errors that are large enough lead toward the rival.
    return np.sum([1 - count / len(errors) for count in smaller], axis=0) / 2 / len(answers)


def _margin(answers: Matrix, errors: Matrix, budget: float) -> float:
    """The least that keeps to the budget."""
    answers = answers[answers[:, 0].argsort()]
    withheld = int(np.count_nonzero(_risks(answers, errors)[::-1].cumsum() > budget))
    return float(answers[withheld - 1, 0]) if withheld else 0.0
