"""The record of one solution, which serves all trials with its operands, start and leak.

Side 0 is the lower boundary and side 1 the upper. With the clock τ = ∫ dT/a², a side's density is

    log f = rest − distance²/(2·T) − 1.5·log T − π²·τ/2

and the `table` has `rest`, `distance` and log(τ/T) at each node. All three are smooth in the
position. Without leak, `distance` is the boundary's from the mean path.

Derivatives are carried forwards. A vector has a value in its first and last lanes, and between
them its partials in up to PARTIALS inputs. A vector whose name begins with `d_` has only those.
"""

from typing import Any

import numpy as np

from ...compiled.jit import BLOCK, LANES, Block, inline, record_at, step
from ...compiled.lanes import Lanes, absolute, counting, if_below, store
from ...likelihood.block import MEMORY
from ...likelihood.windows import CELLS, table_type
from .curves import evaluate_curve, new_curve
from .grid import BEFORE, MOST_NODES, MOST_POINTS
from .matrices import where_lane
from .program import BOUNDARY, MOST_OPERANDS

PARTIALS = LANES - 2
KEPT_STATES = 8  # of the solver's last nodes. It is a power of two.
# Where a node's vectors lie. The upper side's `rest` and `distance` come SIDE later.
REST = 0
DISTANCE = LANES
SIDE = 2 * LANES
LOG_CLOCK = 2 * SIDE
NODE = LOG_CLOCK + LANES
CUMULATIVE = table_type(groups=1)

SOLUTION = np.dtype(
    [
        # `cells` counts the cumulative tables that were begun, and `solved` the nodes
        *((x, np.int64) for x in ("is_begun", "cells", "solved", "resolution", "program")),
        *((x, np.float64) for x in ("key", "z", "leak")),
        ("table", np.float64, (NODE * MOST_NODES,)),
        ("cumulative", np.float64, (CELLS * CUMULATIVE.itemsize // 8,)),
        ("history", np.float64, (KEPT_STATES * MOST_POINTS * LANES,)),  # of `solver.py`
        *((f"d_{x}", np.float64, (LANES,)) for x in ("z", "leak", "v", "sv", "clock", "mean")),
        ("survivors", np.float64, (MOST_NODES,)),  # about the log of their most, whatever v is
        ("keys", np.float64, (CELLS,)),
        ("operands", np.float64, (MOST_OPERANDS,)),
        ("lanes", np.int64, (MOST_OPERANDS,)),
        *((x, np.float64) for x in ("closing", "clock", "mean")),
    ],
    align=True,
)
assert SOLUTION.itemsize <= 8 * MEMORY
solution_at = record_at(SOLUTION)

_SCANNED = np.r_[0, np.geomspace(0.01, 1000, BLOCK // 2 - 1)]  # seconds
_ROUNDS = 6  # of the search for the meeting, each within two neighbours of the round before
LEAST_DISTANCE = 1e-100


def with_vectors(record: np.dtype[np.void], *names: str) -> np.dtype[np.void]:
    """A block that also has a vector for each of its rows, under each of those names."""
    kind = np.dtype((np.float64, (BLOCK * LANES,)))
    layout: Any = dict(record.fields or {})
    layout |= {name: (kind, record.itemsize + k * kind.itemsize) for k, name in enumerate(names)}
    return np.dtype(layout, align=True)


@inline
def with_value(partials: Lanes, value: float) -> Lanes:
    return if_below(absolute(counting(-0.5 * (LANES - 1))), 0.5 * PARTIALS, partials, value)


@inline
def place_of(node: int) -> int:
    """In the table."""
    return (node + BEFORE) * NODE


@inline
def set_unit(partials: Block, lane: int) -> None:
    """Those of an input itself. If its lane is 0, it has none."""
    store(partials, 0, with_value(where_lane(lane, 1.0, 0.0), 0.0))


@inline
def load_curve(s: Block, curve: Block) -> None:
    curve.program[0] = s.program
    for k in range(MOST_OPERANDS):
        curve.operands[k] = s.operands[k]
        curve.lanes[k] = s.lanes[k]


@step
def find_closing(s: Block) -> float:
    """1/T where the boundaries first meet, 0 if they never do, and NaN if they begin so."""
    curve = new_curve()
    load_curve(s, curve)
    count = len(_SCANNED)
    for i in range(count):
        curve.time[i] = _SCANNED[i]
    early = 0.0
    for _ in range(_ROUNDS):
        evaluate_curve(curve, count, BOUNDARY, 0)
        met = 0
        while met < count and curve.value[met] > 0.0:
            met += 1
        if met == 0:
            return np.nan
        if met == count or curve.value[met - 1] < LEAST_DISTANCE:  # an exponential's underflow
            return 0.0
        early = curve.time[met - 1]
        late = curve.time[met]
        for i in range(count):
            curve.time[i] = early + (late - early) * (i / (count - 1))
        curve.time[count - 1] = late
    return 1.0 / early if early > 0.0 else np.nan
