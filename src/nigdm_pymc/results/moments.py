"""Results such as the NIG's 1/sv² have no mean if the parameter can be near 0."""

import numpy as np
import pandas as pd

from ..errors import listing, notify
from ..regression.priors import BETA, GAMMA, LOG_NORMAL, NORMAL
from ..specification.specification import Specification


def _can_be_near_zero(spec: Specification, name: str) -> bool:
    """The likelihood is positive at 0, so the prior alone decides whether 1/x⁴ has a mean."""
    c = spec.coefficients
    if (regression := c.regressions.get(name)) is None:
        return name in spec.expressions
    for k in c.common[name]:
        scalar, d = c.scalars[k], c.scalars[k].density
        if scalar.prior.own_units:
            vanishes = d.shape == LOG_NORMAL or (d.shape in (GAMMA, BETA) and d.arguments[0] > 4)
            if d.lower <= 0 and not vanishes:
                return True
        elif d.shape != NORMAL or regression.link == "identity":
            return True
    return bool(regression.groups)  # whose SDs have priors with tails that are too heavy


def without_infinite_moments(spec: Specification, table: pd.DataFrame, form: str) -> pd.DataFrame:
    """The mean of the draws would only reflect the one that lay nearest to 0."""
    spreads = spec.family.form(form).inverse_squares
    if not (names := [n for n, spread in spreads.items() if _can_be_near_zero(spec, spread)]):
        return table
    notify(
        f"The mean and SD of {listing(names)} are left out, since they do not exist where "
        f"{' or '.join(dict.fromkeys(spreads[n] for n in names))} may be 0. Report the median."
    )
    table.loc[table["parameter"].isin(names), ["mean", "sd"]] = np.nan
    return table
