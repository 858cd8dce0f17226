"""The first part of the equivalence experiment: do the schemes give the same trials?"""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtr

from .beliefs import laplace_transform
from .distances import signed_cdf, two_sample
from .setting import Setting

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
        exact, on_grid = (
            laplace_transform(rates, response, setting.belief, a=setting.a, z=setting.z, dt=dt)
            for dt in (0.0, setting.dt)
        )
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
    return float(2 * ndtr(-difference / se)) if se else float(difference == 0)
