"""The last part of the equivalence experiment: finer steps, and higher thresholds."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from ..diffusion.density import cdf
from .beliefs import choice_probability, thompson_probability
from .distances import band, gap
from .setting import GRIDDED, SCHEMES, Setting

# Each is four times the last, so that a gap of order √dt doubles.
_STEP_FACTORS = (0.25, 1, 4, 16)
_THRESHOLD_FACTORS = (0.5, 1, 2, 4, 8, 16, 32)


def steps(setting: Setting, n: int, rng: Generator) -> pd.DataFrame:
    """KS distances to the exact NIGDM and to the Wiener limit, at several `dt`.

    With probability 95%, a distance is within `error` of its true value.
    """
    rows = []
    for factor in _STEP_FACTORS:
        own = replace(setting, dt=setting.dt * factor)
        for scheme in GRIDDED:
            signed = own.draw(scheme, n, rng)["signed"]
            rows.append(
                {"dt": own.dt, "scheme": scheme, "n": n, "to_exact": gap(signed, own.parameters)}
                | {"to_wiener": gap(signed, own.wiener_parameters), "error": band(n)}
            )
    return pd.DataFrame(rows)


def thresholds(setting: Setting, n: int, rng: Generator) -> pd.DataFrame:
    """The share of upper responses at several thresholds, beside the closed forms.

    Decision times grow as the square of a low threshold and in proportion to a high one. `dt`
    grows as its power 1.5, so that trials keep about the same number of steps.
    """
    rows, limit = [], thompson_probability(setting.belief)
    for factor in _THRESHOLD_FACTORS:
        own = replace(setting, a=setting.a * factor, dt=setting.dt * factor**1.5)
        exact, on_grid = (
            choice_probability(own.belief, a=own.a, z=own.z, dt=dt) for dt in (0.0, own.dt)
        )
        wiener = cdf(np.inf, 1, **own.wiener_parameters)
        for scheme in SCHEMES:
            share = (own.draw(scheme, n, rng)["response"] == 1).mean()
            gridded = scheme in GRIDDED
            rows.append(
                {"a": own.a, "dt": own.dt if gridded else math.nan, "scheme": scheme, "n": n}
                | {"share": share, "se": math.sqrt(share * (1 - share) / n), "exact": exact}
                | {"on_grid": on_grid if gridded else math.nan, "wiener": wiener, "thompson": limit}
            )
    return pd.DataFrame(rows)
