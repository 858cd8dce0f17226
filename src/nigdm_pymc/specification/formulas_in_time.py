"""Where a formula may name `time`, and how."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..formulas.arithmetic import TIME, has_step_in
from ..formulas.nonlinear import Expression, names_in
from ..formulas.syntax import Node
from ..learning.rule import Rule
from ..support.errors import InputError, listing
from .specification import Family, FamilyInTime


def time_in(family: Family) -> dict[str, Node]:
    """What the word stands for, if the family has it."""
    return {TIME.value: TIME} if isinstance(family, FamilyInTime) else {}


def _misplaced(family: FamilyInTime, where: str, trials: pd.DataFrame) -> InputError:
    remedy = " If you meant the column, rename it." if TIME.value in trials else ""
    return InputError(
        f"{where} cannot depend on time. In this model that is the time within a decision, and "
        f"only {listing(family.in_time)} can change there.{remedy}"
    )


def check_names_of_time(
    family: Family, own: Mapping[str, Any], defined: Mapping[str, Any], trials: pd.DataFrame
) -> None:
    """Before the formulas are read, so that no other error hides the cause."""
    if not isinstance(family, FamilyInTime):
        return
    if TIME.value in defined:
        raise InputError("define cannot have time, which is in use. Choose another name.")
    for name, text in own.items():
        may_not = isinstance(text, str) and name not in family.in_time
        if may_not and names_in(name, text, [TIME.value], [*trials]):
            raise _misplaced(family, f"The formula of {name}, '{text}',", trials)


def check_uses_of_time(
    family: Family, own: Mapping[str, Expression], rule: Rule | None, trials: pd.DataFrame
) -> None:
    """Of the formulas of the family's parameters, with all that their names stand for."""
    if not isinstance(family, FamilyInTime):
        return
    if rule is not None and any(TIME in root.walk() for root in rule.roots):
        raise _misplaced(family, "A learning rule", trials)
    for name, x in own.items():
        if x.is_in_time and name not in family.in_time:
            raise _misplaced(family, f"The formula of {name}, '{x.text}',", trials)
        if has_step_in(TIME, x.root):
            raise InputError(
                f"The formula of {name}, '{x.text}', has a step in time, which no grid can follow. "
                "Make it smooth: for time > onset, write expit((time - onset) / 0.05). For a drift "
                "that switches at once, use PiecewiseModel."
            )
