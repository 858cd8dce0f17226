"""How much each estimate owes to the priors, by power scaling (Kallioinen et al., 2024)."""

import numpy as np
import pandas as pd

from ..formulas.draws import log_prior
from ..inference.diagnostics import power_sensitivity
from ..inference.log_likelihood import Likelihood
from ..support.errors import InputError
from .comparison import LEAST_DRAWS
from .fit import Fit
from .simulations import require_fit

SENSITIVE = 0.05  # ArviZ's threshold


def check_priors(fit: Fit) -> pd.DataFrame:
    """How far each row of `summary()` moves when the priors, or the data, count for more or less.

    `prior` and `likelihood` are ArviZ's power-scaling sensitivities, and 0.05 or more is
    sensitive. `diagnosis` is empty where the priors hardly matter. The distribution of the
    subjects' effects is part of the model, and is not scaled.
    """
    require_fit(fit)
    fit.warn_unless_converged("this check")
    table = prior_sensitivity(fit).to_frame("prior")
    coefficients = fit.spec.coefficients
    vectors = fit.vectors()
    likelihood = Likelihood(fit.spec)
    logs = np.apply_along_axis(lambda x: likelihood(x)[0], -1, coefficients.working(vectors))
    table["likelihood"] = power_sensitivity(vectors[..., : len(table)], logs)
    causes = np.where(table["likelihood"] >= SENSITIVE, "possible conflict", "prior dominates")
    return table.assign(diagnosis=np.where(table["prior"] >= SENSITIVE, causes, ""))


def prior_sensitivity(fit: Fit) -> pd.Series:
    """The half of the check that needs no likelihood, and so takes no time."""
    coefficients = fit.spec.coefficients
    vectors = fit.vectors()
    shape = vectors.shape[:2]
    count = len(coefficients.scalars)
    if shape[0] * shape[1] < LEAST_DRAWS:
        raise InputError(
            f"A check of the priors needs at least {LEAST_DRAWS} draws. Sample for longer."
        )
    terms = [x.reshape(*shape, -1) for x in log_prior(coefficients, vectors).values()]
    values = power_sensitivity(vectors[..., :count], np.concatenate(terms, axis=-1).sum(axis=-1))
    return pd.Series(values, pd.Index(coefficients.labels[:count], name="name"))
