"""Compiled: the probability of a rating given the decision, and its gradient.

Let u be the mean drift towards the boundary that was reached at time T, and D its distance from the
start. The trial's own drift is then normal, with q = 1 + sv²·T, mean δ = (u + sv²·D)/q and
variance ν = sv²/q. With τ for post_time, U = T + τ and w for the weight, so is confidence:

    m  = w·(D + τ·δ) + (1 − w)·|u|·U
    s² = w²·(τ + τ²·ν) + (1 − w)²·(visibility_noise²·U + visibility_sv²·U²)
    P  = Φ((high·Uᵖ − m)/s) − Φ((low·Uᵖ − m)/s)

`low` and `high` are the criteria on either side of the rating, and p is time_power (Pleskac &
Busemeyer 2010; Hellmann, Zehetleitner & Rausch 2023, 2024).
"""

import math

from ...compiled.elementary import exp, larger, log
from ...compiled.jit import Block, block_type, inline, linked, padded, scratch, step
from ..diffusion.passage import ROWS
from ..race.mills import ROOT_TWO_PI, ratio

FAR = 1e30  # stands for the infinite criteria beyond the first rating and the last
_LEAST_VARIANCE = 1e-60
_LEAST_MASS = 1e-100
OF_2DSD = 3  # the inputs that come first, and whose partials every model needs

# P = mass·exp(log_scale), so that it keeps its digits in the tails. `growth` is Uᵖ.
# `lo` and `hi` are the two arguments of Φ, and `at_lo` and `at_hi` the partials of log P in them.
RATED = block_type(
    *("mass", "log_scale", "log_elapsed", "growth", "inverse_q", "inverse_sd"),
    *("centre", "variance", "lo", "hi", "at_lo", "at_hi"),
    inputs=("low", "high", "post_time", "weight", "noise", "visibility_sv", "power"),
)
new_rated = scratch(RATED)


@inline
def _evidence(rows: Block, r: Block, i: int) -> tuple[float, float, float, float]:
    """δ and ν, and the mean and the variance of the evidence after `post_time`."""
    square = rows.sv[i] ** 2
    distance = rows.a[i] * rows.w[i]
    post_time = r.post_time[i]
    drift = (square * distance - rows.v[i]) * r.inverse_q[i]
    spread = square * r.inverse_q[i]
    return drift, spread, distance + post_time * drift, post_time * (1.0 + post_time * spread)


@inline
def _visibility(rows: Block, r: Block, i: int) -> tuple[float, float, float]:
    """U, and the mean and the variance of the visibility by then."""
    elapsed = rows.time[i] + r.post_time[i]
    variance = elapsed * (r.noise[i] ** 2 + r.visibility_sv[i] ** 2 * elapsed)
    return elapsed, abs(rows.v[i]) * elapsed, variance


@step
def _with_visibility_and_time(rows: Block, r: Block, count: int) -> None:
    for i in range(padded(count)):
        r.log_elapsed[i] = log(rows.time[i] + r.post_time[i])
    for i in range(padded(count)):
        r.growth[i] = exp(r.power[i] * r.log_elapsed[i])
    for i in range(padded(count)):
        weight = r.weight[i]
        r.centre[i] = weight * r.centre[i] + (1.0 - weight) * _visibility(rows, r, i)[1]
    for i in range(padded(count)):
        weight = r.weight[i]
        r.variance[i] = weight**2 * r.variance[i] + (1.0 - weight) ** 2 * _visibility(rows, r, i)[2]


@step
def standardise(rows: Block, r: Block, count: int, is_2dsd: int) -> None:
    """Fill `lo` and `hi`. LLVM does not vectorise these loops if they are joined."""
    for i in range(padded(count)):
        r.inverse_q[i] = 1.0 / (1.0 + rows.sv[i] ** 2 * rows.time[i])
        r.growth[i] = 1.0
    for i in range(padded(count)):
        r.centre[i] = _evidence(rows, r, i)[2]
    for i in range(padded(count)):
        r.variance[i] = _evidence(rows, r, i)[3]
    if not is_2dsd:
        _with_visibility_and_time(rows, r, count)
    for i in range(padded(count)):
        r.inverse_sd[i] = 1.0 / math.sqrt(larger(r.variance[i], _LEAST_VARIANCE))
    for i in range(padded(count)):
        r.lo[i] = (r.low[i] * r.growth[i] - r.centre[i]) * r.inverse_sd[i]
        r.hi[i] = (r.high[i] * r.growth[i] - r.centre[i]) * r.inverse_sd[i]


@inline
def _mirrored(r: Block, i: int) -> tuple[float, float]:
    """The interval, or else its mirror image, with the end that is nearer to 0 first."""
    return larger(r.lo[i], -r.hi[i]), larger(r.hi[i], -r.lo[i])


