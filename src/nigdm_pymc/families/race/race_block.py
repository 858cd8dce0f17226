"""The blocks in which a race and its accumulators are computed."""

from ...compiled.jit import block_type, scratch
from ...likelihood.block import MOST_OWN_INPUTS, trial_block, with_aliases

# An accumulator's inputs. `own` is what only its kind has: sn if it diffuses, or else start.
EACH = ("v", "a", "sv", "own")

# Each kind of accumulator has a step that takes (rows, count), with `count` in whole vectors. Where
# `wins` is 1 it fills `log_f` with the log-density of finishing at `time`, and where it is 0 with
# the log-probability of finishing later or never. It also fills every partial, and clears `valid`
# where an input is out of range.
ROWS = with_aliases(
    block_type("log_f", "wins", "valid", inputs=("time", *EACH)),
    sn="own",
    d_sn="d_own",
    start="own",
    d_start="d_own",
    scaled_f="log_f",  # before its logarithm is taken, and the log of its scale is added
)
new_rows = scratch(ROWS)
TRIALS = with_aliases(
    trial_block(["st", *(f"own_{k}" for k in range(MOST_OWN_INPUTS - 1))]),
    node_slope="st",  # dT/du at the nodes of a table,
    height="log_f",  # and that times the density
)
new_trials = scratch(TRIALS)
