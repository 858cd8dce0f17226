"""The sum over images, S(x, w, η), for a block `s`. docs/evidence/density.md has the formulas.

x = r·p measures how early the decision is, w is the start's distance from the boundary that
was hit, and η = 1/p. Each rule leaves S = exp(log_scale)·total, and the derivatives of
`total` in log x, w and η, on the same scale, in `d_x`, `d_w` and `d_eta`. `square` is the
square of S/exp(log_scale), which lets h leave out a factor of `total` that needs a root.
"""

import math

from ...compiled.elementary import exp, larger, log, log1p_parts, polynomial, sin_cos_pi
from ...compiled.jit import Block, block_type, inline, linked, padded, scratch, step
from ...likelihood.block import with_aliases
from ...support.arrays import Floats
from . import rules

_SHAPE_FIELDS = block_type(
    *("x", "w", "e", "log_scale", "square", "d_x", "d_w", "d_eta"),
    # what the steps of `passage.py` hand on
    *("inverse_time", "inverse_q", "inverse_a", "inverse_gap", "C"),
    *("penalty", "penalty_e", "shrink", "alpha_share"),
    *("position", "slope", "eta", "p", "total", "unit"),
    *("below", "above"),  # the weights of the nearest images
    *("logarithm", "reciprocal", "n"),  # of one term of the series
    # the Euler–Maclaurin tail: ρ = x/y₀, and the last two Taylor coefficients with their partials
    *("rho", "c", "c_rho", "c_eta", "before", "before_rho", "before_eta"),
    *("tail", "tail_rho", "tail_eta", "tail_w", "inverse_y0", "n0"),
    # the quadrature
    *("sine", "cosine", "decay", "centre", "reach", "peak"),
    integers=("panel", "start", "same"),  # these, `position` and `slope` are the table's
)
# `shape_table.py` reuses these, at times when they hold nothing else.
SHAPE = with_aliases(
    _SHAPE_FIELDS,
    octave="panel",  # at the first node of each octave that is being filled
    source_row="panel",  # where a gathered row came from
    unbiased_start="same",  # where the row's panel begins in the table of w = ½, or −1
    eta_position="eta",  # and the row's position in that panel
)

new_shape = scratch(SHAPE)

type _Triple = tuple[float, float, float]

_QUARTER_PI_SQUARED = math.pi**2 / 4
_TAIL_START = 2.0 * rules.IMAGE_PAIRS


@step
def wiener_shape(s: Block, count: int) -> None:
    """h(x, w), which is S at sn = 0. It fills `square`, which is `unit` times `total` squared.

    The loops are short, so that the processor overlaps their rounds.
    """
    for i in range(count):
        x = s.x[i]
        w = s.w[i]
        s.decay[i] = _QUARTER_PI_SQUARED / x
        s.d_eta[i] = 0.0
        s.below[i] = exp(-4.0 * x * (1.0 - w) if x > rules.WIENER_SWITCH else -s.decay[i])
    for i in range(count):
        s.above[i] = exp(-4.0 * s.x[i] * (1.0 + s.w[i]))
    for i in range(count):
        s.sine[i], s.cosine[i] = sin_cos_pi(s.w[i])
    for i in range(count):
        _sum_wiener(s, i)


@inline
def _sum_wiener(s: Block, i: int) -> None:
    x = s.x[i]
    w = s.w[i]
    decay = s.decay[i]
    first = s.below[i]  # the nearest image's weight if the time is small, and else exp(−decay)
    early = x > rules.WIENER_SWITCH

    # Small times: Σ (w + 2k)·exp(−4x·k·(k + w)) over k = −3…2. Two exponentials give all six.
    below_1 = first
    above_1 = s.above[i]
    both = below_1 * above_1
    below_2 = below_1 * below_1 * both
    above_2 = above_1 * above_1 * both
    below_3 = below_2 * below_1 * both * both
    images = _add_image((w, 0.0, 1.0), -1.0, below_1, x, w)
    images = _add_image(images, 1.0, above_1, x, w)
    images = _add_image(images, -2.0, below_2, x, w)
    images = _add_image(images, 2.0, above_2, x, w)
    total, d_x, d_w = _add_image(images, -3.0, below_3, x, w)

    # Large times: ½·(π/x)^(3/2)·exp(x·w²)·Σ k·sin(kπw)·exp(−k²·decay) over k = 1…3.
    sines, sines_decay, sines_w = _three_sines(s.sine[i], s.cosine[i], first)
    late_x = (x * w * w - 1.5) * sines + decay * sines_decay
    late_w = 2.0 * x * w * sines + sines_w
    total = total if early else sines
    s.log_scale[i] = 0.0 if early else x * w * w - decay
    s.total[i] = total
    s.unit[i] = 1.0 if early else 16.0 / math.pi**3 * decay**3
    s.square[i] = total * total * s.unit[i]
    s.d_x[i] = d_x if early else late_x
    s.d_w[i] = d_w if early else late_w


