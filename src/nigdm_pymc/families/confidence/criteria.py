"""The criteria between ratings, as their median and the gaps between them.

With K ratings, criterion k of 1 to K − 1 lies between ratings k and k + 1, and gap j between
criteria j and j + 1. Measured from the middle, a criterion that no rating pins down moves one gap
and nothing else.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...specification.arguments import is_number
from ...support.arrays import Values, as_numbers
from ...support.errors import InputError, listing, notify
from .parameters import MOST_RATINGS, gaps

# No confidence comes near this, and the gaps keep their digits beside it.
_FARTHEST = 1e6


def part_of_gap(criterion: float, gap: float, ratings: float) -> float:
    """How much of a gap lies between the median and a criterion, with its sign."""
    middle = 0.5 * ratings
    below_middle = 1.0 if middle >= gap + 1.0 else (0.5 if middle > gap else 0.0)
    return (1.0 if criterion > gap else 0.0) - below_middle


def with_each_criterion(ratings: int, values: Values) -> Values:
    """The values, with `criterion_1` and so on in place of the median and the gaps."""
    others = dict(values)
    median = others.pop("criteria")
    sizes = [others.pop(name) for name in gaps(ratings)]
    for k in range(1, ratings):
        parts = (part_of_gap(k, j, ratings) * size for j, size in enumerate(sizes, 1))
        others[f"criterion_{k}"] = sum(parts, median)
    return others


def median_and_gaps(criteria: Sequence[float]) -> dict[str, float]:
    sizes = zip(gaps(len(criteria) + 1), np.diff(criteria).tolist(), strict=True)
    return {"criteria": float(np.median(criteria)), **dict(sizes)}


def fixed_criteria(given: Any) -> tuple[float, ...]:
    """The argument `criteria` if it is a list, and else nothing. A flag gives "0.3,1,1.9"."""
    if isinstance(given, str) and "," in given and all(map(is_number, given.split(","))):
        given = [*map(float, given.split(","))]
    if isinstance(given, str) or not np.iterable(given):
        return ()
    values = as_numbers("criteria", given)
    if values.ndim != 1 or not 0 < len(values) < MOST_RATINGS:
        raise InputError(
            f"A list of criteria has 1 to {MOST_RATINGS - 1} numbers, one fewer than there are "
            f"ratings, and not {values.size}. To give each response its own, estimate them with "
            "criteria='response'."
        )
    is_far = np.abs(values) > _FARTHEST
    near = np.clip(values, -_FARTHEST, _FARTHEST)
    steps = np.diff(near)
    if np.isnan(values).any() or not ((steps > 0) | ((steps == 0) & is_far[1:])).all():
        raise InputError(
            f"The criteria must rise in turn, and {listing(f'{x:g}' for x in values)} "
            "do not. Give first the one between the two lowest ratings."
        )
    if is_far.any():
        notify(f"Criteria beyond ±{_FARTHEST:g} are put there, where no confidence reaches them.")
    return tuple(near.tolist())
