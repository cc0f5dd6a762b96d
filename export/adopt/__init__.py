"""Give someone else's model our input, outputs and metadata."""

from .description import Description
from .run import adopt

__all__ = ["Description", "adopt"]
