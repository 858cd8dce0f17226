"""Coefficients that are easily taken for something else, as a simple effect for a main effect."""

from collections.abc import Iterator

from ..formulas.design_matrix import DesignMatrix
from ..formulas.factors import Factor
from ..formulas.regression import Regression, far_from_zero
from ..specification.specification import Specification
from .hypotheses import Hypothesis


def _factors(design: DesignMatrix, column: int) -> set[Factor]:
    name = next(term.name for term in design.terms if column in term.columns)
    for term in design.saved:
        factors = [factor for factor, _ in term.factors]
        if ":".join(factor.name for factor in factors) == name:
            return set(factors)
    return set()


def _held_fixed(spec: Specification, design: DesignMatrix, own: set[Factor]) -> Iterator[str]:
    """Where the predictors stand that a term interacts with. For an intercept, only if far off."""
    partners = []
    for term in design.saved:
        factors = [factor for factor, _ in term.factors]
        if own < {*factors}:
            partners += [factor for factor in factors if factor not in own]
    for factor in dict.fromkeys(partners):
        if factor.is_categorical:
            if own and factor.contrast[0] == "Treatment":
                yield f"{factor.name} is at its baseline"
        elif own or (factor.name in design.columns and far_from_zero(spec.rows[factor.name])):
            yield f"{factor.name} is 0"


def _lacks_its_link(hypothesis: Hypothesis, regression: Regression, column: int) -> bool:
    """Whether a baseline stands alone against a number, which is then likely in own units."""
    alone = len(hypothesis.indices) == 1 and not hypothesis.calls_a_function
    return alone and regression.link != "identity" and column in regression.fixed_effects.baseline


def cautions(spec: Specification, hypothesis: Hypothesis) -> Iterator[str]:
    coefficients = spec.coefficients
    for name, regression in coefficients.regressions.items():
        if regression.is_bare:
            continue
        design = regression.fixed_effects
        indices = coefficients.fixed_effects[name].tolist()
        named = {k: _factors(design, k) for k, x in enumerate(indices) if x in hypothesis.indices}
        for column, own in named.items():
            label = coefficients.labels[indices[column]]
            if _lacks_its_link(hypothesis, regression, column):
                yield f"{label} is on the {regression.link} scale, and not in {name}'s own units."
            adds_the_rest = any(own < other for other in named.values())
            where = " and ".join(_held_fixed(spec, design, own))
            if where and not adds_the_rest:
                yield (
                    f"{label} holds only where {where}. contrast() and parameters() average over "
                    "other predictors."
                )
