"""Simulated learners, whose own choices feed their rule. All sequences advance side by side."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..formulas.arithmetic import evaluate
from ..likelihood.input_maps import Decide, Named, on_rows
from ..support.arrays import Floats, Indices, Mask, Values
from ..support.errors import InputError, counted, listing, notify
from ..support.levels import distinct_rows
from .bandit import choices_in
from .feedback import Feedback, feedback_of, only_the_chosen, pauses, told
from .history import History
from .rule import LOWER, OTHERS, OWN, UPPER, Output, Rule, leaf
from .stand_ins import stand_ins
from .updates import updates_after

_FEW_REWARDS = 3


class ImpossibleRun(InputError):
    """An agent's choices took a value out of its range. Another run may not."""


def overflow(
    history: History,
    name: str,
    value: float,
    option: int,
    step: int,
    is_start: bool,
    parameters: Mapping[str, float],
) -> str:
    """In words, where a variable is not a finite number."""
    values = listing(f"{key} is {x:.4g}" for key, x in parameters.items())
    return (
        f"the {'start' if is_start else 'update'} of {name} gives {value} for the option "
        f"{history.option_name(option)} in {history.where(step)}{', where ' if values else ''}"
        f"{values}. Avoid division by 0 and the log or root of a negative number, and give the "
        "rule's parameters priors and links under which it cannot grow without bound."
    )


def for_formulas(offered: Any, whose: str) -> Any:
    """From a variable by trial and response, its value on each row of the formulas."""
    if whose in (UPPER, LOWER):
        return offered[:, int(whose == LOWER)]
    others = (offered.sum(axis=1, keepdims=True) - offered) / (offered.shape[1] - 1)
    return {OWN: offered, OTHERS: others}[whose].ravel()


def _note_little_known(history: History) -> None:
    is_known = ~np.isnan(history.paid)
    known = np.bincount(history.shown.ravel(), is_known.ravel())
    could_pay = is_known.any(axis=1, keepdims=True) & ~is_known
    needed = np.bincount(history.shown.ravel(), could_pay.ravel())
    rare = np.flatnonzero((known < _FEW_REWARDS) & (needed >= _FEW_REWARDS))
    if len(rare):
        notify(
            f"The table has fewer than {_FEW_REWARDS} rewards for {counted(len(rare), 'option')}, "
            f"such as {history.option_name(rare[0])} in the block of "
            f"{history.where(history.first_steps[rare[0]])}. An agent who chooses one is paid from "
            "those few, or from other blocks, and so may play another task than the person did.",
            "Give a column of rewards for each response with feedback='chosen', or name the "
            "column of correct responses as stimulus=.",
        )


def _rewards_for_any_choice(history: History) -> Callable[[np.random.Generator], Floats]:
    """Where the task says which response is correct, that tells most about a missing reward."""
    if not history.bandit.rewards:
        return lambda _: history.paid.copy()
    recorded = history.paid.ravel()
    own = history.shown.ravel()
    if history.task.stimulus:
        kinds = history.match.ravel().astype(np.intp)
        own = 2 * own + kinds
    else:
        contexts = history.contexts.repeat(history.shown.shape[1])
        kinds = distinct_rows([contexts, history.names.ravel()], len(own))[1]
        _note_little_known(history)
    fill = stand_ins(recorded, own, kinds)
    return lambda rng: fill(rng).reshape(history.paid.shape)


