"""The input map that gives the process the criteria of both responses."""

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
from .inputs import SIDES, of_criteria
from .process import ConfidenceProcess


class BothResponses(InputMap):
    """If the responses have `labels`, each trial gets a row for each, and formulas see `response`.

    The column of that name in the trials is the response that was given. A simulated trial may
    give the other, so it needs the criteria of both.
    """

    def __init__(self, process: ConfidenceProcess, count: int, labels: tuple[str, ...]) -> None:
        self._delay = process.delay
        self._each = tuple(of_criteria(process.ratings))
        if labels:
            # The lower response is the baseline, as it is in a factor of their codes.
            codes = np.tile(np.array([1, 0], np.int8), count)
            columns = {"response": pd.Categorical.from_codes(codes, pd.Index(labels[::-1]))}
            self.rows = Rows(np.full(count, len(SIDES)), columns, self._each, "response")

    def _of(self, value: Any, side: int) -> Any:
        return value if self.rows is None or is_shared(value) else value[side :: len(SIDES)]

    def apply(self, values: Named, rows: Selection = EVERY) -> dict[str, Any]:
        """It only picks, so it serves indices as it does values."""
        inputs = {name: self._of(x, 0) for name, x in values.items()}
        for name in self._each:
            inputs |= {f"{name}_{x}": self._of(values[name], k) for k, x in enumerate(SIDES)}
        return inputs | ({"delay": inputs[self._delay]} if self._delay else {})

    def compiled(self, layout: Layout) -> Compiled:
        picked = self.apply(layout.indices).items()
        indices = {name: x if np.ptp(x) else int(np.max(x)) for name, x in picked}
        return Compiled(replace(layout, indices=indices))
