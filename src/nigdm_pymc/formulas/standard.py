"""The priors' shapes at location 0 and scale 1. `scipy.stats` takes half a second to import."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

_LOG_ROOT_TAU = np.log(2 * np.pi) / 2


class Standard(NamedTuple):
    cdf: Callable[[Any], Any]
    quantile: Callable[[Any], Any]
    log_density: Callable[[Any], Any]


def normal() -> Standard:
    return Standard(special.ndtr, special.ndtri, lambda x: -(x**2) / 2 - _LOG_ROOT_TAU)


def student(nu: float) -> Standard:
    log_area = special.betaln(nu / 2, 0.5) + np.log(nu) / 2
    return Standard(
        partial(special.stdtr, nu),
        lambda share: np.copysign(special.stdtrit(nu, share), share - 0.5),  # it gives +inf at 0
        lambda x: -(nu + 1) / 2 * np.log1p(x**2 / nu) - log_area,
    )


def gamma(shape: float) -> Standard:
    return Standard(
        partial(special.gammainc, shape),
        partial(special.gammaincinv, shape),
        lambda x: special.xlogy(shape - 1, x) - x - special.gammaln(shape),
    )


def log_normal(sigma: float) -> Standard:
    return Standard(
        lambda x: special.ndtr(special.xlogy(1 / sigma, x)),  # `np.log` would warn of 0
        lambda share: np.exp(sigma * special.ndtri(share)),
        lambda x: normal().log_density(np.log(x) / sigma) - np.log(sigma * x),
    )


def beta(first: float, second: float) -> Standard:
    log_area = special.betaln(first, second)
    return Standard(
        partial(special.betainc, first, second),
        partial(special.betaincinv, first, second),
        lambda x: special.xlogy(first - 1, x) + special.xlog1py(second - 1, -x) - log_area,
    )
