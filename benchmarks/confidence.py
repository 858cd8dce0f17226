"""What ratings add to a gradient, on the 16 subjects of Law's data.

python benchmarks/confidence.py

The times of whole fits come from `validation/confidence.py law`.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from timing import best_seconds

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.draws import given_vector
from nigdm_pymc.inference.log_likelihood import Likelihood

TURNS = 60
TASK = {"stimulus": ("Stimulus", 2), "subject": "Subj_idx", "v": "coherence"}
MODELS = {"2DSD": {}, "dynaViTE": {"weight": "1", "time_power": "1"}}
# Near the estimates, with every response after t. Subjects differ a little around these.
VALUES = {"v_Intercept": 1.0, "v_coherence": 3.0, "a": 1.5, "t": 0.13, "st": 0.19, "lapse": 0.01}
VALUES |= {"sv": 0.8, "sn": 0.2, "post_time": 0.3, "criteria": 1.0, "gap_1": 0.5, "gap_2": 0.5}
VALUES |= {"weight": 0.5, "visibility_noise": 0.7, "visibility_sv": 0.5, "time_power": 0.5}


def _gradient(model: Any) -> Callable[[], Any]:
    """The work of one log-likelihood and its gradient."""
    c = model.coefficients
    values = {name: x for name, x in VALUES.items() if name in (*c.regressions, *c.labels)}
    point = c.working(np.nan_to_num(given_vector(c, values), nan=0.1))
    effects = slice(len(c.scalars), None)
    point[effects] = np.random.default_rng(1).normal(0, 0.05, len(point[effects]))
    likelihood = Likelihood(model.spec)
    assert np.isfinite(likelihood(point)[0])
    return lambda: likelihood(point)


def main() -> None:
    trials = nigdm.load_example("law").query("isCalibTrial == 0")
    for st in (0, "1"):
        models = {"Model": nigdm.Model(trials, st=st, **TASK)}
        models["Model, sn=0"] = nigdm.Model(trials, st=st, sn=0, **TASK)
        for name, own in MODELS.items():
            models[name] = nigdm.ConfidenceModel(trials, rating="Confidence", st=st, **TASK, **own)
        work = {name: _gradient(model) for name, model in models.items()}
        # The models take turns, because a machine's speed drifts within seconds.
        turns = [{name: best_seconds(x, 0.05) for name, x in work.items()} for _ in range(TURNS)]
        times = 1e9 * pd.DataFrame(turns) / len(trials)
        table = {"ns a trial": times.median()}
        for name in ("Model", "Model, sn=0"):
            table[f"over {name}"] = times.div(times[name], axis=0).median()
        print(f"\nst={st!r}\n{pd.DataFrame(table).round(2)}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", nigdm.Notice)
    main()
