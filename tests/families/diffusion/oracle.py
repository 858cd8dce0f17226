"""Slow references for the density, by adaptive integration. They share no rule with the package.

`plain` integrates the textbook Wiener series over the precision. `spread` integrates the
package's plain density, which `plain` vouches for, over time and the start.
"""

import numpy as np
from scipy.special import gammaln

from nigdm_pymc.families.diffusion.process import NIGDM, TWO_OPTION
from nigdm_pymc.likelihood.block import CDF, DENSITY
from nigdm_pymc.likelihood.pointwise import evaluate

# Gauss–Lobatto nodes include a panel's ends, so a sharp peak on an edge is seen from both sides.
_LEGENDRE = np.polynomial.Legendre.basis(10)
NODES = np.array([-1, *_LEGENDRE.deriv().roots().real, 1])
WEIGHTS = 2 / (10 * 11 * _LEGENDRE(NODES) ** 2)
NOTHING = -1e200


def scaled_error(found, exact):
    """The error of a logarithm: absolute down to −100, and relative to a hundredth of it below."""
    with np.errstate(invalid="ignore"):
        return np.where(found == exact, 0, abs(found - exact) / np.maximum(1, abs(exact) / 100))


def log_integral(log_f, lo, hi, panels, tolerance=1e-9):
    """log ∫ exp(log_f(x, case)) dx for each case. Panels are halved until that changes nothing."""

    def rule(left, right, case):
        half = (right - left)[:, None] / 2
        terms = np.maximum(log_f(left[:, None] + half * (1 + NODES), case[:, None]), NOTHING)
        largest = terms.max(axis=1)
        return largest + np.log((half * np.exp(terms - largest[:, None])) @ WEIGHTS)

    total = np.full(len(lo), -np.inf)
    (case,) = np.nonzero(hi > lo)
    edges = np.linspace(lo[case], hi[case], panels + 1, axis=1)
    left, right, case = edges[:, :-1].ravel(), edges[:, 1:].ravel(), np.repeat(case, panels)
    coarse = rule(left, right, case) if len(case) else None
    while len(case):
        middle = (left + right) / 2
        first, second = rule(left, middle, case), rule(middle, right, case)
        fine, estimate = np.logaddexp(first, second), total.copy()
        np.logaddexp.at(estimate, case, np.maximum(fine, coarse))
        change = abs(np.exp(fine - estimate[case]) - np.exp(coarse - estimate[case]))
        done = change <= tolerance * np.maximum(1, abs(estimate[case]) / 100)
        np.logaddexp.at(total, case[done], fine[done])
        left, right, coarse, case = (
            np.concatenate([x[~done], y[~done]])
            for x, y in [(left, middle), (middle, right), (first, second), (case, case)]
        )
    return total


def _ratcliff(time, v, a, w, sv):
    """The log-density at the lower boundary with unit noise, by Navarro and Fuss's two series."""
    u, q = time / a**2, 1 + sv**2 * time
    short, long = np.minimum(u, 0.5), np.maximum(u, 0.5)
    images = sum((w + 2 * k) * np.exp(-2 * k * (k + w) / short) for k in range(-6, 7))
    sines = sum(
        k * np.sin(k * np.pi * w) * np.exp(-(k * k - 1) * np.pi**2 * long / 2) for k in range(1, 8)
    )
    early = np.log(images) - w**2 / (2 * short) - np.log(2 * np.pi * short**3) / 2
    late = np.log(np.pi * sines) - np.pi**2 * long / 2
    drift = ((a * w * sv) ** 2 - 2 * a * v * w - v**2 * time) / (2 * q)
    return np.where(u < 0.5, early, late) + drift - np.log(a**2 * np.sqrt(q))


def _lower(p):
    """The decision time, drift and start of the mirror image that ends at the lower boundary."""
    upper = p["response"] > 0
    return p["rt"] - p["t"], np.where(upper, -p["v"], p["v"]), np.where(upper, 1 - p["z"], p["z"])


def plain(p):
    """The log-density without sz and st. Each sn must be 0, or at least 0.01."""
    (time, v, w), a, sv, sn = _lower(p), p["a"], p["sv"], p["sn"]
    alpha = np.where(sn > 0, sn, 1) ** -2

    def log_f(y, i):  # y is the log of the precision
        root, shape = np.exp(y / 2), alpha[i]
        weight = shape * (np.log(shape) + y - root**2) - gammaln(shape)
        return weight + _ratcliff(time[i], v[i] * root, a[i] * root, w[i], sv[i])

    # The tolerance is tight because a central difference magnifies the error a millionfold.
    mixed = log_integral(log_f, np.where(sn > 0, -50.0, 10.0), np.full(len(a), 10.0), 12, 1e-12)
    return np.where(sn > 0, mixed, _ratcliff(time, v, a, w, sv))


