"""The trials of any process, as recorded, as one PyMC variable.

Its last axis is rt and response, and then any rating.

A `pm.Potential` for no-go and cut-offs would give the same posterior, but PyMC leaves potentials
out of its predictions and of each trial's log-likelihood.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import _support_point
from pymc.distributions.shape_utils import maybe_resize, rv_size_is_none
from pymc.logprob.abstract import _logprob
from pytensor.graph import Variable
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.dispatch.random import numba_core_rv_funcify
from pytensor.tensor.random.op import RandomVariable

from ..compiled.jit import inline
from ..likelihood.censoring import MOST_REDRAWS, Censoring, is_outside, is_unanswered
from ..likelihood.contaminants import or_fast_guess
from ..likelihood.lists import LISTS
from ..likelihood.process import Process
from ..likelihood.ranges import Ranges
from ..likelihood.responses import as_observed
from ..support.arrays import Floats, Tensor
from ..support.errors import InputError
from .listed_op import listed_logp
from .op import cache_key, trial_logp


class TrialsRV(RandomVariable):
    """Its parameters are the process's, any contaminants', the deadline, and last any lists."""

    __props__ = (*RandomVariable.__props__, "process", "censoring")

    def __init__(self, process: Process, censoring: Censoring | None = None, **props: Any) -> None:
        self.process = process
        self.censoring = censoring or Censoring(process.responses)
        self.parameters = tuple(self.ranges.parameters)
        shapes = ["()"] * len(self.parameters)
        if process.has_lists:
            self.parameters += (LISTS,)
            shapes.append("(n)")
        self._print_name = (process.name, f"\\operatorname{{{process.name}}}")
        signature = ",".join(shapes) + f"->({len(process.responses.observed)})"
        own = {"name": process.name.lower(), "signature": signature, "dtype": "float64"}
        super().__init__(**own | props)

    @property
    def ranges(self) -> Ranges:
        return self.process.ranges_with(self.censoring.contaminants)

    def rng_fn(self, rng: np.random.Generator, *arguments: Any) -> Floats:
        *values, size = arguments
        named = dict(zip(self.parameters, values, strict=True))
        lists = self.process.lists_in(named)
        named.pop(LISTS, None)
        self.ranges.check(named)
        shape = np.broadcast_shapes(*map(np.shape, named.values())) if size is None else tuple(size)
        flat = {name: np.broadcast_to(value, shape).ravel() for name, value in named.items()}
        rows = self.process.rows(flat, int(np.prod(shape)))
        deadlines = flat["deadline"]
        many = self.process.draws.many
        drawn = self.censoring.draw(lambda k: many(rng, rows[k], *lists), deadlines, flat, rng)
        return as_observed(drawn.values(), deadlines).reshape(*shape, len(drawn))


def _compiled_check(ranges: Ranges) -> Callable[[Floats], bool]:
    """The twin of `Ranges.allow`, for a row of all its parameters."""
    rows = ranges.parameters.values()
    least = np.array(
        [p.lower if p.allows(p.lower) else np.nextafter(p.lower, p.upper) for p in rows]
    )
    most = np.array(
        [p.upper if p.allows(p.upper) else np.nextafter(p.upper, p.lower) for p in rows]
    )

    def in_range(p: Floats) -> bool:
        fits = True
        for k in range(len(p)):
            fits &= least[k] <= p[k] <= most[k]
        return fits

    def with_limit(before: Any, constraint: Any) -> Any:
        holds = inline(constraint.holds)
        j, k = map(list(ranges.parameters).index, constraint.names)
        return inline(lambda p: before(p) and holds(p[j], p[k]))

    return functools.reduce(with_limit, ranges.constraints, inline(in_range))


@numba_core_rv_funcify.register(TrialsRV)
def _for_numba(op: TrialsRV, node: Any) -> tuple[Any, int]:
    if op.process.has_lists or op.process.responses.ratings:
        raise NotImplementedError  # so PyTensor calls `rng_fn`, which draws all trials at once
    ranges = op.ranges
    censoring = op.censoring
    decide = op.process.draws.one
    allowed = _compiled_check(ranges)
    unanswered = inline(is_unanswered)
    outside = inline(is_outside)
    low, high = censoring.window
    no_go = censoring.no_go or 0
    none_kept = censoring.none_kept
    waits = censoring.waits
    codes = censoring.responses.codes
    contaminants = censoring.contaminants
    omission = op.parameters.index("omission") if "omission" in contaminants else -1
    fast_guess = op.parameters.index("fast_guess") if "fast_guess" in contaminants else -1
    out_of_range = (
        "A trial cannot be drawn, because a parameter is out of range. Give each a prior that "
        f"stays in its range{''.join(f'; {constraint.text}' for constraint in ranges.constraints)}."
    )

    @numba_njit(fastmath=False)
    def draw(rng: np.random.Generator, *parameters: float) -> Floats:
        p = np.array(parameters)
        if not allowed(p):
            raise InputError(out_of_range)
        for _ in range(MOST_REDRAWS):
            if omission >= 0 and rng.random() < p[omission]:
                return np.array((p[-1], 0.0))
            rt, response = decide(rng, p)[:2]
            if fast_guess >= 0:
                rate = p[fast_guess]
                median = p[fast_guess + 1]
                rt, response = or_fast_guess(rng, rate, median, codes, rt, response)
            if waits and response == 0 and p[-1] == np.inf:
                continue
            if unanswered(rt, response, p[-1], no_go):
                return np.array((p[-1], 0.0))
            if not outside(rt, low, high):
                return np.array((rt, response))
        raise InputError(none_kept)

    return draw, cache_key(op.process, __file__)


def _if_constant(x: Tensor) -> Any:
    """As a NumPy array, if it is known now."""
    value = getattr(x, "data", None)
    if value is None:
        value = pt.basic.get_underlying_scalar_constant_value(x, raise_not_constant=False)
    return x if isinstance(value, Variable) else np.asarray(value, dtype=float)


@_logprob.register(TrialsRV)
def _logp(op: TrialsRV, values: Any, _rng: Any, size: Any, *given: Tensor, **_: Any) -> Tensor:
    p = dict(zip(op.parameters, given, strict=True))
    of = functools.partial(trial_logp, op.process)
    if op.process.has_lists:
        of = functools.partial(listed_logp, op.process, p.pop(LISTS))
    trials = {name: values[0][..., k] for k, name in enumerate(op.process.responses.observed)}
    inputs = p | trials | {"deadline": _if_constant(p["deadline"])}
    logp = op.censoring.log_probability(of, inputs, pt)
    # The kernel gives −inf to a trial whose own parameters are out of range, at no further cost.
    required = [(text, holds) for _, text, holds in op.ranges.requirements(p)]
    if op.censoring.contaminants:  # which would stand in for such a trial
        in_range = functools.reduce(pt.and_, (holds for _, holds in required))
        logp = pt.switch(in_range, logp, -np.inf)
    shared = {text: holds for text, holds in required if all(holds.type.broadcastable)}
    if shared:
        logp = check_parameters(logp, *shared.values(), msg="; ".join(shared))
    return maybe_resize(logp, size)


@_support_point.register(TrialsRV)
def _typical(op: TrialsRV, rv: Tensor, _rng: Any, size: Any, *given: Tensor) -> Tensor:
    p = dict(zip(op.parameters, given, strict=True))
    rt = pt.minimum(p["t"] + op.process.typical_time(p), p["deadline"])
    rt = pt.broadcast_arrays(rt, *(p[name] for name in op.ranges.parameters))[0]
    if not rv_size_is_none(size):
        rt = pt.full(size, rt)
    response = pt.switch(rt < p["deadline"], float(op.censoring.timed[0]), 0.0)
    ratings = [abs(response)] if op.process.responses.ratings else []
    return pt.stack([rt, response, *ratings], axis=-1)
