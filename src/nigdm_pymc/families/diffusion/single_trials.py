"""Each trial's drift and noise under the NIGDM, given its time and choice."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ...likelihood.pointwise import log_recorded
from ...likelihood.task import Task
from ...support.arrays import Floats, Values, interval
from ...support.levels import distinct_rows
from . import latent
from .process import NIGDM

_DRAWS_FOR_EACH_VECTOR = 5
_NEVER = 1e9  # seconds: stands for no deadline, where arithmetic needs a finite one


def _summarised(drift: Floats, noise: Floats) -> dict[str, Floats]:
    """Columns of `trial_estimates`, from arrays of (draw, trial)."""
    table = {}
    for name, draws in (("drift", drift), ("noise", noise)):
        statistics = interval(draws)
        table[name] = statistics["mean"]
        table |= {f"{name}_{key}": statistics[key] for key in ("sd", "lower", "upper")}
    return table


def summarise_sampled(table: pd.DataFrame, task: Task, draws: Floats) -> Values:
    """From an array of (draw, trial, 2), with the drift and the squared noise."""
    return _summarised(draws[..., 0] * task.directions(table), np.sqrt(draws[..., 1]))


def _log_probability(p: Values, task: Task, lapse: Floats | float) -> Floats:
    """Of what was recorded of each trial, with that lapse and the task's contaminants."""
    task = replace(task, rt_range=None)
    p = p | {"lapse": np.broadcast_to(lapse, len(p["rt"]))}
    # A tail costs up to a thousand densities, and most unanswered trials are alike.
    first, rows = distinct_rows([*p.values()], len(p["rt"]))
    return log_recorded(NIGDM, task, {name: x[first] for name, x in p.items()})[rows]


def _p_lapse(p: Values, task: Task) -> Floats:
    """The probability that each trial was no decision, but a guess or an omission."""
    if not (p["lapse"].any() or task.contaminants):
        return p["lapse"]
    with np.errstate(divide="ignore"):
        decides = sum(np.log1p(-p[name]) for name in ("lapse", "fast_guess", "omission"))
    decision = decides + _log_probability(p, replace(task, contaminants=()), 0.0)
    return -np.expm1(np.minimum(decision - _log_probability(p, task, p["lapse"]), 0.0))


def _passage(p: Values, after: dict[int, Floats], rng: np.random.Generator) -> latent.Passage:
    """Each trial's decision time, boundary and start, drawn where they were not observed."""
    time = p["rt"] - p["t"]
    response = p["response"].copy()
    z = p["z"].copy()
    unknown = (p["response"] == 0) | (p["st"] > 0) | (p["sz"] > 0)
    if unknown.any():
        some = {name: x[unknown] for name, x in p.items()}
        some_after = {code: x[unknown] for code, x in after.items()}
        time[unknown], response[unknown], z[unknown] = latent.draw_passage(some, some_after, rng)
    return time, response, z


def estimate_effects(
    trials: pd.DataFrame, task: Task, draws: Iterable[Values], rng: np.random.Generator
) -> pd.DataFrame:
    """Each trial's drift, noise and probability of a lapse, over draws of the parameters."""
    deadlines = task.deadlines(trials)
    directions = task.directions(trials)
    observed = {name: trials[name].to_numpy(float) for name in ("rt", "response")}
    after = {
        code: np.minimum(deadlines, _NEVER) if code in task.timed else np.zeros(len(trials))
        for code in task.responses.codes
    }
    drifts = []
    noises = []
    lapses = []
    for values in draws:
        p = {name: np.broadcast_to(x, len(trials)) for name, x in values.items()} | observed
        p["v"] = p["v"] * directions
        passage = _passage(p, after, rng)
        lapses.append(_p_lapse(p | {"deadline": deadlines}, task))
        drift, noise = latent.draw_effects(p, passage, lapses[-1], rng, _DRAWS_FOR_EACH_VECTOR)
        drifts.append(latent.Effect(drift.mean * directions, drift.draws * directions))
        noises.append(noise)
    table = _summarised(
        np.concatenate([drift.draws for drift in drifts]),
        np.concatenate([noise.draws for noise in noises]),
    )
    # The mean of the conditional means is far more precise than the mean of the draws.
    for name, effects in (("drift", drifts), ("noise", noises)):
        table[name] = np.mean([effect.mean for effect in effects], axis=0)
    return pd.DataFrame(table | {"p_lapse": np.mean(lapses, axis=0)}, index=trials.index)
