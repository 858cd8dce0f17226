"""Draws of a trial's drift and noise, given what was observed of it.

With x the distance travelled, q = 1 + sv²·T and λ = 1/ς² the precision,

    p(λ | T) ∝ Gamma(λ; α, α)·f(T | λ)        ξ | λ, T ~ Normal((v + sv²·x)/q, sv²/(λ·q))

λ is drawn from a grid. Where T or the start is not known, it is first drawn by importance
resampling. All arrays have one entry for each trial.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import poch

from ...likelihood.pointwise import evaluate
from ...support.arrays import Floats
from . import rules
from .process import NIGDM
from .time_average import exponent

type Arrays = Mapping[str, Floats]
type Passage = tuple[Floats, Floats, Floats]  # decision time, boundary and start

_CANDIDATES = 48
# Nodes in log λ, and standard deviations each side of its mode
_GRID = 40
_REACH = 7.0


class Effect(NamedTuple):
    """A drift or a noise, given the passage. The mean has no sampling error."""

    mean: Floats
    draws: Floats


def _gap(time: Floats, collapse: Floats) -> Floats:
    return np.maximum(1 - collapse * time, rules.MET)


def _normalised(log_weights: Floats) -> Floats:
    """Rows that sum to 1. A trial that only a guess explains has equal weights."""
    floored = np.maximum(log_weights, -1e300)
    weights = np.exp(floored - floored.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _pick(weights: Floats, rng: np.random.Generator, count: int) -> np.ndarray:
    """`count` columns for each row, as an array of (count, rows)."""
    totals = np.cumsum(weights[:, :-1], axis=1)
    return (totals < rng.random((count, len(totals), 1))).sum(axis=-1)


def _strata(rng: np.random.Generator, rows: int) -> Floats:
    """For each row, one uniform draw from each of `_CANDIDATES` equal parts, in random order."""
    parts = rng.permuted(np.broadcast_to(np.arange(_CANDIDATES), (rows, _CANDIDATES)), axis=1)
    return (parts + rng.random(parts.shape)) / _CANDIDATES


def draw_passage(p: Arrays, after: Mapping[int, Floats], rng: np.random.Generator) -> Passage:
    """The decision time, boundary and start of trials that were not guesses.

    A trial whose response is 0 ended at boundary r later than `after[r]`.
    """
    rows = len(p["rt"])
    columns = {name: x[:, None] for name, x in p.items()}
    z = columns["z"] + columns["sz"] * (_strata(rng, rows) - 0.5)
    share = _strata(rng, rows)
    shortest = np.maximum(columns["rt"] - columns["t"] - columns["st"] / 2, 0)
    time = shortest + share * (columns["rt"] - columns["t"] + columns["st"] / 2 - shortest)

    unanswered = columns["response"] == 0
    response = np.where(unanswered, np.resize([1.0, -1.0], _CANDIDATES), columns["response"])
    late = np.where(response > 0, after[1][:, None], after[-1][:, None])
    odds = _strata(rng, rows)
    # What is left of the decision is proposed from a heavy-tailed density, scale/(scale + T)².
    scale = columns["a"] ** 2 / (4 + 2 * np.abs(columns["v"]) * columns["a"])
    rest = scale * odds / (1 - odds)
    begun = np.maximum(late - columns["t"] + columns["st"] * (share - 0.5), 0)
    clock = begun / _gap(begun, columns["collapse"]) + rest  # on which the boundaries never meet
    gap = 1 / (1 + columns["collapse"] * clock)
    time = np.where(unanswered, clock * gap, time)

    process = {name: columns[name] for name in ("v", "a", "sv", "sn", "collapse")}
    log_weights = evaluate(NIGDM, process | {"rt": time, "response": response, "z": z, "t": 0.0})[0]
    log_inverse_proposal = np.where(unanswered, 2 * np.log((scale + rest) * gap), 0.0)
    weights = _normalised(log_weights + log_inverse_proposal)
    chosen = np.arange(rows), _pick(weights, rng, 1)[0]
    return time[chosen], response[chosen], z[chosen]


def _noise_of_decision(
    p: Arrays, alpha: Floats, passage: Passage, rng: np.random.Generator, count: int
) -> Effect:
    """The noise given a passage, from a grid in log λ about the mode of its posterior."""
    time, response, z = passage
    distance = p["a"] * np.where(response > 0, 1 - z, z)
    away = -response * p["v"] - p["collapse"] * p["a"] / 2
    rate = alpha + exponent.py_func(time, distance, away, p["sv"])  # type: ignore[attr-defined]
    # The integrand is close to G^p·exp(−G − b/G) in log G, where G = λ·rate.
    b = math.pi**2 * time * rate / (2 * p["a"] ** 2 * _gap(time, p["collapse"]))
    mode = (alpha + 0.5 + np.sqrt((alpha + 0.5) ** 2 + 4 * b)) / 2
    step = 2 * _REACH / (_GRID - 1) / np.sqrt(mode + b / mode)
    log_grid = np.log(mode / rate)[:, None] + step[:, None] * (np.arange(_GRID) - (_GRID - 1) / 2)
    root = np.exp(log_grid / 2)
    given = {
        "v": p["v"][:, None] * root,
        "a": p["a"][:, None] * root,
        "sv": p["sv"][:, None],
        "collapse": p["collapse"][:, None],
        "t": 0.0,
    }
    outcome = {"rt": time[:, None], "response": response[:, None], "z": z[:, None]}
    log_f = evaluate(NIGDM, given | outcome)[0]
    weights = _normalised(log_f + alpha[:, None] * (log_grid - np.expm1(log_grid)))
    chosen = _pick(weights, rng, count)
    log_precision = log_grid[np.arange(len(time)), chosen] + step * (rng.random(chosen.shape) - 0.5)
    return Effect((weights / root).sum(axis=1), np.exp(-log_precision / 2))


def draw_effects(
    p: Arrays, passage: Passage, p_lapse: Floats, rng: np.random.Generator, count: int
) -> tuple[Effect, Effect]:
    """Each trial's drift and noise, with `count` draws of each. A guess's follow the NIG."""
    time, response, z = passage
    # Before t it is a guess, and so it is after the boundaries have met.
    time = np.where((time > 0) & (p["collapse"] * time < 1), time, 1 / (1 + p["collapse"]))
    shape = (count, len(time))
    guessed = rng.random(shape) < p_lapse
    noise = Effect(np.ones(len(time)), np.ones(shape))
    if p["sn"].any():
        alpha = 1 / np.maximum(p["sn"] ** 2, 1e-12)
        decided = _noise_of_decision(p, alpha, (time, response, z), rng, count)
        noise = Effect(
            (1 - p_lapse) * decided.mean + p_lapse * np.sqrt(alpha) / poch(alpha - 0.5, 0.5),
            np.where(guessed, np.sqrt(alpha / rng.standard_gamma(alpha, shape)), decided.draws),
        )
    q = 1 + p["sv"] ** 2 * time
    boundary = np.where(response > 0, 1.0, 0.0)
    travelled = p["a"] * (boundary - z - response * p["collapse"] * time / 2)
    shift = (p["v"] + p["sv"] ** 2 * travelled) / q - p["v"]
    deviation = p["sv"] * noise.draws * rng.standard_normal(shape)
    drifts = p["v"] + np.where(guessed, deviation, shift + deviation / np.sqrt(q))
    return Effect(p["v"] + (1 - p_lapse) * shift, drifts), noise
