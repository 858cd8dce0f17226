"""Which contaminants a table calls for, where the user has not said."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..support.arrays import Floats, Mask
from ..support.errors import notify
from ..support.parameters import SHARED_PARAMETERS
from ..trials.trials import Trials
from .random_effects import term_for

_CHANCE = 1e-3  # of finding in tidy trials what is not there
_DIFFER = 0.01  # and of letting a rate vary between subjects who share it, which does no harm
_QUARTILE = 0.6745  # of the standard normal distribution
# A decision's density begins about 2 SDs of the log time below its median, so few lie past this.
_EARLY_SDS = 2.75
_WIDEST = 1.5  # a subject's SD over the usual one. Guesses widen it, and would then hide in it.
# What may be early without fast guesses: this share of decisions, and lapses at this rate
_EARLY_DECISIONS = 0.002
_LAPSES = 0.04
_LEAST_TRIALS = 30
_LATEST_GUESS_TIME = 0.1  # a quantile of the responses that are not early


def early_responses(rt: pd.Series, subjects: np.ndarray) -> tuple[Mask, Floats]:
    """Which times lie well before their subject's others, and how likely that is otherwise."""
    by_subject = np.log(rt).groupby(subjects)
    first, median, third = (by_subject.quantile(share) for share in (0.25, 0.5, 0.75))
    sds = np.minimum(median - first, third - median) / _QUARTILE
    sds = sds.clip(sds.median(), _WIDEST * sds.median())
    edge = np.exp(median - _EARLY_SDS * sds).loc[subjects].to_numpy()
    return rt.to_numpy() < edge, _EARLY_DECISIONS + _LAPSES * edge / rt.max()


def _p_value(found: Mask, chances: Floats, groups: np.ndarray) -> float:
    """Of the group whose count of such trials is least likely, with Bonferroni's correction."""
    counts = np.bincount(groups, found)
    expected = np.bincount(groups, chances)
    as_many = special.pdtrc(counts[counts > 0] - 1, expected[counts > 0])  # Poisson's upper tail
    return len(counts) * float(as_many.min(initial=1.0))


def _rate(found: Mask, subjects: np.ndarray, subject: str | None) -> str:
    """It varies between subjects if one has far more of these trials than the average."""
    differ = _p_value(found, np.full(len(found), found.mean()), subjects) < _DIFFER
    return f"1 + {term_for(subject)}" if subject and differ else "1"


def _fast_guess(trials: pd.DataFrame, subjects: np.ndarray, subject: str | None) -> str | float:
    if (timed := trials["rt"].notna().to_numpy()).sum() < _LEAST_TRIALS:
        return 0.0
    rt = trials["rt"][timed]
    subjects = subjects[timed]
    early, chances = early_responses(rt, subjects)
    # All subjects may guess a little, or a few of them a lot.
    if min(_p_value(early, chances, x) for x in (np.zeros_like(subjects), subjects)) > _CHANCE:
        return 0.0
    notify(
        f"{early.sum():,} responses came much earlier than the rest, at about "
        f"{rt[early].median():.2f} s. The model allows for fast guesses, with fast_guess and "
        "guess_time."
    )
    return _rate(early, subjects, subject)


def called_for(
    given: Mapping[str, Any], trials: Trials, subjects: np.ndarray, subject: str | None
) -> dict[str, str | float]:
    """A formula or a number for each contaminant that is given as None.

    `trials` are as the task records them, and `subjects` has each one's subject as a code.
    """
    found: dict[str, str | float] = {"omission": 0.0, "fast_guess": 0.0}
    if not trials.is_design:
        if (omitted := (trials.table["response"] == 0).to_numpy()).any():
            found["omission"] = _rate(omitted, subjects, subject)
        # Whoever fixes lapse or lapse_max has said what guesses are like.
        is_open = isinstance(given.get("lapse"), str) and given.get("lapse_max") is None
        if given.get("fast_guess") is None and is_open:
            found["fast_guess"] = _fast_guess(trials.table, subjects, subject)
    found |= {name: given[name] for name in found if given.get(name) is not None}
    time = given.get("guess_time")
    default = "1" if found["fast_guess"] != 0 else SHARED_PARAMETERS["guess_time"].start
    return found | {"guess_time": default if time is None else time}


def guess_time_prior(trials: Trials, subjects: np.ndarray) -> str:
    """For fast guesses that the trials called for. It keeps them fast.

    Otherwise they can take the place of everyone's slow errors, with a wrong a and t.
    """
    timed = trials.table["rt"].notna().to_numpy()
    rt = trials.table["rt"][timed]
    early, _ = early_responses(rt, subjects[timed])
    usual = rt[early].median()
    latest = rt[~early].quantile(_LATEST_GUESS_TIME)
    return f"TruncatedNormal({usual:.2g}, {usual / 2:.2g}, 0, {latest:.2g})"
