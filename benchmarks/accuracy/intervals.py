"""How often the 95% intervals cover the truth.

    python -m benchmarks.accuracy.intervals [RUNS]

Each subject has two or three images whose scores share the subject's effect. Another palette shifts
the scores, weakens them and adds noise. The truth comes from 200,000 subjects.
"""

import sys

from simulated_sites import coverage

SIZES = ((9, 24), (45, 122))
SEPARATIONS = (1.2, 1.8)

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