def _over_time(time, st, process, side):
    def density(times, i):
        inputs = {name: value[i] for name, value in process.items()}
        return evaluate(NIGDM, inputs | {"rt": times, "response": -1, "t": 0})[0]

    def integral(lo, hi, panels, weight=lambda times, i: 1):
        def log_f(y, i):
            times = np.exp(y)
            return density(times, i) + y + np.log(np.maximum(weight(times, i), 1e-300))

        first = 1e-13 * np.minimum(np.maximum(hi, 1e-30), (process["a"] * process["z"]) ** 2)
        last = 1 / np.maximum(process["collapse"], 1e-7)
        ends = (np.log(np.clip(end, first, last)) for end in (lo, hi))
        return log_integral(log_f, *ends, panels)

    lo, hi = time - st / 2, time + st / 2
    if side == DENSITY:
        return integral(lo, hi, 3, lambda _, i: 1 / st[i]) if st.any() else density(time, ...)
    ramp = integral(lo, hi, 3, lambda times, i: 0.5 + side * (times - time[i]) / st[i])
    beyond = integral(0 * lo, lo, 6) if side == CDF else integral(hi, 1e7 + 0 * hi, 6)
    return np.logaddexp(ramp, beyond)


def spread(p, side=DENSITY):
    """The log-density or a log tail probability. sz and st are each all 0, or all above 0."""
    (time, v, w), sz = _lower(p), p["sz"]
    process = {"v": v, "a": p["a"], "z": w, "sv": p["sv"], "sn": p["sn"]}
    process["collapse"] = p.get("collapse", 0 * v)
    if not sz.any():
        return _over_time(time, p["st"], process, side)

    def log_f(y, i):
        i = np.broadcast_to(i, y.shape).ravel()
        at = {name: value[i] for name, value in process.items()} | {"z": np.exp(y).ravel()}
        return _over_time(time[i], p["st"][i], at, side).reshape(y.shape) + y

    lo, hi = np.maximum(w - sz / 2, 1e-10 * w), np.minimum(w + sz / 2, 1 - 1e-10)
    return log_integral(log_f, np.log(lo), np.log(hi), 1, 1e-8) - np.log(sz)


def two_options_over_t(p, side=DENSITY):
    """The mean over t of the package's value without st, which a table in tests/reference pins."""

    def log_f(t, i):
        inputs = {name: value[i] for name, value in p.items()} | {"t": t, "st": 0}
        return evaluate(TWO_OPTION, inputs, side=side)[0]

    half = p["st"] / 2
    return log_integral(log_f, p["t"] - half, p["t"] + half, 3, 1e-7) - np.log(p["st"])


def exact(p, side=DENSITY):
    varies = side != DENSITY or p["sz"].any() or p["st"].any()
    return spread(p, side) if varies else plain(p)


def slope(function, p, name, step=1e-6):
    """A central difference. The density is even in each kind of variation."""
    fold = abs if name in ("sv", "sn", "sz", "st") else np.asarray
    above, below = (function(p | {name: fold(p[name] + h)}) for h in (step, -step))
    return (above - below) / (2 * step)


def slope_error(found, exact):
    return abs(found - exact) / np.maximum(1, abs(exact))


def sample(rng, count, *, extreme=False, sn=True, sz=False, st=False):
    """Random trials, each with its own parameters, that can occur."""

    def log_uniform(lo, hi):
        return np.exp(rng.uniform(np.log(lo), np.log(hi), count))

    def uniform(lo, hi):
        return rng.uniform(lo, hi, count)

    if extreme:
        p = {"v": uniform(-10, 10), "a": log_uniform(0.2, 30), "sv": uniform(0, 5)}
        p |= {"z": uniform(-0.05, 1.05).clip(0.01, 0.99), "sn": uniform(-0.05, 1.05)}
        time = np.where(uniform(0, 1) < 0.3, log_uniform(1e-6, 60), log_uniform(0.01, 60))
        width, share = log_uniform(1e-3, 2), uniform(0.001, 1.1).clip(max=1)
    else:
        p = {"v": uniform(-5, 5), "a": log_uniform(0.5, 4), "sv": uniform(0, 2.5)}
        p |= {"z": uniform(0.2, 0.8), "sn": uniform(0, 0.8)}
        time, width, share = log_uniform(0.01, 5), uniform(0.01, 0.4), uniform(0.01, 0.9)
    p["v"] *= np.where(uniform(0, 1) < 0.2, uniform(0, 0.2), 1)
    p["sv"] *= uniform(0, 1) < 0.7
    p["sn"] = sn * p["sn"].clip(0.01, 0.99)
    p["sz"] = sz * share * 2 * np.minimum(p["z"], 1 - p["z"])
    p["st"] = st * width
    p["t"] = p["st"].copy()
    # `time` counts from the least non-decision time, so the range of t often crosses the RT.
    return p | {"rt": p["t"] - p["st"] / 2 + time, "response": rng.choice([-1.0, 1.0], count)}
