"""A block of trials, as a process's kernel gets it and leaves it.

A kernel takes (block, count, side). It sets `valid` where the inputs are in range, and `decides`
where a decision can also take that time. For those rows it fills `log_f`, with its partials in
`rt` and in the process's own inputs. It knows nothing of lapses, which are mixed in afterwards.

In every block, and in every kernel's local names, `d_x` is the adjoint of x: the partial derivative
in x of the result that is being computed, which is usually `log_f`. A flag is 1.0 or 0.0, so that
it is as wide as the numbers beside it and their loop can be vectorised.

If responses come with a rating, that is the input at RATING. A density is then that of the rating
too, unless it is 0. A tail is of all ratings together, and must not read it.

The first entry of `memory` is 0, or the address of MEMORY numbers that the kernel may use for
tables. They last through all the blocks of one evaluation, and the first LANES begin as 0.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..compiled.jit import LANES, Block, block_type, inline, scratch, step
from ..support.arrays import Floats
from ..support.parameters import CONTAMINANTS

# What is asked about a response: its density at a time, or its probability before or after it.
DENSITY = 0
CDF = -1
SURVIVAL = 1

# Stands in for log 0 until the end, since −inf would turn differences into NaN.
LOG_ZERO = -1e300
# The lapse's partial is guess/f, whose logarithm is capped here to keep it finite at lapse = 0.
LARGEST_LOG_RATIO = 300.0

# The inputs of every process, which come before its own
SHARED = ("rt", "response", "t", "lapse", "lapse_max")
RATING = len(SHARED)
# Room for st, four for each of ten responses, and the contaminants, which follow those
MOST_OWN_INPUTS = 41 + len(CONTAMINANTS)
MEMORY = 2**17


def with_aliases(record: np.dtype[np.void], **aliases: str) -> np.dtype[np.void]:
    """The record with more names for its fields, each given as alias="field".

    A step may reuse a field that earlier steps have finished with, which keeps a block within the
    fastest cache. An alias says what the field holds from then on, and costs nothing.
    """
    layout: Any = dict(record.fields or {})
    layout |= {alias: layout[field] for alias, field in aliases.items()}
    return np.dtype(layout, align=True)


def trial_block(own: Iterable[str]) -> np.dtype[np.void]:
    """The record that a kernel takes. All have one layout, and differ only in their names.

    `wanted` has a flag for each input, and a partial that is not wanted may be left at 0. The first
    entry of `responses` says how many the process has, and the second how many ratings. `lists` is
    for lists.py.
    """
    inputs = (*SHARED, *own)
    room = len(SHARED) + MOST_OWN_INPUTS
    if len(inputs) > room:
        raise ValueError(f"A process may have {MOST_OWN_INPUTS} inputs. Raise MOST_OWN_INPUTS.")
    fields = ("log_f", "valid", "decides", "wanted")
    integers = ("memory", "responses", "lists")
    record = block_type(*fields, inputs=inputs, room=room, integers=integers)
    # Once the kernel has run, the steps that mix and sum its results reuse its fields.
    return with_aliases(
        record,
        decision_f="decides",  # exp(log_f), or 0 where there is no decision
        mixture_f="log_f",  # the mixture's probability, before its logarithm is taken
        decision_share="decides",  # the part of a mixture's probability that is not a guess's
        row_adjoint="valid",  # the partial of the whole sum in this row's log_f
    )


TRIALS = trial_block(f"own_{k}" for k in range(MOST_OWN_INPUTS))
new_trials = scratch(TRIALS)


@inline
def want_all(b: Block) -> None:
    for k in range(len(SHARED) + MOST_OWN_INPUTS):
        b.wanted[k] = 1.0


@step
def lend_memory(b: Block) -> Floats:
    """Let the kernel use tables, until the result is given to `take_back`."""
    memory = np.empty(MEMORY + LANES)
    skipped = -(np.int64(memory.ctypes.data) // 8) % LANES  # so no vector straddles two cache lines
    for k in range(LANES):
        memory[skipped + k] = 0.0
    b.memory[0] = np.int64(memory.ctypes.data) + 8 * skipped
    return memory


@step
def take_back(b: Block, _memory: Floats) -> None:
    """End the loan of `lend_memory`. numba frees an array after its last use, which is here."""
    b.memory[0] = 0


@inline
def shared_valid(b: Block, i: int) -> bool:
    """Whether the parameters that every process has are in range."""
    return (b.t[i] >= 0.0) & (b.lapse[i] >= 0.0) & (b.lapse[i] <= 1.0) & (b.lapse_max[i] > 0.0)
