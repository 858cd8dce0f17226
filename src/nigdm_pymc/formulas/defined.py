"""A parameter that the user defines. All that is known of its size comes from its prior."""

import math
from dataclasses import replace

import numpy as np

from ..support.parameters import Parameter
from .design_matrix import Term
from .links import REACH, to_link, to_own
from .prior_keys import GivenPriors
from .priors import ONE_SD_APART, Prior
from .regression import Regression

_SPREAD = 0.5  # the scale of the prior on an SD between subjects, as a share of the baseline's
# Exactly at the middle, two factors of a product could both be 0, and neither have a gradient.
_START = 0.501


def defined_parameter(name: str) -> Parameter:
    return Parameter(
        name, "a defined parameter", -math.inf, math.inf, is_defined=True, effect=0.0, spread=0.0
    )


def _prior_of(term: Term, regression: Regression, given: GivenPriors, bare_name: str) -> Prior:
    name = bare_name if regression.is_bare else f"{regression.parameter.name}_{term.name}"
    element = f"[{term.labels[0]}]" if term.labels else ""
    return given.choose(name.replace("/", "÷"), element, None, False, bare_name).prior


def _spread_of_slopes(regression: Regression, given: GivenPriors) -> float:
    """With no baseline, the prior of the first coefficient says how large the parameter is."""
    design = regression.fixed_effects
    if not (regression.random_terms and design.terms):
        return 0.0
    width = _prior_of(design.terms[0], regression, given, "").density.width
    return _SPREAD * width * float(design.centring(move=False).sizes[0])


def with_scales(regression: Regression, given: GivenPriors) -> Regression:
    """A defined parameter gets a start and defaults that suit the prior of its baseline."""
    parameter = regression.parameter
    design = regression.fixed_effects
    link = regression.link
    if not parameter.is_defined:
        return regression
    lower, upper = REACH[link]
    parameter = replace(parameter, link=link, lower=lower, upper=upper)
    if not design.baseline:
        return replace(
            regression, parameter=replace(parameter, spread=_spread_of_slopes(regression, given))
        )
    term = next(term for term in design.terms if term.columns == design.baseline)
    prior = _prior_of(term, regression, given, parameter.name)
    density = prior.density
    shares = np.array([_START, *ONE_SD_APART])
    if prior.own_units or regression.is_bare:
        cut = replace(density, lower=max(density.lower, lower), upper=min(density.upper, upper))
        if cut.lower >= cut.upper or cut.mass < 1e-6:  # which `Coefficients` goes on to refuse
            return replace(regression, parameter=parameter)
        start, low, high = to_link(link, cut.quantile(shares))
    else:
        start, low, high = density.quantile(shares)
    effect = float(high - low) / 2
    parameter = replace(
        parameter, start=float(to_own(link, start)), effect=effect, spread=_SPREAD * effect
    )
    return replace(regression, parameter=parameter)
