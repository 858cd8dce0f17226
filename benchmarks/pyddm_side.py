"""PyDDM's side of boundaries.py and dynamic.py. It runs in an environment of its own."""

import functools
import time
from typing import Any

import numpy as np
import pandas as pd
import pyddm
from scipy.interpolate import CubicSpline
from scipy.special import ndtr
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


def _model(kind: str, p: dict[str, float], **settings: Any) -> Any:
    def falling(t: float) -> float:
        return p["a0"] / 2 * np.exp(-t / p["tau"])

    def leaking(x: Any, c: float) -> Any:
        return p["k"] * c - p["leak"] * x

    def spotlight(t: float, c: float) -> float:
        share = 2 * ndtr(0.5 / (0.05 + p["width"] * np.exp(-t / p["tau"]))) - 1
        return p["p"] * (share + c * (1 - share))

    drifts = {"exponential": lambda c: p["k"] * c, "spotlight": spotlight}
    bound = p["a"] / 2 if "a" in p else falling
    return pyddm.gddm(drift=drifts.get(kind, leaking), bound=bound, conditions=["c"], **settings)


def _in_time(
    kind: str, p: dict[str, float], trials: np.ndarray, method: str, **grid: float
) -> np.ndarray:
    """`trials` has rows of decision time, response and the condition."""
    (times, responses, conditions), result = trials.T, np.empty(len(trials))
    model = _model(kind, p, mixture_coef=0, T_dur=np.ceil(times.max() * 100 + 1) / 100, **grid)
    for c in np.unique(conditions):
        solution = getattr(model, method)(conditions={"c": c})
        for response, name in ((1, "correct"), (-1, "error")):
            own = (conditions == c) & (responses == response)
            result[own] = CubicSpline(solution.t_domain, solution.pdf(name))(times[own])
    return np.log(np.maximum(result, 1e-300))


def in_time(trials: list[Any], **given: Any) -> dict[str, Any]:
    """A slow grid is timed once, since its noise is small beside its length."""
    work = functools.partial(_in_time, trials=np.array(trials), **given)
    began = time.perf_counter()
    found = work()
    seconds = time.perf_counter() - began
    return {"log": found.tolist(), "seconds": best_seconds(work, 0.5) if seconds < 1 else seconds}


def tutorial(p: dict[str, float], trials: list[Any], **grid: float) -> dict[str, Any]:
    """PyDDM's own loss, with its non-decision time and its guesses."""
    table = pd.DataFrame(trials, columns=["rt", "correct", "c"])
    sample = pyddm.Sample.from_pandas_dataframe(table, "rt", choice_column_name="correct")
    model = _model("leak", p, nondecision=p["t"] + 1e-9, mixture_coef=0.02, T_dur=2, **grid)
    return {"log_likelihood": -float(pyddm.get_model_loss(model, sample, pyddm.LossLikelihood))}


if __name__ == "__main__":
    serve({"solve": solve, "in_time": in_time, "tutorial": tutorial})
