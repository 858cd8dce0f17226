"""What every model can do. All that it is lies in its specification."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from ..inference.optimum import Optimum, optimize
from ..inference.sampling import sample
from ..inference.settings import Draws, Settings
from ..pymc_backend.edits import parts_of, same_parts
from ..results.fit import Fit
from ..results.pointwise import log_likelihood_at
from ..specification.arguments import as_mapping
from ..specification.build import record_of, restore, specify
from ..specification.changes import arguments_of, check_kept_trials, kept_censoring
from ..specification.describe import describe, describe_in_html
from ..specification.family import Family
from ..specification.mistakes import check_mistakes
from ..specification.simulation import predict_from_prior, simulate_design
from ..specification.specification import Specification
from ..support.arrays import Floats, Seed
from ..support.errors import InputError, UnusedKeys, choices, collecting_notices, listing, notify
from ..trials.cut_offs import before_the_cut

_NOT_ARGUMENTS = ("self", "__class__", "trials")  # among a constructor's `locals()`


def _from_spec(name: str, convert: Callable[[Any], Any] = lambda value: value) -> Any:
    """A read-only attribute."""
    return property(lambda model: convert(attrgetter(name)(model.spec)))


class BaseModel:
    """A family's constructor subclasses this, and passes on its arguments by name."""

    _given: dict[str, Any] | None = None  # a model that was loaded or copied has only its `spec`

    def __init__(self, source: Any, family: Family, given: Mapping[str, Any]) -> None:
        with collecting_notices(show=True) as notices:
            whole, cut_offs = before_the_cut(table := family.checked(source))
            spec = specify(family.for_table(whole), whole, {**given, "cut_offs": cut_offs})
            check_mistakes(spec, given)
        self.spec = replace(spec, notices=tuple(notices))
        own = {name: copy.copy(x) for name, x in given.items() if name not in _NOT_ARGUMENTS}
        self._given = own | {"trials": table}

    def _arguments(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """What gives this model again, but for the changes."""
        return {**(self._given or arguments_of(self.spec, changes)), **changes}

    def _family_and_parameters(self, arguments: Mapping[str, Any]) -> tuple[Family, dict[str, Any]]:
        """What the constructor would pass on for these arguments."""
        return self.spec.family.from_record(arguments), dict(arguments)

    def update(self, **changes: Any) -> Self:
        """A new model with those arguments changed, as in `update(v="1", sv=0)`. `trials` is one.

        A dict such as `priors` replaces the earlier one. An earlier prior, link or defined
        parameter that is no longer used is left out, with a notice. A defined parameter can be
        changed by its name.
        """
        self.require_unedited("update")
        named = inspect.signature(type(self)).parameters.values()
        known = [*dict.fromkeys([*(p.name for p in named if p.kind != p.VAR_KEYWORD), *self.names])]
        takes_any = type(self) is BaseModel or any(p.kind == p.VAR_KEYWORD for p in named)
        for name in () if takes_any else changes.keys() - {*known}:
            raise InputError(f"The model has no argument '{name}'. {choices(name, known)}")
        asked = set(changes)
        if defined := {name: changes.pop(name) for name in self.spec.defined if name in changes}:
            before = as_mapping("define", self._arguments(changes)["define"])
            changes["define"] = before | defined
        family, given = self._family_and_parameters(self._arguments(changes))
        for name in ("priors", "links", "define"):
            if name in changes:
                before, after = (
                    as_mapping(name, x.get(name)) for x in (self._arguments({}), changes)
                )
                if after and (lost := [key for key in before if key not in after]):
                    what = "definitions" if name == "define" else name
                    notify(
                        f"The new {what} replace all earlier ones, including that of {listing(lost)}."
                    )
        if self._given is not None or "trials" in changes:
            return self._noting_st(self._without_unused_keys(family, given, asked), asked)
        check_kept_trials(self.spec, changes)
        given |= kept_censoring(self.spec, changes)
        model = self._without_unused_keys(family.on_trials_of(self.spec.family), given, asked)
        model._given = None  # it still lacks the trials that were left out
        return self._noting_st(model, asked)

    def _noting_st(self, new: Self, changed: Collection[str]) -> Self:
        """Its default follows other arguments, and a comparison would then test it too."""
        was_fixed, is_fixed = ("st" in model.fixed for model in (self, new))
        if was_fixed != is_fixed and "st" not in changed:
            now, before = ("fixed at 0", "'1'") if is_fixed else ("estimated", "0")
            notify(
                f"In the new model st is {now}, as is its default. st={before} keeps it as it was."
            )
        return new

    def _without_unused_keys(
        self, family: Family, given: dict[str, Any], changed: Collection[str]
    ) -> Self:
        """The model of those arguments. Only a `changed` one must name what is estimated."""
        unused = []
        while True:
            try:
                with collecting_notices(show=False) as notices:
                    BaseModel.__init__(model := self.of(self.spec), given["trials"], family, given)
                break
            except UnusedKeys as error:
                if error.argument in changed:
                    raise
                own = as_mapping(error.argument, given[error.argument])
                given[error.argument] = {k: x for k, x in own.items() if k not in error.keys}
                unused += [f"{error.argument}['{key}']" for key in error.keys]
        if unused:
            notify(f"The new model has no use for {listing(unused)}, and leaves that out.")
        for text in notices:
            notify(text)
        return model

    @classmethod
    def of(cls, spec: Specification) -> Self:
        model = cls.__new__(cls)
        model.spec = spec
        return model

    trials = _from_spec("trials")
    task = _from_spec("task")
    subject = _from_spec("subject")
    names = _from_spec("names")
    lapse_max = _from_spec("lapse_max")
    coefficients = _from_spec("coefficients")
    trial_effects = _from_spec("family.trial_effects")
    fixed = _from_spec("fixed", dict)
    centred = _from_spec("centred", dict)
    notices = _from_spec("notices", list)

    def with_outcomes(self, trials: pd.DataFrame) -> Self:
        """The same model, for what `simulate` gave. Nothing is built or checked again."""
        return self.of(self.spec.with_outcomes(trials))

    def __reduce__(self) -> tuple[Any, ...]:
        if self.is_edited:
            notify(
                "A copy of a model is rebuilt from its formulas, without your edit of pymc_model."
            )
        spec = self.spec
        return self.restored, (type(spec.family), spec.trials, record_of(spec), spec.notices)

    @classmethod
    def restored(
        cls, family: type[Family], trials: pd.DataFrame, record: Mapping[str, Any], notices: Any
    ) -> Self:
        spec = restore(family.from_record(record), trials, record)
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
        Learners make their own choices, and get the rewards that follow.
        """
        self.require_unedited("simulate")
        return simulate_design(self.spec, as_mapping("values", values), random_seed)

    def log_likelihood(self, values: Mapping[str, ArrayLike]) -> Floats:
        """Each fitted trial's log-likelihood, in the order of `trials`.

        `values` are named as for `simulate`, and must give all that the model estimates, the
        random effects too.
        """
        self.require_unedited("log_likelihood")
        return log_likelihood_at(self.spec, as_mapping("values", values))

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
    ) -> Fit:
        """Sample the posterior by NUTS, and warn if the draws should not be trusted.

        `draws` and `tune` count the steps of each chain, and `draws="auto"` samples until the
        verdict holds. `sampler` is "walnuts", "nutpie", "numpyro" or "pymc", and `sampler_options`
        go unchanged to the last three. The default is walnuts where that will do, and else nutpie.
        With `retry`, a run of 1,000 draws or more that narrowly misses convergence is lengthened
        and thinned, and one that diverges is repeated with smaller steps.
        """
        options = as_mapping("sampler_options", sampler_options)
        settings = Settings(
            draws, tune, chains, cores, target_accept, sampler, progressbar, options, retry
        )
        fit_of = functools.partial(Fit, self)
        return sample(
            self.spec, settings, random_seed, fit_of, lambda: self.pymc_model, self.is_edited
        )

    def optimize(
        self, *, prior: bool = True, by: str | None = None, random_seed: Seed = None
    ) -> Optimum:
        """The posterior mode, or with `prior=False` the maximum likelihood, from several starts.

        `by` names a column whose levels are fitted apart. The formulas must have no random
        effects, and a model with `subject=` needs that column as `by`. For a learner, each level
        must hold whole blocks.
        """
        self.require_unedited("optimize")
        return optimize(self.spec, prior, by, random_seed)
