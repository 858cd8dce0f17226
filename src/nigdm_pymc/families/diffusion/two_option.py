"""Two options, each with an NIG belief: a mixture of NIGDMs over b ~ Beta(α₁, α₂).

The rule is a trapezoid in δ = logit b − log(α₁/α₂), divided by its own sum of weights.
docs/evidence/density.md has the formulas.
"""

import math
from dataclasses import replace

from ...compiled.elementary import exp, log
from ...compiled.jit import Block, Symbol, block_type, inline, padded, scratch, step
from ...likelihood.block import trial_block
from ...likelihood.ranges import ST, Constraint
from ...support.arrays import Floats
from ...support.parameters import Parameter, some_of
from . import rules
from .averaging import add_node, clear_sums, finish_sums, new_schedule
from .nigdm_kernel import boundaries_valid, load_time
from .parameters import PARAMETERS
from .passage import new_rows
from .time_average import time_average


def _belief_about(option: int) -> dict[str, Parameter]:
    names = {name: f"{name}_{option}" for name in ("mu", "kappa", "alpha", "beta")}
    return {own: replace(PARAMETERS[name], name=own) for name, own in names.items()}


BELIEFS = _belief_about(1) | _belief_about(2)
TWO_OPTION_INPUTS = some_of(PARAMETERS, "a", "z") | BELIEFS | some_of(PARAMETERS, "rate", "st")
ALPHAS = Constraint(
    "alpha_1 + alpha_2 must be above 1",
    ("alpha_1", "alpha_2"),
    lambda alpha_1, alpha_2: alpha_1 + alpha_2 > 1,
)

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
def _load_node(b: Block, node: Block, rows: Block, count: int, deviations: float) -> None:
    """The NIGDM at one b. With m = (α₁·exp(δ) + α₂)/α, b = α₁·exp(δ)/(α·m)."""
    for i in range(count):
        alpha_1 = b.alpha_1[i]
        alpha_2 = b.alpha_2[i]
        rate = b.rate[i]
        delta = node.spread[i] * deviations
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
        node.delta[i] = delta
        node.ratio[i] = ratio
        node.mean[i] = mean
        node.log_mean[i] = log(mean)
        node.share[i] = first * inverse_sum
        node.drift_share[i] = drift_1 / (drift_1 + drift_2)
        node.scale[i] = scale


@step
def _chain(
    b: Block, node: Block, rows: Block, term: Block, plan: Block, count: int, spacing: float
) -> None:
    """A node's weight, and the partials of log(weight·f).

    Those of the inputs that must be positive are in their logarithms, until `_mixture` divides.
    `first` and `second` are the two options' parts of the variance, as in `_load_node`.
    """
    for i in range(count):
        alpha_1 = b.alpha_1[i]
        alpha_2 = b.alpha_2[i]
        e = rows.sn[i] ** 2
        delta = node.delta[i]
        inverse_mean = 1.0 / node.mean[i]
        tilt = node.ratio[i] * inverse_mean
        weight = spacing * exp(alpha_1 * delta - (alpha_1 + alpha_2) * node.log_mean[i])
        # δ is a fixed number of standard deviations, so it moves with α₁ and α₂.
        delta_1 = -0.5 * delta * alpha_2 * e
        delta_2 = -0.5 * delta * alpha_1 * e
        weight_delta = alpha_1 * (1.0 - tilt)
        weight_1 = alpha_1 * (delta - node.log_mean[i] - tilt + 1.0) + weight_delta * delta_1
        weight_2 = alpha_2 * (1.0 - node.log_mean[i] - inverse_mean) + weight_delta * delta_2
        node.weights[i] += weight
        node.weights_1[i] += weight * weight_1
        node.weights_2[i] += weight * weight_2

        d_log_v = rows.v[i] * rows.d_v[i]
        d_log_variance = -0.5 * (d_log_v + rows.a[i] * rows.d_a[i])  # in log s²
        d_log_sv2 = 0.5 * rows.sv[i] * rows.d_sv[i]  # in log sv²
        share = node.share[i]
        d_log_first = d_log_variance * share + d_log_sv2 * (node.drift_share[i] - share)
        d_log_second = d_log_variance - d_log_first
        d_delta = d_log_variance * alpha_1 * e * tilt - d_log_first
        d_alpha = -0.5 * rows.sn[i] * rows.d_sn[i] * e
        # The partials of log f in log α₁ and log α₂, with δ held fixed
        f_1 = alpha_1 * (d_alpha + d_log_variance * e * (tilt - 1.0)) - d_log_first
        f_2 = alpha_2 * (d_alpha + d_log_variance * e * (inverse_mean - 1.0)) - d_log_second
        d_mu = -b.response[i] * b.rate[i] * node.scale[i] * rows.d_v[i]
        plan.weight[i] = weight
        term.log_f[i] = rows.log_f[i]
        term.d_rt[i] = rows.d_time[i]
        term.d_a[i] = node.scale[i] * rows.d_a[i]
        term.d_z[i] = -b.response[i] * rows.d_w[i]
        term.d_mu_1[i] = d_mu
        term.d_mu_2[i] = -d_mu
        term.d_rate[i] = d_log_variance + d_log_sv2 + d_log_v
        term.d_kappa_1[i] = -d_log_sv2 * node.drift_share[i]
        term.d_kappa_2[i] = -d_log_sv2 * (1.0 - node.drift_share[i])
        term.d_alpha_1[i] = f_1 + d_delta * delta_1 + weight_1
        term.d_alpha_2[i] = f_2 + d_delta * delta_2 + weight_2
        term.d_beta_1[i] = d_log_first
        term.d_beta_2[i] = d_log_second
        term.d_st[i] = rows.d_st[i]


@step
def _mixture(b: Block, count: int, side: int, nodes: Floats, spacings: Floats) -> None:
    """The weighted mean of the NIGDM's probability over the nodes, with every partial."""
    rows = new_rows()
    node = _new_node()
    term = _new_trials()
    plan = new_schedule()
    whole = padded(count)
    rows.memory[0] = b.memory[0]
    for i in range(whole):
        load_time(b, rows, i, _valid(b, i), b.t[i], b.st[i], 0.0, side)
        rows.sn[i] = 1.0 / math.sqrt(b.alpha_1[i] + b.alpha_2[i])
        node.spread[i] = math.sqrt(1.0 / b.alpha_1[i] + 1.0 / b.alpha_2[i])
        node.weights[i] = 0.0
        node.weights_1[i] = 0.0
        node.weights_2[i] = 0.0
    clear_sums(plan, term, count)
    clear_sums(plan, b, count)
    for j in range(len(nodes)):
        _load_node(b, node, rows, whole, nodes[j])
        time_average(rows, count, side)
        _chain(b, node, rows, term, plan, whole, spacings[j])
        add_node(plan, b, term, count)
    finish_sums(plan, b, count)
    for i in range(whole):
        b.log_f[i] -= log(node.weights[i])
        b.d_alpha_1[i] = (b.d_alpha_1[i] - node.weights_1[i] / node.weights[i]) / b.alpha_1[i]
        b.d_alpha_2[i] = (b.d_alpha_2[i] - node.weights_2[i] / node.weights[i]) / b.alpha_2[i]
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
