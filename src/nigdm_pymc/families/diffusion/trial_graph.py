"""A decision's log-probability as a PyTensor graph: variation in t and z, tails, and two options.

This is the definition, and `nigdm_kernel.py` and `two_option.py` are its fast twins.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from ...likelihood.block import CDF, DENSITY, LOG_ZERO, SURVIVAL
from ...likelihood.graph import at_least, at_most, is_zero
from ...support.arrays import Tensor
from . import rules
from .passage_graph import exponent, log_passage, log_sum, to_clock, with_node_axis
from .rules import NEGLIGIBLE

_ZERO = pt.constant(np.float64(0))


class Passage(NamedTuple):
    """A process as the boundary that was hit sees it."""

    v: Tensor
    a: Tensor
    w: Tensor
    sv: Tensor
    sn: Tensor
    collapse: Tensor = _ZERO

    @property
    def arguments(self) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
        """What `log_passage` takes after the time."""
        return self.v, self.a, self.w, self.sv, self.sn, self.collapse

    def log_density(self, times: Tensor) -> Tensor:
        """At times whose last axis is nodes."""
        return log_passage(times, *with_node_axis(*self.arguments))

    def on_clock(self) -> "Passage":
        """The fixed boundaries that give the same decisions on the clock."""
        if is_zero(self.collapse):
            return self
        v = self.v + self.collapse * self.a * self.w
        return self._replace(v=v, sv=pt.sqrt(self.sv**2 + self.collapse))


def _legendre(count: int) -> tuple[np.ndarray, np.ndarray]:
    return rules.LEGENDRE_NODES[count, :count], rules.LEGENDRE_WEIGHTS[count, :count]


def _negligible_exponent(C: Tensor, e: Tensor) -> Tensor:
    """The exponent at which the density has fallen by NEGLIGIBLE from its value at C."""
    x = NEGLIGIBLE * at_least(e, 1e-8)
    return C + (1 + e * C) * NEGLIGIBLE * pt.expm1(x) / x


def _useful_times(centre: Tensor, process: Passage) -> tuple[Tensor, Tensor]:
    """The times outside which the density is negligible, beside its value at `centre`."""
    v, a, w, sv, sn, _ = process.arguments
    distance = a * w
    e = sn**2
    tau = 2 * (a / math.pi) ** 2
    C = exponent(centre, distance, v, sv)
    far = _negligible_exponent(C, e)
    root = far - distance * v + pt.sqrt(far * (far - 2 * distance * v + 2 * (distance * sv) ** 2))
    second = root / at_least(v**2 - 2 * far * sv**2, rules.SLOWEST_DRIFT**2)
    turn = distance / at_least(at_least(-v, v - 2 * distance * sv**2), rules.SLOWEST_DRIFT)
    least = exponent(at_least(centre, turn), distance, v, sv)
    spread = pt.sqrt(tau * (tau + 4 * e * centre * (1 + e * C)))
    wait = NEGLIGIBLE * (spread + NEGLIGIBLE * e * tau) / (1 + e * least)
    # At a huge C the limits round to the centre, and an empty range would have no gradient.
    first = at_most(distance**2 / root, centre * (1 - rules.NARROWEST_RANGE))
    return first, at_least(at_most(second, centre + wait), centre * (1 + rules.NARROWEST_RANGE))


def _time_rule(lo: Tensor, hi: Tensor, process: Passage, count: int) -> tuple[Tensor, Tensor]:
    """Times and weights for ∫ f from lo to hi, where 0 < lo < hi."""
    process = process.on_clock()
    v, a, w, sv, _, collapse = process.arguments
    lo = to_clock(lo, collapse)
    hi = to_clock(hi, collapse)
    Q = pt.sqrt(1 + 4 * (a * w) ** 2 * (v**2 + sv**2 + (math.pi / a) ** 2))
    centre = at_most(at_least(2 * (a * w) ** 2 / (1 + Q), lo), hi)
    # Where the nodes lie does not change the integral, so it needs no derivative.
    placing = (centre, rules.TIME_STRETCH / pt.sqrt(Q), *_useful_times(centre, process))
    centre, stretch, first, last = map(disconnected_grad, placing)
    x_lo = pt.arcsinh(pt.log(at_least(lo, first) / centre) / stretch)
    x_hi = pt.arcsinh(pt.log(at_most(hi, last) / centre) / stretch)

    nodes, weights = _legendre(count)
    x_lo, half, centre, stretch = with_node_axis(x_lo, (x_hi - x_lo) / 2, centre, stretch)
    x = x_lo + half * (1 + nodes)
    times = centre * pt.exp(stretch * pt.sinh(x))
    weights = weights * half * stretch * pt.cosh(x) * times
    gap = 1.0 if is_zero(collapse) else 1 / (1 + pt.shape_padright(collapse) * times)
    return times * gap, weights * gap**2


def _have_met(time: Tensor, collapse: Tensor) -> Tensor:
    return collapse * time > 1 - rules.MET


def _usual_time(collapse: Tensor) -> Tensor:
    """A harmless time, for rows whose result is not used."""
    return 1 / (1 + disconnected_grad(collapse))


def _log_integral(
    lo: Tensor, hi: Tensor, process: Passage, count: int, ramp: Tensor = None
) -> Tensor:
    """log ∫ f from lo to hi. With `ramp`, f is weighted by its distance from that time."""
    lo = at_least(lo, rules.SHORTEST_TIME)
    empty = (hi <= lo) | _have_met(lo, process.collapse)
    usual = _usual_time(process.collapse)
    ends = pt.switch(empty, usual / 2, lo), pt.switch(empty, usual, hi)
    times, weights = _time_rule(*ends, process, count)
    if ramp is not None:
        weights *= abs(times - pt.shape_padright(ramp))
    return pt.switch(empty, LOG_ZERO, log_sum(process.log_density(times), weights))


def _over_time(time: Tensor, st: Tensor, process: Passage, side: int) -> Tensor:
    """The density or a tail probability, with the time spread uniformly over a width of st."""
    if side == DENSITY and is_zero(st):
        return log_passage(time, *process.arguments)
    width = st
    if not is_zero(st):
        width = at_least(st, rules.NARROWEST_RANGE * abs(time) + rules.SHORTEST_TIME)
    lo = time - width / 2
    hi = time + width / 2
    if side == DENSITY:
        return _log_integral(lo, hi, process, rules.GRAPH_WINDOW_NODES) - pt.log(width)
    first, last = (hi, 10 * rules.LONGEST_TIME) if side == SURVIVAL else (np.float64(0), lo)
    beyond = _log_integral(first, last, process, rules.GRAPH_TAIL_NODES)
    if is_zero(st):
        return beyond
    ramp = _log_integral(lo, hi, process, rules.GRAPH_WINDOW_NODES, lo if side == SURVIVAL else hi)
    return log_sum(pt.stack([beyond, ramp - pt.log(width)], axis=-1))


def _over_start(time: Tensor, st: Tensor, sw: Tensor, process: Passage, side: int) -> Tensor:
    """The same, with the start spread uniformly over a width of sw."""
    if is_zero(sw):
        return _over_time(time, st, process, side)
    v, a, w, sv, sn, collapse = process.arguments
    width = at_least(sw, rules.NARROWEST_RANGE * at_most(w, 1 - w))
    lo = at_least(w - width / 2, 0.0)
    length = width
    if side != SURVIVAL:  # leave out starts that are too far to arrive in time
        last = time + st / 2
        last = last if is_zero(collapse) else last / at_least(collapse * last, 1.0)
        C = exponent(last, at_least(a * lo, -v * last), v, sv)
        far = _negligible_exponent(C, sn**2 / (1 - sn**2 / 2))
        reach = (pt.sqrt(2 * last * (1 + sv**2 * last) * far) - v * last) / a
        reach = disconnected_grad(at_least(reach, lo * (1 + rules.NARROWEST_RANGE)))
        length = at_most(width, reach - lo)
    nearest = at_least(abs(abs(time) - st / 2), rules.SHORTEST_TIME)
    offset = rules.START_OFFSET / (a * (1 / pt.sqrt(nearest) + abs(v) + sv))
    offset = at_most(at_least(offset, rules.LEAST_START_OFFSET), rules.MOST_START_OFFSET)
    base = lo + disconnected_grad(offset)
    nodes, weights = _legendre(rules.GRAPH_START_NODES)
    lo, base, half, time, st, v, a, sv, sn, collapse = with_node_axis(
        lo, base, pt.log1p(length / base) / 2, time, st, v, a, sv, sn, collapse
    )
    rise = base * pt.expm1(half * (1 + nodes))
    terms = _over_time(time, st, Passage(v, a, lo + rise, sv, sn, collapse), side)
    return log_sum(terms, weights * half * (base + rise)) - pt.log(width)


def _over_options(
    time: Tensor, mirror: Tensor, w: Tensor, p: Mapping[str, Tensor], side: int, count: int
) -> Tensor:
    """Two beliefs give a mixture of NIGDMs over b ~ Beta(α₁, α₂)."""
    p = dict(zip(p, with_node_axis(*p.values()), strict=True))
    time, mirror, w = with_node_axis(time, mirror, w)
    nodes, spacings = rules.share_rule(count)
    alpha_1 = p["alpha_1"]
    alpha_2 = p["alpha_2"]
    rate = p["rate"]
    logit = pt.log(alpha_1 / alpha_2) + pt.sqrt(1 / alpha_1 + 1 / alpha_2) * nodes
    log_weights = -alpha_1 * pt.softplus(-logit) - alpha_2 * pt.softplus(logit)

    c_1 = p["beta_1"] * (1 + pt.exp(-logit))
    c_2 = p["beta_2"] * (1 + pt.exp(logit))
    s = pt.sqrt(rate * (c_1 + c_2) / (alpha_1 + alpha_2))
    v = mirror * rate * (p["mu_1"] - p["mu_2"]) / s
    sv = pt.sqrt(rate * (c_1 / p["kappa_1"] + c_2 / p["kappa_2"]) / (c_1 + c_2))
    process = Passage(v, p["a"] / s, w, sv, 1 / pt.sqrt(alpha_1 + alpha_2))
    terms = _over_time(time, p["st"], process, side)
    return log_sum(terms + log_weights, spacings) - log_sum(log_weights, spacings)


def _from_boundary(
    p: Mapping[str, Tensor], st: Tensor, collapse: Tensor, side: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The decision time, the drift's sign and the start as the boundary sees them; `decides`."""
    time = at_most(p["rt"] - p["t"], rules.LONGEST_TIME)
    upper = p["response"] > 0
    decides = (time + st / 2 > rules.SHORTEST_TIME) | np.bool_(side == SURVIVAL)
    ended = (time >= rules.LONGEST_TIME) | _have_met(time - st / 2, collapse)
    decides &= ~ended | np.bool_(side == CDF)
    time = pt.switch(decides, at_least(time, -1 - st), _usual_time(collapse))
    return time, pt.switch(upper, -1.0, 1.0), pt.switch(upper, 1 - p["z"], p["z"]), decides


def nigdm(p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
    """The log-probability of a decision, and whether one can take that time."""
    a = p["a"]
    collapse = p["collapse"]
    time, mirror, w, decides = _from_boundary(p, p["st"], collapse, side)
    v = mirror * p["v"] - collapse * a / 2
    process = Passage(v, a, w, p["sv"], p["sn"], collapse)
    return _over_start(time, p["st"], p["sz"], process, side), decides


def two_options(p: Mapping[str, Tensor], side: int, nodes: int) -> tuple[Tensor, Tensor]:
    """The same for two beliefs, with that many nodes over their share of the variance."""
    time, mirror, w, decides = _from_boundary(p, p["st"], _ZERO, side)
    return _over_options(time, mirror, w, p, side, nodes), decides
