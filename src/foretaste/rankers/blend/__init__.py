"""The default ranker: a learned blend of cheap signals."""

from foretaste.rankers.blend.model import Blend

__all__ = ["Blend"]
