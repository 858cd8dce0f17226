"""What every model has: trials, a task, fixed values, and coefficients with priors."""

import copy
import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arrays import Indices, Seed, Values
from ..compiled.objective import Objective
from ..errors import InputError, choices, collecting_notices, listing, notify
from ..families.task import Task
from ..posterior.linear import Likelihood, Places
from ..pymc_backend.edits import parts_of, same_parts
from ..regression.coefficients import Coefficients
from ..regression.formula import Formula
from ..regression.predictors import Predictors, build_predictors
from ..regression.prior_keys import chosen_priors
from ..regression.priors import Prior
from ..regression.regression import build_regression
from ..regression.saved_terms import terms_from, terms_record
from ..specification import arguments
from ..specification.mistakes import check_mistakes

if TYPE_CHECKING:
    from ..inference.optimum import Optimum
    from ..results.fit import Fit


class BaseModel(ABC):
    """A subclass says how parameter values give a likelihood, a simulation and a PyMC variable."""

    varies_by_subject: ClassVar[tuple[str, ...]]
    trials: pd.DataFrame
    task: Task
    subject: str | None
    notices: list[str]
    trial_effects = "marginal"
    # Set before `__init__` when a model is rebuilt, with the terms of any saved designs
    _saved_terms: Mapping[str, Any] | None = None

    def _table(self, trials: Any) -> pd.DataFrame:
        """A rebuilt model's trials were read once, and today's reader might judge them anew."""
        if self._saved_terms is None:
            return arguments.checked_trials(trials)
        return trials.reset_index(drop=True)

    def _prepare(
        self,
        given: Mapping[str, Any],
        formulas: dict[str, Formula],
        fixed: dict[str, float],
        lapse_max: Any,
        priors: Any,
        links: Any,
        centred: Any,
    ) -> None:
        """Build the coefficients, once `trials`, `task` and `subject` are settled."""
        trials = self.trials
        if trials.empty or ("rt" in trials and trials["rt"].isna().all()):
            raise InputError("No trial with a response time is left to fit. See the notices above.")
        self.names = tuple(given)
        if self.subject:
            formulas = arguments.with_subject(
                formulas, self.subject, self.varies_by_subject, trials
            )
        links = arguments.resolve_links(links, formulas)
        sz = formulas.get("sz")
        self.sz_is_share = sz is not None and ("z" in formulas or sz.text != "1")
        regressions = [
            build_regression(
                arguments.ranged(name, fixed, self.sz_is_share),
                formula,
                links[name],
                trials,
                terms_from((self._saved_terms or {}).get(name, ()), formula, trials),
            )
            for name, formula in formulas.items()
        ]
        bare_names = {"sz": "sz_share"} if self.sz_is_share else {}
        self.coefficients = Coefficients(
            regressions, arguments.as_mapping("priors", priors), bare_names
        )
        if self.subject:
            arguments.note_missing_slopes(formulas, self.subject, trials)
        self.lapse_max = arguments.resolve_lapse_max(
            lapse_max, trials, self.task, fixed.get("lapse") != 0
        )
        self.fixed = fixed
        terms = [block.name for block in self.coefficients.blocks]
        every = dict.fromkeys(terms, centred) if isinstance(centred, bool) else centred
        self.centred = {key: bool(x) for key, x in arguments.as_mapping("centred", every).items()}
        if unknown := [name for name in self.centred if name not in terms]:
            raise InputError(
                f"centred names no group term '{unknown[0]}'. {choices(unknown[0], terms)}"
            )
        if self._saved_terms is None:
            check_mistakes(self, given)

    @abstractmethod
    def over_cells(
        self, trials: pd.DataFrame, pointwise: bool, places: Places, estimated: int, size: int
    ) -> Objective:
        """The likelihood of the parameters' values. With `pointwise` it has `each_trial()`."""

    @abstractmethod
    def simulator(self, trials: pd.DataFrame) -> Callable[[Values, np.random.Generator], Values]:
        """A function that draws `rt`, `response` and any further columns for these trials."""

    @abstractmethod
    def observe(self, values: Mapping[str, Any]) -> None:
        """Add the trials to the current PyMC model, given each parameter's graph."""

    def chunks(self, size: int) -> Iterator[Indices]:
        """Sets of about `size` trials whose likelihoods can be computed apart."""
        return iter(np.array_split(np.arange(len(self.trials)), -(-len(self.trials) // size)))

    def predictors(self, trials: pd.DataFrame, factors: list[str] | None = None) -> Predictors:
        fixed = self.fixed | {"lapse_max": self.lapse_max}
        return build_predictors(self.coefficients, fixed, trials, factors)

    def own_units(self, values: Mapping[str, Any], maths: Any = np) -> dict[str, Any]:
        """Parameter values, with `sz` turned from a share into a width."""
        if not self.sz_is_share:
            return dict(values)
        return {**values, "sz": values["sz"] * 2 * maths.minimum(values["z"], 1 - values["z"])}

    def likelihood(self, rows: Indices | None = None, pointwise: bool = False) -> Likelihood:
        if "rt" not in self.trials:
            raise InputError(
                "The table has no columns rt and response, so there is nothing to fit. If they "
                "have other names, use read_trials(..., rt=, response=) first."
            )
        trials = self.trials if rows is None else self.trials.iloc[rows]
        over_cells = functools.partial(self.over_cells, trials, pointwise)
        return Likelihood(self.coefficients, self.predictors(trials), over_cells)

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
            f"keeps that design. Make a new {type(self).__name__} of the same trials, and fit it "
            "again."
        )

    def resolved(self) -> dict[str, Any]:
        """Arguments that rebuild this model whatever the defaults are, in a form fit for JSON."""
        c = self.coefficients
        priors = {
            variable.name if variable.kind == "corr" else c.labels[k]: {
                field: x for field, x in dataclasses.asdict(c.scalars[k].prior).items() if x != ""
            }
            for variable in c.variables
            if variable.kind != "effect"
            for k in variable.places.flat
        }
        formulas = {name: r.formula.text for name, r in c.regressions.items()}
        terms = {name: terms_record(c.regressions[name]) for name in self.outdated}
        return {
            **{name: (formulas | self.fixed)[name] for name in self.names},
            "subject": self.subject,
            "lapse_max": self.lapse_max,
            "priors": priors,
            "links": {name: r.link for name, r in c.regressions.items()},
            "centred": self.centred,
            **({"terms": terms} if terms else {}),
        }

    @classmethod
    def from_resolved(cls, trials: pd.DataFrame, resolved: Mapping[str, Any]) -> Self:
        """The inverse of `resolved`. The notices were given when the model was first built."""
        priors = {
            key: Prior(p["family"], tuple(p["arguments"]), p["own_units"], p.get("at", ""))
            for key, p in resolved["priors"].items()
        }
        return cls._rebuilt(trials, {**resolved, "priors": priors})

    @classmethod
    def _rebuilt(cls, trials: pd.DataFrame, given: Mapping[str, Any]) -> Self:
        model, given = cls.__new__(cls), dict(given)
        model._saved_terms = given.pop("terms", {})
        with collecting_notices(show=False):
            model.__init__(trials, **given)  # type: ignore[misc]
        model.trials.index = trials.index[model.trials.index]
        return model

    def formulas_for_one_subject(self) -> dict[str, str]:
        """The formulas without the terms that `subject=` added."""
        added = arguments.subject_term(self.subject) if self.subject else ""
        regressions = self.coefficients.regressions.items()
        return {name: r.formula.text.removesuffix(added) for name, r in regressions}

    def for_one_subject(self, trials: pd.DataFrame) -> Self:
        """The model of one subject's trials. Default priors are scaled to those trials."""
        c = self.coefficients
        priors = chosen_priors(c.scalars[k].choice for places in c.common.values() for k in places)
        alone: dict[str, Any] = {"subject": None, "centred": None, "priors": priors}
        return self._rebuilt(trials, self.resolved() | self.formulas_for_one_subject() | alone)

    def with_default_priors(self) -> Self:
        """The same model, with each coefficient free over the whole of its range."""
        twin, c = self.with_outcomes(self.trials), self.coefficients
        twin.coefficients = Coefficients(list(c.regressions.values()), {}, c.bare_names)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_edited:
            notify(
                "A copy of a model is rebuilt from its formulas, without your edit of pymc_model."
            )
        return self.from_resolved, (self.trials, self.resolved())

    def with_outcomes(self, trials: pd.DataFrame) -> Self:
        """The same model, for what `simulate` gave. Nothing is built or checked again."""
        twin = object.__new__(type(self))
        twin.__dict__ = copy.copy(self.__dict__) | {"trials": trials.copy()}
        twin.__dict__.pop("pymc_model", None)
        twin.__dict__.pop("_as_built", None)
        twin.trials.attrs.pop("truth", None)
        return twin

    def __str__(self) -> str:
        from ..specification.describe import describe

        return describe(self)

    __repr__ = __str__

    @functools.cached_property
    def pymc_model(self) -> Any:
        """The model as a `pm.Model`, whose free variables are those that `summary()` names.

        `fit` obeys what you add to it, such as a `pm.Potential`.
        """
        import pymc as pm
        import pytensor
        import pytensor.tensor as pt

        from ..pymc_backend.coefficients import add_coefficients, trial_values

        coords = {"trial": self.trials.index}
        # Without model=None it would become part of any model whose `with` block is open.
        with (
            pytensor.config.change_flags(floatX="float64"),
            pm.Model("", coords, model=None) as model,
        ):
            vector = add_coefficients(self.coefficients, self.centred)
            self.observe(self.own_units(trial_values(self.predictors(self.trials), vector), pt))
        self._as_built = parts_of(model)
        return model

    @property
    def is_edited(self) -> bool:
        """Whether `pymc_model` was changed or replaced."""
        if "pymc_model" not in self.__dict__:
            return False
        return not same_parts(self.pymc_model, self.__dict__.get("_as_built", ()))

    def require_unedited(self, action: str) -> None:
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

        Group effects that are not given are drawn. `attrs["truth"]` holds every value used.
        """
        from ..specification.simulation import simulate_design

        self.require_unedited("simulate")
        return simulate_design(self, arguments.as_mapping("values", values), random_seed)

    def predict(
        self, trials: pd.DataFrame | None = None, *, draws: int = 200, random_seed: Seed = None
    ) -> pd.DataFrame:
        """Prior predictive trials, laid out as `Fit.predict` gives the posterior ones."""
        from ..specification.simulation import predict_from_prior

        return predict_from_prior(self, trials, draws, random_seed)

    def fit(
        self,
        draws: int = 1000,
        *,
        tune: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        target_accept: float | None = None,
        retry: bool = True,
        sampler: str = "nutpie",
        progressbar: bool = True,
        random_seed: Seed = None,
        sampler_options: Mapping[str, Any] | None = None,
    ) -> "Fit":
        """Sample the posterior by NUTS, and warn if the draws should not be trusted.

        `draws` and `tune` count the steps of each chain. `sampler` is "nutpie", "numpyro" or
        "pymc", and `sampler_options` go to it unchanged. With `retry`, a nutpie run of 1,000 draws
        or more that diverges or narrowly misses convergence is followed by up to two more.
        """
        from ..inference.sampling import Settings, fit_model

        options = arguments.as_mapping("sampler_options", sampler_options)
        settings = Settings(
            draws, tune, chains, cores, target_accept, sampler, progressbar, options, retry
        )
        return fit_model(self, settings, random_seed)

    def optimize(
        self, *, prior: bool = True, by: str | None = None, random_seed: Seed = None
    ) -> "Optimum":
        """The posterior mode, or with `prior=False` the maximum likelihood, from several starts.

        `by` names a column whose levels are fitted apart. The formulas must have no group terms,
        and a model with `subject=` needs that column as `by`.
        """
        from ..inference.optimum import optimize

        self.require_unedited("optimize")
        return optimize(self, prior, by, random_seed)
