"""Whether several fits are of the same trials, in whatever order."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..specification.design import Design
from ..support.arrays import Floats, Indices
from ..support.errors import InputError
from ..support.levels import label_key

_COMPARED = ("rt", "response", "deadline", "rating")


def in_codes_of(one: Design, other: Design) -> Callable[[Any], Any]:
    """From the other's responses to one's, where `choices=` has coded the same ones otherwise."""
    codes = one.task.responses.codes
    own = other.task.responses.codes
    if not any(x.trials.outcome.is_numbered for x in (one, other)) or len(codes) != len(own):
        return np.asarray
    known = _keys(one)
    names = _keys(other)
    if {*known} != {*names}:
        return np.asarray
    pairs = {code: codes[known.index(name)] for code, name in zip(own, names, strict=True)}
    return lambda response: np.select([response == code for code in pairs], [*pairs.values()])


def _keys(design: Design) -> list[Any]:
    """The responses' labels. A table with none was coded 1 and 0, or 1 and −1."""
    if not design.trials.outcome.labels:
        return [1.0, 0.0]
    keys = [*map(label_key, design.task.labels)]
    return [float(key == 1) for key in keys] if {*keys} == {1, -1} else keys


def _observed(
    design: Design, with_ratings: bool, recode: Callable[[Any], Any] = np.asarray
) -> Floats:
    """Each trial's time and response, its deadline where that matters, and any rating's rank."""
    trials = design.table
    matters = (trials["response"] == 0) | (design.task.rt_range is not None)
    deadlines = np.where(matters, design.task.deadlines(trials), np.inf)
    columns = [trials["rt"], recode(trials["response"]), deadlines]
    if with_ratings:  # a level that nobody used makes no difference
        codes = design.trials.observed()["rating"]
        columns.append(np.searchsorted(np.union1d(codes, 0), codes))
    return np.column_stack(columns)


def _same(one: Floats, other: Floats) -> np.ndarray:
    return np.isclose(one, other, rtol=1e-9, equal_nan=True)


def _sorted(design: Design, observed: Floats, columns: list[Any]) -> Indices:
    hashes = pd.util.hash_pandas_object(design.table[columns].astype(str), index=False)
    return np.lexsort([hashes, *observed.T])


def _order(one: Design, other: Design, refusal: str, of_everything: bool) -> Indices:
    rated = [x.trials.outcome.ratings is not None and of_everything for x in (one, other)]
    if any(rated) and not all(rated):
        raise InputError(
            f"{refusal}: only the {'first' if rated[0] else 'second'} explains the ratings, and "
            "the other would win merely by having less to explain. Compare models of ratings "
            "with each other."
        )
    for setting in ("no_go", "rt_range"):
        if getattr(one.task, setting) != getattr(other.task, setting):
            raise InputError(f"{refusal}: their {setting} differs. Give both the same {setting}.")
    if len(one.trials) != len(other.trials):
        raise InputError(
            f"{refusal}: they have {len(one.trials):,} and {len(other.trials):,} trials. Fit both "
            "to one table, with one deadline, and first drop the rows that lack a predictor of "
            "either model."
        )
    first = _observed(one, all(rated))
    second = _observed(other, all(rated), in_codes_of(one, other))
    same = _same(first, second)
    if same.all():
        return np.arange(len(same))
    # The rows may only be in another order. The columns that both have settle ties of time.
    shared = [x for x in one.table if x in other.table and x not in one.trials.outcome.columns[1:]]
    order = _sorted(other, second, shared)[np.argsort(_sorted(one, first, shared))]
    if _same(first, second[order]).all():
        return order
    row, column = np.argwhere(~same)[0]
    raise InputError(
        f"{refusal}: the {_COMPARED[column]} of row {one.table.index[row]} differs. "
        "Fit both to one table, with the same upper boundary and deadline."
    )


def orders_of_same_trials(
    designs: Mapping[str, Design], otherwise: str, of_everything: bool = True
) -> dict[str, Indices]:
    """Where each of the first fit's trials stands in each fit. `otherwise` ends a refusal.

    Unless all that was observed counts, only the choices and times must be the same.
    """
    first, one = next(iter(designs.items()))
    orders = {}
    for name, other in designs.items():
        refusal = f"'{first}' and '{name}' are fits of different data, so {otherwise}"
        orders[name] = _order(one, other, refusal, of_everything)
    return orders
