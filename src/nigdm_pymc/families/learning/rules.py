"""The learning rules, by the names that `learner=` takes."""

from ...support.errors import InputError, choices
from . import delta_rule, nig_rule
from .learner import Learner

LEARNERS = {rule.LEARNER.name: rule.LEARNER for rule in (delta_rule, nig_rule)}


def find_learner(name: object) -> Learner:
    if not isinstance(name, str) or name not in LEARNERS:
        raise InputError(f"There is no learner {name!r}. {choices(name, LEARNERS)}")
    return LEARNERS[name]
