"""Do the schemes give the same trials? Their distances, their summaries, and their limiting cases.

Distances are Kolmogorov–Smirnov ones, between response times that are signed by their response.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.stats import ks_2samp, norm

from ..families.diffusion.density import cdf
from ..support.arrays import Floats
from .closed_forms import choice_probability, laplace_transform, thompson_probability
from .setting import GRIDDED, SCHEMES, Setting, in_threads

# The exact distribution function is evaluated at this many order statistics, and interpolated.
_KNOTS = 2000


def band(n: int, miss: float = 0.05) -> float:
    """How far the empirical distribution function of `n` draws can be from the true one.

    By the Dvoretzky–Kiefer–Wolfowitz inequality it is further with probability at most `miss`,
    for any `n` and any distribution.
    """
    return math.sqrt(math.log(2 / miss) / (2 * n))


def two_sample(first: ArrayLike, second: ArrayLike, margin: float) -> dict[str, Any]:
    """The KS distance, 95% bounds on its true value, the usual p-value, and the verdict."""
    test = ks_2samp(first, second, method="asymp")
    # If both samples lie within their bands, the distance is out by at most the sum of the two.
    slack = band(np.size(first), 0.025) + band(np.size(second), 0.025)
    distance = float(test.statistic)
    lower = max(distance - slack, 0.0)
    upper = min(distance + slack, 1.0)
    if upper < margin:
        verdict = "equivalent"
    elif lower > margin:
        verdict = "different"
    else:
        verdict = "undecided"
    return {"verdict": verdict, "ks": distance, "lower": lower, "upper": upper, "p_ks": test.pvalue}


def signed_cdf(signed: Floats, parameters: Mapping[str, float]) -> Floats:
    """The exact distribution function of the time, counted as negative for the lower response."""
    response = np.where(signed < 0, -1, 1)
    return cdf(np.inf, -1, **parameters) + response * cdf(np.abs(signed), response, **parameters)


def gap(signed: ArrayLike, parameters: Mapping[str, float]) -> float:
    """The KS distance from a sample to the exact distribution."""
    ordered = np.sort(np.asarray(signed, dtype=float))
    n = len(ordered)
    # Both sides of 0 are knots, since the distribution function is flat between them.
    middle = np.searchsorted(ordered, 0) + np.array([-1, 0])
    ranks = np.concatenate([np.linspace(0, n - 1, _KNOTS).astype(int), middle.clip(0, n - 1)])
    knots = ordered[np.unique(ranks)]
    exact = np.interp(ordered, knots, signed_cdf(knots, parameters))
    return float(np.abs(exact - (np.arange(n) + 0.5) / n).max() + 0.5 / n)


type Samples = Mapping[str, pd.DataFrame]

_RESPONSES = (1, -1)
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_RATES = (0.25, 1.0, 4.0)  # of the Laplace transform, times the reciprocal of the median time
_BINS = 100


def tests(samples: Samples, margin: float) -> pd.DataFrame:
    """Each within-trial scheme against "between" on the same grid."""
    between = samples["between"]
    rows = []
    for scheme in ("conditioned", "independent"):
        own = samples[scheme]
        distance = two_sample(own["signed"], between["signed"], margin)
        p_share = _same_mean(own["response"], between["response"])
        p_mean = _same_mean(own["rt"], between["rt"])
        rows.append({"scheme": scheme, **distance, "p_share": p_share, "p_mean": p_mean})
    return pd.DataFrame(rows)


def summary(samples: Samples) -> pd.DataFrame:
    """Each response's share, and the moments and quantiles of its times."""
    rows = []
    for scheme, trials in samples.items():
        for response in _RESPONSES:
            own = trials[trials["response"] == response]
            share = len(own) / len(trials)
            times = own["rt"]
            rows.append(
                {"scheme": scheme, "response": response, "share": share}
                | {"mean": times.mean(), "sd": times.std(), "skewness": times.skew()}
                | {f"q{100 * q:.0f}": own["signed"].abs().quantile(q) for q in _QUANTILES}
            )
    return pd.DataFrame(rows)


