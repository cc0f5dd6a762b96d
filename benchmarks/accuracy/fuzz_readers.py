"""Read damaged files of every kind under a 1 GB cap.

    python -m benchmarks.accuracy.fuzz_readers [SECONDS [SEED]]

A fault is an error other than a one-line refusal, a failed allocation, or a read that takes over a second of
CPU time. Each is saved in a temporary folder, and makes the exit status 1. Real files join in where
PALETTE_AUDIT_TEST_DATA is set.
"""

import os
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from damaged_files import binary_files, damage, read_all, text_files

from palette_audit.support.errors import UnreadableError


def outcome(data):
    try:
        read_all(data)
    except UnreadableError as error:
        return "fault" if "\n" in str(error) or isinstance(error.__cause__, MemoryError) else "refused"
    except Exception:
        return "fault"
    return "read"


def main(seconds=120, seed=0):
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    groups = {"made-up binary": list(binary_files().values()), "made-up text": list(text_files().values())}
    if folder := os.environ.get("PALETTE_AUDIT_TEST_DATA"):
        groups["real"] = [
            path.read_bytes()
            for name in ("cameras", "exports")
            for path in sorted(Path(folder, name).iterdir())
        ]
    random, faults = Random(seed), []
    print("| Files | Damaged copies | Read | Refused | Faults | Slowest, ms |\n|---|--:|--:|--:|--:|--:|")
    for name, files in groups.items():
        for data in files:
            outcome(data)  # So that no import is timed.
        counts, slowest, end = Counter(), 0, time.process_time() + seconds / len(groups)
        while time.process_time() < end:
            data = damage(random.choice(files), random)
            start = time.process_time()
            result = outcome(data)
            spent = time.process_time() - start
            result, slowest = "fault" if spent > 1 else result, max(slowest, spent)
            counts[result] += 1
            if result == "fault":
                with tempfile.NamedTemporaryFile(prefix="fault-", delete=False) as file:
                    file.write(data)
                faults.append(file.name)
        cells = [counts.total(), counts["read"], counts["refused"], counts["fault"], round(slowest * 1000)]
        print(f"| {name} | " + " | ".join(f"{cell:,}" for cell in cells) + " |", flush=True)
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
