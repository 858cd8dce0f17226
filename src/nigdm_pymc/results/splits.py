"""The ways in which a check splits the trials unasked.

Crossing many predictors leaves cells in which nothing can be seen. So the conditions are crossed
only while the cells stay large, and every other predictor has splits of its own.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ..specification.design import Design
from .cells import Cells, along, conditions, numbers, split, with_columns

# The least in the average cell
_TRIALS = 20
_TRIALS_OF_SUBJECT = 10
_MOST_CROSSED = 64  # cells of a further predictor with the others
_MOST_OF_SUBJECTS = 10_000  # cells, which bounds the memory of a large study


class Splits(NamedTuple):
    pooled: list[Cells]
    by_subject: list[Cells]

    @property
    def every(self) -> list[Cells]:
        return [*self.pooled, *self.by_subject]


def default_splits(spec: Design) -> Splits:
    # The stimulus has the first claim, since without it a bias would cancel out.
    claims = sorted(conditions(spec), key=lambda name: name not in spec.task.columns)
    return Splits(_pooled(spec, claims), _by_subject(spec, claims))


def _crossed(spec: Design, columns: list[str], claims: list[str], most: int) -> Cells:
    """With the conditions in the model's order, whichever had the first claim."""
    chosen = with_columns(spec, columns, claims, most)
    order = [spec.subject, *conditions(spec), *numbers(spec)]
    return split(spec, sorted(chosen, key=order.index))


def _pooled(spec: Design, claims: list[str]) -> list[Cells]:
    most = len(spec.trials) // _TRIALS
    predictors = [*claims, *numbers(spec)]
    main = _crossed(spec, claims[:1], claims, most)
    further = [name for name in predictors if name not in main.columns]
    is_crowded = len(main.columns) < len(claims)
    alone = [along(spec, name) for name in (predictors if is_crowded else further)]
    crossed = [_crossed(spec, [name], predictors, min(most, _MOST_CROSSED)) for name in further]
    return _distinct([main, *alone, *crossed])


def _by_subject(spec: Design, claims: list[str]) -> list[Cells]:
    people = spec.table[spec.subject].nunique() if spec.subject else 0
    if not spec.subject or people < 2:
        return []
    most = min(len(spec.trials) // _TRIALS_OF_SUBJECT, _MOST_OF_SUBJECTS)
    main = _crossed(spec, [spec.subject], claims, max(most, people))
    found = [main]
    for name in [*claims, *numbers(spec)]:
        if name not in main.columns:
            cells = split(spec, [spec.subject, name])
            room = _MOST_OF_SUBJECTS - sum(map(len, found))
            if people < len(cells) <= min(most, room):
                found.append(cells)
    return found


def _distinct(splits: Iterable[Cells]) -> list[Cells]:
    """The first split by each set of columns."""
    found: dict[frozenset[str], Cells] = {}
    for cells in splits:
        found.setdefault(frozenset(cells.columns), cells)
    return [*found.values()]
