"""`Specification`: everything that a model is, settled once."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..formulas.coefficients import Coefficients
from ..formulas.nonlinear import Expression
from ..formulas.predictors import Predictors, build_predictors
from ..likelihood.process import Process
from ..likelihood.ranges import Ranges, Width
from ..likelihood.task import Task
from ..support.arrays import Floats
from ..support.errors import InputError, choices, listing
from ..support.parameters import Parameter
from .design import Experiment
from .family import Family
from .rows import rows_of


@dataclass(frozen=True, eq=False)
class Specification(Experiment):
    """The compiled posterior, the PyMC model, the simulator, `print` and the saved file read it."""

    family: Family
    trials: pd.DataFrame  # those that enter the likelihood, or a design
    task: Task
    subject: str | None
    parameters: Mapping[str, Parameter]  # the family's and the defined, in the order of results
    fixed: Mapping[str, float]
    expressions: Mapping[str, Expression]  # the parameters that are arithmetic on defined ones
    coefficients: Coefficients  # of the other parameters, with their formulas, links and priors
    share: Width | None  # a width that is estimated as a share of its widest
    lapse_max: float
    centred: Mapping[str, bool]
    written: Mapping[str, Any]  # the arguments that a default completed, as they were given
    notices: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.parameters)

    @property
    def in_results(self) -> list[str]:
        return [
            name
            for name, p in self.parameters.items()
            if not (p.is_extra and self.fixed.get(name) == p.neutral)
        ]

    @property
    def defined(self) -> list[str]:
        return [name for name, parameter in self.parameters.items() if parameter.is_defined]

    @property
    def process(self) -> Process:
        return self.family.process

    def given(self, name: str) -> str | float:
        """A parameter's formula, or its fixed value."""
        if regression := self.coefficients.regressions.get(name):
            return regression.formula.text
        return self.expressions[name].text if name in self.expressions else self.fixed[name]

    def as_arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Something for each parameter, with that of the defined ones under `define`."""
        own = {name: x for name, x in given.items() if name not in self.defined}
        return own | ({"define": {x: given[x] for x in self.defined}} if self.defined else {})

    @property
    def ranges(self) -> Ranges:
        return Ranges(self.family.all_parameters, self.family.process.ranges.limits)

    def rows_of(self, trials: pd.DataFrame) -> pd.DataFrame:
        """What formulas are computed on: the trials, or a row for each of their accumulators."""
        used = [*self.predictor_columns, *self.factor_columns, *filter(None, [self.subject])]
        return rows_of(self.family, self.task, trials, used)

    @functools.cached_property
    def design(self) -> pd.DataFrame:
        """The rows of the model's own trials."""
        return self.rows_of(self.trials)

    @functools.cached_property
    def added_columns(self) -> list[str]:
        """Those of the rows that the trials lack."""
        return [*self.family.added_columns(self.trials.head(0), self.task)]

    @property
    def columns(self) -> pd.DataFrame:
        """An empty table, in which to look up a column of the trials or of their rows."""
        return pd.DataFrame(columns=[*self.trials.columns, *self.added_columns])

    def predictors(self, rows: pd.DataFrame, factors: list[str] | None = None) -> Predictors:
        fixed = {**self.fixed, "lapse_max": self.lapse_max}
        return build_predictors(self.coefficients, fixed, self.expressions, rows, factors)

    def caution(self, vectors: Floats) -> str:
        """The family's, about a reported vector or the median of several."""

        def values() -> dict[str, Any]:  # most families never ask
            median = np.median(vectors.reshape(-1, vectors.shape[-1]), axis=0)
            return self.predictors(self.design).values(median)

        return self.family.caution(self.trials, self.task, values)

    def cells_of(self, names: Iterable[str]) -> int:
        """How many distinct combinations of values those parameters take on the trials."""
        return len(self.predictors(self.design).only([*names]).distinct_rows(len(self.design))[0])

    def own_units(self, values: Mapping[str, Any], maths: Any = np) -> dict[str, Any]:
        """Parameter values, with a share turned into a width if it is among them."""
        if (share := self.share) is None or share.name not in values:
            return dict(values)
        widest = share.widest(values[share.centre.name], maths)
        return {**values, share.name: values[share.name] * widest}

    def sources_of(self, name: str) -> tuple[str, ...]:
        """The parameter, and those from which its value in its own units is computed."""
        own = self.share.limit.names if self.share and self.share.name == name else (name,)
        named = (
            x for each in own if each in self.expressions for x in self.expressions[each].estimated
        )
        return tuple(dict.fromkeys([*own, *named]))

    def columns_of(self, name: str) -> dict[str, bool]:
        """The predictors in a parameter's own formula, and whether each is categorical."""
        if regression := self.coefficients.regressions.get(name):
            return regression.formula.columns
        return self.expressions[name].columns if name in self.expressions else {}

    def depends_on(self, parameter: str) -> set[str]:
        """The predictors and grouping factors on which a parameter depends, in its own units."""
        names = self.sources_of(parameter)
        blocks = [block for block in self.coefficients.blocks if block.parameter in names]
        factors = {column for block in blocks for column in block.group.factor}
        return factors | {column for name in names for column in self.columns_of(name)}

    def require_parameter(self, name: str) -> None:
        if name not in self.names:
            raise InputError(f"There is no parameter '{name}'. {choices(name, self.names)}")

    @property
    def predictor_columns(self) -> dict[str, bool]:
        """The columns that the formulas use as predictors, and whether each is categorical."""
        found: dict[str, bool] = {}
        for name in self.parameters:
            for column, categorical in self.columns_of(name).items():
                found[column] = found.get(column, False) or categorical
        return found

    @property
    def factors(self) -> list[tuple[str, ...]]:
        return [*dict.fromkeys(block.group.factor for block in self.coefficients.blocks)]

    @property
    def outdated(self) -> list[str]:
        """The parameters whose design is a saved fit's, and not what their formula means."""
        regressions = self.coefficients.regressions.items()
        return [name for name, r in regressions if any(design.outdated for design in r.designs)]

    @property
    def outdated_notice(self) -> str:
        formulas = (f"{n}='{self.coefficients.regressions[n].formula.text}'" for n in self.outdated)
        return (
            f"An earlier release built the design of {listing(formulas)} wrongly, and this model "
            f"keeps that design. Make a new {self.family.kind} of the same trials, and fit it "
            "again."
        )

    def with_outcomes(self, trials: pd.DataFrame) -> Self:
        """The same, for what a simulation gave. Nothing is built or checked again."""
        trials = trials.copy()
        trials.attrs.pop("truth", None)
        return replace(self, trials=trials)

    def whole_runs(self) -> Self:
        return replace(self, family=self.family.whole_runs())
