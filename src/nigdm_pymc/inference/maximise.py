"""Finding a mode of the compiled posterior."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.optimize import minimize

from ..support.arrays import Floats, Indices

type Function = Callable[[Floats], tuple[float, Floats]]

_STEP = 1e-4
_FIRST_ROUND = 25  # iterations before the coordinates are rescaled


def slope_changes(function: Function, point: Floats, sets: Sequence[Indices]) -> Iterator[Floats]:
    """How fast the gradient falls as each set moves, or 0 where the function is not finite."""
    slope = function(point)[1]
    for indices in sets:
        moved = point.copy()
        moved[indices] += _STEP
        value, gradient = function(moved)
        yield (slope - gradient) / _STEP if np.isfinite(value) else np.zeros(len(point))


def curvature(function: Function, point: Floats, sets: Sequence[Indices]) -> Floats:
    """Minus the Hessian's diagonal. Members of a set do not interact, so they move together."""
    result = np.zeros(len(point))
    for indices, change in zip(sets, slope_changes(function, point, sets), strict=True):
        result[indices] = change[indices]
    return result


def _round(
    function: Function, point: Floats, scale: Floats, iterations: int, tolerance: float
) -> tuple[float, Floats]:
    floor = function(point)[0]

    def loss(move: Floats) -> tuple[float, Floats]:
        value, gradient = function(point + scale * move)
        # The line search cannot use infinity. Any value worse than the start makes it step back.
        return (floor - value, -gradient * scale) if np.isfinite(value) else (100.0, 0 * move)

    options = {"maxiter": iterations, "gtol": tolerance, "ftol": 0.0, "maxcor": 20}
    found = minimize(loss, np.zeros(len(point)), jac=True, method="L-BFGS-B", options=options)
    return (floor - found.fun, point + scale * found.x) if found.fun < 0 else (floor, point)


def maximise(
    function: Function, start: Floats, sets: Sequence[Indices], iterations: int, tolerance: float
) -> tuple[float, Floats]:
    """Move the coordinates in `sets` uphill. The tolerance is in conditional SDs."""
    free = np.zeros(len(start))
    point = start
    free[np.concatenate(sets)] = 1.0
    for count in (_FIRST_ROUND, _FIRST_ROUND, iterations):
        scale = free / np.sqrt(1 + np.abs(curvature(function, point, sets)))
        value, point = _round(function, point, scale, count, tolerance)
    return value, point
