"""Give someone else's model our input, outputs and metadata."""

from .description import Description
from .run import adopt
from .upgrade import calibrate

__all__ = ["Description", "adopt", "calibrate"]
