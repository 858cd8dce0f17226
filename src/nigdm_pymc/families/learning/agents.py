"""Learners that go through sequences by the plain definition of their rule, all side by side."""

from collections.abc import Callable, Iterator

import numpy as np

from ...likelihood.input_maps import Named, on_rows
from ...support.arrays import Floats, Indices
from .learner import Learner
from .sequences import Sequences, abreast, by_option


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
    for trials, belief in walk(learner, own, {name: values[name] for name in learner.parameters}):
        p = on_rows(values, trials)
        rows = np.arange(len(trials))
        upper, lower = ({k: x[rows, side] for k, x in belief.items()} for side in shown[trials].T)
        decision = p | dict(learner.decision(upper, lower, p))
        rewards[trials], own.paused[trials] = choose(trials, decision)
