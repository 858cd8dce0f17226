"""Models that learn in a way that cannot be meant, or is more often a mistake than meant."""

import numpy as np

from ..formulas.arithmetic import PARAMETER
from ..formulas.nonlinear import Expression
from ..learning.agents import for_formulas
from ..learning.learning_map import LearningMap
from ..learning.rule import LOWER, UPPER
from ..learning.updates import require_room_for_updates
from ..likelihood.input_maps import rows_in
from ..support.arrays import Floats
from ..support.errors import InputError, counted, listing, notify
from ..support.levels import labels_of
from .specification import Specification, all_parameters

_SOME_VALUE = 0.7


def check_learning(spec: Specification) -> None:
    learning = spec.learning
    if learning is None:
        return
    history = learning.history
    needs_repeats = learning.learner.written is None or learning.rule.rests_unless_shown
    if needs_repeats and len(history.first_steps) == history.shown.size:
        notify(
            "No option is shown twice in a block, so there is nothing to learn. Check "
            "subject=, block= and options=."
        )
    require_room_for_updates(learning.rule, history)
    _note_borrowed_parameters(learning)
    if learning.learner.written is not None:
        _require_values_of_whole_trials(spec, learning)
        for node in learning.learner.rule.inputs:
            history.column(node)  # which refuses an empty cell
        _note_unused_variables(learning)
        _note_unseen_rewards(learning)
        _note_columns_like_words(spec)
        _note_cancelling(spec, learning)
        _note_joined_people(spec, learning)
        _note_reversed_drift(spec, learning)


def _note_borrowed_parameters(learning: LearningMap) -> None:
    if count := learning.history.borrowing:
        notify(
            f"For {counted(count, 'trial')} left out, no fitted trial of the block has the same "
            f"{listing(learning.learner.predictors)}. There the rule's parameters are those of the "
            "trial before."
        )


def _note_unused_variables(learning: LearningMap) -> None:
    learner = learning.learner
    unused = [name for name in learner.rule.update if name not in learning.rule.update]
    if not unused:
        return
    name = unused[0]
    example = f"({name} - {name}_others)" if learning.is_race else f"({name}_upper - {name}_lower)"
    idle = [x for x in learner.rule.parameters if x not in learning.rule.parameters]
    notify(
        f"No formula uses what is learnt in {listing(unused)}, so that has no effect on the fit."
        + (f" Neither has its {listing(idle)}." if idle else ""),
        f"Use it, as in v='w * {example}', or leave it out of the rule.",
    )


def _note_unseen_rewards(learning: LearningMap) -> None:
    """As in the textbook's Q + speed * (reward - Q), which is meant for the chosen option alone."""
    history = learning.history
    sees_every_option = history.options.max() == history.shown.shape[1] and history.bandit.sees_all
    if sees_every_option and not np.isnan(history.seen).any():
        return
    for name, root in learning.rule.update.items():
        words = {x.value for x in root.leaves(PARAMETER)}
        if "reward" in words and not words & {"seen", "chosen"}:
            notify(
                f"The update of {name} is computed for every option, and takes the reward for 0 "
                "wherever none was seen.",
                f"To learn only from what was seen, multiply the change in {name} by seen.",
            )


def _note_columns_like_words(spec: Specification) -> None:
    for name in all_parameters(spec.family):
        for column in spec.depends_on(name) & {"reward", "received", "chosen"}:
            notify(
                f"The formula of {name} uses your column {column}, on the same trial.",
                "If that is known only after the choice, it must not predict it. Keep it in a "
                "variable of the rule.",
            )


def _note_cancelling(spec: Specification, learning: LearningMap) -> None:
    """A variable that is the same for all options drops out of a difference between them."""
    variables = _some_variables(spec, learning)
    outputs = learning.learner.outputs.items()
    learnt = {name: for_formulas(variables[x.variable], x.whose) for name, x in outputs}
    formulas = [spec.expressions[x] for x in all_parameters(spec.family) if spec.learns(x)]
    for variable in filter(learning.rule.is_alike_for_all_options, learning.rule.update):
        own = [name for name, output in outputs if output.variable == variable]
        moved = learnt | {name: learnt[name] + _SOME_VALUE for name in own}
        for x in (x for x in formulas if {*own} & {*x.learnt}):
            if np.allclose(_at_some_values(spec, x, learnt), _at_some_values(spec, x, moved)):
                notify(
                    f"{variable} is the same for all options, so it cancels out of '{x.text}'.",
                    f"Use {own[0]} alone.",
                )


