"""What a process may tell the sampler of parameters that trade off along a curve."""

from collections.abc import Mapping
from typing import NamedTuple

from ..compiled.jit import Entry


class Ridge(NamedTuple):
    """Given the `leaders`, a subject's trials pin each follower to origin + unit·c, for some c.

    `place` is an objective with no data. Its point has the leaders, the `held` parameters, and
    the seconds that a typical trial spends on its decision and on the rest. In place of a gradient
    it gives an origin and a unit for each kind of follower, on the scale of that one's default
    link. Any such function gives the same posterior, so it need only be about right.
    """

    leaders: tuple[str, ...]
    held: tuple[str, ...]  # their mean absolute value at a mode will do
    followers: Mapping[str, int]  # each with its kind, from 0
    place: Entry
