"""How often the 95% intervals cover the truth: `python intervals.py [RUNS]`.

Each subject has two or three images whose scores share the subject's effect. Another palette shifts
the scores, weakens them and adds noise. The truth comes from 200,000 subjects.
"""

import sys

import numpy as np
from scipy.special import expit

from palette_audit.audit.statistics import METRICS, Sample, changed_decisions

SIZES = ((9, 24), (45, 122))
SEPARATIONS = (1.2, 1.8)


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
    return ours | drops | {"decisions changed": sample.mean(changed_decisions(own, other, 0))}


def coverage(negatives, positives, separation, runs, seed=0):
    rng, many = np.random.default_rng(seed), 200_000 // (negatives + positives)
    truth = figures(rng, negatives * many, positives * many, separation, intervals=False)
    covered = dict.fromkeys(truth, 0)
    for _ in range(runs):
        for name, estimate in figures(rng, negatives, positives, separation).items():
            low, high = estimate.interval
            covered[name] += low <= truth[name].value <= high
    return {name: count / runs for name, count in covered.items()}, truth["auroc"].value


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 4000
    columns = {}
    for size in SIZES:
        for separation in SEPARATIONS:
            shares, auroc = coverage(*size, separation, runs)
            columns["{} + {}, AUROC {:.2f}".format(*size, auroc)] = shares
    print("| Figure |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name in next(iter(columns.values())):
        print(f"| {name} |", " | ".join(f"{shares[name]:.1%}" for shares in columns.values()), "|")
