"""The learning rules by name, and the input map from a rule's parameters to what is learnt."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...compiled.objective import Next
from ...likelihood.input_maps import EVERY, Compiled, Decide, InputMap, Layout, Named, Selection
from ...specification.design import Design
from ...specification.specification import Specification
from ...support.arrays import Floats, Indices, Mask, Values
from ...support.errors import InputError, choices
from ...trials.trials import Trials
from . import delta_rule, nig_rule
from .bandit import Bandit
from .bandit_design import stand_ins
from .history import History
from .learner import Learner, Learning, act, walk
from .parameters import OF_LEARNERS
from .sequences import pauses, seen_rewards

LEARNERS = {rule.LEARNER.name: rule.LEARNER for rule in (delta_rule, nig_rule)}


def find_learner(name: object) -> Learner:
    """The rule that `learner=` names."""
    if not isinstance(name, str) or name not in LEARNERS:
        raise InputError(f"There is no learner {name!r}. {choices(name, LEARNERS)}")
    return LEARNERS[name]


class LearningMap(InputMap):
    """It works on whole sequences. `left_out` has the records of the trials that only teach."""

    def __init__(
        self, learner: Learner, bandit: Bandit, trials: Trials, left_out: pd.DataFrame
    ) -> None:
        self.sequences = tuple(bandit.runs)
        self._learner = learner
        self._bandit = bandit
        self._trials = trials
        self._left_out = left_out

    @functools.cached_property
    def history(self) -> History:
        """The table's trials and those that only teach, in the order of learning."""
        return History.of(self._bandit, self._trials, self._left_out)

    def _seen(self) -> History:
        """The history, if it tells which rewards were seen."""
        if self._bandit.feedback == "chosen" and self._trials.is_design:
            raise InputError(
                "A design has no choices to learn from. Use simulate(), and build a model on the "
                "trials that it gives."
            )
        return self.history

    @functools.cached_property
    def _stacked_indices(self) -> Indices:
        """Of the rule's parameters, if each has a value for every trial and they lie end to end."""
        count = len(self._trials)
        names = self._learner.parameters
        indices = {name: k * count + np.arange(count) for k, name in enumerate(names)}
        return self.history.parameter_indices(self._learner, indices)

    def apply(self, values: Named, rows: Selection = EVERY) -> dict[str, Any]:
        """What the recorded choices and rewards led to: one step ahead of the person."""
        learner = self._learner
        values = learner.tied(values)
        stacked = [np.broadcast_to(values[name], len(self._trials)) for name in learner.parameters]
        learnt = learner.compiled.outputs(
            self.history.sequences, self._stacked_indices, np.concatenate(stacked)
        )
        indices = self.history.output_indices(learner)
        return values | {name: learnt[index] for name, index in indices.items()}

    def graph(self, values: Named) -> dict[str, Any]:
        """`apply` in PyTensor, which is imported only now."""
        from .learning_graph import learnt_graph

        return learnt_graph(self._learner, self._seen(), values)

    def compiled(self, layout: Layout) -> Compiled:
        """The rule's objective, which writes its outputs after the values in the point."""
        learner = self._learner
        history = self.history
        lower = np.full(layout.size, -np.inf)
        upper = np.full(layout.size, np.inf)
        # A link need not keep a parameter in its range.
        for name in layout.indices.keys() & learner.parameters:
            lower[layout.indices[name]] = OF_LEARNERS[name].lower
            upper[layout.indices[name]] = OF_LEARNERS[name].upper
        indices = history.parameter_indices(learner, layout.indices)
        count = len(learner.outputs) * len(history.rows)
        return Compiled(
            layout.with_outputs(history.output_indices(learner), count),
            learner.compiled.log_likelihood,
            Learning(history.sequences, indices, lower, upper, Next()),
        )

    @functools.cached_property
    def _stand_ins(self) -> Callable[[np.random.Generator], Floats]:
        history = self.history
        return stand_ins(history.sequences, history.paid.ravel(), pd.factorize(history.names)[0])

    @functools.cached_property
    def _withheld(self) -> Callable[[Indices, Indices], Mask]:
        return self.history.withheld()

    def simulate(
        self, values: Named, rows: Selection, decide: Decide, rng: np.random.Generator
    ) -> Values:
        """Agents learn from what they choose, and get no feedback where the table has none.

        Steps that have no row happen as recorded.
        """
        history = self.history
        bandit = self._bandit
        paid = self._stand_ins(rng).reshape(-1, 2)
        seen = history.seen.copy()
        rt = np.empty(len(paid))
        response = np.empty(len(paid), dtype=np.int64)
        paused = np.zeros(len(history.sequences.options), dtype=bool)  # in each sequence

        def choose(steps: Indices, decision: Named) -> tuple[Floats, Indices]:
            drawn = decide(decision, history.sources[steps])
            rt[steps] = drawn["rt"]
            response[steps] = drawn["response"]
            is_free = history.rows[steps] >= 0
            runs = history.runs[steps]
            free = steps[is_free]
            paid[free] = np.where(self._withheld(free, response[free]), np.nan, paid[free])
            seen[free] = seen_rewards(paid[free], response[free], bandit.feedback)
            seen[free[response[free] == 0]] = np.nan
            answered = np.where(is_free, response[steps], history.response[steps]) != 0
            paused[runs] = pauses(seen[steps], answered, paused[runs])
            return history.standard(seen[steps]), paused[runs].astype(np.intp)

        by_step = history.by_step(self._learner.tied(values))
        act(self._learner, history.sequences, by_step, choose)
        if len(bandit.rewards) == 1:
            rewards = np.fmax(*seen.T)[None]  # the one of each pair that is not NaN
        elif bandit.feedback == "both":
            rewards = seen.T
        else:
            rewards = paid.T
        columns: dict[str, np.ndarray] = {"rt": rt, "response": response}
        columns |= dict(zip(bandit.rewards, rewards, strict=True))
        return {name: column[history.steps] for name, column in columns.items()}

    def beliefs(self, values: Values) -> pd.DataFrame:
        """What is believed about each option before each trial, at those parameter values."""
        return _belief_table(self._learner, self._seen(), self._trials.table, values)


