"""The last part of the equivalence experiment: finer steps, and higher thresholds."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from ..families.diffusion.density import cdf
from .beliefs import choice_probability, thompson_probability
from .distances import band, gap
from .setting import GRIDDED, SCHEMES, Setting, in_threads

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

    return pd.DataFrame(in_threads(row, [*itertools.product(_STEP_FACTORS, GRIDDED)], rng, cores))


def thresholds(setting: Setting, n: int, rng: Generator, cores: int) -> pd.DataFrame:
    """The share of upper responses at several thresholds, beside the closed forms.

    Decision times grow as the square of a low threshold and in proportion to a high one. `dt`
    grows as its power 1.5, so that trials keep about the same number of steps.
    """
    limit = thompson_probability(setting.belief)

    def rows(factor: float, rng: Generator) -> pd.DataFrame:
        own = replace(setting, a=setting.a * factor, dt=setting.dt * factor**1.5)
        exact, on_grid = (
            choice_probability(own.belief, a=own.a, z=own.z, dt=dt) for dt in (0.0, own.dt)
        )
        share = np.array([(own.draw(scheme, n, rng)["response"] == 1).mean() for scheme in SCHEMES])
        gridded = np.where(np.isin(SCHEMES, GRIDDED), 1, math.nan)
        return pd.DataFrame(
            {"a": own.a, "dt": own.dt * gridded, "scheme": SCHEMES, "n": n, "share": share}
            | {"se": np.sqrt(share * (1 - share) / n), "exact": exact, "on_grid": on_grid * gridded}
            | {"wiener": cdf(np.inf, 1, **own.wiener_parameters), "thompson": limit}
        )

    return pd.concat(in_threads(rows, _THRESHOLD_FACTORS, rng, cores), ignore_index=True)
