"""A column of ordered ratings, and the codes 1 to K by which likelihoods know them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..support.arrays import Floats, Indices, Mask
from ..support.columns import quoted
from ..support.errors import InputError
from ..support.levels import label, label_key

type Level = str | float


@dataclass(frozen=True)
class Ratings:
    column: str
    levels: tuple[Level, ...]  # from the lowest to the highest

    @property
    def labels(self) -> list[str]:
        return [*map(label, self.levels)]

    @property
    def are_numbers(self) -> bool:
        return not any(isinstance(level, str) for level in self.levels)

    @property
    def are_rising_numbers(self) -> bool:
        return self.are_numbers and bool((np.diff(self.levels) > 0).all())

    @property
    def scale(self) -> Floats:
        """What each level counts for in a mean: itself, or else its rank. Higher is surer."""
        ranks = range(1, len(self.levels) + 1)
        return np.array(self.levels if self.are_rising_numbers else ranks, float)

    def codes(self, column: pd.Series, counted: Mask) -> Indices:
        """0 where the column is empty, and in the rows that are not `counted`."""
        known = {label_key(label(level)): code for code, level in enumerate(self.levels, 1)}
        indices, values = pd.factorize(column.where(counted))
        codes = [known.get(label_key(label(value)), 0) for value in values.tolist()]
        if 0 in codes:
            row = int(np.argmax(indices == codes.index(0)))
            raise InputError(
                f"Column {self.column} has '{label(column.iloc[row])}' in row {column.index[row]}, "
                f"and the ratings are {quoted(self.labels)}. Correct it, or leave the cell empty "
                "if the trial has no rating."
            )
        return np.array([*codes, 0])[indices]

    def values(self, codes: Indices) -> Any:
        """The inverse of `codes`."""
        if not self.are_numbers:
            return pd.Categorical.from_codes(codes - 1, pd.Index(self.labels), ordered=True)
        values = np.array(self.levels)[codes - 1]
        return values if codes.all() else np.where(codes == 0, np.nan, values)
