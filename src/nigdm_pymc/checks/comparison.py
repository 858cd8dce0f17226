"""Which fit predicts a new trial best: leave-one-out cross-validation by importance sampling."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Indices
from ..errors import ConvergenceWarning, InputError, counted, listing, notify
from ..results.fit import Fit
from ..results.mixing import ess_of_mean
from ..specification.specification import Specification
from .psis import loo_terms
from .sources import FIT_SOURCES, kind_of

LEAST_DRAWS = 100  # a fifth of them must describe the tail of the weights


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Fits of the same trials by PSIS-LOO, indexed by name and best first.

    `elpd` is the expected log predictive density, `se` its standard error and `p` the effective
    number of parameters. `elpd_diff` is the difference from the best, and `dse` its standard
    error. `high_k` counts the trials whose Pareto k says that their term is unreliable.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise InputError(
            'compare takes a dict of fits, as in compare({"full": fit, "no sv": other}).'
        )
    for name, fit in fits.items():
        _require_comparable(name, fit)
    first = next(iter(fits))
    orders = {name: _order_of_same_trials(fits, first, name) for name in fits}
    trials = {name: leave_one_out(fit).iloc[orders[name]] for name, fit in fits.items()}
    best = max((own["elpd"].to_numpy() for own in trials.values()), key=np.sum)
    rows = [
        {
            "elpd": own["elpd"].sum(),
            "se": np.sqrt(len(own) * own["elpd"].var(ddof=1)),
            "p": own["p"].sum(),
            "elpd_diff": (own["elpd"] - best).sum(),
            "dse": np.sqrt(len(own) * (own["elpd"] - best).var(ddof=0)),  # as in ArviZ
            "high_k": (own["k"] > highest_k(_draws(fits[name]))).sum(),
            "converged": fits[name].diagnose().ok,
        }
        for name, own in trials.items()
    ]
    table = pd.DataFrame(rows, pd.Index(list(fits), name="name", tupleize_cols=False))
    _warn(table, trials)
    return table.sort_values("elpd", ascending=False, kind="stable")


def highest_k(draws: int) -> float:
    """The Pareto k above which a term is unreliable (Vehtari et al., 2024)."""
    return min(1 - 1 / np.log10(draws), 0.7)


def leave_one_out(fit: Fit) -> pd.DataFrame:
    """Each trial's `elpd`, `p` and Pareto `k`, as `az.loo` gives them."""
    vectors, efficiency = fit.vectors(), 1.0
    if len(vectors) > 1:
        efficiency = float(np.nanmean(ess_of_mean(vectors))) / _draws(fit)
    terms = np.empty((len(fit.spec.trials), 3))
    for rows, values in fit.log_likelihoods():
        terms[rows] = loo_terms(values.reshape(-1, len(rows)), efficiency)
    return pd.DataFrame(terms, fit.spec.trials.index, ["elpd", "p", "k"])


def _draws(fit: Fit) -> int:
    sizes = fit.idata["posterior"].sizes
    return sizes["chain"] * sizes["draw"]


def _require_comparable(name: str, fit: object) -> None:
    if not isinstance(fit, Fit):
        raise InputError(f"'{name}' is a {kind_of(fit)}, not a fit. {FIT_SOURCES}")
    if fit.spec.family.trial_effects == "sampled":
        raise InputError(
            f"'{name}' samples each trial's drift and noise, so no trial can be left out of it by "
            "importance sampling. Fit it with trial_effects='marginal', which is the same model."
        )
    if _draws(fit) < LEAST_DRAWS:
        raise InputError(
            f"'{name}' has {_draws(fit)} draws, and LOO needs at least {LEAST_DRAWS}. "
            "Sample for longer."
        )


def _observed(spec: Specification) -> Floats:
    """Each trial's time and response, and its deadline where that changes what was observed."""
    trials = spec.trials
    matters = (trials["response"] == 0) | (spec.task.rt_range is not None)
    deadlines = np.where(matters, spec.task.deadlines(trials), np.inf)
    return np.column_stack([trials["rt"], trials["response"], deadlines])


def _same(one: Floats, other: Floats) -> np.ndarray:
    return np.isclose(one, other, rtol=1e-9, equal_nan=True)


def _sorted(spec: Specification, columns: list[Any]) -> Indices:
    design = pd.util.hash_pandas_object(spec.trials[columns].astype(str), index=False)
    return np.lexsort([design, *_observed(spec).T])


def _order_of_same_trials(fits: Mapping[str, Fit], first: str, name: str) -> Indices:
    """Where each of the first fit's trials stands in the named fit, which must have them all."""
    one, other = fits[first].spec, fits[name].spec
    refusal = f"'{first}' and '{name}' are fits of different data, so LOO cannot compare them"
    for setting in ("no_go", "rt_range"):
        if getattr(one.task, setting) != getattr(other.task, setting):
            raise InputError(f"{refusal}: their {setting} differs. Give both the same {setting}.")
    if len(one.trials) != len(other.trials):
        raise InputError(
            f"{refusal}: they have {len(one.trials):,} and {len(other.trials):,} trials. Fit both "
            "to one table, with one deadline, and first drop the rows that lack a predictor of "
            "either model."
        )
    same = _same(_observed(one), _observed(other))
    if same.all():
        return np.arange(len(same))
    # The rows may only be in another order. The columns that both have settle ties of time.
    shared = [column for column in one.trials if column in other.trials]
    order = _sorted(other, shared)[np.argsort(_sorted(one, shared))]
    if _same(_observed(one), _observed(other)[order]).all():
        return order
    row, column = np.argwhere(~same)[0]
    raise InputError(
        f"{refusal}: the {('rt', 'response', 'deadline')[column]} of row {one.trials.index[row]} "
        "differs. Fit both to one table, with the same upper boundary and deadline."
    )


def _warn(table: pd.DataFrame, trials: Mapping[str, pd.DataFrame]) -> None:
    if unconverged := [f"'{name}'" for name in table.index[~table["converged"]]]:
        notify(
            f"{listing(unconverged)} did not converge, so do not trust the comparison yet. "
            "diagnose() says what to try.",
            ConvergenceWarning,
        )
    for name, count in zip(trials, table["high_k"], strict=True):
        if count:
            worst = trials[name]["k"].nlargest(count)
            notify(
                f"Pareto k is high for {counted(count, 'trial')} of '{name}' (up to "
                f"{worst.max():.2f}; row{'s' if count > 1 else ''} {listing(worst.index, 5)}), so "
                "its elpd may be too favourable. Such trials are often the fastest or the slowest: "
                "estimating lapse or st lessens their influence."
            )
