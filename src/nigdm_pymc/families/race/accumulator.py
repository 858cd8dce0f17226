"""What a kind of accumulator gives the race, for a block of rows.

Its step takes (rows, count), with `count` in whole vectors. Where `wins` is set it fills `log_f`
with the log-density of finishing at `time`, and elsewhere with the log-probability of finishing
later or never. It also fills every partial, and clears `valid` where an input is out of range.
"""

from ...compiled.jit import block_type, scratch

# `own` is what only that kind has: sn if it diffuses, and start if it is ballistic.
EACH = ("v", "a", "sv", "own")
ROWS = block_type("log_f", "wins", "valid", inputs=("time", *EACH))
new_rows = scratch(ROWS)
