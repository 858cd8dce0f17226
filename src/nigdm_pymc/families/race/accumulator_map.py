"""The input map that gives each trial a row for each accumulator."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...likelihood.input_maps import (
    EVERY,
    Compiled,
    InputMap,
    Layout,
    Named,
    Rows,
    Selection,
    is_shared,
)
from ...likelihood.task import Task
from .process import RaceProcess


class Accumulators(InputMap):
    """Formulas see `accumulator`, and `match` if the task says which response is correct."""

    rows: Rows

    def __init__(
        self, process: RaceProcess, labels: tuple[str, ...], table: pd.DataFrame, task: Task
    ) -> None:
        self._process = process
        positions = np.tile(np.arange(len(labels), dtype=np.int8), len(table))
        columns: dict[str, Any] = {
            "accumulator": pd.Categorical.from_codes(positions, pd.Index(labels))
        }
        derived = {}
        if task.stimulus:
            derived["match"] = ("accumulator", task.stimulus[0])
            columns["match"] = np.equal.outer(task.correct(table), process.codes).ravel()
        self.rows = Rows(
            np.full(len(table), len(labels)), columns, process.kind.each, "accumulator", derived
        )

    def _of(self, value: Any, accumulator: int) -> Any:
        return value if is_shared(value) else value[accumulator :: len(self._process.codes)]

    def apply(self, values: Named, rows: Selection = EVERY) -> dict[str, Any]:
        """It only picks, so it serves indices as it does values."""
        each = self._process.kind.each
        inputs = {name: self._of(x, 0) for name, x in values.items() if name not in each}
        for name in each:
            for k, own in enumerate(self._process.inputs_of(name)):
                inputs[own] = self._of(values[name], k)
        return inputs

    def compiled(self, layout: Layout) -> Compiled:
        """Only a new layout: each accumulator's inputs take the indices of its rows."""
        indices = {}
        for name, picked in self.apply(layout.indices).items():
            differs_by_trial = np.ptp(picked) > 0
            indices[name] = picked if differs_by_trial else int(np.max(picked))
        return Compiled(replace(layout, indices=indices, unsigned={}))
