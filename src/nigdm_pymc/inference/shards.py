"""The trials in parts: for threads to share, or to keep what is computed from them small."""

import math

import numpy as np
import pandas as pd

from ..compiled.threads import Sum
from ..specification.specification import Specification
from ..support.arrays import Indices
from ..support.levels import distinct_rows
from .levels import Levels
from .log_likelihood import Likelihood

# Each shard makes its own tables, which costs as much as some 200 trials.
_LEAST_TRIALS = 5000
_MOST_SHARDS = 16


def chunks(spec: Specification, size: int) -> list[Indices]:
    """The positions of about `size` trials each, with those of one cell of the design together.

    A cell's trials share the likelihood's tables, and equal trials are evaluated once.
    """
    trials = spec.table
    predictors = spec.predictors(spec.rows)
    cells = [predictor.cells for predictor in predictors.estimated.values()]
    cells += [predictors.only([name]).distinct_rows(len(spec.rows))[1] for name in spec.expressions]
    cells = [x[spec.first_rows] for x in cells]
    within = [trials["rt"].to_numpy(), spec.task.directions(trials)]
    # A continuous predictor gives each trial its own cell, so the coarsest cells sort first.
    ranks = np.argsort(np.lexsort([*within, *sorted(cells, key=np.max, reverse=True)]))
    if spec.sequences is None:
        return np.split(np.argsort(ranks), range(size, len(ranks), size))
    _, sequence = distinct_rows([trials[name] for name in spec.sequences], len(trials))
    inseparable = sorted(
        pd.Series(sequence).groupby(sequence).indices.values(), key=lambda x: ranks[x[0]]
    )
    starts = np.cumsum([0, *map(len, inseparable[:-1])])
    return np.split(np.concatenate(inseparable), starts[1:][np.diff(starts // size) > 0])


def sharded_likelihood(spec: Specification, levels: Levels) -> Sum:
    """The number of shards depends on the trials alone, so that no result depends on the cores."""
    most = min(len(spec.trials) // _LEAST_TRIALS, _MOST_SHARDS)
    if not most:
        return Sum([Likelihood(spec, levels=levels)])
    count = 2 ** max(int(math.log2(most)), 1)  # which the usual numbers of threads divide evenly
    parts = chunks(spec, math.ceil(len(spec.trials) / count))
    return Sum([Likelihood(spec, rows, levels=levels) for rows in parts])
