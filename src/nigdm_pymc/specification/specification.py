"""`Specification`: everything that a model is, settled once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..errors import InputError, choices, listing
from ..families.family import Family
from ..families.task import Task
from ..likelihood.limits import Ranges, Width
from ..regression.coefficients import Coefficients
from ..regression.predictors import Predictors, build_predictors


@dataclass(frozen=True, eq=False)
class Specification:
    """The compiled posterior, the PyMC model, the simulator, `print` and the saved file read it."""

    family: Family
    trials: pd.DataFrame  # those that enter the likelihood, or a design
    task: Task
    subject: str | None
    fixed: Mapping[str, float]
    coefficients: Coefficients  # of the other parameters, with their formulas, links and priors
    share: Width | None  # a width that is estimated as a share of its widest
    lapse_max: float
    centred: Mapping[str, bool]
    notices: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        given = {*self.fixed, *self.coefficients.regressions}
        return tuple(name for name in self.family.parameters if name in given)

    @property
    def ranges(self) -> Ranges:
        return Ranges(self.family.parameters, self.family.process.ranges.limits)

    def predictors(self, trials: pd.DataFrame, factors: list[str] | None = None) -> Predictors:
        fixed = {**self.fixed, "lapse_max": self.lapse_max}
        return build_predictors(self.coefficients, fixed, trials, factors)

    def own_units(self, values: Mapping[str, Any], maths: Any = np) -> dict[str, Any]:
        """Parameter values, with a share turned into a width if it is among them."""
        if (share := self.share) is None or share.name not in values:
            return dict(values)
        widest = share.widest(values[share.centre.name], maths)
        return {**values, share.name: values[share.name] * widest}

    def sources_of(self, name: str) -> tuple[str, ...]:
        """The parameters from which `own_units` makes this one."""
        return self.share.limit.names if self.share and self.share.name == name else (name,)

    def require_parameter(self, name: str) -> None:
        if name not in self.names:
            raise InputError(f"There is no parameter '{name}'. {choices(name, self.names)}")

    @property
    def predictor_columns(self) -> dict[str, bool]:
        """The columns that the formulas use as predictors, and whether each is categorical."""
        found: dict[str, bool] = {}
        for regression in self.coefficients.regressions.values():
            for use in regression.formula.predictors.values():
                found[use.column] = found.get(use.column, False) or use.categorical
        return found

    @property
    def factor_columns(self) -> list[str]:
        return [*dict.fromkeys(f for block in self.coefficients.blocks for f in block.group.factor)]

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
