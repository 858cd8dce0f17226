"""Compiled: with probability `lapse` a trial is a guess, in place of any process's decision.

A guess is each response and any rating equally often, at a time uniform on (0, `lapse_max`).
`graph.py` has the definition, and this is its fast twin.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from ..compiled.elementary import exp, larger, log, smaller
from ..compiled.jit import Block, built_around, call_symbol, inline, kernel, linked, padded, step
from ..support.arrays import Floats
from .block import CDF, DENSITY, LARGEST_LOG_RATIO, LOG_ZERO, RATING, SHARED, SURVIVAL, TRIALS

_LEAST_LAPSE = 1e-100
_LAPSE = SHARED.index("lapse")


@inline
def guess_of(rt: float, lapse_max: float, side: int, responses: int) -> tuple[float, float, float]:
    """A guess's density, CDF or survival for one response, and its partials in rt and lapse_max.

    With K responses, the density is 1/(K·lapse_max) on (0, lapse_max], the CDF is that times the
    part of the range before rt, and the survival is 1/K less the CDF. `side` is −1 for the CDF and
    1 for the survival, so the slope of either in rt is −side times the density.
    """
    chance = 1.0 / responses
    density = chance / lapse_max
    inside = density if (rt > 0.0) & (rt <= lapse_max) else 0.0
    cdf = smaller(larger(rt, 0.0), lapse_max) * density
    tail = cdf if side == CDF else chance - cdf
    tail = 0.0 if (side == SURVIVAL) & (rt >= lapse_max) else tail
    d_rt = -side * inside
    d_max = -responses * inside * (density if side == DENSITY else -side * cdf)
    value = inside if side == DENSITY else tail
    return value, d_rt, d_max


@step
def _mix_any(b: Block, count: int, side: int, responses: int) -> None:
    """The mixture in general. It sets `decision_share`.

    Where no guess is possible the mixture is divided by f, which may underflow. `unit` is then
    1/f, and otherwise 1.
    """
    for i in range(count):
        lapse = b.lapse[i]
        valid = b.valid[i] > 0.0
        guess, guess_rt, guess_max = guess_of(b.rt[i], b.lapse_max[i], side, responses)
        decides = (b.decides[i] > 0.0) & (b.log_f[i] > LOG_ZERO)
        log_f = b.log_f[i] if decides else LOG_ZERO
        no_guess = not lapse * guess > 0.0
        scaled = exp(smaller(-log_f, LARGEST_LOG_RATIO) if no_guess else log_f)
        f = 1.0 if no_guess else scaled
        unit = scaled if no_guess else 1.0
        total = (1.0 - lapse) * f + (0.0 if no_guess else lapse * guess)
        possible = valid & (decides | (not no_guess)) & (total > 0.0)
        inverse = 1.0 / total if possible else 0.0
        b.log_f[i] = (log(total) + (log_f if no_guess else 0.0)) if possible else -math.inf
        share = (1.0 - lapse) * f * inverse if decides & possible else 0.0
        d_time = share * b.d_rt[i] if share > 0.0 else 0.0
        b.d_rt[i] = d_time + (0.0 if no_guess else lapse * guess_rt * inverse)
        b.d_t[i] = -d_time
        b.d_lapse[i] = (guess * unit - f) * inverse if possible else 0.0
        b.d_lapse_max[i] = 0.0 if no_guess else lapse * guess_max * inverse
        b.d_response[i] = 0.0
        b.decision_share[i] = share


@step
def _mix_usual(b: Block, count: int, responses: int) -> None:
    """The same for densities, if each trial could be a guess. Short loops overlap their rounds."""
    for i in range(count):
        b.decision_f[i] = exp(b.log_f[i] if b.decides[i] > 0.0 else LOG_ZERO)
    for i in range(count):
        lapse = b.lapse[i]
        f = b.decision_f[i]
        limit = b.lapse_max[i]
        guess, _, guess_max = guess_of(limit, limit, DENSITY, responses)
        total = (1.0 - lapse) * f + lapse * guess
        b.mixture_f[i] = total
        inverse = 1.0 / total
        share = (1.0 - lapse) * f * inverse
        b.decision_share[i] = share
        d_time = share * b.d_rt[i] if share > 0.0 else 0.0
        b.d_rt[i] = d_time
        b.d_t[i] = -d_time
        b.d_lapse[i] = (guess - f) * inverse
        b.d_lapse_max[i] = lapse * guess_max * inverse
        b.d_response[i] = 0.0
    for i in range(count):
        b.log_f[i] = log(b.mixture_f[i])


@step
def _mix(b: Block, count: int, side: int, inputs: int, responses: int) -> None:
    """Turn the decision's `log_f` into log((1 − lapse)·f + lapse·guess), with its partials."""
    plain = 0  # rows that can only be decisions
    usual = 0  # rows that could be guesses
    for i in range(count):
        decides = (b.decides[i] > 0.0) & (b.log_f[i] > LOG_ZERO)
        plain += (b.lapse[i] == 0.0) & decides
        guesses = (b.lapse[i] > _LEAST_LAPSE) & (b.rt[i] > 0.0) & (b.rt[i] <= b.lapse_max[i])
        usual += guesses & (b.valid[i] > 0.0) & (b.lapse_max[i] < 1 / _LEAST_LAPSE)
    if usual == count and side == DENSITY:
        _mix_usual(b, count, responses)
    elif plain < count:
        _mix_any(b, count, side, responses)
    else:  # there are no guesses
        if b.wanted[_LAPSE]:
            for i in range(count):
                unit = exp(smaller(-b.log_f[i], LARGEST_LOG_RATIO))
                b.d_lapse[i] = guess_of(b.rt[i], b.lapse_max[i], side, responses)[0] * unit - 1.0
        for i in range(count):
            b.d_t[i] = -b.d_rt[i]
            b.d_lapse_max[i] = 0.0
            b.d_response[i] = 0.0
        return
    # With a signed k, LLVM takes 512-bit instructions here, which slow a Xeon's clock by a fifth.
    for k in range(np.uintp(len(SHARED)), np.uintp(inputs)):
        for i in range(count):
            share = b.decision_share[i]
            partial = b.partials[k, i]
            b.partials[k, i] = share * partial if share > 0.0 else 0.0


