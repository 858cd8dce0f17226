"""Do the schemes lead to the same conclusions?"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from ..results.fit import uninterrupted
from ..support.errors import ConvergenceWarning, Notice
from .setting import SCHEMES, Setting

# Counting time in units of c seconds multiplies each parameter by c to this power.
_TIME_POWERS = pd.Series({"v": 0.5, "a": -0.5, "z": 0.0, "sv": 0.5, "sn": 0.0})
# Fits count time in the unit that makes this the median, so the same broad priors suit any NIG.
_MEDIAN_TIME = 0.5
_PRIORS = {
    "v": "Normal(0, 10)",
    "a": "LogNormal(0.5, 1)",
    "z": "Beta(2, 2)",
    "sv": "HalfNormal(5)",
    "sn": "Uniform(0, 1)",
}
_DRAWS = 600
_TUNE = 250


class Inference(NamedTuple):
    """The three tables of `Equivalence` that come from fitting a model to each scheme."""

    posteriors: pd.DataFrame
    diagnostics: pd.DataFrame
    predictions: pd.DataFrame


def infer(
    setting: Setting, n: int, rng: Generator, cores: int, schemes: Sequence[str] = SCHEMES
) -> Inference:
    """Fit one model to `n` decision times from each scheme, of which one must be "between".

    `from_between` is the difference of two posterior means, in SDs of that difference.
    """
    samples = {scheme: setting.draw(scheme, n, rng) for scheme in schemes}
    unit = samples["between"]["rt"].median() / _MEDIAN_TIME
    fits = [_fit(scheme, trials, unit, rng, cores) for scheme, trials in samples.items()]
    table = pd.concat([fit.posteriors for fit in fits], ignore_index=True)
    diagnostics = pd.concat([fit.diagnostics for fit in fits], ignore_index=True)
    predictions = pd.concat([fit.predictions for fit in fits], ignore_index=True)
    table.insert(2, "truth", table["parameter"].map(setting.parameters))
    between = table[table["scheme"] == "between"].set_index("parameter")
    between_mean = table["parameter"].map(between["mean"])
    between_sd = table["parameter"].map(between["sd"])
    table["from_truth"] = (table["mean"] - table["truth"]) / table["sd"]
    table["from_between"] = (table["mean"] - between_mean) / np.hypot(table["sd"], between_sd)
    return Inference(table, diagnostics, predictions)


def _fit(scheme: str, trials: pd.DataFrame, unit: float, rng: Generator, cores: int) -> Inference:
    from ..families.diffusion.model import Model
    from ..results.predictive import check_predictions

    times = pd.DataFrame({"rt": trials["signed"].abs() / unit, "response": trials["response"]})
    with warnings.catch_warnings():
        # They would advise on options that the experiment lacks. Its tables hold the verdicts.
        warnings.simplefilter("ignore", Notice)
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = Model(times, t=0, z="1", lapse=0, priors=_PRIORS)
        fit = model.fit(_DRAWS, tune=_TUNE, cores=cores, progressbar=False, random_seed=rng)
        uninterrupted(fit)
        checks = check_predictions(fit, random_seed=rng)

    posterior = fit.summary().loc[_TIME_POWERS.index]
    estimates = ["mean", "sd", "lower", "upper"]
    posterior[estimates] = posterior[estimates].div(unit**_TIME_POWERS, axis=0)
    checks.loc[checks["statistic"] != "share", ["observed", "predicted", "lower", "upper"]] *= unit
    verdict = fit.diagnose()
    state = {"n": len(trials), "converged": verdict.ok, "r_hat": verdict.r_hat, "ess": verdict.ess}
    state |= {"divergences": verdict.divergences, "misfits": checks["misfit"].sum()}
    tables = Inference(
        posterior.rename_axis("parameter").reset_index(), pd.DataFrame([state]), checks
    )
    for table in tables:
        table.insert(0, "scheme", scheme)
    return tables
