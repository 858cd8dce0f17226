"""Steps of a simulated path that add no error: between its ends, a step is a Brownian bridge."""

import math

from numpy.random import Generator

from ...compiled.jit import inline, step

# A step's SD is at most this share of the boundaries' distance, so that it hardly ever spans both.
_WIDEST = 0.2
_UNREACHED = 25.0  # a touch whose chance is below the exponential of minus this is not drawn


@inline
def longest_step(half: float, closing: float) -> float:
    """For boundaries 2·`half` apart that close at that rate. They lose a quarter at most."""
    dt = (2 * _WIDEST * half) ** 2
    return dt / (1 + 2 * closing * dt / half)


@step
def touch(rng: Generator, before: float, after: float, dt: float) -> float:
    """When a bridge between two distances from a straight line first touches it, or infinity."""
    rarity = 2 * before * after / dt
    if rarity > _UNREACHED or (after > 0 and rng.standard_exponential() < rarity):
        return math.inf
    # The time before the touch, over that after it, is inverse Gaussian (Michael et al. 1976).
    rate = abs(after) / before
    y = rng.standard_normal() ** 2 * dt / (2 * before**2)
    odds = 1 / (rate + y + math.sqrt(2 * rate * y + y * y))
    if rng.random() * (1 + rate * odds) < rate * odds:
        odds = 1 / (rate * rate * odds)
    return dt / (1 + 1 / odds)
