"""The ways in which a node can read the nodes around it."""

from typing import NamedTuple


class Reach(NamedTuple):
    """A weighted mean over some nodes around each node: the arguments of `NodeGraph.diffuse`."""

    restart: float
    steps: int
    toward: str = "all"


OWN = Reach(1.0, 0)
NEIGHBORS = Reach(0.0, 1, "neighbors")
TWO_STEPS = Reach(0.0, 2, "neighbors")
SOURCES = Reach(0.0, 1, "sources")
TARGETS = Reach(0.0, 1, "targets")
# These three include the node itself, and each reaches further than the one before.
NEIGHBORHOOD = Reach(0.5, 4)
REGION = Reach(0.2, 10)
WIDE_REGION = Reach(0.1, 10)
