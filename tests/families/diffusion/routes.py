"""The kernel and the graph behind one interface.

(inputs, side, process) → the log-probability, under "log", and each partial by name.
"""

import functools

import numpy as np
import pytensor
import pytensor.tensor as pt

from nigdm_pymc.families.diffusion.process import NIGDM, TWO_OPTION
from nigdm_pymc.likelihood.block import DENSITY
from nigdm_pymc.likelihood.graph import log_probability
from nigdm_pymc.likelihood.pointwise import evaluate

# NumPy runs the graph as it is written, which spares the time of compiling it.
INTERPRETED = pytensor.Mode(linker="py", optimizer=None)


@functools.cache
def _graph(process, side, zeros):
    free = {name: pt.dvector(name) for name in process.inputs if name not in zeros}
    value = log_probability(process, free | dict.fromkeys(zeros, 0.0), side)
    wanted = [name for name in free if name != "response"]
    partials = pytensor.grad(value.sum(), [free[name] for name in wanted])
    function = pytensor.function(list(free.values()), [value, *partials], mode=INTERPRETED)
    return list(free), ["log", *wanted], function


def by_graph(p, side=DENSITY, process=NIGDM):
    """Each of sn, sz, st and collapse that `p` leaves out is the constant 0."""
    optional = {NIGDM: ("sn", "sz", "st", "collapse"), TWO_OPTION: ("st",)}.get(process, ())
    zeros = tuple(name for name in optional if name not in p)
    names, outputs, function = _graph(process, side, zeros)
    arrays = np.broadcast_arrays(*(np.atleast_1d((process.neutral | p)[name]) for name in names))
    with np.errstate(all="ignore"):
        return dict(zip(outputs, function(*(x.astype(float) for x in arrays)), strict=True))


def by_kernel(p, side=DENSITY, process=NIGDM):
    wanted = tuple(name for name in process.inputs if name != "response")
    results = evaluate(process, p, side=side, partials=wanted)
    return dict(zip(["log", *wanted], results.reshape(len(results), -1), strict=True))