def _at_some_values(spec: Specification, x: Expression, learnt: dict[str, Floats]) -> Floats:
    values = dict.fromkeys(x.estimated, _SOME_VALUE) | learnt
    return np.broadcast_to(x.value(values, x.inputs(spec.rows)), len(spec.rows))


def _some_variables(spec: Specification, learning: LearningMap) -> dict[str, Floats]:
    """By trial and response, with no relation but what the rule enforces."""
    rng = np.random.default_rng(0)
    shape = (len(spec.trials), len(spec.task.responses.codes))
    variables = {}
    for name in learning.rule.update:
        count = 1 if learning.rule.is_alike_for_all_options(name) else shape[1]
        variables[name] = np.broadcast_to(rng.uniform(1.1, 1.9, (shape[0], count)), shape)
    return variables


def _require_values_of_whole_trials(spec: Specification, learning: LearningMap) -> None:
    rows = rows_in(spec.input_maps)
    if rows is None:
        return
    learner = learning.learner
    for column in (x for x in rows.columns if x in (*learner.predictors, *learner.rule.columns)):
        raise InputError(
            f"A rule is the same for all options, so neither it nor its parameters can depend on "
            f"{column}. In an update, tell the options apart with chosen or match."
        )
    variables = _some_variables(spec, learning)
    learnt = {n: for_formulas(variables[x.variable], x.whose) for n, x in learner.outputs.items()}
    for name in all_parameters(spec.family).keys() - {*rows.parameters}:
        x = spec.expressions.get(name)
        if x is None or not x.learnt:
            continue
        values = _at_some_values(spec, x, learnt).reshape(len(spec.trials), -1)
        if not np.allclose(values, values[:, :1], equal_nan=True):
            variable = learner.outputs[x.learnt[0]].variable
            raise InputError(
                f"{name} belongs to the whole trial, but '{x.text}' differs between the "
                f"{rows.noun}s. Use the sum over the options, which is {variable} + "
                f"{values.shape[1] - 1} * {variable}_others."
            )


def _note_joined_people(spec: Specification, learning: LearningMap) -> None:
    """Without subject=, trials that are numbered through a whole study make one sequence."""
    history = learning.history
    if history.bandit.subject or not spec.factors or spec.factor_columns[0] not in spec.table:
        return
    column = spec.factor_columns[0]
    levels = labels_of(spec.table[column])[history.sources]
    changes = (levels[1:] != levels[:-1]) & (np.diff(history.runs) == 0)
    if 0 < changes.sum() < len({*levels}):
        notify(
            f"What is learnt is carried from one {column} to the next.",
            f"If those are different people, give the model subject='{column}'.",
        )


def _note_reversed_drift(spec: Specification, learning: LearningMap) -> None:
    x = spec.expressions.get(spec.process.signed or "")
    if not (spec.task.stimulus and spec.task.reverses and x and x.learnt):
        return
    directions = spec.task.directions(spec.table)
    variables = _some_variables(spec, learning)
    first = {name: np.tile(x[0], (len(directions), 1)) for name, x in variables.items()}
    swapped = {UPPER: LOWER, LOWER: UPPER}
    outputs = learning.learner.outputs.items()
    own = {name: for_formulas(first[x.variable], x.whose) for name, x in outputs}
    other = {name: for_formulas(first[x.variable], swapped[x.whose]) for name, x in outputs}
    pull = np.sign(_at_some_values(spec, x, own) - _at_some_values(spec, x, other))
    if abs(pull.sum()) == len(pull) and np.ptp(directions):
        column, level = spec.task.stimulus
        notify(
            f"With stimulus=, {x.parameter} points to the correct response. So what '{x.text}' "
            "adds for the upper option pulls towards the lower one wherever that is correct.",
            f"Leave out stimulus=, or multiply that part by where({column} == '{level}', 1, -1).",
        )
