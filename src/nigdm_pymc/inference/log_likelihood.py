"""A specification's log-likelihood, bound to its trials."""

import numpy as np
from scipy import sparse

from ..compiled.objective import Objective
from ..formulas.links import LINKS
from ..likelihood.expressions import Recorder
from ..likelihood.trial_likelihood import Point
from ..specification.specification import Specification
from ..support.arrays import Indices
from ..support.errors import InputError
from .linear import Linear, as_sparse, linear_log_likelihood


class Likelihood(Objective):
    """The log-likelihood as a function of the working coefficients.

    `places` has the cells of the parameters that are fixed or have a linear predictor.
    `rows` picks some trials. With `pointwise`, `over_cells.each_trial()` gives each one's.
    """

    def __init__(
        self, spec: Specification, rows: Indices | None = None, pointwise: bool = False
    ) -> None:
        if "rt" not in spec.trials:
            raise InputError(
                "The table has no columns rt and response, so there is nothing to fit. If they "
                "have other names, use read_trials(..., rt=, response=) first."
            )
        trials = spec.trials if rows is None else spec.trials.iloc[rows]
        design = spec.design if rows is None else spec.rows_of(trials)
        coefficients = spec.coefficients
        predictors = spec.predictors(design)
        places: dict[str, int | Indices] = {}
        links: list[Indices] = []
        count = 0
        for name, p in predictors.estimated.items():
            cells = p.matrix.shape[0]
            places[name] = count if cells == 1 else count + p.cells
            links.append(np.full(cells, LINKS.index(p.link)))
            count += cells
        places |= {name: count + k for k, name in enumerate(predictors.fixed)}
        own = {name: x for name, x in places.items() if name not in spec.defined}
        point = Point(own, count, count + len(predictors.fixed), spec.share)
        if predictors.expressions:
            needed = predictors.only(spec.family.all_parameters)
            recorder = Recorder(needed, places, len(design))
            point = point.after(recorder.places, recorder.size)
        self.over_cells = inner = spec.family.objective(trials, spec.task, point, pointwise)
        if predictors.expressions:
            inner = recorder.around(inner)
        stacked = sparse.vstack([p.matrix for p in predictors.estimated.values()], format="csr")
        self.places = places
        self.matrix = stacked @ coefficients.from_working
        constants = np.array([*predictors.fixed.values()], dtype=float)
        self.linear = Linear(
            as_sparse(self.matrix),
            np.concatenate(links),
            constants,
            inner.address,
            inner.data_address,
        )
        super().__init__(linear_log_likelihood, self.linear, coefficients.size, inner)
        self._rows = len(design), spec.family.rows_per_trial

    def trial_places(self, name: str) -> Indices:
        """Each trial's cell of a parameter that all its rows share, or −1 if there is none."""
        count, each = self._rows
        return np.broadcast_to(self.places.get(name, -1), count)[::each]
