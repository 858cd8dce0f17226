"""Boundaries that collapse are fixed ones on another clock, as docs/evidence/density.md derives.

At decision time T a share `gap` = 1 − c·T of their distance is left, and the clock reads T/gap.
Seen from one boundary, its own movement only adds to the drift, so every `v` here includes that.
"""

import math

from ...compiled.elementary import larger
from ...compiled.jit import inline
from . import rules


@inline
def gap_at(time: float, collapse: float) -> float:
    """The share of the boundaries' distance that is left at a decision time."""
    return larger(1.0 - collapse * time, rules.LEAST_GAP)


@inline
def to_clock(time: float, collapse: float) -> float:
    """What the clock reads at a decision time."""
    return time / gap_at(time, collapse)


@inline
def from_clock(clock: float, collapse: float) -> tuple[float, float]:
    """The time, and its slope in the clock."""
    gap = 1.0 / (1.0 + collapse * clock)
    return clock * gap, gap * gap


@inline
def drift_on_clock(v: float, sv: float, distance: float, collapse: float) -> tuple[float, float]:
    """The v and sv that fixed boundaries would need, to give the same decisions on the clock."""
    return v + collapse * distance, math.sqrt(sv * sv + collapse)
