"""The default ranker: a learned blend of cheap signals.

Unless a comment says otherwise, the constants in this package were chosen on cuts of public
training sets, and those for newcomers and new items on held-out users and films of ml-latest-small.
"""

from foretaste.rankers.blend.model import Blend

__all__ = ["Blend"]
