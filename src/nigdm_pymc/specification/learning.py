"""How a model comes by its `Learner`, and what is checked and said of it."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ..learning.arguments import Learning
from ..learning.bandit import make_bandit
from ..learning.learner import Learner
from ..likelihood.input_maps import Rows
from ..likelihood.task import Task
from ..support.errors import InputError
from .definitions import Definitions
from .specification import Family, Specification
from .written_rules import WrittenRule


class FamilyThatLearns(Family):
    """One with a rule of its own, in place of the argument `learning`."""

    @abstractmethod
    def learner(self, parameters: Collection[str]) -> Learner:
        """For a model that has those of the family's parameters."""


def written_rule(given: Mapping[str, Any], rows: Rows | None, task: Task) -> WrittenRule | None:
    learning = given.get("learning")
    if learning is None:
        return None
    if not isinstance(learning, Learning):
        raise InputError(
            "learning must be a rule, as nigdm.Learning(start=..., update=..., trial=...) makes "
            f"it, not {learning!r}."
        )
    return WrittenRule(learning, rows is not None, task.stimulus is not None)


def learner_of(
    family: Family,
    model: Definitions,
    written: WrittenRule | None,
    table: pd.DataFrame,
    task: Task,
    subject: str | None,
) -> Learner | None:
    """Before it is known which trials only teach."""
    if isinstance(family, FamilyThatLearns):
        learner = family.learner(model.parameters)
    elif written is not None and model.rule is not None:
        arguments = written.learning.record() | {"subject": subject}
        bandit = make_bandit(arguments, task.labels).found_in(table)
        own = (x for name, x in model.expressions.items() if not model.parameters[name].is_defined)
        outputs = {name: written.outputs[name] for x in own for name in x.learnt}
        learner = Learner(bandit, model.rule, outputs, written.learning)
    else:
        return None
    return replace(learner, predictors=model.columns_behind(learner.rule.parameters))


def refuse_what_was_not_seen(
    model: Definitions, learner: Learner, outcomes: Collection[str]
) -> None:
    """A column of rewards has some that were hidden, and no simulation renews an outcome's."""
    if learner.written is None:
        return
    rewards = learner.bandit.rewards
    for name in learner.rule.columns:
        if name in rewards:
            raise InputError(
                f"The rule names the column {name}, which could give it a reward that was not "
                "seen. Write reward for the option's own, or received for the chosen option's."
            )
        if name in outcomes:
            raise InputError(
                f"The rule names the column {name}, which a simulated learner would not fill in. "
                "Write chosen, response or rt."
            )
    for name, text, column in model.uses_of_columns():
        if column in rewards:
            raise InputError(
                f"The formula of {name}, '{text}', names {column}, but a reward is seen only after "
                "the choice. Use reward or received in an update, as in where(reward > Q, gain, "
                "loss), and what is learnt in the formulas."
            )


def learning_record(spec: Specification) -> dict[str, Any]:
    """Its `subject` stays when the model is fitted to one subject at a time."""
    learner = spec.learner
    if learner is None:
        return {}
    record: dict[str, Any] = {"left_out": learner.left_out_record()}
    if learner.written is not None:
        bandit = learner.bandit
        columns = {"options": bandit.options or None, "rewards": bandit.rewards or None}
        record["learning"] = learner.written.record() | columns
        record["learning_subject"] = bandit.subject
    return record
