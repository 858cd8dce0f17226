"""Two options, each with an NIG belief: a mixture of NIGDMs over b ~ Beta(α₁, α₂).

The rule is a trapezoid in δ = logit b − log(α₁/α₂), divided by its own sum of weights.
docs/density.md has the formulas.
"""

import math

from ...compiled.elementary import exp, log
from ...compiled.jit import Block, Symbol, block_type, inline, padded, scratch, step
from ...likelihood.block import trial_block
from ...likelihood.ranges import ST
from ...support.arrays import Floats
from . import rules
from .averaging import add_node, clear_sums, finish_sums, new_schedule
from .inputs import ALPHAS, TWO_OPTION_INPUTS
from .passage import new_rows
from .time_average import time_average
from .trial import boundaries_valid, load_time

_new_node = scratch(
    block_type(
        *("spread", "delta", "ratio", "mean", "log_mean", "share", "drift_share", "scale"),
        *("weights", "weights_1", "weights_2"),  # Σ weight, and its partials in α₁ and α₂
    )
)
_FINE_NODES, _FINE_SPACINGS = rules.share_rule(rules.SHARE_NODES)
_QUICK_NODES, _QUICK_SPACINGS = rules.share_rule(rules.QUICK_SHARE_NODES)
_TRIALS = trial_block(TWO_OPTION_INPUTS)
_new_trials = scratch(_TRIALS)
_alphas_suffice = inline(ALPHAS.holds)
_st_fits = inline(ST.constraint.holds)


@inline
def _positive(x: float) -> bool:
    return (x > 0.0) & (x < math.inf)


@inline
def _valid(b: Block, i: int) -> bool:
    first = _positive(b.kappa_1[i]) & _positive(b.alpha_1[i]) & _positive(b.beta_1[i])
    second = _positive(b.kappa_2[i]) & _positive(b.alpha_2[i]) & _positive(b.beta_2[i])
    joint = _alphas_suffice(b.alpha_1[i], b.alpha_2[i]) & (abs(b.mu_1[i] - b.mu_2[i]) < math.inf)
    timing = _positive(b.rate[i]) & (b.st[i] >= 0.0) & _st_fits(b.st[i], b.t[i])
    return boundaries_valid(b, i) & first & second & joint & timing


@step
def _load_node(b: Block, n: Block, rows: Block, count: int, node: float) -> None:
    """The NIGDM at one b. With m = (α₁·exp(δ) + α₂)/α, b = α₁·exp(δ)/(α·m)."""
    for i in range(count):
        alpha_1 = b.alpha_1[i]
        alpha_2 = b.alpha_2[i]
        rate = b.rate[i]
        delta = n.spread[i] * node
        ratio = exp(delta)
        mean = (alpha_1 * ratio + alpha_2) * rows.sn[i] ** 2
        first = b.beta_1[i] * mean / (alpha_1 * ratio)
        second = b.beta_2[i] * mean / alpha_2
        drift_1 = first / b.kappa_1[i]
        drift_2 = second / b.kappa_2[i]
        inverse_sum = 1.0 / (first + second)
        scale = math.sqrt(inverse_sum / rate)
        rows.v[i] = -b.response[i] * rate * (b.mu_1[i] - b.mu_2[i]) * scale
        rows.a[i] = b.a[i] * scale
        rows.sv[i] = math.sqrt(rate * (drift_1 + drift_2) * inverse_sum)
        n.delta[i] = delta
        n.ratio[i] = ratio
        n.mean[i] = mean
        n.log_mean[i] = log(mean)
        n.share[i] = first * inverse_sum
        n.drift_share[i] = drift_1 / (drift_1 + drift_2)
        n.scale[i] = scale


