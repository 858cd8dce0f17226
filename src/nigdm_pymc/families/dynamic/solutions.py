"""How many solutions of its equations a model may need."""

from collections.abc import Collection

from ...formulas.predictors import Predictors
from ...specification.specification import Specification
from ...support.limits import Limit, require_within

# A solution costs as much as several hundred trials. A large study may have one for every ten.
MOST_SOLUTIONS = 500
TRIALS_FOR_A_SOLUTION = 10


def combinations(spec: Specification, predictors: Predictors, names: Collection[str]) -> int:
    """How many distinct sets of values those parameters take on the trials."""
    return len(predictors.only(names).distinct_rows(len(spec.rows))[0])


def require_few_solutions(spec: Specification, count: int, what: str, remedy: str) -> None:
    most = max(MOST_SOLUTIONS, len(spec.trials) // TRIALS_FOR_A_SOLUTION)
    require_within(Limit(most, "combinations"), count, what, remedy)
