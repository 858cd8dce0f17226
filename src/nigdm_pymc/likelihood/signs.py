"""The input map that gives a parameter a sign on each trial, as stimulus coding does the drift."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..compiled.jit import Entry
from ..compiled.objective import Next, Pointer, call, report, unpacker, view
from ..support.arrays import Floats, Indices
from .input_maps import EVERY, Compiled, InputMap, Layout, Named, Selection
from .process import Process
from .task import Task

# Opposite values often share work in a kernel, so they are numbered one after the other.
_SIGNS = np.array([1.0, -1.0, 0.0])


class Signed(NamedTuple):
    """Output k stands at `first` + k, and is `signs[k]` times the value at `sources[k]`."""

    first: int
    sources: Indices
    signs: Floats
    next: Next


_unpack = unpacker(Signed)


@Entry
def _log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    signed = _unpack(data)
    point = view(point_at, size)
    gradient = view(gradient_at, size)
    outputs = point[signed.first :]
    for k in range(len(signed.sources)):
        outputs[k] = signed.signs[k] * point[np.uintp(signed.sources[k])]
    total = call(signed.next.address, signed.next.data, point, gradient)
    adjoints = gradient[signed.first :]
    for k in range(len(signed.sources)):
        gradient[np.uintp(signed.sources[k])] += signed.signs[k] * adjoints[k]
    return report(total, value_at)


@dataclass(frozen=True, eq=False)
class Sign(InputMap):
    name: str
    signs: Floats  # 1, −1 or 0 for each row

    def apply(self, values: Named, rows: Selection = EVERY) -> dict[str, Any]:
        return {**values, self.name: values[self.name] * self.signs[rows]}

    def compiled(self, layout: Layout) -> Compiled:
        """There is an output for each pair of a value and a sign that occurs."""
        before = layout.indices[self.name]
        kinds = np.select([self.signs > 0, self.signs < 0], [0, 1], 2)
        pairs, offsets = np.unique(len(_SIGNS) * before + kinds, return_inverse=True)
        sources, kinds = np.divmod(pairs, len(_SIGNS))
        after = layout.with_outputs({self.name: offsets}, len(pairs))
        after = replace(after, unsigned={self.name: before, **layout.unsigned})
        return Compiled(after, _log_likelihood, Signed(layout.size, sources, _SIGNS[kinds], Next()))


def stimulus_coding(process: Process, table: pd.DataFrame, task: Task) -> list[InputMap]:
    """The map by which the drift points to the correct response, if the task says which that is."""
    if task.stimulus is None or process.signed is None:
        return []
    return [Sign(process.signed, task.directions(table))]
