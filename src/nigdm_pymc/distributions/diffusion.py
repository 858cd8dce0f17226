"""Choices and response times as PyMC distributions. The last axis of a value is (rt, response)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.graph import Variable
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.dispatch.random import numba_core_rv_funcify
from pytensor.tensor.random.op import RandomVariable

from ..arrays import Floats, Tensor
from ..compiled.jit import source_hash
from ..diffusion import exact, inputs, rules
from ..diffusion.checks import check_values, require_lapse_max
from ..diffusion.graph import is_zero, log_sum
from ..diffusion.nig import Belief
from ..errors import InputError
from ..parameters import PARAMETERS, conditions
from .op import trial_logp
from .validation import as_double, belief_parts, check_keywords, check_numbers, check_trials

_CANNOT_DRAW = (
    "A trial cannot be drawn, because a parameter is out of range. "
    "Give each a prior that stays in its range, with st ≤ 2·t and sz ≤ 2·min(z, 1 − z)."
)


class _TrialRV(RandomVariable):
    dtype = "float64"
    process: ClassVar[int]

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, *arguments: Any) -> Floats:
        *values, size = arguments
        named = dict(zip(inputs.draw_parameters(cls.process), values, strict=True))
        check_values(named)
        shape = np.broadcast_shapes(*map(np.shape, values)) if size is None else tuple(size)
        flat = {name: np.broadcast_to(value, shape).ravel() for name, value in named.items()}
        rows = inputs.parameter_rows(flat, int(np.prod(shape)), cls.process)
        return exact.draw_trials(rng, rows, cls.process != inputs.NIGDM)[:, :2].reshape(*shape, 2)


def _signature(process: int) -> str:
    return ",".join(["()"] * len(inputs.draw_parameters(process))) + "->(2)"


class NIGDMRV(_TrialRV):
    name, process, signature = "nigdm", inputs.NIGDM, _signature(inputs.NIGDM)
    _print_name = ("NIGDM", "\\operatorname{NIGDM}")


class TwoOptionRV(_TrialRV):
    name, process, signature = "two_option_nigdm", inputs.TWO_OPTION, _signature(inputs.TWO_OPTION)
    _print_name = ("TwoOptionNIGDM", "\\operatorname{TwoOptionNIGDM}")


def _closed_ranges(process: int) -> tuple[Floats, Floats]:
    """The least and the greatest number that each of a simulator's parameters allows."""
    rows = [PARAMETERS[name.rstrip("_12")] for name in inputs.draw_parameters(process)]
    least = [p.lower if p.allows(p.lower) else np.nextafter(p.lower, p.upper) for p in rows]
    most = [p.upper if p.allows(p.upper) else np.nextafter(p.upper, p.lower) for p in rows]
    return np.array(least), np.array(most)


@numba_core_rv_funcify.register(_TrialRV)
def _for_numba(op: _TrialRV, node: Any) -> tuple[Any, int]:
    single = op.process == inputs.NIGDM
    draw_one = exact.draw_nigdm if single else exact.draw_two_option
    least, most = _closed_ranges(op.process)
    z, t, sz, st = map(inputs.draw_parameters(inputs.NIGDM).index, ("z", "t", "sz", "st"))

    @numba_njit(fastmath=False)
    def draw(rng: np.random.Generator, *parameters: float) -> Floats:
        p = np.array(parameters)
        fits = not single or (p[st] <= 2 * p[t] and p[sz] / 2 <= p[z] and p[z] + p[sz] / 2 <= 1)
        for k in range(len(p)):
            fits &= least[k] <= p[k] <= most[k]
        if not fits:
            raise InputError(_CANNOT_DRAW)
        rt, response, _, _ = draw_one(rng, p)
        return np.array((rt, response))

    return draw, source_hash(__file__)


class _Trials(pm.Continuous):
    """What the distributions of (rt, response) share. Subclasses set `rv_op` and `dist`."""

    def __new__(cls, name: str, *arguments: Any, observed: Any = None, **keywords: Any) -> Any:
        check_trials(observed, keywords.get("deadline"))
        return super().__new__(cls, name, *arguments, observed=observed, **keywords)

    @classmethod
    def _from(cls, given: Mapping[str, Any], keywords: Mapping[str, Any]) -> Tensor:
        values = inputs.DEFAULTS | {k: value for k, value in given.items() if value is not None}
        values = {name: values.get(name) for name in inputs.draw_parameters(cls.rv_op.process)}
        check_numbers(values, keywords.get("shape"))
        require_lapse_max(is_zero(as_double(values["lapse"])), given.get("lapse_max"))
        return super().dist([as_double(value) for value in values.values()], **keywords)


def _support_point(rv: Tensor, size: Tensor, process: int, values: tuple[Tensor, ...]) -> Tensor:
    p = dict(zip(inputs.draw_parameters(process), values, strict=True))
    rt = pt.broadcast_arrays(pt.minimum(p["t"] + p["a"] ** 2 / 4, p["deadline"]), *values)[0]
    if not rv_size_is_none(size):
        rt = pt.full(size, rt)
    return pt.stack([rt, pt.switch(rt < p["deadline"], 1.0, 0.0)], axis=-1)


