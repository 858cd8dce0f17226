"""A trial's log-probability as a PyTensor graph: any process's decision, or a guess.

This is the definition, and `lapses.py` is its fast twin.
"""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt

from ..support.arrays import Tensor
from .block import CDF, DENSITY, LARGEST_LOG_RATIO, LOG_ZERO
from .process import Process


def is_zero(x: Tensor) -> bool:
    """Whether x is the constant 0, so that a part of the graph can be left out."""
    value = pt.basic.get_underlying_scalar_constant_value(x, raise_not_constant=False)
    return isinstance(value, np.ndarray | np.generic) and bool(value == 0)


def at_least(x: Tensor, floor: Tensor) -> Tensor:
    """The maximum. At a tie, the gradient goes to x alone."""
    return pt.switch(x >= floor, x, floor)


def at_most(x: Tensor, ceiling: Tensor) -> Tensor:
    """The minimum. At a tie, the gradient goes to x alone."""
    return pt.switch(x <= ceiling, x, ceiling)


def _guess(rt: Tensor, lapse_max: Tensor, side: int, chance: float) -> Tensor:
    """A guess's density at rt, its CDF or its survival, for one response."""
    if side == DENSITY:
        return pt.switch((rt > 0) & (rt <= lapse_max), chance / lapse_max, 0.0)
    share = at_most(at_least(rt, 0.0), lapse_max) / lapse_max
    return chance * (share if side == CDF else 1 - share)


def log_probability(process: Process, inputs: Mapping[str, Tensor], side: int = DENSITY) -> Tensor:
    """The log of a response's density at rt, or of its probability by or after rt."""
    inputs = {**process.neutral, **inputs}
    given = {name: pt.as_tensor(inputs[name]).astype("float64") for name in process.inputs}
    rt = given.pop("rt")
    response = given.pop("response")
    codes = process.responses.codes
    valid = pt.eq(rt, rt) & pt.eq(response[..., None], np.array(codes)).any(axis=-1)
    for _, _, holds in process.ranges.requirements(given):
        valid &= holds
    # Rows that are out of range get harmless values, and −inf at the end.
    p = {
        name: x if is_zero(x) else pt.switch(valid, x, np.float64(process.parameters[name].start))
        for name, x in given.items()
    }
    rt = pt.switch(valid, rt, 1.0)
    log_f, decides = process.graph(p | {"rt": rt, "response": response}, side)

    # log((1 − lapse)·f + lapse·guess), on the scale of f where no guess is possible
    lapse = p["lapse"]
    guess = _guess(rt, p["lapse_max"], side, np.float64(1 / len(codes)))
    no_guess = pt.eq(lapse * guess, 0)
    possible = valid & ((decides & (lapse < 1)) | ~no_guess)
    log_f = pt.switch(decides, log_f, LOG_ZERO)
    scale = pt.switch(no_guess, log_f, 0.0)
    total = (1 - lapse) * pt.exp(pt.switch(no_guess, 0.0, log_f))
    total += lapse * guess * pt.exp(at_most(-scale, LARGEST_LOG_RATIO))
    return pt.switch(possible, scale + pt.log(pt.switch(possible, total, 1.0)), -np.inf)
