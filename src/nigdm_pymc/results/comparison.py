"""Ranking fits: by leave-one-out cross-validation, or by their marginal likelihoods."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.coefficients import Coefficients
from ..formulas.prior_keys import Choice
from ..inference.evidence import marginal_likelihood, unreliable
from ..inference.psis import loo_terms
from ..support.arrays import Indices, Seed, generator
from ..support.errors import ConvergenceWarning, InputError, choices, counted, listing, notify, warn
from .base_fit import BaseFit
from .fit import Fit
from .nulls import note_wrong_nulls
from .pymc_fit import NO_PRIORS
from .same_trials import orders_of_same_trials
from .simulations import FIT_SOURCES, kind_of, require_fit

LEAST_DRAWS = 100  # a fifth of them must describe the tail of the weights
_METHODS = {"loo": "LOO", "evidence": "the evidence"}


def compare(
    fits: Mapping[str, BaseFit], *, method: str = "loo", random_seed: Seed = 0
) -> pd.DataFrame:
    """Fits of the same trials, indexed by name and best first.

    With "loo", which is ArviZ's PSIS-LOO, `elpd` is the expected log predictive density, `se` its
    standard error and `p` the effective number of parameters. `elpd_diff` is the difference from
    the best, and `dse` its standard error. `high_k` counts the trials whose Pareto k says that
    their term is unreliable.

    With "evidence", `log_evidence` is the log of the marginal likelihood, by bridge sampling from
    `random_seed`, and `se` its Monte Carlo error. `bayes_factor` is for the model against the best,
    and `probability` is the model's posterior probability if all began equal.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise InputError(
            'compare takes a dict of fits, as in compare({"full": fit, "no sv": other}).'
        )
    if not isinstance(method, str) or method not in _METHODS:
        raise InputError(f"There is no method {method!r}. {choices(method, _METHODS)}")
    for name, fit in fits.items():
        _require_comparable(name, fit, method)
    designs = {name: fit.design for name, fit in fits.items()}
    orders = orders_of_same_trials(designs, f"{_METHODS[method]} cannot compare them")
    note_wrong_nulls(designs, orders)
    if method == "loo":
        table = _by_loo(fits, orders)
    else:
        of_formulas = {name: require_fit(fit) for name, fit in fits.items()}
        table = _by_evidence(of_formulas, generator(random_seed))
    table["converged"] = [fit.diagnose().ok for fit in fits.values()]
    if unconverged := [f"'{name}'" for name in table.index[~table["converged"]]]:
        warn(
            ConvergenceWarning(
                f"{listing(unconverged)} did not converge, so do not trust the comparison yet. "
                "diagnose() says what to try."
            )
        )
    return table.sort_values(table.columns[0], ascending=False, kind="stable")


def _by_name(rows: Any, fits: Mapping[str, BaseFit]) -> pd.DataFrame:
    return pd.DataFrame(rows, pd.Index(list(fits), name="name", tupleize_cols=False))


def _by_evidence(fits: Mapping[str, Fit], rng: np.random.Generator) -> pd.DataFrame:
    found = {name: marginal_likelihood(fit.spec, fit.vectors(), rng) for name, fit in fits.items()}
    for name, evidence in found.items():
        if not evidence.reliable:
            notify(unreliable(f" of '{name}'", evidence))
    _note_default_priors(fits)
    spreads = {fit.spec.lapse_max for fit in fits.values() if fit.spec.fixed.get("lapse") != 0}
    if len(spreads) > 1:
        notify(
            f"The models spread their guesses over {listing(f'{x:g} s' for x in sorted(spreads))}, "
            "and that counts in the Bayes factors too. Give all of them the same lapse_max."
        )
    logs = np.array([evidence.log for evidence in found.values()])
    factors = np.exp(logs - logs.max())
    columns = {
        "log_evidence": logs,
        "se": [evidence.se for evidence in found.values()],
        "bayes_factor": factors,
        "probability": factors / factors.sum(),
        "reliable": [evidence.reliable for evidence in found.values()],
    }
    return _by_name(columns, fits)


