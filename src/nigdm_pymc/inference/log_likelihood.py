"""A specification's log-likelihood, bound to its trials."""

import numpy as np
from scipy import sparse

from ..compiled.objective import Objective
from ..formulas.links import LINKS
from ..formulas.predictors import Predictors
from ..likelihood.input_maps import IndexOf, Layout, Next, Selection, compile_chain
from ..likelihood.trial_likelihood import TrialLikelihood
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from ..support.errors import InputError
from .linear import Linear, as_sparse, linear_log_likelihood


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


class Likelihood(Objective):
    """The log-likelihood as a function of the working coefficients.

    `indices` has the cells of the parameters that are fixed or have a linear predictor.
    `some` picks some trials. With `pointwise`, `each_trial()` gives each one's.
    """

    predictors: Predictors
    indices: IndexOf
    matrix: sparse.csr_array  # from the working coefficients to the cells' linear predictors
    linear: Linear
    _trials: TrialLikelihood
    _row_count: int
    _first_rows: Selection

    def __init__(
        self, spec: Specification, some: Indices | None = None, pointwise: bool = False
    ) -> None:
        if spec.trials.is_design:
            raise InputError(
                "The table has no columns rt and response, so there is nothing to fit. If they "
                "have other names, use read_trials(..., rt=, response=) first."
            )
        if some is not None:
            spec = spec.on_trials(spec.trials.take(some))
        predictors = spec.predictors(spec.rows)
        layout = _layout(predictors)
        chain, self._trials = compile_chain(
            spec.whole_chain(predictors),
            layout,
            lambda last: TrialLikelihood(
                spec.process, spec.table, spec.task, last, spec.share, pointwise
            ),
        )
        estimated = predictors.estimated.values()
        stacked = sparse.vstack([predictor.matrix for predictor in estimated], format="csr")
        self.predictors = predictors
        self.indices = layout.indices
        self.matrix = stacked @ spec.coefficients.from_working
        self.linear = Linear(
            as_sparse(self.matrix),
            np.concatenate(
                [
                    np.full(predictor.matrix.shape[0], LINKS.index(predictor.link))
                    for predictor in estimated
                ]
            ),
            np.array([*predictors.fixed.values()], dtype=float),
            chain.size,
            Next(chain.address, chain.data_address),
        )
        super().__init__(linear_log_likelihood, self.linear, spec.coefficients.size, chain)
        self._row_count = len(spec.rows)
        self._first_rows = spec.first_rows

    def each_trial(self) -> Floats:
        """Each trial's log-likelihood at the last point that was evaluated."""
        return self._trials.each_trial()

    def trial_indices(self, name: str) -> Indices:
        """Each trial's cell of a parameter that all its rows share, or −1 if there is none."""
        return np.broadcast_to(self.indices.get(name, -1), self._row_count)[self._first_rows]
