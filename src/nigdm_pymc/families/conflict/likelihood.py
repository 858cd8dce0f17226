"""The compiled likelihood of trials whose pulse has a sign of its own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...compiled.jit import Entry
from ...compiled.objective import Objective, Pointer, call, report, unpacker, view
from ...likelihood.trial_likelihood import Point, TrialLikelihood
from ...support.arrays import Floats, Indices


class Pulses(NamedTuple):
    """The trials' likelihood takes these signed pulses, and then the point itself."""

    places: Indices
    signs: Floats
    trials: int  # the addresses of that objective
    trials_data: int


_unpack = unpacker(Pulses)


@Entry
def _log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    pulses = _unpack(data)
    point = view(point_at, size)
    gradient = view(gradient_at, size)
    count = len(pulses.places)
    values = np.empty(count + len(point))
    partials = np.empty(count + len(point))
    for k in range(count):
        values[k] = pulses.signs[k] * point[pulses.places[k]]
    for k in range(len(point)):
        values[count + k] = point[k]
    total = call(pulses.trials, pulses.trials_data, values, partials)
    for k in range(len(point)):
        gradient[k] = partials[count + k]
    for k in range(count):
        gradient[pulses.places[k]] += pulses.signs[k] * partials[k]
    return report(total, value_at)


class ConflictLikelihood(Objective):
    def __init__(
        self, point: Point, signs: Floats, likelihood_of: Callable[[Point], TrialLikelihood]
    ) -> None:
        # Opposite pulses often share a solution, so they are numbered one after the other.
        ranks = np.select([signs > 0, signs < 0], [0, 1], 2)
        keys, places = np.unique(3 * point.places["pulse"] + ranks, return_inverse=True)
        others = {name: x for name, x in point.places.items() if name != "pulse"}
        inner = likelihood_of(point._replace(places=others).after({"pulse": places}, len(keys)))
        own_signs = np.array([1.0, -1.0, 0.0])[keys % 3]
        data = Pulses(keys // 3, own_signs, inner.address, inner.data_address)
        super().__init__(_log_likelihood, data, point.size, inner)
        self.each_trial = inner.each_trial