def laplace(samples: Samples, setting: Setting) -> pd.DataFrame:
    """The mean of exp(−s·T) over each response, beside its value with and without a grid."""
    typical = samples["exact"]["rt"].median()
    rates = [float(f"{rate / typical:.1g}") for rate in _RATES]
    rows = []
    for response in _RESPONSES:
        arguments = (rates, response, setting.belief)
        exact = laplace_transform(*arguments, a=setting.a, z=setting.z)
        on_grid = laplace_transform(*arguments, a=setting.a, z=setting.z, dt=setting.dt)
        for k, s in enumerate(rates):
            for scheme, trials in samples.items():
                discounts = pd.Series(np.exp(-s * trials["rt"]))
                terms = discounts.where(trials["response"] == response, 0)
                rows.append(
                    {"response": response, "s": s, "scheme": scheme}
                    | {"estimate": terms.mean(), "se": terms.sem(), "exact": exact[k]}
                    | {"on_grid": math.nan if scheme == "exact" else on_grid[k]}
                )
    return pd.DataFrame(rows)


def histogram(samples: Samples, setting: Setting) -> pd.DataFrame:
    """Densities of signed times in bins, and the distribution function at each bin's end."""
    reach = samples["between"]["rt"].quantile(0.98)
    # Bins are whole numbers of steps wide, or the grid would show as ripples.
    width = math.ceil(2 * reach / _BINS / setting.dt) * setting.dt
    count = math.ceil(reach / width)
    edges = width * np.arange(-count, count + 1)
    tables = []
    for scheme, trials in samples.items():
        if scheme == "exact":
            below = signed_cdf(edges, setting.parameters)
        else:
            below = np.searchsorted(np.sort(trials["signed"]), edges) / len(trials)
        columns = {"start": edges[:-1], "end": edges[1:], "density": np.diff(below) / width}
        tables.append(pd.DataFrame({"scheme": scheme, **columns, "cdf": below[1:]}))
    return pd.concat(tables, ignore_index=True)


def _same_mean(first: pd.Series, second: pd.Series) -> float:
    """The p-value of a two-sided z test."""
    one = first.to_numpy()
    two = second.to_numpy()
    difference = abs(one.mean() - two.mean())
    se = math.sqrt(one.var(ddof=1) / len(one) + two.var(ddof=1) / len(two))
    if se == 0:
        return 1.0 if difference == 0 else 0.0
    return float(2 * norm.sf(difference / se))


# Each is four times the last, so that a gap of order √dt doubles.
_STEP_FACTORS = (0.25, 1, 4, 16)
_THRESHOLD_FACTORS = (0.5, 1, 2, 4, 8, 16, 32)


def steps(setting: Setting, n: int, rng: Generator, cores: int) -> pd.DataFrame:
    """KS distances to the exact NIGDM and to the Wiener limit, at several `dt`.

    With probability 95%, a distance is within `error` of its true value.
    """

    def row(case: tuple[float, str], rng: Generator) -> dict[str, object]:
        factor, scheme = case
        own = replace(setting, dt=setting.dt * factor)
        signed = own.draw(scheme, n, rng)["signed"]
        return {
            "dt": own.dt,
            "scheme": scheme,
            "n": n,
            "to_exact": gap(signed, own.parameters),
            "to_wiener": gap(signed, own.wiener_parameters),
            "error": band(n),
        }

    cases = list(itertools.product(_STEP_FACTORS, GRIDDED))
    return pd.DataFrame(in_threads(row, cases, rng, cores))


def thresholds(setting: Setting, n: int, rng: Generator, cores: int) -> pd.DataFrame:
    """The share of upper responses at several thresholds, beside the closed forms.

    Decision times grow as the square of a low threshold and in proportion to a high one. `dt`
    grows as its power 1.5, so that trials keep about the same number of steps.
    """
    limit = thompson_probability(setting.belief)

    def rows(factor: float, rng: Generator) -> pd.DataFrame:
        own = replace(setting, a=setting.a * factor, dt=setting.dt * factor**1.5)
        exact = choice_probability(own.belief, a=own.a, z=own.z)
        on_grid = choice_probability(own.belief, a=own.a, z=own.z, dt=own.dt)
        share = np.array([(own.draw(scheme, n, rng)["response"] == 1).mean() for scheme in SCHEMES])
        gridded = np.isin(SCHEMES, GRIDDED)
        columns = {
            "a": own.a,
            "dt": np.where(gridded, own.dt, math.nan),
            "scheme": SCHEMES,
            "n": n,
            "share": share,
            "se": np.sqrt(share * (1 - share) / n),
            "exact": exact,
            "on_grid": np.where(gridded, on_grid, math.nan),
            "wiener": cdf(np.inf, 1, **own.wiener_parameters),
            "thompson": limit,
        }
        return pd.DataFrame(columns)

    return pd.concat(in_threads(rows, _THRESHOLD_FACTORS, rng, cores), ignore_index=True)
