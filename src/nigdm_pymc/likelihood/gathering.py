"""Compiled: the link of a chain that lays out constants, with copies of some values among them."""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import Entry
from ..compiled.objective import Next, Pointer, call, report, unpacker, view
from ..support.arrays import Floats, Indices


class Gathered(NamedTuple):
    """The outputs begin at `first`. They are `constants`, but at the `targets` among them."""

    first: int
    constants: Floats
    targets: Indices
    sources: Indices  # where each target's value stands
    next: Next


_unpack = unpacker(Gathered)


@Entry
def gathered_log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    gathered = _unpack(data)
    point = view(point_at, size)
    gradient = view(gradient_at, size)
    outputs = point[gathered.first :]
    for k in range(len(gathered.constants)):
        outputs[k] = gathered.constants[k]
    for k in range(len(gathered.targets)):
        outputs[np.uintp(gathered.targets[k])] = point[np.uintp(gathered.sources[k])]
    total = call(gathered.next.address, gathered.next.data, point, gradient)
    adjoints = gradient[gathered.first :]
    for k in range(len(gathered.targets)):
        gradient[np.uintp(gathered.sources[k])] += adjoints[np.uintp(gathered.targets[k])]
    return report(total, value_at)