@step
def _chain(
    b: Block, n: Block, rows: Block, term: Block, plan: Block, count: int, step: float
) -> None:
    """A node's weight, and the partials of log(weight·f). Positive inputs' are in their logs."""
    for i in range(count):
        alpha_1 = b.alpha_1[i]
        alpha_2 = b.alpha_2[i]
        e = rows.sn[i] ** 2
        delta = n.delta[i]
        inverse_mean = 1.0 / n.mean[i]
        tilt = n.ratio[i] * inverse_mean
        weight = step * exp(alpha_1 * delta - (alpha_1 + alpha_2) * n.log_mean[i])
        # δ is a fixed number of standard deviations, so it moves with α₁ and α₂.
        delta_1 = -0.5 * delta * alpha_2 * e
        delta_2 = -0.5 * delta * alpha_1 * e
        weight_delta = alpha_1 * (1.0 - tilt)
        weight_1 = alpha_1 * (delta - n.log_mean[i] - tilt + 1.0) + weight_delta * delta_1
        weight_2 = alpha_2 * (1.0 - n.log_mean[i] - inverse_mean) + weight_delta * delta_2
        n.weights[i] += weight
        n.weights_1[i] += weight * weight_1
        n.weights_2[i] += weight * weight_2

        by_drift = rows.v[i] * rows.d_v[i]
        by_noise = -0.5 * (by_drift + rows.a[i] * rows.d_a[i])  # in log s²
        by_sv = 0.5 * rows.sv[i] * rows.d_sv[i]  # in log sv²
        by_first = by_noise * n.share[i] + by_sv * (n.drift_share[i] - n.share[i])
        by_second = by_noise - by_first
        by_delta = by_noise * alpha_1 * e * tilt - by_first
        by_alpha = -0.5 * rows.sn[i] * rows.d_sn[i] * e
        f_1 = alpha_1 * (by_alpha + by_noise * e * (tilt - 1.0)) - by_first + by_delta * delta_1
        f_2 = alpha_2 * (by_alpha + by_noise * e * (inverse_mean - 1.0)) - by_second
        d_mu = -b.response[i] * b.rate[i] * n.scale[i] * rows.d_v[i]
        plan.weight[i] = weight
        term.log_f[i] = rows.log_f[i]
        term.d_rt[i] = rows.d_time[i]
        term.d_a[i] = n.scale[i] * rows.d_a[i]
        term.d_z[i] = -b.response[i] * rows.d_w[i]
        term.d_mu_1[i] = d_mu
        term.d_mu_2[i] = -d_mu
        term.d_rate[i] = by_noise + by_sv + by_drift
        term.d_kappa_1[i] = -by_sv * n.drift_share[i]
        term.d_kappa_2[i] = -by_sv * (1.0 - n.drift_share[i])
        term.d_alpha_1[i] = f_1 + weight_1
        term.d_alpha_2[i] = f_2 + by_delta * delta_2 + weight_2
        term.d_beta_1[i] = by_first
        term.d_beta_2[i] = by_second
        term.d_st[i] = rows.d_st[i]


@step
def _mixture(b: Block, count: int, side: int, nodes: Floats, spacings: Floats) -> None:
    rows = new_rows()
    n = _new_node()
    term = _new_trials()
    plan = new_schedule()
    whole = padded(count)
    rows.memory[0] = b.memory[0]
    rows.factor[0] = 0
    for i in range(whole):
        load_time(b, rows, i, _valid(b, i), b.st[i], 0.0, side)
        rows.sn[i] = 1.0 / math.sqrt(b.alpha_1[i] + b.alpha_2[i])
        n.spread[i] = math.sqrt(1.0 / b.alpha_1[i] + 1.0 / b.alpha_2[i])
        n.weights[i] = 0.0
        n.weights_1[i] = 0.0
        n.weights_2[i] = 0.0
    clear_sums(plan, term, count)
    clear_sums(plan, b, count)
    for j in range(len(nodes)):
        _load_node(b, n, rows, whole, nodes[j])
        time_average(rows, count, side)
        _chain(b, n, rows, term, plan, whole, spacings[j])
        add_node(plan, b, term, count)
    finish_sums(plan, b, count)
    for i in range(whole):
        b.log_f[i] -= log(n.weights[i])
        b.d_alpha_1[i] = (b.d_alpha_1[i] - n.weights_1[i] / n.weights[i]) / b.alpha_1[i]
        b.d_alpha_2[i] = (b.d_alpha_2[i] - n.weights_2[i] / n.weights[i]) / b.alpha_2[i]
        b.d_kappa_1[i] /= b.kappa_1[i]
        b.d_kappa_2[i] /= b.kappa_2[i]
        b.d_beta_1[i] /= b.beta_1[i]
        b.d_beta_2[i] /= b.beta_2[i]
        b.d_rate[i] /= b.rate[i]


def _fine(b: Block, count: int, side: int) -> None:
    _mixture(b, count, side, _FINE_NODES, _FINE_SPACINGS)


def _quick(b: Block, count: int, side: int) -> None:
    _mixture(b, count, side, _QUICK_NODES, _QUICK_SPACINGS)


KERNEL = Symbol(_fine, _TRIALS, int, int)
QUICK_KERNEL = Symbol(_quick, _TRIALS, int, int)
