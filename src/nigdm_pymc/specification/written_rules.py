"""The names that `learning=` adds to a model, and where each may stand."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from ..formulas.arithmetic import constant
from ..formulas.nonlinear import Expression, Vocabulary, names_in, parse_expression
from ..formulas.syntax import Node
from ..learning.arguments import Learning
from ..learning.beliefs import ABOUT_THE_OPTION
from ..learning.rule import FEEDBACK, FLAGS, HIDING, OF_REWARDS, Output, Rule, outputs_of
from ..support.errors import InputError, listing


def _in_any_model(variables: Collection[str]) -> dict[str, Output]:
    return outputs_of(variables, is_race=True) | outputs_of(variables, is_race=False)


@dataclass(frozen=True)
class WrittenRule:
    """A user's rule, in a model that is a race or has two boundaries."""

    learning: Learning
    is_race: bool
    has_stimulus: bool

    @property
    def outputs(self) -> dict[str, Output]:
        return outputs_of(self.learning.update, self.is_race)

    @property
    def names(self) -> list[str]:
        """All that a formula might call what is learnt, rightly or not."""
        return [*_in_any_model(self.learning.update)]

    @property
    def texts(self) -> dict[str, str]:
        starts = self.learning.start.items()
        named = {f"the start of {name}": x for name, x in starts if isinstance(x, str)}
        return named | dict(self.learning.update)

    def parameters(self, defined: Collection[str], columns: Collection[str]) -> list[str]:
        """The defined parameters that it names."""
        named = (names_in(name, text, defined, columns) for name, text in self.texts.items())
        return [*dict.fromkeys(x for names in named for x in names)]

    def words(self, defined: Collection[str], columns: Collection[str]) -> list[str]:
        """Those of `FEEDBACK` that its updates may use."""
        taken = {*defined, *columns, *self.learning.update}
        if self.is_race and self.has_stimulus:  # then that column is the race's own
            taken.discard("match")
        return [word for word in FEEDBACK if word in HIDING or word not in taken]

    def in_updates(self, words: Collection[str]) -> Vocabulary:
        rewards = self.learning.rewards or ()
        columns = [rewards] if isinstance(rewards, str) else rewards
        columns = [*columns.values()] if isinstance(columns, Mapping) else columns
        misplaced = [x for x in (*self.names, *columns) if x not in (*self.learning.update, *words)]
        return Vocabulary([*self.names, *words], FLAGS, misplaced)

    def in_formulas(self, words: Collection[str]) -> Vocabulary:
        """It has the words only so that they can be refused with the reason."""
        learnt = [*self.names, *words]
        return Vocabulary(learnt, FLAGS, [name for name in learnt if name not in self.outputs])

    def check_names(
        self, defined: Collection[str], columns: Collection[str], taken: Collection[str]
    ) -> None:
        for name in defined:
            if name in HIDING:
                raise InputError(
                    f"define cannot have {name}, which an update takes from the trial. Choose "
                    "another name."
                )
        names = [*self.learning.update]
        names += [name for name, output in self.outputs.items() if output.whose]
        reserved = {*taken, *HIDING, *ABOUT_THE_OPTION, "context"}
        for name in names:
            clashes = {
                "a column": name in columns,
                "a defined parameter": name in defined,
                "a name that the model uses": name in reserved or names.count(name) > 1,
            }
            for other in (other for other, clash in clashes.items() if clash):
                raise InputError(
                    f"{name} is both learnt and {other}, so a formula could mean either. Give the "
                    "rule's variable another name."
                )

    def rule(
        self,
        table: pd.DataFrame,
        known: Mapping[str, Node],
        words: list[str],
        others: Collection[str],
    ) -> Rule:
        """`known` has what each name stands for, and `others` the family's parameters."""
        variables = [*self.learning.update]
        vocabulary = self.in_updates(words)
        parsed = {
            name: parse_expression(name, text, table, known, others, vocabulary)
            for name, text in self.texts.items()
        }
        start = {}
        for name, value in self.learning.start.items():
            x = parsed.get(f"the start of {name}")
            if x is not None and x.learnt:
                raise InputError(
                    f"The start of {name} names {x.learnt[0]}, which has no value before the "
                    "first trial. Give a number, or a defined parameter."
                )
            start[name] = constant(float(value)) if x is None else x.root
            self._check_update(parsed[name], [*variables, *words])
        return Rule(start, {name: parsed[name].root for name in variables}, words)

    def _check_update(self, x: Expression, allowed: Collection[str]) -> None:
        for name in x.learnt:
            begin = f"The update of {x.parameter} names {name}"
            if name not in allowed:
                raise InputError(
                    f"{begin}, but an update knows only the option's own variables: "
                    f"{listing(self.learning.update)}. For what the others paid, use received."
                )
            if name in OF_REWARDS and self.learning.rewards is None:
                raise InputError(f"{begin}, but the task has no rewards. Name them with rewards=.")
            if name == "match" and not self.has_stimulus:
                raise InputError(
                    f"{begin}, which marks the correct response. Give the model stimulus= too."
                )

    def check_formula(self, x: Expression) -> None:
        for name in (name for name in x.learnt if name not in self.outputs):
            begin = f"The formula of {x.parameter}, '{x.text}', names {name}"
            if name in FEEDBACK:
                raise InputError(
                    f"{begin}, which is known only after the trial. To use that of earlier "
                    "trials, keep it in a variable of the rule."
                )
            variable = _in_any_model(self.learning.update)[name].variable
            if self.is_race:
                raise InputError(
                    f"{begin}, but a race has no boundaries. Write {variable} for the "
                    f"accumulator's own option, and {variable}_others for the mean of the others."
                )
            raise InputError(
                f"{begin}, but with two boundaries it must say whose value that is. Write "
                f"{variable}_upper or {variable}_lower."
            )


def with_rule_behind(x: Expression, rule: Rule) -> Expression:
    """It then counts the rule's parameters among those from which it is computed."""
    outputs = _in_any_model(rule.update)
    variables = (outputs[name].variable for name in x.learnt if name in outputs)
    return replace(x, behind=tuple(rule.only(variables).parameters))
