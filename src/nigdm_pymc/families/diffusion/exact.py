"""Exact draws of choices and response times, with no time grid.

The process walks from the middle of one symmetric interval to its edge, and on from there
(Tuerlinckx et al. 2001). Each exit time is drawn by Devroye's alternating series, as in the
Pólya–Gamma sampler (Polson, Scott & Windle 2013).
"""

import math

from numpy.random import Generator

from ...compiled.jit import step
from ...support.arrays import Floats
from .clock import from_clock

# Proposals are inverse Gaussian below this time and exponential above it.
_SPLIT = 0.64


@step
def inverse_gaussian(rng: Generator, m: float) -> float:
    """When a unit diffusion with drift m ≥ 0 first reaches 1 (Michael, Schucany & Haas 1976)."""
    y = rng.standard_normal() ** 2
    time = 1 / (m + y / 2 + math.sqrt(m * y + y * y / 4))
    return 1 / (m * m * time) if rng.random() * (1 + m * time) < m * time else time


@step
def _exit_time(rng: Generator, m: float) -> float:
    """The time at which a unit diffusion with drift ±m leaves (−1, 1)."""
    decay = math.pi**2 / 8 + m * m / 2
    odds = math.pi / (4 * decay) * math.exp(m - _SPLIT * decay)
    while True:
        if rng.random() * (1 + odds) < odds:
            time = _SPLIT + rng.standard_exponential() / decay
            c = math.pi**2 * time / 2
        else:
            time = inverse_gaussian(rng, m)
            if time > _SPLIT:
                continue
            c = 2 / time
        r = math.exp(-2 * c)  # the series is Σ (−1)ⁿ·(2n + 1)·r^(n(n + 1)/2), and r < 0.002
        if rng.random() < 1 - 3 * r + 5 * r**3 - 7 * r**6:
            return time


@step
def first_passage(
    rng: Generator, drift: float, noise: float, a: float, z: float
) -> tuple[float, float]:
    """The decision time and the response of a Wiener process."""
    nu = drift * a / noise**2
    if not (math.isfinite(nu) and 0 <= z <= 1):  # the walk would never end
        return math.nan, math.nan
    # Both distances are kept, so that one reaches exactly 0
    below = z
    above = 1 - z
    time = 0.0
    while below > 0 and above > 0:
        radius = below if below < above else above
        time += radius**2 * _exit_time(rng, abs(nu) * radius)
        goes_up = rng.random() * (1 + math.exp(-2 * nu * radius)) < 1
        move = radius if goes_up else -radius
        below += move
        above -= move
    response = 1.0 if above == 0 else -1.0
    return time * (a / noise) ** 2, response


@step
def draw_effects(rng: Generator, v: float, sv: float, sn: float) -> tuple[float, float]:
    """One trial's drift and noise."""
    e = sn * sn
    noise_varies = 1 + sn > 1  # by more than rounding error
    noise = 1 / math.sqrt(e * rng.standard_gamma(1 / e)) if noise_varies else 1.0
    drift = v + sv * noise * rng.standard_normal() if sv > 0 else v
    return drift, noise


@step
def draw_uniform(rng: Generator, centre: float, width: float) -> float:
    """A draw from a range of that full width. A width of 0 takes no random number."""
    return centre + width * (rng.random() - 0.5) if width > 0 else centre


@step
def draw_nigdm(rng: Generator, p: Floats) -> tuple[float, float, float, float]:
    """rt, response, drift and noise. `p` begins with `Process.parameters`."""
    t = p[0]
    a = p[3]
    z = p[4]
    v = p[5]
    sv = p[6]
    sn = p[7]
    sz = p[8]
    st = p[9]
    drift, noise = draw_effects(rng, v, sv, sn)
    start = draw_uniform(rng, z, sz)
    collapse = p[10]
    on_clock = drift  # collapsing boundaries are fixed ones on the clock of clock.py
    if collapse > 0:
        on_clock += (
            collapse * a * (start - 0.5) + noise * math.sqrt(collapse) * rng.standard_normal()
        )
    clock, response = first_passage(rng, on_clock, noise, a, start)
    time = from_clock(clock, collapse)[0]
    return time + draw_uniform(rng, t, st), response, drift, noise


@step
def draw_two_option(rng: Generator, p: Floats) -> tuple[float, float, float, float]:
    """The same for two beliefs. `p` begins with `Process.parameters`."""
    t = p[0]
    a = p[3]
    z = p[4]
    rate = p[13]
    st = p[14]
    difference = 0.0
    variance = 0.0
    for first, sign in ((5, 1.0), (9, -1.0)):
        mu = p[first]
        kappa = p[first + 1]
        alpha = p[first + 2]
        beta = p[first + 3]
        own_variance = beta / rng.standard_gamma(alpha)
        difference += sign * (mu + math.sqrt(own_variance / kappa) * rng.standard_normal())
        variance += own_variance
    drift = rate * difference
    noise = math.sqrt(rate * variance)
    time, response = first_passage(rng, drift, noise, a, z)
    return time + draw_uniform(rng, t, st), response, drift, noise