def _logp(value: Tensor, process: int, values: tuple[Tensor, ...]) -> Tensor:
    p = dict(zip(inputs.draw_parameters(process), values, strict=True))
    rt, response, deadline = value[..., 0], value[..., 1], p["deadline"]
    logp = trial_logp(p | {"rt": rt, "response": response}, process)
    limit = pt.basic.get_underlying_scalar_constant_value(deadline, raise_not_constant=False)
    if isinstance(limit, Variable) or limit < np.inf:
        omitted = pt.eq(response, 0) & (rt >= deadline) & (deadline > 0) & (deadline < np.inf)
        # The kernel skips rows whose response is 0, which here are the answered ones.
        upper, lower = (
            trial_logp(p | {"rt": deadline, "response": side * omitted}, process, rules.LATER)
            for side in (1.0, -1.0)
        )
        omitted &= pt.maximum(upper, lower) > -np.inf  # or the sum's gradient would be NaN
        survival = log_sum(pt.stack([pt.switch(omitted, x, 0.0) for x in (upper, lower)], axis=-1))
        logp = pt.switch(omitted, survival, pt.switch(rt <= deadline, logp, -np.inf))
    # The kernel gives −inf to a trial whose own parameters are out of range, at no further cost.
    shared = {text: ok for text, ok in conditions(p).items() if all(ok.type.broadcastable)}
    return check_parameters(logp, *shared.values(), msg="; ".join(shared)) if shared else logp


class NIGDM(_Trials):
    """The Normal-Inverse-Gamma diffusion model.

    Evidence starts at z·a and diffuses until it reaches 0 (response −1) or a (response 1).
    Each trial draws its precision 1/ς² from a Gamma with mean 1 and SD `sn`, and its drift
    from Normal(v, (sv·ς)²). `sz` and `st` are the full widths of uniform variation in z and t.

    With probability `lapse` a trial is a guess, at a time uniform on (0, `lapse_max`).
    A trial with no response by `deadline` has the value (deadline, 0).
    """

    rv_op = NIGDMRV()

    @classmethod
    def dist(
        cls,
        *,
        v: Any,
        a: Any,
        t: Any,
        z: Any = 0.5,
        sv: Any = 0,
        sn: Any = 0,
        sz: Any = 0,
        st: Any = 0,
        lapse: Any = 0,
        lapse_max: Any = None,
        deadline: Any = np.inf,
        **keywords: Any,
    ) -> Tensor:
        given = {"v": v, "a": a, "t": t, "z": z, "sv": sv, "sn": sn, "sz": sz, "st": st}
        given |= {"lapse": lapse, "lapse_max": lapse_max, "deadline": deadline}
        check_keywords(keywords, given)
        return cls._from(given, keywords)

    def support_point(rv: Tensor, size: Tensor, *values: Tensor) -> Tensor:
        return _support_point(rv, size, inputs.NIGDM, values)

    def logp(value: Tensor, *values: Tensor) -> Tensor:
        return _logp(value, inputs.NIGDM, values)


class Wiener(_Trials):
    """The plain diffusion model, with drift `v` and noise `s` on every trial."""

    @classmethod
    def dist(cls, *, v: Any, a: Any, t: Any, z: Any = 0.5, s: Any = 1, **keywords: Any) -> Tensor:
        given = {"v": v, "a": a, "t": t, "z": z, "s": s}
        check_keywords(keywords, given)
        check_numbers(given, keywords.get("shape"))
        v, a, noise = as_double(v), as_double(a), as_double(s)
        # Only v/s and a/s matter. A noise out of range makes a out of range too.
        valid = PARAMETERS["s"].allows(noise)
        noise = pt.switch(valid, noise, 1.0)
        process = {"v": v / noise, "a": pt.switch(valid, a / noise, -1.0), "t": t, "z": z}
        return NIGDM._from(process, keywords)


class TwoOptionNIGDM(_Trials):
    """A choice between two options, each with an NIG belief about its reward.

    A trial draws a mean m and a variance σ² from each belief, and diffuses with drift
    rate·(m₁ − m₂) and squared noise rate·(σ₁² + σ₂²). Option 1 is the upper boundary.
    The other parameters are those of `NIGDM`.
    """

    rv_op = TwoOptionRV()

    @classmethod
    def dist(
        cls,
        *,
        belief_1: Belief,
        belief_2: Belief,
        a: Any,
        t: Any,
        z: Any = 0.5,
        rate: Any = 1,
        lapse: Any = 0,
        lapse_max: Any = None,
        deadline: Any = np.inf,
        **keywords: Any,
    ) -> Tensor:
        given = {"a": a, "t": t, "z": z, "rate": rate}
        given |= {"lapse": lapse, "lapse_max": lapse_max, "deadline": deadline}
        check_keywords(keywords, ["belief_1", "belief_2", *given])
        parts = belief_parts("belief_1", belief_1) + belief_parts("belief_2", belief_2)
        return cls._from(given | dict(zip(inputs.BELIEFS, parts, strict=True)), keywords)

    def support_point(rv: Tensor, size: Tensor, *values: Tensor) -> Tensor:
        return _support_point(rv, size, inputs.TWO_OPTION, values)

    def logp(value: Tensor, *values: Tensor) -> Tensor:
        return _logp(value, inputs.TWO_OPTION, values)
