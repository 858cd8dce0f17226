"""The records in which a family answers: what to call a model, what to advise, and what else."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..likelihood.input_maps import Named
from ..likelihood.task import Task
from ..support.arrays import Floats, Values
from ..trials.trials import Trials


class Description(NamedTuple):
    title: str  # what a paper calls the model
    lines: Sequence[str] = ()  # what a printed model says of its own arguments and its responses
    methods: Sequence[str] = ()  # the same, as sentences for a paper


class Advice(NamedTuple):
    caution: str = ""  # why not to believe a fit or an optimum
    notes: Sequence[str] = ()  # what bears on how to read a fit's estimates
    for_divergences: str = ""  # what to do about those, if smaller steps would not help


class Parameterisation(NamedTuple):
    """Other parameters in which results can be given."""

    convert: Callable[[Values], Values]
    inverse_squares: Mapping[str, str] = {}  # results that are 1/x², each with its x


OWN_PARAMETERS = {"ddm": Parameterisation(dict)}


class TrialEffects(NamedTuple):
    """What a process draws anew on each trial, for `Fit.trial_estimates`.

    They are usually integrated out of the likelihood, and `estimate` then finds them from the
    parameters' values in some posterior draws. If they are `sampled`, PyMC draws them as the
    variable `trial_effects`, which `observe` adds to its model and `summarise` tabulates.
    """

    estimate: Callable[[pd.DataFrame, Task, Iterable[Values], np.random.Generator], pd.DataFrame]
    sampled: bool
    observe: Callable[[Trials, Named], None]
    summarise: Callable[[pd.DataFrame, Task, Floats], Values]
