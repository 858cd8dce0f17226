"""`Family`: all that differs between kinds of model. docs/architecture.md says how to add one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from ..compiled.objective import Objective
from ..likelihood.process import Process
from ..likelihood.task import Task
from ..likelihood.trial_likelihood import Point, TrialLikelihood
from ..support.arrays import Floats, Indices, Simulator, Tensor, Values
from ..support.errors import InputError, choices
from ..support.parameters import CONTAMINANTS, Parameter, parameters_named
from ..trials.checked import checked_trials

type Numbers = Mapping[str, float]


def default_st(given: Mapping[str, Any]) -> str | float:
    """Left at 0, it passes for noise that varies and for wider boundaries. It needs a t above 0."""
    return 0.0 if given.get("t") == 0 else "1"


class Form(NamedTuple):
    """A parameterisation in which results can be given."""

    convert: Callable[[Values], Values]
    inverse_squares: Mapping[str, str] = {}  # results that are 1/x², each with its x


class Family(Protocol):
    """A family gives the first five members. The others suit independent trials of its process.

    It is a frozen dataclass, whose fields are its own arguments. `fixed` is always the
    parameters that are not estimated, and `typical` each parameter's mean over the trials.
    """

    kind: str  # the name under which its models are printed and saved

    @property
    def process(self) -> Process:
        """The decision's responses, limits, kernel, graph and simulator."""

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        """What a model fixes or estimates, in the order in which results show it."""

    @property
    def varies_by_subject(self) -> Sequence[str]:
        """The parameters to which `subject=` adds an intercept for each subject."""

    def title(self, fixed: Numbers) -> str:
        """What a paper calls the model."""

    @property
    def all_parameters(self) -> dict[str, Parameter]:
        """Its own, and the contaminants that every family has."""
        return {**self.parameters, **parameters_named(*CONTAMINANTS)}

    # Its arguments and its trials

    trial_effects: str = "marginal"  # or "sampled", if PyMC has to draw something for each trial

    @property
    def sequences(self) -> list[str] | None:
        """If trials depend on those before them, the columns that tell such runs apart."""
        return None

    @property
    def baseline(self) -> tuple[str, str] | None:
        """If a column of conditions enters the model without a formula: it, and its first level."""
        return None

    def record(self) -> dict[str, Any]:
        """Its own arguments, in a form fit for JSON."""
        return {}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls()

    def checked(self, source: Any) -> pd.DataFrame:
        """The table of a new model's trials, from what the user gave."""
        codes, names = self.process.responses[:2]
        return checked_trials(source, codes, None if -1 in codes else names)

    def for_table(self, table: pd.DataFrame) -> Self:
        """The family of a new model, with any arguments that name columns checked and resolved."""
        return self

    def fitting(self, trials: pd.DataFrame, table: pd.DataFrame, task: Task) -> Self:
        """The family for those trials of a table that enter the likelihood."""
        return self

    def on_trials_of(self, earlier: "Family") -> Self:
        """The family of a changed model, whose table has only the trials that `earlier` fitted."""
        return self

    def check(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> None:
        """Refuse, or give a notice of, a model that does not suit this family."""
        return

    def check_cells(self, trials: int, cells: Callable[[Iterable[str]], int]) -> None:
        """Refuse too costly a model. `cells` counts the distinct values of some parameters."""
        return

    # Formulas are computed on rows, of which a race has one for each trial and accumulator. Its
    # three readings then get a value for each row, with a trial's rows together.

    @property
    def rows_per_trial(self) -> int:
        return 1

    def added_columns(self, trials: pd.DataFrame, task: Task) -> dict[str, Any]:
        """What tells a trial's rows apart, with a value for each row."""
        return {}

    @property
    def by_accumulator(self) -> tuple[str, ...]:
        """The parameters whose formulas may use those columns."""
        return ()

    @property
    def scaled(self) -> tuple[str, ...]:
        """Parameters of which only the ratios matter, so that a model must fix their scale."""
        return ()

    def default_of(self, name: str, task: Task, given: Mapping[str, Any]) -> str | float | None:
        """What stands for a parameter that is given as None, if anything does."""
        return None

    # The three readings of a model: compiled, simulated and in PyMC

    def signed(self, values: Mapping[str, Any], directions: Floats) -> dict[str, Any]:
        """The process's inputs, from parameters that point to the correct response."""
        name = self.process.signed
        return {**values, name: values[name] * directions} if name else dict(values)

    def objective(
        self, trials: pd.DataFrame, task: Task, point: Point, pointwise: bool
    ) -> Objective:
        """The compiled log-likelihood. With `pointwise` it also has `each_trial()`."""
        return TrialLikelihood(self.process, trials, task, point, pointwise)

    def chunks(self, trials: pd.DataFrame, size: int) -> Iterator[Indices]:
        """Sets of about `size` trials whose likelihoods can be computed apart."""
        return iter(np.array_split(np.arange(len(trials)), -(-len(trials) // size)))

    def simulator(self, trials: pd.DataFrame, task: Task, is_new: bool) -> Simulator:
        """It draws `rt`, `response` and any further columns, for the model's trials or new ones."""
        deadlines = task.deadlines(trials)
        directions = task.directions(trials)

        def draw(values: Values, rng: np.random.Generator) -> Values:
            return task.simulate(self.process, self.signed(values, directions), deadlines, rng)

        return draw

    def whole_runs(self) -> Self:
        """The family whose simulations owe nothing to the recorded responses."""
        return self

    def observe(self, trials: pd.DataFrame, task: Task, values: Mapping[str, Tensor]) -> None:
        """Add the trials to the current PyMC model, given each parameter's graph."""
        from ..pymc_backend.model import observe_trials

        inputs = self.signed(values, task.directions(trials)) if task.stimulus else values
        observe_trials(self.process, trials, task, inputs)

    # Sampling, and the verdict

    def first_values(self, median: float, slowest: float) -> Numbers:
        """Where to start the parameters that set the decision times."""
        return {}

    @property
    def trading(self) -> tuple[str, ...]:
        """Parameters whose random effects always trade off, in the order that samples best."""
        return ()

    def divergence_remedy(self, fixed: Numbers, typical: Numbers) -> str:
        """What to do about divergences, if smaller steps would not help."""
        return ""

    def notes(self, fixed: Numbers, typical: Numbers) -> list[str]:
        """What bears on how to read the estimates."""
        return []

    def caution(self, trials: pd.DataFrame, task: Task, values: Callable[[], Values]) -> str:
        """Why not to believe a fit or an optimum that has those values on its rows."""
        return ""

    # Results and the report

    figures: tuple[str, ...] = ()  # of those that report/page.py can add
    opening: str | None = None  # and of the sections with which it can begin

    def lines(self, trials: pd.DataFrame, task: Task) -> list[str]:
        """What a printed model says of its own arguments and its responses."""
        return []

    def methods(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> list[str]:
        """The same, as sentences for a paper."""
        return []

    @property
    def forms(self) -> Mapping[str, Form]:
        return {"ddm": Form(dict)}

    def form(self, name: str) -> Form:
        if name not in (known := list(self.forms)):
            raise InputError(f"form cannot be {name!r} for this model. {choices(name, known)}")
        return self.forms[name]

    def trial_estimates(
        self, trials: pd.DataFrame, task: Task, draws: Iterable[Values], rng: np.random.Generator
    ) -> pd.DataFrame:
        """What each trial drew, given the parameters' values in some posterior draws."""
        raise InputError("This model has no trial_estimates.")
