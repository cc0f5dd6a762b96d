"""Simulated sites whose true figures are known, to see how often an interval covers them."""

import numpy as np
from scipy.special import expit

from palette_audit.audit.statistics.estimates import METRICS, Sample


def figures(rng, negatives, positives, separation, intervals=True):
    label = np.arange(negatives + positives) >= negatives
    subject = np.repeat(np.arange(len(label)), rng.integers(2, 4, len(label)))

    def noise():
        return 0.8 * rng.normal(size=len(label))[subject] + 0.6 * rng.normal(size=len(subject))

    truth = label[subject]
    own = separation * (truth - 0.5) + noise()
    other = 0.8 * own + 0.6 * noise() + 0.3
    sample = Sample(len(subject), subject.astype(str).tolist() if intervals else None)
    ours, theirs = (sample.metrics(truth, expit(scores)) for scores in (own, other))
    drops = {f"{name} drop": ours[name] - theirs[name] for name in METRICS}
    return ours | drops | {"decisions changed": sample.mean((own >= 0) != (other >= 0))}


def coverage(negatives, positives, separation, runs, seed=0):
    rng, many = np.random.default_rng(seed), 200_000 // (negatives + positives)
    truth = figures(rng, negatives * many, positives * many, separation, intervals=False)
    covered = dict.fromkeys(truth, 0)
    for _ in range(runs):
        for name, estimate in figures(rng, negatives, positives, separation).items():
            low, high = estimate.interval
            covered[name] += low <= truth[name].value <= high
    return {name: count / runs for name, count in covered.items()}, truth["auroc"].value
