"""`Specification`, which is all that a model is, and `Family`, which is what differs by its kind.

Each refers to the other. docs/architecture.md says how to add a family.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..formulas.coefficients import Coefficients
from ..formulas.nonlinear import Expression
from ..formulas.predictors import Learnt, Predictors, build_predictors
from ..learning.learner import Learner
from ..learning.learning_map import LearningMap
from ..likelihood.expressions import NonlinearFormulas
from ..likelihood.input_maps import EVERY, InputMap, Selection, rows_in
from ..likelihood.process import Process
from ..likelihood.ranges import Ranges, Width
from ..likelihood.signs import stimulus_coding
from ..likelihood.task import Task
from ..support.arrays import Floats, Values
from ..support.errors import InputError, Notice, choices, listing
from ..support.parameters import CONTAMINANTS, SHARED_PARAMETERS, Parameter, some_of
from ..trials.ratings import Ratings
from ..trials.trials import Trials
from .design import Design
from .family_records import OWN_PARAMETERS, Advice, Description, Parameterisation, TrialEffects
from .rows import table_of_rows


class Family(ABC):
    """A kind of model, as a frozen dataclass whose fields are the model's own arguments.

    It must give the first four members. The others suit independent trials of its process.
    """

    kind: str  # the name of its model's class, under which a fit is saved

    @property
    @abstractmethod
    def process(self) -> Process:
        """One trial's decision."""

    @property
    @abstractmethod
    def parameters(self) -> Mapping[str, Parameter]:
        """What a model fixes or estimates, in the order in which results show it."""

    @abstractmethod
    def describe(self, spec: "Specification") -> Description: ...

    def record(self) -> dict[str, Any]:
        """Its own arguments, in a form fit for JSON."""
        return {}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls()

    def defaults(self, given: Mapping[str, Any]) -> Mapping[str, str | float | None]:
        """What stands for the parameters that are given as None, or that `record` has."""
        return {}

    @property
    def baseline(self) -> tuple[str, str] | None:
        """If a column of conditions enters the model without a formula: it, and its first level."""
        return None

    def fitting(self, fitted: Trials, whole: Trials, task: Task) -> Self:
        """The family for those trials of a table that enter the likelihood."""
        return self

    def input_maps(self, trials: Trials, task: Task, is_new: bool) -> Sequence[InputMap]:
        """From `parameters` to the process's inputs, on some fitted trials or on new ones."""
        return stimulus_coding(self.process, trials.table, task)

    def check(self, spec: "Specification") -> None:
        """Refuse, or give a notice of, a model that does not suit this family."""
        return

    def advise(self, spec: "Specification", values: Values) -> Advice:
        """About estimates that give the parameters those values on the model's rows."""
        return Advice()

    @property
    def forms(self) -> Mapping[str, Parameterisation | str]:
        """What `form=` may name. A text says why a name is refused."""
        return OWN_PARAMETERS

    @property
    def trial_effects(self) -> TrialEffects | str:
        """A text says why there are none."""
        return "This model has no trial_estimates."


class FamilyInTime(Family):
    """One in which the formulas of some parameters may name `time`, the decision time so far.

    Outside its process, such a parameter has the value with which a decision begins.
    """

    in_time: tuple[str, ...]  # those parameters

    @abstractmethod
    def curve_maps(self, spec: "Specification") -> Sequence[InputMap]:
        """They hand those formulas to the process, before the family's other maps."""

    @abstractmethod
    def with_finer_grid(self) -> Self | None:
        """The same with a more accurate likelihood, unless this is the most accurate."""


class FamilyWithRatings(Family):
    """One whose responses come with a rating."""

    ratings: Ratings


def all_parameters(family: Family) -> dict[str, Parameter]:
    """Its own, and the contaminants that every family has."""
    return {**family.parameters, **some_of(SHARED_PARAMETERS, *CONTAMINANTS)}


