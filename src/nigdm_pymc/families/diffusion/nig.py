"""Between the paper's NIG parameters and ours, which fix the mean precision at 1."""

from typing import Any, NamedTuple

import numpy as np

from ...likelihood.ranges import Ranges
from ...support.errors import InputError
from .parameters import PARAMETERS


class Belief(NamedTuple):
    """variance ~ InverseGamma(alpha, beta), and mean | variance ~ Normal(mu, variance/kappa).

    It is the paper's Normal-Inverse-Gamma belief about a drift or a reward, and about its variance.
    `kappa` is the weight of `mu`, as a number of observations.
    """

    mu: Any
    kappa: Any
    alpha: Any
    beta: Any


def from_nig(mu: Any, kappa: Any, alpha: Any, beta: Any, a: Any) -> dict[str, Any]:
    """`v`, `a`, `sv` and `sn` for an NIG and a threshold: numbers, arrays or PyMC variables.

    It takes the parts of a `Belief`, and a threshold `a` on the same scale. The result is a dict
    in which the mean precision is 1, ready for `NIGDM`, `logpdf` or `simulate`.
    """
    given = {"mu": mu, "kappa": kappa, "alpha": alpha, "beta": beta, "a": a}
    # Only PyTensor variables have an owner, and their values cannot be checked yet.
    known = {name: value for name, value in given.items() if not hasattr(value, "owner")}
    Ranges(PARAMETERS).check(known)
    if "alpha" in known and np.any(np.less_equal(alpha, 1)):
        raise InputError(f"alpha must be above 1, so that sn is below 1, not {np.min(alpha):g}.")
    mu, kappa, alpha, beta, a = (
        np.asarray(x) if isinstance(x, list | tuple) else x for x in given.values()
    )
    s = (beta / alpha) ** 0.5
    return {"v": mu / s, "a": a / s, "sv": kappa**-0.5, "sn": alpha**-0.5}


def to_nig(v: Any, sv: Any, sn: Any) -> Belief:
    """The NIG of drift and squared noise, on our scale. `sv` or `sn` of 0 gives infinity."""
    with np.errstate(divide="ignore"):
        return Belief(v, 1 / sv**2, 1 / sn**2, 1 / sn**2)