def _belief_table(
    learner: Learner, history: History, trials: pd.DataFrame, values: Values
) -> pd.DataFrame:
    """A row for each trial and each option of its sequence, in the rewards' own units."""
    bandit = history.bandit
    sequences = history.sequences
    own = history.by_step({name: learner.tied(values)[name] for name in learner.parameters})
    found: dict[str, Floats] = {}
    for steps, belief in walk(learner, sequences, own):
        for name, value in learner.describe(belief).items():
            if name not in found:
                found[name] = np.empty((len(history.rows), value.shape[1]))
            found[name][steps] = value * bandit.reward_scale
    found["mean"] += bandit.reward_centre
    counts = np.where(history.rows >= 0, sequences.options[history.runs], 0)
    step, option = np.nonzero(np.arange(counts.max()) < counts[:, None])
    first = (np.cumsum(sequences.options) - sequences.options)[history.runs[step]]
    shown = sequences.shown.reshape(-1, 2)[step] == option[:, None]
    table = trials[[*bandit.runs, bandit.trial]].iloc[history.rows[step]].reset_index(drop=True)
    columns = {
        "option": np.concatenate(history.option_names)[first + option],
        "reward_seen": np.fmax(*np.where(shown, history.seen[step], np.nan).T),
        **{name: value[step, option] for name, value in found.items()},
    }
    return table.rename(columns={name: f"{name}_original" for name in columns}).assign(**columns)


def learning_in(spec: Design) -> LearningMap:
    """A model's `LearningMap`. Any other model is refused."""
    for each in spec.input_maps if isinstance(spec, Specification) else ():
        if isinstance(each, LearningMap):
            return each
    raise InputError("Learning curves and beliefs need a LearningModel, or its fit.")
