"""A slow, plain density in stages, with none of the kernel's grids, corrections or switches."""

import numpy as np
from scipy import special

from nigdm_pymc.families.piecewise.process import STAGED
from nigdm_pymc.likelihood.block import DENSITY
from nigdm_pymc.likelihood.pointwise import with_list_gradient

PARTIALS = ("rt", "t", "a", "z", "sv", "st", "collapse")


def listed(drifts, durations):
    """The process's inputs for one sequence of stages."""
    lists = np.column_stack([drifts, durations]).ravel().astype(float)
    return {"lists": lists, "list_start": 0, "list_length": len(lists)}


def kernel(drifts, durations, side=DENSITY, **inputs):
    """The log-probabilities, their PARTIALS, and the gradient of their sum in the list."""
    found, by_list = with_list_gradient(STAGED, listed(drifts, durations) | inputs, side, PARTIALS)
    return found[0], found[1:], by_list


def _log_spread(x, y, time, a):
    """From x to y in that time, with no drift and without a touch of 0 or a."""
    if time > a * a / 2:
        k = np.arange(1, 8)[:, None, None] * np.pi / a
        decays = np.exp(-(k**2 - k[0] ** 2) * time / 2)
        return (
            np.log(2 / a * (decays * np.sin(k * x) * np.sin(k * y)).sum(0)) - k[0] ** 2 * time / 2
        )
    total = 0
    for shift in 2 * a * np.arange(-3, 4):
        for sign in (1, -1):
            total += sign * np.exp(((y - x) ** 2 - (y - sign * x + shift) ** 2) / (2 * time))
    return np.log(np.maximum(total, 1e-300) / np.sqrt(2 * np.pi * time)) - (y - x) ** 2 / (2 * time)


def _log_hit(x, time, a):
    if time > a * a / 2:
        k = np.arange(1, 8)[:, None] * np.pi / a
        decays = np.exp(-(k**2 - k[0] ** 2) * time / 2)
        return np.log((decays * k * np.sin(k * x)).sum(0) / a) - k[0] ** 2 * time / 2
    images = x + 2 * a * np.arange(-3, 4)[:, None]
    total = (images * np.exp((x**2 - images**2) / (2 * time))).sum(0)
    return np.log(np.maximum(total, 1e-300) / np.sqrt(2 * np.pi * time**3)) - x**2 / (2 * time)


def log_density(time, response, drifts, durations, a, z, nodes=300):
    """Of a decision time, by a Gauss–Legendre rule over the evidence at each switch."""
    drifts = -response * np.asarray(drifts, float)
    ends = np.r_[np.cumsum(durations)[:-1], np.inf]
    points, weights = special.roots_legendre(nodes)
    y = a * (points + 1) / 2
    x = np.array([a * (z if response < 0 else 1 - z)])
    log_mass = np.zeros(1)
    spreads = {}
    onset = 0.0
    for drift, end in zip(drifts, ends, strict=True):
        if end >= time:
            left = time - onset
            return (
                special.logsumexp(log_mass + _log_hit(x, left, a) - drift * x) - drift**2 * left / 2
            )
        length = round(end - onset, 12)
        if (key := (len(x), length)) not in spreads:
            spreads[key] = _log_spread(x[:, None], y, length, a)
        moves = spreads[key] + drift * (y - x[:, None]) - drift**2 * length / 2
        log_mass = special.logsumexp(log_mass[:, None] + moves, axis=0) + np.log(a * weights / 2)
        x = y
        onset = end
    raise AssertionError("the last stage has no end")