@step
def _between(r: Block, count: int) -> None:
    """P from two upper tails, each φ times Mills' ratio. Short loops overlap their rounds."""
    for i in range(padded(count)):
        near, _ = _mirrored(r, i)
        exponent = -0.5 * near * near
        r.log_scale[i] = exponent if near > 0.0 else 0.0
        r.at_lo[i] = exp(0.0 if near > 0.0 else exponent) * (1.0 / ROOT_TWO_PI)  # φ(near), scaled
    for i in range(padded(count)):
        near, far = _mirrored(r, i)
        r.at_hi[i] = r.at_lo[i] * exp(-0.5 * (far - near) * (far + near))  # and φ(far)
    for i in range(padded(count)):
        near, _ = _mirrored(r, i)
        tail = r.at_lo[i] * ratio(abs(near))
        r.mass[i] = tail if near > 0.0 else 1.0 - tail
    for i in range(padded(count)):
        r.mass[i] -= r.at_hi[i] * ratio(_mirrored(r, i)[1])
    for i in range(padded(count)):
        inverse = 1.0 / larger(r.mass[i], _LEAST_MASS)
        at_near = r.at_lo[i] * inverse
        at_far = r.at_hi[i] * inverse
        # A choice between the two would keep this loop from being vectorised.
        swapped = (at_far - at_near) if r.lo[i] + r.hi[i] < 0.0 else 0.0
        r.at_lo[i] = -(at_near + swapped)
        r.at_hi[i] = at_far - swapped


@inline
def _adjoints(r: Block, i: int) -> tuple[float, float]:
    """The partials of log P in m and in s²."""
    inverse_sd = r.inverse_sd[i]
    d_variance = -0.5 * (r.at_lo[i] * r.lo[i] + r.at_hi[i] * r.hi[i]) * inverse_sd * inverse_sd
    return -(r.at_lo[i] + r.at_hi[i]) * inverse_sd, d_variance


@step
def _through_evidence(rows: Block, r: Block, count: int) -> None:
    for i in range(padded(count)):
        d_mean, d_variance = _adjoints(r, i)
        d_mean *= r.weight[i]
        d_variance *= r.weight[i] ** 2
        drift, spread, _, _ = _evidence(rows, r, i)
        post_time = r.post_time[i]
        inverse_q = r.inverse_q[i]
        d_drift = d_mean * post_time
        d_spread = d_variance * post_time * post_time
        d_q = -(d_drift * drift + d_spread * spread) * inverse_q
        d_square = (d_drift * rows.a[i] * rows.w[i] + d_spread) * inverse_q + d_q * rows.time[i]
        d_distance = d_mean + d_drift * spread
        rows.d_time[i] += d_q * rows.sv[i] ** 2
        rows.d_v[i] -= d_drift * inverse_q
        rows.d_a[i] += d_distance * rows.w[i]
        rows.d_w[i] += d_distance * rows.a[i]
        rows.d_sv[i] += 2.0 * d_square * rows.sv[i]
        r.d_post_time[i] = d_mean * drift + d_variance * (1.0 + 2.0 * post_time * spread)
        r.d_low[i] = r.at_lo[i] * r.growth[i] * r.inverse_sd[i]
        r.d_high[i] = r.at_hi[i] * r.growth[i] * r.inverse_sd[i]


@step
def _through_visibility_and_time(rows: Block, r: Block, count: int) -> None:
    for i in range(padded(count)):
        d_mean, d_variance = _adjoints(r, i)
        _, _, evidence, of_evidence = _evidence(rows, r, i)
        elapsed, visibility, of_visibility = _visibility(rows, r, i)
        rest = 1.0 - r.weight[i]
        r.d_weight[i] = d_mean * (evidence - visibility) + 2.0 * d_variance * (
            r.weight[i] * of_evidence - rest * of_visibility
        )
        d_mean *= rest
        d_variance *= rest * rest
        noise = r.noise[i]
        sv = r.visibility_sv[i]
        d_log_growth = r.d_low[i] * r.low[i] + r.d_high[i] * r.high[i]
        d_elapsed = d_mean * abs(rows.v[i]) + d_variance * (noise * noise + 2.0 * sv * sv * elapsed)
        d_elapsed += d_log_growth * r.power[i] / elapsed
        rows.d_time[i] += d_elapsed
        rows.d_v[i] += d_mean * (elapsed if rows.v[i] > 0.0 else -elapsed)
        r.d_post_time[i] += d_elapsed
        r.d_noise[i] = 2.0 * d_variance * noise * elapsed
        r.d_visibility_sv[i] = 2.0 * d_variance * sv * elapsed * elapsed
        r.d_power[i] = d_log_growth * r.log_elapsed[i]


@linked(ROWS, RATED, int, int)
def add_rating(rows: Block, r: Block, count: int, is_2dsd: int) -> None:
    """Multiply the rows' density by P, but for `mass`, and add the partials of log P to theirs.

    If the block `is_2dsd`, the partials of the inputs after the first OF_2DSD are not set.
    """
    standardise(rows, r, count, is_2dsd)
    _between(r, count)
    _through_evidence(rows, r, count)
    if not is_2dsd:
        _through_visibility_and_time(rows, r, count)
    for i in range(padded(count)):
        rows.log_f[i] += r.log_scale[i]