@inline
def _add_image(sums: _Triple, k: float, weight: float, x: float, w: float) -> _Triple:
    """Add the term (w + 2k)·weight to a sum and to its derivatives in log x and w."""
    term = (w + 2.0 * k) * weight
    slope = -4.0 * k * x * term
    total, d_x, d_w = sums
    return total + term, d_x + slope * (k + w), d_w + weight + slope


@inline
def _add_sine(sums: _Triple, k: float, sine: float, cosine: float, weight: float) -> _Triple:
    """Add k·sin(kπw)·weight to a sum, k² times that to a second, its w-slope to a third."""
    term = k * sine * weight
    sines, sines_decay, sines_w = sums
    return sines + term, sines_decay + k * k * term, sines_w + math.pi * k * k * cosine * weight


@inline
def _three_sines(sine: float, cosine: float, ratio: float) -> _Triple:
    """The sums of `_add_sine` for k = 1…3, with weights ratio^(k² − 1)."""
    sin_2 = 2.0 * sine * cosine
    cos_2 = 2.0 * cosine * cosine - 1.0
    sums = _add_sine((sine, sine, math.pi * cosine), 2.0, sin_2, cos_2, ratio**3)
    return _add_sine(
        sums, 3.0, 2.0 * cosine * sin_2 - sine, 2.0 * cosine * cos_2 - cosine, ratio**8
    )


@inline
def _five_sines(sine: float, cosine: float, ratio: float) -> _Triple:
    """The same for k = 1…5."""
    sin_2 = 2.0 * sine * cosine
    cos_2 = 2.0 * cosine * cosine - 1.0
    sin_4 = 2.0 * sin_2 * cos_2
    cos_4 = 2.0 * cos_2 * cos_2 - 1.0
    sin_5 = sin_4 * cosine + cos_4 * sine
    cos_5 = cos_4 * cosine - sin_4 * sine
    sums = _add_sine(_three_sines(sine, cosine, ratio), 4.0, sin_4, cos_4, ratio**15)
    return _add_sine(sums, 5.0, sin_5, cos_5, ratio**24)


@step
def series(s: Block, count: int) -> None:
    """S = Σ (w + 2k)·(1 + η·x·4k·(k + w))^(−p), over all integers k."""
    for i in range(count):  # k = 0
        s.log_scale[i] = 0.0
        s.total[i] = s.w[i]
        s.d_x[i] = 0.0
        s.d_w[i] = 1.0
        s.d_eta[i] = 0.0
    for k in range(-rules.IMAGE_PAIRS, rules.IMAGE_PAIRS):
        if k == 0:
            continue
        for i in range(count):
            delta = s.eta[i] * 4.0 * k * s.x[i] * (k + s.w[i])
            s.logarithm[i], s.reciprocal[i], s.n[i] = log1p_parts(delta)
        for i in range(count):
            w = s.w[i]
            p = s.p[i]
            slope = 4.0 * k * s.x[i]
            reciprocal = s.reciprocal[i]
            n = s.n[i]
            weight = exp(-p * s.logarithm[i])
            term = (w + 2.0 * k) * weight
            fall = term * slope * reciprocal
            s.total[i] += term
            s.d_x[i] -= fall * (k + w)
            s.d_w[i] += weight - fall
            s.d_eta[i] += term * n * p * p
    _add_tail(s, count)


