"""What the staged density keeps of one trial, while it goes forwards and then backwards.

The boundaries lie at 0 and 1, and the one that is hit is at 0. As everywhere, `d_x` is the partial
of the result in x.
"""

from collections.abc import Iterable

import numpy as np

from ...compiled.jit import LANES, Block, inline, record_at, scratch
from ...compiled.lanes import Memory, doubles_at


def _record(
    lanes: Iterable[str], numbers: Iterable[str], integers: Iterable[str], **sizes: int
) -> np.dtype[np.void]:
    sizes |= dict.fromkeys(lanes, LANES)
    fields: list = [(name, np.float64, (size,)) for name, size in sizes.items()]
    fields += [(name, np.float64) for name in numbers]
    fields += [(name, np.int64) for name in integers]
    size = np.dtype(fields).itemsize // 8
    return np.dtype([*fields, ("padding", np.float64, (-size % LANES or LANES,))], align=True)


PASSAGE = _record(
    ("edges", "d_edges"),  # 0, the window's two ends, and infinity
    (
        "variance",  # of the drift between trials
        "d_variance",
        # In a tail, the window's times count by level + slope·time/(1 + bend·time).
        "level",
        "d_level",
        "slope",
        "d_slope",
        "bend",
        "d_bend",
        "speed",  # at most this, of the paths that matter
        "step",  # of the grid
    ),
    (
        "side",
        "first",  # the stages that are followed,
        "last",
        "nodes",  # on a grid of this size
        "room",  # for so many nodes in all stages, or 0 once a trial needed more
        "panel_count",
        "stages",  # the addresses of these three
        "panels",
        "grid",
    ),
)

STAGE = _record(
    (
        "modes",  # ∫ sin(kπx) times the density at the onset, for k from 1
        "d_modes",
        "powers",  # of the polynomial near the boundary
        "d_powers",
    ),
    (
        "onset",
        "d_onset",
        "drift",
        "d_drift",
        "intercept",  # the mean path is intercept + drift·time in this stage
        "d_intercept",
        "log_scale",  # what the density leaves out, so that it stays within range
        "d_log_scale",
        "shrink",  # by which it was multiplied at the onset
        "middle_tap",
        "d_middle_tap",  # the slope in the duration, as the row TAP_SLOPES has
        "seconds",  # the onset as the trial's list has it
    ),
    ("entry", "taps", "has_modes", "has_powers"),  # `entry` is its place in that list
)

PANEL = _record(
    (
        "root",  # of the time since the onset, at each node
        "flux",  # without its `exponent`, as are its two partials
        "exponent",
        "by_time",
        "by_source",  # the start in the first stage, and else the fall in drift at the onset
        "factor",  # of the flux in the integral, without exp(log_scale) and a tail's weight
        "weight",  # that weight
    ),
    (
        "low",  # the roots at which the stage's piece of the span begins
        "high",  # and ends,
        "begin",  # and the shares of that piece between which the panel lies
        "end",
        "log_scale",
        "units",  # exp(log_scale), in the unit of the whole integral
        "mass",  # without exp(log_scale), as is its `error`
        "error",
        "log_hidden",  # how far the density may rise unseen between two nodes
    ),
    ("stage", "span"),
    moments=LANES * LANES,
)

# A stage's rows of the grid. Each has a number for every node.
FREE = 0  # the density at the onset, of paths that have not ended, with the drift taken out
TILT = 1  # each node's weight for the change in drift,
TILT_SLOPE = 2  # and its slope in that change
TILTED = 4  # their product, with its mirror images in the rows on both sides
D_TILTED = 6  # and in the next row for its image
TAPS = 8  # the stage's normal density, from 1 step on,
TAP_SLOPES = 9  # and its slope in the duration
BY_START = TAPS  # in the first stage, the slopes of the density at its end
BY_DURATION = TAP_SLOPES
ROWS = 10

new_passage = scratch(PASSAGE)
_stage_at = record_at(STAGE)
_panel_at = record_at(PANEL)
STAGE_BYTES = STAGE.itemsize
PANEL_BYTES = PANEL.itemsize


@inline
def stage_of(p: Block, i: int) -> Block:
    return _stage_at(p.stages + i * STAGE_BYTES)


@inline
def panel_of(p: Block, k: int) -> Block:
    return _panel_at(p.panels + k * PANEL_BYTES)


@inline
def row_of(p: Block, i: int, row: int) -> Memory:
    return doubles_at(p.grid + 8 * p.nodes * (ROWS * i + row))
