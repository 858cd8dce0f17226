"""A slow reference for any drift, boundaries and leak, which shares nothing with the package.

It solves the Fokker–Planck equation by Chebyshev collocation, on coordinates that follow the
boundaries, from a time so early that the evidence is still normal.
"""

import numpy as np
from scipy.integrate import quad, solve_ivp

POINTS = 110


def densities(times, *, v, a, z=0.5, leak=0.0, points=POINTS):
    """At the upper boundary and at the lower, as two rows. `times` must rise.

    `v` and `a` are functions of the time, and `a` must take a complex one too.
    """
    y = np.cos(np.pi * np.arange(points + 1) / points)
    signs = np.r_[2, np.ones(points - 1), 2] * (-1.0) ** np.arange(points + 1)
    slope = np.outer(signs, 1 / signs) / (y[:, None] - y + np.eye(points + 1))
    slope -= np.diag(slope.sum(axis=1))
    first, second, inner = slope[1:-1, 1:-1], (slope @ slope)[1:-1, 1:-1], y[1:-1]

    def half(time):
        return a(time) / 2

    def decay(time):
        """About the survivors'. Taking it out keeps the solution near 1, far into the tail."""
        drift = 0 if leak else min(abs(v(time)), abs(v(times[-1])))
        return max((np.pi / half(time)) ** 2 / 8 + drift**2 / 2 - leak, 0)

    def generator(time, _=None):
        widening = half(time + 1e-20j).imag / 1e-20
        speed = (v(time) - widening * inner) / half(time) - leak * inner
        return second / (2 * half(time) ** 2) - first * speed + decay(time) * np.eye(len(inner))

    begin = (a(0.0) * min(z, 1 - z) / 20) ** 2 * (POINTS / points) ** 2
    mean = a(0.0) * (z - 0.5) * np.exp(-leak * begin)
    mean += quad(lambda u: v(u) * np.exp(leak * (u - begin)), 0, begin)[0]
    variance = quad(lambda u: np.exp(-2 * leak * u), 0, begin)[0]
    start = half(begin) * np.exp(-((inner * half(begin) - mean) ** 2) / (2 * variance))
    start /= np.sqrt(2 * np.pi * variance)
    options = {"t_eval": times, "jac": generator, "rtol": 1e-8, "atol": 1e-12}
    found = solve_ivp(lambda t, q: generator(t) @ q, (begin, times[-1]), start, "BDF", **options).y
    flux = np.array([-slope[0, 1:-1], slope[-1, 1:-1]]) @ found / (2 * half(times) ** 2)
    taken_out = np.cumsum(
        [quad(decay, *ends)[0] for ends in zip(np.r_[begin, times], times, strict=False)]
    )
    return flux * np.exp(-taken_out)


def with_pulse(times, *, v, a, z, pulse, pulse_time, collapse=0.0):
    def drift(time):
        left = 1 - time / pulse_time
        return v + pulse * np.exp(left) * left / pulse_time

    return densities(times, v=drift, a=lambda time: a * (1 - collapse * time), z=z)
