"""PyDDM's side of boundaries.py. It runs in an environment of its own."""

import functools
from typing import Any

import numpy as np
import pyddm
from scipy.interpolate import CubicSpline
from timing import best_seconds, serve


def _log_densities(
    p: dict[str, float], trials: np.ndarray, dx: float, dt: float, method: str
) -> np.ndarray:
    """`trials` has rows of decision time, response and the pulse's sign."""
    (times, responses, signs), result = trials.T, np.empty(len(trials))
    half, collapse = p["a"] / 2, p["collapse"]

    def drift_of(pulse: float) -> Any:
        """PyDDM reads the names of a function's arguments, so it may have no others."""
        peak = p["pulse_time"]
        return lambda t: p["v"] + pulse * np.exp(1 - t / peak) * (1 - t / peak) / peak

    for sign in np.unique(signs):
        model = pyddm.gddm(
            drift=drift_of(sign * p["pulse"]) if p["pulse"] else p["v"],
            bound=(lambda t: half * (1 - collapse * t)) if collapse else half,
            mixture_coef=0,
            dx=dx,
            dt=dt,
            T_dur=np.ceil(times.max() * 100 + 1) / 100,
        )
        solution = getattr(model, method)()
        for response, name in ((1, "correct"), (-1, "error")):
            own = (signs == sign) & (responses == response)
            result[own] = CubicSpline(solution.t_domain, solution.pdf(name))(times[own])
    return np.log(np.maximum(result, 1e-300))


def solve(p: dict[str, float], trials: list[Any], **grid: Any) -> dict[str, Any]:
    work = functools.partial(_log_densities, p, np.array(trials), **grid)
    return {"log": work().tolist(), "seconds": best_seconds(work, 0.5)}


if __name__ == "__main__":
    serve({"solve": solve})
