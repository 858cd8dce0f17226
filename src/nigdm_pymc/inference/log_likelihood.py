"""A specification's log-likelihood, bound to its trials."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..compiled.objective import Objective
from ..formulas.links import LINKS
from ..formulas.predictors import Predictors
from ..likelihood.input_maps import Layout, compile_chain
from ..likelihood.trial_likelihood import TrialLikelihood
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from ..support.errors import InputError
from .levels import NO_LEVELS, Levels
from .linear import Linear, Linked, as_sparse, linear_log_likelihood


def _layout(predictors: Predictors) -> Layout:
    """The cells of the estimated parameters, and then the fixed values."""
    indices: dict[str, int | Indices] = {}
    count = 0
    for name, predictor in predictors.estimated.items():
        cells = predictor.matrix.shape[0]
        indices[name] = count if cells == 1 else count + predictor.cells
        count += cells
    constants = range(count, count + len(predictors.fixed))
    indices |= dict(zip(predictors.fixed, constants, strict=True))
    return Layout(indices, constants.stop, constants)


class Cells:
    """The distinct values of the parameters that are fixed or have a linear predictor.

    `matrix` takes the working coefficients to the cells' linear predictors.
    """

    def __init__(self, spec: Specification) -> None:
        if spec.trials.is_design:
            raise InputError(
                "The table has no columns rt and response, so there is nothing to fit. If they "
                "have other names, use read_trials(..., rt=, response=) first."
            )
        self.predictors = spec.predictors(spec.rows)
        self.layout = _layout(self.predictors)
        estimated = self.predictors.estimated.values()
        stacked = sparse.vstack([predictor.matrix for predictor in estimated], format="csr")
        self.matrix: sparse.csr_array = stacked @ spec.coefficients.from_working
        links = [np.full(each.matrix.shape[0], LINKS.index(each.link)) for each in estimated]
        constants = np.array([*self.predictors.fixed.values()], dtype=float)
        self.linear = Linear(as_sparse(self.matrix), np.concatenate(links), constants)
        self._row_count = len(spec.rows)
        self._first_rows = spec.first_rows

    def of_trials(self, name: str) -> Indices:
        """Each trial's cell of a parameter that all its rows share, or −1 if there is none."""
        by_row = np.broadcast_to(self.layout.indices.get(name, -1), self._row_count)
        return by_row[self._first_rows]


class Likelihood(Objective):
    """The log-likelihood as a function of the working coefficients.

    `some` picks some trials. With `pointwise`, `each_trial()` gives each one's. Its extras are the
    log-likelihoods of the `levels`.
    """

    def __init__(
        self,
        spec: Specification,
        some: Indices | None = None,
        pointwise: bool = False,
        levels: Levels = NO_LEVELS,
    ) -> None:
        if some is not None:
            spec = spec.on_trials(spec.trials.take(some))
        self.cells = Cells(spec)
        layout = self.cells.layout
        if levels.count:
            own = levels.of_trials if some is None else levels.of_trials[some]
            layout = replace(layout, size=layout.size + levels.count, levels=layout.size + own)
        chain, self._trials = compile_chain(
            spec.whole_chain(self.cells.predictors),
            layout,
            lambda last: TrialLikelihood(
                spec.process, spec.trials, spec.task, last, spec.share, pointwise
            ),
        )
        linked = Linked(self.cells.linear, levels.count, chain.size, chain.addresses)
        size = spec.coefficients.size
        super().__init__(linear_log_likelihood, linked, size, chain, extras=levels.count)

    def each_trial(self) -> Floats:
        """Each trial's log-likelihood at the last point that was evaluated."""
        return self._trials.each_trial()
