"""Recovery: simulate from known values, refit, and see how near the estimates come."""

import itertools
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.draws import given_vector, prior_scalars
from ..inference.settings import Draws, least_draws
from ..likelihood.task import Task
from ..models.base import BaseModel
from ..results.comparison import LEAST_DRAWS, compare
from ..results.fit import Fit
from ..results.hypotheses import Hypotheses
from ..specification.arguments import as_mapping
from ..support.arrays import Floats, as_numbers, interval
from ..support.console import printable
from ..support.errors import InputError, choices, listing, notify
from ..support.files import Location
from .power import packed_draws, power_table
from .sizes import scalar_names, sizes_of
from .store import Record
from .study import SIZE, Plan, Replicate, convergence_note, require_model, run_study

UNDECIDED = "no clear winner"
_STATISTICS = ["truth", "mean", "sd", "lower", "upper"]
_CLEAR_LEAD = 2  # standard errors of the difference in elpd
_PRIOR_DRAWS = 4000


def _measure(fits: list[Fit], source: int, truth: Floats, rng: np.random.Generator) -> Record:
    statistics = {"truth": truth, **interval(fits[source].vectors().reshape(-1, len(truth)))}
    record: Record = {name: statistics[name].tolist() for name in _STATISTICS}
    record["posterior"] = packed_draws(fits[source])
    if len(fits) > 1:
        table = compare({str(k): fit for k, fit in enumerate(fits)})
        table = table.loc[[str(k) for k in range(len(fits))]]
        record |= {name: table[name].tolist() for name in ("elpd_diff", "dse", "high_k")}
    return record


def _correlation(first: pd.Series, second: pd.Series) -> float:
    return first.corr(second) if min(first.nunique(), second.nunique()) > 1 else np.nan


def _accuracy(rows: pd.DataFrame) -> dict[str, Any]:
    error = rows["mean"] - rows["truth"]
    fits = rows.drop_duplicates("replicate")
    return {
        "fits": len(fits),
        "unconverged": (~fits["converged"]).sum(),
        "bias": error.mean(),
        "rmse": np.sqrt((error**2).mean()),
        "correlation": _correlation(rows["truth"], rows["mean"]),
        "coverage": rows["truth"].between(rows["lower"], rows["upper"]).mean(),
        "width": (rows["upper"] - rows["lower"]).mean(),
    }


@dataclass(frozen=True, repr=False, eq=False)
class Recovery:
    """What `recover` found. Every table has `trials` and `subjects`, and for a dict, `model`.

    `estimates` has a row for each replicate and parameter, and `effects` one for each subject's
    or item's deviation. `fits` has a row for each fit, with what went wrong if anything did.
    `comparisons` has each model's LOO on each data set. `priors` has the priors' 95% intervals.
    """

    estimates: pd.DataFrame
    effects: pd.DataFrame
    fits: pd.DataFrame
    comparisons: pd.DataFrame
    priors: pd.DataFrame
    seed: int
    _replicates: tuple[Replicate, ...] = ()

    @property
    def _cells(self) -> list[str]:
        return ["model", *SIZE] if "model" in self.estimates else SIZE

    def summary(self, *, effects: bool = False, converged_only: bool = False) -> pd.DataFrame:
        """For each size and parameter: the bias and error of the mean, and the 95% intervals.

        `correlation` is between truth and estimate, `coverage` is the share of intervals that
        hold the truth, and `of_prior` is their mean `width` over the prior's. `effects=True`
        adds a row for each kind of random effect, pooled over its levels. `converged_only=True`
        leaves out the fits that did not converge.
        """
        tables = [self.estimates, self.effects] if effects else [self.estimates]
        keys = [*self._cells, "parameter"]
        rows = []
        for table in tables:
            counted = table[table["converged"]] if converged_only else table
            for cell, own in counted.groupby(keys, sort=False):
                rows.append(dict(zip(keys, cell, strict=True)) | _accuracy(own))
        if not rows:
            raise InputError("No fit converged. Run the study again with more draws= and tune=.")
        table = pd.DataFrame(rows).merge(self.priors, "left", keys)
        return table.assign(of_prior=table["width"] / (table.pop("upper") - table.pop("lower")))

    def tradeoffs(self) -> pd.DataFrame:
        """For each size and pair of parameters, the rank correlation of their errors.

        Near 1 or −1, the data cannot tell a change in one from a change in the other.
        """
        errors = self.estimates.assign(error=self.estimates["mean"] - self.estimates["truth"])
        rows = []
        for cell, own in errors.groupby(self._cells, sort=False):
            names = own["parameter"].unique()
            wide = own.pivot_table("error", "replicate", "parameter")[names]
            matrix = wide.corr("spearman").to_numpy()
            pairs = itertools.combinations(range(len(names)), 2)
            rows += [(*cell, names[j], names[k], matrix[j, k]) for j, k in pairs]
        return pd.DataFrame(rows, columns=[*self._cells, "first", "second", "correlation"])

    def power(
        self, hypothesis: Hypotheses, *, probability: float = 0.95, bayes_factor: float = 3
    ) -> pd.DataFrame:
        """For each size, the share of replicates that support a hypothesis, and its 95% interval.

        It is written as for `Fit.hypothesis`. A replicate supports an inequality if that has at
        least this posterior `probability`, and an equality if it has at least this `bayes_factor`.
        `true` is the share of replicates whose true values satisfy it.
        """
        table = power_table(self._replicates, hypothesis, probability, bayes_factor)
        return table if "model" in self.estimates else table.drop(columns="model")

    def confusion(self, *, clear: bool = False) -> pd.DataFrame:
        """How often each model (column) won by LOO, for each size and generating model (row).

        With `clear=True` a win needs a lead of two standard errors over every other model.
        """
        if self.comparisons.empty:
            raise InputError(
                'A confusion matrix needs several models, as in recover({"full": one, "ddm": '
                "other}, ...)."
            )
        names = [*self.comparisons["fitted"].unique()]
        cells = [*SIZE, "model"]
        rows = []
        for cell, own in self.comparisons.groupby([*cells, "replicate"], sort=False):
            ranked = own.sort_values("elpd_diff", ascending=False, kind="stable")
            decided = (ranked["elpd_diff"] < -_CLEAR_LEAD * ranked["dse"]).iloc[1:].all()
            winner = UNDECIDED if clear and not decided else ranked["fitted"].iloc[0]
            rows.append((*cell[: len(cells)], winner))
        wins = pd.DataFrame(rows, columns=[*cells, "winner"])
        shares = pd.get_dummies(wins["winner"]).groupby([wins[c] for c in cells], sort=False).mean()
        if clear:
            names.append(UNDECIDED)
        return shares.reindex(columns=names, fill_value=0.0)

    def __repr__(self) -> str:
        parts = [self.summary().to_string(index=False, float_format="{:.3f}".format)]
        if not self.comparisons.empty:
            matrix = self.confusion().to_string(float_format="{:.2f}".format)
            parts.append(f"Share of each model's data sets that each model won by LOO:\n{matrix}")
            if doubtful := int((self.comparisons["high_k"] > 0).sum()):
                parts[-1] += f"\nIn {doubtful:,} of the fits some trial's Pareto k is high."
        return printable("\n\n".join([*parts, convergence_note(self.fits)]))


