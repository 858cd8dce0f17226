"""What each trial drew, after the fit."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from ..families.diffusion.single_trials import DRAWS_FOR_EACH_VECTOR
from ..specification.specification import Specification
from ..support.arrays import Floats
from ..support.columns import free_name
from ..support.errors import listing, notify, require_count

_CHUNK_VALUES = 2_000_000
_LEAST_DRAWS = 20  # fewer cannot place the ends of an interval
_MOST_DRAWS = 20_000


def _estimate(
    spec: Specification, trials: pd.DataFrame, vectors: Floats, rng: np.random.Generator
) -> pd.DataFrame:
    predictors = spec.predictors(spec.rows_of(trials))
    draws = (spec.own_units(predictors.values(vector)) for vector in vectors)
    return spec.family.trial_estimates(trials, spec.task, draws, rng)


def trial_estimates(
    spec: Specification,
    idata: xr.DataTree,
    some_vectors: Callable[[int, np.random.Generator], Floats],
    draws: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    require_count("draws", draws, _LEAST_DRAWS, _MOST_DRAWS)
    trials = spec.trials
    if spec.family.trial_effects == "sampled":
        table = idata["trial_estimates"].to_dataset().to_dataframe().assign(p_lapse=0.0)
    else:
        vectors = some_vectors(draws, rng)
        size = _CHUNK_VALUES // (draws * DRAWS_FOR_EACH_VECTOR)
        chunks = spec.family.chunks(trials, max(1, size))
        table = pd.concat(_estimate(spec, trials.iloc[rows], vectors, rng) for rows in chunks)
    names = list(trials.columns)
    taken = {name: free_name(f"{name}_original", names) for name in table.columns if name in names}
    if taken:
        notify(f"The trials' own {listing(taken)} can be found as {listing(taken.values())}.")
    return trials.rename(columns=taken).assign(**{k: table[k].to_numpy() for k in table.columns})
