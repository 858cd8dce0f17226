"""Trials on which no decision is made: omissions and fast guesses.

With probability `omission` a trial gets no response. Otherwise, with probability `fast_guess`, it
is each response and rating equally often, at a log-logistic time whose median is `guess_time`. What
is left is the process's own trial, with its lapses. A model has only the contaminants it needs.

`log_contaminated` and `contaminated` are the definitions, and the others their compiled twins.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from ..compiled.elementary import exp, larger, log, smaller
from ..compiled.jit import Block, inline, step
from ..support.arrays import Floats, Mask
from .block import DENSITY, LOG_ZERO, SHARED
from .responses import Responses

type LogProbability = Callable[[Mapping[str, Any], int], Any]  # of (inputs, side), with lapses

# Nine in ten fast guesses then take from 0.55 to 1.8 times their median. With a narrower shape, a
# wide cluster of guesses was taken for decisions.
SHAPE = 5
# Times over the median, within which the odds stay finite
_SOONEST = 1e-12
_LATEST = 1e12
_FIRST_PARAMETER = SHARED.index("t")


def _fast_guess(rt: Any, median: Any, side: int, maths: Any) -> Any:
    """Its density g at a time, or its survival S. With r = rt/median and k = SHAPE,

    S = 1/(1 + rᵏ)        g = k·rᵏ⁻¹·S²/median
    """
    ratio = maths.clip(rt / median, _SOONEST, _LATEST)
    survival = 1 / (1 + ratio**SHAPE)
    if side == DENSITY:
        return SHAPE * ratio ** (SHAPE - 1) * survival**2 / median
    return survival


def log_contaminated(
    of: LogProbability, names: Sequence[str], responses: Responses, maths: Any = np
) -> LogProbability:
    """`of`, with the contaminants in `names`. The tail of the response 0 is an omission."""

    def log_probability(p: Mapping[str, Any], side: int) -> Any:
        logp = of(p, side)
        no_response = maths.equal(p["response"], 0)
        if "fast_guess" in names:
            rate = p["fast_guess"]
            rt = maths.where(no_response, 0.0, p["rt"])
            guess = _fast_guess(rt, p["guess_time"], side, maths) / len(responses.codes)
            if responses.ratings and side == DENSITY:
                guess = guess / maths.where(p["rating"] > 0, float(responses.ratings), 1.0)
            decision = maths.log1p(-rate) + maths.where(logp > LOG_ZERO, logp, LOG_ZERO)
            mixed = maths.logaddexp(decision, maths.log(rate * guess))
            logp = maths.where(no_response, -math.inf, mixed)
        if "omission" in names:
            omitted = -math.inf if side == DENSITY else maths.log(p["omission"])
            logp = maths.where(no_response, omitted, maths.log1p(-p["omission"]) + logp)
        return logp

    return log_probability


def _fast_time(median: Any, share: Any) -> Any:
    """The time by which that share of fast guesses has come."""
    return median * (share / (1 - share)) ** (1 / SHAPE)


def contaminated(
    drawn: Floats, p: Mapping[str, Any], codes: Sequence[int], rng: Generator
) -> tuple[Floats, Floats, Mask, Mask]:
    """Times and responses with some replaced by the contaminants in `p`.

    It also says which are omitted, and which are fast guesses.
    """
    rt = drawn[:, 0]
    response = drawn[:, 1]
    count = len(drawn)
    guessed = np.zeros(count, bool)
    if "fast_guess" in p:
        guessed = rng.random(count) < p["fast_guess"]
        rt = np.where(guessed, _fast_time(p["guess_time"], rng.random(count)), rt)
        response = np.where(guessed, rng.choice(codes, count), response)
    omitted = np.zeros(count, bool)
    if "omission" in p:
        omitted = rng.random(count) < p["omission"]
    return rt, np.where(omitted, 0, response), omitted, guessed


_compiled_fast_time = inline(_fast_time)


@inline
def or_fast_guess(
    rng: Generator, rate: float, median: float, codes: tuple[int, ...], rt: float, response: float
) -> tuple[float, float]:
    """The time and response that are given, or with probability `rate` a fast guess's."""
    if rng.random() < rate:
        time = _compiled_fast_time(median, rng.random())
        return time, float(codes[int(rng.random() * len(codes))])
    return rt, response


@step
def mix_fast_guesses(
    b: Block, count: int, side: int, inputs: int, input_index: int, chance: float
) -> None:
    """Turn `log_f` into log((1 − rate)·f + rate·guess), with its partials.

    `input_index` is that of fast_guess, which guess_time follows. `chance` is 1/responses. The
    slope of log guess in the median is k·(1 − 2S)/median for a density, and k·(1 − S)/median for
    the survival S.
    """
    rates = b.inputs[input_index]
    medians = b.inputs[input_index + 1]
    d_rate = b.partials[input_index]
    d_median = b.partials[input_index + 1]
    for i in range(count):
        rate = rates[i]
        median = medians[i]
        valid = (b.valid[i] > 0.0) & (rate >= 0.0) & (rate < 1.0) & (median > 0.0)
        ratio = smaller(larger(b.rt[i] / median, _SOONEST), _LATEST)
        rise = ratio ** (SHAPE - 1)
        survival = 1.0 / (1.0 + rise * ratio)
        of_time = SHAPE * rise * survival * survival / median if side == DENSITY else survival
        guess = chance * of_time
        slope = SHAPE * (1.0 - (2.0 if side == DENSITY else 1.0) * survival) / median
        f = exp(larger(b.log_f[i], LOG_ZERO))
        total = (1.0 - rate) * f + rate * guess
        possible = valid & (total > 0.0)
        inverse = 1.0 / total if possible else 0.0
        b.log_f[i] = log(total) if possible else -math.inf
        b.decision_share[i] = (1.0 - rate) * f * inverse if possible else 0.0
        d_rate[i] = (guess - f) * inverse if possible else 0.0
        d_median[i] = rate * guess * slope * inverse if possible else 0.0
    for k in range(np.uintp(_FIRST_PARAMETER), np.uintp(inputs)):
        for i in range(count):
            share = b.decision_share[i]
            partial = b.partials[k, i]
            b.partials[k, i] = share * partial if share > 0.0 else 0.0


@step
def mix_omissions(b: Block, count: int, input_index: int) -> None:
    """Add log(1 − rate) to `log_f`, and set the partial in the rate.

    A row with the response 0 stands for the omission itself, and gets log(rate).
    """
    rates = b.inputs[input_index]
    d_rate = b.partials[input_index]
    for i in range(count):
        rate = rates[i]
        no_response = b.response[i] == 0.0
        chance = rate if no_response else 1.0 - rate
        possible = (rate >= 0.0) & (rate < 1.0) & (chance > 0.0)
        b.log_f[i] = (log(chance) + (0.0 if no_response else b.log_f[i])) if possible else -math.inf
        d_rate[i] = (1.0 if no_response else -1.0) / chance if possible else 0.0
