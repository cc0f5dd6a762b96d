"""What became of each held-out frame in one trial."""

import numpy as np

from ..statistics.estimates import Estimate
from .evidence import Evidence
from .schema import TrialFigures


class Outcomes:
    """Each array has one value a frame. A picture that could not be inverted has no result."""

    def __init__(self, evidence: Evidence, trial: str) -> None:
        self._evidence, self.results = evidence, [frame.trials.get(trial) for frame in evidence.frames]
        own = evidence.own_answers
        given = evidence.answers(lambda frame: frame.trials[trial].answer if trial in frame.trials else None)
        self.answered = given.given
        self.flagged = np.array([not result or result.verdict != "ok" for result in self.results], dtype=bool)
        self.uncertain = np.array([r and "uncertain" in r.reasons for r in self.results], dtype=bool)
        self.withheld = ~self.answered & ~self.uncertain
        self.changed = self.answered & own.given & given.changed_from(own)
        # What is uncertain has a limit of its own, so it ranks as the frame itself and costs no AUROC.
        self._ranked = np.where(self.uncertain, own.probability, given.probability)

    @property
    def auroc_drop(self) -> Estimate:
        return self._evidence.own["auroc"] - self._evidence.auroc(self._ranked)

    def figures(self) -> TrialFigures:
        return TrialFigures(
            images=len(self.results),
            flagged=int(self.flagged.sum()),
            answered=int(self.answered.sum()),
            changed=int(self.changed.sum()),
            uncertain=int(self.uncertain.sum()),
            withheld=int(self.withheld.sum()),
            auroc_drop=self.auroc_drop.value,
        )
