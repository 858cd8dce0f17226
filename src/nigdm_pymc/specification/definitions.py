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
from ..formulas.nonlinear import Expression, Vocabulary, names_in, parse_expression
from ..formulas.syntax import Node
from ..formulas.tokens import NAME, tokens_of
from ..learning.rule import OF_THE_OPTION, Rule
from ..likelihood.ranges import Ranges
from ..support import limits
from ..support.errors import InputError, UnusedKeys, listing
from ..support.limits import require_within
from ..support.parameters import Parameter
from .arguments import as_mapping, is_number
from .formulas_in_time import check_names_of_time, check_uses_of_time, time_in
from .specification import Family, all_parameters
from .written_rules import WrittenRule, with_rule_behind

# Dimensions of the draws, variables of the PyMC model, and what the likelihood takes besides
_TAKEN = ("chain", "draw", "trial", "trials", "trial_effects", "rt_response", "deadline")
# These are usual names of parameters too, and a model that defines one does without the function.
_FUNCTIONS = FUNCTIONS.keys() - {"I", "Phi"}


@dataclass(frozen=True)
class Definitions:
    """Each of `parameters` is fixed, has an lme4-style formula, or is an expression of others."""

    parameters: dict[str, Parameter]  # a defined one follows the first that names it
    fixed: dict[str, float]
    formulas: dict[str, Formula]
    expressions: dict[str, Expression]
    rule: Rule | None = None

    def uses_of_columns(self) -> Iterator[tuple[str, str, str]]:
        """Each use of a column: the parameter, its formula and the column."""
        for name, formula in self.formulas.items():
            for column in columns_in(formula.factors.values()):
                yield name, formula.text, column
        for name, expression in self.expressions.items():
            for column in expression.columns:
                yield name, expression.text, column

    @property
    def columns(self) -> list[str]:
        return [column for _, _, column in self.uses_of_columns()]

    def columns_behind(self, names: Collection[str]) -> tuple[str, ...]:
        """The predictors and grouping factors on which those parameters depend."""
        computed = [self.expressions[name] for name in names if name in self.expressions]
        sources = {*names, *(name for x in computed for name in x.estimated)}
        columns = [column for name, _, column in self.uses_of_columns() if name in sources]
        terms = (x for n, f in self.formulas.items() if n in sources for x in f.random_terms)
        return tuple(dict.fromkeys([*columns, *(name for x in terms for name in x.factor)]))

    def refuse_outcomes(self, outcomes: Collection[str]) -> None:
        for name, text, column in self.uses_of_columns():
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


def _require_gradients(expressions: Mapping[str, Expression], rule: Rule | None) -> None:
    """A parameter that acts only through steps leaves the likelihood flat between its jumps."""
    smooth = {name for x in expressions.values() for name in smooth_in(x.root)}
    if rule is not None and any(smooth & {*x.learnt} for x in expressions.values()):
        smooth |= {name for root in rule.roots for name in smooth_in(root)}
    for x in expressions.values():
        for name in x.estimated:
            if name not in smooth:
                where = f"'{x.text}'" if name in x.operands else f"the rule behind '{x.text}'"
                raise InputError(
                    f"In {where}, {name} acts only through a comparison or sign(), which gives "
                    f"no gradient to estimate it by. Make the step smooth: for x > {name}, write "
                    f"expit((x - {name}) / w), with a small number for the width w. Or fix {name}, "
                    "and compare fits at several values."
                )


