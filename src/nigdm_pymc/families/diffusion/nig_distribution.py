"""The Normal-Inverse-Gamma distribution. The last axis of a value is (mean, variance)."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.distributions.transforms import _default_transform
from pymc.logprob.transforms import Transform
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param

from ...likelihood.ranges import Ranges
from ...pymc_backend.distribution import as_double, check_keywords, check_numbers, known_pairs
from ...support.arrays import Tensor
from .nig import Belief
from .parameters import PARAMETERS


class NormalInverseGammaRV(SymbolicRandomVariable):
    """The random variable behind `NormalInverseGamma`."""

    name = "normal_inverse_gamma"
    extended_signature = "[rng],[size],(),(),(),()->[rng],(2)"
    _print_name = ("NIG", "\\operatorname{NIG}")

    @classmethod
    def rv_op(cls, *belief: Tensor, size: Any = None, rng: Any = None) -> Tensor:
        """Draw the variance, and then the mean given that."""
        mu, kappa, alpha, beta = belief
        rng = normalize_rng_param(rng)
        size = normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(*belief, ndims_params=cls.ndims_params)
        drawn = {"size": size, "return_next_rng": True}
        after_gamma, gamma = pt.random.gamma(alpha, scale=1.0, rng=rng, **drawn)
        after_normal, normal = pt.random.normal(rng=after_gamma, **drawn)
        variance = beta / gamma
        value = pt.stack([mu + pt.sqrt(variance / kappa) * normal, variance], axis=-1)
        return cls(inputs=[rng, size, *belief], outputs=[after_normal, value])(rng, size, *belief)


class NormalInverseGamma(pm.Continuous):
    """variance ~ InverseGamma(alpha, beta), and mean | variance ~ Normal(mu, variance/kappa).

    The last axis of a value is (mean, variance), and the parameters are those of a `Belief`.
    """

    rv_type = NormalInverseGammaRV
    rv_op = NormalInverseGammaRV.rv_op

    def __new__(cls, name: str, *arguments: Any, observed: Any = None, **keywords: Any) -> Any:
        known_pairs(observed, "mean, variance")
        return super().__new__(cls, name, *arguments, observed=observed, **keywords)

    @classmethod
    def dist(cls, *, mu: Any, kappa: Any, alpha: Any, beta: Any, **keywords: Any) -> Tensor:
        """The distribution as a variable outside any model, as for `pm.draw` or `pm.logp`."""
        given = Belief(mu, kappa, alpha, beta)._asdict()
        check_keywords(keywords, given)
        check_numbers(given, keywords.get("shape"), Ranges(PARAMETERS))
        belief = [as_double(value) for value in given.values()]
        return super().dist(belief, **keywords)

    def support_point(rv: Tensor, size: Tensor, *belief: Tensor) -> Tensor:
        """Where samplers begin: the mean `mu`, and the variance `beta`/`alpha`."""
        mu, _, alpha, beta = belief
        return pt.stack([pt.full(size, mu), pt.full(size, beta / alpha)], axis=-1)

    def logp(value: Tensor, *belief: Tensor) -> Tensor:
        """The log-density of a (mean, variance), which is −inf unless the variance is above 0."""
        mu, kappa, alpha, beta = belief
        positive = value[..., 1] > 0
        mean = value[..., 0]
        variance = pt.switch(positive, value[..., 1], 1.0)
        normal = 0.5 * (
            pt.log(kappa / (2 * np.pi * variance)) - kappa * (mean - mu) ** 2 / variance
        )
        ratio = beta / variance
        inverse_gamma = alpha * pt.log(ratio) - ratio - pt.gammaln(alpha) - pt.log(variance)
        requirements = Ranges(PARAMETERS).requirements(Belief(*belief)._asdict())
        _, texts, holds = zip(*requirements, strict=True)
        logp = pt.switch(positive, normal + inverse_gamma, -np.inf)
        return check_parameters(logp, *holds, msg="; ".join(texts))


class _Standardised(Transform):
    """Samplers see both parts in units of their own spread, so a narrow NIG makes no funnel."""

    name = "standardised"
    ndim_supp = 1

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        mu, kappa, alpha, beta = inputs[2:]
        mean = value[..., 0]
        variance = value[..., 1]
        parts = [
            (mean - mu) * pt.sqrt(kappa / variance),
            pt.log(variance * alpha / beta) * pt.sqrt(alpha),
        ]
        return pt.stack(parts, axis=-1)

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        mu, kappa, alpha, beta = inputs[2:]
        variance = beta / alpha * pt.exp(value[..., 1] / pt.sqrt(alpha))
        return pt.stack([mu + value[..., 0] * pt.sqrt(variance / kappa), variance], axis=-1)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        _, kappa, alpha, beta = inputs[2:]
        log_variance = pt.log(beta / alpha) + value[..., 1] / pt.sqrt(alpha)
        return 1.5 * log_variance - 0.5 * pt.log(kappa * alpha)


@_default_transform.register(NormalInverseGammaRV)
def _standardise(op: NormalInverseGammaRV, rv: Tensor) -> Transform:
    return _Standardised()
