"""Coefficients that are easily taken for something else, as a simple effect for a main effect."""

import ast
from collections.abc import Iterator

from ..formulas.design_matrix import DesignMatrix
from ..formulas.factors import Factor
from ..formulas.regression import Regression, far_from_zero
from ..specification.specification import Specification
from .hypotheses import Hypothesis


def _factors(design: DesignMatrix, column: int) -> set[Factor]:
    name = next(term.name for term in design.terms if column in term.columns)
    terms = ([factor for factor, _ in term.factors] for term in design.saved)
    return next(({*x} for x in terms if ":".join(f.name for f in x) == name), set())


def _held_fixed(spec: Specification, design: DesignMatrix, own: set[Factor]) -> Iterator[str]:
    """Where the predictors stand that a term interacts with. For an intercept, only if far off."""
    terms = ([factor for factor, _ in term.factors] for term in design.saved)
    for factor in dict.fromkeys(f for term in terms if own < {*term} for f in term if f not in own):
        if factor.is_categorical:
            if own and factor.contrast[0] == "Treatment":
                yield f"{factor.name} is at its baseline"
        elif own or (factor.name in design.columns and far_from_zero(spec.rows[factor.name])):
            yield f"{factor.name} is 0"


def _lacks_its_link(hypothesis: Hypothesis, regression: Regression, column: int) -> bool:
    """Whether a baseline stands alone against a number, which is then likely in own units."""
    has_call = any(isinstance(node, ast.Call) for node in ast.walk(hypothesis.difference))
    alone = len(hypothesis.indices) == 1 and not has_call
    return alone and regression.link != "identity" and column in regression.fixed_effects.baseline


def cautions(spec: Specification, hypothesis: Hypothesis) -> Iterator[str]:
    c = spec.coefficients
    for name, regression in c.regressions.items():
        design = regression.fixed_effects
        indices = c.fixed_effects[name].tolist()
        named = {k: _factors(design, k) for k, x in enumerate(indices) if x in hypothesis.indices}
        if not regression.is_bare:
            for column, own in named.items():
                label = c.labels[indices[column]]
                if _lacks_its_link(hypothesis, regression, column):
                    yield (
                        f"{label} is on the {regression.link} scale, and not in {name}'s own units."
                    )
                adds_the_rest = any(own < other for other in named.values())
                if not adds_the_rest and (where := " and ".join(_held_fixed(spec, design, own))):
                    yield (
                        f"{label} holds only where {where}. contrast() and parameters() average "
                        "over other predictors."
                    )
