"""What every model can do. All that it is lies in its specification."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import pandas as pd
from numpy.typing import ArrayLike

from ..formulas.coefficients import Coefficients
from ..inference.optimum import Optimum, optimize
from ..inference.sampling import sample
from ..inference.settings import Draws, Settings
from ..learning.beliefs import belief_table
from ..likelihood.responses import BOUNDARIES
from ..likelihood.task import Task
from ..pymc_backend.edits import parts_of, same_parts
from ..results.beliefs import learning_in, learning_values
from ..results.fit import Fit, Specified
from ..results.trial_log_likelihoods import log_likelihood_at
from ..specification.arguments import as_mapping
from ..specification.build import record_of, restore, specify
from ..specification.changes import (
    arguments_of,
    check_kept_trials,
    kept_censoring,
    kept_teaching,
    note_changed_st,
    note_replaced,
)
from ..specification.describe import describe, describe_in_html
from ..specification.mistakes import check_mistakes
from ..specification.simulation import predict_from_prior, simulate_design
from ..specification.specification import Family, Specification
from ..support.arrays import Floats, Seed
from ..support.errors import (
    InputError,
    Notice,
    UnusedKeys,
    choices,
    collecting_notices,
    listing,
    notify,
    warn,
)
from ..trials.checked import checked_trials
from ..trials.cut_offs import before_the_cut
from ..trials.trials import Trials

NOT_ARGUMENTS = ("self", "__class__")  # among a constructor's `locals()`


class OwnFigure(NamedTuple):
    """A figure that a family adds to the report. With a `heading`, the report begins with it."""

    name: str  # as in "The delta plot could not be made"
    caption: str
    draw: Callable[[], Any]  # which gives a Matplotlib figure
    heading: str = ""


class BaseModel(Specified):
    """What every model can do. A model never changes: `update` gives another.

    A family's constructor subclasses this, and passes on its arguments by name.
    """

    family_type: ClassVar[type[Family]]
    _given: dict[str, Any] | None = None  # a model that was loaded or copied has only its `spec`

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        own = {name: x for name, x in arguments.items() if name not in NOT_ARGUMENTS}
        self._settle(own, lambda family: family)

    def _settle(self, arguments: Mapping[str, Any], adjusted: Callable[[Family], Family]) -> None:
        with collecting_notices(show=True) as notices:
            trials = self._read(arguments)
            whole, cut_offs = before_the_cut(trials)
            whole = self._completed(arguments, whole)
            family = adjusted(self._family(arguments, whole))
            spec = specify(family, whole, {**arguments, "cut_offs": cut_offs})
            check_mistakes(spec, arguments)
        self.spec = replace(spec, notices=tuple(notices))
        self._given = {name: copy.copy(x) for name, x in arguments.items() if name != "trials"}
        self._given["trials"] = trials.frame()

    # What a family's model may override

    @classmethod
    def _read(cls, arguments: Mapping[str, Any]) -> Trials:
        """By default the responses are the upper and the lower."""
        return checked_trials(arguments["trials"], BOUNDARIES.codes)

    @classmethod
    def _completed(cls, arguments: Mapping[str, Any], trials: Trials) -> Trials:
        """With what other arguments say of each trial, so that it stays with that trial."""
        return trials

    @classmethod
    def _family(cls, arguments: Mapping[str, Any], trials: Trials) -> Family:
        """With any of its arguments that name columns checked against the trials."""
        return cls.family_type.from_record(arguments)

    def _inherited(self, family: Family) -> Family:
        """The family of a model that `update` makes from this one."""
        return family

    def _arguments(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """What gives this model again, but for the changes."""
        return {**(self._given or arguments_of(self.spec, changes)), **changes}

    def figures(self, fit: Fit) -> list[OwnFigure]:
        """What the report of a fit of this model has besides the usual figures."""
        return []

    # What every model does

    @classmethod
    def argument_names(cls) -> list[str]:
        """Those of the constructor."""
        named = inspect.signature(cls).parameters.values()
        return [p.name for p in named if p.kind != p.VAR_KEYWORD]

    def update(self, **changes: Any) -> Self:
        """A new model with those arguments changed, as in `update(v="1", sv=0)`. `trials` is one.

        A dict such as `priors` replaces the earlier one. An earlier prior, link or defined
        parameter that is no longer used is left out, with a notice. A defined parameter can be
        changed by its name.
        """
        self.require_unedited("update")
        asked = set(changes)
        defined = {name: changes.pop(name) for name in self.spec.defined if name in changes}
        if defined:
            before = as_mapping("define", self._arguments(changes)["define"])
            changes["define"] = before | defined
        self._require_known(changes)
        given = self._arguments(changes)
        note_replaced(self._arguments({}), changes)
        has_only_fitted = self._given is None and "trials" not in changes
        if has_only_fitted:
            check_kept_trials(self.spec, changes)
            given |= kept_censoring(self.spec, changes) | kept_teaching(self.spec)
        model = self._without_unused_keys(given, asked)
        if has_only_fitted:
            model._given = None  # it still lacks the trials that were left out
        note_changed_st(self.spec, model.spec, asked)
        return model

    def _require_known(self, changes: Mapping[str, Any]) -> None:
        known = [*dict.fromkeys([*self.argument_names(), *self.names])]
        for name in changes:
            if name not in known:
                raise InputError(f"The model has no argument '{name}'. {choices(name, known)}")

    def _without_unused_keys(self, given: dict[str, Any], changed: Collection[str]) -> Self:
        """The model of those arguments. Only a `changed` one must name what is estimated."""
        model = self.of(self.spec)
        unused = []
        while True:
            try:
                with collecting_notices(show=False) as notices:
                    model._settle(given, self._inherited)
                break
            except UnusedKeys as error:
                if error.argument in changed:
                    raise
                own = as_mapping(error.argument, given[error.argument])
                given[error.argument] = {k: x for k, x in own.items() if k not in error.keys}
                unused += [f"{error.argument}['{key}']" for key in error.keys]
        if unused:
            notify(f"The new model has no use for {listing(unused)}, and leaves that out.")
        for notice in notices:
            warn(notice)
        return model

    @classmethod
    def of(cls, spec: Specification) -> Self:
        """The model of a specification, which is not checked again."""
        model = cls.__new__(cls)
        model.spec = spec
        return model

    @property
    def trials(self) -> pd.DataFrame:
        """Those that enter the likelihood, as the model records them."""
        return self.spec.trials.frame()

    @property
    def task(self) -> Task:
        """The responses, the stimulus, and any deadline, no-go response or range of times."""
        return self.spec.task

    @property
    def subject(self) -> str | None:
        """The column of participants, if there is one."""
        return self.spec.subject

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters."""
        return self.spec.names

    @property
    def lapse_max(self) -> float:
        """The time in seconds up to which lapses are uniform."""
        return self.spec.lapse_max

    @property
    def coefficients(self) -> Coefficients:
        """All that the model estimates, with its labels and priors."""
        return self.spec.coefficients

    @property
    def fixed(self) -> dict[str, float]:
        """The parameters that are not estimated, and their values."""
        return dict(self.spec.fixed)

    @property
    def centred(self) -> dict[str, bool]:
        """The random-effect terms whose centring was chosen with `centred=`."""
        return dict(self.spec.centred)

    @property
    def notices(self) -> list[str]:
        """Those that were given when the model was made."""
        return [str(notice) for notice in self.spec.notices]

    def with_outcomes(self, trials: pd.DataFrame) -> Self:
        """The same model, for what `simulate` gave. Nothing is built or checked again."""
        return self.of(self.spec.on_trials(self.spec.trials.with_table(trials)))

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_edited:
            notify(
                "A copy of a model is rebuilt from its formulas, without your edit of pymc_model."
            )
        return self.restored, (self.spec.trials, record_of(self.spec), self.spec.notices)

    @classmethod
    def restored(cls, trials: Trials, record: Mapping[str, Any], notices: Iterable[Notice]) -> Self:
        """The model that a copy or a saved fit records."""
        spec = restore(cls.family_type.from_record(record), trials, record)
        return cls.of(replace(spec, notices=tuple(notices)))

    def __repr__(self) -> str:
        return describe(self.spec)

    def _repr_html_(self) -> str:
        return describe_in_html(self.spec)

    @functools.cached_property
    def pymc_model(self) -> Any:
        """The model as a `pm.Model`, whose free variables are those that `summary()` names.

        `fit` obeys what you add to it, such as a `pm.Potential`.
        """
        from ..pymc_backend.model import build_pymc_model

        model = build_pymc_model(self.spec)
        self._as_built = parts_of(model)
        return model

    @property
    def is_edited(self) -> bool:
        """Whether `pymc_model` was changed or replaced."""
        if "pymc_model" not in self.__dict__:
            return False
        return not same_parts(self.pymc_model, self.__dict__.get("_as_built", ()))

    def require_unedited(self, action: str) -> None:
        """Refuse an action that works from the formulas, if `pymc_model` was edited."""
        if self.is_edited:
            raise InputError(
                f"pymc_model was edited, and {action} works from the formulas and priors alone, so "
                "it would ignore that. Use fit() or PyMC's own functions, or undo the edit with "
                "`del model.pymc_model`."
            )

    def simulate(
        self, values: Mapping[str, ArrayLike] | None = None, *, random_seed: Seed = None
    ) -> pd.DataFrame:
        """Trials for the model's design, from the prior or from `values` keyed as in `summary()`.

        Random effects that are not given are drawn. `attrs["truth"]` holds every value used.
        Where trials depend on those before them, each follows from the simulated ones.
        """
        self.require_unedited("simulate")
        trials, truth = simulate_design(self.spec, as_mapping("values", values), random_seed)
        frame = trials.frame()
        frame.attrs["truth"] = truth
        return frame

    def log_likelihood(self, values: Mapping[str, ArrayLike]) -> Floats:
        """Each fitted trial's log-likelihood, in the order of `trials`.

        `values` are named as for `simulate`, and must give all that the model estimates, the
        random effects too.
        """
        self.require_unedited("log_likelihood")
        return log_likelihood_at(self.spec, as_mapping("values", values))

    def beliefs(self, values: Fit | Optimum | Mapping[str, ArrayLike]) -> pd.DataFrame:
        """What was learnt of each option before each trial, with a column for each variable.

        `values` is a fit, whose posterior means are used, an optimum, or a dict as for `simulate`.
        `shown`, `chosen` and `reward_seen` say what happened to the option on that trial.
        """
        return belief_table(learning_in(self.spec), learning_values(self.spec, values))[0]

    def predict(
        self, trials: pd.DataFrame | None = None, *, draws: int = 200, random_seed: Seed = None
    ) -> pd.DataFrame:
        """Prior predictive trials, laid out as `Fit.predict` gives the posterior ones."""
        self.require_unedited("the prior predictive")
        return predict_from_prior(self.spec, trials, draws, random_seed)

    def fit(
        self,
        draws: Draws = 1000,
        *,
        tune: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        target_accept: float | None = None,
        retry: bool = True,
        sampler: str = "auto",
        progressbar: bool = True,
        random_seed: Seed = None,
        sampler_options: Mapping[str, Any] | None = None,
    ) -> Fit[Self]:
        """Sample the posterior by NUTS, and warn if the draws should not be trusted.

        `draws` and `tune` count the steps of each chain, and `draws="auto"` samples until the
        verdict holds. `sampler` is "walnuts", "nutpie", "numpyro" or "pymc", and `sampler_options`
        go unchanged to the last three. The default is walnuts where that will do, and else nutpie.
        With `retry`, a run of 1,000 draws or more that narrowly misses convergence is lengthened
        and thinned, and one that diverges is repeated with smaller steps.

        `cores` is how many the fit may use, by default all that this job has. A higher
        `target_accept`, such as 0.95, gives smaller steps. The same `random_seed` gives the same
        draws, on any number of cores.
        """
        options = as_mapping("sampler_options", sampler_options)
        settings = Settings(
            draws, tune, chains, cores, target_accept, sampler, progressbar, options, retry
        )
        edited_model = self.pymc_model if self.is_edited else None
        drawn = sample(self.spec, settings, random_seed, edited_model)
        if drawn.spec is self.spec:
            return Fit.of_sample(self, drawn)
        refined = self.of(drawn.spec)
        refined._given = self._given
        return Fit.of_sample(refined, drawn)

    def optimize(
        self, *, prior: bool = True, by: str | None = None, random_seed: Seed = None
    ) -> Optimum:
        """The posterior mode, or with `prior=False` the maximum likelihood, from several starts.

        `by` names a column whose levels are fitted apart. The formulas must have no random
        effects, and a model with `subject=` needs that column as `by`. If trials depend on those
        before them, each level must hold whole blocks. `by` may also be an expression, such
        as "block > 2".
        """
        self.require_unedited("optimize")
        return optimize(self.spec, prior, by, random_seed)


def whole_runs(fit: Fit) -> Fit:
    """The same fit, predicting whole runs: agents learn from their own choices, not the person's.

    Give it to `check_predictions` or `plot_learning_curves`, or call its `predict`.
    """
    model = getattr(fit, "model", None)
    if not isinstance(model, BaseModel) or model.spec.sequences is None:
        raise InputError("whole_runs needs the fit of a model that learns from trial to trial.")
    return Fit(model.of(replace(model.spec, whole_runs=True)), fit.idata.copy())
