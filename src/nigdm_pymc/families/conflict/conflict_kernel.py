"""The conflict model's kernel, which hands the pulse to the solver as a drift in time."""

import math

import numpy as np

from ...compiled.jit import Block, Symbol, inline, padded, scratch, step
from ...formulas.arithmetic import PARAMETER, TIME, apply, constant
from ...formulas.syntax import Node
from ...likelihood.block import SHARED, trial_block
from ...likelihood.lists import show_lists
from ...likelihood.ranges import Constraint
from ...support.parameters import some_of
from ..dynamic import kernel as dynamic
from ..dynamic.grid import RESOLUTIONS
from ..dynamic.program import Program, program_of
from .parameters import WITH_PULSE

# Trials are sorted by these in turn, so those that need another solution come first.
INPUTS = some_of(WITH_PULSE, "a", "z", "collapse", "pulse_time", "pulse", "v", "sv", "st")
SOLVED_FOR = tuple(INPUTS)[:5]
# A sharper pulse falls between the solver's nodes, and the errors could draw a sampler to it.
SHARPEST = Constraint(
    "pulse must be within ±7·√pulse_time",
    ("pulse", "pulse_time"),
    lambda pulse, pulse_time: pulse * pulse <= 49.0 * pulse_time,
)
# A pulse takes the next resolution as its steepness, a·|pulse|/pulse_time^1.5, passes each of
# these. That keeps the error in the log-density near 1e-3 at most.
_STEEPNESS = (5.0, 13.0, 80.0, 330.0)


def _program(resolution: int) -> Program:
    """The drift is the pulse's slope: pulse/pulse_time·left·exp(left), left = 1 − T/pulse_time."""
    pulse, peak, a, collapse = (
        Node(PARAMETER, value=name) for name in ("pulse", "pulse_time", "a", "collapse")
    )
    left = apply("subtract", constant(1), apply("divide", TIME, peak))
    shape = apply("divide", apply("multiply", left, apply("exp", left)), peak)
    gap = apply("subtract", constant(1), apply("multiply", collapse, TIME))
    return program_of(apply("multiply", pulse, shape), apply("multiply", a, gap), resolution)


_PROGRAMS = np.concatenate([_program(k).numbers for k in range(len(RESOLUTIONS))])
_LENGTH = len(_PROGRAMS) // len(RESOLUTIONS)
# Where each input lies in the solver's block
_OPERANDS = dict(zip((x.value for x in _program(0).operands), dynamic.OPERAND_NAMES, strict=False))
_SOLVERS = (*SHARED, *dynamic.INPUTS)
_PLACES = np.array([_SOLVERS.index(_OPERANDS.get(name, name)) for name in (*SHARED, *INPUTS)])
_UNUSED = np.setdiff1d(np.arange(len(_SOLVERS)), _PLACES)
_PULSE = _SOLVERS.index(_OPERANDS["pulse"])

_pulse_fits = inline(SHARPEST.holds)
_new_trials = scratch(dynamic.TRIALS)


@step
def _load(b: Block, trials: Block, count: int) -> None:
    """A trial that is out of range gets no program."""
    trials.memory[0] = b.memory[0]
    show_lists(trials, _PROGRAMS)
    for k in _UNUSED:
        trials.wanted[k] = 0.0
        for i in range(count):
            trials.inputs[k, i] = 0.0
    for own, k in enumerate(_PLACES):
        trials.wanted[k] = b.wanted[own]
        for i in range(count):
            trials.inputs[k, i] = b.inputs[own, i]
    for i in range(count):
        height = abs(b.pulse[i])
        peak = b.pulse_time[i]
        valid = (peak > 0.0) & _pulse_fits(height, peak) & (b.a[i] > 0.0) & (b.collapse[i] >= 0.0)
        steepness = b.a[i] * height / (peak * math.sqrt(peak))
        start = 0.0
        for k in range(len(_STEEPNESS)):
            start += _LENGTH if steepness > _STEEPNESS[k] else 0.0
        trials.list_start[i] = start
        trials.list_length[i] = _LENGTH if valid else 0.0
        trials.inputs[_PULSE, i] = height
        trials.drift_sign[i] = math.copysign(1.0, b.pulse[i])


def _conflict(b: Block, count: int, side: int) -> None:
    trials = _new_trials()
    whole = padded(count)
    _load(b, trials, whole)
    dynamic.run_solver(trials, count, side)
    for own in range(len(SHARED), len(_PLACES)):
        for i in range(whole):
            b.partials[own, i] = trials.partials[_PLACES[own], i]
    for i in range(whole):
        b.valid[i] = trials.valid[i]
        b.decides[i] = trials.decides[i]
        b.log_f[i] = trials.log_f[i]
        b.d_rt[i] = trials.d_rt[i]
        b.d_pulse[i] *= trials.drift_sign[i]


KERNEL = Symbol(_conflict, trial_block(INPUTS), int, int)
