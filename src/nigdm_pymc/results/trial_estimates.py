"""What each trial drew, after the fit."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.shards import chunks
from ..specification.specification import Specification
from ..support.arrays import Floats
from ..support.columns import free_name
from ..support.errors import listing, notify, require_count

_CHUNK_VALUES = 400_000  # draws × trials
_LEAST_DRAWS = 20  # fewer cannot locate the ends of an interval
_MOST_DRAWS = 20_000


def _estimate(spec: Specification, vectors: Floats, rng: np.random.Generator) -> pd.DataFrame:
    predictors = spec.predictors(spec.rows)
    draws = (spec.own_units(predictors.values(vector)) for vector in vectors)
    return spec.trial_effects.estimate(spec.table, spec.task, draws, rng)


def trial_estimates(
    spec: Specification,
    idata: xr.DataTree,
    some_vectors: Callable[[int, np.random.Generator], Floats],
    draws: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    require_count("draws", draws, _LEAST_DRAWS, _MOST_DRAWS)
    trials = spec.trials.frame()
    if spec.samples_trial_effects:
        table = idata["trial_estimates"].to_dataset().to_dataframe().assign(p_lapse=0.0)
    else:
        vectors = some_vectors(draws, rng)
        size = _CHUNK_VALUES // draws
        parts = np.array_split(np.arange(len(trials)), math.ceil(len(trials) / size))
        if spec.sequences is not None:
            parts = chunks(spec, size)
        each = (spec.on_trials(spec.trials.take(rows)) for rows in parts)
        table = pd.concat(_estimate(part, vectors, rng) for part in each)
        table = table.iloc[np.argsort(np.concatenate(parts))]
    names = list(trials.columns)
    taken = {name: free_name(f"{name}_original", names) for name in table.columns if name in names}
    if taken:
        notify(f"The trials' own {listing(taken)} can be found as {listing(taken.values())}.")
    return trials.rename(columns=taken).assign(
        **{name: table[name].to_numpy() for name in table.columns}
    )
