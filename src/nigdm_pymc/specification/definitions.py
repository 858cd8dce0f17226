"""The argument `define`: new parameters, and the formulas that are arithmetic on them."""

import graphlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.arithmetic import FUNCTIONS, PARAMETER, constant, smooth_in
from ..formulas.defined import defined_parameter
from ..formulas.formula import Formula, columns_in, parse_formula
from ..formulas.nonlinear import Expression, names_in, parse_expression
from ..formulas.syntax import Node
from ..formulas.tokens import NAME, tokens_of
from ..likelihood.ranges import Ranges
from ..support import limits
from ..support.errors import InputError, UnusedKeys, listing
from ..support.limits import require_within
from ..support.parameters import Parameter
from .arguments import as_mapping, is_number
from .specification import Family, all_parameters

# Dimensions of the draws, variables of the PyMC model, and what the likelihood takes besides
_TAKEN = ("chain", "draw", "trial", "trials", "trial_effects", "rt_response", "deadline")
# I() only marks arithmetic among terms, and I is a usual name for an input.
_FUNCTIONS = FUNCTIONS.keys() - {"I"}


@dataclass(frozen=True)
class Definitions:
    """Each of `parameters` is fixed, has an lme4-style formula, or is an expression of others."""

    parameters: dict[str, Parameter]  # a defined one follows the first that names it
    fixed: dict[str, float]
    formulas: dict[str, Formula]
    expressions: dict[str, Expression]

    def _columns_of(self) -> Iterator[tuple[str, str, str]]:
        """Each use of a column: the parameter, its formula and the column."""
        for name, formula in self.formulas.items():
            for column in columns_in(formula.factors.values()):
                yield name, formula.text, column
        for name, expression in self.expressions.items():
            for column in expression.columns:
                yield name, expression.text, column

    @property
    def columns(self) -> list[str]:
        return [column for _, _, column in self._columns_of()]

    def refuse_outcomes(self, outcomes: Collection[str]) -> None:
        for name, text, column in self._columns_of():
            if column in outcomes:
                raise InputError(
                    f"The formula of {name}, '{text}', cannot be used: {column} is what the model "
                    "explains, so it cannot predict."
                )


def _check_names(family: Family, defined: Collection[Any], trials: pd.DataFrame) -> None:
    require_within(limits.DEFINED, len(defined), "define has", "Define fewer.")
    for name in defined:
        if not (isinstance(name, str) and name.isidentifier()):
            raise InputError(
                f"define cannot have the name {name!r}. Use letters, digits and _, with a letter "
                "first."
            )
        if name in all_parameters(family):
            raise InputError(
                f"define cannot have {name}, which the model has already. Give it its formula "
                f"with {name}=, or choose another name, such as {name}0."
            )
        if name in (*family.process.inputs, *_FUNCTIONS, *_TAKEN):
            raise InputError(f"define cannot have {name}, which is in use. Choose another name.")
        if name in trials.columns:
            raise InputError(
                f"{name} is both a column and a defined parameter, so a formula could mean "
                "either. Choose another name in define."
            )


def _unused(names: list[str], texts: Collection[str]) -> UnusedKeys:
    message = f"define has {listing(names)}, which no formula of the model names. "
    # A column's name may hold spaces and dots, so 'k c' is read as one name.
    words = (token.word for text in texts for token in tokens_of(text) if token.kind == NAME)
    joined = [x for x in words if names[0] in x.replace(".", " ").split() and x != names[0]]
    if joined:
        message += f"'{joined[0]}' is read as one name. For a product, put * between its parts."
    else:
        message += f"Use it, as in v='{names[0]} * x', or leave it out."
    return UnusedKeys.of("define", names, message)


def _in_order(own: Collection[str], named: Mapping[str, list[str]]) -> list[str]:
    """The family's parameters, each followed by the defined ones that it needs."""
    order = dict[str, None]()
    waiting = [*own][::-1]
    while waiting:
        name = waiting.pop()
        if name not in order:
            order[name] = None
            waiting += named[name][::-1]
    return [*order]


def _needed_first(named: Mapping[str, list[str]]) -> list[str]:
    try:
        return [*graphlib.TopologicalSorter(named).static_order()]
    except graphlib.CycleError as error:
        circle = " names ".join(error.args[1][::-1])
        raise InputError(
            f"The formulas in define go in a circle: {circle}. To estimate one value, give '1'."
        ) from None


