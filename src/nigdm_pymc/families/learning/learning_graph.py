"""What is learnt, in PyMC: the plain definition of its rule, in a scan."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from ...likelihood.input_maps import Named
from ...likelihood.ranges import Ranges
from .history import History
from .learner import Learner
from .parameters import OF_LEARNERS
from .sequences import by_option


def _decisions(learner: Learner, history: History, p: Mapping[str, Any]) -> Mapping[str, Any]:
    """The rule's outputs on each row. All sequences advance together, padded to one length."""
    sequences = history.sequences
    lengths = np.diff(sequences.starts)
    shown = sequences.shown.reshape(-1, 2)
    steps = sequences.starts[:-1] + np.minimum(np.arange(lengths.max())[:, None], lengths - 1)
    rewards = sequences.rewards.reshape(-1, 2)
    seen = by_option(shown[steps], rewards[steps], int(sequences.options.max()))
    given = [*seen, sequences.paused[steps][..., None]]
    varying = [name for name in learner.parameters if p[name].ndim]
    shared = [name for name in learner.parameters if name not in varying]

    def one_trial(reward: Any, was_seen: Any, paused: Any, *rest: Any) -> list[Any]:
        first = len(varying)
        last = len(varying) + learner.state_size
        values = dict(zip(varying + shared, rest[:first] + rest[last:], strict=True))
        state = rest[first:last]
        updated = learner.update(state, values, reward, was_seen)
        return [pt.switch(paused, old, new) for old, new in zip(state, updated, strict=True)]

    start = pt.zeros(seen[0].shape[1:])
    by_step = [pt.as_tensor(x) for x in given]
    by_step += [p[name][history.sources[steps]][..., None] for name in varying]
    after = pytensor.scan(
        one_trial,
        sequences=by_step,
        outputs_info=[start] * learner.state_size,
        # scan refuses one variable twice, which tied parameters would give it
        non_sequences=[p[name].copy() for name in shared],
        return_updates=False,
    )
    after = after if isinstance(after, list) else [after]
    before = [pt.concatenate([start[None], part]) for part in after]
    run = history.runs[history.steps]
    position = history.steps - sequences.starts[run]
    beliefs = []
    for option in shown[history.steps].T:
        state = tuple(part[position, run, option] for part in before)
        beliefs.append(learner.belief(state, p))
    upper, lower = beliefs
    return learner.decision(upper, lower, p)


def learnt_graph(learner: Learner, history: History, values: Named) -> dict[str, Any]:
    """The values, with the rule's outputs."""
    p = {name: pt.as_tensor(x) for name, x in learner.tied(values).items()}
    p = {name: x.squeeze() if x.type.shape == (1,) else x for name, x in p.items()}
    required = Ranges(OF_LEARNERS).requirements({name: p[name] for name in learner.parameters})
    in_range = pt.all([pt.all(each.holds) for each in required])
    p["a"] = pt.switch(in_range, p["a"], -1.0)  # which is impossible
    return p | dict(_decisions(learner, history, p))