class Agents:
    """They get no feedback where the table has none. Steps that have no row happen as recorded."""

    def __init__(
        self, rule: Rule, history: History, outputs: Mapping[str, Output], rows_in_a_trial: int
    ) -> None:
        self._rule = rule
        self._history = history
        self._outputs = outputs
        self._rows_in_a_trial = rows_in_a_trial
        self._columns = {node: history.column(node) for node in rule.inputs}
        self._rewards = _rewards_for_any_choice(history)
        self._is_hidden = np.repeat(history.paused[:, None], history.shown.shape[1], axis=1)
        self._shows_only_chosen = np.zeros(len(history), dtype=bool)
        if history.bandit.sees_all:
            partial = only_the_chosen(history.seen, history.chosen(history.choice))
            self._shows_only_chosen = partial
            self._is_hidden |= np.isnan(history.seen) & (history.answered & ~partial)[:, None]

    def _withheld(self, steps: Indices, choice: Indices) -> Mask:
        """Which rewards the table would lack, had those been the responses."""
        unchosen = ~self._history.chosen(choice)
        return self._is_hidden[steps] | (self._shows_only_chosen[steps, None] & unchosen)

    def _known(self, values: Named, steps: Indices) -> dict[Any, Any]:
        """The leaves that are parameters or columns."""
        own = {name: values[name] for name in self._rule.parameters}
        own = on_rows(own, self._history.sources[steps] * self._rows_in_a_trial)
        columns = {node: x[steps] for node, x in self._columns.items()}
        return {leaf(name): x for name, x in own.items()} | columns

    def _require_finite(
        self, state: Floats, values: Named, steps: Indices, options: Indices, is_start: bool
    ) -> None:
        if np.isfinite(state).all():
            return
        variable, k = np.argwhere(~np.isfinite(state))[0]
        known = self._known(values, steps[[k]])
        parameters = {x: np.ravel(known[leaf(x)])[0] for x in self._rule.parameters}
        name = self._rule.variables[variable]
        value = state[variable, k]
        fault = overflow(self._history, name, value, options[k], steps[k], is_start, parameters)
        raise ImpossibleRun(f"In a simulated run, {fault}")

    def _start(self, values: Named) -> Floats:
        """By variable and option."""
        steps = self._history.first_steps
        known = self._known(values, steps)
        state = np.empty((len(self._rule.start), len(steps)))
        for k, root in enumerate(self._rule.start.values()):
            state[k] = evaluate(root, known)
        self._require_finite(state, values, steps, np.arange(len(steps)), True)
        return state

    def _learn(self, state: Floats, values: Named, steps: Indices, feedback: Feedback) -> None:
        rule = self._rule
        which, options, sides = updates_after(rule, self._history, steps, feedback)
        leaves = self._known(values, steps[which])
        leaves |= {leaf(word): told(feedback, word, which, sides) for word in rule.feedback}
        leaves |= dict(zip(map(leaf, rule.update), state[:, options], strict=True))
        for k, new in enumerate(rule.step(leaves)):
            state[k, options] = new
        self._require_finite(state[:, options], values, steps[which], options, False)

    def play(self, values: Named, decide: Decide, rng: np.random.Generator) -> Values:
        """The outcomes of one run through every sequence, with the columns of rewards."""
        history = self._history
        bandit = history.bandit
        paid = self._rewards(rng)
        seen = history.seen.copy()
        names = history.task.responses.observed
        columns = {x: np.empty(len(history), float if x == "rt" else np.int64) for x in names}
        rt = columns["rt"]
        response = columns["response"]
        paused = np.zeros(len(history.options), dtype=bool)  # in each sequence
        state = self._start(values)
        for steps in history.abreast():
            drawn = self._decide(state, values, steps, decide)
            for name in names:
                columns[name][steps] = drawn[name]
            is_free = history.rows[steps] >= 0
            own = choices_in(response[steps], history.task)
            choice = np.where(is_free, own, history.choice[steps])
            free = steps[is_free]
            paid[free] = np.where(self._withheld(free, choice[is_free]), np.nan, paid[free])
            seen[free] = bandit.seen(paid[free], choice[is_free], history.task)
            seen[free[choice[is_free] == 0]] = np.nan
            runs = history.runs[steps]
            paused[runs] = pauses(seen[steps], choice != 0, paused[runs])
            feedback = feedback_of(
                bandit.standard(seen[steps]),
                history.chosen(choice),
                history.match[steps],
                choice,
                np.where(is_free, rt[steps], history.rt[steps]),
                paused[runs],
            )
            self._learn(state, values, steps, feedback)
        rewards = seen.T if bandit.sees_all else paid.T
        if len(bandit.rewards) == 1:
            rewards = np.fmax.reduce(seen, axis=1)[None]  # the one that is not NaN
        columns |= dict(zip(bandit.rewards, rewards, strict=False))
        return {name: column[history.steps] for name, column in columns.items()}

    def _decide(self, state: Floats, values: Named, steps: Indices, decide: Decide) -> Values:
        count = self._rows_in_a_trial
        rows = (count * self._history.sources[steps, None] + np.arange(count)).ravel()
        offered = dict(zip(self._rule.update, state[:, self._history.shown[steps]], strict=True))
        learnt = {n: for_formulas(offered[x.variable], x.whose) for n, x in self._outputs.items()}
        return decide(on_rows(values, rows) | learnt, rows)