@dataclass(frozen=True, eq=False)
class Specification(Design):
    """The compiled posterior, the PyMC model, the simulator, `print` and the saved file read it."""

    family: Family
    trials: Trials  # those that enter the likelihood, or a design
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
    notices: tuple[Notice, ...] = ()
    is_new: bool = False  # the trials are only to be predicted, and were not fitted
    whole_runs: bool = False  # simulated trials follow from simulated responses, not recorded ones
    learner: Learner | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.parameters)

    @property
    def in_results(self) -> list[str]:
        """All but the contaminants that the model lacks."""
        lacking = {*CONTAMINANTS} - {*self.task.contaminants}
        return [name for name in self.parameters if name not in lacking]

    @property
    def regressed(self) -> list[str]:
        """Those that are estimated, and have one value in each condition."""
        return [name for name in self.coefficients.regressions if not self.is_learnt(name)]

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
        return Ranges(all_parameters(self.family), self.process.ranges.constraints)

    @functools.cached_property
    def input_maps(self) -> Sequence[InputMap]:
        """From the family's parameters on these trials, with its own rule if it has one."""
        if isinstance(self.family, FamilyInTime):
            return [*self.family.curve_maps(self), *self._family_maps]
        if self.learning is None or not (decision := self.learning.learner.decision):
            return self._family_maps
        stages = (Predictors({}, {}, [], formulas, {}) for formulas in decision)
        formulas = [NonlinearFormulas(stage, len(self.trials)) for stage in stages]
        return [self.learning, *formulas, *self._family_maps]

    @functools.cached_property
    def _family_maps(self) -> Sequence[InputMap]:
        return self.family.input_maps(self.trials, self.task, self.is_new)

    @functools.cached_property
    def learning(self) -> LearningMap | None:
        if self.learner is None:
            return None
        is_race = rows_in(self._family_maps) is not None
        return LearningMap(self.learner, self.trials, self.task, is_race)

    def learnt_formulas(self, predictors: Predictors) -> list[InputMap]:
        """A rule that the user wrote, and the formulas that name what it learns."""
        if self.learning is None or self.learning.learner.written is None:
            return []
        needed = predictors.only([*filter(self.learns, all_parameters(self.family))])
        formulas = [NonlinearFormulas(needed, len(self.rows))] if needed.expressions else []
        return [self.learning, *formulas]

    def learns(self, name: str) -> bool:
        """Whether a parameter's formula names what is learnt."""
        return name in self.expressions and bool(self.expressions[name].learnt)

    def is_learnt(self, name: str) -> bool:
        """Whether its value in its own units follows from the trials before."""
        return any(map(self.learns, self.sources_of(name)))

    def is_in_time(self, name: str) -> bool:
        """Whether a parameter's formula names `time`."""
        return name in self.expressions and self.expressions[name].is_in_time

    def has_one_value(self, name: str) -> bool:
        """In each condition."""
        return not (self.is_learnt(name) or self.is_in_time(name))

    def whole_chain(self, predictors: Predictors) -> list[InputMap]:
        """From the values of the linear predictors, on `rows`, to the inputs of the process."""
        needed = predictors.only([x for x in all_parameters(self.family) if not self.learns(x)])
        nonlinear = [NonlinearFormulas(needed, len(self.rows))] if needed.expressions else []
        return [*nonlinear, *self.learnt_formulas(predictors), *self.input_maps]

    @property
    def sequences(self) -> tuple[str, ...] | None:
        """If trials depend on those before them, the columns that tell such sequences apart."""
        return tuple(self.learner.bandit.runs) if self.learner else None

    @functools.cached_property
    def rows(self) -> pd.DataFrame:
        """What formulas are computed on: the trials, or the rows that an input map gives them."""
        used = [*self.predictor_columns, *self.factor_columns, *filter(None, [self.subject])]
        return table_of_rows(rows_in(self.input_maps), self.trials, self.with_sources(used))

    @property
    def derived_columns(self) -> dict[str, Sequence[str]]:
        """The predictors that an input map derives from other columns, each with those."""
        rows = rows_in(self.input_maps)
        derived = {} if rows is None else rows.derived
        return {name: x for name, x in derived.items() if name in self.predictor_columns}

    def with_sources(self, columns: Iterable[str]) -> list[str]:
        """Those columns, and the ones from which any of them is derived."""
        derived = self.derived_columns
        return [*dict.fromkeys(x for name in columns for x in (name, *derived.get(name, ())))]

    @property
    def first_rows(self) -> Selection:
        """One of `rows` for each trial."""
        rows = rows_in(self.input_maps)
        return EVERY if rows is None else rows.first

    @property
    def trial_of_rows(self) -> Selection:
        rows = rows_in(self.input_maps)
        return EVERY if rows is None else rows.trial

    @property
    def added_columns(self) -> list[str]:
        """Those of the rows that the trials lack."""
        rows = rows_in(self.input_maps)
        return [] if rows is None else [*rows.columns]

    @functools.cached_property
    def columns(self) -> pd.DataFrame:
        """An empty table, in which to look up a column of the trials or of their rows."""
        return pd.DataFrame(columns=[*dict.fromkeys([*self.table.columns, *self.added_columns])])

    def on_trials(self, trials: Trials, is_new: bool = False) -> Self:
        """The same model on some of its trials, or on new ones. Nothing is built or checked."""
        return replace(self, trials=trials, is_new=is_new)

    def predictors(self, rows: pd.DataFrame, factors: list[str] | None = None) -> Predictors:
        """What is learnt is known only on the model's own `rows`."""
        fixed = {**self.fixed, "lapse_max": self.lapse_max}
        built = build_predictors(self.coefficients, fixed, self.expressions, rows, factors)
        if self.learning is None or self.learning.learner.written is None or rows is not self.rows:
            return built
        parameters = {name: built.estimated[name] for name in self.learning.rule.parameters}
        return replace(built, learnt=Learnt(self.learning.learnt, parameters, np.arange(len(rows))))

    def advice(self, vector: Floats) -> Advice:
        """The family's, about a reported vector."""
        return self.family.advise(self, self.predictors(self.rows).values(vector))

    def form(self, name: str) -> Parameterisation:
        forms = self.family.forms
        known = [key for key, form in forms.items() if not isinstance(form, str)]
        unknown = f"form cannot be {name!r} for this model. {choices(name, known)}"
        if isinstance(form := forms.get(str(name), unknown), str):
            raise InputError(form)
        return form

    @property
    def trial_effects(self) -> TrialEffects:
        if isinstance(effects := self.family.trial_effects, str):
            raise InputError(effects)
        return effects

    @property
    def samples_trial_effects(self) -> bool:
        """Then only PyMC can sample the model."""
        effects = self.family.trial_effects
        return not isinstance(effects, str) and effects.sampled

    def own_units(self, values: Mapping[str, Any], maths: Any = np) -> dict[str, Any]:
        """Parameter values, with a share turned into a width if it is among them."""
        if (share := self.share) is None or not {*share.constraint.names} <= values.keys():
            return dict(values)
        widest = share.widest(values[share.centre.name], maths)
        return {**values, share.name: values[share.name] * widest}

    def sources_of(self, name: str) -> tuple[str, ...]:
        """The parameter, and those from which its value in its own units is computed."""
        own = self.share.constraint.names if self.share and self.share.name == name else (name,)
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
        factors = {column for block in blocks for column in block.random_term.factor}
        return factors | {column for name in names for column in self.columns_of(name)}

    def require_one_value(self, name: str) -> None:
        """Refuse to give one value of a parameter for a whole condition."""
        own = [x for x in self.sources_of(name) if x in self.coefficients.regressions]
        instead = f"Ask for {listing(own) or 'another parameter'}"
        if self.is_learnt(name):
            raise InputError(
                f"{name} follows from what was learnt, and so differs on every trial. {instead}, "
                "or use the model's beliefs()."
            )
        if self.is_in_time(name):
            raise InputError(
                f"{name} changes within each decision. {instead}, or use time_course()."
            )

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
        return [*dict.fromkeys(block.random_term.factor for block in self.coefficients.blocks)]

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
