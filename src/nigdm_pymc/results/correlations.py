"""The correlations between random effects that a model estimates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..formulas.blocks import Covariance
from ..specification.specification import Specification
from ..support.arrays import Floats, interval

NONE_ESTIMATED = (
    "This model estimates no correlation. For one across parameters, give their terms the same "
    "tag, as in v='(1|p|id)', a='(1|p|id)'."
)


class Pair(NamedTuple):
    """Two columns of a covariance, and the index of their correlation."""

    covariance: Covariance
    first: int
    second: int
    position: int

    @property
    def names(self) -> tuple[str, str, str]:
        """Of the factor and the two effects."""
        effects = self.covariance.names
        return self.covariance.random_term.name, effects[self.first], effects[self.second]

    @property
    def part(self) -> str:
        """The level of `gr(..., by=)` to which the correlation belongs, if any."""
        term = self.covariance.random_term
        return f"{term.by}: {term.by_levels[self.covariance.part]}" if term.by else ""


def pairs_of(spec: Specification) -> Iterator[Pair]:
    for each in spec.coefficients.covariances:
        below = zip(*np.tril_indices(len(each.sds), -1), each.correlations, strict=False)
        yield from (Pair(each, int(j), int(k), int(position)) for k, j, position in below)


def correlation_table(spec: Specification, vectors: Floats, prob: float) -> pd.DataFrame:
    pairs = [*pairs_of(spec)]
    flat = vectors.reshape(-1, vectors.shape[-1])
    table = pd.DataFrame([pair.names for pair in pairs], columns=["factor", "first", "second"])
    if any(pair.part for pair in pairs):
        table.insert(1, "by", [pair.part for pair in pairs])
    found = interval(flat[:, [pair.position for pair in pairs]], prob)
    return table.assign(**{name: found[name] for name in ("mean", "lower", "upper")})