def _censoring_of(task: Task) -> dict[str, Any]:
    return {
        "deadline": task.deadline,
        "no_go": task.no_go,
        "rt_range": task.rt_range,
        "censoring": task.censored,
    }


def _named_models(model: Any) -> dict[str, BaseModel]:
    if not isinstance(model, Mapping):
        return {"model": require_model(model)}
    if len(model) < 2 or not all(isinstance(name, str) for name in model):
        raise InputError('Give one model, or at least two by name: {"full": one, "ddm": other}.')
    models = {name: require_model(one) for name, one in model.items()}
    first = next(iter(models))
    designs = {name: m.spec.trials.as_design().table for name, m in models.items()}
    for name, one in models.items():
        if one.spec.samples_trial_effects:
            raise InputError(f"LOO cannot compare '{name}'. Give it trial_effects='marginal'.")
        settings = _censoring_of(one.task)
        others = _censoring_of(models[first].task)
        differs = [setting for setting in settings if settings[setting] != others[setting]]
        if not designs[name].equals(designs[first]):
            differs.append("table of trials")
        if differs:
            raise InputError(
                f"'{first}' and '{name}' differ in their {differs[0]}, so one cannot be fitted to "
                "the other's data. Build both on one table, with the same task."
            )
    return models


def _true_values(values: Any, models: dict[str, BaseModel]) -> dict[str, dict[str, Any]]:
    """Each model's fixed values, as plain numbers and lists."""
    given = as_mapping("values", values)
    if len(models) == 1:
        given = dict.fromkeys(models, given)
    elif unknown := [name for name in given if name not in models]:
        raise InputError(
            "With several models, values holds a dict for each model's name, and "
            f"'{unknown[0]}' is not one. {choices(unknown[0], models)}"
        )
    result = {}
    for name, model in models.items():
        own = as_mapping(f"values['{name}']", given.get(name))
        vector = given_vector(model.coefficients, own)
        missing = [x for x, y in zip(scalar_names(model), vector, strict=False) if np.isnan(y)]
        if missing and any(map(len, given.values())):
            whose = f" of '{name}'" if len(models) > 1 else ""
            notify(
                f"No value was given for {listing(missing)}{whose}. Each is drawn from its prior."
            )
        result[name] = {key: as_numbers(key, value).tolist() for key, value in own.items()}
    return result


