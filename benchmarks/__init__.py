"""The scripts behind the manual's figures. Each is run as a module, from the root of a clone."""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Benchmarks draw their scenes and files with the tests' helpers, which hold none of the product's drawing.
sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
