"""Two ways in which a model can miss its trials, which bias the estimates of a converged fit.

Both are looked for at a mode, so that they serve `fit` and `optimize`, and every family.
"""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from ..specification.build import respecify
from ..specification.records import to_simulate
from ..specification.simulation import simulator
from ..specification.specification import Specification
from ..support.arrays import Floats
from ..support.errors import InputError, Notice, collecting_notices
from ..support.levels import distinct_rows
from .initialisation import initialise
from .log_likelihood import Likelihood

# The topics of the notices
NEEDS_ST = "needs st"
LACKS_SLOW_RESPONSES = "lacks slow responses"

_GAIN = 3.0  # in log-likelihood. Without st, chance gives as much less than one time in 100.
_CHANCE = 1e-3
_LEAST_SHARE = 0.005  # of the trials. Fewer missing ones hardly move an estimate.
_SIMULATED = 20_000
_MOST_SETS = 100


def _needs_st(spec: Specification, mode: Floats) -> Notice | None:
    if "st" not in spec.names or spec.fixed.get("st") != 0 or spec.fixed.get("t") == 0:
        return None
    try:
        with_st = respecify(spec, spec.trials, st="1")
        found = initialise(with_st)
    except InputError:  # this model cannot have it
        return None
    gain = found.posterior.likelihood(found.mode)[0] - Likelihood(spec)(mode)[0]
    if gain < _GAIN:
        return None
    return Notice(
        "Non-decision time seems to vary between these trials: st raises the log-likelihood by "
        f"{gain:,.0f}. With st fixed at 0 the other estimates are biased, and the fit may not "
        "converge.",
        "Estimate it with st='1' (--st 1).",
        NEEDS_ST,
    )


def _decision_times(spec: Specification, mode: Floats) -> Iterator[Floats]:
    """Simulated times with no lapses, which would reach as far as `lapse_max` for everyone."""
    rng = np.random.default_rng(0)
    spec = to_simulate(spec, rng)
    values = spec.own_units(spec.predictors(spec.rows).values(spec.coefficients.reported(mode)))
    draw = simulator(spec)
    for _ in range(min(math.ceil(_SIMULATED / len(spec.trials)), _MOST_SETS)):
        yield draw(values | {"lapse": np.array(0.0)}, rng)["rt"]


def _lacks_slow_responses(spec: Specification, mode: Floats) -> Notice | None:
    """Past a cell's slowest time, the true model expects an exponential number with mean 1."""
    trials = spec.table
    try:
        simulated = np.array([*_decision_times(spec, mode)])
    except InputError:  # almost no response would be recorded
        return None
    predictors = spec.predictor_columns.items()
    splits: list[list[str]] = [[]]
    splits += [
        [name] for name, is_factor in predictors if is_factor and spec.is_of_the_design(name)
    ]
    if spec.subject:
        splits.append([spec.subject])
    for columns in splits:
        first, cells = distinct_rows([trials[name] for name in columns], len(trials))
        slowest = pd.Series(trials["rt"].to_numpy()).groupby(cells).transform("max").to_numpy()
        expected = (simulated > slowest).sum() / len(simulated)
        by_chance = stats.gamma.isf(_CHANCE, len(first))
        if expected > max(by_chance, 2 * len(first), len(first) + _LEAST_SHARE * len(trials)):
            where = f"slowest of each {columns[0]}" if columns else f"slowest, {slowest[0]:.3g} s"
            return Notice(
                f"The model expects about {expected:,.0f} responses beyond the {where}.",
                "Were slow trials removed, or was there a deadline? Then the estimates are biased: "
                "give rt_range= (--rt-range) or deadline= (--deadline), or fit the untrimmed "
                "trials. If not, the model misses how fast the slowest responses are, as when "
                "people hurry.",
                LACKS_SLOW_RESPONSES,
            )
    return None


def misfits(spec: Specification, mode: Floats) -> list[Notice]:
    """What to tell the user, given a working vector near the posterior's mode."""
    with collecting_notices(show=False):
        found = [_lacks_slow_responses(spec, mode), _needs_st(spec, mode)]
    return [notice for notice in found if notice is not None]
