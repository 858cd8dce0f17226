"""The subjects of a study, or the levels of whichever factor takes their place.

Given all that they share, they are independent. So one evaluation of the posterior can judge a
separate proposal for each, and that is what keeps the cost of a large study in step with its size.
"""

from dataclasses import dataclass

import numpy as np

from ..formulas.blocks import Block
from ..specification.specification import Specification
from ..support.arrays import Indices


@dataclass(frozen=True, eq=False)
class Levels:
    effects: Indices  # a row for each level, with the indices of all its random effects
    of_trials: Indices  # each trial's level

    @property
    def count(self) -> int:
        return len(self.effects)

    def owners(self, size: int) -> Indices:
        """The level of each entry of the vector, and `count` for what they share."""
        owners = np.full(size, self.count)
        owners[self.effects] = np.arange(self.count)[:, None]
        return owners


NO_LEVELS = Levels(np.empty((0, 0), np.intp), np.empty(0, np.intp))


def blocks_of_subjects(spec: Specification) -> list[Block]:
    """The terms of the factor that moves t, or else of the subjects, or else of the first factor.

    Odd subjects mostly show it in t, whose posterior can then have several peaks.
    """
    blocks = spec.coefficients.blocks
    of_t = [block for block in blocks if block.parameter in spec.sources_of("t")]
    of_subjects = [block for block in blocks if block.random_term.factor == (spec.subject,)]
    candidates = [*(x for x in of_t if x in of_subjects), *of_t, *of_subjects, *blocks]
    return [x for x in blocks if x.random_term.factor == candidates[0].random_term.factor]


def independent_levels(spec: Specification) -> Levels:
    """There are none if a trial, or a sequence of trials, can belong to several levels."""
    blocks = blocks_of_subjects(spec)
    if not blocks:
        return NO_LEVELS
    term = blocks[0].random_term
    divides_trials = any(column in spec.added_columns for column in term.factor)
    divides_sequences = spec.sequences is not None and not {*term.factor} <= {*spec.sequences}
    if divides_trials or divides_sequences:
        return NO_LEVELS
    return Levels(np.hstack([block.effects for block in blocks]), term.codes(spec.table)[0])