def _fixed(parameter: Parameter, value: Any) -> float:
    if not isinstance(value, int | float | np.number) or isinstance(value, bool):
        raise InputError(
            f"{parameter.name} must be a number, to fix it, or a formula, not {value!r}."
        )
    parameter.check(float(value))
    return float(value)


def _formula(name: str, text: str, trials: pd.DataFrame, is_defined: bool) -> Formula:
    if text.strip() != "1" and is_number(text):
        remedy = f"{{'{name}': {text}}}" if is_defined else f"{name}={text} (--fix {name}={text})"
        raise InputError(
            f"{name} is the text '{text}', which would be a formula. To fix it, give the number: "
            f"{remedy}. '1' estimates one value."
        )
    try:
        formula = parse_formula(name, text, trials)
    except InputError as error:
        raise InputError(f"{error} {_why_not_arithmetic(name, text, is_defined)}".strip()) from None
    if is_defined and _looks_like_a_difference(text):
        raise InputError(
            f"The formula of {name}, '{text}', would remove a term, and not subtract it. "
            f"{_why_not_arithmetic(name, text, True)}"
        )
    return formula


def _looks_like_a_difference(text: str) -> bool:
    """Whether it removes a term other than the intercept or an interaction."""
    words = [*_outer_words(text), "", ""]
    removed = (words[k + 1 : k + 3] for k, word in enumerate(words) if word == "-")
    return any(first != "1" and then != ":" for first, then in removed)


def _outer_words(text: str) -> Iterator[str]:
    """Those that no bracket holds."""
    depth = 0
    for token in tokens_of(text):
        if not depth:
            yield token.word
        if token.word == "(":
            depth += 1
        elif token.word == ")":
            depth -= 1


def _why_not_arithmetic(name: str, text: str, is_defined: bool) -> str:
    """For a text that looks like arithmetic, but names no defined parameter."""
    words = {token.word for token in tokens_of(text)}
    if is_defined and words & {"-", "*", "/", "**", *_FUNCTIONS}:
        return (
            f"Since it names no defined parameter, {name} is a regression, as in lme4. To compute "
            f"it from columns alone, write ({text}) in place of {name} where you use it."
        )
    if words & {"*", "**", *_FUNCTIONS}:
        return "If you meant a nonlinear formula, name its parameters in define= (--define)."
    return ""


def _require_gradients(expressions: Mapping[str, Expression]) -> None:
    """A parameter that acts only through steps leaves the likelihood flat between its jumps."""
    smooth = {name for x in expressions.values() for name in smooth_in(x.root)}
    for x in expressions.values():
        for name in x.estimated:
            if name not in smooth:
                raise InputError(
                    f"In '{x.text}', {name} acts only through a comparison or sign(), which gives "
                    f"no gradient to estimate it by. Make the step smooth: for x > {name}, write "
                    f"expit((x - {name}) / w), with a small number for the width w. Or fix {name}, "
                    "and compare fits at several values."
                )


def read_definitions(
    family: Family, own: Mapping[str, Any], define: Any, trials: pd.DataFrame
) -> Definitions:
    """`own` has what was given for the family's parameters."""
    defined = as_mapping("define", define)
    _check_names(family, defined, trials)
    given = {**own, **defined}
    named = {
        name: names_in(name, text, defined, list(trials.columns)) if isinstance(text, str) else []
        for name, text in given.items()
    }
    needed_first = _needed_first(named)
    order = _in_order(own, named)
    unused = [name for name in defined if name not in order]
    if unused:
        raise _unused(unused, [x for x in given.values() if isinstance(x, str)])
    parameters = {
        n: defined_parameter(n) if n in defined else all_parameters(family)[n] for n in order
    }
    texts = {name: given[name] for name in order if isinstance(given[name], str)}
    fixed = {name: _fixed(parameters[name], given[name]) for name in order if name not in texts}
    formulas = {n: _formula(n, x, trials, n in defined) for n, x in texts.items() if not named[n]}
    Ranges({}, family.process.ranges.constraints).check(fixed)
    known = {n: constant(fixed[n]) if n in fixed else Node(PARAMETER, value=n) for n in defined}
    expressions = {}
    for name in needed_first:
        if named[name]:
            expressions[name] = parse_expression(
                name, texts[name], trials, known, all_parameters(family)
            )
            if name in defined:
                known[name] = expressions[name].root
    _require_gradients({name: x for name, x in expressions.items() if name in own})
    in_order = {name: expressions[name] for name in order if name in expressions}
    return Definitions(parameters, fixed, formulas, in_order)
