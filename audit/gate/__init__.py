"""The gate of a release: its run, checks, schema and reports."""

from ..policy import Policy
from .run import gate_model
from .schema import GateReport

__all__ = ["GateReport", "Policy", "gate_model"]
