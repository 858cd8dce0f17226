"""Families whose trials carry a record, such as their fixations, that ends with the response.

The likelihood needs no more than that record, but a simulated trial may last longer.
"""

from abc import abstractmethod

import numpy as np
import pandas as pd

from .specification import Family, Specification


class FamilyWithRecords(Family):
    @abstractmethod
    def to_predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """New trials, each with its record."""

    @abstractmethod
    def to_simulate(self, spec: Specification, rng: np.random.Generator) -> Specification:
        """The model with a draw of how its records would have gone on."""

    @abstractmethod
    def for_pymc(self, spec: Specification) -> Specification:
        """The same for PyMC, whose one graph must both draw trials and keep their likelihood."""


def to_simulate(spec: Specification, rng: np.random.Generator) -> Specification:
    """The model itself, unless it has records that must go on."""
    family = spec.family
    return family.to_simulate(spec, rng) if isinstance(family, FamilyWithRecords) else spec
