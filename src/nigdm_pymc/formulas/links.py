"""Links between a parameter's own units and the scale on which its effects add up."""

import math
from typing import Any

import numpy as np

LINKS = ("identity", "log", "logit", "softplus")
# The values that each link can give.
REACH = {
    "identity": (-math.inf, math.inf),
    "log": (0.0, math.inf),
    "logit": (0.0, 1.0),
    "softplus": (0.0, math.inf),
}


def to_own(link: str, x: Any, maths: Any = np) -> Any:
    """The inverse link. `maths` is NumPy or `pytensor.tensor`."""
    if link == "identity":
        return x
    if link == "softplus":
        return maths.logaddexp(x, 0.0)
    return maths.exp(x if link == "log" else -maths.logaddexp(-x, 0.0))


def to_link(link: str, value: Any, maths: Any = np) -> Any:
    if link == "identity":
        return value
    with np.errstate(divide="ignore"):
        if link == "softplus":
            return value + maths.log(-maths.expm1(-value))
        return maths.log(value) - (maths.log1p(-value) if link == "logit" else 0.0)


def log_slope(link: str, x: Any, maths: Any = np) -> Any:
    """The logarithm of the slope of `to_own`."""
    if link in ("identity", "log"):
        return x if link == "log" else maths.zeros_like(x)
    return -maths.logaddexp(-x, 0.0) - (maths.logaddexp(x, 0.0) if link == "logit" else 0.0)


def slope_at(link: str, value: float) -> float:
    """The change in own units for a unit change on the link's scale."""
    slopes = {"identity": 1.0, "log": value, "logit": value * (1 - value)}
    return slopes[link] if link in slopes else -math.expm1(-value)
