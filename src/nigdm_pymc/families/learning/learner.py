"""What a learning rule must provide, and the two ways in which it is run.

Its compiled steps serve the likelihood. Its plain definition takes agents through all sequences
side by side, for simulation.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...compiled.jit import Entry, built_around, kernel, step
from ...compiled.objective import Next, Pointer, call, report, unpacker, view
from ...likelihood.input_maps import Named, on_rows
from ...likelihood.process import Process
from ...support.arrays import Floats, Indices
from .sequences import Sequences, abreast, by_option

type State = tuple[Any, ...]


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
    if not in_range:
        return -np.inf
    written = point[first:]
    for k in range(len(outputs)):
        written[k] = outputs[k]
    return call(learning.next.address, learning.next.data, point, gradient)


class Recursion(NamedTuple):
    """A rule's compiled functions, which `recursion` makes."""

    outputs: Callable[[Sequences, Indices, Floats], Floats]  # of (sequences, indices, point)
    log_likelihood: Entry  # an objective whose data is a `Learning`


def recursion(forwards: Any, backwards: Any) -> Recursion:
    """From a rule's two compiled steps, which must lie in one file.

    `forwards(sequences, indices, point)` gives the outputs and a tape of the states.
    `backwards(sequences, indices, point, tape, partials, gradient)` adds to the gradient.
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


@dataclass(frozen=True)
class Learner:
    """A rule, as a plain definition and as its compiled twin.

    The plain functions work element by element, on NumPy arrays and on PyTensor variables.
    An option's state is `state_size` numbers that begin at 0.
    """

    name: str
    defaults: Mapping[str, str | float | None]  # of every parameter, the decision's too
    process: Process

    state_size: int
    update: Callable[[State, Named, Any, Any], State]  # (state, parameters, reward, seen)
    belief: Callable[[State, Named], Named]
    decision: Callable[[Named, Named, Named], Named]  # (upper belief, lower belief, parameters)
    describe: Callable[[Named], Named]  # a belief's `mean`, and any spreads, in units of reward

    parameters: tuple[str, ...]  # what the compiled functions read for each trial, in order,
    outputs: tuple[str, ...]  # and the inputs of the process that they write
    compiled: Recursion

    ties: Mapping[str, str] = field(default_factory=dict)  # whose value a parameter left None takes

    def tied(self, values: Named) -> dict[str, Any]:
        """Values, or their indices, with those of the parameters that were left out."""
        return {name: values[other] for name, other in self.ties.items()} | dict(values)


def walk(learner: Learner, sequences: Sequences, values: Named) -> Iterator[tuple[Indices, Named]]:
    """Trials, and the beliefs about every option before them, as (trials, options).

    A trial's rewards and pause are read after it is yielded, so the caller may still decide them.
    """
    shown = sequences.shown.reshape(-1, 2)
    rewards = sequences.rewards.reshape(-1, 2)
    options = int(sequences.options.max())
    states = np.zeros((learner.state_size, len(sequences.options), options))
    for running, trials in abreast(sequences):
        p = {name: np.reshape(x, (-1, 1)) for name, x in on_rows(values, trials).items()}
        state = tuple(states[:, running])
        yield trials, learner.belief(state, p)
        seen = by_option(shown[trials], rewards[trials], options)
        paused = sequences.paused[trials, None]
        states[:, running] = np.where(paused, state, learner.update(state, p, *seen))


def act(
    learner: Learner,
    sequences: Sequences,
    values: Named,
    choose: Callable[[Indices, Named], tuple[Floats, Indices]],
) -> None:
    """Let agents learn from their own choices.

    `choose` gets trials and the inputs of their decisions. It gives the pairs of rewards seen,
    and whether learning pauses.
    """
    shown = sequences.shown.reshape(-1, 2)
    rewards = np.empty((len(sequences.shown) // 2, 2))
    own = sequences._replace(rewards=rewards.reshape(-1), paused=np.empty_like(sequences.paused))
    of_rule = {name: values[name] for name in learner.parameters}
    for trials, belief in walk(learner, own, of_rule):
        p = on_rows(values, trials)
        rows = np.arange(len(trials))
        upper = {name: x[rows, shown[trials, 0]] for name, x in belief.items()}
        lower = {name: x[rows, shown[trials, 1]] for name, x in belief.items()}
        decision = p | dict(learner.decision(upper, lower, p))
        rewards[trials], own.paused[trials] = choose(trials, decision)
