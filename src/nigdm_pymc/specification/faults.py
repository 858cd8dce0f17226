"""Saying on which trial an expression leaves its parameter's range, and why it may have."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..formulas.links import to_own
from ..formulas.nonlinear import Expression
from ..learning.agents import ImpossibleRun
from ..likelihood.input_maps import EVERY, Compiled, InputMap, Layout, Named, Selection
from ..support.arrays import Floats, Values
from ..support.errors import InputError, listing
from ..support.levels import label
from .specification import Specification, all_parameters

_NO_NUMBER = (
    "Avoid division by 0, the log of 0, and the log, root or estimated power of a negative number: "
    "for x**g, write sign(x) * abs(x)**g."
)
_DRAWS_TRIED = 100
_FURTHER = 0.1
_OUT_OF_RANGE = (
    "Give its defined parameters priors and links that keep it in range, or put it inside exp() "
    "or expit()."
)


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else label(value)


def _where(x: Expression, values: Values, trials: pd.DataFrame, row: int) -> str:
    own = {name: trials[name].iloc[row] for name in x.columns}
    own |= {name: np.broadcast_to(values[name], len(trials))[row] for name in x.operands}
    own |= {"time": 0} if x.is_in_time else {}
    where = listing(f"{name} is {_shown(value)}" for name, value in own.items())
    return f"in row {trials.index[row]}{', where ' if where else ''}{where}"


class _Demand(NamedTuple):
    """What a parameter must satisfy, in words, and where it does."""

    text: str
    holds: Any
    is_of_the_time: bool = False


def _demands(spec: Specification, name: str, values: Values, latest_t: Any) -> Iterator[_Demand]:
    parameter = spec.parameters[name]
    yield _Demand(f"{name} must be {parameter.range}", parameter.allows(values[name]))
    for text, names, holds in spec.ranges.constraints:
        if name in names and {*names} <= values.keys():
            yield _Demand(text, holds(*(values[each] for each in names)))
    if name == "t":
        yield _Demand("t must lie below the response time", ~(values["t"] >= latest_t), True)


def _overflow(spec: Specification, values: Values) -> str:
    """What is learnt is all NaN if a variable overflowed anywhere."""
    learning = spec.learning
    if learning is None:
        return ""
    learnt = (values[name] for name in learning.learner.outputs if name in values)
    return learning.fault(values) if any(np.isnan(x).all() for x in learnt) else ""


def expression_fault(
    spec: Specification, values: Values, trials: pd.DataFrame, latest_t: Any = np.inf
) -> str:
    """For one vector's values, the first fault, or nothing. `latest_t` is by trial."""
    if fault := _overflow(spec, values):
        return fault
    for name, x in spec.expressions.items():
        if name not in values:  # it names what is learnt, which is not known yet
            continue
        for text, holds, is_of_the_time in _demands(spec, name, values, latest_t):
            if np.all(holds):
                continue
            row = int(np.argmin(np.broadcast_to(holds, len(trials))))
            value = np.broadcast_to(values[name], len(trials))[row]
            start = f"{name} = '{x.text}'"
            where = _where(x, values, trials, row)
            if not np.isfinite(value):
                return f"{start} is not a finite number {where}. {_NO_NUMBER}"
            if is_of_the_time:
                text += f", {trials['rt'].iloc[row]:.4g}, unless lapse allows for guesses"
            return f"{start} is {value:.4g} {where}, but {text}. {_OUT_OF_RANGE}"
    return ""


def fault_beyond(spec: Specification, vectors: Floats) -> str:
    """The fault that several draws would have, if they lay a little further from their mean."""
    if not any(np.isfinite(spec.parameters[name].lower) for name in spec.expressions):
        return ""
    c = spec.coefficients
    predictors = spec.predictors(spec.rows)
    draws = c.working(vectors).reshape(-1, c.size)
    some = draws[:: -(-len(draws) // _DRAWS_TRIED)]
    moved = some + _FURTHER * (some - draws.mean(axis=0))
    for k, scalar in enumerate(c.scalars):  # the sampler never meets the end of a prior
        own = to_own(scalar.link, moved[:, k])
        outside = (own <= scalar.density.lower) | (own >= scalar.density.upper)
        moved[outside, k] = some[outside, k]
    values = (spec.own_units(predictors.values(c.reported(x))) for x in moved)
    faults = filter(None, (expression_fault(spec, x, spec.rows) for x in values))
    return next(itertools.islice(faults, 1, None), "")


def require_in_range(spec: Specification, values: Values, trials: pd.DataFrame) -> None:
    if fault := _overflow(spec, values):
        raise InputError(f"At these values, {fault}")
    if fault := expression_fault(spec, values, trials):
        raise InputError(fault)
    spec.ranges.check(values)


@dataclass(frozen=True, eq=False)
class InRange(InputMap):
    """In a simulation it refuses learnt parameters that are out of range, as they arise."""

    spec: Specification

    def apply(self, values: Named, rows: Selection = EVERY) -> dict[str, Any]:
        spec = self.spec
        own = dict(values)
        if spec.share and spec.is_learnt(spec.share.name):
            own = spec.own_units(own)
        if not spec.ranges.allow({name: own[name] for name in self._changing}):
            try:
                require_in_range(spec, own, spec.rows.iloc[rows])
            except InputError as error:
                raise ImpossibleRun(f"In a simulated run, {error}") from None
        return own

    @functools.cached_property
    def _changing(self) -> set[str]:
        """With those that limit them."""
        names = {*filter(self.spec.is_learnt, all_parameters(self.spec.family).keys())}
        limits = [x.names for x in self.spec.ranges.constraints if names & {*x.names}]
        return names.union(*limits) & {*self.spec.names}

    def compiled(self, layout: Layout) -> Compiled:
        return Compiled(layout)
