"""Each trial's drift and noise, after the fit."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..diffusion import latent, rules
from ..arrays import Floats
from ..likelihood.pointwise import evaluate
from ..errors import InputError, listing, notify, require_count
from ..trials.levels import distinct_rows
from ..trials.columns import free_name
from ..models.base import BaseModel
from ..arrays import Values
from .estimates import interval
from ..families.task import Task

if TYPE_CHECKING:
    from .fit import Fit

_DRAWS_FOR_EACH_VECTOR = 5
_CHUNK_VALUES = 2_000_000
_LEAST_DRAWS, _MOST_DRAWS = 20, 20_000  # fewer cannot place the ends of an interval
_NEVER = 1e9  # seconds: stands for no deadline, where arithmetic needs a finite one


def summarise_effects(drift: Floats, noise: Floats) -> dict[str, Floats]:
    """Columns of `trial_estimates`, from arrays of (draw, trial)."""
    table = {}
    for name, draws in (("drift", drift), ("noise", noise)):
        statistics = interval(draws)
        table[name] = statistics["mean"]
        table |= {f"{name}_{key}": statistics[key] for key in ("sd", "lower", "upper")}
    return table


def _log_probability(p: Values, task: Task, deadlines: Floats, lapse: float) -> Floats:
    """Of what was recorded of each trial, if it was a decision (`lapse` 0) or a guess (1)."""
    result, silent = evaluate(p | {"lapse": lapse})[0], np.flatnonzero(p["response"] == 0)
    if len(silent):
        # A tail costs up to a thousand densities, and most unanswered trials are alike.
        columns = [deadlines[silent], *(x[silent] for name, x in p.items() if name != "rt")]
        first, rows = distinct_rows(columns, len(silent))
        tails = task.unanswered(deadlines[silent[first]])
        omitted = {name: x[silent[first], None] for name, x in p.items()}
        omitted |= {"rt": tails.time, "response": tails.response}
        terms = evaluate(omitted | {"lapse": lapse}, side=rules.LATER)[0]
        result[silent] = np.logaddexp.reduce(terms, axis=1)[rows]
    return result


def _p_lapse(p: Values, task: Task, deadlines: Floats) -> Floats:
    if not p["lapse"].any():
        return p["lapse"]
    with np.errstate(divide="ignore"):
        decision = _log_probability(p, task, deadlines, 0.0) + np.log1p(-p["lapse"])
        guess = _log_probability(p, task, deadlines, 1.0) + np.log(p["lapse"])
    return np.exp(guess - np.logaddexp(decision, guess))


def _estimate(
    model: BaseModel, trials: pd.DataFrame, vectors: Floats, rng: np.random.Generator
) -> pd.DataFrame:
    task, predictors = model.task, model.predictors(trials)
    deadlines, directions = task.deadlines(trials), task.directions(trials)
    observed = {name: trials[name].to_numpy(float) for name in ("rt", "response")}
    after = {
        r: np.minimum(deadlines, _NEVER) if r in task.timed else np.zeros(len(trials))
        for r in (1, -1)
    }
    drifts, noises, lapses = [], [], []
    for vector in vectors:
        values = model.own_units(predictors.values(vector))
        p = {name: np.broadcast_to(x, len(trials)) for name, x in values.items()} | observed
        p["v"] = p["v"] * directions
        passage = (p["rt"] - p["t"], p["response"].copy(), p["z"].copy())
        if (unknown := (p["response"] == 0) | (p["st"] > 0) | (p["sz"] > 0)).any():
            some = {name: x[unknown] for name, x in p.items()}
            parts = latent.draw_passage(some, {r: x[unknown] for r, x in after.items()}, rng)
            for whole, part in zip(passage, parts, strict=True):
                whole[unknown] = part
        lapses.append(_p_lapse(p, task, deadlines))
        drift, noise = latent.draw_effects(p, passage, lapses[-1], rng, _DRAWS_FOR_EACH_VECTOR)
        drifts.append(latent.Effect(drift.mean * directions, drift.draws * directions))
        noises.append(noise)
    table = summarise_effects(*(np.concatenate([x.draws for x in xs]) for xs in (drifts, noises)))
    # The mean of the conditional means is far more precise than the mean of the draws.
    for name, effects in (("drift", drifts), ("noise", noises)):
        table[name] = np.mean([effect.mean for effect in effects], axis=0)
    return pd.DataFrame(table | {"p_lapse": np.mean(lapses, axis=0)}, index=trials.index)


def trial_estimates(fit: "Fit", draws: int, rng: np.random.Generator) -> pd.DataFrame:
    model, trials = fit.model, fit.model.trials
    if "v" not in model.names:
        raise InputError(
            "A learning model has no trial_estimates. Its beliefs() gives what was learnt."
        )
    require_count("draws", draws, _LEAST_DRAWS, _MOST_DRAWS)
    if model.trial_effects == "sampled":
        table = fit.idata["trial_estimates"].to_dataset().to_dataframe().assign(p_lapse=0.0)
    else:
        vectors = fit.some_vectors(draws, rng)
        chunks = model.chunks(max(1, _CHUNK_VALUES // (draws * _DRAWS_FOR_EACH_VECTOR)))
        table = pd.concat(_estimate(model, trials.iloc[rows], vectors, rng) for rows in chunks)
    names = list(trials.columns)
    taken = {name: free_name(f"{name}_original", names) for name in table.columns if name in names}
    if taken:
        notify(f"The trials' own {listing(taken)} can be found as {listing(taken.values())}.")
    return trials.rename(columns=taken).assign(**{k: table[k].to_numpy() for k in table.columns})
