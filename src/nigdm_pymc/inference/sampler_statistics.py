"""The sampler's statistics: under ArviZ's names, and thinned without losing what they warn of."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..support.arrays import Floats
from .diagnostics import bfmi
from .tree import SAMPLE_DIMS

DEEPEST = "reached_max_treedepth"
_ARVIZ_NAMES = {
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": DEEPEST,
    "reached_max_tree_depth": DEEPEST,
    "mean_tree_accept": "acceptance_rate",
}
# A draw that thinning kept stands for several transitions, and has these to describe them all.
_TRANSITIONS = "transitions"
ENERGY_CHANGE = "squared_energy_change"
_COUNTS = {"diverging": "divergent_transitions", DEEPEST: "deepest_transitions"}


class Tally(NamedTuple):
    flagged: int
    transitions: int


def with_arviz_names(statistics: xr.Dataset) -> xr.Dataset:
    """From those of nutpie, which WALNUTS and earlier saved fits have too."""
    renamed = {
        old: new for old, new in _ARVIZ_NAMES.items() if old in statistics and new not in statistics
    }
    return statistics.rename(renamed)


def one_number_a_draw(statistics: xr.Dataset) -> xr.Dataset:
    """Without those of a sampler's statistics that are text or arrays."""
    kept = [name for name, x in statistics.items() if x.dtype != object and x.ndim == 2]
    return statistics[kept]


def aligned_energy(energy: xr.DataArray, lp: xr.DataArray, size: int) -> xr.DataArray:
    """Shifted in each chain, so that its kinetic part has its expected mean.

    `lp` may cover only some of the draws.
    """
    return energy - ((energy + lp).mean("draw") - size / 2)


def _squared_changes(statistics: xr.Dataset) -> Floats:
    """Of the energy, from each draw's predecessor."""
    return np.diff(statistics["energy"].to_numpy(), prepend=np.nan) ** 2


def thinned(parts: Sequence[xr.Dataset], thinning: int) -> xr.Dataset:
    """Runs end to end. A kept draw is flagged if it or one that was dropped for it was."""
    whole = xr.concat(parts, "draw")
    kept = whole.isel(draw=slice(None, None, thinning))
    kept = kept.assign_coords(draw=np.arange(kept.sizes["draw"]))
    if thinning == 1:
        return kept
    shape = (whole.sizes["chain"], -1, thinning)
    changes = np.hstack([_squared_changes(part) for part in parts]).reshape(shape)
    added = {
        ENERGY_CHANGE: np.nanmean(changes, axis=2),
        _TRANSITIONS: np.full(changes.shape[:2], thinning),
    }
    for flag, count in _COUNTS.items():
        added[count] = whole[flag].to_numpy().reshape(shape).sum(axis=2)
        added[flag] = added[count] > 0
    return kept.assign({name: (SAMPLE_DIMS, x) for name, x in added.items()})


def tally(statistics: xr.Dataset, flag: str) -> Tally:
    """How many transitions have a flag, with those that were thinned out."""
    flags = statistics[flag].astype(int)
    flagged = np.fmax(statistics.get(_COUNTS[flag], flags), flags)
    transitions = statistics.get(_TRANSITIONS, xr.ones_like(flags)).fillna(1)
    return Tally(int(flagged.sum()), int(transitions.sum()))


def least_bfmi(statistics: xr.Dataset) -> float:
    """Over the chains. It compares successive draws, so thinned ones would flatter it."""
    energy = statistics["energy"].to_numpy()
    if ENERGY_CHANGE not in statistics:
        return float(np.min(bfmi(energy)))
    changes = statistics[ENERGY_CHANGE].to_numpy()  # those of the draws before they were thinned
    with np.errstate(all="ignore"):
        mean = np.nansum(changes, axis=1) / np.isfinite(changes).sum(axis=1)
        return float(np.min(mean / np.var(energy, axis=1, ddof=1)))
