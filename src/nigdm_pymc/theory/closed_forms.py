"""The closed forms of propositions 1 to 3, and the checks of their arguments.

Proposition 1 says which boundary a diffusion with one fixed drift and noise reaches. The other two
average that over beliefs. Nothing here uses the package's density or simulators, so each can be
tested against the other.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..families.diffusion.nig import Belief
from ..families.diffusion.parameters import PARAMETERS
from ..support.arrays import Floats, as_numbers, check_shapes
from ..support.errors import InputError
from ..support.parameters import Parameter, by_name

_RANGES = PARAMETERS | by_name(
    Parameter("drift", "", -math.inf, math.inf),
    Parameter("noise", "", 0, math.inf),
    Parameter("means", "", -math.inf, math.inf),
    Parameter("sds", "", 0, math.inf),
    Parameter("dt", "", 0, math.inf, "[)"),
    Parameter("margin", "", 0, 1),
)


def arrays(**given: Any) -> list[Floats]:
    """The arguments as arrays that broadcast and lie in their ranges."""
    values = {name: as_numbers(name, value) for name, value in given.items()}
    check_shapes(values)
    for name, value in values.items():
        allowed = _RANGES[name].allows(value)
        if not allowed.all():
            raise InputError(f"{name} must be {_RANGES[name].range}, not {value[~allowed][0]:g}.")
    return list(values.values())


def numbers(**given: Any) -> list[float]:
    """The same for arguments that take one number each."""
    for name, value in given.items():
        if as_numbers(name, value).ndim:
            raise InputError(f"{name} must be one number.")
    return [float(value) for value in arrays(**given)]


def one_belief(belief: Any) -> Belief:
    """The argument as a `Belief` of four numbers that lie in their ranges."""
    try:
        named = Belief(*belief)._asdict()
    except TypeError:
        raise InputError(
            f"A belief must be four numbers, Belief(mu, kappa, alpha, beta), not {belief!r}."
        ) from None
    return Belief(*numbers(**named))


# Past this, 2·drift·a/noise² is as good as infinite, and its reciprocal is still a number.
_HUGE = 1e300
# Below this the series of the Langevin function is more accurate than its closed form.
_SERIES = 0.03


def lower_probability(
    drift: ArrayLike, noise: ArrayLike, a: ArrayLike, z: ArrayLike = 0.5
) -> Floats:
    """Equation 20: the probability of the lower boundary, which falls as the drift grows.

    With x = 2·drift·a/noise², it is (exp(−x·z) − exp(−x)) / (1 − exp(−x)), and 1 − z at x = 0.
    The arguments broadcast. The result keeps its relative accuracy at any drift.
    """
    drift, noise, a, z = arrays(drift=drift, noise=noise, a=a, z=z)
    return reaches_lower(_scaled_drift(drift, noise, a), z)


def lower_probability_gradient(
    drift: ArrayLike, noise: ArrayLike, a: ArrayLike, z: ArrayLike = 0.5
) -> dict[str, Floats]:
    """The partial derivatives of equation 20, keyed "drift", "noise", "a" and "z"."""
    drift, noise, a, z = arrays(drift=drift, noise=noise, a=a, z=z)
    x = _scaled_drift(drift, noise, a)
    # P(x, z) = 1 − P(−x, 1 − z), so both have the same slopes, and x ≥ 0 does not cancel.
    size = np.abs(x)
    w = np.where(x < 0, 1 - z, z)
    d_x = reaches_lower(size, w) * ((1 - w) * _log_slope(size * (1 - w)) - _log_slope(size))
    return {
        "drift": d_x * 2 * a / noise / noise,
        "noise": d_x * x * -2 / noise,
        "a": d_x * x / a,
        "z": -np.exp(-size * w) / special.exprel(-size),
    }


def reaches_lower(x: Floats, z: Floats | float) -> Floats:
    """Equation 20 in x = 2·drift·a/noise², written so that no exponent is positive."""
    size = np.minimum(np.abs(x), _HUGE)
    ratio = (1 - z) * special.exprel(-size * (1 - z)) / special.exprel(-size)
    result: Floats = np.minimum(np.exp(-np.maximum(x, 0) * z) * ratio, 1)
    return result


def _scaled_drift(drift: Floats, noise: Floats, a: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.clip(2 * (drift / noise) * a / noise, -_HUGE, _HUGE)


def _log_slope(y: Floats) -> Floats:
    """The derivative of log(expm1(y)/y) for y ≥ 0, which is (1 + Langevin(y/2))/2."""
    small = np.minimum(y / 2, _SERIES)
    large = np.maximum(y / 2, _SERIES)
    series = small / 3 - small**3 / 45 + 2 * small**5 / 945
    return (1 + np.where(y / 2 < _SERIES, series, 1 / np.tanh(large) - 1 / large)) / 2


# A walk on a grid passes a boundary by −ζ(½)/√(2π) times the SD of a step (Siegmund's correction).
OVERSHOOT = 0.5825971579390107

# A tanh-sinh rule on (0, 1), for averaging over quantiles. It leaves out 2e-14 at each end.
_X = np.linspace(-3, 3, 121)
_SHARES = special.expit(math.pi * np.sinh(_X))
_WEIGHTS = np.cosh(_X) * _SHARES * _SHARES[::-1]
_WEIGHTS /= _WEIGHTS.sum()
# Quantiles of a very vague belief underflow. This close to 0 they no longer matter.
_TINY = 1e-100


def choice_probability(
    belief: Belief, other: Belief | None = None, *, a: ArrayLike, z: float = 0.5, dt: float = 0.0
) -> Floats:
    """The probability of the upper boundary, at each threshold in `a`.

    One belief is the NIG of drift and squared noise. Two are the beliefs about options 1 and 2,
    as in `TwoOptionNIGDM` with `rate=1`. With `dt`, it is an approximation for a grid of that
    step, whose boundaries are moved out by the mean overshoot.
    """
    (a,) = arrays(a=a)
    z, dt = numbers(z=z, dt=dt)
    total = np.zeros(a.shape)
    for share, mixed in _components(belief, other):
        drift, noise, weight = _effects(mixed)
        for i, threshold in np.ndenumerate(a):
            width, above = _widened(threshold, 1 - z, noise, dt)
            upper = reaches_lower(-2 * drift * width / noise**2, above)
            total[i] += share * np.sum(weight * upper)
    return np.minimum(total, 1)


def thompson_probability(belief: Belief, other: Belief | None = None) -> float:
    """Equation 22: the limit of `choice_probability` as the threshold grows.

    It is the probability that the drift is positive or, for two beliefs, that a mean drawn from
    the first is above one drawn from the second.
    """
    total = 0.0
    for share, (mu, kappa, alpha, beta) in _components(belief, other):
        total += share * special.stdtr(2 * alpha, mu * math.sqrt(kappa * alpha / beta))
    return min(float(total), 1.0)


def laplace_transform(
    s: ArrayLike, response: int, belief: Belief, *, a: float, z: float = 0.5, dt: float = 0.0
) -> Floats:
    """Equation 21 where it is finite: E[exp(−s·T); response] for decision time T, at each `s` > 0.

    `dt` is as in `choice_probability`.
    """
    if np.ndim(response) or response not in (1, -1):
        raise InputError(f"response must be 1 (upper) or -1 (lower), not {response!r}.")
    if np.any(as_numbers("s", s) <= 0):
        raise InputError(
            "s must be above 0. At 0, use choice_probability; below 0 the transform is infinite."
        )
    (s,) = arrays(s=s)
    a, z, dt = numbers(a=a, z=z, dt=dt)
    drift, noise, weight = _effects(one_belief(belief))
    width, ahead = _widened(a, 1 - z if response == 1 else z, noise, dt)
    towards = response * drift * width / noise**2
    total = np.zeros(s.shape)
    for i, rate in np.ndenumerate(s):
        # exp(towards·ahead)·sinh(root·(1 − ahead))/sinh(root), with no positive exponent
        discount = 2 * rate * (width / noise) ** 2
        root = np.sqrt(towards**2 + discount)
        decay = np.where(towards > 0, discount / (root + np.abs(towards)), root - towards)
        ratio = np.expm1(-2 * root * (1 - ahead)) / np.expm1(-2 * root)
        total[i] = np.sum(weight * np.exp(-decay * ahead) * ratio)
    return total[()]


def _widened(a: float, share: float, noise: Floats, dt: float) -> tuple[Floats, Floats]:
    """The width, and the share of it on one side of the start, once both ends have moved out."""
    shift = OVERSHOOT * noise * math.sqrt(dt)
    return a + 2 * shift, (a * share + shift) / (a + 2 * shift)


def _components(belief: Belief, other: Belief | None) -> Iterator[tuple[float, Belief]]:
    """Weights and NIGs whose mixture is the law of drift and squared noise.

    Two beliefs give one NIG for each b ~ Beta(α₁, α₂), option 1's share of the two gamma draws.
    """
    one = one_belief(belief)
    if other is None:
        yield 1.0, one
        return
    two = one_belief(other)
    first = one.beta / np.maximum(special.betaincinv(one.alpha, two.alpha, _SHARES), _TINY)
    second = two.beta / np.maximum(special.betaincinv(two.alpha, one.alpha, _SHARES[::-1]), _TINY)
    kappas = (first + second) / (first / one.kappa + second / two.kappa)
    for weight, kappa, beta in zip(_WEIGHTS, kappas, first + second, strict=True):
        yield weight, Belief(one.mu - two.mu, kappa, one.alpha + two.alpha, beta)


def _effects(belief: Belief) -> tuple[Floats, Floats, Floats]:
    """Drifts, noises and weights that average over an NIG.

    At a high threshold the choice jumps where the drift changes sign. Each sign therefore gets
    a rule of its own, whose nodes crowd towards the jump.
    """
    mu, kappa, alpha, beta = belief
    noise = np.sqrt(beta / np.maximum(special.gammaincinv(alpha, _SHARES), _TINY))[:, None]
    spread = noise / math.sqrt(kappa)
    sign = np.array([1.0, -1.0])[:, None, None]
    mass = special.ndtr(sign * mu / spread)
    drift = mu - sign * spread * special.ndtri(np.maximum(mass * _SHARES, _TINY))
    return drift, noise, mass * _WEIGHTS[:, None] * _WEIGHTS