@step
def _add_tail(s: Block, count: int) -> None:
    """The rest of the series: −Σ 2ᵐ·B_m(w/2)·(X·c_{m−1} + c_{m−2})/m over odd m, at X = 2K.

    c_n is the n-th Taylor coefficient of (1 + η·x·(X² − w²))^(−p) in X. Apart from the factor
    c₀ it depends on ρ = x/y₀ and η alone, so its partials in those two are carried along.
    """
    for i in range(count):
        w = s.w[i]
        logarithm, reciprocal, n = log1p_parts(s.eta[i] * s.x[i] * (_TAIL_START**2 - w * w))
        s.inverse_y0[i] = reciprocal
        s.n0[i] = n
        s.rho[i] = s.x[i] * reciprocal
        s.c[i] = exp(-s.p[i] * logarithm)
        s.c_rho[i] = 0.0
        s.c_eta[i] = 0.0
        s.before[i] = 0.0
        s.before_rho[i] = 0.0
        s.before_eta[i] = 0.0
        s.tail_w[i] = _TAIL_START * s.c[i]  # m = 1, whose weight is w − 1
        s.tail[i] = (w - 1.0) * s.tail_w[i]
        s.tail_rho[i] = 0.0
        s.tail_eta[i] = 0.0
    for m in range(3, rules.TAIL_ORDER + 1, 2):
        weights = rules.TAIL_WEIGHTS[m // 2]
        slopes = rules.TAIL_WEIGHT_SLOPES[m // 2]
        for i in range(count):
            last = (s.c[i], s.c_rho[i], s.c_eta[i])
            before = (s.before[i], s.before_rho[i], s.before_eta[i])
            before = _next_coefficient(m - 2, s.rho[i], s.eta[i], last, before)
            last = _next_coefficient(m - 1, s.rho[i], s.eta[i], before, last)
            s.c[i], s.c_rho[i], s.c_eta[i] = last
            s.before[i], s.before_rho[i], s.before_eta[i] = before
            y = s.w[i] - 1.0
            weight = y * polynomial(weights, y * y)
            term = _TAIL_START * last[0] + before[0]
            s.tail[i] += weight * term
            s.tail_w[i] += polynomial(slopes, y * y) * term
            s.tail_rho[i] += weight * (_TAIL_START * last[1] + before[1])
            s.tail_eta[i] += weight * (_TAIL_START * last[2] + before[2])
    for i in range(count):
        w = s.w[i]
        rho = s.rho[i]
        tail = s.tail[i]
        tail_rho = s.tail_rho[i]
        spread = rho * (_TAIL_START**2 - w * w)
        s.total[i] -= tail
        s.d_x[i] -= tail_rho * s.inverse_y0[i] - tail * spread
        s.d_w[i] -= s.tail_w[i] + 2.0 * w * rho * (tail + s.eta[i] * tail_rho)
        s.d_eta[i] -= s.tail_eta[i] + tail * s.n0[i] * s.p[i] ** 2 - tail_rho * spread


@inline
def _next_coefficient(n: int, rho: float, eta: float, last: _Triple, before: _Triple) -> _Triple:
    """n·c_n = −ρ·(2X·(1 + (n − 1)·η)·c_{n−1} + (2 + (n − 2)·η)·c_{n−2}).

    Each coefficient comes with its partials in log ρ and η.
    """
    scale = rho * (-1.0 / n)
    of_last = 2.0 * _TAIL_START * (1.0 + (n - 1) * eta)
    of_before = 2.0 + (n - 2) * eta
    last_c, last_rho, last_eta = last
    before_c, before_rho, before_eta = before
    direct_eta = 2.0 * _TAIL_START * (n - 1) * last_c + (n - 2) * before_c
    c = scale * (of_last * last_c + of_before * before_c)
    c_rho = scale * (of_last * last_rho + of_before * before_rho) + c
    c_eta = scale * (of_last * last_eta + of_before * before_eta + direct_eta)
    return c, c_rho, c_eta


@inline
def _exp_remainder(y: float, exp_y: float) -> float:
    """exp(y) − 1 − y − y²/2."""
    taylor = y * y * y * polynomial(rules.EXP_REMAINDER, y)
    return taylor if abs(y) < rules.TAYLOR_REACH else exp_y - 1.0 - y - 0.5 * y * y


@step
def quadrature(s: Block, count: int) -> None:
    """S = E[h(x·exp(y), w)], where p·exp(y) ~ Gamma(p, 1), by the trapezoid rule in y."""
    spacing = 2.0 / (rules.PRECISION_NODES - 1)
    for i in range(count):
        eta = s.eta[i]
        p = s.p[i]
        decay = _QUARTER_PI_SQUARED / s.x[i]
        beta = decay * eta
        kappa = 1.5 * decay * eta / (decay + 1.0)
        rise = 2.0 * (beta - kappa) / (1.0 + kappa + math.sqrt((1.0 - kappa) ** 2 + 4.0 * beta))
        centre, inverse_mode, _ = log1p_parts(rise)  # the mode is at exp(y) = 1 + rise
        reach = rules.PRECISION_REACH / math.sqrt(1.0 + rise + beta * inverse_mode)
        peak = -p * (0.5 * centre * centre + _exp_remainder(centre, 1.0 + rise))
        peak -= decay * inverse_mode
        s.sine[i], s.cosine[i] = sin_cos_pi(s.w[i])
        s.decay[i] = decay
        s.centre[i] = centre
        s.reach[i] = reach * math.sqrt(eta)
        s.peak[i] = peak
        # The step, the Gamma density's constant and h's factor ½·(π/x)^(3/2), squared.
        constant = (spacing * reach) ** 2 / (2.0 * math.pi) * 0.25 * (math.pi / s.x[i]) ** 3
        s.log_scale[i] = peak + 0.5 * log(constant) - polynomial(rules.STIRLING, 2.0 * s.e[i] - 1.0)
        s.total[i] = 0.0
        s.d_x[i] = 0.0
        s.d_w[i] = 0.0
        s.d_eta[i] = 0.0
    for node in range(rules.PRECISION_NODES):
        for i in range(count):
            w = s.w[i]
            p = s.p[i]
            y = s.centre[i] + s.reach[i] * (node * spacing - 1.0)
            exp_y = exp(y)
            remainder = _exp_remainder(y, exp_y)
            excess = 0.5 * y * y + remainder  # exp(y) − 1 − y
            x = s.x[i] * exp_y
            decay = s.decay[i] / exp_y
            weight = exp(x * w * w - decay - 1.5 * y - p * excess - s.peak[i])
            sines, sines_decay, sines_w = _five_sines(s.sine[i], s.cosine[i], exp(-decay))
            d_x = (x * w * w - 1.5) * sines + decay * sines_decay
            s.total[i] += weight * sines
            s.d_x[i] += weight * d_x
            s.d_w[i] += weight * (2.0 * x * w * sines + sines_w)
            # y·√p is held fixed, so y moves with η at the rate y·p/2.
            s.d_eta[i] += weight * p * (0.5 * y * d_x + p * (remainder - 0.5 * y * excess) * sines)
    for i in range(count):
        e = s.e[i]
        d_stirling = polynomial(rules.STIRLING_SLOPE, 2.0 * e - 1.0) * (1.0 + 0.5 * e) ** 2
        s.d_eta[i] -= d_stirling * s.total[i]


@step
def _noisy_shape(s: Block, count: int) -> None:
    """S for sn > 0: the series, or for late decisions the quadrature, on a block of their own."""
    gathered = 0
    for i in range(padded(count)):
        s.e[i] = larger(s.e[i], rules.SMALLEST_SN_SQUARED)
        s.p[i] = 1.0 / s.e[i] + 0.5
        s.eta[i] = 1.0 / s.p[i]
    for i in range(count):
        gathered += s.x[i] < rules.SERIES_SWITCH
    if gathered < count:
        series(s, padded(count))
    if gathered == 0:
        return
    late = new_shape()
    j = 0
    for i in range(count):
        if s.x[i] < rules.SERIES_SWITCH:
            late.x[j] = s.x[i]
            late.w[j] = s.w[i]
            late.e[j] = s.e[i]
            late.eta[j] = s.eta[i]
            late.p[j] = s.p[i]
            j += 1
    for j in range(gathered, padded(gathered)):
        late.x[j] = late.x[0]
        late.w[j] = late.w[0]
        late.e[j] = late.e[0]
        late.eta[j] = late.eta[0]
        late.p[j] = late.p[0]
    quadrature(late, padded(gathered))
    j = 0
    for i in range(count):
        if s.x[i] < rules.SERIES_SWITCH:
            s.log_scale[i] = late.log_scale[j]
            s.total[i] = late.total[j]
            s.d_x[i] = late.d_x[j]
            s.d_w[i] = late.d_w[j]
            s.d_eta[i] = late.d_eta[j]
            j += 1


@linked(SHAPE, int)
def direct_shape(s: Block, count: int) -> None:
    """From x, w and e = sn²: `log_scale` and `square`, and the partials of log S."""
    varying = False
    for i in range(count):
        varying |= s.e[i] != 0.0
    if varying:
        _noisy_shape(s, count)
    else:
        wiener_shape(s, padded(count))
    for i in range(padded(count)):
        total = s.total[i]
        inverse = 1.0 / s.total[i]
        s.d_x[i] = s.d_x[i] * inverse
        s.d_w[i] = s.d_w[i] * inverse
        s.d_eta[i] = s.d_eta[i] * inverse
        s.square[i] = total * total if varying else s.square[i]


@step
def in_columns(s: Block, count: int, results: Floats) -> None:
    """`direct_shape`, as rows of log S, 0 and its partials in w and η, for a table to take."""
    for i in range(count, padded(count)):
        s.x[i] = s.x[0]
        s.w[i] = s.w[0]
        s.e[i] = s.e[0]
    direct_shape(s, count)
    for i in range(count):
        results[4 * i] = s.log_scale[i] + 0.5 * log(s.square[i])
        results[4 * i + 1] = 0.0
        results[4 * i + 2] = s.d_w[i]
        results[4 * i + 3] = s.d_eta[i]
