"""The inputs of each process, in the order in which kernels take them."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Indices

NIGDM, TWO_OPTION, QUICK_TWO_OPTION = 0, 1, 2

_SHARED = ("rt", "response", "a", "z", "t", "lapse", "lapse_max")
BELIEFS = tuple(f"{name}_{k}" for k in (1, 2) for name in ("mu", "kappa", "alpha", "beta"))
_TWO_OPTIONS = (*_SHARED, *BELIEFS, "rate")
INPUTS = {
    NIGDM: (*_SHARED, "v", "sv", "sn", "sz", "st"),
    TWO_OPTION: _TWO_OPTIONS,
    QUICK_TWO_OPTION: _TWO_OPTIONS,
}
SLOTS = tuple(dict.fromkeys(INPUTS[NIGDM] + INPUTS[TWO_OPTION]))

# Without lapses, `lapse_max` has no effect.
DEFAULTS = {"z": 0.5, "lapse_max": 1.0, "rate": 1.0, "deadline": math.inf}
DEFAULTS |= dict.fromkeys(("sv", "sn", "sz", "st", "lapse"), 0.0)


def slots_of(names: tuple[str, ...] | list[str]) -> Indices:
    return np.array([SLOTS.index(name) for name in names], dtype=np.intp)


def draw_parameters(process: int) -> tuple[str, ...]:
    """What a simulator takes."""
    return (*INPUTS[process][2:], "deadline")


def parameter_rows(values: Mapping[str, ArrayLike], count: int, process: int = NIGDM) -> Floats:
    """A row of `draw_parameters` for each of `count` trials."""
    names, given = draw_parameters(process), {**DEFAULTS, **values}
    rows = np.empty((count, len(names)))
    for k, name in enumerate(names):
        rows[:, k] = given[name]
    return rows
