"""Where fitting begins."""

import numpy as np

from ..errors import InputError
from ..models.base import BaseModel
from ..posterior.linear import Likelihood
from ..posterior.t_bounds import TimeBounds, build_bounds
from .initialisation import Initialisation, initialise


def guesses(model: BaseModel) -> dict[str, float]:
    """Rough values from the times alone. A poor start can take every trial for a guess."""
    fast, middle = model.trials["rt"].quantile([0.02, 0.5])
    t = 0.7 * min(fast, 2.0)
    # With no drift the mean decision time is a²/4.
    return {"t": t, "a": 2.2 * np.sqrt(middle - t), "st": 0.4 * min(t, model.fixed.get("t", t))}


def bounds_of(model: BaseModel, likelihood: Likelihood) -> TimeBounds:
    rt, fixed = model.trials["rt"].to_numpy(), model.fixed
    limiting = rt if fixed.get("lapse") == 0 else np.full(len(rt), np.nan)  # a guess can be early
    if "t" in fixed and "st" in fixed and (limiting <= fixed["t"] - fixed["st"] / 2).any():
        raise InputError(
            f"t is fixed at {fixed['t']:g} s, but a response took only {np.nanmin(limiting):g} s. "
            "Fix t lower, or estimate t or lapse."
        )
    return build_bounds(model.coefficients, likelihood, limiting)


def initialisation_of(model: BaseModel) -> Initialisation:
    likelihood = model.likelihood()
    wall = bounds_of(model, likelihood)
    return initialise(model.coefficients, likelihood, wall, guesses(model), model.centred)
