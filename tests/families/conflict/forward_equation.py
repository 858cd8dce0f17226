"""A slow reference for the conflict model's density, which shares nothing with the package.

It solves the Fokker–Planck equation by Chebyshev collocation, on coordinates that follow the
boundaries, from a time so early that the evidence is still normal.
"""

import numpy as np
from scipy.integrate import solve_ivp

POINTS = 110


def densities(times, *, v, a, z, pulse, pulse_time, collapse=0.0):
    """At the upper boundary and at the lower, as two rows. `times` must rise."""
    y = np.cos(np.pi * np.arange(POINTS + 1) / POINTS)
    signs = np.r_[2, np.ones(POINTS - 1), 2] * (-1.0) ** np.arange(POINTS + 1)
    slope = np.outer(signs, 1 / signs) / (y[:, None] - y + np.eye(POINTS + 1))
    slope -= np.diag(slope.sum(axis=1))
    first, second, inner = slope[1:-1, 1:-1], (slope @ slope)[1:-1, 1:-1], y[1:-1]

    def half(time):
        return a / 2 * (1 - collapse * time)

    def absorbed(time):
        """Without drift or pulse. Taking it out keeps the solution near 1, far into the tail."""
        return np.pi**2 / 2 * time / (a * a * (1 - collapse * time))

    def generator(time, _=None):
        drift = v + pulse * np.exp(1 - time / pulse_time) * (1 - time / pulse_time) / pulse_time
        speed = (drift + a / 2 * collapse * inner) / half(time)
        growth = (np.pi / half(time)) ** 2 / 8 + v * v / 2
        return second / (2 * half(time) ** 2) - first * speed + growth * np.eye(len(inner))

    begin = (a / 40) ** 2
    mean = a * (z - 0.5) + v * begin + pulse * begin / pulse_time * np.exp(1 - begin / pulse_time)
    start = half(begin) * np.exp(-((inner * half(begin) - mean) ** 2) / (2 * begin))
    start *= np.exp(absorbed(begin) + v * v * begin / 2) / np.sqrt(2 * np.pi * begin)
    options = {"t_eval": times, "jac": generator, "rtol": 1e-8, "atol": 1e-12}
    found = solve_ivp(lambda t, q: generator(t) @ q, (begin, times[-1]), start, "BDF", **options).y
    flux = np.array([-slope[0, 1:-1], slope[-1, 1:-1]]) @ found / (2 * half(times) ** 2)
    return flux * np.exp(-absorbed(times) - v * v * times / 2)
