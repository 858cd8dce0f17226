"""What ratings add to a gradient, on the 16 subjects of Law's data.

python benchmarks/confidence.py

The times of whole fits come from `validation/confidence.py law`.
"""

import warnings
from typing import Any

import numpy as np
from timing import best_seconds

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.draws import given_vector
from nigdm_pymc.inference.log_likelihood import Likelihood

TASK = {"stimulus": ("Stimulus", 2), "subject": "Subj_idx", "v": "coherence"}
MODELS = {"2DSD": {}, "dynaViTE": {"weight": "1", "time_power": "1"}}
# Near the estimates, with every response after t. Subjects differ a little around these.
VALUES = {"v_Intercept": 1.0, "v_coherence": 3.0, "a": 1.5, "t": 0.13, "st": 0.19, "lapse": 0.01}
VALUES |= {"sv": 0.8, "sn": 0.2, "post_time": 0.3, "criteria": 1.0, "gap_1": 0.5, "gap_2": 0.5}
VALUES |= {"weight": 0.5, "visibility_noise": 0.7, "visibility_sv": 0.5, "time_power": 0.5}


def _nanoseconds(model: Any) -> float:
    """For one trial's log-likelihood and gradient."""
    c = model.coefficients
    values = {name: x for name, x in VALUES.items() if name in (*c.regressions, *c.labels)}
    point = c.working(np.nan_to_num(given_vector(c, values), nan=0.1))
    effects = slice(len(c.scalars), None)
    point[effects] = np.random.default_rng(1).normal(0, 0.05, len(point[effects]))
    likelihood = Likelihood(model.spec)
    assert np.isfinite(likelihood(point)[0])
    return 1e9 * best_seconds(lambda: likelihood(point)) / len(model.spec.trials)


def main() -> None:
    trials = nigdm.load_example("law").query("isCalibTrial == 0")
    for st in (0, "1"):
        plain = _nanoseconds(nigdm.Model(trials, st=st, **TASK))
        no_sn = _nanoseconds(nigdm.Model(trials, st=st, sn=0, **TASK))
        print(f"st={st!r}: Model takes {plain:.0f} ns, and {no_sn:.0f} with sn=0")
        for name, own in MODELS.items():
            rated = _nanoseconds(
                nigdm.ConfidenceModel(trials, rating="Confidence", st=st, **TASK, **own)
            )
            print(f"  {name}: {rated:.0f} ns, {rated / plain:.2f} and {rated / no_sn:.2f} times")


if __name__ == "__main__":
    warnings.simplefilter("ignore", nigdm.Notice)
    main()
