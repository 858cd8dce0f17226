"""A block of trials, as a process's kernel gets it and leaves it.

A kernel takes (block, count, side). It sets `valid` where the inputs are in range, and `decides`
where a decision can also take that time. For those rows it fills `log_f`, with its partials in
`rt` and in the process's own inputs. It knows nothing of guesses, which are mixed in afterwards.
"""

from collections.abc import Iterable

import numpy as np

from ..compiled.jit import Block, block_type, inline, scratch

# What is asked about a response: its density at a time, or its probability before or after it.
DENSITY, EARLIER, LATER = 0, -1, 1

# Stands in for log 0 until the end, since −inf would turn differences into NaN.
LOG_ZERO = -1e300
# The lapse's partial is guess/f, whose logarithm is capped here to keep it finite at lapse = 0.
LARGEST_LOG_RATIO = 300.0

# The inputs of every process, which come before its own
SHARED = ("rt", "response", "t", "lapse", "lapse_max")
MOST_OWN_INPUTS = 24


def trial_block(own: Iterable[str]) -> np.dtype[np.void]:
    """The record that a kernel takes. All have one layout, and differ only in their names.

    The partial in lapse may be left out unless the first entry of `wants_lapse` is set.
    """
    if len(inputs := (*SHARED, *own)) > (room := len(SHARED) + MOST_OWN_INPUTS):
        raise ValueError(f"A process may have {MOST_OWN_INPUTS} inputs. Raise MOST_OWN_INPUTS.")
    return block_type("log_f", "valid", "decides", "wants_lapse", inputs=inputs, room=room)


TRIALS = trial_block(f"own_{k}" for k in range(MOST_OWN_INPUTS))
new_trials = scratch(TRIALS)


@inline
def shared_valid(b: Block, i: int) -> bool:
    """Whether the parameters that every process has are in range."""
    return (b.t[i] >= 0.0) & (b.lapse[i] >= 0.0) & (b.lapse[i] <= 1.0) & (b.lapse_max[i] > 0.0)