class _Reader:
    """It parses the formulas that are arithmetic, each after those that it names."""

    def __init__(
        self,
        family: Family,
        given: Mapping[str, Any],
        defined: Collection[str],
        trials: pd.DataFrame,
    ) -> None:
        self._others = all_parameters(family)
        self._time = time_in(family)
        self._given = given
        self._defined = defined
        self._trials = trials
        self.named = {name: self._names_in(name, defined) for name in given}
        self._needed_first = _needed_first(self.named)

    def _names_in(self, name: str, names: Collection[str]) -> list[str]:
        text = self._given[name]
        return names_in(name, text, names, [*self._trials]) if isinstance(text, str) else []

    def _leaf(self, name: str) -> Node:
        value = self._given[name]
        if isinstance(value, str):
            return Node(PARAMETER, value=name)
        return constant(_fixed(defined_parameter(name), value))

    def expressions(
        self, names: Collection[str], vocabulary: Vocabulary, marks: Collection[str]
    ) -> tuple[dict[str, Expression], dict[str, Node]]:
        """Of those parameters, and what each name then stands for.

        A formula is arithmetic if it names a defined parameter, time or one of the `marks`.
        """
        marks = [*marks, *self._time]
        known = self._time | {name: Node(PARAMETER, value=name) for name in vocabulary.learnt}
        known |= {name: self._leaf(name) for name in self._defined}
        expressions = {}
        for name in self._needed_first:
            if name in names and (self.named[name] or (marks and self._names_in(name, marks))):
                expressions[name] = parse_expression(
                    name, self._given[name], self._trials, known, self._others, vocabulary
                )
                if name in self._defined:
                    known[name] = expressions[name].root
        return expressions, known

    def rule(self, written: WrittenRule) -> tuple[Rule, dict[str, Expression]]:
        """With the expressions that it names. In those too, its words hide columns."""
        columns = [*self._trials]
        words = written.words(self._defined, columns)
        names = _in_order(written.parameters(self._defined, columns), self.named)
        marks = [*written.names, *(x for x in words if x in (*OF_THE_OPTION, "received"))]
        expressions, known = self.expressions(names, written.in_updates(words), marks)
        return written.rule(self._trials, known, words, self._others), expressions


def read_definitions(
    family: Family,
    own: Mapping[str, Any],
    define: Any,
    trials: pd.DataFrame,
    written: WrittenRule | None = None,
) -> Definitions:
    """`own` has what was given for the family's parameters."""
    defined = as_mapping("define", define)
    _check_names(family, defined, trials)
    check_names_of_time(family, own, defined, trials)
    given = {**own, **defined}
    reader = _Reader(family, given, defined, trials)
    rule = None
    expressions: dict[str, Expression] = {}
    of_rule = []
    if written is not None:
        taken = (*all_parameters(family), *family.process.inputs, *_FUNCTIONS, *_TAKEN)
        written.check_names(defined, [*trials], taken)
        rule, expressions = reader.rule(written)
        of_rule = written.parameters(defined, [*trials])
    order = _in_order([*own, *of_rule], reader.named)
    unused = [name for name in defined if name not in order]
    if unused:
        raise _unused(unused, [x for x in given.values() if isinstance(x, str)])
    parameters = {
        n: defined_parameter(n) if n in defined else all_parameters(family)[n] for n in order
    }
    texts = {name: given[name] for name in order if isinstance(given[name], str)}
    fixed = {name: _fixed(parameters[name], given[name]) for name in order if name not in texts}
    Ranges({}, family.process.ranges.constraints).check(fixed)
    marks = written.names if written else []
    words = [x for x in rule.words if x not in trials] if rule else []
    vocabulary = written.in_formulas(words) if written else Vocabulary()
    in_formulas, _ = reader.expressions(_in_order(own, reader.named), vocabulary, marks)
    expressions |= in_formulas
    if written is not None and rule is not None:
        for name in own.keys() & expressions.keys():
            written.check_formula(expressions[name])
        expressions = {name: with_rule_behind(x, rule) for name, x in expressions.items()}
    linear = (name for name in texts if name not in expressions)
    formulas = {name: _formula(name, texts[name], trials, name in defined) for name in linear}
    of_family = {name: x for name, x in expressions.items() if name in own}
    check_uses_of_time(family, of_family, rule, trials)
    _require_gradients(of_family, rule)
    in_order = {name: expressions[name] for name in order if name in expressions}
    return Definitions(parameters, fixed, formulas, in_order, rule)
