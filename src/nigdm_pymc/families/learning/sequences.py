"""Trials in the order in which they were learnt from, and what every compiled rule shares."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...compiled.jit import Entry, built_around, kernel, step
from ...compiled.objective import Pointer, call, report, unpacker, view
from ...likelihood.input_maps import Next
from ...support.arrays import Floats, Indices


class Sequences(NamedTuple):
    """Runs of trials, end to end. Each run begins with nothing learnt.

    `shown` and `rewards` hold two numbers for each trial: the upper option's, then the lower's.
    """

    starts: Indices  # the first trial of each sequence, and then the number of trials
    options: Indices  # how many options each sequence has
    shown: Indices
    rewards: Floats  # NaN where none was seen
    paused: Indices  # for each trial, 1 if it shows no reward and nothing is forgotten, or else 0


class Learning(NamedTuple):
    """The data of a rule's compiled log-likelihood, whose point is a vector of values."""

    sequences: Sequences
    indices: Indices  # for each trial, where the rule's parameters stand in the point
    lower: Floats  # the range of each value in the point, up to where the rule's outputs begin
    upper: Floats
    next: Next


_unpack = unpacker(Learning)


@step
def _decide(learning: Learning, point: Floats, outputs: Floats, gradient: Floats) -> float:
    """The log-likelihood of the decisions that the rule's outputs drive."""
    first = len(learning.lower)
    in_range = True
    for k in range(first):
        in_range &= learning.lower[k] <= point[k] <= learning.upper[k]
    written = point[first:]
    for k in range(len(outputs)):
        written[k] = outputs[k]
    total = call(learning.next.address, learning.next.data, point, gradient)
    return total if in_range else -np.inf


def abreast(sequences: Sequences) -> Iterator[tuple[Indices, Indices]]:
    """The first trial of every sequence, then the second, and so on: (sequences, trials)."""
    lengths = np.diff(sequences.starts)
    running = np.arange(len(lengths))
    for position in range(lengths.max()):
        running = running[lengths[running] > position]
        yield running, sequences.starts[running] + position


def by_option(shown: Indices, rewards: Floats, options: int) -> tuple[Floats, Floats]:
    """Pairs of rewards, spread over all options: the reward or 0, and 1 if it was seen or 0."""
    spread = np.full((*shown.shape[:-1], options), np.nan)
    np.put_along_axis(spread, shown, rewards, axis=-1)
    unseen = np.isnan(spread)
    return np.where(unseen, 0.0, spread), 1.0 - unseen


class Recursion(NamedTuple):
    outputs: Callable[[Sequences, Indices, Floats], Floats]  # of (sequences, places, point)
    log_likelihood: Entry  # an objective whose data is a `Learning`


def recursion(forwards: Any, backwards: Any) -> Recursion:
    """From a rule's two compiled steps, which must lie in one file.

    `forwards(sequences, places, point)` gives the outputs and a tape of the states.
    `backwards(sequences, places, point, tape, partials, gradient)` adds to the gradient.
    """

    def outputs(sequences: Sequences, indices: Indices, point: Floats) -> Floats:
        return forwards(sequences, indices, point)[0]

    def log_likelihood(
        size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
    ) -> int:
        learning = _unpack(data)
        point = view(point_at, size)
        gradient = view(gradient_at, size)
        values, tape = forwards(learning.sequences, learning.indices, point)
        total = _decide(learning, point, values, gradient)
        adjoints = gradient[len(learning.lower) :]
        backwards(learning.sequences, learning.indices, point, tape, adjoints, gradient)
        return report(total, value_at)

    return Recursion(
        kernel(built_around(forwards, outputs)), Entry(built_around(forwards, log_likelihood))
    )
