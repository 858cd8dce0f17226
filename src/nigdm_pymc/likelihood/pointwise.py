"""Log-probabilities and their partials, one for each trial."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Indices
from ..compiled.jit import BLOCK, Block, Entry, link, padded, step
from ..diffusion import rules
from ..diffusion.inputs import DEFAULTS, INPUTS, NIGDM, QUICK_TWO_OPTION, SLOTS, slots_of
from ..diffusion.trial import new_trials, nigdm
from ..diffusion.two_option import two_option

_LAPSE = SLOTS.index("lapse")


@step
def run_process(b: Block, count: int, process: int, side: int) -> None:
    """Evaluate a block, after filling its last vector with copies of its first trial."""
    if count < padded(count):
        for k in range(len(b.inputs)):
            for i in range(count, padded(count)):
                b.inputs[k, i] = b.inputs[k, 0]
    if process == NIGDM:
        nigdm(b, count, side)
    else:
        two_option(b, count, side, process == QUICK_TWO_OPTION)


@Entry
def _evaluate(
    process: int, side: int, columns: tuple[Floats, ...], slots: Indices, wanted: Indices
) -> Floats:
    size = 1
    for column in columns:
        if len(column) != 1:
            if size != 1 and len(column) != size:
                raise ValueError("The trials and their parameters differ in length.")
            size = len(column)
    results, b = np.empty((1 + len(wanted), size)), new_trials()
    b.wants_lapse[0] = False
    for slot in wanted:
        b.wants_lapse[0] += slot == _LAPSE
    for start in range(0, size, BLOCK):
        count = min(BLOCK, size - start)
        for k in range(len(slots)):
            slot, column = slots[k], columns[k]
            if len(column) > 1:
                part = column[start:]
                for i in range(count):
                    b.inputs[slot, i] = part[i]
            elif start == 0:
                for i in range(count):
                    b.inputs[slot, i] = column[0]
        run_process(b, count, process, side)
        target = results[0, start:]
        for i in range(count):
            target[i] = b.log_f[i]
        for k in range(len(wanted)):
            slot, target = wanted[k], results[1 + k, start:]
            for i in range(count):
                target[i] = b.partials[slot, i]
    return results


def compiled(process: int) -> Any:
    """The kernel: (process, side, columns, slots, wanted) → the value and the wanted partials.

    Each column has one entry, or one for each trial.
    """
    link()
    column = numba.types.Array(numba.float64, 1, "A", readonly=True)
    indices = numba.types.Array(numba.intp, 1, "C", readonly=True)
    columns = numba.types.UniTuple(column, len(INPUTS[process]))
    return _evaluate.for_numba((numba.intp, numba.intp, columns, indices, indices))


def evaluate(
    inputs: Mapping[str, ArrayLike],
    *,
    process: int = NIGDM,
    side: int = rules.DENSITY,
    partials: tuple[str, ...] = (),
) -> Floats:
    """The log-probability of each trial, then each of `partials`, stacked on a first axis.

    Inputs broadcast. One that is out of range gives −inf, with partials of 0.
    """
    names = INPUTS[process]
    arrays = [
        np.asarray(inputs[name] if name in inputs else DEFAULTS[name], dtype=float)
        for name in names
    ]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    columns = tuple(
        (array if array.size == 1 else np.broadcast_to(array, shape)).reshape(-1)
        for array in arrays
    )
    results: Floats = compiled(process)(process, side, columns, slots_of(names), slots_of(partials))
    return results.reshape((len(results), *shape))
