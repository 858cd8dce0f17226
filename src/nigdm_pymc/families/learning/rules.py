"""The two ready-made rules, written as a user would write them. Every variable starts at 0.

Their variables hold only what was learnt, and the first belief is added when they are read. So a
parameter such as mu0 may change from trial to trial.
"""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...formulas.arithmetic import constant
from ...formulas.nonlinear import Expression, parse_expression
from ...learning.bandit import Bandit
from ...learning.learner import Learner
from ...learning.rule import FEEDBACK, LOWER, UPPER, Rule, leaf, outputs_of, simplified
from ...likelihood.input_maps import Named
from ...likelihood.process import Process
from ...support.errors import InputError, choices
from ...support.parameters import some_of
from ..diffusion.process import NIGDM, TWO_OPTION
from .parameters import OF_LEARNERS


@dataclass(frozen=True, eq=False)
class ReadyMade:
    """`belief` has formulas in an option's variables, each of which may name those before it.

    `decision` gives the inputs of the process. Without it they are both beliefs, as mu_1 and mu_2.
    """

    name: str
    defaults: Mapping[str, str | float | None]  # of every parameter, the decision's too
    process: Process
    own: tuple[str, ...]  # the parameters that are not the process's
    update: Mapping[str, str]
    belief: Mapping[str, str]
    decision: Mapping[str, str]
    summary: Callable[[Named], Named]  # a belief's `mean`, and any spreads, in units of reward
    ties: Mapping[str, str]  # whose value a parameter that is left None takes

    def _parsed(self, texts: Mapping[str, str], names: Mapping[str, str]) -> dict[str, Expression]:
        """`names` says which value each name stands for, besides the parameters."""
        known = {name: leaf(names.get(name, name)) for name in (*self.own, *names)}
        return {n: parse_expression(n, x, pd.DataFrame(), known, ()) for n, x in texts.items()}

    def _belief(self, whose: str, number: str) -> dict[str, Expression]:
        names = {x: x + whose for x in self.update} | {x: x + number for x in self.belief}
        return self._parsed(self.belief, names)

    @functools.cached_property
    def _decision(self) -> list[dict[str, Expression]]:
        if self.decision:
            return [self._parsed(self.decision, {x: x for x in outputs_of(self.update, False)})]
        upper = self._belief(UPPER, "_1")
        lower = self._belief(LOWER, "_2")
        return [{f"{name}_1": upper[name], f"{name}_2": lower[name]} for name in self.belief]

    def learner(self, bandit: Bandit, parameters: Collection[str]) -> Learner:
        """For a model that has those parameters."""
        known = {name: name for name in (*self.update, *FEEDBACK)}
        tied = {leaf(name): leaf(x) for name, x in self.ties.items() if name not in parameters}
        updates = self._parsed(self.update, known).items()
        rule = Rule(
            dict.fromkeys(self.update, constant(0)),
            {name: simplified(x.root, tied) for name, x in updates},
        )
        outputs = outputs_of(self.update, is_race=False)
        ranges = some_of(OF_LEARNERS, *self.own)
        return Learner(bandit, rule, outputs, decision=self._decision, ranges=ranges)

    def summarised(self, values: Named) -> Named:
        """From one option's variables, and the parameters."""
        known = dict(values)
        for name, x in self._belief("", "").items():
            known[name] = x.value(known, {})
        return self.summary({name: known[name] for name in self.belief})


# An option's value moves by a share of each prediction error.
DELTA = ReadyMade(
    name="delta",
    defaults={
        "gain": "1",
        "learning_rate": "1",
        "learning_rate_loss": None,
        "mu0": "1",
        "a": "1",
        "t": "1",
        "z": 0.5,
        "sv": 0,
        "sn": 0,
        "sz": 0,
        "st": None,
        "collapse": 0,
        "lapse": "1",
    },
    process=NIGDM,
    own=("learning_rate", "learning_rate_loss", "gain", "mu0"),
    update={
        "moved": "moved + seen * (reward - mu0 - moved)"
        " * (learning_rate + (reward - mu0 - moved < 0) * (learning_rate_loss - learning_rate))"
    },
    belief={"mean": "mu0 + moved"},
    decision={"v": "gain * (moved_upper - moved_lower)"},
    summary=dict,
    ties={"learning_rate_loss": "learning_rate"},
)


def _mean_and_spreads(belief: Named) -> Named:
    variance = belief["beta"] / (belief["alpha"] - 1)
    return {
        "mean": belief["mu"],
        "uncertainty": np.sqrt(variance / belief["kappa"]),
        "spread": np.sqrt(variance),
    }


# Conjugate updating. The natural parameters (κ, κ·μ, 2α, 2β + κ·μ²) are the prior's plus
# (n, ΣR, n, ΣR²), and forgetting shrinks those three sums.
_KEPT = "(1 - (1 - paused) * forgetting)"
NIG = ReadyMade(
    name="nig",
    defaults={
        "rate": "1",
        "forgetting": "1",
        "mu0": "1",
        "kappa0": "1",
        "sigma0": "1",
        "alpha0": 10,  # the data say little about it once it is not small
        "a": "1",
        "t": "1",
        "z": 0.5,
        "st": None,
        "lapse": "1",
    },
    process=TWO_OPTION,
    own=("forgetting", "mu0", "kappa0", "alpha0", "sigma0"),
    update={
        "count": f"{_KEPT} * count + seen",
        "total": f"{_KEPT} * total + reward",
        "squares": f"{_KEPT} * squares + reward * reward",
    },
    belief={
        "prior_total": "kappa0 * mu0",
        "prior_squares": "2 * alpha0 * sigma0 * sigma0 + prior_total * mu0",
        "kappa": "kappa0 + count",
        "mu": "(prior_total + total) / kappa",
        "alpha": "alpha0 + 0.5 * count",
        "beta": "0.5 * (prior_squares + squares - kappa * mu * mu)",
    },
    decision={},
    summary=_mean_and_spreads,
    ties={},
)

LEARNERS = {rule.name: rule for rule in (DELTA, NIG)}


def find_learner(name: object) -> ReadyMade:
    """The rule that `learner=` names."""
    if not isinstance(name, str) or name not in LEARNERS:
        raise InputError(f"There is no learner {name!r}. {choices(name, LEARNERS)}")
    return LEARNERS[name]
