"""Our side of each comparison, with the jobs and the results of peers.py."""

import time
import warnings

import numpy as np
from timing import best_seconds, serve

import nigdm_pymc as nigdm

PLAIN = {"v": "stim + (1|subj_idx)", "z": "1 + (0|subj_idx)", "sv": 0, "sn": 0}
PLAIN |= {"lapse": 0.05, "lapse_max": 10}


def density(path: str, parameters: dict[str, float], fixed: dict[str, float]) -> dict[str, float]:
    """Value and gradient through a compiled PyTensor function, with a value for each trial."""
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    data = nigdm.read_trials(path)[["rt", "response"]].to_numpy(float)
    inputs = {name: pt.dvector(name) for name in parameters}
    logp = pm.logp(nigdm.NIGDM.dist(**inputs, **fixed), data).sum()
    variables = list(inputs.values())
    function = pytensor.function(variables, [logp, *pytensor.grad(logp, variables)])
    rng = np.random.default_rng(1)  # equal values would share a table
    values = [value * rng.uniform(0.999, 1.001, len(data)) for value in parameters.values()]
    assert all(np.isfinite(result).all() for result in function(*values))
    return {"seconds": best_seconds(lambda: function(*values)) / len(data)}


def lba(path: str, count: int) -> dict[str, float]:
    """The same for the LBA."""
    import pandas as pd
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    trials = pd.read_csv(path)
    v, a, start = inputs = [pt.dmatrix(shape=(None, count)), pt.dvector(), pt.dvector()]
    race = nigdm.LBA.dist(v=v, a=a[:, None], start=start[:, None], t=0)
    logp = pm.logp(race, trials[["rt", "response"]].to_numpy(float)).sum()
    function = pytensor.function(inputs, [logp, *pytensor.grad(logp, inputs)])
    drifts = np.where(trials[["target"]].to_numpy() == np.arange(count), 3.0, 1.0)
    values = [drifts, np.ones(len(trials)), np.full(len(trials), 0.6)]
    assert all(np.isfinite(result).all() for result in function(*values))
    return {"seconds": best_seconds(lambda: function(*values)) / len(trials)}


def simulate(n: int) -> dict[str, float]:
    return {"seconds": best_seconds(lambda: nigdm.simulate(n, v=1, a=1.5, t=0.3)) / n}


def fit(path: str, predict: int = 0) -> dict[str, float]:
    """The plain fit, with the default sampler. `cpu` covers the start and the diagnostics too."""
    model = nigdm.Model(nigdm.read_trials(path), subject="subj_idx", **PLAIN)
    start = time.process_time()
    result = model.fit(random_seed=1, progressbar=False)
    figures = {"cpu": time.process_time() - start}
    figures["ess"] = result.summary(effects=True)["ess_bulk"].min()
    figures["divergences"] = result.diagnose().divergences
    if predict:
        start = time.perf_counter()
        result.predict(draws=predict, random_seed=1)
        figures["predict"] = time.perf_counter() - start
    return figures


def learning() -> dict[str, float]:
    from learning import measure

    return measure()


if __name__ == "__main__":
    warnings.simplefilter("ignore", nigdm.Notice)
    serve({job.__name__: job for job in (density, lba, simulate, fit, learning)})
