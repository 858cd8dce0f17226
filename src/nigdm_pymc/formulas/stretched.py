"""A prior that is made narrower or wider, to show how much a Bayes factor owes to its width."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .priors import Density


@dataclass(frozen=True)
class Stretched:
    """A density whose distances from its mode are `factor` times as large, cut as it was."""

    density: Density
    factor: float

    def _back(self, x: Any) -> Any:
        return self.density.mode + (x - self.density.mode) / self.factor

    @property
    def _source(self) -> Density:
        """The part of the unstretched shape that lands within the range."""
        d = self.density
        lower, upper = np.clip(self._back(np.array([d.lower, d.upper])), *d.support)
        return replace(d, lower=float(lower), upper=float(upper))

    def quantile(self, share: Any) -> Any:
        return self.density.mode + self.factor * (self._source.quantile(share) - self.density.mode)

    def log_ratio(self, x: Any) -> Any:
        """Of its density to the unstretched one, up to a constant."""
        source = self._source
        back = self._back(x)
        with np.errstate(all="ignore"):
            ratio = source.log_density(back) - self.density.log_density(x)
        return np.where((source.lower < back) & (back < source.upper), ratio, -np.inf)