def _effect_names(model: BaseModel) -> pd.DataFrame:
    """The kind and the level of each random effect, in the order of the vector."""
    rows = {}
    for variable in model.coefficients.variables:
        if variable.kind == "effect":
            cells = itertools.product(*variable.coords.values())
            for index, (level, *term) in zip(variable.indices.flat, cells, strict=True):
                rows[index] = (f"{variable.name}[{term[0]}]" if term else variable.name), level
    return pd.DataFrame([rows[index] for index in sorted(rows)], columns=["parameter", "level"])


def _tables(cell: list[Replicate], names: list[str]) -> list[pd.DataFrame]:
    """The estimates, effects, comparisons and priors of one model's replicates at one size."""
    model = cell[0].source
    records = [one.record for one in cell]
    index = {key: value for key, value in cell[0].index.items() if key != "replicate"}
    numbers = [one.index["replicate"] for one in cell]
    source = names.index(index["model"])

    def table(labels: pd.DataFrame, columns: list[str], part: slice, fits: Any) -> pd.DataFrame:
        """A row for each replicate and label. `fits` says whose convergence each label takes."""
        converged = np.array([[fit["converged"] for fit in r["fits"]] for r in records])
        return pd.DataFrame(
            {
                **index,
                "replicate": np.repeat(numbers, len(labels)),
                **{name: np.tile(labels[name], len(cell)) for name in labels.columns},
                **{name: np.ravel([r[name][part] for r in records]) for name in columns},
                "converged": converged[:, np.broadcast_to(fits, len(labels))].ravel(),
            }
        )

    scalars = pd.DataFrame({"parameter": scalar_names(model)})
    count = len(scalars)
    fitted = pd.DataFrame({"fitted": names})
    prior = interval(
        prior_scalars(model.coefficients, _PRIOR_DRAWS, np.random.default_rng(0))[:, :count]
    )
    comparisons = pd.DataFrame()
    if len(names) > 1:
        comparisons = table(fitted, ["elpd_diff", "dse", "high_k"], slice(None), range(len(names)))
    return [
        table(scalars, _STATISTICS, slice(count), source),
        table(_effect_names(model), _STATISTICS, slice(count, None), source),
        comparisons,
        scalars.assign(**index, lower=prior["lower"], upper=prior["upper"]),
    ]


def recover(
    model: BaseModel | Mapping[str, BaseModel],
    *,
    replicates: int,
    values: Mapping[str, Any] | None = None,
    trials: int | Iterable[int] | None = None,
    subjects: int | Iterable[int] | None = None,
    draws: Draws = 1000,
    tune: int | None = None,
    chains: int = 4,
    target_accept: float | None = None,
    executor: Executor | None = None,
    out: Location | None = None,
    progressbar: bool = True,
    random_seed: int | None = None,
) -> Recovery:
    """Simulate from a model's design, refit, and compare the estimates with the truth.

    Parameters
    ----------
    model
        A model, or a dict of models of one table. Each is then fitted to the data of each, and
        the study has a `confusion()` matrix.
    replicates
        The number of data sets for each size and model.
    values
        True values, keyed as in `summary()`, or for a dict of models a dict of those. What is
        not given is drawn from its prior in each replicate.
    trials, subjects
        Numbers of trials for each subject, and of subjects. Every combination is run, on the
        model's own design resized so that conditions and groups keep their shares.
    draws, tune, chains, target_accept
        As in `fit`.
    executor
        Where the fits run. By default there is a process for each core. See `workers`.
    out
        A folder that keeps each replicate as it finishes. The same call resumes the study, also
        with more replicates or other sizes.
    progressbar
        Whether to show how many replicates are done.
    random_seed
        With None, the seed stored in `out` is used, or else a new one.
    """
    models = _named_models(model)
    sampler = {"draws": draws, "tune": tune, "chains": chains, "target_accept": target_accept}
    truths = _true_values(values, models)
    sizes = sizes_of(trials, subjects)
    plan = Plan("recover", models, truths, sizes, replicates, sampler, _measure)
    if len(models) > 1 and least_draws(draws, chains) < LEAST_DRAWS:
        raise InputError(f"LOO needs at least {LEAST_DRAWS} draws over all chains. Raise draws.")
    done, fits, seed = run_study(plan, executor, out, random_seed, progressbar)
    finished = (one for one in done if "error" not in one.record)
    cells = itertools.groupby(finished, lambda one: [one.index[k] for k in ("model", *SIZE)])
    parts = zip(*(_tables(list(cell), list(models)) for _, cell in cells), strict=True)
    unneeded = ["model", "fitted"] if len(models) == 1 else []
    estimates, effects, comparisons, priors, fits = (
        pd.concat(part, ignore_index=True).drop(columns=unneeded, errors="ignore")
        for part in (*parts, [fits])
    )
    return Recovery(estimates, effects, fits, comparisons, priors, seed, tuple(done))