@step
def scale_rated(b: Block, count: int, side: int, ratings: int, power: float) -> None:
    """Multiply the density of each rated trial by the number of ratings, to a power.

    A guess has one rating in so many. Between the powers 1 and −1 it is mixed in as if it had none.
    """
    if ratings and side == DENSITY:
        shift = power * math.log(ratings)
        for i in range(count):
            b.log_f[i] += shift if b.inputs[RATING, i] > 0.5 else 0.0


@linked(TRIALS, int, int, int, int, int, int)
def evaluate_block(
    b: Block, count: int, side: int, address: int, inputs: int, responses: int, ratings: int
) -> None:
    """Run the kernel at that address, and mix in the guesses."""
    for k in range(inputs):  # the last vector is filled with copies of the first trial
        for i in range(count, padded(count)):
            b.inputs[k, i] = b.inputs[k, 0]
    b.responses[0] = responses
    b.responses[1] = ratings
    call_symbol(address, b, count, side)
    scale_rated(b, padded(count), side, ratings, 1.0)
    _mix(b, padded(count), side, inputs, responses)
    scale_rated(b, padded(count), side, ratings, -1.0)


@step
def or_guess(
    rng: Generator, p: Floats, responses: tuple[int, ...], rt: float, response: float
) -> tuple[float, float]:
    """A decision, or perhaps a guess in its place. `p` begins with t, lapse and lapse_max."""
    lapse = p[1]
    if lapse > 0 and rng.random() < lapse:
        lapse_max = p[2]
        time = lapse_max * (1 - rng.random())
        return time, float(responses[int(rng.random() * len(responses))])
    return rt, response


class Draws(NamedTuple):
    """A process's compiled simulators, with lapses. A row of parameters gives one trial.

    If the process has lists, their flat array is a last argument.
    """

    one: Callable[..., tuple[float, ...]]  # (rng, row), for compiled callers
    many: Callable[..., Floats]  # a row of results for each row of parameters


@inline
def _the_rest(drawn: tuple[float, ...], _is_guess: bool) -> tuple[float, ...]:
    return drawn[2:]


@inline
def _the_rating(drawn: tuple[float, ...], is_guess: bool) -> tuple[float, ...]:
    return (0.0 if is_guess else drawn[2],)


def with_lapses(
    decide: Any, responses: tuple[int, ...], width: int = 2, is_rated: bool = False
) -> Draws:
    """From a compiled step that draws `width` numbers, of which rt and response come first.

    If it `is_rated`, the last of three is the rating. A guess gets 0, which `Censoring.draw` fills.
    """
    others = _the_rating if is_rated else _the_rest
    if 0 in responses:
        raise ValueError("The code 0 means no response. Number the responses from 1.")

    @step
    def one(rng: Generator, p: Floats, *lists: Floats) -> tuple[float, ...]:
        drawn = decide(rng, p, *lists)
        outcome = or_guess(rng, p, responses, drawn[0], drawn[1])
        return outcome + others(drawn, outcome[0] != drawn[0])  # the tuples are joined

    def many(rng: Generator, parameters: Floats, *lists: Floats) -> Floats:
        results = np.empty((len(parameters), width))
        for i in range(len(parameters)):
            drawn = one(rng, parameters[i], *lists)
            for k in range(width):
                results[i, k] = drawn[k]
        return results

    return Draws(one, kernel(built_around(decide, many, *responses)))
