"""Our sampler beside nutpie, on the same compiled posteriors in the same coordinates.

python benchmarks/samplers.py [small] [large]

Each has its own default warm-up, and then four chains of 500 draws on one core. In the large study
nutpie also gets the arrowhead that our warm-up has learnt, as a change of coordinates. The time
of that warm-up is not counted against it.
"""

import sys
import time
import warnings
from collections.abc import Mapping
from typing import Any
from unittest import mock

import numpy as np
import nutpie
import pandas as pd
from large_workloads import QUIET, figures, flanker, stroop
from nutpie.compiled_pyfunc import from_pyfunc
from workloads import FITTED

from nigdm_pymc.inference import sampling
from nigdm_pymc.inference.chains import start_walnuts
from nigdm_pymc.inference.sampler_statistics import one_number_a_draw, with_arviz_names

SETTINGS = {"draws": 500, "cores": 1, **QUIET}
SEEDS = (1, 2)


class Whitened:
    """A posterior in the shared coordinates and each level's standardised residuals."""

    def __init__(self, spec: Any, initial: Any, seed: int) -> None:
        began = time.process_time()
        chains = start_walnuts(spec, initial, 4, 150, 0.8, seed, 1, False)[1]
        self.seconds = time.process_time() - began
        self.target = chains.target
        self.slopes, self.roots = chains.tuning.conditional
        points = chains.sample(5, lambda _: None)[0]
        self.shared = points[:, -1, self.target.shared]
        self.middle = points.mean(axis=(0, 1))
        self.is_reflected = np.isin(self.target.shared, self.target.reflected)

    def start(self, seed: int) -> np.ndarray:
        """Where one of our chains stands, in the shared coordinates."""
        point = np.zeros(self.target.density.size)
        point[self.target.shared] = self.shared[seed % len(self.shared)]
        return point

    def point(self, white: np.ndarray) -> np.ndarray:
        shared, effects = self.target.shared, self.target.effects
        point = white.copy()
        point[shared] = np.where(self.is_reflected, np.abs(white[shared]), white[shared])
        moves = np.tensordot(point[shared] - self.middle[shared], self.slopes, 1)
        point[effects] = (
            self.middle[effects] + moves + np.einsum("lij,lj->li", self.roots, white[effects])
        )
        return point

    def __call__(self, white: np.ndarray) -> tuple[float, np.ndarray]:
        shared, effects = self.target.shared, self.target.effects
        value, gradient = self.target.density(self.point(white))
        gradient[shared] += np.tensordot(self.slopes, gradient[effects], 2)
        gradient[shared] *= np.where(self.is_reflected, np.sign(white[shared]), 1)
        gradient[effects] = np.einsum("lij,li->lj", self.roots, gradient[effects])
        return value, gradient

    def sample(self, options: Mapping[str, Any]) -> Any:
        """As `sampling.run_nuts` does."""
        size = self.target.density.size
        compiled = from_pyfunc(
            size,
            lambda: self,
            lambda *_: lambda white: {"vector": self.target.working(self.point(white))},
            [np.dtype(float)],
            [(size,)],
            ["vector"],
            make_initial_point_fn=self.start,
        )
        tree = nutpie.sample(compiled, **{**options, "save_warmup": False, "adaptation": "diag"})
        statistics = with_arviz_names(one_number_a_draw(tree["sample_stats"].to_dataset()))
        return np.asarray(tree["posterior"]["vector"]), statistics


def measured(model: Any, sampler: str, seed: int) -> dict[str, Any]:
    uncounted = []

    def whitened(initial: Any, options: Mapping[str, Any]) -> Any:
        posterior = Whitened(model.spec, initial, seed)
        uncounted.append(posterior.seconds)
        return posterior.sample(options)

    run = whitened if "arrowhead" in sampler else sampling.run_nuts
    began = time.process_time()
    with mock.patch.object(sampling, "run_nuts", run):
        fit = model.fit(sampler=sampler.split(",")[0], random_seed=seed, **SETTINGS)
    found = figures(fit, time.process_time() - began - sum(uncounted), np.nan)
    return found | {"sampler": sampler, "divergences": fit.diagnose().divergences}


def show(title: str, model: Any, samplers: list[str], seeds: tuple[int, ...]) -> None:
    runs = pd.DataFrame([measured(model, name, seed) for seed in seeds for name in samplers])
    table = runs.drop(columns=["clock s", "converged"]).groupby("sampler", sort=False).median().T
    print(f"\n## {title}\n{table.to_string(float_format='{:.4g}'.format)}", flush=True)


def small() -> None:
    models = {"Cavanagh": FITTED["Cavanagh"](), "flanker": flanker(18), "Stroop, 52": stroop(52)}
    for title, model in models.items():
        show(title, model, ["walnuts", "nutpie"], SEEDS)


def large() -> None:
    show("Stroop, 522", stroop(522), ["walnuts", "nutpie, with the arrowhead"], SEEDS[:1])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for loaded in ("walnuts", "nutpie"):
        flanker(17).fit(10, tune=20, sampler=loaded, **QUIET)
    for name in sys.argv[1:] or ("small", "large"):
        {"small": small, "large": large}[name]()
