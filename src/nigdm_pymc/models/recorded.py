"""Trials as a go/no-go task or a cut-off records them, as one PyMC variable.

A `pm.Potential` would give the same posterior, but PyMC leaves potentials out of its predictions
and of each trial's log-likelihood.
"""

import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.dispatch.random import numba_core_rv_funcify
from pytensor.tensor.random.op import RandomVariable

from ..arrays import Floats, Tensor
from ..diffusion import inputs, rules
from ..diffusion.graph import log_sum
from ..distributions.op import trial_logp
from ..errors import InputError
from ..families.task import MOST_REDRAWS, Tails, Task

_NONE_KEPT = "With these parameter values almost no response falls in rt_range."


class RecordedRV(RandomVariable):
    """`plain` draws the decisions. A trial with no recorded response is (deadline, 0)."""

    __props__ = (*RandomVariable.__props__, "plain", "task", "deadlines")
    _print_name = ("Recorded", "\\operatorname{Recorded}")

    def __init__(self, plain: Any, task: Task, deadlines: tuple[float, ...], **props: Any) -> None:
        super().__init__(
            **{"name": "recorded", "signature": plain.signature, "dtype": "float64"} | props
        )
        self.plain, self.task, self.deadlines = plain, task, deadlines

    def rng_fn(self, rng: np.random.Generator, *arguments: Any) -> Floats:
        *values, size = arguments
        shape = np.broadcast_shapes(*map(np.shape, values)) if size is None else tuple(size)
        flat = [np.broadcast_to(value, shape).ravel() for value in values]
        drawn = self.task.draw(
            lambda which: self.plain.rng_fn(rng, *(x[which] for x in flat), None), flat[-1]
        )
        return as_pairs(drawn, flat[-1]).reshape(*shape, 2)


def as_pairs(trials: Any, deadlines: Any) -> Floats:
    """(rt, response) as the distributions take them."""
    rt, response = trials["rt"], trials["response"]
    return np.column_stack([np.where(response == 0, deadlines, rt), response])


@numba_core_rv_funcify.register(RecordedRV)
def _for_numba(op: RecordedRV, node: Any) -> tuple[Any, int]:
    decide, version = numba_core_rv_funcify(op.plain, node)
    (low, high), no_go = op.task.rt_range or (0.0, math.inf), op.task.no_go or 0

    @numba_njit(fastmath=False)
    def draw(rng: np.random.Generator, *parameters: float) -> Floats:
        for _ in range(MOST_REDRAWS):
            pair = decide(rng, *parameters)
            if pair[1] == 0 or pair[1] == no_go:
                return np.array((parameters[-1], 0.0))
            if low <= pair[0] <= high:
                return pair
        raise InputError(_NONE_KEPT)

    return draw, version + zlib.crc32(repr((low, high, no_go)).encode())


def _log_event(tails: Tails, p: Mapping[str, Tensor], process: int, wanted: Any) -> Tensor:
    """It is 0 where it is not `wanted`. The kernel skips rows whose response is 0."""
    wanted = pt.shape_padright(wanted)
    columns = {name: pt.shape_padright(x) for name, x in p.items()}
    columns |= {"rt": tails.time, "response": tails.response * wanted}
    terms = pt.maximum(trial_logp(columns, process, rules.LATER), rules.LOG_ZERO)
    weights = pt.switch(wanted, tails.sign, 1 / tails.sign.shape[1])
    return log_sum(pt.switch(wanted, terms, 0.0), weights)


@_logprob.register(RecordedRV)
def _logp(op: RecordedRV, values: Any, _rng: Any, _size: Any, *given: Tensor, **_: Any) -> Tensor:
    task, process, deadlines = op.task, op.plain.process, np.array(op.deadlines)
    p = dict(zip(inputs.draw_parameters(process), given, strict=True))
    response, omitted = values[0][..., 1], pt.eq(values[0][..., 1], 0)
    rt = pt.switch(omitted, 1.0, values[0][..., 0])
    impossible = omitted | task.outside(rt) | (rt > deadlines) | pt.eq(response, task.no_go or 0)
    logp = pt.switch(impossible, -np.inf, trial_logp(p | {"rt": rt, "response": response}, process))
    if task.has_omissions:
        logp = pt.switch(omitted, _log_event(task.unanswered(deadlines), p, process, omitted), logp)
    if task.rt_range:
        logp -= _log_event(task.kept(deadlines), p, process, np.array(True))
    return logp


@_support_point.register(RecordedRV)
def _typical(op: RecordedRV, rv: Tensor, *given: Tensor) -> Tensor:
    return _support_point(op.plain, rv, *given)


def recorded(decisions: Tensor, task: Task, deadlines: Floats) -> Tensor:
    """From the `dist` of a distribution of trials, one for each deadline."""
    node = decisions.owner
    op = RecordedRV(node.op, task, tuple(deadlines.tolist()))
    return op(
        *node.op.dist_params(node), size=deadlines.shape, return_next_rng=True, rng=node.inputs[0]
    )[1]