def _prior_choices(coefficients: Coefficients) -> dict[str, Choice]:
    """By name. A parameter's intercept counts as the parameter itself."""
    named = zip(coefficients.labels, coefficients.scalars, strict=False)
    return {name.removesuffix("_Intercept"): scalar.choice for name, scalar in named}


def _note_default_priors(fits: Mapping[str, Fit]) -> None:
    """The priors that all models share matter far less to a Bayes factor than the others do."""
    each = [_prior_choices(fit.spec.coefficients) for fit in fits.values()]
    shared = set.intersection(*map(set, each))
    unshared = (choice for own in each for name, choice in own.items() if name not in shared)
    if defaults := [*dict.fromkeys(choice.key for choice in unshared if choice.is_default)]:
        notify(
            f"These Bayes factors rest on the default priors of {listing(defaults, 6)}, which only "
            "some of the models have. A wider prior counts against its model, so set priors= "
            "(--prior) to the values that you expect before you report them."
        )


def _by_loo(fits: Mapping[str, BaseFit], orders: Mapping[str, Indices]) -> pd.DataFrame:
    trials = {name: leave_one_out(fit).iloc[orders[name]] for name, fit in fits.items()}
    best = max((own["elpd"].to_numpy() for own in trials.values()), key=np.sum)
    rows = []
    for name, own in trials.items():
        with np.errstate(invalid="ignore"):  # an elpd of −∞ has no standard error
            differences = own["elpd"] - best
            row = {
                "elpd": own["elpd"].sum(),
                "se": np.sqrt(len(own) * own["elpd"].var(ddof=1)),
                "p": own["p"].sum(),
                "elpd_diff": differences.sum(),
                "dse": np.sqrt(len(own) * differences.var(ddof=0)),  # as in ArviZ
                "high_k": (own["k"] > highest_k(_draws(fits[name]))).sum(),
            }
        rows.append(row)
    table = _by_name(rows, fits)
    _note_high_k(table, trials)
    return table


def highest_k(draws: int) -> float:
    """The Pareto k above which a term is unreliable (Vehtari et al., 2024)."""
    return min(1 - 1 / np.log10(draws), 0.7)


def leave_one_out(fit: BaseFit) -> pd.DataFrame:
    """Each trial's `elpd`, `p` and Pareto `k`, as `az.loo` gives them."""
    efficiency = fit.relative_efficiency()
    terms = np.empty((len(fit.design.table), 3))
    for rows, values in fit.log_likelihoods():
        terms[rows] = loo_terms(values.reshape(-1, len(rows)), efficiency)
    return pd.DataFrame(terms, fit.design.table.index, ["elpd", "p", "k"])


def _draws(fit: BaseFit) -> int:
    sizes = fit.idata["posterior"].sizes
    return sizes["chain"] * sizes["draw"]


def _require_comparable(name: str, fit: object, method: str) -> None:
    if not isinstance(fit, BaseFit):
        raise InputError(f"'{name}' is a {kind_of(fit)}, not a fit. {FIT_SOURCES}")
    if method == "evidence":
        if not isinstance(fit, Fit):
            raise InputError(f"The evidence for '{name}' needs its priors. {NO_PRIORS}")
        fit.require_known_priors(f"The evidence for '{name}'")
    elif isinstance(fit, Fit) and fit.spec.samples_trial_effects:
        raise InputError(
            f"'{name}' samples each trial's drift and noise, so no trial can be left out of it by "
            "importance sampling. Fit it with trial_effects='marginal', which is the same model."
        )
    if _draws(fit) < LEAST_DRAWS:
        raise InputError(
            f"'{name}' has {_draws(fit)} draws, and {_METHODS[method]} needs at least "
            f"{LEAST_DRAWS}. Sample for longer."
        )


def _note_high_k(table: pd.DataFrame, trials: Mapping[str, pd.DataFrame]) -> None:
    for name, count in zip(trials, table["high_k"], strict=True):
        if count:
            worst = trials[name]["k"].nlargest(count)
            notify(
                f"Pareto k is high for {counted(count, 'trial')} of '{name}' (up to "
                f"{worst.max():.2f}; row{'s' if count > 1 else ''} {listing(worst.index, 5)}), so "
                "its elpd may be too favourable. Such trials are often the fastest or the slowest, "
                "and they weigh most where lapse or st is fixed."
            )
