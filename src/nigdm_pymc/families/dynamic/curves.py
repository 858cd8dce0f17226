"""Compiled: the drift or the boundaries' distance at many times, from the list of `program.py`."""

import numba
import numpy as np

from ...compiled.jit import LANES, Block, block_type, linked, padded, scratch, step
from ...compiled.lanes import Memory, doubles_at
from ...likelihood.tape import ABS, CELLS, DATA, SOURCE, apply_step, pass_on
from ...support.arrays import Floats
from .program import OF_TIME, STEP_SIZE

# The first entry of `program` is its address. `lanes` says for each operand which of the `inputs`
# gets the curve's partial in it, and is 0 if none does.
CURVE = block_type(
    *("time", "value", "operands"),
    inputs=[f"lane_{k}" for k in range(LANES)],
    integers=("program", "lanes"),
)
new_curve = scratch(CURVE)
_ADJOINT = 3 * CELLS


@step
def _forward(curve: Block, count: int, steps: Memory, work: Floats) -> None:
    """`work` is laid out as in `likelihood/tape.py`."""
    for k in range(len(work)):
        operation = int(steps[STEP_SIZE * k])
        first = steps[STEP_SIZE * k + 1]
        second = steps[STEP_SIZE * k + 2]
        own = work[k]
        if operation > SOURCE:
            apply_step(operation, work[int(first)], work[int(second)], own, count)
        elif operation == OF_TIME:
            for i in range(count):
                own[i] = curve.time[i]
        else:
            value = first if operation == DATA else curve.operands[int(first)]
            for i in range(count):
                own[i] = value
    for i in range(count):
        curve.value[i] = work[len(work) - 1, i]


@step
def _backward(curve: Block, count: int, steps: Memory, work: Floats) -> None:
    for k in range(len(work)):
        seed = 1.0 if k == len(work) - 1 else 0.0
        for i in range(count):
            work[k, _ADJOINT + i] = seed
    for k in range(len(work) - 1, -1, -1):
        operation = int(steps[STEP_SIZE * k])
        adjoint = work[k, _ADJOINT:]
        if operation > SOURCE:
            for side in range(1, 2 if operation >= ABS else 3):
                operand = int(steps[STEP_SIZE * k + side])
                pass_on(adjoint, work[k, side * CELLS :], work[operand, _ADJOINT:], count)
        elif operation == SOURCE:
            lane = curve.lanes[int(steps[STEP_SIZE * k + 1])]
            for i in range(count if lane else 0):
                curve.inputs[lane, i] = adjoint[i]


@linked(CURVE, int, int, int)
def evaluate_curve(curve: Block, count: int, which: int, with_partials: int) -> None:
    """`which` is DRIFT or BOUNDARY."""
    program = doubles_at(curve.program[0])
    start = int(program[which])
    steps = doubles_at(curve.program[0] + 8 * start)
    memory = np.empty(((int(program[which + 1]) - start) // STEP_SIZE, 4 * CELLS + LANES))
    # Nothing counts the references to this array's rows, which would take most of the time.
    work = numba.carray(doubles_at(memory.ctypes.data), memory.shape)
    _forward(curve, padded(count), steps, work)
    if with_partials:
        for lane in range(LANES):
            for i in range(padded(count)):
                curve.inputs[lane, i] = 0.0
        _backward(curve, padded(count), steps, work)
    memory[0, 0] = 0.0  # numba frees an array after its last use
