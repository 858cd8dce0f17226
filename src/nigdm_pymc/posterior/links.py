"""The compiled twins of `regression/links.py`."""

import math

from ..compiled.jit import inline

IDENTITY, LOG, LOGIT, SOFTPLUS = range(4)  # in the order of LINKS


@inline
def sigmoid(x: float) -> float:
    return 1.0 / (1.0 + math.exp(-x))


@inline
def softplus(x: float) -> float:
    return (x if x > 0.0 else 0.0) + math.log1p(math.exp(-abs(x)))


@inline
def inverse(link: int, x: float) -> tuple[float, float, float]:
    """The compiled twin of `to_own`, with its slope, and the derivative of that slope's log."""
    if link == IDENTITY:
        return x, 1.0, 0.0
    if link == LOG:
        value = math.exp(x)
        return value, value, 1.0
    share = sigmoid(x)
    if link == LOGIT:
        return share, share * sigmoid(-x), 1.0 - 2.0 * share
    return softplus(x), share, 1.0 - share


@inline
def forward(link: int, value: float) -> tuple[float, float]:
    """The compiled twin of `to_link` for a time, and its slope."""
    if link == IDENTITY:
        return value, 1.0
    if link == LOG:
        return math.log(value), 1.0 / value
    return value + math.log(-math.expm1(-value)), -1.0 / math.expm1(-value)
