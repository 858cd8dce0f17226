"""Which quantities have mixed, allowing for their number, and whose they are."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri

from ..formulas.coefficients import Coefficients
from ..support.arrays import Floats, Mask

# Vehtari et al. (2021)
HIGHEST_R_HAT = 1.01
LEAST_ESS = 400
MANY_EFFECTS = 200  # among so many, some R-hat of well mixed chains is usually above that
_FALSE_ALARMS = 0.01  # the chance that any of them passes its own limit
_FEW = 0.1  # the share of a factor's levels that can be named as exceptions


def has_many_effects(coefficients: Coefficients) -> bool:
    return coefficients.size - len(coefficients.scalars) >= MANY_EFFECTS


def r_hat_by_chance(ess: Floats, chains: int, count: int) -> Floats:
    """What the largest of `count` R-hats seldom exceeds, if their chains have mixed.

    The variance between the means of M half chains is then M·σ²/ESS times χ²/(M − 1), with M − 1
    degrees of freedom. R-hat is the larger of two such statistics.
    """
    halves = 2 * chains
    chi_squared = chdtri(halves - 1, _FALSE_ALARMS / (2 * count))
    return np.sqrt(1 + chi_squared / (halves - 1) * halves / ess)


def r_hat_limits(coefficients: Coefficients, table: pd.DataFrame, chains: int) -> Floats:
    """For each row of a table of diagnostics. Only a random effect among many has a higher one.

    Chains that really disagree lower the effective sample size too, which has no such allowance.
    """
    limits = np.full(len(table), HIGHEST_R_HAT)
    if has_many_effects(coefficients):
        effects = coefficients.labels[len(coefficients.scalars) :]
        ess = np.fmax(table[["ess_bulk", "ess_tail"]].min(axis=1).to_numpy(), LEAST_ESS)
        by_chance = np.maximum(r_hat_by_chance(ess, chains, len(effects)), HIGHEST_R_HAT)
        limits = np.where(table.index.isin(effects), by_chance, limits)
    return limits


def unmixed(table: pd.DataFrame, limits: Floats) -> Mask:
    """For each row. A NaN passes no threshold."""
    enough = (table[["ess_bulk", "ess_tail"]] >= LEAST_ESS).all(axis=1)
    return ~(enough & (table["r_hat"] <= limits)).to_numpy()


class Exceptions(NamedTuple):
    """A few levels of one factor."""

    factor: str
    levels: list[str]
    among: int


def exceptions(coefficients: Coefficients, labels: pd.Index) -> Exceptions | None:
    """Whose effects these quantities are, if they all belong to a few levels of one factor."""
    is_named = pd.Index(coefficients.labels).isin(labels)
    blocks = [block for block in coefficients.blocks if is_named[block.effects].any()]
    explained = sum(is_named[block.effects].sum() for block in blocks)
    if explained < len(labels) or len({block.random_term.factor for block in blocks}) != 1:
        return None
    term = blocks[0].random_term
    own = np.flatnonzero(is_named[np.hstack([block.effects for block in blocks])].any(axis=1))
    if len(own) > max(1, _FEW * len(term.levels)):
        return None
    return Exceptions(term.name, [term.levels[k] for k in own], len(term.levels))
